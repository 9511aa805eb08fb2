"""The influence of each row, or of each group of rows, on H0."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.estimators.lineup import Methods
from analysis.likelihood.releases import Probes
from analysis.posterior import MEDIAN
from analysis.studies.fitting import Fit, as_setup, require_table
from analysis.studies.result import Result
from analysis.studies.runner import Runner
from analysis.studies.subsampling import groups_by, rows_to_drop
from analysis.tables.systematics import leaving_out
from analysis.tables.table import Table


class Shifts(NamedTuple):
    """H0 from the `full` table, and H0 without each row or group minus that. The `shift` is NaN
    where `fit` would refuse or decline what is left."""

    full: float
    shift: Array

    @property
    def declined(self) -> int:
        return int(np.isnan(self.shift).sum())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Influence(Result[Shifts]):
    """The result of `influence`. `groups` maps each row's number, or each value of the column,
    to the indices of the rows that were left out together."""

    groups: dict[str, Array]

    def shifts(self, label: str) -> dict[str, float]:
        """That method's shifts, by the names in `groups`."""
        return dict(zip(self.groups, self[label].shift.tolist(), strict=True))

    def largest(self, label: str, n: int = 3) -> dict[str, float]:
        """The `n` largest of them."""
        answered = [item for item in self.shifts(label).items() if np.isfinite(item[1])]
        return dict(sorted(answered, key=lambda item: -abs(item[1]))[:n])


def influence(
    table: Table,
    methods: Methods | Fit = "all",
    *,
    by: str | None = None,
    probes: Probes = (),
    seed: int = 0,
    runner: Runner | None = None,
) -> Influence:
    """Leave out one row at a time, or with `by`, the rows that share a value of that column.

    The other arguments are those of `mrsa`.
    """
    groups = groups_by(require_table(table), by)
    rows_to_drop(table, "all", len(table), len(table) - max(map(len, groups.values())))
    setup = as_setup(table, methods, probes, seed)
    parts, places = leaving_out(table, list(groups.values()))
    study = setup.fit_many(parts, runner, MEDIAN, order=places)
    shifts = {k: Shifts(full, found.median - full) for k, (full, found) in study.results.items()}
    return Influence.of(study, results=shifts, settings={"by": by, "seed": seed}, groups=groups)
