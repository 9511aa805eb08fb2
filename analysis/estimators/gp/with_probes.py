"""The GP with other data, such as BAO and supernovae, that are not linear in the curve.

Those data may bring parameters θ of their own, such as the sound horizon. The fit has three steps:

1. Find the most probable curve and θ together, by nonlinear least squares.
2. Linearise the data's residuals there, and integrate θ out. The data then act as further rows of
   the table, so the posterior of the curve is again a mixture of Gaussians, one for each node.
3. Draw curves from that mixture, and θ from a Gaussian about its best value for each curve. Weight
   each draw by the true posterior over the density that it was drawn from (importance sampling).

The linearisation therefore costs draws and not accuracy. If too few draws count, the GP declines.
"""

from __future__ import annotations

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError, OutOfReach
from analysis.estimators.estimates import Estimates
from analysis.estimators.gp.conditioning import KnotGP
from analysis.estimators.gp.curve_draws import DRAWS, curve_knots, draw_curves
from analysis.estimators.gp.grid import HyperparameterGrid
from analysis.estimators.gp.hyperparameters import converge
from analysis.estimators.gp.interpolation import condition, first_converged, interpolation
from analysis.estimators.gp.other_data import OtherData
from analysis.estimators.gp.process import Process
from analysis.estimators.gp.reconstruction import CurveSample
from analysis.estimators.sampling.reweighting import is_accurate, reweighted
from analysis.estimators.sampling.weights import WeightedDraws, systematic_resample
from analysis.models.priors import DefaultRange
from analysis.tables.batch import Batch

# The search for the best fit stops when χ² changes by this fraction. The weights mend the rest.
_SEARCH_TOLERANCE = 1e-3
# θ is moved towards its best value for each curve until the root mean square of the latest steps
# is this many of its own σ. The next step would be several times smaller.
_LAST_STEP, _MOST_STEPS = 0.5, 8
# The Monte Carlo error of H0's quantiles has to be below this many σ, which is a quarter of the
# 0.03σ by which a table in a study may differ from its own fit.
_AIM = 0.0075
# The numbers of draws that one fit tries in turn, and that a study adds in turn to those it shares.
_COUNTS, _SHARED_COUNTS = DRAWS * np.array([1, 4, 32]), DRAWS * np.array([4, 4, 24])
# With fewer effective draws than `_ENOUGH`, the median is not good to 0.05σ. A draw with more than
# the share `_HEAVIEST` of all the weight betrays a tail that the others do not reach.
_ENOUGH, _HEAVIEST = 600, 0.004
# A single fit takes about as long as making this many shared draws.
_DRAWS_PER_FIT = 6000


