"""The Gaussian likelihood of a batch of tables under one model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from analysis.arrays import Array
from analysis.likelihood.knots import COUNTS, Knots
from analysis.models.model import Model
from analysis.tables.batch import Batch

_TOLERANCE = 1e-4  # of interpolation, in standard deviations of the whole table
_ELEMENTS_AT_ONCE = 2**19


@dataclass(frozen=True, eq=False)
class Likelihood:
    """H = H0 E is linear in H0, so χ² = a H0² - 2 b H0 + c, with a = EᵀC⁻¹E and b = EᵀC⁻¹H.

    Attributes:
        c: HᵀC⁻¹H for each table.
        compressed: Knots with their A and b, which make the cost independent of the number of
            rows; None if the model is too rough for them or they would not pay.
    """

    model: Model
    batch: Batch
    c: Array
    compressed: tuple[Knots, Array, Array] | None

    @classmethod
    def of(cls, model: Model, batch: Batch) -> Likelihood:
        c = batch.quadratic_form(batch.H[:, :, None])[:, 0]
        one_product = batch.correlation is None and len(batch.z) == 1 and len(batch) > 32
        if not (one_product and batch.rows < 256):
            for knots in (Knots(max(batch.z.max(), 0.1), count) for count in COUNTS):
                if knots.errors(model).max() * np.sqrt(c.max()) < _TOLERANCE:
                    return cls(model, batch, c, (knots, *knots.compress(batch)))
        return cls(model, batch, c, None)

    def __getitem__(self, tables: slice) -> Likelihood:
        compressed = self.compressed
        if compressed is not None:
            compressed = compressed[0], compressed[1][tables], compressed[2][tables]
        return Likelihood(self.model, self.batch[tables], self.c[tables], compressed)

    def linear_terms(self, shape: Array) -> tuple[Array, Array]:
        """a and b, (tables, draws), for `shape` parameters (draws, ...); NaN where unphysical."""
        batch = self.batch
        each = len(batch.sigma) * batch.rows + len(batch)
        if self.compressed is not None:
            each = self.compressed[2].size
        elif batch.correlation is not None:
            each += batch.dropped.size
        step = max(16, _ELEMENTS_AT_ONCE // each)
        if len(shape) <= step:
            return self._terms(shape)
        parts = [self._terms(shape[start : start + step]) for start in range(0, len(shape), step)]
        a, b = (np.concatenate(part, axis=1) for part in zip(*parts, strict=True))
        return a, b

    def _terms(self, shape: Array) -> tuple[Array, Array]:
        if self.compressed is not None:
            knots, A, b = self.compressed
            E = self.model.E(knots.z, shape)
            return np.vecdot(E @ A, E), b @ E.T
        E = self.model.E(self.batch.z[:, None, :], shape).mT
        b = self.batch.gram(self.batch.H[:, :, None], E)[:, 0]
        return np.broadcast_to(self.batch.quadratic_form(E), b.shape), b

    def chi2(self, points: Array) -> Array:
        """Of the first table, for points (draws, parameters); infinite where unphysical."""
        (a,), (b,) = self.linear_terms(points[:, 1:])
        H0 = points[:, 0]
        return np.fmin((a * H0 - 2 * b) * H0 + self.c[0], np.inf)

    def log_posterior(self, points: Array) -> Array:
        """Of the first table, up to a constant."""
        return self.model.log_prior(points) - self.chi2(points) / 2
