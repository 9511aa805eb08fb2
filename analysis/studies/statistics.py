"""Summaries of a set of estimates, and their Monte Carlo errors; NaN if there are too few."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from analysis.arrays import Array
from analysis.posterior import Measured


def mean(values: Array) -> Measured:
    """Also right for a fraction, given booleans."""
    if len(values) < 2:
        return Measured(np.nan, np.nan)
    return Measured(float(values.mean()), float(values.std(ddof=1) / np.sqrt(len(values))))


def root_mean(squares: Array) -> Measured:
    value, error = mean(squares)
    return Measured(value**0.5, error / (2 * value**0.5) if value else 0.0)


def percentiles(values: Array, percents: Sequence[float]) -> Array:
    return np.percentile(values, percents) if len(values) else np.full(len(percents), np.nan)


def central_ranges(values: Array) -> Array:
    """The widths of the central 68% and 95% intervals."""
    return percentiles(values, [84, 97.5]) - percentiles(values, [16, 2.5])


def mode(values: Array) -> float:
    """The peak of a Gaussian kernel density estimate with Scott's bandwidth."""
    from scipy.ndimage import gaussian_filter1d

    bandwidth = values.std(ddof=1) * len(values) ** -0.2 if len(values) > 1 else 0
    if bandwidth < 1e-9:
        return float(values[0]) if len(values) else np.nan
    counts, edges = np.histogram(values, 4096)
    width = bandwidth / (edges[1] - edges[0])
    peak = gaussian_filter1d(counts.astype(float), width, mode="constant", truncate=5).argmax()
    return float(edges[peak : peak + 2].mean())
