"""Many tables held as arrays: the subsets of one table, or mocks."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from analysis.arrays import Array
from analysis.tables.batch_errors import BatchErrors
from analysis.tables.covariance import Covariance, unless_diagonal
from analysis.tables.table import Table

_CHUNK_ENTRIES = 2**24  # These take 130 MB as floats, and `gram` holds a few copies of them.
_BASIS_COLUMNS = 32  # Each table may have a basis of its own, with about this many columns.


@dataclass(frozen=True, eq=False)
class Batch(BatchErrors):
    """Subsets of one table, or mocks. A leading axis of length 1 is shared by all tables.

    `BatchErrors` has the covariance, the dropped rows and the products with C⁻¹.

    Attributes:
        z, H: Shape (1 or tables, rows).
        shared_modes: As in `Table`, shape (1 or tables, rows, modes).
        first: The first table's index in its study, from which random seeds derive.
    """

    z: Array
    H: Array
    shared_modes: Array
    first: int = 0

    @classmethod
    def of(cls, table: Table, dropped: Array | None = None) -> Batch:
        """Subsets of `table`; by default the whole table alone."""
        dropped = np.empty((1, 0), int) if dropped is None else dropped
        return cls(table.noise, dropped, table.z[None], table.H[None], table.shared_modes[None])

    @classmethod
    def stacked(
        cls,
        z: Array,
        H: Array,
        sigma: Array,
        correlation: Array | None = None,
        *,
        shared_modes: Array | None = None,
    ) -> Batch:
        """One whole table for each row of `H`. The other arrays may lack the leading axis."""
        modes = np.empty((H.shape[1], 0)) if shared_modes is None else shared_modes
        noise, dropped = Covariance(sigma, correlation), np.empty((len(H), 0), int)
        return cls(noise, dropped, np.atleast_2d(z), H, np.array(modes, ndmin=3))

    def __getitem__(self, tables: slice | Array) -> Batch:
        def part(values: Array) -> Array:
            return values if len(values) == 1 else values[tables]

        noise = self.noise  # A shared covariance is passed on, so that it keeps its inverse.
        if not self.shares_noise:
            correlation = None if self.correlation is None else part(self.correlation)
            noise = Covariance(part(self.sigma), correlation)
        first = self.first + ((tables.start or 0) if isinstance(tables, slice) else 0)
        z, H, modes = part(self.z), part(self.H), part(self.shared_modes)
        return Batch(noise, self.dropped[tables], z, H, modes, first)

    @property
    def shares_design(self) -> bool:
        """Whether all tables have the same redshifts and covariance before rows are dropped."""
        return len(self.z) == 1 and self.shares_noise

    @property
    def whole(self) -> Batch:
        """The same tables with no row dropped."""
        return replace(self, dropped=self.dropped[: len(self.H), :0])

    def chunk_size(self, at_most: int) -> int:
        """How many such tables `gram` can take in a few hundred megabytes."""
        each = _BASIS_COLUMNS * self.rows
        if self.correlation is not None:
            each += self.dropped.shape[1] ** 2 + (0 if self.shares_design else self.rows**2)
        return max(1, min(at_most, _CHUNK_ENTRIES // each))

    def table(self, index: int) -> Table:
        """One table of the batch. Its covariance was checked when the batch's source was made."""
        one = self[index : index + 1]
        correlation = None if one.correlation is None else unless_diagonal(one.correlation[0])
        table = Table(one.z[0], np.ones(self.rows), one.sigma[0]).with_values(one.H[0])
        table = table.changed({"correlation": correlation, "shared_modes": one.shared_modes[0]})
        if one.dropped.size:
            return table.take(np.delete(np.arange(self.rows), one.dropped[0]))
        # Tables with the same errors share one Cholesky factor and one inverse.
        return table.changed({"noise": one.noise}) if one.noise.is_single else table
