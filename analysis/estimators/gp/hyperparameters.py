"""The two treatments of the hyperparameters: average over them, or take their best fit.

Each treatment turns the results on a grid into the posterior of H0, and estimates its own error by
repeating the calculation more crudely. Where that error is too large, the grid is refined. Only
studies take the best fit from the grid; a single fit searches for it directly, in `search.py`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.errors import OutOfReach
from analysis.estimators.gaussian_mixture import GaussianMixture
from analysis.estimators.gp.grid import HyperparameterGrid, NodeResults
from analysis.estimators.gp.peak import at_maximum, has_rival
from analysis.estimators.gp.process import Process

TOO_ROUGH = "the points bend or scatter more than any curve of this GP: are the errors too small?"

# Nodes this far below the best in ln L add nothing to an average, even to the variance of H0.
_NEGLIGIBLE = 20.0
# Between two nodes, ln L is assumed to rise by at most this times the square of `Axis.step`.
_NO_PEAK = 120.0
# The probabilities of the 68% limits of H0.
_LIMITS = (0.16, 0.84)
# A change of 1 in ln evidence is taken as seriously as a shift of H0 by this many σ.
_EVIDENCE_AS_SHIFT = 0.1
# The posterior of ℓ is piled against its lower limit if the mean of ln ℓ is in this share of the
# range next to that limit.
_PILED_UP = 0.04
# A limit of ℓ that comes this close to the highest ln L fits as well as the best fit does.
_NO_WORSE = 1e-3
# The numbers of nodes in the polynomials that locate a peak, and in those that check it.
_WIDTH, _CRUDE_WIDTH = 9, 5
# Over 30,000 subsets of the paper's table, the true error of a peak was at worst about the
# difference between the two. This factor leaves a margin.
_PEAK_SAFETY_FACTOR = 2.5
# The largest `Solution.error` of a single fit, whose true error is then about 0.001σ.
_TOLERANCE = 0.01
_MOST_REFINEMENTS = 12  # enough to resolve a peak 1e-5 wide
_MOST_NODES = 500_000  # about half a minute's work


class Solution(NamedTuple):
    """What a treatment finds for each table.

    Attributes:
        H0: The posterior.
        error: How far the cruder calculation lies from it, in σ. The true error is several times
            smaller. It is NaN or infinite where the grid gives no answer.
        at_limit: Whether the table needs a length beyond the prior's limits, and so is declined.
        margin: A finer grid has to cover the nodes that are within this of the highest ln L.
    """

    H0: GaussianMixture
    error: Array
    at_limit: Array
    margin: float


Evaluate = Callable[[HyperparameterGrid], NodeResults]


def mixture(grid: HyperparameterGrid, results: NodeResults) -> GaussianMixture:
    """p(H0) ∝ Σ prior(node) L(node) N(H0; mean, variance). Its total mass is the evidence."""
    log_prior = sum(np.ix_(*(axis.log_weights for axis in grid))).ravel()  # type: ignore[union-attr]
    log_likelihood, mean, variance = (values.reshape(-1, grid.size) for values in results)
    return GaussianMixture(log_prior + log_likelihood, mean, np.sqrt(variance))


def node_probabilities(H0: GaussianMixture) -> Array:
    """The posterior probability of each node, shape (tables, nodes)."""
    return np.exp(H0.log_weights - H0.log_mass[:, None])


def distance(first: GaussianMixture, second: GaussianMixture) -> Array:
    """How far apart two calculations of each table's posterior are, in standard deviations."""
    (mean, sd), (other_mean, other_sd) = first.moments, second.moments
    evidence = _EVIDENCE_AS_SHIFT * (first.log_mass - second.log_mass)
    return np.abs([(other_mean - mean) / sd, other_sd / sd - 1, evidence]).max(axis=0)


