"""`h0 run` with three models and six combinations of data, against CosmoFit and against itself."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import analysis as h0
from benchmarks import frameworks
from benchmarks.joint import OTHER_COMPRESSION, WORTH_WITH_CMB
from benchmarks.race import Race, effective_samples, require
from benchmarks.timing import command_cost, empty_cache

# These two map CosmoFit's names to ours.
_MODELS = {"LCDM": "flat-lcdm", "WCDM": "wcdm", "CPL": "cpl"}
_DATA = {"cc": "cc", "desi": "desi-dr2", "pantheon": "pantheon-plus", "planck": "cmb"}
_COMBINATIONS = (
    "cc",
    "cc desi",
    "cc pantheon",
    "cc desi pantheon",
    "desi planck",
    "cc desi pantheon planck",
)
# For each of CosmoFit's chains. So short a chain tends to understate τ, which favours CosmoFit.
_EVALUATIONS = 8000


def _plan(folder: Path) -> str:
    table, covariance = frameworks.write_chronometers(folder)
    lines = [f"models = {json.dumps([*_MODELS.values()])}", "[sets.cc]"]
    lines += [f'table = "{table.name}"', f'covariance = "{covariance.name}"', "[data]"]
    lines += [f'"{k}" = "{",".join(map(_DATA.__getitem__, k.split()))}"' for k in _COMBINATIONS]
    return "\n".join(lines)


def races() -> Iterator[Race]:
    with TemporaryDirectory() as name, empty_cache():
        file, out = Path(name, "paper.toml"), Path(name, "results")
        plan, arguments = _plan(Path(name)), shlex.join(["run", str(file), "--out", str(out)])
        file.write_text(f"figures = []\n{plan}")
        fits = command_cost(arguments, one_core=True).seconds
        # The fits are now in the cache, so the next run only adds the figures.
        file.write_text(plan)
        figures, again = (command_cost(arguments, one_core=True).seconds for _ in range(2))
        found = h0.open(out)

        theirs, gaps = 0.0, []
        for label in _COMBINATIONS:
            for model, our_name in _MODELS.items():
                ours = found[label][our_name]
                run = frameworks.cosmofit_ensemble(ours.draws, model, label.split(), _EVALUATIONS)
                theirs += WORTH_WITH_CMB * run.seconds / effective_samples(run.chain)
                gaps.append(abs(np.median(run.chain[..., 0]) - ours.H0.median) / ours.H0.sd)
    # CosmoFit also lacks CPL's condition w0 + wa < 0.
    words = f"medians typically {np.median(gaps):.2f}σ apart, and at most {max(gaps):.2f}σ"
    agreement, same = require(max(gaps) < 2 * OTHER_COMPRESSION, words), "the same fits"
    work = f"h0 run, its {len(gaps)} fits"
    yield Race(work, "CosmoFit, emcee DE, extrapolated", theirs, fits, 100, agreement)
    yield Race("h0 run, its figures", "its fits", fits, figures, 1, same)
    yield Race("h0 run again, unchanged", "its fits and figures", fits + figures, again, 10, same)
