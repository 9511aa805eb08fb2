"""Chronometers measure H(z) = H0 E(z) itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from analysis.arrays import Array
from analysis.likelihood.knots import Knots, KnotStatistics
from analysis.likelihood.probe import Probe
from analysis.models.model import Model
from analysis.tables.batch import Batch
from analysis.tables.table import Table

LONG_TABLE = 64  # rows; up to here knots would save little
_TOLERANCE = 0.005  # in standard deviations of the whole table


@dataclass(frozen=True, eq=False, kw_only=True)
class Chronometers(Probe):
    """χ² = (y - H0 E)ᵀ C⁻¹ (y - H0 E), for the measurements y of a `table`."""

    name: str = "chronometers"
    table: Table

    @staticmethod
    def of(table: Table) -> Chronometers:
        data, normalisation = table.noise.whiten(table.H), table.noise.log_normalisation
        return Chronometers(
            size=len(table), z=table.z, data=data, log_normalisation=normalisation, table=table
        )

    def template(self, E: Array, Ok0: Array) -> tuple[Array | float, Array]:
        return 0.0, self.table.noise.whiten(E)

    def amplitude(self, H0: Array, nuisance: Array | float) -> Array:
        return H0


@dataclass(frozen=True, eq=False, kw_only=True)
class KnotChronometers(Chronometers):
    """The same χ² from E at a few `knots`, at a cost that ignores the table's length."""

    knots: Knots
    root: Array

    def template(self, E: Array, Ok0: Array) -> tuple[Array | float, Array]:
        return 0.0, E @ self.root.T

    def resolving(self, rate: Callable[[Array], Array], Ok0: Array) -> Probe:
        table = self.table
        fractional = rate(self.z) @ self.knots.basis(table.z).T / rate(table.z) - 1
        errors = np.linalg.norm(table.noise.whiten(fractional * table.H), axis=1)
        return self if errors.max() < _TOLERANCE else Chronometers.of(table)


def chronometers(model: Model, batch: Batch) -> Iterator[Chronometers]:
    """Each table of a batch: as it is or, if it is long and the model smooth, on knots."""
    tables = map(batch.table, range(len(batch)))
    knots = Knots.resolving(model, batch) if batch.rows > LONG_TABLE else None
    if knots is None:
        yield from map(Chronometers.of, tables)
        return
    statistics = KnotStatistics.of(batch, knots.basis(batch.z))
    for index, table in enumerate(tables):
        root, data, floor = statistics.compression(index)
        yield KnotChronometers(
            size=len(table),
            z=knots.z,
            data=data,
            floor=floor,
            log_normalisation=table.noise.log_normalisation,
            table=table,
            knots=knots,
            root=root,
        )
