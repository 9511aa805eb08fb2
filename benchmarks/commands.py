"""The `h0` command as a user runs it: a new process each time."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import analysis as h0
from analysis.models.background import Background
from analysis.support.text import TextTable
from benchmarks.models import HOLOGRAPHIC_PRIORS, holographic, model_file
from benchmarks.timing import Cost, command_cost, empty_cache

EVERYDAY = [
    "--help",
    "fit cc33 --method exact",
    "fit cc33",
    "fit cc-latest --with desi-dr2,pantheon-plus",
    "mrsa cc33 --method gp-opt",
    "mrsa cc33 --method gp-opt --draws all",
]
ROWS = (33, 330, 2000)
SUPERNOVAE = (40, 1000, 5000)
BY_ROWS = [
    "fit --method exact",
    "fit --method exact --model cpl",
    "fit --method exact --model {folder}/ode.py:model",
    "fit --method emcee --model cpl",
    "fit --method emcee --model cpl --with desi-dr2,pantheon-plus",
    "fit --method maf",
    "fit --method gp",
    "fit --method exact,gp --with desi-dr2,pantheon-plus",
    "forecast --points 20 --precision 0.05 --select z<2",  # which leaves room for the points
    "mrsa --method exact,gp --draws 100",
    "influence --method exact,gp",
    "simulate --method exact,gp --draws 100",
    "report --method exact,gp --draws 20 --out {folder}/report",
]
BY_SUPERNOVAE = [
    "fit --method exact",
    "fit --method emcee --model cpl",
    "fit --method gp",
    "compare --model flat-lcdm --model wcdm",
    "mrsa --method exact,gp",
    "simulate --method exact,gp --draws 20",
    "report --method exact,gp --draws 20 --out {folder}/report",
]
_TRUTH = np.array([69, 0.31])


def start_up() -> TextTable:
    """The first run compiles and trains; later ones load what it cached."""
    rows = []
    for arguments in EVERYDAY:
        with empty_cache(), empty_cache("NUMBA_CACHE_DIR"):
            first, later = command_cost(arguments), command_cost(arguments)
        rows.append([f"h0 {arguments}", first.seconds, later.seconds, first.gigabytes])
    return TextTable(["Command", "First run [s]", "Later [s]", "Memory [GB]"], rows)


def write_table(folder: Path, *, rows: int, correlated: bool) -> list[str]:
    """A synthetic table with errors of 5% to 20%; returns the arguments that read it."""
    rng = np.random.default_rng(rows)
    z = rng.uniform(0.05, 2.2, rows)
    H = h0.FLAT_LCDM.H(z, _TRUTH)
    sigma = H * rng.uniform(0.05, 0.2, len(z))
    table = h0.Table(z, np.abs(rng.normal(H, sigma)), sigma)
    np.savetxt(folder / "table.txt", np.column_stack([z, table.H, sigma]), header="z H sigma")
    (folder / "ode.py").write_text(model_file(holographic, HOLOGRAPHIC_PRIORS))
    if not correlated:
        return [str(folder / "table.txt")]
    np.savetxt(folder / "covariance.txt", h0.with_systematics(table).covariance, fmt="%.8g")
    return [str(folder / "table.txt"), "--covariance", str(folder / "covariance.txt")]


def write_supernovae(folder: Path, *, count: int) -> list[str]:
    """A synthetic sample with shared errors, as text in the layout of Pantheon+."""
    rng = np.random.default_rng(count)
    z, shared = np.geomspace(0.02, 1.8, count), rng.normal(0, 0.01, (count, 8))
    truth = Background({"H0": _TRUTH[:1]}, partial(h0.FLAT_LCDM.E, points=_TRUTH[None]))
    (D_M,) = truth.D_M(z)
    m = 5.7 + 5 * np.log10((1 + z) * D_M) + rng.normal(0, 0.15, count) + shared @ rng.normal(size=8)
    table, matrix = folder / "supernovae.txt", folder / "supernovae.cov"
    np.savetxt(table, np.column_stack([z, m]), header="zHD m_b_corr")
    np.savetxt(matrix, 0.15**2 * np.eye(count) + shared @ shared.T, fmt="%.8f")
    files = ["--supernovae", str(table), "--supernovae-covariance", str(matrix)]
    return ["cc-latest", "--with", "desi-dr2", *files]


def sweep(commands: Sequence[str], inputs: Mapping[str, Callable[[Path], list[str]]]) -> TextTable:
    """Seconds on one core for each command and input; two inputs run at a time."""

    def every_command(write: Callable[[Path], list[str]]) -> list[Cost]:
        with TemporaryDirectory() as folder:
            source = shlex.join(write(Path(folder)))
            lines = (f"{c.format(folder=shlex.quote(folder))} {source}" for c in commands)
            return [command_cost(line, one_core=True) for line in lines]

    with empty_cache(), ThreadPoolExecutor(2) as pool:
        largest_first = list(pool.map(every_command, reversed(list(inputs.values()))))
    rows = [
        [command.removesuffix(" --out {folder}/report").replace("{folder}/", "")]
        + [*(cost.seconds for cost in costs), max(cost.gigabytes for cost in costs)]
        for command, *costs in zip(commands, *reversed(largest_first), strict=True)
    ]
    return TextTable(["Command", *inputs, "Most GB"], rows)


def sizes() -> TextTable:
    writers = {f"{n:,} rows": partial(write_table, rows=n, correlated=False) for n in ROWS}
    correlated = partial(write_table, rows=ROWS[-1], correlated=True)
    return sweep(BY_ROWS, writers | {f"{ROWS[-1]:,} correlated": correlated})


def supernovae() -> TextTable:
    return sweep(BY_SUPERNOVAE, {f"{n:,}": partial(write_supernovae, count=n) for n in SUPERNOVAE})
