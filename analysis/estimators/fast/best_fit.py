"""The best fit, by differential evolution from the best of a posterior's samples.

It needs no derivatives, looks in every branch at once and never leaves the priors.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from analysis.arrays import Array
from analysis.errors import OutOfReach
from analysis.likelihood.joint import Target

_MEMBERS_PER_PARAMETER = 16
_LEADERS = 8  # towards which the others move; a single one would stall in a curved valley
_SETTLED = 1e-4  # the spread of χ² among the better half
_GENERATIONS, _DESCENTS = 300, 30


def best_fit(target: Target, samples: Array, log_posterior: Array) -> Array:
    """The highest likelihood times priors, of which uniform and log-uniform only set limits."""
    priors, rng = target.priors, np.random.default_rng(0)
    pulling = [(i, prior) for i, prior in enumerate(priors.values()) if prior.gaussian[1]]

    def cost(points: Array) -> Array:
        return target.chi2(points) - 2 * sum(prior.logpdf(points[:, i]) for i, prior in pulling)

    count, (low, high) = _MEMBERS_PER_PARAMETER * len(priors), priors.bounds
    members = samples[np.argsort(-log_posterior)[: 8 * count : 8]]
    costs = cost(members)
    for _ in range(_GENERATIONS):
        ranked = np.argsort(costs)
        if costs[ranked[len(ranked) // 2]] - costs[ranked[0]] < _SETTLED * max(
            1, costs.min() / 1e4
        ):
            return members[ranked[0]]
        first, second = members[rng.integers(len(members), size=(2, len(members)))]
        leaders = members[rng.choice(ranked[:_LEADERS], len(members))]
        trials = members + rng.uniform(0.4, 1, (len(members), 1)) * (
            leaders - members + first - second
        )
        # A step across a limit stops halfway to it, since a model may fail at the limit itself.
        trials = trials.clip((members + low) / 2, (members + high) / 2)
        trial_costs = cost(trials)
        better = trial_costs < costs
        members[better], costs[better] = trials[better], trial_costs[better]
    return _descend(cost, members[costs.argmin()], priors.bounds)


def _descend(cost: Callable[[Array], Array], point: Array, bounds: Array) -> Array:
    """Along a valley too thin and curved for evolution, by simplexes until one gains nothing."""
    from scipy.optimize import minimize

    for _ in range(_DESCENTS):
        before, options = (
            cost(point[None])[0],
            {"adaptive": True, "fatol": _SETTLED / 10, "xatol": np.inf},
        )
        found = minimize(
            lambda x: cost(x[None])[0],
            point,
            method="Nelder-Mead",
            bounds=bounds.T,
            options=options,
        )
        if before - found.fun < 10 * _SETTLED:
            return found.x
        point = found.x
    raise OutOfReach("the search for the best fit did not settle")
