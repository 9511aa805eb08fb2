"""The Gaussian process prior: kernels, mean functions and the grid of hyperparameters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import factorial

import numpy as np
from sklearn.gaussian_process.kernels import RBF, Kernel, Matern, RationalQuadratic

from analysis.arrays import Array


def _crowded(low: float, centre: float, high: float, spread: float, count: int) -> Array:
    """Nodes that are about even in the logarithm within `spread` e-folds of `centre`."""
    first, last = np.arcsinh(np.log([low / centre, high / centre]) / spread)
    return centre * np.exp(spread * np.sinh(np.linspace(first, last, count)))


# Likelihoods bend most sharply where σf is near H itself and ℓ near the span of the redshifts.
AMPLITUDES = _crowded(20, 130, 5000, 1, 16)
LENGTHS = _crowded(0.1, 1.2, 100, 1, 36)
ALPHAS = _crowded(0.1, 0.2, 1000, 1, 12)

# The number of polynomial terms in each mean function, and the prior width of their coefficients.
MEAN_TERMS = {"zero": 0, "constant": 1, "linear": 2}
COEFFICIENT_SD = 1000.0


class HalfIntegerMatern(Matern):
    """The closed form, since scikit-learn takes a slow Bessel function beyond ν = 5/2."""

    def __call__(self, X: Array, Y: Array) -> Array:
        p, f = int(self.nu), factorial
        r = np.sqrt(2 * self.nu) / self.length_scale * np.abs(X - Y.T)
        series = [f(p) * f(p + i) / (f(2 * p) * f(i) * f(p - i)) for i in range(p + 1)]
        return np.polyval(series, 2 * r) * np.exp(-r)


# A kernel with a third hyperparameter appears once for each of its values.
KERNELS: dict[str, list[Kernel]] = {
    "squared-exponential": [RBF()],
    "matern32": [Matern(nu=1.5)],
    "matern52": [Matern(nu=2.5)],
    "matern72": [HalfIntegerMatern(nu=3.5)],
    "matern92": [HalfIntegerMatern(nu=4.5)],
    "rational-quadratic": [RationalQuadratic(alpha=alpha) for alpha in ALPHAS],
}


@dataclass(frozen=True)
class Process:
    """Cov[H(z), H(z′)] = σf² k(|z - z′| / ℓ) + the covariance of a polynomial of `terms` terms."""

    kernel: Kernel
    terms: int

    def correlation(self, scaled_separation: Array) -> Array:
        values = self.kernel(np.zeros((1, 1)), scaled_separation.reshape(-1, 1))
        return values.reshape(scaled_separation.shape)

    def trend(self, z: Array) -> Array:
        """The polynomial's terms, scaled for coefficients of unit variance; shape (..., terms)."""
        return COEFFICIENT_SD * z[..., None] ** np.arange(self.terms)


Mean = str | Callable[[Array], Array]


def log_cells(nodes: Array) -> Array:
    """Log weights of the trapezoid rule, up to a constant, for a log-uniform prior."""
    if len(nodes) == 1:
        return np.zeros(1)
    logs = np.pad(np.log(nodes), 1, mode="edge")
    return np.log(logs[2:] - logs[:-2])
