"""CPL with chronometers, DESI DR2 and Pantheon+, against the frameworks that fit them."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import analysis as h0
from benchmarks import frameworks
from benchmarks.race import Race, effective_samples, require, same_median
from benchmarks.timing import command_cost, empty_cache, timed

EVALUATIONS = 30_000  # of each peer's likelihood; its rate is taken from this run
WORTH = 5000  # effective samples that a peer needs to rival the exact answer


def races() -> Iterator[Race]:
    with TemporaryDirectory() as name, empty_cache():
        folder = Path(name)
        file, covariance = frameworks.write_chronometers(folder)
        table, probes = h0.load(file, covariance=covariance), "desi-dr2,pantheon-plus"
        seconds, fit = timed(lambda: h0.fit(table, h0.Emcee(h0.CPL), probes=probes), repeats=2)
        found = fit["emcee"]
        ours = 1000 * seconds / found.diagnostics["effective_samples"]

        costs = {}
        for peer, sample in frameworks.SAMPLERS.items():
            run = sample(folder, found.samples[:, :5], EVALUATIONS)
            costs[peer] = run.seconds / effective_samples(run.chain)
            agreement = same_median(run.chain, found.H0)
            work = "Joint CPL by EMCEE, 1,000 effective samples"
            yield Race(work, peer, 1000 * costs[peer], ours, 300, agreement)

        fastest = min(costs, key=costs.__getitem__)
        common = ["fit", file, "--covariance", covariance, "--model", "cpl", "--method", "exact"]
        releases = [
            *("--bao", frameworks.BAO, "--bao-covariance", frameworks.BAO_COVARIANCE),
            *("--supernovae", frameworks.SUPERNOVAE),
            *("--supernovae-covariance", frameworks.SUPERNOVAE_COVARIANCE),
        ]
        sources: dict[str, list[Any]] = {"bundled": ["--with", probes], "release files": releases}
        for source, options in sources.items():
            arguments = shlex.join(map(str, [*common, *options, "--json"]))
            cost = min(command_cost(arguments, one_core=True) for _ in range(2))
            median = json.loads(cost.output)["results"]["exact"]["H0"]["median"]
            gap = abs(median - found.H0.median) / found.H0.sd
            agreement = require(gap < 0.03, f"{gap:.2f}σ from our EMCEE")
            work, theirs = f"Joint CPL by the exact command, {source}", WORTH * costs[fastest]
            yield Race(work, f"{fastest}, extrapolated", theirs, cost.seconds, 100, agreement)
