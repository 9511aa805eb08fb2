"""Multiple random sampling analysis (MRSA): how far H0 moves when rows are left out."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import Literal

import numpy as np

from analysis.arrays import Array
from analysis.estimators.estimates import Estimates
from analysis.estimators.lineup import Methods
from analysis.likelihood.releases import Probes
from analysis.posterior import MEDIAN
from analysis.studies import statistics
from analysis.studies.fitting import Fit, as_setup, require_count, require_table
from analysis.studies.result import Result
from analysis.studies.runner import Runner, Tables
from analysis.studies.subsampling import EverySubset, random_subsets, region_rows, rows_to_drop
from analysis.tables.batch import Batch
from analysis.tables.table import Table

PERCENTILES = (2.5, 16, 50, 84, 97.5)


@dataclass(frozen=True, eq=False)
class Spread:
    """One method's H0 from the `full` table, and its `estimates` from each subset."""

    full: float
    estimates: Estimates

    @cached_property
    def values(self) -> Array:
        """H0 from each subset that has an answer."""
        return self.estimates.median[~self.estimates.declined]

    @property
    def declined(self) -> int:
        """How many subsets `fit` would refuse or decline."""
        return len(self.estimates) - len(self.values)

    @cached_property
    def mode(self) -> float:
        return statistics.mode(self.values)

    @cached_property
    def percentiles(self) -> dict[float, float]:
        found = statistics.percentiles(self.values, PERCENTILES)
        return dict(zip(PERCENTILES, found.tolist(), strict=True))

    @cached_property
    def ranges(self) -> Array:
        """The widths of the central intervals that hold 68% and 95% of the subsets."""
        return statistics.central_ranges(self.values)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Sensitivity(Result[Spread]):
    """The result of `mrsa`; `subsets[i:j].dropped` lists the rows that those subsets left out."""

    subsets: Tables


def mrsa(
    table: Table,
    methods: Methods | Fit = "all",
    *,
    region: str = "all",
    keep: int | None = None,
    draws: int | Literal["all"] = 1000,
    always: str | None = None,
    probes: Probes = (),
    seed: int = 0,
    runner: Runner | None = None,
) -> Sensitivity:
    """Fit many subsets of a table. Every method sees the same subsets.

    A subset keeps its part of the table's covariance, so that only the measurements differ.
    `Table.drop` and `influence` instead scale fitted systematics to the rows that remain.

    Args:
        table: The full table.
        methods: As for `fit`; or a fit of this table, to go on with its methods and probes.
        region: Drop rows anywhere (`all`), or only in the `low` or `high` half by redshift.
        keep: How many of the region's rows to keep; by default the paper's fraction.
        draws: The number of random subsets, or `all` for every subset once.
        always: A condition, such as `"z=1.53"`, on rows that are never dropped.
        probes: As for `fit`. Only the chronometers are resampled.
        seed: Fixes the subsets, and methods that are given by name.
        runner: Where to run; by default on every local core.
    """
    candidates = region_rows(require_table(table), region)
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
        order = None
    else:
        dropped = random_subsets(candidates, drop, draws, seed)
        unique, order = np.unique(dropped, axis=0, return_inverse=True)
        subsets, distinct = Batch.of(table, dropped), Batch.of(table, unique)
    setup = as_setup(table, methods, probes, seed)
    levels = MEDIAN if draws == "all" else (0.16, 0.5, 0.84)
    study = setup.fit_many([distinct], runner, levels, order=order)
    spreads = {label: Spread(*found) for label, found in study.results.items()}
    settings |= {"draws": draws, "always": always, "seed": seed}
    return Sensitivity.of(study, results=spreads, settings=settings, subsets=subsets)
