"""The posterior of the curve at the knots, for fixed hyperparameters.

The results are those of the formulas in the folder's introduction. They are computed with matrices
of the size of the knots in place of K + C, and for all amplitudes σf from one diagonalisation.
"""

from __future__ import annotations

from functools import lru_cache, partial

import numpy as np
from scipy.linalg import lapack

from analysis.arrays import Array
from analysis.estimators.gp.grid import HyperparameterGrid, NodeResults
from analysis.estimators.gp.process import Process

# What remains of a correlation matrix below this level is rounding error.
_ROUNDING = 1e-14
# A fit visits each of the default grid's kernels several times, so that many are kept in memory.
_REMEMBERED_KERNELS = 9


class KnotGP:
    """The process at the knots `z`, given data with ln L = bᵀh - hᵀA h / 2 for the values h there.

    Measurements y = B h with covariance C give A = BᵀC⁻¹B and b = BᵀC⁻¹y.

    Attributes:
        z: The knots. The first is 0, so that h[0] is H0.
        A: Shape (1 or tables, knots, knots).
        b: Shape (tables, knots).
        given: Maps a length and an α to the `Modes` of the posterior for that kernel.
    """

    def __init__(self, process: Process, z: Array, A: Array, b: Array) -> None:
        self.z, self.A, self.b = z, A, b
        remember = lru_cache(_REMEMBERED_KERNELS if len(A) == 1 else 0)
        self.given = remember(partial(Modes, process, z, A, b))

    def results(self, grid: HyperparameterGrid) -> NodeResults:
        by_kernel = [self.given(*kernel).results(grid.amplitude.values) for kernel in grid.kernels]
        return grid.results(np.concatenate(by_kernel, axis=2))


class Modes:
    """The posterior of h for one kernel, as a sum of independent Gaussian modes.

    The prior is h = m + F w + Φ β, with F Fᵀ = s k s′, w ~ N(0, σf²) and β ~ N(0, 1). Two changes
    of variable make the posterior's precision diagonal:

    1. With 1 + ΦᵀAΦ = L Lᵀ, the columns of T = Φ L⁻ᵀ are modes of precision 1.
    2. G = F - T TᵀA F is what remains of F once the polynomial has adjusted to it. With
       FᵀA G = V Λ Vᵀ, the columns of G V are modes of precision λ + 1/σf².

    V does not depend on σf, so each further amplitude costs almost nothing. The coefficient of a
    mode u with variance v has the mean v d, where d = uᵀ(b - A m) is the gradient of ln L along u.

    Attributes:
        modes: Shape (1 or tables, knots, modes).
        gradients: d, shape (tables, modes).
    """

    def __init__(
        self, process: Process, z: Array, A: Array, b: Array, length: float, alpha: float
    ) -> None:
        x, trend = process.x(z), process.trend(z)
        # A pivoted Cholesky factorisation stops at the kernel's rank, which is low if it is smooth.
        correlation = process.k(np.abs(x[:, None] - x) / length, alpha)
        factor, order, rank, _ = lapack.dpstrf(correlation, tol=_ROUNDING, lower=True)
        F = process.s(z)[:, None] * np.tril(factor)[np.argsort(order), :rank]

        L = np.linalg.cholesky(np.eye(trend.shape[1]) + trend.T @ A @ trend)
        T, AF = trend @ np.linalg.inv(L).mT, A @ F
        G = F - T @ (T.mT @ AF)
        eigenvalues, V = np.linalg.eigh(AF.mT @ G)
        self._eigenvalues = np.maximum(eigenvalues, 0)[:, :, None]
        self._log_det_L = np.log(np.diagonal(L, axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        self._m = process.m(z)
        self.modes = np.concatenate([G @ V, T], axis=2)
        self.gradients = _row_products(b - A @ self._m, self.modes)

    def variances(self, amplitudes: Array) -> Array:
        """The variance of each mode's coefficient, shape (1 or tables, modes, amplitudes)."""
        variances = np.ones((len(self.modes), self.modes.shape[2], len(amplitudes)))
        variances[:, : self._eigenvalues.shape[1]] = 1 / (self._eigenvalues + amplitudes**-2.0)
        return variances

    def results(self, amplitudes: Array) -> Array:
        """ln L, and the mean and variance of H0; shape (3, tables, amplitudes)."""
        variances, today = self.variances(amplitudes), self.modes[:, 0]
        # Integrating a mode out gives exp(v d² / 2), times its posterior width over its prior one.
        occam = np.log1p(self._eigenvalues * amplitudes**2).sum(axis=1) / 2 + self._log_det_L
        log_likelihood = _row_products(self.gradients**2, variances) / 2 - occam
        mean = self._m[0] + _row_products(today * self.gradients, variances)
        variance = _row_products(today**2, variances)
        return np.stack(np.broadcast_arrays(log_likelihood, mean, variance))

    def mean(self, amplitudes: Array) -> Array:
        """The first table's mean curve for each amplitude, shape (amplitudes, knots)."""
        return self._m + (self.gradients[0] * self.variances(amplitudes)[0].T) @ self.modes[0].T

    def root(self, amplitude: Array) -> Array:
        """R in the first table's covariance R Rᵀ for one amplitude, shape (knots, modes)."""
        return self.modes[0] * np.sqrt(self.variances(amplitude)[0].T)


def _row_products(rows: Array, matrices: Array) -> Array:
    """Each table's row times its matrix. If they share one, a single product is far quicker."""
    return rows @ matrices[0] if len(matrices) == 1 else (rows[:, None] @ matrices)[:, 0]
