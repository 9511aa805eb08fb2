"""Whether the limits of a prior that the user never chose have shaped a posterior."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import astuple

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.estimators.estimates import Estimates
from analysis.models.background import Background
from analysis.models.priors import DefaultRange, Prior
from analysis.posterior import LEVELS, Summary

# The density of the outermost 2.5% relative to that of the central 68%. For a Gaussian these are
# reached with the limit about 2.1σ and 1.3σ from its centre.
_CUT, _PILED_UP = 0.15, 0.5
# In standard deviations. No distribution with one peak has 2.5% of its mass further from its mean
# (the Vysochanskij-Petunin inequality), so a posterior cannot pile up at so distant a limit.
_CLEAR = 4.25


def _crowding(quantiles: Array, prior: DefaultRange) -> Array:
    """That ratio at the low and at the high limit, from the quantiles at `LEVELS`."""
    q025, q16, _, q84, q975 = quantiles
    gaps = np.array([q025 - prior.low, prior.high - q975]).clip(1e-9)
    return (0.025 / gaps) / (0.68 / (q84 - q16))


def cut_limits(priors: Mapping[str, Prior], summaries: Mapping[str, Summary]) -> dict[str, Prior]:
    """A wider prior for each parameter whose default limits cut into its posterior.

    A parameter that has to be measured, such as H0 or r_d, is refused if it piles up at a limit.
    """
    wider: dict[str, Prior] = {}
    for name, prior in priors.items():
        if not isinstance(prior, DefaultRange) or name not in summaries:
            continue
        crowding = _crowding(np.array(astuple(summaries[name])[: len(LEVELS)]), prior)
        crowding *= np.not_equal(prior.bounds, prior.wider.bounds)  # a physical limit may cut
        if prior.check and crowding.max() > _PILED_UP:
            raise InputError(
                "the posterior piles up against the edge of the default prior at "
                f"{name} = {prior.bounds[int(crowding.argmax())]:g}, so it is not a measurement. "
                f"Check {prior.check}, or set a wider prior, such as {name}={prior.wider}"
            )
        if crowding.max() > _CUT:
            wider[name] = prior.wider
    return wider


def _must_be_measured(prior: Prior) -> bool:
    return isinstance(prior, DefaultRange) and bool(prior.check)


def may_pile_up(prior: Prior, centre: Array, sd: Array) -> Array:
    """The mask of the posteriors that are near enough to a limit for a fit to be refused."""
    low, high = prior.bounds
    return (np.minimum(centre - low, high - centre) < _CLEAR * sd) & _must_be_measured(prior)


def near_limits(priors: Mapping[str, Prior], draws: Background) -> Array:
    """The mask of the draws at which a posterior that piles up has its outermost 2.5%.

    The central 68% cannot be wider than the prior, which bounds the gap in `_crowding`.
    """
    is_near = np.zeros(len(draws), bool)
    for name, prior in priors.items():
        if _must_be_measured(prior):
            low, high = prior.bounds
            gap = (high - low) * 0.025 / (0.68 * _PILED_UP)
            is_near |= np.minimum(draws[name] - low, high - draws[name]) < gap
    return is_near


def piles_up(prior: Prior, estimates: Estimates) -> Array:
    """The mask of the tables that a single fit would refuse. The estimates need all of `LEVELS`."""
    if not isinstance(prior, DefaultRange):
        return np.zeros(len(estimates), bool)
    return _crowding(estimates.at(LEVELS).quantiles.T, prior).max(axis=0) > _PILED_UP
