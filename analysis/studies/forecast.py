"""The Fisher forecast of the error on H0 from a future chronometer survey."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from analysis.arrays import Array
from analysis.models.builtin import FLAT_LCDM


def forecast_error(
    fiducial: Array,
    count: float,
    precision: float,
    fractions: Callable[[Array], Array] | None = None,
    z_range: tuple[float, float] = (0.07, 2.0),
) -> float:
    """σ(H0) in flat ΛCDM from `count` points spread evenly over `z_range`.

    Args:
        fiducial: H0 and Om0.
        count: The number of points.
        precision: Each point's fractional error.
        fractions: Maps z to the fractional size of each fully correlated systematic.
        z_range: The lowest and highest redshift.
    """
    edges, step = np.linspace(*z_range, 401), 1e-6
    z = (edges[1:] + edges[:-1]) / 2
    log_H = np.log(FLAT_LCDM.H(z, fiducial + step * np.eye(3, 2, -1)))
    slopes = ((log_H[1:] - log_H[0]) / step).T
    if fractions is not None:
        slopes = np.hstack([slopes, fractions(z)])
    # Each systematic is a further parameter, with a unit normal prior.
    prior = np.diag(np.arange(slopes.shape[1]) >= 2)
    fisher = slopes.T @ slopes * count / (len(z) * precision**2) + prior
    return float(np.sqrt(np.linalg.inv(fisher)[0, 0]))


def points_needed(
    goal: float,
    fiducial: Array,
    precision: float,
    fractions: Callable[[Array], Array] | None = None,
) -> int | None:
    """The fewest points whose `forecast_error` meets `goal`; None if a million do not."""
    counts = range(1, 1_000_001)
    index = bisect_left(
        counts, True, key=lambda n: forecast_error(fiducial, n, precision, fractions) <= goal
    )
    return counts[index] if index < len(counts) else None
