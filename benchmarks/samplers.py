"""Evidence, a slow model and the model-free fit, against general-purpose samplers.

With probes the peers are lent our compressed, vectorised likelihood, so only the methods differ.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial

import emcee
import numpy as np
from scipy.interpolate import CubicSpline

import analysis as h0
from analysis.arrays import Array
from analysis.likelihood.releases import load_probes
from analysis.likelihood.target import Target
from analysis.models.background import Background
from benchmarks.models import BINNED, holographic
from benchmarks.race import SEED, SERIAL, Race, effective_samples, require, same_median
from benchmarks.timing import empty_cache, timed

PROBES = "desi-dr2,pantheon-plus"
_MEDIAN_TO_A_TWENTIETH = np.pi / 2 / 0.05**2  # effective samples: its error is σ √(π / 2N)
# Effective samples. The error of ln Z is 1 / √N, and that of a median is as above.
_ACCURACIES = {"to 0.02 in ln evidence": 2500, "to 0.005σ in the medians": 62_500}
_KNOTS = 16  # for emcee's Gaussian process


def nautilus_runs(target: Target) -> Iterator[tuple[float, float]]:
    """The seconds so far and ln evidence, as one run reaches each of `_ACCURACIES` in turn.

    These are the quickest settings that we found.
    """
    import nautilus

    priors = list(target.priors.values())

    def from_cube(cube: Array) -> Array:
        return np.column_stack([p.ppf(u) for p, u in zip(priors, cube.T, strict=True)])

    sampler = nautilus.Sampler(
        from_cube,
        lambda points: -target.deviance(points) / 2,
        len(priors),
        n_live=200,
        n_networks=1,
        vectorized=True,
        seed=SEED,
    )
    started = time.perf_counter()
    for effective in _ACCURACIES.values():
        sampler.run(n_eff=effective, discard_exploration=True)
        yield time.perf_counter() - started, sampler.log_z + target.log_normalisation


def evidence() -> Iterator[Race]:
    table = h0.load("cc33")
    likelihood = h0.Likelihood(table, load_probes(PROBES))
    for work, model, goal in (
        ("Evidence of joint CPL, six parameters", h0.CPL, 10),
        ("Evidence of a model with eight parameters, besides r_d and M", BINNED, 20),
    ):
        ours, found = timed(partial(h0.compare, table, [model], probes=PROBES), repeats=2)
        # Both sides get distances that are as accurate as this posterior needs.
        target = Target.of(model, likelihood).resolving(found[model.name].samples)
        for accuracy, (theirs, nested) in zip(_ACCURACIES, nautilus_runs(target), strict=True):
            gap = abs(found[model.name].diagnostics["log_evidence"] - nested)
            agreement = require(gap < 0.1, f"ln evidence {gap:.3f} apart")
            yield Race(work, f"nautilus, {accuracy}", theirs, ours, goal, agreement)


def differential_evolution(
    log_prob: Callable[[Array], Array], start: Array, steps: int
) -> tuple[float, Array]:
    """Seconds for one effective sample of H0, and the chain. Burn-in is not charged."""
    sampler = emcee.EnsembleSampler(
        *start.shape, log_prob, moves=emcee.moves.DEMove(), vectorize=True
    )
    state = emcee.State(start, random_state=np.random.RandomState(SEED).get_state())
    state = sampler.run_mcmc(state, steps // 5, store=False)
    seconds, _ = timed(lambda: sampler.run_mcmc(state, steps))
    chain = sampler.get_chain()
    return seconds / effective_samples(chain[..., :1]), chain


def slow_model() -> Iterator[Race]:
    table, low, high = h0.load("cc33"), np.array([40, 0.05, 0.2]), np.array([100, 0.6, 2])
    priors = {"Om0": h0.Uniform(low[1], high[1]), "c": h0.Uniform(low[2], high[2])}

    def fit() -> h0.Posterior:
        with empty_cache():
            return h0.fit(table, h0.Exact(h0.Model("holographic", holographic, priors)))["exact"]

    def log_prob(point: Array) -> float:
        if np.any(point < low) or np.any(point > high):
            return -np.inf
        residuals = (table.H - point[0] * holographic(table.z, *point[1:])) / table.sigma
        return -residuals @ residuals / 2

    ours, found = timed(fit)
    start = np.random.default_rng(SEED).choice(found.samples, 16, replace=False)
    cost, chain = differential_evolution(partial(np.apply_along_axis, log_prob, 1), start, 1000)
    work, theirs = "A model solved by solve_ivp, to 0.05σ", cost * _MEDIAN_TO_A_TWENTIETH
    yield Race(work, "emcee, DE", theirs, ours, 10, same_median(chain, found.H0))


class KnotProcess:
    """Our GP's posterior for emcee, with r_d and M integrated out.

    A point holds H0 and the other three coefficients of the curve's best cubic, ln σf, ln ℓ, and
    the process's whitened values at the knots. These coordinates have no funnel.
    """

    def __init__(self, likelihood: h0.Likelihood) -> None:
        self.process = process = h0.GP().process
        self.data_sets = Target.of(h0.FLAT_LCDM, likelihood).data_sets
        self.x = np.linspace(0, np.log1p(likelihood.z_max), _KNOTS)
        self.powers = np.vander(self.x, 4, increasing=True)
        self.widths = process.trend(np.expm1(np.ones(()))) / np.exp(1)  # where x = 1
        self.limits = np.log([process.amplitudes, process.lengths]).T
        self.spline, self.maps = CubicSpline(self.x, np.eye(_KNOTS)), dict[bytes, Array]()
        # The supernovae's whitened residuals change along this unit vector when M does.
        flat = np.full((2, _KNOTS), 70.0)
        change = np.diff(self.data_sets[2].residuals(self.background(flat, M=np.arange(2))), axis=0)
        self.along_M = change[0] / np.linalg.norm(change)
        # Least squares for a cubic that takes the curve's own value at z = 0.
        today = np.eye(_KNOTS)[:1]
        self.cubic = np.vstack(
            [today, np.linalg.pinv(self.powers[:, 1:]) @ (np.eye(_KNOTS) - today)]
        )

    def background(self, curve: Array, M: Array | float = -19.4) -> Background:
        """For values of H / (1 + z) at the knots, with r_d = 1."""

        def rate(z: Array) -> Array:
            if z.tobytes() not in self.maps:
                self.maps[z.tobytes()] = self.spline(np.log1p(z)).T * (1 + z)
            return curve @ self.maps[z.tobytes()] / curve[:, :1]

        ones = np.ones(len(curve))
        return Background({"H0": curve[:, 0], "rd": ones, "M": M * ones, "epsilon": 0 * ones}, rate)

    def deviance(self, curve: Array) -> Array:
        """-2 ln L, integrated over uniform priors on r_d and M. BAO are linear in 1 / r_d."""
        background, (chronometers, bao, supernovae) = self.background(curve), self.data_sets
        y, template = bao.noise.whiten(bao.values), bao.noise.whiten(bao.predict(background))
        precision = np.vecdot(template, template)
        best = template @ y / precision
        residuals = supernovae.residuals(background)
        total = chronometers.chi2(background) - precision * best**2 + np.log(precision * best**4)
        return total + np.vecdot(residuals, residuals) - (residuals @ self.along_M) ** 2

    def __call__(self, points: Array) -> Array:
        total, logs, whitened = points[:, :4], points[:, 4:6], points[:, 6:]
        amplitude, length = np.exp(logs.clip(*self.limits)).T
        lags = np.abs(np.subtract.outer(np.arange(_KNOTS), np.arange(_KNOTS)))
        root = np.linalg.cholesky(self.process.k(self.x / length[:, None])[:, lags])
        wiggles = amplitude[:, None] * np.matvec(root, whitened)
        beta = total - wiggles @ self.cubic.T
        curve = beta @ self.powers.T + wiggles
        with np.errstate(all="ignore"):
            chi2 = self.deviance(curve)
        chi2 += ((beta / self.widths) ** 2).sum(axis=1) + (whitened**2).sum(axis=1)
        inside = (logs == logs.clip(*self.limits)).all(axis=1) & (curve > 0).all(axis=1)
        return np.where(inside & np.isfinite(chi2), -chi2 / 2, -np.inf)

    def start(self, found: h0.Posterior, walkers: int) -> Array:
        """Inside the posterior that we have `found`."""
        rng, z = np.random.default_rng(SEED), np.expm1(self.x)
        curves = rng.choice(found.curves(z)[0], walkers, replace=False) / (1 + z)
        logs = rng.uniform(self.limits[0], self.limits[1], (walkers, 2))
        return np.hstack([curves @ self.cubic.T, logs, rng.normal(0, 0.5, (walkers, _KNOTS))])


def model_free() -> Iterator[Race]:
    likelihood = h0.Likelihood(h0.load("cc33"), load_probes(PROBES))
    seconds, found = timed(lambda: h0.GP().fit(likelihood), repeats=3)
    peer = KnotProcess(likelihood)
    cost, chain = differential_evolution(peer, peer.start(found, 128), 8000)
    ours = 1000 * seconds / found.diagnostics["effective_samples"]
    work = "Model-free H₀ with probes, 1,000 effective samples"
    yield Race(work, "emcee, DE", 1000 * cost, ours, 20, same_median(chain, found.H0))


def subsets() -> Iterator[Race]:
    table = h0.load("cc33")
    for method in ("exact", "gp"):
        study = partial(h0.mrsa, table, method, probes=PROBES, seed=SEED, runner=SERIAL)
        ours, found = timed(study, repeats=3)
        alone = [h0.fit(found.subsets[:].table(i), method, probes=PROBES) for i in range(3)]
        gap = np.abs([fit[method].H0.median for fit in alone] - found[method].values[:3]).max()
        agreement = require(gap < 0.15, f"within {gap:.3f} km/s/Mpc of single fits")
        yield Race(f"1,000 subsets with probes, {method}", "one second", 1.0, ours, 1, agreement)
