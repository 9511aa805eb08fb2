"""Python calls and the explorer as a notebook runs them: in one process, with the data loaded."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import stats

import analysis as h0
from analysis import book
from analysis.likelihood.releases import Probes
from analysis.support.text import TextTable
from benchmarks.commands import ROWS, SUPERNOVAE, write_supernovae, write_table
from benchmarks.models import HOLOGRAPHIC_PRIORS, holographic
from benchmarks.race import SERIAL
from benchmarks.samplers import PROBES
from benchmarks.timing import empty_cache, timed

Data = tuple[h0.Table, Probes]


def calls(table: h0.Table, probes: Probes, folder: Path) -> dict[str, Callable[[], object]]:
    fit = partial(h0.fit, table, probes=probes)
    ode = h0.Model("holographic", holographic, HOLOGRAPHIC_PRIORS)
    priors = {"H0": stats.lognorm(0.2, scale=70), "Om0": "loguniform:0.05,1"}
    fitted, near = fit("exact,gp"), table.keep(table.z < 2)  # with room for a forecast's points
    mrsa = partial(h0.mrsa, table, "exact,gp", probes=probes, runner=SERIAL)
    simulate = partial(h0.simulate, table, "exact,gp", probes=probes, runner=SERIAL)
    return {
        "fit, exact": lambda: fit("exact"),
        "fit, exact, SciPy and log-uniform priors": lambda: fit(h0.methods("exact", priors=priors)),
        "fit, exact, CPL": lambda: fit(h0.Exact(h0.CPL)),
        "fit, exact, a model solved by solve_ivp": lambda: fit(h0.Exact(ode)),
        "fit, EMCEE, CPL": lambda: fit(h0.Emcee(h0.CPL)),
        "fit, GP": lambda: fit("gp"),
        "curves of that GP at 200 redshifts": lambda: fitted["gp"].curves(np.linspace(0, 2, 200)),
        "save of exact and GP, with figures": lambda: h0.save(fitted, folder / "saved"),
        "compare, flat ΛCDM and wCDM": lambda: h0.compare(table, "flat-lcdm,wcdm", probes=probes),
        "forecast of 20 more points": lambda: h0.forecast(20, 0.05, table=near, probes=probes),
        "mrsa, 100 subsets, exact and GP": lambda: mrsa(draws=100),
        "simulate, 20 mocks, exact and GP": lambda: simulate(draws=20),
    }


def explorer_times(table: h0.Table) -> dict[str, float]:
    """Each change includes the refit and the drawing, and stays for the next."""
    opening, explorer = timed(lambda: book.Explorer(table))
    changes = {
        "untick a point": (explorer.rows[0], False),
        "add DESI": (explorer.bao, "desi-dr2"),
        "add Pantheon+": (explorer.supernovae, "pantheon-plus"),
        "choose CPL": (explorer.model, "cpl"),
    }
    return {"explorer: open": opening} | {
        f"explorer: {name}": timed(partial(setattr, control, "value", value))[0]
        for name, (control, value) in changes.items()
    }


def chronometers(folder: Path, *, rows: int, correlated: bool) -> Callable[[], Data]:
    file, *others = write_table(folder, rows=rows, correlated=correlated)
    return lambda: (h0.load(file, covariance=others[-1] if others else None), PROBES)


def supernovae(folder: Path, *, count: int) -> Callable[[], Data]:
    source, _, bao, _, file, _, covariance = write_supernovae(folder, count=count)
    return lambda: (h0.load(source), [bao, h0.read_supernovae(file, covariance)])


def times(write: Callable[[Path], Callable[[], Data]]) -> dict[str, float]:
    with TemporaryDirectory() as name, empty_cache():
        reading, (table, probes) = timed(write(Path(name)))
        found = {k: timed(call)[0] for k, call in calls(table, probes, Path(name)).items()}
        explorer = explorer_times(table) if probes == PROBES else {}  # it takes no probe's files
        return {"reading the files": reading, **found, **explorer}


def python() -> TextTable:
    few, many, count = ROWS[0], ROWS[-1], SUPERNOVAE[-1]
    inputs = {
        f"{few} rows": partial(chronometers, rows=few, correlated=False),
        f"{many:,} correlated rows": partial(chronometers, rows=many, correlated=True),
        f"{count:,} supernovae": partial(supernovae, count=count),
    }
    times(next(iter(inputs.values())))  # imports and compiles
    columns = [times(write) for write in inputs.values()]
    rows = [[call, *(column.get(call) for column in columns)] for call in columns[0]]
    return TextTable(["Call", *inputs], rows)
