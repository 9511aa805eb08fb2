"""The GP at one length scale, diagonalised so that every amplitude is then almost free.

The process is written as H(z) = F(z) w + Φ(z) β, with w ~ N(0, σf² I), β ~ N(0, I) and features
F from a pivoted Cholesky factor of the kernel. Smooth kernels need few features.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack, solve_triangular

from analysis.arrays import Array
from analysis.estimators.fast.gp.prior import Process
from analysis.estimators.fast.gp.reduction import Reduced


class Spectrum:
    """The posterior of w and β for a batch whose tables share their redshifts."""

    def __init__(self, process: Process, length: float, tables: Reduced) -> None:
        self._process, self._length = process, length
        knots = tables.knots
        factor, order, rank, _ = lapack.dpstrf(self._kernel(knots, knots), tol=1e-14, lower=True)
        self._knots, self._root = knots[order[:rank] - 1], factor[:rank, :rank]

        self.at_knots = design = self.basis(knots)
        gram, data = design.T @ tables.A @ design, (tables.b[:, 0] @ design)[:, None]
        w, beta = slice(rank), slice(rank, None)
        # Integrate β out, which leaves a Gaussian likelihood for w alone.
        self._beta_covariance = np.linalg.inv(gram[:, beta, beta] + np.eye(process.terms))
        self._beta_mean = data[:, :, beta] @ self._beta_covariance
        self._beta_pull = self._beta_covariance @ gram[:, beta, w]
        values, self._vectors = np.linalg.eigh(gram[:, w, w] - gram[:, w, beta] @ self._beta_pull)
        self._values = np.maximum(values, 0)[:, :, None]
        self._data = (data[:, :, w] - self._beta_mean @ gram[:, beta, w]) @ self._vectors

    def _kernel(self, first: Array, second: Array) -> Array:
        return self._process.correlation(np.subtract.outer(first, second) / self._length)

    def basis(self, z: Array) -> Array:
        """F(z) beside Φ(z), shape (len(z), features + terms)."""
        cross = self._kernel(self._knots, z)
        features = solve_triangular(self._root, cross, lower=True, check_finite=False)
        return np.hstack([features.T, self._process.trend(z)])

    def _project(self, basis: Array) -> tuple[Array, Array]:
        features, trend = np.split(basis, [len(self._knots)], axis=1)
        return (features - trend @ self._beta_pull) @ self._vectors, trend

    def _shrinkage(self, amplitudes: Array) -> Array:
        return 1 / (self._values + amplitudes**-2.0)

    def mean(self, basis: Array, amplitudes: Array) -> Array:
        """Of the linear functionals in `basis`; shape (tables, functionals, amplitudes)."""
        modes, trend = self._project(basis)
        return (modes * self._data) @ self._shrinkage(amplitudes) + trend @ self._beta_mean.mT

    def covariance(self, first: Array, second: Array, amplitudes: Array) -> Array:
        """Between matching rows of two bases; shape (1 or tables, functionals, amplitudes)."""
        (modes, trend), (other_modes, other_trend) = self._project(first), self._project(second)
        from_trend = (trend @ self._beta_covariance * other_trend).sum(axis=2, keepdims=True)
        return (modes * other_modes) @ self._shrinkage(amplitudes) + from_trend

    def surfaces(self, amplitudes: Array) -> Array:
        """ln L, up to a constant, and H0's mean and variance; shape (tables, 3, amplitudes)."""
        explained = (self._data**2 @ self._shrinkage(amplitudes))[:, 0]
        log_likelihood = (explained - np.log1p(self._values * amplitudes**2).sum(axis=1)) / 2
        today = self.basis(np.zeros(1))
        mean, variance = self.mean(today, amplitudes), self.covariance(today, today, amplitudes)
        return np.stack(np.broadcast_arrays(log_likelihood, mean[:, 0], variance[:, 0]), axis=1)

    def draw(self, z: Array, amplitudes: Array, deviates: Array) -> tuple[Array, Array]:
        """H and dH/dz for the first table, one draw per amplitude and pair of `deviates`."""
        step = 5e-4
        below, above = self.basis(z - step), self.basis(z + step)
        value, slope = (above + below) / 2, (above - below) / (2 * step)
        near = self._kernel(np.zeros(1), np.array([2 * step])).item()
        distinct, index = np.unique(amplitudes, return_inverse=True)

        def covariance(first: Array, second: Array, prior: float) -> Array:
            # Between the knots, part of the prior lies outside the features' span.
            unspanned = prior - (first * second)[:, : len(self._knots)].sum(axis=1, keepdims=True)
            return (self.covariance(first, second, distinct)[0] + unspanned * distinct**2).T[index]

        sd = np.sqrt(np.abs(covariance(value, value, (1 + near) / 2)))
        shared = covariance(value, slope, 0.0) / sd
        own = np.sqrt(np.abs(covariance(slope, slope, (1 - near) / (2 * step**2)) - shared**2))
        first, second = deviates.T[:, :, None]
        H, rate = (self.mean(basis, distinct)[0].T[index] for basis in (value, slope))
        return H + sd * first, rate + shared * first + own * second
