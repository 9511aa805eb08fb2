"""Models as researchers write them, and races of each against a quick form of the same model."""

from __future__ import annotations

import inspect
import json
import math
import shlex
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.integrate import cumulative_trapezoid, solve_ivp
from scipy.optimize import brentq

import analysis as h0
from analysis.arrays import Array
from benchmarks.race import Race, require
from benchmarks.timing import Cost, command_cost, empty_cache

_EDGES = np.array([0, 0.2, 0.4, 0.7, 1.0, 1.5])  # The redshifts at which the bins of w begin.
HOLOGRAPHIC_PRIORS = {"Om0": "uniform:0.05,0.6", "c": "uniform:0.2,2"}


def holographic(z: Array, Om0: float, c: float) -> Array:
    """Holographic dark energy, whose share of the density follows an ODE with no closed form."""

    def slope(z: float, share: Array) -> Array:
        return -share * (1 - share) * (1 + 2 * np.sqrt(np.abs(share)) / c) / (1 + z)

    solution = solve_ivp(slope, (0, z.max()), [1 - Om0], dense_output=True, rtol=1e-6, atol=1e-9)
    return np.sqrt(Om0 * (1 + z) ** 3 / (1 - solution.sol(z)[0]))


def binned_w(z: Array, Om0: Array, **w: Array) -> Array:
    """Dark energy with a constant equation of state in each of six bins of redshift."""
    x, edges = np.log1p(z), np.append(np.log1p(_EDGES), np.inf)
    spans = (x.clip(low, high) - low for low, high in zip(edges[:-1], edges[1:], strict=True))
    growth = sum(3 * (1 + w[f"w{i}"]) * span for i, span in enumerate(spans))
    return np.sqrt(Om0 * (1 + z) ** 3 + (1 - Om0) * np.exp(growth))


def cpl_by_trapezoid(z: Array, Om0: float, w0: float, wa: float) -> Array:
    """CPL, with the continuity equation integrated numerically along the given redshifts."""
    w = w0 + wa * (1 - 1 / (1 + z))
    density = np.exp(cumulative_trapezoid(3 * (1 + w), np.log1p(z), initial=0))
    return np.sqrt((1 - Om0) * density + Om0 * (1 + z) ** 3)


def cpl_in_closed_form(z: Array, Om0: Array, w0: Array, wa: Array) -> Array:
    density = (1 + z) ** (3 * (1 + w0 + wa)) * np.exp(-3 * wa * z / (1 + z))
    return np.sqrt((1 - Om0) * density + Om0 * (1 + z) ** 3)


def wcdm_by_astropy(z: Array, H0: float, Om0: float, w0: float) -> Array:
    from astropy.cosmology import FlatwCDM

    return FlatwCDM(H0, Om0, w0=w0).H(z).value / H0


def teleparallel(z: float, Om0: float, b: float) -> float:
    """Power-law f(T) gravity, in which E² = Ωm (1 + z)³ + (1 - Ωm) E^2b must be solved for E."""
    matter = Om0 * (1 + z) ** 3
    return brentq(lambda E: matter + (1 - Om0) * E ** (2 * b) - E**2, 0.9, 2 * (1 + z) ** 1.5)


_MATTER = {"Om0": "uniform:0.1,0.6"}
_WCDM = {**_MATTER, "w0": "uniform:-2,0"}
_CPL = {**_WCDM, "wa": "uniform:-3,2"}
_TELEPARALLEL = {**_MATTER, "b": "uniform:-1,0.9"}
BINNED = h0.Model("binned-w", binned_w, _MATTER | {f"w{i}": "uniform:-2,0" for i in range(6)})
_IMPORTS = """
import numpy as np
from scipy.integrate import cumulative_trapezoid, solve_ivp
from scipy.optimize import brentq

import analysis as h0
from analysis.arrays import Array
"""


def model_file(function: Callable[..., Any], priors: Mapping[str, Any], holds_to: float = 0) -> str:
    """The text of a user's file that defines one `model`, so that it pays for no other."""
    arguments = (
        f"{function.__name__!r}, {function.__name__}, {priors}, holds_to=float('{holds_to}')"
    )
    return f"{_IMPORTS}\n{inspect.getsource(function)}\nmodel = h0.Model({arguments})\n"


def _fit(text: str) -> Cost:
    """The whole command on one core, with nothing cached."""
    with TemporaryDirectory() as folder, empty_cache():
        (file := Path(folder, "model.py")).write_text(text, "utf-8")
        model = shlex.quote(f"{file}:model")
        arguments = f"fit cc-latest --with desi-dr2 --method exact --model {model} --json"
        return command_cost(arguments, one_core=True)


def races() -> Iterator[Race]:
    for work, slow, peer, quick in (
        (
            "CPL by cumulative_trapezoid",
            model_file(cpl_by_trapezoid, _CPL),
            "the closed form",
            model_file(cpl_in_closed_form, _CPL),
        ),
        (
            "wCDM by astropy",
            model_file(wcdm_by_astropy, _WCDM),
            "the closed form",
            model_file(cpl_in_closed_form, {**_WCDM, "wa": 0}),
        ),
        (
            "f(T) with its age",
            model_file(teleparallel, _TELEPARALLEL, holds_to=math.inf),
            "the fit without the age",
            model_file(teleparallel, _TELEPARALLEL),
        ),
    ):
        ours, theirs = (min(_fit(text) for _ in range(2)) for text in (slow, quick))
        found, expected = (json.loads(c.output)["results"]["exact"]["H0"] for c in (ours, theirs))
        gap = abs(found["median"] - expected["median"]) / expected["sd"]
        agreement = require(gap < 0.02, f"medians {gap:.3f}σ apart")
        yield Race(f"{work}, with DESI", peer, theirs.seconds, ours.seconds, 0.5, agreement)