def _most_probable(gp: KnotGP, grid: HyperparameterGrid, data: OtherData) -> tuple[Array, Array]:
    """The best curve and θ, for the hyperparameters at the middle of the grid.

    The chronometers and the prior give h = mean + root w, where w is a standard normal vector. So
    the function to minimise is |w|² plus the squared residuals of the other data.
    """
    from scipy.optimize import least_squares

    length, alpha, amplitude = (axis.values[[axis.count // 2]] for axis in grid)
    modes = gp.given(length.item(), alpha.item())
    mean, root = modes.mean(amplitude)[0], modes.root(amplitude)
    size, table = root.shape[1], data.likelihood.chronometers

    def residuals(x: Array) -> Array:
        h = mean + root @ x[:size]
        return np.append(x[:size], data.residuals(gp.z, h[None], x[None, size:]))

    def jacobian(x: Array) -> Array:
        _, by_h, by_theta = data.linearised(gp.z, mean + root @ x[:size], x[size:])
        return np.vstack([np.eye(size, len(x)), np.hstack([by_h @ root, by_theta])])

    # The mean may turn negative beyond the table, so we start near a universe with H ∝ 1 + z. A
    # ridge regression comes within about 1 km/s/Mpc of it.
    coasting = np.median(table.H / (1 + table.z)) * (1 + gp.z)
    w = np.linalg.solve(root.T @ root + np.eye(size), root.T @ (coasting - mean))
    start = np.append(w, np.zeros(len(data.priors)))
    try:
        if not np.isfinite(residuals(start)).all():
            raise InputError("they have no prediction at the medians of their priors")
    except InputError as error:
        raise OutOfReach(f"the GP cannot predict these probes from H(z) alone: {error}") from None
    best = least_squares(residuals, start, jacobian, ftol=_SEARCH_TOLERANCE, x_scale="jac").x
    return mean + root @ best[:size], best[size:]


class LinearisedPosterior:
    """The posterior with the other data linearised, from which curves and θ are drawn."""

    def __init__(self, process: Process, data: OtherData) -> None:
        self.data, grid = data, HyperparameterGrid.of(process)
        batch, sets = Batch.of(data.likelihood.chronometers), curve_knots(process, data.likelihood)
        coarse = condition(process, next(sets), batch)
        best, self._theta = _most_probable(coarse, grid, data)

        def with_other_data(knots: Array) -> KnotGP:
            self._h, gp = interpolation(coarse.z, knots) @ best, condition(process, knots, batch)
            self._r, self._by_h, by_theta = data.linearised(knots, self._h, self._theta)
            self._Q, R = np.linalg.qr(by_theta)
            self._theta_root = np.linalg.inv(R).T
            # Integrating θ out removes the part of the residuals that θ can absorb, which Q spans.
            # The rest, r + J (h - best), is the residual of data y = J best - r that measure J h.
            self._J = self._by_h - self._Q @ (self._Q.T @ self._by_h)
            self._y = self._J @ self._h - self._r
            return KnotGP(process, knots, gp.A + self._J.T @ self._J, gp.b + self._y @ self._J)

        # The attributes above keep their values for the last set of knots, which is the one used.
        self.gp = first_converged(map(with_other_data, (coarse.z, *sets)), grid.thinned())
        self._grid, self._H0 = converge(process, self.gp.results)

    def best_theta(self, h: Array) -> Array:
        """For each curve, by Gauss-Newton steps that all use the derivatives at the best fit."""
        residuals, theta = self._r + (h - self._h) @ self._by_h.T, self._theta
        for step in range(_MOST_STEPS):
            scores = np.nan_to_num(residuals @ self._Q)
            theta = theta - scores @ self._theta_root
            if step and np.vecdot(scores, scores).mean() < _LAST_STEP**2:
                break
            residuals = self.data.residuals(self.gp.z, h, theta)
        return theta

    def draw(
        self, count: int, rng: np.random.Generator
    ) -> tuple[WeightedDraws, Array, Array, Array]:
        """Weighted draws of H0 and the parameters; and their curves, θ and log hyperparameters."""
        h, logs = draw_curves(self.gp, self._grid, self._H0, count, rng)
        scores = rng.standard_normal((count, len(self._theta)))
        theta, linear = self.best_theta(h) + scores @ self._theta_root, h @ self._J.T - self._y
        # The GP's prior and the chronometers are in both densities, and cancel from the weight.
        log_proposal = -(np.vecdot(linear, linear) + np.vecdot(scores, scores)) / 2
        log_weights = self.data.log_density(self.gp.z, h, theta) - log_proposal
        points = np.column_stack([h[:, 0], self.data.values(theta)])
        return WeightedDraws(points, log_weights), h, theta, logs


def _chronometer_chi2(data: OtherData, knots: Array, h: Array) -> Array:
    """χ² for each curve, up to a constant."""
    table = data.likelihood.chronometers
    Q, R = np.linalg.qr(table.noise.whiten(interpolation(knots, table.z).T).T)
    return np.sum((table.noise.whiten(table.H) @ Q - h @ R.T) ** 2, axis=1)


@np.errstate(all="ignore")  # A curve for which no universe exists gives NaN, and gets no weight.
def sample_jointly(process: Process, data: OtherData) -> CurveSample:
    """Equally weighted curves from the posterior given the chronometers and the probes."""
    proposal, rng = LinearisedPosterior(process, data), np.random.default_rng(0)
    for count in _COUNTS:
        draws, h, theta, logs = proposal.draw(count, rng)
        by_H0 = np.argsort(h[:, 0])
        is_sound = draws.effective_size > _ENOUGH and draws.weights.max() < _HEAVIEST
        if is_sound and is_accurate(draws.weights[None, by_H0], _AIM).item():
            break
    if not is_sound:
        raise OutOfReach(_cause_of_failure(data, np.median(draws.points[:, 1:], axis=0)))
    knots = proposal.gp.z
    kept = rng.permutation(by_H0[systematic_resample(draws.weights[by_H0], DRAWS, 0.5)])
    h, theta = h[kept], theta[kept]
    log_posterior = data.log_density(knots, h, theta) - _chronometer_chi2(data, knots, h) / 2
    best_theta = proposal.best_theta(h.mean(axis=0, keepdims=True)).clip(theta.min(0), theta.max(0))
    diagnostics = {"effective_samples": draws.effective_size}
    return CurveSample(
        knots, h, theta, best_theta, logs[kept], log_posterior, draws.summaries, diagnostics
    )


def _cause_of_failure(data: OtherData, preferred: Array) -> str:
    """Why too few draws count, given the values of the parameters that the data prefer."""
    for (name, prior), value in zip(data.priors.items(), preferred, strict=True):
        if not prior.bounds[0] <= value <= prior.bounds[1]:
            conflict = f"the data put {name} near {value:.4g}, in conflict with its prior, {prior}"
            if isinstance(prior, DefaultRange):
                return f"{conflict}. Check {prior.check}, or set {name}={prior.wider}"
            return conflict
    return (
        "the GP cannot join these probes to the table: the table sets the scale of H too loosely, "
        "or the probes conflict with each other or with a prior"
    )


@np.errstate(all="ignore")
def estimates(
    process: Process, data: OtherData, batch: Batch, levels: tuple[float, ...]
) -> Estimates:
    """H0 for many tables with the same probes, or NaN for a table that needs a fit of its own.

    The table in `data` has to cover all of them.
    """
    found, proposal = Estimates.none(levels, len(batch)), LinearisedPosterior(process, data)
    knots, rng, rounds = proposal.gp.z, np.random.default_rng(0), []
    for count in _SHARED_COUNTS:
        if found.declined.sum() * _DRAWS_PER_FIT < count:
            break
        draws, h, theta, _ = proposal.draw(count, rng)
        rounds.append((h, theta, draws.log_weights + _chronometer_chi2(data, knots, h) / 2))
        h, theta, log_weights = map(np.concatenate, zip(*rounds, strict=True))
        left = batch[found.declined]
        background, B = data.background(knots, h, theta), interpolation(knots, left.z)
        used = B.any(axis=(0, 1))
        on_knots = h[:, used], B[:, :, used]
        more = reweighted(background, log_weights, left, levels, tolerance=_AIM, on_knots=on_knots)
        found = found.replacing(found.declined, more)
    return found
