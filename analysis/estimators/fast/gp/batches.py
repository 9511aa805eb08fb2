"""H0 for many tables from their surfaces; NaN for those that the grid does not resolve."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from analysis.arrays import Array
from analysis.estimators.fast.gp.grid import HyperparameterGrid, Surfaces
from analysis.estimators.fast.gp.surfaces import SHORT_TABLE, in_blocks
from analysis.estimators.process import Process
from analysis.posterior import Estimates
from analysis.tables.batch import Batch

MOST_MARGINALISED = 5_000_000

# In σ, for the cruder sum or stencil that checks each answer. The answer itself is then good to
# about 0.01σ.
_ROUGH_SUM, _ROUGH_PEAK = 0.05, 0.05
_WORTH_A_FINER_GRID = 2  # tables; fewer are fitted sooner one by one
_NODES_AT_ONCE = 2**21  # summed over tables, which is some hundred megabytes


def chunk_size(process: Process, marginalise: bool, batch: Batch) -> int:
    """About a second's work or less, but enough to repay what a chunk's tables share."""
    own_fits = batch.dropped.shape[1] > 1 or not batch.shares_design
    if (batch.rows > SHORT_TABLE and own_fits) or (batch.dropped.size and not batch.shares_design):
        return 16
    if batch.dropped.size and not process.has_alpha:
        return 8192 if marginalise else 2**18
    return 256 if process.has_alpha else 2048 if batch.shares_design else batch.chunk_size(1024)


def estimates(
    process: Process, marginalise: bool, batch: Batch, levels: tuple[float, ...]
) -> Estimates:
    summarise = _averaged if marginalise else _at_peak

    def on(grid: HyperparameterGrid, tables: Batch) -> Estimates:
        step = len(tables) if tables.dropped.shape[1] > 1 else _NODES_AT_ONCE // np.prod(grid.shape)
        parts = (tables[start : start + step] for start in range(0, len(tables), step))
        blocks: Iterator[Surfaces] = (b for part in parts for b in in_blocks(process, part, grid))
        return Estimates.join([summarise(grid, block, levels) for block in blocks])

    grid = HyperparameterGrid.of(process, for_peaks=not marginalise)
    found = on(grid, batch)
    if found.declined.sum() > _WORTH_A_FINER_GRID:
        found = found.replacing(found.declined, on(grid.doubled(), batch[found.declined]))
    # `fit` declines a table with one redshift, which only a very small subset can be.
    repeats = np.unique(batch.z[0], return_counts=True)[1].max()
    return found.declining(np.full(len(batch), batch.rows - batch.dropped.shape[1] <= repeats))


def _averaged(grid: HyperparameterGrid, surfaces: Surfaces, levels: tuple[float, ...]) -> Estimates:
    quantiles, sd = grid.mixture(surfaces).marginal(levels).quantiles, grid.moments(surfaces).sd
    return Estimates(levels, quantiles, sd).declining(~(grid.roughness(surfaces) < _ROUGH_SUM))


def _at_peak(grid: HyperparameterGrid, surfaces: Surfaces, levels: tuple[float, ...]) -> Estimates:
    from analysis.estimators.fast.gp.peak import at_peak

    planes = zip(*(surface.swapaxes(0, 1) for surface in surfaces), strict=True)
    by_alpha = [at_peak(*plane, plane[0].max(axis=(1, 2))) for plane in planes]
    _, mean, variance, doubt = (
        by_alpha[0] if len(by_alpha) == 1 else _best_alpha(np.array(by_alpha))
    )
    sd = np.sqrt(np.where((doubt / _ROUGH_PEAK) ** 2 < variance, variance, np.nan))
    return Estimates(levels, mean[:, None] + sd[:, None] * ndtri(levels), sd)


def _best_alpha(peaks: Array) -> Array:
    """From the parabolas through the best α and its neighbours; shape (alphas, 4, tables)."""
    best = peaks[:, 0].argmax(axis=0)
    middle = best.clip(1, len(peaks) - 2)
    low, centre, high = (peaks[middle + k, :, np.arange(len(best))].T for k in (-1, 0, 1))
    with np.errstate(invalid="ignore", divide="ignore"):  # a doubt may be infinite
        slope, curvature = (high - low) / 2, high + low - 2 * centre
        x = np.where(best == middle, -slope[0] / curvature[0], best - middle)
        found = centre + slope * x + curvature * x**2 / 2
    # A straight line between the nodes would miss the mean by up to an eighth of its curvature.
    found[3] = np.max([low[3], centre[3], high[3], np.abs(curvature[1]) * (best == middle) / 8], 0)
    return found
