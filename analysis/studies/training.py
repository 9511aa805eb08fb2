"""How a flow's answers compare with the exact ones, and depend on its training."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.estimators.exact import Exact
from analysis.estimators.maf import MAF
from analysis.models.model import Model
from analysis.studies.mocks import mock_tables
from analysis.studies.runner import Runner
from analysis.studies.sensitivity import mrsa
from analysis.studies.truths import model_truth
from analysis.support.text import TextTable
from analysis.tables.batch import Batch
from analysis.tables.table import Table

_COMPRESSES = {"Plain": False, "Ours": True}


class Score(NamedTuple):
    """A flow's median and 68% half-width for the real table, and its rms error on mocks."""

    median: float
    width: float
    error: float


@dataclass(frozen=True)
class Scores:
    """For each recipe and number of simulations, a score for each seed."""

    flows: Mapping[tuple[str, int], Sequence[Score]]

    def points(self) -> dict[str, Array]:
        """For each recipe, a row of simulations, width and error for each flow."""
        points: dict[str, list[tuple[float, ...]]] = {recipe: [] for recipe in _COMPRESSES}
        for (recipe, simulations), scores in self.flows.items():
            points[recipe] += [(simulations, score.width, score.error) for score in scores]
        return {recipe: np.array(rows) for recipe, rows in points.items()}

    def widest(self, recipe: str) -> float:
        return max(s.width for key, found in self.flows.items() if recipe in key for s in found)

    def summary(self) -> TextTable:
        rows = []
        for labels, scores in self.flows.items():
            median, width, error = np.transpose(scores)
            spread = np.ptp(median) if len(scores) > 1 else ""
            rows.append([*labels, width.mean(), error.mean(), spread])
        return TextTable(["Recipe", "Simulations", "Half-width", "Rms error", "Seeds' range"], rows)


def score_flows(
    table: Table, model: Model, runs: Sequence[tuple[int, int, int]], *, mocks: int, seed: int = 0
) -> Scores:
    """Unchecked flows of both recipes, for `runs` of seed, simulations and steps."""
    copies = mock_tables(table, model_truth(table), "realistic", mocks, seed)[:]
    exact = Runner(jobs=1).run(Exact(model), copies)
    flows: dict[tuple[str, int], list[Score]] = {}
    for recipe, compress in _COMPRESSES.items():
        for flow_seed, simulations, steps in runs:
            flow = MAF(model, flow_seed, simulations, steps, compress).unchecked(table)
            real = flow.estimates(Batch.of(table))
            error, _ = flow.estimates(copies).rms_difference(exact)
            score = Score(real.median.item(), real.error.item(), error)
            flows.setdefault((recipe, simulations), []).append(score)
    return Scores(flows)


def flows_on_subsets(table: Table, models: Mapping[str, Model], *, seed: int = 0) -> TextTable:
    """The 95% range of H0 over subsets, and both ranges at low less those at high redshift."""
    rows = []
    for name, model in models.items():
        pair = {"MAF": MAF(model, seed), "Exact": Exact(model)}
        anywhere, low = mrsa(table, pair, seed=seed), mrsa(table, pair, region="low", seed=seed)
        high = mrsa(table, pair, region="high", seed=seed + 1)
        for label in pair:
            _, wide = anywhere[label].ranges
            rows.append([name, label, wide, *(low[label].ranges - high[label].ranges)])
    return TextTable(
        ["Model", "Method", "Range", "Δ68%", "Δ95%"], rows, formats={"Δ68%": "+.2f", "Δ95%": "+.2f"}
    )
