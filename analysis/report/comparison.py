"""The paper's tables, with each published value beside ours and our Monte Carlo error."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from analysis.arrays import Array
from analysis.posterior import Measured
from analysis.report.notebook import grid
from analysis.studies.accuracy import Accuracy
from analysis.studies.sensitivity import Sensitivity, Spread
from analysis.studies.statistics import bootstrap, central_ranges, resample
from analysis.support.text import TextTable
from analysis.tables.published import published

QUANTITIES = {
    "table2": ["Mode offset", "Median offset", "95% range"],
    "table3": ["68% range, low − high", "95% range, low − high"],
    "table4": ["Mean", "Standard deviation"],
    "table5": ["Mean", "Standard deviation"],
}
_STANDS_FOR = {"exact": "EMCEE", "gp-opt": "GP"}
Ours = Mapping[str, Sequence[Measured]]


def spread_metrics(study: Sensitivity) -> Ours:
    return {label: bootstrap(s.metrics, s.values) for label, s in study.results.items()}


def low_minus_high(low: Sensitivity, high: Sensitivity) -> Ours:
    def ranges(spread: Spread) -> list[Measured]:
        return bootstrap(central_ranges, spread.values)

    return {k: list(map(Measured.minus, ranges(low[k]), ranges(high[k]))) for k in low.results}


def mean_and_sd(study: Accuracy) -> Ours:
    return {label: [found.mean, found.sd] for label, found in study.results.items()}


def beside_paper(name: str, ours: Ours) -> TextTable:
    """One of the paper's tables, named as in `QUANTITIES`."""
    paper = published()[name]
    rows = [
        [quantity, label, paper[label][column] if label in paper else "", *found[column]]
        for column, quantity in enumerate(QUANTITIES[name])
        for label, found in ours.items()
    ]
    return grid(["Quantity", "Method", "Published", "Ours", "Monte Carlo error"], rows)


def among_repeats(
    whole: Sensitivity, low: Sensitivity, high: Sensitivity, *, draws: int, repeats: int
) -> TextTable:
    """Tables 2 and 3 over every subset, and the published values among repeats of a study."""
    rows = []
    for label, spread in whole.results.items():
        exact: Array = np.append(
            spread.metrics(spread.values), low[label].ranges - high[label].ranges
        )
        below, above = (
            resample(central_ranges, study[label].values, draws, repeats, seed)
            for seed, study in enumerate((low, high))
        )
        found = np.hstack([resample(spread.metrics, spread.values, draws, repeats), below - above])
        name = _STANDS_FOR[whole.lineup.estimators[label].name]
        paper = np.array(published()["table2"][name] + published()["table3"][name])
        start, stop = np.percentile(found, [2.5, 97.5], axis=0)
        columns = QUANTITIES["table2"] + QUANTITIES["table3"], exact, start, stop, paper
        for *cells, share in zip(*columns, (found < paper).mean(axis=0), strict=True):
            rows.append([label, *cells, f"{share:.1%}"])
    header = ["Method", "Quantity", "Every subset", "2.5% of repeats", "97.5% of repeats"]
    return grid([*header, "Published", "Repeats below it"], rows)


def published_column(name: str, column: int) -> dict[str, float]:
    """One column of a table of the paper, keyed for `quote`."""
    return {f"published_{label}": row[column] for label, row in published()[name].items()}
