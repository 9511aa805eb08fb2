"""A weighted sum of Gaussians in one variable, for many tables at once.

The posterior of H0 has this form both in the quadrature of `exact`, with one Gaussian for each
node, and in the Gaussian process, with one for each pair of hyperparameters.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from analysis.arrays import Array

# With less of its mass inside the bounds, a difference of two error functions loses its digits.
_LEAST_MASS = 1e-9
# The last step of Newton's method, in units of the narrowest component's σ. The density's slope is
# at most 0.24 / σ², so such a step leaves an error in probability of about 0.12 × 0.03² = 1e-4.
_LAST_STEP = 0.03
_MAX_STEPS = 50  # by then bisection alone has reached the precision of a double
# By Chebyshev's inequality, no quantile that we report lies more standard deviations out than this.
_BRACKET = 20.0
_FAR = 8.5  # a limit this many standard deviations away removes less than a rounding error
_UNDERFLOW = -700.0  # exponents below this give subnormal numbers, which are slow


@dataclass(frozen=True, eq=False)
class GaussianMixture:
    """The density Σ exp(log_weights) N(x; mean, sd), cut at `bounds`.

    The three arrays have the shape (tables, components), and the weights need not sum to 1. Every
    result is NaN for a table that has almost no mass inside the bounds.
    """

    log_weights: Array
    mean: Array
    sd: Array
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @cached_property
    def _weights(self) -> tuple[Array, Array]:
        """The weights scaled to sum to 1, and the logarithm of their sum."""
        top = self.log_weights.max(axis=1, keepdims=True)
        weights = np.exp(np.maximum(self.log_weights - top, _UNDERFLOW))
        total = weights.sum(axis=1, keepdims=True)
        return weights / total, (top + np.log(total))[:, 0]

    def _integrals_below(self, limit: float) -> Array:
        """∫ xᵏ p(x) dx up to `limit` for k = 0, 1 and 2, with x measured from `_origin`."""
        weights, mean, sd = self._weights[0], self.mean - self._origin[:, None], self.sd
        score = ((limit - self.mean) / sd).clip(-_FAR, _FAR)
        # Most components lie far from a limit, and need no error function.
        is_near = np.abs(score) < _FAR
        below, edge = weights * (score > 0), np.zeros_like(score)
        below[is_near] = weights[is_near] * ndtr(score[is_near])
        edge[is_near] = weights[is_near] * sd[is_near] * _standard_normal(score[is_near])
        # ∫ x N dx = μ Φ - σ φ, and ∫ x² N dx = (μ² + σ²) Φ - σ (μ + x) φ.
        first = np.vecdot(below, mean) - edge.sum(axis=1)
        second = np.vecdot(below, mean**2 + sd**2) - np.vecdot(edge, 2 * mean + sd * score)
        return np.array([below.sum(axis=1), first, second])

    @cached_property
    def _origin(self) -> Array:
        """The mean before the cut. Moments about it keep their digits, however narrow the sum."""
        return np.vecdot(self._weights[0], self.mean)

    @cached_property
    def _integrals(self) -> tuple[Array, Array]:
        """The share of the mass that lies below the bounds, and the integrals between them."""
        below, up_to_high = map(self._integrals_below, self.bounds)
        inside = up_to_high - below
        return below[0], np.where(inside[0] > _LEAST_MASS, inside, np.nan)

    @property
    def log_mass(self) -> Array:
        """The logarithm of each table's integral between the bounds."""
        return self._weights[1] + np.log(self._integrals[1][0])

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Each table's mean and standard deviation."""
        mass, first, second = self._integrals[1]
        return self._origin + first / mass, np.sqrt(np.abs(second / mass - (first / mass) ** 2))

    def quantiles(self, levels: tuple[float, ...]) -> Array:
        """The quantiles at these probabilities, shape (tables, levels)."""
        return np.column_stack([self._quantile(level) for level in levels])

    def _quantile(self, level: float) -> Array:
        """Solve F(x) = level by Newton's method, safeguarded by bisection.

        The equation is solved for the normal score Φ⁻¹(F), which is linear in x for one Gaussian.
        A step must stay in the bracket, and be at most half of the last, or else it could cycle.
        """
        below, (mass, _, _) = self._integrals
        wanted, (mean, sd) = ndtri(below + level * mass), self.moments
        low, high = (np.clip(mean + side * _BRACKET * sd, *self.bounds) for side in (-1, 1))
        x, active = np.clip(mean + sd * ndtri(level), low, high), np.flatnonzero(~np.isnan(mass))
        moved = np.full(len(x), np.inf)
        for _ in range(_MAX_STEPS):
            if not len(active):
                break
            rows = slice(None) if len(active) == len(x) else active  # a slice copies nothing
            weights, widths, now = self._weights[0][rows], self.sd[rows], x[active]
            scores = (now[:, None] - self.mean[rows]) / widths
            score = ndtri(np.vecdot(weights, ndtr(scores)).clip(0, 1))
            density = np.vecdot(weights, _standard_normal(scores) / widths)
            is_low = score < wanted[active]
            low[active[is_low]], high[active[~is_low]] = now[is_low], now[~is_low]
            with np.errstate(all="ignore"):
                newton = now + (wanted[active] - score) * _standard_normal(score) / density
            step = np.abs(newton - now)
            is_good = (
                (low[active] <= newton) & (newton <= high[active]) & (step < moved[active] / 2)
            )
            x[active] = np.where(is_good, newton, (low[active] + high[active]) / 2)
            moved[active] = np.abs(x[active] - now)
            active = active[~(is_good & (step < _LAST_STEP * widths.min(axis=1)))]
        return x


def _standard_normal(score: Array) -> Array:
    return np.exp(np.maximum(-0.5 * score**2, _UNDERFLOW)) / np.sqrt(2 * np.pi)
