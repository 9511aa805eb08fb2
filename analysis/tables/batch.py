"""Many tables held as arrays, and the linear algebra that every estimator needs on them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analysis.arrays import Array
from analysis.tables.covariance import Covariance, unless_diagonal
from analysis.tables.table import Table

_CHUNK_ENTRIES = 2**24  # 130 MB of floats, of which `gram` holds a few copies
_BASIS_COLUMNS = 32  # the width of a large basis, which each table may have to itself


@dataclass(frozen=True, eq=False)
class Batch:
    """Subsets of one table, or mocks. A leading axis of length 1 is shared by all tables.

    Attributes:
        z, H: Shape (1 or tables, rows).
        noise: One covariance for all tables, or one for each.
        dropped: The rows that each table leaves out, shape (tables, dropped rows).
        first: The first table's index in its study, from which random seeds derive.
    """

    z: Array
    H: Array
    noise: Covariance
    dropped: Array
    first: int = 0

    @classmethod
    def of(cls, table: Table, dropped: Array | None = None) -> Batch:
        """Subsets of `table`; by default the whole table alone."""
        dropped = np.empty((1, 0), int) if dropped is None else dropped
        return cls(table.z[None], table.H[None], table.noise, dropped)

    @classmethod
    def stacked(cls, z: Array, H: Array, sigma: Array, correlation: Array | None = None) -> Batch:
        """One whole table for each row of `H`; the other arrays may be shared."""
        return cls(np.atleast_2d(z), H, Covariance(sigma, correlation), np.empty((len(H), 0), int))

    def __len__(self) -> int:
        return len(self.dropped)

    def __getitem__(self, tables: slice | Array) -> Batch:
        def part(values: Array) -> Array:
            return values if len(values) == 1 else values[tables]

        noise = self.noise  # a shared one keeps its inverse
        if not self.shares_noise:
            correlation = None if self.correlation is None else part(self.correlation)
            noise = Covariance(part(self.sigma), correlation)
        first = self.first + ((tables.start or 0) if isinstance(tables, slice) else 0)
        return Batch(part(self.z), part(self.H), noise, self.dropped[tables], first)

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
    def shares_noise(self) -> bool:
        return len(self.sigma) == 1 and (self.correlation is None or len(self.correlation) == 1)

    @property
    def rows(self) -> int:
        return self.z.shape[1]

    @property
    def shares_design(self) -> bool:
        """Whether all tables have the same redshifts and covariance before rows are dropped."""
        return len(self.z) == 1 and self.shares_noise

    @property
    def whole(self) -> Batch:
        """The same tables with no row dropped."""
        return replace(self, dropped=self.dropped[: len(self.H), :0])

    @property
    def covariance(self) -> Array:
        """Before rows are dropped, shape (1 or tables, rows, rows)."""
        return self.noise.matrix.reshape(-1, self.rows, self.rows)

    def chunk_size(self, at_most: int) -> int:
        """How many such tables `gram` can take in a few hundred megabytes."""
        each = _BASIS_COLUMNS * self.rows
        if self.correlation is not None:
            each += self.dropped.shape[1] ** 2 + (0 if self.shares_design else self.rows**2)
        return max(1, min(at_most, _CHUNK_ENTRIES // each))

    def table(self, index: int) -> Table:
        """One table of the batch. Its covariance was checked when the batch's source was made."""
        one = self[index : index + 1]
        table = Table(one.z[0], np.ones(self.rows), one.sigma[0]).with_values(one.H[0])
        if one.correlation is not None:
            table = table.changed({"correlation": unless_diagonal(one.correlation[0])})
        if one.dropped.size:
            return table.take(np.delete(np.arange(self.rows), one.dropped[0]))
        # Tables with the same errors share one factor and one inverse.
        sigma, correlation = one.noise.sigma, one.noise.correlation
        single = sigma.ndim == 1 and (correlation is None or correlation.ndim == 2)
        return table.changed({"noise": one.noise}) if single else table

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
        if len(self._precision) == 1:  # one large product beats many small ones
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
            if len(v) == 1:  # one large product beats many small ones
                return (left.reshape(-1, self.rows) @ v[0]).reshape(len(left), -1, v.shape[2])
            return left @ v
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
