"""The posterior of H0 at fixed values of the other parameters, which is a Gaussian.

Chronometers measure y = H0 E. With a = EᵀC⁻¹E, b = EᵀC⁻¹y and c = yᵀC⁻¹y,

    χ² = a (H0 - b/a)² + c - b²/a.

A uniform prior on H0 cuts this Gaussian, and a normal prior multiplies it by another. For a batch
of tables at the same redshifts, a and b at every node are two matrix products.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analysis.arrays import Array
from analysis.estimators.exact.coordinates import Coordinates
from analysis.estimators.gaussian_mixture import GaussianMixture
from analysis.likelihood.chronometers import LONG_TABLE
from analysis.likelihood.knots import Knots, KnotStatistics
from analysis.models.model import Model
from analysis.models.priors import Normal
from analysis.tables.batch import Batch

_ELEMENTS_AT_ONCE = 2**19  # numbers in an intermediate array; more would leave the cache


@dataclass(frozen=True, eq=False)
class Conditionals:
    """Maps nodes to the prior times exp(-χ²/2) along H0, for each table of a `batch`.

    If there are `knots`, the same sums are found more quickly from E at those few redshifts.
    """

    coordinates: Coordinates
    batch: Batch
    knots: Knots | None

    @classmethod
    def of(cls, model: Model, batch: Batch) -> Conditionals:
        """With knots if they save time, and are accurate for every table of the batch."""
        is_plain = len(batch.z) == 1 and (batch.correlation is None or len(batch) == 1)
        is_quick = is_plain and batch.rows <= LONG_TABLE
        return cls(Coordinates(model), batch, None if is_quick else Knots.resolving(model, batch))

    @cached_property
    def _statistics(self) -> KnotStatistics | None:
        knots, batch = self.knots, self.batch
        return KnotStatistics.of(batch, knots.basis(batch.z)) if knots else None

    def _sums(self, points: Array) -> Array:
        """a and b, shape (2, tables, points)."""
        model, batch = self.coordinates.model, self.batch
        if self.knots and (statistics := self._statistics):
            E = model.E(self.knots.z, points)
            a, b = np.vecdot(E @ statistics.A, E), statistics.b @ E.T
        else:
            E = model.E(batch.z[:, None, :], points).mT
            a, b = batch.quadratic_form(E), batch.gram(batch.H[:, :, None], E)[:, 0]
        return np.array([np.broadcast_to(a, b.shape), b])

    def __call__(self, nodes: Array) -> GaussianMixture:
        batch, points = self.batch, self.coordinates.points(nodes)
        rows = self.knots.count if self.knots else batch.rows
        is_shared = batch.shares_design and batch.correlation is None and not self.knots
        pieces = 1 + len(points) * rows * (1 if is_shared else len(batch)) // _ELEMENTS_AT_ONCE
        parts = np.array_split(points, min(pieces, len(points)))
        precision, b = np.concatenate([self._sums(part) for part in parts], axis=2)
        mean = b / precision
        chi2 = batch.quadratic_form(batch.H[:, :, None]) - b * mean

        prior = self.coordinates.model.parameters["H0"]
        median = prior.ppf(np.array([0.5]))
        log_height = (
            self.coordinates.log_prior(nodes) + prior.logpdf(median) + prior.chi2(median) / 2
        )
        if isinstance(prior, Normal):
            # The product of two Gaussians is a Gaussian, scaled by the agreement of their means.
            gap, variance = prior.mean - mean, 1 / precision + prior.sd**2
            chi2, mean = chi2 + gap**2 / variance, prior.mean - gap * prior.sd**2 / variance
            precision = precision + prior.sd**-2
        log_weights = log_height - (chi2 + np.log(precision / (2 * np.pi))) / 2
        if not (is_real := np.isfinite(log_weights)).all():
            log_weights = np.where(is_real, log_weights, -np.inf)
            mean, precision = np.where(is_real, mean, median), np.where(is_real, precision, 1)
        return GaussianMixture(log_weights, mean, precision**-0.5, prior.bounds)
