"""Features at their usual size and at ten times that, as commands and from Python."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import analysis as h0
from analysis.support.text import TextTable
from benchmarks.commands import write_table
from benchmarks.samplers import PROBES
from benchmarks.timing import command_cost, empty_cache, timed

# The arguments of a command, and the Python call that does the same.
Work = tuple[list[str], Callable[[], object]]

_SIRENS = """
import numpy as np

import analysis as h0


class Sirens(h0.DataSet):
    def predict(self, background):
        return background.D_L(self.z)


rng = np.random.default_rng({count})
z = rng.uniform(0.02, 1, {count})
E = lambda z: h0.FLAT_LCDM.E(z, np.array([[69, 0.31]]))
(distance,) = h0.Background(dict(H0=np.array([69])), E).D_L(z)
sirens = Sirens("sirens", rng.normal(distance, 0.2 * distance), 0.2 * distance, z=z)
"""


def _run(folder: Path, lines: list[str]) -> Work:
    (file := folder / "paper.toml").write_text("\n".join(lines))
    return ["run", str(file)], lambda: h0.run(file, jobs=1)


def own_likelihood(folder: Path, count: int) -> Work:
    (folder / "mine.py").write_text(_SIRENS.format(count=count))
    return _run(folder, ['models = ["wcdm"]', "[data]", 'mine = "cc-latest,mine.py:sirens"'])


def combinations(folder: Path, count: int) -> Work:
    """Each has a prior of its own, so that no two can share a fit."""
    kinds = ["", ",desi-dr2", ",union3", ",desi-dr2,des-dovekie", ",desi-dr2,cmb"]
    lines = [
        f'c{i} = {{ use = "cc-latest{probes}", priors = {{ Om0 = "uniform:0,{1 - i / 200}" }} }}'
        for i, probes in enumerate(islice(cycle(kinds), count))
    ]
    return _run(folder, ["[data]", *lines])


def curved_gp(folder: Path, count: int) -> Work:
    (file,), prior = write_table(folder, rows=count, correlated=False), "uniform:-0.5,0.5"
    arguments = ["fit", file, "--with", PROBES, "--method", "gp", "--prior", f"Ok0={prior}"]
    return arguments, lambda: h0.fit(h0.load(file), h0.GP(curvature=prior), probes=PROBES)


def _costs(write: Callable[[Path, int], Work], count: int) -> list[float]:
    with TemporaryDirectory() as folder:
        arguments, call = write(Path(folder), count)
        with empty_cache():
            command = command_cost(shlex.join(arguments), one_core=True)
        with empty_cache():
            return [command.seconds, timed(call)[0], command.gigabytes]


def features() -> TextTable:
    rows = []
    for work, write, usual in (
        ("Your own likelihood, with {} distances", own_likelihood, 100),
        ("One file with {} combinations of data", combinations, 5),
        ("The curved GP with probes, on {} rows", curved_gp, 33),
    ):
        _costs(write, usual)  # This imports and compiles.
        rows += [[work.format(f"{n:,}"), *_costs(write, n)] for n in (usual, 10 * usual)]
    return TextTable(["Work", "Command [s]", "Python [s]", "Memory [GB]"], rows)
