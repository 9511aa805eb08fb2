"""Simulating more often where a table's subsets and mocks will lie, without changing the prior.

A draw u from the prior is kept with a chance r(u), which falls with the distance of its curve from
the table's best fit. Each simulation then counts r(û) / r(u), where û is its own best fit. The
divisor restores the prior. The numerator depends on the simulated table alone, so it cannot change
any table's posterior, and it keeps the weights near one.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from analysis.arrays import Array
from analysis.errors import OutOfReach
from analysis.estimators.fast.maf.summary import LeastSquares

_NEAR = 0.1  # the share of the prior that counts as near; rejecting more would cost too much
_FLOOR = 0.04  # the least r: about 30% of what is kept, so that the flow is good everywhere
_PILOT_DRAWS = 4096
_LEAST_PHYSICAL = 0.1  # the share of the prior that must have a universe


@dataclass(frozen=True, eq=False)
class Proposal:
    """r(u) falls as exp(-|(h(u) - h(centre)) @ metric|²), and keeps a share `rate` of the draws."""

    fitter: LeastSquares
    centre: Array
    metric: Array
    rate: float = 1.0

    @classmethod
    def prior(cls, fitter: LeastSquares) -> Proposal:
        return cls(fitter, np.zeros(len(fitter.model.parameters)), np.zeros((len(fitter.z), 1)))

    @classmethod
    def around(cls, fitter: LeastSquares, centre: Array, design_root: Array) -> Proposal:
        pilot = np.random.default_rng(0).standard_normal((_PILOT_DRAWS, len(centre)))
        chi2 = cls(fitter, centre, design_root)._distance(pilot)
        # Never narrower than the scatter of a mock's best fit.
        scale = max(np.nanquantile(chi2, _NEAR), 4 * len(centre))
        proposal = cls(fitter, centre, design_root / np.sqrt(scale))
        return replace(proposal, rate=float(np.nan_to_num(proposal._chance(pilot)).mean()))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """About `count` deviates, each of which has a universe."""
        u = rng.standard_normal((round(count / self.rate), len(self.centre)))
        chance = self._chance(u)
        if np.isfinite(chance).mean() < _LEAST_PHYSICAL:
            raise OutOfReach("E(z) is not real and positive in most of the prior; use emcee")
        return u[rng.random(len(u)) < chance]

    def weights(self, deviates: Array, fitted: Array) -> Array:
        return np.fmax(self._chance(fitted), _FLOOR) / self._chance(deviates)

    def _distance(self, u: Array) -> Array:
        offsets = (
            self.fitter.curve(u) - np.nan_to_num(self.fitter.curve(self.centre))
        ) @ self.metric
        return np.vecdot(offsets, offsets)

    def _chance(self, u: Array) -> Array:
        return _FLOOR + (1 - _FLOOR) * np.exp(-self._distance(u))
