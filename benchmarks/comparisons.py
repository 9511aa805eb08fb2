"""Us and each peer on one core and the same tables, with a check that the answers agree."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

import analysis as h0
from analysis.arrays import Array
from analysis.estimators.base import Estimator
from analysis.support.text import TextTable
from analysis.tables.batch import Batch
from analysis.tables.table import Table
from benchmarks import peers
from benchmarks.brute_force import global_H0
from benchmarks.timing import duration, empty_cache, timed

SERIAL, SEED = h0.Runner(jobs=1), 2718
GP_PEERS = {"scikit-learn": peers.scikit_learn_H0, "george": peers.george_H0}


class Race(NamedTuple):
    """Seconds for the same work, and the speed-up that was the goal."""

    work: str
    peer: str
    theirs: float
    ours: float
    target: int
    agreement: str

    def cells(self) -> list[str]:
        ratio = self.theirs / self.ours
        shown = f"{float(f'{ratio:.2g}'):,g}×" if ratio < 1e6 else f"{ratio:,.0f}×"
        goal = f"{self.target:,}×" + ("" if ratio >= self.target else ", missed")
        return [
            self.work,
            self.peer,
            duration(self.theirs),
            duration(self.ours),
            shown,
            goal,
            self.agreement,
        ]


def require(agrees: bool, what: str) -> str:
    if not agrees:
        raise SystemExit(f"the answers disagree: {what}")
    return what


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def each_table(fit: Callable[[Table], float], batch: Batch) -> tuple[float, Array]:
    """Seconds a table, and the answers. Making the tables is not timed."""
    tables = [batch.table(index) for index in range(len(batch))]
    seconds, answers = timed(lambda: [fit(table) for table in tables])
    return seconds / len(tables), np.array(answers)


def ours(estimator: Estimator, batch: Batch) -> tuple[float, Array]:
    seconds, estimates = timed(lambda: SERIAL.run(estimator, batch), repeats=5)
    return seconds / len(batch), estimates.median


def emcee_median(move: str, table: Table) -> float:
    return float(np.median(peers.emcee_chain(table, move)[..., 0]))


def exact_races(subsets: Batch) -> Iterator[Race]:
    seconds, medians = ours(h0.Exact(), subsets)
    for move in peers.MOVES:
        theirs, sampled = each_table(partial(emcee_median, move), subsets[:10])
        error = rms(sampled - medians[:10])
        agreement = require(error < 0.15, f"medians {error:.2f} rms apart")
        yield Race(
            "Exact ΛCDM, a subset of 1,000", f"emcee, {move}", theirs, seconds, 10_000, agreement
        )


def sampler_races(table: Table) -> Iterator[Race]:
    seconds, found = timed(lambda: h0.Emcee().fit(table), repeats=3)
    cost = 1000 * seconds / found.diagnostics["effective_samples"]
    for move in peers.MOVES:
        theirs, chain = timed(partial(peers.emcee_chain, table, move, lengthen=4))
        gap = abs(np.median(chain[..., 0]) - found.H0.median)
        agreement = require(gap < 0.15, f"medians {gap:.2f} apart")
        theirs *= 1000 / peers.effective_samples(chain)
        yield Race("EMCEE, 1,000 effective samples", f"emcee, {move}", theirs, cost, 2, agreement)


def gp_race(work: str, batch: Batch, target: int) -> Race:
    seconds, found = ours(h0.GP(marginalise=False), batch)
    best = each_table(global_H0, batch)[1]
    runs = {name: each_table(fit, batch) for name, fit in GP_PEERS.items()}
    name = min(runs, key=lambda name: runs[name][0])
    close, theirs_close = ((np.abs(x - best) < 0.02).mean() for x in (found, runs[name][1]))
    agreement = require(close >= 0.99, f"{close:.1%} at the optimum; peer {theirs_close:.1%}")
    return Race(f"Best-fit GP, {work}", name, runs[name][0], seconds, target, agreement)


def every_subset_race(table: Table, random: Race) -> Race:
    seconds, study = timed(lambda: h0.mrsa(table, "gp-opt", draws="all", runner=SERIAL))
    chosen = np.random.default_rng(SEED).integers(len(study.subsets), size=300).tolist()
    best = np.array([global_H0(study.subsets[i : i + 1].table(0)) for i in chosen])
    close = (np.abs(study["gp-opt"].values[chosen] - best) < 0.02).mean()
    agreement = require(close >= 0.99, f"{close:.1%} at the optimum")
    theirs = random.theirs * len(study.subsets)
    return Race(
        "Best-fit GP, every subset", f"{random.peer}, extrapolated", theirs, seconds, 300, agreement
    )


def flow_race(table: Table, mocks: Batch) -> Race:
    theirs, sbi = timed(lambda: peers.sbi_flow(table))
    with empty_cache():
        seconds, flow = timed(lambda: h0.MAF().prepared(table))
    exact = h0.Exact().fit_batch(mocks).median
    error, their_error = rms(flow.fit_batch(mocks).median - exact), rms(sbi(mocks.H) - exact)
    agreement = require(error < their_error, f"rms error {error:.3f}; peer {their_error:.2f}")
    return Race("MAF, simulating and training", "sbi", theirs, seconds, 2, agreement)


def tables_race(table: Table, per_table: float) -> Race:
    def paper() -> int:
        methods, halves = h0.paper_methods(), ("all", "low", "high")
        subsets = [
            h0.mrsa(table, methods, region=region, runner=SERIAL).subsets for region in halves
        ]
        mocks = [
            h0.simulate(table, methods, truth=truth, recipe="paper", runner=SERIAL).mocks
            for truth in ("lcdm", "gp")
        ]
        return sum(map(len, subsets + mocks))

    with empty_cache():
        seconds, count = timed(paper)
    return Race(
        "Tables 2–5", "all three, extrapolated", count * per_table, seconds, 100, "as above"
    )


def run() -> TextTable:
    torch.set_num_threads(1)
    table = h0.load("cc33")
    subsets = h0.mrsa(table, "exact", seed=SEED).subsets[:]
    mocks = h0.simulate(table, "exact", draws=1000, seed=SEED).mocks
    unrelated = h0.simulate(table, "exact", recipe="paper-noisy", draws=1000, seed=SEED).mocks
    with threadpool_limits(1):
        exact = list(exact_races(subsets))
        sampler = list(sampler_races(table))
        gp = [
            gp_race("a subset of 1,000", subsets, 20),
            gp_race("a mock of 1,000", mocks, 20),
            gp_race("a table with its own redshifts", unrelated, 2),
        ]
        every = every_subset_race(table, gp[0])
        flow = flow_race(table, mocks[:300])
        whole = tables_race(table, min(race.theirs for race in exact) + gp[0].theirs + flow.theirs)
    header = ["Work", "Peer", "Peer's time", "Ours", "Ratio", "Goal", "Agreement"]
    return TextTable(header, [race.cells() for race in (*exact, *sampler, *gp, every, flow, whole)])
