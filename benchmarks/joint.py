"""CPL with chronometers, DESI DR2, Pantheon+ and the CMB, against other frameworks."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import analysis as h0
from analysis.likelihood.releases import load_probes
from benchmarks import frameworks
from benchmarks.race import Race, effective_samples, require, same_median
from benchmarks.timing import command_cost, empty_cache, timed

EVALUATIONS = 30_000  # of each peer's likelihood; its rate is taken from this run
WORTH = 5000  # effective samples that a peer needs to rival the exact answer
WORTH_WITH_CMB = 10_000
# CosmoFit compresses the CMB in another way, which moves H0 by less than this many σ.
OTHER_COMPRESSION = 0.75
_NEUTRINO = 0.06 / 93.14  # Its physical density, which Ωm includes.


def races() -> Iterator[Race]:
    with TemporaryDirectory() as name, empty_cache():
        folder = Path(name)
        file, covariance = frameworks.write_chronometers(folder)
        table, probes = h0.load(file, covariance=covariance), "desi-dr2,pantheon-plus"
        # CosmoFit cannot impose w0 + wa < 0, so the chains are raced without that condition.
        chain = h0.Emcee(replace(h0.CPL, condition=None))
        likelihood = h0.Likelihood(table, load_probes(probes))
        seconds, found = timed(lambda: chain.fit(likelihood), repeats=2)
        ours = 1000 * seconds / found.diagnostics["effective_samples"]

        costs = {}
        for peer, sample in frameworks.SAMPLERS.items():
            run = sample(folder, found.samples[:, :5], EVALUATIONS)
            costs[peer] = run.seconds / effective_samples(run.chain)
            agreement = same_median(run.chain, found.H0)
            work = "Joint CPL by EMCEE, 1,000 effective samples"
            yield Race(work, peer, 1000 * costs[peer], ours, 300, agreement)

        found = h0.Emcee(h0.CPL).fit(likelihood)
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


def with_cmb() -> Iterator[Race]:
    """Our whole command on one core, against each peer's time for 10,000 effective samples."""
    with TemporaryDirectory() as name, empty_cache():
        folder, probes = Path(name), "desi-dr2,pantheon-plus,cmb"
        file, covariance = frameworks.write_chronometers(folder)
        source = shlex.join(map(str, [file, "--covariance", covariance]))
        arguments = f"fit {source} --with {probes} --model cpl --method exact"
        ours = min(command_cost(arguments, one_core=True) for _ in range(2)).seconds
        table = h0.load(file, covariance=covariance)
        found = h0.Exact(h0.CPL).fit(h0.Likelihood(table, load_probes(probes)))
        H0, Om0, w0, wa, ombh2 = (found.draws[k] for k in ("H0", "Om0", "w0", "wa", "ombh2"))
        work, h2 = "Joint CPL with the CMB by the exact command", (H0 / 100) ** 2

        datasets = [*frameworks.LATE, "planck"]
        run = frameworks.cosmofit_ensemble(found.draws, "CPL", datasets, EVALUATIONS)
        gap = abs(np.median(run.chain[..., 0]) - found.H0.median) / found.H0.sd
        words = f"medians {gap:.2f}σ apart, with another compression of the CMB"
        theirs = WORTH_WITH_CMB * run.seconds / effective_samples(run.chain)
        agreement = require(gap < OTHER_COMPRESSION, words)
        yield Race(work, "CosmoFit, emcee DE, extrapolated", theirs, ours, 200, agreement)

        draws = np.column_stack([H0, Om0 * h2 - ombh2 - _NEUTRINO, w0, wa, ombh2])
        run = frameworks.cobaya_camb(folder, draws, EVALUATIONS // 5)
        theirs = WORTH_WITH_CMB * run.seconds / effective_samples(run.chain)
        agreement = same_median(run.chain, found.H0)
        yield Race(work, "cobaya with CAMB, extrapolated", theirs, ours, 1000, agreement)


def latest() -> Iterator[Race]:
    """The chain must be about as quick on today's table as on the one in the races above."""
    with TemporaryDirectory() as name, empty_cache():
        file, covariance = frameworks.write_chronometers(Path(name))
        options = "--with desi-dr2,pantheon-plus --model cpl --method emcee --json"
        raced, ours = (
            min(command_cost(f"fit {source} {options}", one_core=True) for _ in range(2))
            for source in (shlex.join(map(str, [file, "--covariance", covariance])), "cc-latest")
        )
    counts = [
        json.loads(cost.output)["results"]["emcee"]["diagnostics"]["effective_samples"]
        for cost in (ours, raced)
    ]
    agreement = require(
        min(counts) >= h0.Emcee.effective_samples,
        "{:,.0f} and {:,.0f} effective samples".format(*counts),
    )
    work, peer = "Joint CPL by the EMCEE command on cc-latest", "ourselves, on CosmoFit's table"
    yield Race(work, peer, raced.seconds, ours.seconds, 0.67, agreement)
