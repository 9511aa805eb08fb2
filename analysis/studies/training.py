"""How a flow's answer depends on its training."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from analysis.estimators.exact import Exact
from analysis.estimators.maf import MAF
from analysis.studies.mocks import mock_tables
from analysis.studies.runner import Runner
from analysis.studies.truths import model_truth
from analysis.support.workers import on_cores
from analysis.tables.batch import Batch
from analysis.tables.table import Table


class Score(NamedTuple):
    """A flow's median and 68% half-width for the real table, and its rms error on mocks."""

    flow: MAF
    median: float
    width: float
    error: float


def score_flows(table: Table, flows: Sequence[MAF], *, mocks: int, seed: int = 0) -> list[Score]:
    """Train the flows side by side, and measure each against the exact posterior of its model."""

    copies = mock_tables(table, model_truth(table), "realistic", mocks, seed)

    def score(flow: MAF) -> Score:
        trained, run = flow.prepared(table), Runner(jobs=1).run
        real = run(trained, Batch.of(table))
        error, _ = run(trained, copies).rms_difference(run(Exact(flow.model), copies))
        return Score(flow, real.median.item(), real.error.item(), error)

    return list(on_cores(None, score, zip(flows, strict=True)))
