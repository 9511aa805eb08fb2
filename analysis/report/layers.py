"""The numbers behind the figures of a posterior: its curves, its data and its name in a legend.

A fit computes them when they are asked for, and a reopened result reads them from its files. The
figures are drawn from either in the same way.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from analysis.arrays import Array
from analysis.errors import InputError, choose
from analysis.likelihood.bao import BAO
from analysis.likelihood.dataset import DataSet
from analysis.models.background import SPEED_OF_LIGHT, Background
from analysis.posterior import Band, Posterior, Summary
from analysis.report.printable import Report
from analysis.tables.table import Table

_TITLES = {
    **{"flat-lcdm": "flat ΛCDM", "lcdm": "curved ΛCDM", "wcdm": "wCDM", "cpl": "CPL"},
    **{"gp": "Gaussian process", "gp-opt": "best-fit GP", "emcee": "EMCEE", "maf": "MAF"},
    **{"desi-dr2": "DESI DR2", "desi-dr1": "DESI DR1", "des-dovekie": "DES-Dovekie"},
    **{"pantheon-plus": "Pantheon+", "pantheon-plus-sh0es": "Pantheon+SH0ES", "union3": "Union3"},
    **{"bbn": "BBN", "cmb": "CMB", "sh0es": "SH0ES"},
}
_NEED_A_SCALE = ("H", "D_M", "D_H", "mu")
STEPS = 41  # The curves are smooth, and each redshift costs a sort of every draw.
_NEAREST = 0.01  # Magnitudes and ratios of distances have no value at z = 0, so they start here.

# A supernova's curve is named after the parameter that offsets it from the distance modulus.
_MAGNITUDES = {"M": "m", "dM": "mu+dM"}
# Measurements of these are shown as their reciprocals, times a constant.
_INVERTED = {"H*rd": ("DH", SPEED_OF_LIGHT), "rd/DV": ("DV", 1.0)}


def _modulus(background: Background, z: Array) -> Array:
    duality = background.values.get("epsilon", np.zeros(1))[:, None]
    return 25 + 5 * np.log10(background.D_L(z) * (1 + z) ** duality)


_DISTANCES: dict[str, Callable[[Background, Array], Array]] = {
    "D_M": Background.D_M,
    "D_H": Background.D_H,
    "mu": _modulus,
    "m": lambda b, z: _modulus(b, z) + b["M"][:, None],
    "mu+dM": lambda b, z: _modulus(b, z) + b["dM"][:, None],
    "DM/rd": lambda b, z: b.D_M(z) / b["rd"][:, None],
    "DH/rd": lambda b, z: b.D_H(z) / b["rd"][:, None],
    "DV/rd": lambda b, z: b.D_V(z) / b["rd"][:, None],
    "F_AP": lambda b, z: b.D_M(z) / b.D_H(z),
}


class Curve(NamedTuple):
    """The quantiles of a function at the redshifts `z`. A distance also has its `best` fit."""

    z: Array
    band: Band
    best: Array


class Points(NamedTuple):
    """One data set's measurements of the curve that is named by `quantity`."""

    data_set: str
    quantity: str
    z: Array
    value: Array
    error: Array

    @property
    def kind(self) -> str:
        """The figure in which a probe's points belong."""
        return "supernovae" if self.quantity in _MAGNITUDES.values() else "bao"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SavedPosterior(Posterior):
    """A posterior that was read from files. It has the draws, but not the model's function.

    Attributes:
        stored: The curves that were saved.
        summaries: Those of the derived quantities that were saved.
        table: The chronometers, if the files hold them.
        points: The measurements of BAO and supernovae.
    """

    stored: Mapping[str, Curve] = field(default_factory=dict)
    summaries: Mapping[str, Summary] = field(default_factory=dict)
    derived_draws: Mapping[str, Array] = field(default_factory=dict)
    table: Table | None = None
    points: Sequence[Points] = ()

    @cached_property
    def derived_samples(self) -> dict[str, Array]:
        return dict(self.derived_draws)

    @cached_property
    def derived(self) -> dict[str, Summary]:
        return super().derived | dict(self.summaries)

    def band(self, name: str, z: ArrayLike, *, Om0: float | None = None) -> Band:
        """Quantiles at `z`, interpolated between those that were saved."""
        from scipy.interpolate import CubicSpline

        saved, z = choose(self.stored, name, "saved band"), np.ravel(z)
        if Om0 is not None or z.min() < saved.z[0] or z.max() > saved.z[-1]:
            raise InputError(
                f"the band of {name} was saved only from z = {saved.z[0]:g} to {saved.z[-1]:g}, "
                "and with the fit's own Om0; for anything else, fit again"
            )
        return Band(*CubicSpline(saved.z, saved.band, axis=1)(z))


