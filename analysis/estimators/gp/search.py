"""The best-fit hyperparameters of one table, by a direct search of the marginal likelihood.

The search is nested: for each ℓ it finds the best α, and for each α the best σf. Unlike the
interpolation of `peak.py`, which serves many tables at once, it needs no smooth profile.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from analysis.arrays import Array
from analysis.errors import OutOfReach
from analysis.estimators.gp.grid import HyperparameterGrid
from analysis.estimators.gp.hyperparameters import Evaluate, maximise
from analysis.estimators.gp.peak import at_maximum
from analysis.estimators.gp.process import Process

# Further amplitudes cost almost nothing, so σf is found on a fine grid, between this many nodes.
_AMPLITUDES, _WIDTH = 129, 5
# Only this many of the highest local maxima are followed. A plateau has many, made by rounding.
_CANDIDATES = 3
# The search stops when ℓ or α is known to this fraction, which moves H0 by less than 0.001σ.
_PRECISION = 1e-4

# ln L, followed by the ℓ, α and σf that give it.
Point = tuple[float, ...]


def best_hyperparameters(process: Process, evaluate: Evaluate) -> HyperparameterGrid:
    """The global maximum, as a grid of one node."""
    grid = HyperparameterGrid.of(process)
    scan = evaluate(grid)
    if maximise(process, grid, scan).at_limit.item():
        limit = process.lengths[scan.log_likelihood[0, [0, -1]].max(axis=(1, 2)).argmax()]
        raise OutOfReach(
            f"the table does not fix the GP's length: the best fit is at the limit ℓ = {limit:g}. "
            "The method gp averages over it"
        )
    amplitudes = replace(grid.amplitude, count=_AMPLITUDES)

    def best_amplitude(length: float, alpha: float) -> Point:
        line = HyperparameterGrid.at(length, alpha, 1)._replace(amplitude=amplitudes)
        quantities = [evaluate(line).log_likelihood, amplitudes.values]
        (peak, amplitude), _ = at_maximum(quantities, _WIDTH, axes=1)
        return peak.item(), length, alpha, amplitude.item()

    def best_alpha(length: float) -> Point:
        at = cache(partial(best_amplitude, length))
        return _highest(at, grid.alpha.values, [at(alpha)[0] for alpha in grid.alpha.values])

    (profile,), _ = at_maximum([scan.log_likelihood[0]], _WIDTH, axes=2)
    return HyperparameterGrid.at(*_highest(best_alpha, grid.length.values, list(profile))[1:])


def _highest(function: Callable[[float], Point], nodes: Array, scan: list[float]) -> Point:
    """Refine each local maximum of the `scan` of ln L at the `nodes`, by Brent's method."""
    from scipy.optimize import minimize_scalar

    around, ends = np.array([-np.inf, *scan, -np.inf]), np.pad(nodes, 1, mode="edge")
    maxima = np.flatnonzero((scan > around[:-2]) & (scan >= around[2:]))
    found = [nodes[np.argmax(scan)]]  # Brent's method never tries the ends of its range.
    for node in sorted(maxima, key=lambda n: -scan[n])[:_CANDIDATES]:
        bounds, options = ends[[node, node + 2]], {"xatol": _PRECISION * nodes[node]}
        found.append(minimize_scalar(lambda x: -function(x)[0], bounds=bounds, options=options).x)
    return max(map(function, found))
