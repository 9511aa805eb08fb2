"""CosmoFit and cobaya on CPL with chronometers, DESI DR2 and Pantheon+, and with the CMB.

Each starts inside the posterior, with M marginalised analytically. The Metropolis samplers are
given the posterior's covariance, as they would be from an earlier run.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import cobaya
import cosmofit
import cosmofit.core
import numpy as np
from cobaya.likelihood import Likelihood
from cobaya.likelihoods.bao.desi_dr2.desi_bao_all import desi_bao_all
from cobaya.likelihoods.sn.pantheonplus import PantheonPlus
from cobaya.sampler import get_sampler
from cobaya.theory import Theory
from cosmofit.data.loader import load_cc
from scipy.integrate import cumulative_simpson

import analysis as h0
from analysis.arrays import Array

C = 299_792.458
PRIORS = {"H0": (40, 100), "Om0": (0, 1), "w0": (-3, 0), "wa": (-3, 3), "rd": (100, 200)}
LATE = ("cc", "desi", "pantheon")  # CosmoFit's names for the data without the CMB
Range = tuple[float, float]
# CosmoFit's wheel carries the releases, so every side reads the same files.
_DATA = Path(str(files("cosmofit"))) / "data"
BAO = _DATA / "bao/desi_dr2/desi_dr2_gaussian_bao_ALL_GCcomb_mean.txt"
BAO_COVARIANCE = BAO.with_name("desi_dr2_gaussian_bao_ALL_GCcomb_cov.txt")
SUPERNOVAE = _DATA / "sn/pantheon-plus-sh0es/Pantheon+SH0ES.dat"
SUPERNOVAE_COVARIANCE = SUPERNOVAE.with_name("Pantheon+SH0ES_STAT+SYS.cov")
_CMB = h0.probe("cmb")
_BURN_IN = 0.1  # of each chain; it is not charged to the peer


class Run(NamedTuple):
    """A chain (steps, walkers, parameters), and the seconds that its steps took."""

    seconds: float
    chain: Array


def write_chronometers(folder: Path) -> tuple[Path, Path]:
    """CosmoFit's own table and covariance, as files for the others."""
    data: Any = load_cc("favale2023")
    table, covariance = folder / "chronometers.txt", folder / "covariance.txt"
    np.savetxt(table, np.column_stack([data.z, data.H, data.sigma]), header="z H sigma")
    np.savetxt(covariance, data.covariance.matrix)
    return table, covariance


def _parameters(names: list[str], limits: Iterable[Range], draws: Array) -> dict[str, Any]:
    return {
        name: {
            "prior": {"min": low, "max": high},
            "ref": {"dist": "norm", "loc": float(column.mean()), "scale": float(column.std() / 4)},
            "proposal": float(column.std()),
        }
        for name, (low, high), column in zip(names, limits, draws.T, strict=True)
    }


def _cosmofit(
    sampler: dict[str, Any], draws: Mapping[str, Array], model: str, datasets: Sequence[str]
) -> tuple[float, Any]:
    """With its models without radiation, which are also its fastest.

    The `draws` have our names. With the CMB it samples Ω_b, from which it computes r_d.
    """
    columns = {"Omega_m" if k == "Om0" else k: draws[k] for k in PRIORS if k in draws}
    limits: list[Range] = [limit for name, limit in PRIORS.items() if name in draws]
    if "planck" in datasets:
        columns["Omega_b"] = draws["ombh2"] / (draws["H0"] / 100) ** 2
        limits.append((0.02, 0.08))
    names = list(columns)
    info = cosmofit.Fitter(
        model=getattr(cosmofit, model),
        datasets=list(datasets),
        free_params=names,
        initial={name: column.mean() for name, column in columns.items()},
        dataset_kwargs={"desi": {"version": "desi2025"}} if "desi" in datasets else {},
        compute_rd="planck" in datasets,
    ).to_info(exact=True)
    info["params"] |= _parameters(names, limits, np.column_stack([*columns.values()]))
    products = cosmofit.core.run(info | {"sampler": sampler}, seed=1)[1].products(skip=0.0)
    return products["progress"][-1]["seconds"], products


def _after_burn_in(seconds: float, chain: Array) -> Run:
    return Run(seconds * (1 - _BURN_IN), chain[int(_BURN_IN * len(chain)) :])


