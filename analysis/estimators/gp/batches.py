"""H0 for many tables. Those that the first grid does not resolve share a finer one."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from analysis.arrays import Array
from analysis.estimators.estimates import Estimates
from analysis.estimators.gaussian_mixture import GaussianMixture
from analysis.estimators.gp.grid import HyperparameterGrid
from analysis.estimators.gp.hyperparameters import marginalise, maximise, needed_nodes
from analysis.estimators.gp.process import Process
from analysis.estimators.gp.routes import OWN_MATRICES_AT_ONCE, SHORT_TABLE, in_blocks
from analysis.tables.batch import Batch

# The largest `Solution.error` of a table in a study, whose true error is then about 0.01σ.
_TOLERANCE = 0.05
# The more precise a table, the faster its likelihood varies with ℓ. If it varies between the nodes,
# a best fit and its check can agree by chance. On the first grid that happened for random tables
# with a total signal-to-noise ratio above 500, and on the second for none. The paper's has 44.
_PRECISE = 200
# After this many grids, or with more nodes than this, the remaining tables are fitted one by one.
_MOST_GRIDS, _MOST_NODES = 4, 10_000
# The tables in one chunk are about a second's work, which is enough to repay what they share.
_BEST_FIT_SUBSETS, _AVERAGED_SUBSETS, _MOCKS, _TABLES_WITH_ALPHA = 2**18, 8192, 1024, 256


def chunk_size(process: Process, average: bool, batch: Batch) -> int:
    """How many tables like those of `batch` make one piece of work."""
    if batch.rows > SHORT_TABLE and (batch.dropped.shape[1] > 1 or not batch.shares_design):
        return OWN_MATRICES_AT_ONCE
    if process.has_alpha or not (batch.shares_design and batch.dropped.size):
        return batch.chunk_size(_TABLES_WITH_ALPHA if process.has_alpha else _MOCKS)
    return _AVERAGED_SUBSETS if average else _BEST_FIT_SUBSETS


def estimates(
    process: Process, average: bool, batch: Batch, levels: tuple[float, ...]
) -> tuple[Estimates, Array]:
    """H0 for each table, and the mask of those that are left for a fit of their own.

    The hyperparameters are marginalised if `average` is true, and otherwise take their best fit.
    """
    found, left = Estimates.none(levels, len(batch)), np.ones(len(batch), bool)
    grid, treatment = HyperparameterGrid.of(process), marginalise if average else maximise
    is_precise = np.linalg.norm(batch.H / batch.sigma, axis=1).max() > _PRECISE
    for attempt in range(_MOST_GRIDS):
        tolerance = 0 if is_precise and not average and not attempt else _TOLERANCE
        parts, unresolved, needed = [], [], np.zeros(grid.shape, bool)
        # Rounding can leave NaN at a node. That table's error is then NaN too, so it stays `left`.
        with np.errstate(invalid="ignore", divide="ignore"):
            for results in in_blocks(process, batch[left], grid):
                H0, error, at_limit, margin = treatment(process, grid, results)
                unresolved.append(~(error <= tolerance))
                parts.append(_summarise(H0, levels).declining(unresolved[-1] | at_limit))
                needed |= needed_nodes(results.log_likelihood[unresolved[-1]], margin)
        found = found.replacing(left, Estimates.join(parts))
        left[left] = np.concatenate(unresolved)
        if not left.any() or (grid := grid.refined(needed)).size > _MOST_NODES:
            break
    return found, left


def _summarise(H0: GaussianMixture, levels: tuple[float, ...]) -> Estimates:
    if H0.mean.shape[1] == 1:
        return Estimates(levels, H0.mean + H0.sd * ndtri(levels), H0.sd[:, 0])
    return Estimates(levels, H0.quantiles(levels), H0.moments[1])
