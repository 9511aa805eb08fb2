"""The influence of each row, or of each group of rows, on H0."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.estimators.lineup import Methods
from analysis.likelihood.releases import Probes
from analysis.posterior import MEDIAN
from analysis.studies.fitting import Fit, as_setup
from analysis.studies.result import Result, finite
from analysis.studies.runner import Runner
from analysis.studies.subsets import groups_by, rows_to_drop
from analysis.support.text import TextTable, cell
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
    description = "H0 without these rows minus H0 with all rows, in km/s/Mpc."

    def shifts(self, label: str) -> dict[str, float]:
        """That method's shifts, by the names in `groups`."""
        return dict(zip(self.groups, self[label].shift.tolist(), strict=True))

    def largest(self, label: str, n: int = 3) -> dict[str, float]:
        """The `n` largest of them."""
        answered = [item for item in self.shifts(label).items() if np.isfinite(item[1])]
        return dict(sorted(answered, key=lambda item: -abs(item[1]))[:n])

    @property
    def findings(self) -> list[str]:
        found: dict[str, list[str]] = {}
        for label in self.results:
            for name, shift in self.largest(label, 1).items():
                found.setdefault(name, []).append(f"{cell(shift, '+.2f')} ({label})")
        return [
            f"H0 moves most without {self.settings['by'] or 'row'} {name} "
            f"(z = {self._redshifts(name)}): by {', '.join(shifts)}."
            for name, shifts in found.items()
        ]

    def _redshifts(self, name: str) -> str:
        z = self.table.z[self.groups[name]]
        return "–".join(dict.fromkeys([f"{z.min():g}", f"{z.max():g}"]))

    def summary(self) -> TextTable:
        columns = [self.shifts(label) for label in self.results]
        rows = [
            [name, self._redshifts(name), *(cell(c[name], "+z.2f") or "no fit" for c in columns)]
            for name in self.groups
        ]
        return TextTable([str(self.settings["by"] or "Row"), "z", *self.results], rows)

    def records(self) -> list[dict[str, Any]]:
        """One for each row or group, with each method's shift under its label."""
        records, by = [], self.settings["by"]
        for index, (name, rows) in enumerate(self.groups.items()):
            z = self.table.z[rows].tolist()
            group = {str(by): name, "z_min": min(z), "z_max": max(z)}
            shifts = {label: found.shift[index].item() for label, found in self.results.items()}
            records.append((group if by else {"Row": int(name), "z": z[0]}) | finite(shifts))
        return records

    def entry(self, label: str) -> dict[str, Any]:
        answer = self[label]
        return {"full": answer.full, "shift": answer.shift.tolist(), "declined": answer.declined}

    def overall(self) -> dict[str, Any]:
        return {"left_out": list(self.groups)}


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
    groups = groups_by(table, by)
    rows_to_drop(table, "all", len(table), len(table) - max(map(len, groups.values())))
    setup = as_setup(table, methods, probes, seed)
    parts, places = leaving_out(table, list(groups.values()))
    fitted, warnings = setup.fit_many(parts, runner, MEDIAN, order=places)
    results = {label: Shifts(full, found.median - full) for label, (full, found) in fitted.items()}
    settings, probes = {"by": by, "seed": seed}, setup.likelihood.probes
    return Influence(table, setup.lineup, results, warnings, settings, probes, groups=groups)
