"""Simulating more often where a table's subsets and mocks will lie, without changing the prior.

Deviates are drawn from r(u) times the prior, and each simulation counts r(û) / r(u), where û is
its least-squares fit. The divisor restores the prior. The numerator depends on the simulated table
alone, so it cannot change any table's posterior, and it keeps the weights near one.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from analysis.arrays import Array

_SHARE = 0.7  # the rest comes from the prior, so that the flow is good everywhere


@dataclass(frozen=True, eq=False)
class Focus:
    """A Gaussian in deviates, with covariance `root` @ `root`.T."""

    mean: Array
    root: Array

    @classmethod
    def nowhere(cls, count: int) -> Focus:
        return cls(np.zeros(count), np.eye(count))

    @classmethod
    def around(cls, mean: Array, precision: Array) -> Focus:
        """A few times wider than a posterior, but never wider than the prior or very narrow."""
        identity = np.eye(len(mean))
        covariance = np.linalg.inv(identity + (precision - identity) / 6) + 0.15**2 * identity
        return cls(mean, np.linalg.cholesky(covariance))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        normal = rng.standard_normal((count, len(self.mean)))
        return np.where(rng.random((count, 1)) < _SHARE, self.mean + normal @ self.root.T, normal)

    def weights(self, deviates: Array, fitted: Array) -> Array:
        return self._excess(fitted) / self._excess(deviates)

    def _excess(self, u: Array) -> Array:
        normal = (u - self.mean) @ np.linalg.inv(self.root).T
        ratio = np.exp((np.vecdot(u, u) - np.vecdot(normal, normal)) / 2) / np.linalg.det(self.root)
        return 1 - _SHARE + _SHARE * ratio
