"""A Gaussian process with scikit-learn (Rasmussen and Williams 2006, Algorithm 2.1)."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from analysis.arrays import Array
from analysis.errors import OutOfReach, choose
from analysis.estimators.base import Estimator
from analysis.likelihood.joint import Data
from analysis.plain.common import table_of
from analysis.posterior import LEVELS, Curves, Posterior, Summary
from analysis.tables.table import Table

# scikit-learn calls the squared exponential RBF. `nu` is a Matérn kernel's order, and `alpha` sets
# how widely the lengths in a rational quadratic kernel are spread.
KERNELS = {
    "squared-exponential": kernels.RBF,
    **{f"matern{n}2": partial(kernels.Matern, nu=n / 2) for n in (3, 5, 7, 9)},
    "rational-quadratic": partial(kernels.RationalQuadratic, alpha_bounds=(0.1, 1000)),
}


class MeasurementErrors(kernels.WhiteKernel):
    """Adds the table's covariance C. scikit-learn's own `alpha` can add only a diagonal."""

    def __init__(self, covariance: Array) -> None:
        super().__init__(noise_level_bounds="fixed")
        self.covariance = covariance

    def __call__(self, X: Array, Y: None = None, eval_gradient: bool = False) -> Any:
        # X and Y are redshifts. C has no hyperparameters, so its gradient is empty.
        no_gradient = np.empty((len(X), len(X), 0))
        return (self.covariance, no_gradient) if eval_gradient else self.covariance


@dataclass(frozen=True)
class GP(Estimator):
    """A Gaussian process with a mean of zero and best-fit hyperparameters, as in the paper.

    Attributes:
        kernel: One of the names that `h0.GP` takes, or a scikit-learn kernel with one length.
        amplitudes: The limits of σf, in km/s/Mpc.
        lengths: The limits of ℓ, for a kernel that is given by name.
        restarts: The number of further searches for the best fit, from random starts.
        seed: Fixes those starts and the curves that are drawn.
    """

    kernel: str | kernels.Kernel = "squared-exponential"
    amplitudes: tuple[float, float] = (20, 5000)
    lengths: tuple[float, float] = (0.1, 100)
    restarts: int = 10
    seed: int = 0
    # Reports use these four to label the result, and to warn that its error bar is too small.
    name = "plain-gp"
    is_model_free = True
    assumptions = "a Gaussian process with a mean of zero and best-fit hyperparameters"
    understates_error = True

    def regressor(self, table: Table) -> GaussianProcessRegressor:
        """scikit-learn's GP at the maximum of the marginal likelihood."""
        shape = self.kernel
        if isinstance(shape, str):
            shape = choose(KERNELS, shape, "kernel")(length_scale_bounds=self.lengths)
        # scikit-learn's default amplitude of 1 would end in a flat line, so start near H.
        kernel = kernels.ConstantKernel(100**2, np.square(self.amplitudes)) * shape

        # The marginal likelihood can have two peaks, hence the restarts.
        regressor = GaussianProcessRegressor(
            kernel + MeasurementErrors(table.covariance),
            n_restarts_optimizer=self.restarts,
            random_state=self.seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            regressor.fit(table.z[:, None], table.H)
        # From here on we predict the true H(z), which has no measurement errors.
        # `kernel_` is the fitted kernel. `k1` and `k2` are the two halves of a sum or a product.
        regressor.kernel_ = regressor.kernel_.k1
        return regressor

    def fit(self, data: Data, /) -> Posterior:
        table = table_of(data)
        if np.ptp(table.z) == 0:
            raise OutOfReach("a GP needs more than one redshift")
        regressor = self.regressor(table)
        kernel = regressor.kernel_

        # The standard test: a best fit at a limit of σf or ℓ is not a true maximum.
        amplitude, length = kernel.k1.constant_value**0.5, kernel.k2.length_scale
        limits = [*self.amplitudes, *kernel.k2.length_scale_bounds]
        if np.isclose([amplitude, amplitude, length, length], limits, rtol=1e-3).any():
            raise OutOfReach(f"the best-fit kernel, {kernel}, lies at a limit of the search")

        # Predict H on a grid that starts at z = 0, and draw whole curves through it.
        z = np.linspace(0, 1.5 * table.z.max(), 150)
        mean, covariance = regressor.predict(z[:, None], return_cov=True)
        rng = np.random.default_rng(self.seed)
        H = rng.multivariate_normal(mean, covariance, 4000, check_valid="ignore")
        spline = CubicSpline(z, H, axis=1, extrapolate=False)

        H0 = norm(mean[0], np.sqrt(covariance[0, 0]))
        return Posterior(
            method=self.name,
            assumptions=f"{self.assumptions}, {kernel}",
            parameters={"H0": Summary.of(H0.ppf(LEVELS), H0.mean(), H0.std())},
            samples=H[:, :1],
            diagnostics={"amplitude": amplitude, "length": length},
            curves=lambda z: Curves(spline(z), spline(z, nu=1)),  # `nu=1` gives the slope.
            z_max=table.z.max(),  # Beyond this redshift, the curves are extrapolations.
        )
