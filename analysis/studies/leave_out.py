"""The influence of each row, or of each group of rows, on H0."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.errors import choose
from analysis.estimators.lineup import Methods, as_lineup
from analysis.posterior import MEDIAN
from analysis.studies.fitting import fit_many
from analysis.studies.result import Result
from analysis.studies.runner import Runner
from analysis.studies.subsets import rows_to_drop
from analysis.tables.batch import Batch
from analysis.tables.table import Table


class Shifts(NamedTuple):
    """H0 from the `full` table, and H0 without each row or group minus that."""

    full: float
    shift: Array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Influence(Result[Shifts]):
    """The result of `influence`; `groups` holds the rows that were left out together."""

    groups: dict[str, Array]
    description = "H0 without these rows minus H0 with all rows, in km/s/Mpc."

    def cells(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        shifts = np.column_stack([answer.shift for answer in self.results.values()])
        rows = [
            [name, "–".join(f"{z:g}" for z in np.unique(self.table.z[rows])[[0, -1]][: len(rows)])]
            + [f"{shift:+z.2f}".replace("-", "−") for shift in by_method]
            for (name, rows), by_method in zip(self.groups.items(), shifts, strict=True)
        ]
        return [str(self.settings["by"] or "Row"), "z", *self.results], rows

    def entry(self, answer: Shifts) -> dict[str, Any]:
        return {"full": answer.full, "shift": answer.shift.tolist()}

    def as_dict(self) -> dict[str, Any]:
        return {"left_out": list(self.groups), **super().as_dict()}


def influence(
    table: Table,
    methods: Methods = "all",
    *,
    by: str | None = None,
    seed: int = 0,
    runner: Runner | None = None,
) -> Influence:
    """Leave out one row at a time, or with `by`, the rows that share a value of that column.

    The other arguments are those of `mrsa`.
    """
    names = np.arange(1, len(table) + 1).astype(str)
    if by is not None:
        names = np.array(choose(table.columns, by, "column"))
    groups = {name: np.flatnonzero(names == name) for name in dict.fromkeys(names.tolist())}
    sizes = np.array([len(rows) for rows in groups.values()])
    rows_to_drop(table, "all", len(table), len(table) - sizes.max())

    lineup = as_lineup(methods, seed)
    results: dict[str, Shifts] = {}
    warnings: list[str] = []
    for size in np.unique(sizes):  # the tables of a batch drop equally many rows
        batch = Batch.of(table, np.array([rows for rows in groups.values() if len(rows) == size]))
        fitted, found = fit_many(table, batch, lineup, runner, MEDIAN)
        warnings += found
        for label, (full, estimates) in fitted.items():
            shifts = results.setdefault(label, Shifts(full, np.full(len(groups), np.nan)))
            shifts.shift[sizes == size] = estimates.median - full
    settings = {"by": by, "seed": seed}
    return Influence(table, lineup, results, list(dict.fromkeys(warnings)), settings, groups=groups)