def cosmofit_ensemble(
    draws: Mapping[str, Array], model: str, datasets: Sequence[str], evaluations: int
) -> Run:
    """Its fastest sampler, which is emcee with the differential-evolution move."""
    walkers = 16
    options = {"moves": "de", "walkers": walkers, "max_samples": evaluations // walkers}
    sampler = {"emcee": options | {"tau_factor": np.inf}}
    seconds, products = _cosmofit(sampler, draws, model, datasets)
    samples = products["samples"]
    return _after_burn_in(seconds, samples.reshape(-1, walkers, samples.shape[-1]))


def cosmofit_emcee(folder: Path, draws: Array, evaluations: int) -> Run:
    return cosmofit_ensemble(dict(zip(PRIORS, draws.T, strict=True)), "CPL", LATE, evaluations)


def cosmofit_metropolis(folder: Path, draws: Array, evaluations: int) -> Run:
    chains, proposal = 4, folder / "proposal.covmat"
    np.savetxt(proposal, np.cov(draws.T), header="H0 Omega_m w0 wa rd")
    options = {"chains": chains, "max_samples": evaluations // chains, "covmat": str(proposal)}
    options |= {"Rminus1_stop": 0, "learn_proposal": False}
    named = dict(zip(PRIORS, draws.T, strict=True))
    seconds, products = _cosmofit({"mcmc": options}, named, "CPL", LATE)
    steps = [np.repeat(rows[:, 2:7], rows[:, 0].astype(int), axis=0) for rows in products["chains"]]
    shortest = min(map(len, steps))
    return _after_burn_in(seconds, np.stack([one[:shortest] for one in steps], axis=1))


class Background(Theory):
    """Flat CPL for cobaya. CAMB would give the same distances many times more slowly."""

    params = dict.fromkeys(["H0", "Om0", "w0", "wa"])
    _z = np.linspace(0, 2.4, 1201)

    def calculate(self, state: dict[str, Any], want_derived: bool = True, **p: float) -> None:
        z = self._z
        dark = (1 + z) ** (3 * (1 + p["w0"] + p["wa"])) * np.exp(-3 * p["wa"] * z / (1 + z))
        state["H"] = p["H0"] * np.sqrt(p["Om0"] * (1 + z) ** 3 + (1 - p["Om0"]) * dark)
        state["D"] = cumulative_simpson(C / state["H"], dx=z[1], initial=0)

    def get_Hubble(self, z: Array, units: str = "km/s/Mpc") -> Array:
        H = np.interp(np.atleast_1d(z), self._z, self.current_state["H"])
        return H / C if units == "1/Mpc" else H

    def get_angular_diameter_distance(self, z: Array) -> Array:
        return np.interp(np.atleast_1d(z), self._z, self.current_state["D"]) / (1 + z)


class Distances(desi_bao_all):
    """cobaya's own BAO likelihood, on files that it did not download."""

    install_options: dict[str, str] = {}


class Pantheon(PantheonPlus):
    """cobaya's own Pantheon+ likelihood, likewise."""

    install_options: dict[str, str] = {}


def cobaya_input(folder: Path, draws: Array) -> dict[str, Any]:
    table, covariance = write_chronometers(folder)
    dataset = folder / "pantheon.dataset"
    dataset.write_text(f"data_file = {SUPERNOVAE}\nmag_covmat_file = {SUPERNOVAE_COVARIANCE}\n")
    bao = {"path": str(BAO.parent), "measurements_file": BAO.name, "cov_file": BAO_COVARIANCE.name}
    return {
        "theory": {"background": Background},
        "likelihood": {
            "analysis.cobaya.Chronometers": {"source": str(table), "covariance": str(covariance)},
            "bao": {"external": Distances, **bao},
            "sn": {"external": Pantheon, "path": str(folder), "dataset_file": str(dataset)},
        },
        "params": _parameters(["H0", "Om0", "w0", "wa", "rdrag"], PRIORS.values(), draws),
        "debug": 40,  # errors only
    }


class CompressedCMB(Likelihood):
    """The same three numbers as our `cmb`, with θ* from CAMB."""

    def get_requirements(self) -> dict[str, None]:
        return dict.fromkeys(["thetastar", "ombh2", "omch2"])

    def logp(self, **parameters: float) -> float:
        angle, baryons, cold = self.provider.get_param(["thetastar", "ombh2", "omch2"])
        residuals = _CMB.noise.whiten(_CMB.values - [angle / 100, baryons, baryons + cold])
        return -float(residuals @ residuals) / 2


def cobaya_camb(folder: Path, draws: Array, evaluations: int) -> Run:
    """With the CMB, for draws of H0, ω_c, w0, wa and ω_b. CAMB computes only the background."""
    info = cobaya_input(folder, draws)
    info["theory"] = {
        "camb": {"extra_args": {"dark_energy_model": "ppf", "num_massive_neutrinos": 1}}
    }
    info["likelihood"]["cmb"] = CompressedCMB
    limits = [PRIORS["H0"], (0.01, 0.5), PRIORS["w0"], PRIORS["wa"], (0.005, 0.1)]
    info["params"] = _parameters(["H0", "omch2", "w", "wa", "ombh2"], limits, draws) | {"mnu": 0.06}
    return _metropolis(info, draws, evaluations)


def cobaya_metropolis(folder: Path, draws: Array, evaluations: int) -> Run:
    return _metropolis(cobaya_input(folder, draws), draws, evaluations)


def _metropolis(info: dict[str, Any], draws: Array, evaluations: int) -> Run:
    model = cobaya.get_model(info)
    names = list(model.parameterization.sampled_params())
    accepted = evaluations // 3
    options = {"max_samples": accepted, "covmat": np.cov(draws.T), "covmat_params": names}
    options |= {"Rminus1_stop": 0, "learn_proposal": False, "learn_every": accepted, "seed": 1}
    sampler = get_sampler({"mcmc": options}, model)
    start = time.perf_counter()
    sampler.run()
    seconds, rows = time.perf_counter() - start, sampler.samples().data
    steps = np.repeat(rows[names].to_numpy(), rows["weight"].astype(int), axis=0)
    return _after_burn_in(seconds, steps[:, None])


SAMPLERS: dict[str, Callable[[Path, Array, int], Run]] = {
    "CosmoFit, emcee DE": cosmofit_emcee,
    "CosmoFit, Metropolis": cosmofit_metropolis,
    "cobaya, Metropolis": cobaya_metropolis,
}