@lru_cache(maxsize=64)
def curve(posterior: Posterior, quantity: str) -> Curve:
    """A band up to the furthest data. It is kept, since a figure and a file both ask for it."""
    if isinstance(posterior, SavedPosterior):
        return posterior.stored[quantity]
    z = np.linspace(0, posterior.z_max, STEPS)
    if quantity not in _DISTANCES:
        return Curve(z, posterior.band(quantity, z), np.full(STEPS, np.nan))
    if quantity not in ("D_M", "D_H"):
        z = np.geomspace(min(_NEAREST, z[1]), z[-1], 2 * STEPS)
    backgrounds = cast(list[Background], [posterior.background, posterior.best_background])
    draws, best = (_DISTANCES[quantity](background, z) for background in backgrounds)
    return Curve(z, Band.of_draws(draws), best[0])


class Layer(NamedTuple):
    """One posterior in a figure. One that only `repeats` another's has no bands of its own."""

    title: str
    posterior: Posterior
    table: Table | None = None
    points: Sequence[Points] = ()
    repeats: bool = False

    @classmethod
    def of(cls, title: str, posterior: Posterior) -> Layer:
        """A posterior on its own. Only a saved one knows its data."""
        if isinstance(posterior, SavedPosterior):
            return cls(title, posterior, posterior.table, posterior.points)
        return cls(title, posterior)

    @property
    def quantities(self) -> list[str]:
        """The names of the curves that it has."""
        posterior = self.posterior
        if isinstance(posterior, SavedPosterior):
            return list(posterior.stored)
        names = ["H", "q", "Om", "w_total"]
        names += ["w"] if "Om0" in posterior.draws else []
        if posterior.background is not None:
            names += ["D_M", "D_H", "mu", *dict.fromkeys(p.quantity for p in self.points)]
        known = [name for name in names if posterior.measures_H0 or name not in _NEED_A_SCALE]
        return [] if self.repeats else known


class PosteriorReport(Report[Posterior]):
    """A report whose answers are posteriors, with what their figures need."""

    @property
    def layers(self) -> dict[str, Layer]:
        table, points = self.likelihood.table, [*_points(self.likelihood.probes)]
        return {
            label: Layer(title(label, p.method, p.model.name if p.model else ""), p, table, points)
            for label, p in self.results.items()
        }

    @property
    def data_title(self) -> str:
        """All the data in words, such as `chronometers (cc-latest) + DESI DR2`."""
        names = [in_words(probe.name) for probe in self.likelihood.probes]
        if (table := self.likelihood.table) is not None:
            added = f" and {table.added.sum()} added" if table.added.any() else ""
            names.insert(0, f"chronometers ({table.name}{added})")
        return " + ".join(names)

    @property
    def residuals(self) -> list[dict[str, Any]]:
        """A record for each chronometer, if the report judges their fit."""
        return []


def in_words(name: str) -> str:
    """The title of a built-in model, method or data set. Any other name is its own title."""
    return _TITLES.get(name, name)


def title(label: str, method: str, model: str) -> str:
    """The model in words, with the method if that is approximate. A user's own label is kept."""
    if label != method or not model:
        return in_words(label)
    how = "" if method == "exact" else f", by {in_words(method)}"
    return in_words(model) + how


def _points(probes: Sequence[DataSet]) -> Iterator[Points]:
    for probe in probes:
        if isinstance(probe, BAO):
            for measured in dict.fromkeys(probe.quantities.tolist()):
                rows = probe.quantities == measured
                value, error = probe.values[rows], probe.noise.sigma[rows]
                name, constant = _INVERTED.get(measured, (measured, None))
                if constant:
                    value, error = constant / value, constant * error / value**2
                quantity = name if name == "F_AP" else f"{name}/rd"
                yield Points(probe.name, quantity, probe.z[rows], value, error)
        elif bins := getattr(probe, "binned", None):
            # A sample's values lack these terms; see likelihood/supernovae.py.
            value = bins.values + 25 + 5 * np.log10((1 + bins.z) * bins.z)
            yield Points(probe.name, _MAGNITUDES[bins.offset], bins.z, value, bins.noise.sigma)