def marginalise(process: Process, grid: HyperparameterGrid, results: NodeResults) -> Solution:
    """Average over log-uniform priors. The check leaves out every other node.

    It compares the quantiles too, because a skewed posterior's 68% limits can move several times as
    far as its mean does, and heavy tails inflate the standard deviation that `distance` divides by.
    """
    H0 = mixture(grid, results)
    crude = mixture(grid.thinned(), NodeResults(*(x[:, ::2, ::2, ::2] for x in results)))
    limits, crude_limits = H0.quantiles(_LIMITS), crude.quantiles(_LIMITS)
    shift = np.abs(limits - crude_limits).max(axis=1) / (np.ptp(limits, axis=1) / 2)
    low, high = np.log(process.lengths)
    mean_log_length = node_probabilities(H0) @ grid.log_values[0].ravel()
    piled_up = mean_log_length < low + _PILED_UP * (high - low)
    return Solution(H0, np.maximum(distance(H0, crude), shift), piled_up, _NEGLIGIBLE)


def maximise(process: Process, grid: HyperparameterGrid, results: NodeResults) -> Solution:
    """Take the global maximum of the marginal likelihood, which may have several peaks.

    The check interpolates through fewer nodes. It is valid only if they lie on both sides of the
    peak, with no kink among them, since otherwise both polynomials err alike. At a limit of ℓ the
    curve has decayed into its mean or into noise, and so has its error bar, which is why such a
    table is declined.
    """
    (profile,), _ = at_maximum([results.log_likelihood], _CRUDE_WIDTH, axes=2)
    is_limit = np.isclose(grid.length.values[[0, -1]], process.lengths)
    fits_as_well = profile[:, [0, -1]] > profile.max(axis=1, keepdims=True) - _NO_WORSE
    at_limit = (is_limit & fits_as_well).any(axis=1)
    # Only the lengths around the best one take part in the precise search.
    best = profile.argmax(axis=1)
    first = (best - _WIDTH // 2).clip(0, grid.length.count - _WIDTH)
    near = (np.arange(len(profile)) * grid.length.count + first)[:, None] + np.arange(_WIDTH)
    around_best = [values.reshape(-1, *grid.shape[1:]).take(near, axis=0) for values in results]
    (H0, _), (crude, near_kink) = (_at_peak(around_best, n) for n in (_WIDTH, _CRUDE_WIDTH))
    error = _PEAK_SAFETY_FACTOR * distance(H0, crude)
    is_one_sided = np.minimum(best, grid.length.count - 1 - best) < _CRUDE_WIDTH // 2
    error[near_kink | is_one_sided | has_rival(profile, H0.log_weights)] = np.inf
    # How far a peak can rise above the nodes around it falls as the square of their spacing.
    margin = _NO_PEAK * max(grid.length.step, grid.amplitude.step) ** 2
    return Solution(H0, np.where(at_limit, 0, error), at_limit, margin)


def _at_peak(results: list[Array], width: int) -> tuple[GaussianMixture, Array]:
    """Each table's Gaussian, whose weight is the highest likelihood, and the mask of kinks."""
    # The best α is often at a limit. That makes no kink if α is the last to be maximised.
    found, near_kink = at_maximum([values.swapaxes(1, 2) for values in results], width, axes=3)
    peak, mean, variance = (x[:, None] for x in found)
    return GaussianMixture(peak, mean, np.sqrt(np.where(variance > 0, variance, np.nan))), near_kink


def needed_nodes(log_likelihood: Array, margin: float) -> Array:
    """The mask of the nodes that are within `margin` of the best node of any of the tables."""
    best = log_likelihood.max(axis=(1, 2, 3), keepdims=True)
    return ~(log_likelihood < best - margin).all(axis=0)


def converge(process: Process, evaluate: Evaluate) -> tuple[HyperparameterGrid, GaussianMixture]:
    """Refine the grid until one table's average over it is accurate, or else decline."""
    grid = HyperparameterGrid.of(process)
    for _ in range(_MOST_REFINEMENTS):
        results = evaluate(grid)
        H0, error, at_limit, margin = marginalise(process, grid, results)
        if error.item() < _TOLERANCE:
            if at_limit.item():
                raise OutOfReach(TOO_ROUGH)
            return grid, H0
        grid = grid.refined(needed_nodes(results.log_likelihood, margin))
        if grid.size > _MOST_NODES:
            break
    raise OutOfReach("H0 does not converge as the grid of the GP's hyperparameters is refined")
