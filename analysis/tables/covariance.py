"""Gaussian errors, independent or correlated: the one place where C is factorised or inverted."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analysis.arrays import Array

# Rounding lets some singular matrices through Cholesky's factorisation, with pivots near 1e-8 σ.
_SMALLEST_PIVOT = 1e-6
_SMALL = 100  # Up to so many rows, a product with L⁻¹ is several times quicker than solving.
_LARGE = 1000  # With fewer rows, importing SciPy takes longer than the factorisation.


@dataclass(frozen=True, eq=False)
class Covariance:
    """C = diag(σ) R diag(σ) = L Lᵀ. Rows are the last axis of every array.

    Attributes:
        sigma: Standard errors, shape (..., rows).
        correlation: R, shape (..., rows, rows), or None for independent errors.
    """

    sigma: Array
    correlation: Array | None = None

    @classmethod
    def of(cls, matrix: Array) -> Covariance:
        sigma = np.sqrt(np.diagonal(matrix, axis1=-2, axis2=-1))
        return cls(sigma, matrix / sigma[..., :, None] / sigma[..., None, :])

    @property
    def matrix(self) -> Array:
        correlation = np.eye(self.sigma.shape[-1]) if self.correlation is None else self.correlation
        return correlation * self.sigma[..., :, None] * self.sigma[..., None, :]

    @property
    def is_single(self) -> bool:
        """Whether this is one matrix, with no leading axis of tables."""
        return self.sigma.ndim == 1 and (self.correlation is None or self.correlation.ndim == 2)

    @cached_property
    def precision(self) -> Array:
        """C⁻¹."""
        if self.correlation is None:
            return np.eye(self.sigma.shape[-1]) / self.sigma[..., None] ** 2
        return np.linalg.inv(self.matrix)

    @cached_property
    def _root(self) -> Array:
        """L. A large matrix goes to SciPy, which takes half of NumPy's time and memory."""
        if self.correlation is None or self.sigma.shape[-1] <= _LARGE:
            return np.linalg.cholesky(self.matrix)
        from scipy.linalg import cholesky

        root = cholesky(self.correlation.T, lower=True, check_finite=False)
        root *= self.sigma[:, None]
        return root

    @property
    def is_positive_definite(self) -> bool:
        try:
            return bool((self._pivots > _SMALLEST_PIVOT * self.sigma).all())
        except np.linalg.LinAlgError:
            return False

    @property
    def _pivots(self) -> Array:
        """The diagonal of L."""
        return self.sigma if self.correlation is None else np.diag(self._root)

    @cached_property
    def _inverse_root(self) -> Array:
        return np.linalg.inv(self._root)

    def whiten(self, residuals: Array) -> Array:
        """L⁻¹r, whose squares add up to χ² = rᵀC⁻¹r. For one matrix."""
        if self.correlation is None:
            return residuals / self.sigma
        columns = residuals.reshape(-1, len(self.sigma)).T
        if len(self.sigma) <= _SMALL:
            return (self._inverse_root @ columns).T.reshape(residuals.shape)
        from scipy.linalg import solve_triangular

        solved = solve_triangular(self._root, columns, lower=True, check_finite=False)
        return solved.T.reshape(residuals.shape)

    def colour(self, deviates: Array) -> Array:
        """L u, which turns standard normal numbers into noise with this covariance."""
        return self.sigma * deviates if self.correlation is None else deviates @ self._root.T

    @property
    def log_normalisation(self) -> float:
        """ln L + χ²/2 = -½ ln det(2πC). For one matrix."""
        return -float(np.log(self._pivots * np.sqrt(2 * np.pi)).sum())


def unless_diagonal(correlation: Array) -> Array | None:
    return correlation if np.count_nonzero(correlation) > len(correlation) else None
