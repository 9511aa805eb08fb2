"""The `h0` command as a user runs it: a new process each time."""

from __future__ import annotations

import os
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import analysis as h0
from analysis.cli.options import KERNELS
from analysis.models.builtin import MODELS
from analysis.support.text import TextTable
from benchmarks.timing import Cost, empty_cache, process_cost

BUDGETS = {
    "--help": "0.3",
    "fit cc33 --method exact": "1.5",
    "fit cc33": "8",
    "mrsa cc33 --method gp-opt": "",
    "mrsa cc33 --method gp-opt --draws all": "",
}
ROWS = (15, 33, 330, 2000)
WIDE = [
    "data",
    *(f"fit --method exact --model {model}" for model in MODELS),
    *(f"fit --method emcee --model {model}" for model in MODELS),
    "fit --method maf",
    *(f"fit --method gp,gp-opt --kernel {kernel}" for kernel in KERNELS),
    "mrsa --draws 20",
    "influence --method exact,gp,gp-opt,maf",
    "simulate --draws 20",
    "report --method exact,gp --draws 20 --out {folder}",
]


def cost(arguments: str) -> Cost:
    return process_cost([str(Path(sys.executable).with_name("h0")), *shlex.split(arguments)])


def start_up() -> TextTable:
    """The first run compiles and trains; later ones load what it cached."""
    rows = []
    for arguments, budget in BUDGETS.items():
        with empty_cache(), empty_cache("NUMBA_CACHE_DIR"):
            first, later = cost(arguments), cost(arguments)
        times = (f"{first.seconds:.2f}", f"{later.seconds:.2f}")
        rows.append([f"`h0 {arguments}`", *times, budget, f"{first.gigabytes:.2f}"])
    return TextTable(["Command", "First run [s]", "Later [s]", "Budget [s]", "Memory [GB]"], rows)


def write_table(folder: Path, rows: int, correlated: bool) -> str:
    """A synthetic table with errors of 5% to 20%; returns the arguments that read it."""
    rng = np.random.default_rng(rows)
    z = rng.uniform(0.05, 2.2, rows)
    H = h0.FLAT_LCDM.H(z, np.array([69, 0.31]))
    sigma = H * rng.uniform(0.05, 0.2, rows)
    table = h0.Table(z, np.abs(rng.normal(H, sigma)), sigma)
    np.savetxt(folder / "table.txt", np.column_stack([z, table.H, sigma]), header="z H sigma")
    if not correlated:
        return shlex.quote(str(folder / "table.txt"))
    np.savetxt(folder / "covariance.txt", h0.with_systematics(table).covariance, fmt="%.8g")
    return shlex.join([str(folder / "table.txt"), "--covariance", str(folder / "covariance.txt")])


def every_command(rows: int, correlated: bool) -> list[Cost]:
    with TemporaryDirectory() as folder:
        source = write_table(Path(folder), rows, correlated)
        commands = (command.format(folder=shlex.quote(folder)) for command in WIDE)
        return [cost(f"{command} {source}") for command in commands]


def sizes() -> TextTable:
    """Seconds on one core with independent errors, then with a full covariance from a file."""
    one_core = dict.fromkeys(("LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    cases = list(product(ROWS, (False, True)))
    with empty_cache(), patch.dict(os.environ, one_core), ThreadPoolExecutor(2) as pool:
        running = {case: pool.submit(every_command, *case) for case in reversed(cases)}
        by_command = zip(*(running[case].result() for case in cases), strict=True)
    lines = []
    for command, found in zip(WIDE, by_command, strict=True):
        pairs = zip(found[::2], found[1::2], strict=True)
        times = [f"{plain.seconds:.1f} / {full.seconds:.1f}" for plain, full in pairs]
        memory = max(one.gigabytes for one in found)
        lines.append([f"`{command.removesuffix(' --out {folder}')}`", *times, f"{memory:.1f}"])
    return TextTable(["Command", *(f"{rows:,} rows" for rows in ROWS), "Most GB"], lines)
