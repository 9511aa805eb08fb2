"""The best-fit GP by exhaustive search, sharing no code with the package."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.optimize import minimize

from analysis.arrays import Array
from analysis.tables.table import Table

_BOUNDS = np.log(np.array([[20, 5000], [0.1, 100]]))


def global_H0(table: Table) -> float:
    """Polishes every local maximum of a dense grid, and keeps the highest."""
    squares, y = np.subtract.outer(table.z, table.z) ** 2, table.H / table.sigma
    scale = np.outer(table.sigma, table.sigma)
    amplitudes, lengths = np.exp(np.linspace(_BOUNDS[:, 0], _BOUNDS[:, 1], 100)).T
    values, vectors = np.linalg.eigh(np.exp(-squares / (2 * lengths[:, None, None] ** 2)) / scale)
    variances = 1 + amplitudes[:, None, None] ** 2 * values
    grid = -((y @ vectors) ** 2 / variances + np.log(variances)).sum(axis=2)

    def solve(point: Array) -> tuple[float, float]:
        amplitude, length = np.exp(point)
        total = amplitude**2 * np.exp(-squares / (2 * length**2)) + table.covariance
        weights = np.linalg.solve(total, table.H)
        H0 = amplitude**2 * np.exp(-(table.z**2) / (2 * length**2)) @ weights
        return table.H @ weights + np.linalg.slogdet(total)[1], H0

    summits = np.argwhere(
        (grid == maximum_filter(grid, 3, mode="nearest")) & (grid > grid.max() - 3)
    )
    starts = [np.log([amplitudes[i], lengths[j]]) for i, j in summits]
    peaks = [
        minimize(lambda p: solve(p)[0], x, method="Nelder-Mead", bounds=_BOUNDS) for x in starts
    ]
    return min(solve(peak.x) for peak in peaks)[1]
