"""Sobol points, which give quantiles far less noise than random draws and need no seed."""

from functools import cache

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from analysis.arrays import Array


@cache
def even_points(count: int, dimensions: int) -> Array:
    """Strictly inside the unit cube; `count` is a power of two."""
    return qmc.Sobol(dimensions, scramble=False).random(count) + 0.5 / count


def smooth_quantiles(draws: Array, levels: tuple[float, ...]) -> Array:
    """Of each row, from a polynomial through its normal quantile plot, which uses every draw."""
    count = draws.shape[1]
    scores = ndtri((np.arange(count) + 0.5) / count)
    fit = np.linalg.pinv(np.vander(scores, 6))
    return np.sort(draws, axis=1) @ (np.vander(ndtri(levels), 6) @ fit).T
