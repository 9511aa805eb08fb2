"""Gaussians cut at a prior's limits, accurate even where a limit lies far out in a tail."""

from __future__ import annotations

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp

from analysis.arrays import Array

_UNTOUCHED = 8.5  # a limit this many widths away removes less than a rounding error


class TruncatedNormal:
    """An array of Gaussians within shared `bounds`; `log_mass` is the share left of each."""

    def __init__(
        self, centre: Array, sd: Array, bounds: tuple[float, float], *, reach: float = _UNTOUCHED
    ) -> None:
        self.centre, self.sd = np.broadcast_arrays(centre, sd)
        self._bounds = bounds
        low, high = ((bound - self.centre) / self.sd for bound in bounds)
        self._is_cut = (low > -reach) | (high < reach)
        low, high = low[self._is_cut], high[self._is_cut]
        # Floating point resolves the lower tail only, so an interval in the upper one is mirrored.
        mirrored = low > -high
        self._side = np.where(mirrored, -1, 1)
        self._log_below = log_ndtr(np.where(mirrored, -high, low))
        log_above = log_ndtr(np.where(mirrored, -low, high))
        self.log_mass = np.zeros(self.centre.shape)
        with np.errstate(divide="ignore"):
            self.log_mass[self._is_cut] = log_above + np.log(-np.expm1(self._log_below - log_above))

    def logpdf(self, x: Array) -> Array:
        """For `x` within the bounds."""
        scale = np.log(self.sd * np.sqrt(2 * np.pi)) + self.log_mass
        return -(((x - self.centre) / self.sd) ** 2) / 2 - scale

    def from_normal(self, deviate: Array) -> Array:
        """Map standard normal deviates, which may add leading axes, to draws."""
        deviate = deviate + np.zeros(self.centre.shape)
        if self._is_cut.any():
            log_share = log_ndtr(self._side * deviate[..., self._is_cut])
            log_cdf = np.logaddexp(self._log_below, log_share + self.log_mass[self._is_cut])
            deviate[..., self._is_cut] = self._side * ndtri_exp(log_cdf.clip(max=0))
        return (self.centre + self.sd * deviate).clip(*self._bounds)

    def quantile(self, probability: Array) -> Array:
        return self.from_normal(ndtri(probability))
