"""The data besides the chronometers, as functions of a curve and of their own parameters θ.

The GP knows nothing about any one kind of data. It gives each data set a `Background`, from which
the data set predicts its measurements.
"""

from __future__ import annotations

from functools import cache, partial

import numpy as np

from analysis.arrays import Array
from analysis.errors import OutOfReach
from analysis.estimators.gp.interpolation import interpolation
from analysis.likelihood.dataset import DataSet
from analysis.likelihood.joint import Likelihood
from analysis.models.background import Background
from analysis.models.priors import JointPrior, Prior

# The step of finite differences: in km/s/Mpc for the curve, and in prior widths for θ.
_STEP = 1e-5
# Distances are integrated, and long data sets compressed, as finely as the knots allow. Checking
# the knots therefore checks these too. A panel of the integral has twelve nodes.
_KNOTS_PER_PANEL, _KNOTS_PER_COMPRESSED_VALUE = 16, 2


def _compressed(probes: tuple[DataSet, ...], knots: int) -> list[DataSet]:
    return [probe.compressed(knots // _KNOTS_PER_COMPRESSED_VALUE) for probe in probes]


def _rate(knots: Array, h: Array, z: Array) -> Array:
    """E = H / H0, which is NaN where the universe does not expand."""
    if z.max() > knots[-1]:
        raise OutOfReach(f"a GP's curves end at z = {knots[-1]:.3g}, and cannot give H beyond it")
    H = h @ interpolation(knots, z).T
    return np.where((H > 0) & (h[:, :1] > 0), H / h[:, :1], np.nan)


class OtherData:
    """The probes of a likelihood. Curves `h` have the shape (draws, knots), and θ (draws, priors).

    θ is measured from the median of each prior, in units of half of its 16-84% range.

    Attributes:
        priors: Those of the curvature Ok0, which only distances depend on, and of the probes.
        data_sets: Maps a number of knots to the probes, compressed to suit that number.
    """

    def __init__(self, likelihood: Likelihood, curvature: Prior) -> None:
        self.likelihood = likelihood
        self.priors = JointPrior(
            ({"Ok0": curvature} if likelihood.probes else {}) | likelihood.all_priors
        )
        self.data_sets = cache(partial(_compressed, likelihood.probes))
        quantiles = [prior.ppf(np.array([0.16, 0.5, 0.84])) for prior in self.priors.values()]
        low, self._median, high = np.reshape(quantiles, (-1, 3)).T
        self._width = (high - low) / 2

    def values(self, theta: Array) -> Array:
        """The parameters in their own units."""
        return self._median + self._width * theta

    def background(self, knots: Array, h: Array, theta: Array) -> Background:
        named = {"H0": h[:, 0], **self.priors.named(self.values(theta))}
        rate, panels = partial(_rate, knots, h), max(1, len(knots) // _KNOTS_PER_PANEL)
        return Background(named, rate, named.get("Ok0", 0.0), panels, self.likelihood.derived)

    def log_density(self, knots: Array, h: Array, theta: Array) -> Array:
        """ln of the probes' likelihood times the prior of θ; -∞ where there is no prediction."""
        background = self.background(knots, h, theta)
        deviance = sum(data.deviance(background) for data in self.data_sets(len(knots)))
        return np.fmax(self.priors.logpdf(self.values(theta)) - deviance / 2, -np.inf)

    def residuals(self, knots: Array, h: Array, theta: Array) -> Array:
        """The whitened residuals of every probe, followed by θ itself.

        The last part treats each prior as a Gaussian of the same width. That only guides the search
        and the draws, whose weights use the true prior.
        """
        background = self.background(knots, h, theta)
        return np.hstack(
            [*(data.residuals(background) for data in self.data_sets(len(knots))), theta]
        )

    def linearised(self, knots: Array, h: Array, theta: Array) -> tuple[Array, Array, Array]:
        """The residuals for one curve and θ, and their derivatives with respect to each."""
        size = len(h) + len(theta)
        points = np.append(h, theta) + _STEP * np.eye(size + 1, size, -1)
        residuals = self.residuals(knots, *np.hsplit(points, [len(h)]))
        by_h, by_theta = np.hsplit((residuals[1:] - residuals[0]).T / _STEP, [len(h)])
        return residuals[0], by_h, by_theta
