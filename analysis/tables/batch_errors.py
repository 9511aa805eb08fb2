"""The errors of many tables at once, and the products with C⁻¹ that every estimator needs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analysis.arrays import Array
from analysis.tables.covariance import Covariance


@dataclass(frozen=True, eq=False)
class BatchErrors:
    """The covariance of each table of a batch. A leading axis of length 1 serves all tables.

    Attributes:
        noise: One covariance for all tables, or one for each.
        dropped: The rows that each table leaves out, shape (tables, dropped rows).
    """

    noise: Covariance
    dropped: Array

    def __len__(self) -> int:
        return len(self.dropped)

    @property
    def rows(self) -> int:
        """The number of rows before any is dropped."""
        return self.noise.sigma.shape[-1]

    @property
    def sigma(self) -> Array:
        """Shape (1 or tables, rows)."""
        return np.atleast_2d(self.noise.sigma)

    @property
    def correlation(self) -> Array | None:
        """Shape (1 or tables, rows, rows), or None for independent errors."""
        matrix = self.noise.correlation
        return None if matrix is None else matrix.reshape(-1, self.rows, self.rows)

    @property
    def covariance(self) -> Array:
        """The covariance before rows are dropped, shape (1 or tables, rows, rows)."""
        return self.noise.matrix.reshape(-1, self.rows, self.rows)

    @property
    def shares_noise(self) -> bool:
        """Whether all tables have the same covariance before rows are dropped."""
        return len(self.sigma) == 1 and (self.correlation is None or len(self.correlation) == 1)

    @cached_property
    def _weights(self) -> Array:
        if not self.dropped.size:
            return self.sigma**-2
        weights = np.broadcast_to(self.sigma**-2, (len(self), self.rows)).copy()
        np.put_along_axis(weights, self.dropped, 0.0, axis=1)
        return weights

    @property
    def _precision(self) -> Array:
        return self.noise.precision.reshape(-1, self.rows, self.rows)

    def precision_rows(self, rows: Array) -> Array:
        """Those rows of C⁻¹ for the first table, before any is dropped."""
        if self.correlation is not None:
            return self._precision[0, rows]
        return (rows[:, None] == np.arange(self.rows)) / self.sigma[0] ** 2

    @cached_property
    def _dropped_covariance(self) -> Array:
        """Covariance of the dropped rows given the kept rows: the inverse of P[D, D]."""
        design = np.arange(len(self))[:, None, None] % len(self._precision)
        block = self._precision[design, self.dropped[:, :, None], self.dropped[:, None, :]]
        return np.linalg.inv(block)

    def _solve(self, u: Array) -> tuple[Array, Array]:
        """P u for the whole table, and its dropped rows."""
        if len(self._precision) == 1:  # One large product is faster than many small ones.
            solved = np.tensordot(u, self._precision[0], (1, 0)).mT
        else:
            solved = self._precision @ u
        return solved, solved[np.arange(len(self))[:, None] % len(solved), self.dropped]

    def gram(self, u: Array, v: Array) -> Array:
        """uᵀC⁻¹v, where C is the covariance of each table's kept rows.

        With P the inverse covariance of all rows and D the dropped ones, this is
        uᵀPv - (Pu)[D]ᵀ P[D, D]⁻¹ (Pv)[D], which never inverts a subset's own matrix.
        Shapes: (1 or tables, rows, a), (1 or tables, rows, b) -> (1 or tables, a, b).
        """
        if self.correlation is None:
            left = u.mT * self._weights[:, None, :]
            if len(v) == 1:  # One large product is faster than many small ones.
                return (left.reshape(-1, self.rows) @ v[0]).reshape(len(left), -1, v.shape[2])
            return left @ v
        if not self.dropped.size and self.noise.is_single:
            # Factorising a matrix takes a sixth of the time that inverting it does.
            return self.noise.whiten(u.mT) @ self.noise.whiten(v.mT).mT
        solved, lost = self._solve(u)
        if not self.dropped.size:
            return solved.mT @ v
        other = lost if v is u else self._solve(v)[1]
        return solved.mT @ v - lost.mT @ self._dropped_covariance @ other

    def quadratic_form(self, u: Array) -> Array:
        """The diagonal of `gram(u, u)`, shape (1 or tables, a)."""
        if self.correlation is None:
            return (
                self._weights @ u[0] ** 2 if len(u) == 1 else (self._weights[:, None] @ u**2)[:, 0]
            )
        solved, lost = self._solve(u)
        whole = (solved * u).sum(axis=1)
        if not self.dropped.size:
            return whole
        return whole - (lost * (self._dropped_covariance @ lost)).sum(axis=1)
