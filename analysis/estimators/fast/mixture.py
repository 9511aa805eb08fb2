"""Quantiles of a sum of Gaussians in H0, cut at the prior's limits.

Both the exact posterior and the marginalised GP have this form. The sum is evaluated at
Gauss-Legendre nodes and its Legendre series is integrated. That needs no error function,
and stays accurate when a limit lies a thousand widths from the peak.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from analysis.arrays import Array

DEPTH = 18.0  # densities below exp(-DEPTH) of the peak are neglected
_ORDERS = (32, 48, 72, 108, 162, 243, 364, 546)
_CACHE_SIZED = 2**17
_NEGLIGIBLE = -60  # an exponent that stays clear of underflow, which is slow


class Marginal(NamedTuple):
    """For each table: quantiles, mean, standard deviation and the log of the integral."""

    quantiles: Array
    mean: Array
    sd: Array
    log_mass: Array


@dataclass(frozen=True, eq=False)
class Mixture:
    """Σ exp(log_height - precision (H0 - centre)² / 2); arrays of shape (tables, components)."""

    log_height: Array
    centre: Array
    precision: Array
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @property
    def log_peak(self) -> Array:
        """Each component's highest log density within the bounds."""
        excess = self.centre.clip(*self.bounds) - self.centre
        return self.log_height - 0.5 * self.precision * excess**2

    def marginal(self, levels: tuple[float, ...]) -> Marginal:
        log_peak = self.log_peak
        top = log_peak.max(axis=1, keepdims=True)
        visible = log_peak > top - DEPTH
        needed = visible.any(axis=0)
        height = self.log_height[:, needed] - top
        centre, precision, visible = (a[:, needed] for a in (self.centre, self.precision, visible))

        reach = np.sqrt(2 * np.maximum(height + DEPTH, 0) / precision)
        low = np.where(visible, centre - reach, np.inf).min(axis=1).clip(*self.bounds)
        high = np.where(visible, centre + reach, -np.inf).max(axis=1).clip(*self.bounds)
        middle, half = (high + low)[:, None] / 2, (high - low)[:, None] / 2

        # Each log density as a quadratic in x = (H0 - middle) / half, which spans [-1, 1].
        pull = precision * (centre - middle)
        # Single precision is ample once x is of order one, and its exponential is far faster.
        quadratics = np.empty((3, *pull.shape), np.float32)
        quadratics[0] = np.where(visible, height - 0.5 * pull * (centre - middle), _NEGLIGIBLE)
        quadratics[1] = pull * half * visible
        quadratics[2] = -0.5 * half**2 * precision * visible
        quantiles, mean, sd, mass = np.split(_integrate(quadratics, levels), [-3, -2, -1], axis=1)
        return Marginal(
            middle + half * quantiles,
            (middle + half * mean)[:, 0],
            (half * sd)[:, 0],
            (top + np.log(half * mass))[:, 0],
        )


def _integrate(quadratics: Array, levels: tuple[float, ...], attempt: int = 0) -> Array:
    """Columns of quantiles, mean, sd and mass in x; tables that need more nodes get them."""
    last = len(_ORDERS) - 1
    # A few tables show which orders would be wasted on most.
    while quadratics.shape[1] > 32 and attempt < last:
        if _tabulate(quadratics[:, :8], _ORDERS[attempt])[2].mean() < 0.7:
            break
        attempt += 1
    x, weights, _, to_cdf = _rule(_ORDERS[attempt])
    density, mass, rough = _tabulate(quadratics, _ORDERS[attempt])
    mean = (weights * x) @ density
    sd = np.sqrt(np.abs((weights * x**2) @ density - mean**2))
    rows = density.T.astype(np.float32)
    parts = [_invert(rows[i : i + 128] @ to_cdf, levels) for i in range(0, len(rows), 128)]
    result = np.column_stack([np.concatenate(parts), mean, sd, mass])
    if rough.any() and attempt < last:
        result[rough] = _integrate(quadratics[:, rough], levels, attempt + 1)
    return result


def _tabulate(quadratics: Array, order: int) -> tuple[Array, Array, Array]:
    """The normalised density (nodes, tables), its mass, and which tables need more nodes."""
    x, weights, to_tail, _ = _rule(order)
    _, tables, components = quadratics.shape
    powers = np.vander(x, 3, increasing=True).astype(np.float32)
    density = np.zeros((order, tables))
    span = max(1, _CACHE_SIZED // order)
    step = max(1, span // components)
    for start in range(0, tables, step):
        for first in range(0, components, span):
            block = quadratics[:, start : start + step, first : first + span]
            terms = powers @ block.reshape(3, -1)
            np.exp(np.maximum(terms, _NEGLIGIBLE, out=terms), out=terms)
            sums = terms.reshape(-1, block.shape[2]) @ np.ones(block.shape[2], np.float32)
            density[:, start : start + step] += sums.reshape(order, -1)
    mass = weights @ density
    density /= mass
    return density, mass, np.abs(to_tail @ density).max(axis=0) > 1e-4 * order


def _invert(cdf: Array, levels: tuple[float, ...]) -> Array:
    """Where each row of `cdf`, tabulated evenly on [-1, 1], crosses each level."""
    above = np.column_stack([(cdf >= np.float32(level)).argmax(axis=1) for level in levels])
    upper, lower = np.take_along_axis(cdf, above, 1), np.take_along_axis(cdf, above - 1, 1)
    position = above - (upper - np.array(levels)) / (upper - lower)
    return 2 * position / (cdf.shape[1] - 1) - 1


@cache
def _rule(order: int) -> tuple[Array, Array, Array, Array]:
    """Nodes, weights, and the maps from values to the last series terms and to the CDF."""
    x, weights = legendre.leggauss(order)
    to_series = (np.arange(order) + 0.5)[:, None] * legendre.legvander(x, order - 1).T * weights
    fine = np.linspace(-1, 1, 16 * order + 1)
    to_cdf = legendre.legvander(fine, order) @ legendre.legint(to_series, lbnd=-1)
    return x, weights, to_series[-2:], np.ascontiguousarray(to_cdf.T, np.float32)
