"""Multiple random sampling analysis (MRSA): how far H0 moves when rows are left out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import Any, Literal

import numpy as np

from analysis.arrays import Array
from analysis.estimators.base import Estimator
from analysis.estimators.lineup import Methods, as_lineup
from analysis.posterior import MEDIAN, Estimates
from analysis.studies import statistics
from analysis.studies.fitting import fit_many, require_count
from analysis.studies.mocks import mock_tables
from analysis.studies.result import Result
from analysis.studies.runner import Runner, Tables
from analysis.studies.subsets import EverySubset, random_subsets, region_rows, rows_to_drop
from analysis.studies.truths import model_truth
from analysis.tables.batch import Batch
from analysis.tables.table import Table

PERCENTILES = (2.5, 16, 50, 84, 97.5)


@dataclass(frozen=True, eq=False)
class Spread:
    """One method's H0 from the `full` table, and its `estimates` from each subset."""

    full: float
    estimates: Estimates

    @property
    def values(self) -> Array:
        return self.estimates.median

    @cached_property
    def mode(self) -> float:
        return statistics.mode(self.values)

    @cached_property
    def percentiles(self) -> dict[float, float]:
        return dict(zip(PERCENTILES, np.percentile(self.values, PERCENTILES).tolist(), strict=True))

    @cached_property
    def ranges(self) -> Array:
        """The widths of the central intervals that hold 68% and 95% of the subsets."""
        return statistics.central_ranges(self.values)

    def metrics(self, values: Array) -> Array:
        """The paper's measures of `values`: |mode - full|, |median - full|, 95% range."""
        offsets = np.abs(np.array([statistics.mode(values), np.median(values)]) - self.full)
        return np.append(offsets, statistics.central_ranges(values)[1])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Sensitivity(Result[Spread]):
    """The result of `mrsa`; `subsets[i:j].dropped` lists the rows that those subsets left out."""

    subsets: Tables

    @property
    def description(self) -> str:
        keep, of, region = (self.settings[key] for key in ("keep", "of", "region"))
        rows = f"{keep} of {of} rows" + ("" if region == "all" else f" at {region} redshift")
        return f"H0 in km/s/Mpc from {len(self.subsets):,} subsets, each keeping {rows}."

    def cells(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        header = ["Method", "Full table", "Mode", *(f"{p}%" for p in PERCENTILES), "95% range"]
        return header, [
            [label, *(f"{x:.2f}" for x in (s.full, s.mode, *s.percentiles.values(), s.ranges[1]))]
            for label, s in self.results.items()
        ]

    def entry(self, answer: Spread) -> dict[str, Any]:
        percentiles = {str(percent): value for percent, value in answer.percentiles.items()}
        count = len(answer.values)
        return {
            "count": count,
            "full": answer.full,
            "mode": answer.mode,
            "percentiles": percentiles,
        }


def mrsa(
    table: Table,
    methods: Methods = "all",
    *,
    region: str = "all",
    keep: int | None = None,
    draws: int | Literal["all"] = 1000,
    always: str | None = None,
    seed: int = 0,
    runner: Runner | None = None,
) -> Sensitivity:
    """Fit many subsets of a table. Every method sees the same subsets.

    Args:
        table: The full table.
        methods: As for `fit`.
        region: Drop rows anywhere (`all`), or only in the `low` or `high` half by redshift.
        keep: How many of the region's rows to keep; by default the paper's fraction.
        draws: The number of random subsets, or `all` for every subset once.
        always: A condition, such as `"z=1.53"`, on rows that are never dropped.
        seed: Fixes the subsets, and methods that are given by name.
        runner: Where to run; by default on every local core.
    """
    candidates = region_rows(table, region)
    drop = rows_to_drop(table, region, len(candidates), keep)
    settings = {"region": region, "keep": len(candidates) - drop, "of": len(candidates)}
    if always is not None:
        candidates = candidates[~table.matching(always)[candidates]]
        rows_to_drop(table, region, len(candidates), len(candidates) - drop)
    require_count(comb(len(candidates), drop) if draws == "all" else draws, at_least=1)

    subsets: Tables
    distinct: Tables
    if draws == "all":
        subsets = distinct = EverySubset(Batch.of(table), candidates, drop)
        order: slice | Array = slice(None)
    else:
        dropped = random_subsets(candidates, drop, draws, seed)
        unique, order = np.unique(dropped, axis=0, return_inverse=True)
        subsets, distinct = Batch.of(table, dropped), Batch.of(table, unique)
    lineup = as_lineup(methods, seed)
    levels = MEDIAN if draws == "all" else (0.16, 0.5, 0.84)
    fitted, warnings = fit_many(table, distinct, lineup, runner, levels)
    spreads = {label: Spread(full, estimates[order]) for label, (full, estimates) in fitted.items()}
    settings |= {"draws": draws, "always": always, "seed": seed}
    return Sensitivity(table, lineup, spreads, warnings, settings, subsets=subsets)


def mock_scatter(
    table: Table, estimator: Estimator, *, mocks: int, draws: int, seed: int = 0
) -> Array:
    """The standard deviation over subsets, for each of several realistic ΛCDM mocks of `table`."""
    clean = mock_tables(table, model_truth(table), "realistic", mocks, seed)
    drop = rows_to_drop(table, "all", len(table), None)
    dropped = random_subsets(np.arange(len(table)), drop, draws, seed)
    batches = (Batch.of(clean.table(index), dropped) for index in range(mocks))
    return np.array([Runner().run(estimator, batch, MEDIAN).median.std() for batch in batches])
