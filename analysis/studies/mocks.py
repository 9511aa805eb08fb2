"""Recipes for mock tables."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial

from analysis.arrays import Array
from analysis.errors import InputError, choose
from analysis.likelihood.probe import Probe
from analysis.models.priors import Prior
from analysis.studies.truths import Truth
from analysis.tables.batch import Batch
from analysis.tables.table import Table

RECIPES = {
    "realistic": "one true curve, the table's redshifts and noise from its covariance",
    "paper": "the paper's recipe, with independent error bars and no measurement noise",
    "paper-noisy": "the paper's recipe plus independent Gaussian noise",
    "paper-printed": "the paper's recipe with the error itself added, as its Eq. 22 is printed",
}
MAX_CELLS = 20_000_000
# A prior that is narrower than this change of H0 would move its parameter helps to measure H0.
_TELLING_CHANGE = 1.2


@dataclass(frozen=True, eq=False)
class Envelope:
    """Two straight lines that enclose a table's errors, apart from its `outliers`.

    An outlier has more than twice the median fractional error. Each line is the one that lies
    closest, on average, to the other rows while keeping them all on one side.
    """

    outliers: Array
    lower: Polynomial
    upper: Polynomial
    floor: float

    @classmethod
    def of(cls, table: Table) -> Envelope:
        from scipy.optimize import linprog

        fractional = table.sigma / table.H
        outliers = fractional > 2 * np.median(fractional)
        design = np.vander(table.z[~outliers], 2, increasing=True)

        def line(side: int) -> Polynomial:
            limits = -side * design, -side * table.sigma[~outliers]
            return Polynomial(linprog(side * design.sum(axis=0), *limits, bounds=(None, None)).x)

        return cls(outliers, line(-1), line(+1), table.sigma.min() / 2)

    def draw(self, z: Array, rng: np.random.Generator) -> Array:
        """Gaussian errors, 95% of them between the lines, and none below the floor."""
        lower, upper = self.lower(z), self.upper(z)
        return np.maximum(rng.normal((lower + upper) / 2, np.abs(upper - lower) / 4), self.floor)


def redshifts_like(table: Table, draws: int, rng: np.random.Generator) -> Array:
    """From a ten-bin histogram of the table's redshifts on [0, 2.5], or further if need be."""
    width = max(2.5, 1.001 * table.z.max()) / 10
    bins = np.floor(rng.choice(table.z, (draws, len(table))) / width)
    return np.sort((bins + rng.random(bins.shape)) * width, axis=1)


def mock_tables(table: Table, truth: Truth, recipe: str, draws: int, seed: int) -> Batch:
    choose(RECIPES, recipe, "recipe")
    if draws * len(table) > MAX_CELLS:
        raise InputError(f"at most {MAX_CELLS // len(table):,} mocks fit in memory for this table")
    rng = np.random.default_rng(seed)
    if recipe == "realistic":
        return noisy_copies(table, np.tile(truth.curve(table.z), (draws, 1)), rng)
    z = redshifts_like(table, draws, rng)
    sigma = Envelope.of(table).draw(z, rng)
    H = truth.scattered(z, rng) if truth.scattered else truth.curve(z)
    added = {"paper": 0.0, "paper-noisy": rng.standard_normal(z.shape), "paper-printed": 1.0}
    return Batch.stacked(z, H + added[recipe] * sigma, sigma)


def noisy_copies(table: Table, curves: Array, rng: np.random.Generator) -> Batch:
    """Each row of `curves` as the table's instrument would measure it."""
    H = curves + table.noise.colour(rng.standard_normal(curves.shape))
    return Batch.stacked(table.z, H, table.sigma, table.correlation)


@dataclass(frozen=True, eq=False)
class MockProbes:
    """Called with a mock's index, gives the `probes` as they might have measured the truth.

    A nuisance parameter is the one that best fits the real probe. If its prior helps to measure
    H0 it is drawn from that prior, which is then as uncertain in the mocks as it claims to be.
    """

    probes: tuple[Probe, ...]
    rates: tuple[Array, ...]  # the true E at each probe's redshifts
    H0: float
    Ok0: float
    seed: int

    @classmethod
    def of(cls, probes: tuple[Probe, ...], truth: Truth, seed: int) -> MockProbes:
        rates = tuple(truth.curve(probe.z) / truth.H0 for probe in probes)
        return cls(probes, rates, truth.H0, truth.Ok0, seed)

    def __call__(self, index: int) -> tuple[Probe, ...]:
        rng = np.random.default_rng([self.seed, index, 1])
        return tuple(
            probe.simulated(self.H0, E, self.Ok0, self._nuisance(probe, E, rng), rng)
            for probe, E in zip(self.probes, self.rates, strict=True)
        )

    def _nuisance(self, probe: Probe, E: Array, rng: np.random.Generator) -> float:
        if not isinstance(probe.prior, Prior):
            return probe.prior
        amplitude = probe.parabola(E, np.array(self.Ok0)).best
        best, moved = probe.nuisance_at(self.H0 * np.array([1, _TELLING_CHANGE]), amplitude)
        low, high, drawn = probe.prior.ppf(np.array([0.16, 0.84, rng.random()]))
        return float(drawn if high - low < abs(moved - best) else best)
