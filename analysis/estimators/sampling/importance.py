"""Adaptive importance sampling on Sobol points, which measures its own error.

Tempering finds the posterior, and a Student t mixture is fitted to its particles. Points are drawn
from the mixture and weighted by the true posterior, so that a poor mixture costs precision but
gives no bias. The mixture is fitted again to the weighted points for as long as it is poor, and the
number of points is then doubled until the error is small enough.

The points come from scrambled Sobol sequences, which are more even than random numbers. Each
scrambling gives an independent estimate, and their scatter is the error (randomised quasi-Monte
Carlo; Owen 1997, SIAM J. Numer. Anal. 34, 1884).
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from analysis.arrays import Array
from analysis.errors import OutOfReach
from analysis.estimators.sampling.branches import explore
from analysis.estimators.sampling.student_mixture import StudentMixture
from analysis.estimators.sampling.weights import WeightedDraws, systematic_resample
from analysis.likelihood.target import Target

# The promised accuracy is 0.01σ in a quantile and 0.02 in ln evidence. The tolerance is on the
# largest of many estimated standard errors, so a typical one is a third of the promise.
TOLERANCE = 0.005
_SCRAMBLINGS, _BITS = 16, 30  # the second is the resolution of SciPy's Sobol points
_ADAPTING_DRAWS, _FEWEST_DRAWS, _MOST_DRAWS = 2**13, 2**15, 2**20
# If fewer of the draws are effective, a better mixture is worth more than further draws.
_POOR_EFFICIENCY, _MOST_REFITS = 0.3, 5
# While the draws are still few, a refit is cheap, so the first refits ask for more. For CPL with
# BAO they halve the error, and so save three quarters of the draws.
_GOOD_EFFICIENCY, _EAGER_REFITS = 0.7, 2
_FEWEST_PARTICLES, _PARTICLES_PER_PARAMETER = 1024, 384
_CHECKED_LEVELS = np.array([0.16, 0.5, 0.84])
_CHUNK = 2**11  # points whose intermediate arrays stay in the processor's cache


@dataclass(frozen=True, eq=False)
class SobolDraws(WeightedDraws):
    """Draws from several scramblings, laid end to end, with the `log_density` of a `target`."""

    deviates: Array
    log_density: Array
    target: Target

    @property
    def log_mass_error(self) -> float:
        return float(_standard_error(self.weights.reshape(_SCRAMBLINGS, -1).sum(axis=1)))

    @cached_property
    def error(self) -> float:
        """The largest standard error of any parameter's median or 68% limit, in units of its σ.

        It is measured on the probability below the quantile, and converted as for a Gaussian. It
        therefore stays meaningful for a quantile that falls in the gap between two branches.
        """
        weights, errors = self.weights.reshape(_SCRAMBLINGS, -1), []
        for values, summary in zip(self.points.T, self.summaries, strict=True):
            limits = np.array([summary.q16, summary.median, summary.q84])[:, None, None]
            below = np.vecdot(values.reshape(weights.shape) < limits, weights)
            errors.append(_standard_error(below - _CHECKED_LEVELS[:, None] * weights.sum(axis=1)))
        density = np.exp(-(ndtri(_CHECKED_LEVELS) ** 2) / 2) / np.sqrt(2 * np.pi)
        return float(np.max(errors / density))

    def refitting(self, mixture: StudentMixture, rng: np.random.Generator) -> StudentMixture:
        """A better mixture than the one that these were drawn from."""
        # A few huge weights would leave too few distinct points (Ionides 2008, JCGS 17, 295).
        truncated = self.weights.clip(max=0.25 / np.sqrt(len(self.weights)))
        chosen = systematic_resample(truncated, 4 * _ADAPTING_DRAWS, rng.random())
        return mixture.refitted(self.target, self.deviates[chosen], self.log_density[chosen], rng)


def _standard_error(terms: Array) -> Array:
    """The error of the sum over the last axis, which has one term for each scrambling."""
    return np.sqrt(_SCRAMBLINGS) * terms.std(axis=-1, ddof=1)


def sobol_draws(
    target: Target, mixture: StudentMixture, count: int, rng: np.random.Generator
) -> Iterator[SobolDraws]:
    """At least `count` draws, and then twice as many each time by continuing the same sequences."""
    from scipy.stats import qmc

    engines = [qmc.Sobol(mixture.uniforms_needed, rng=rng) for _ in range(_SCRAMBLINGS)]
    # A Sobol sequence is evenly balanced at every power of 2.
    more, kept = 2 ** math.ceil(math.log2(count / _SCRAMBLINGS)), []
    while True:
        # Half of the points' own resolution keeps them off 0, which has no normal deviate.
        uniforms = np.vstack([engine.random(more) for engine in engines]) + 2.0 ** -(_BITS + 1)
        parts = []
        for chunk in np.split(uniforms, max(1, len(uniforms) // _CHUNK)):
            deviates = mixture.from_uniform(chunk)
            points, log_density = target.evaluated(deviates)
            log_weights = log_density - mixture.logpdf(deviates)
            parts.append(np.column_stack([log_weights, log_density, points, deviates]))
        kept.append(np.vstack(parts).reshape(_SCRAMBLINGS, more, -1))
        table = np.hstack(kept).reshape(-1, kept[0].shape[2])
        points, deviates = np.split(table[:, 2:], 2, axis=1)
        yield SobolDraws(points, table[:, 0].copy(), deviates, table[:, 1], target)
        more = len(table) // _SCRAMBLINGS


def improving_draws(target: Target, count: int = _FEWEST_DRAWS) -> Iterator[SobolDraws]:
    """Ever better sets of at least `count` draws, which depend on no user's seed.

    Each set has twice as many draws as the last, or else comes from a refitted mixture.
    """
    rng = np.random.default_rng(0)
    particles = max(_FEWEST_PARTICLES, _PARTICLES_PER_PARAMETER * len(target.priors))
    target, _, mixture = explore(target, particles, rng)
    draws = next(sobol_draws(target, mixture, _ADAPTING_DRAWS, rng))
    for refits in range(_MOST_REFITS + 1):
        mixture = draws.refitting(mixture, rng)
        for draws in sobol_draws(target, mixture, count, rng):
            yield draws
            count = len(draws.points)
            is_eager = count == _FEWEST_DRAWS and refits < _EAGER_REFITS
            wanted = _GOOD_EFFICIENCY if is_eager else _POOR_EFFICIENCY
            is_poor = draws.effective_size < wanted * count
            if count >= _MOST_DRAWS or is_poor and refits < _MOST_REFITS:
                break


def importance_sample(target: Target, tolerance: float = TOLERANCE) -> SobolDraws:
    """Weighted draws whose `error` is below the tolerance."""
    for draws in improving_draws(target, int(_FEWEST_DRAWS * (TOLERANCE / tolerance) ** 2)):
        if max(draws.error, draws.log_mass_error) < tolerance:
            return draws
    raise OutOfReach(
        f"after {len(draws.points):,} draws, importance sampling is still uncertain by "
        f"{draws.error:.2g}σ, and by {draws.log_mass_error:.2g} in ln evidence; use emcee, or "
        "narrow the priors"
    )
