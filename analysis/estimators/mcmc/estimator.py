"""The posterior by ensemble sampling with emcee, tuned so that its steps are nearly independent.

Tempering from the prior starts the walkers inside the posterior, with each branch at its share. The
walkers then mostly move by draws from a density that was fitted to the tempered particles.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from analysis.arrays import Array
from analysis.errors import OutOfReach
from analysis.estimators.parametric import Answer, Parametric
from analysis.estimators.sampling.branches import explore
from analysis.estimators.sampling.student_mixture import StudentMixture
from analysis.estimators.sampling.weights import WeightedDraws
from analysis.likelihood.joint import Data, Likelihood
from analysis.likelihood.target import Target
from analysis.posterior import Measured, Summary
from analysis.tables.batch import Batch

MIN_AUTOCORRELATION_TIMES = 50

_FIRST_STEPS = 64  # they span 50 autocorrelation times if nearly every step is a fresh draw
_WALKERS = 128, 512  # the fewest and the most
_PARTICLES = 384  # that are tempered, for each parameter
# Short differential-evolution (DE) steps explore the tails that the mixture seldom reaches.
_DE_SETTINGS = {"gamma0": 0.15, "sigma": 1.0}
_DE_SHARE = 0.01  # the fraction of steps that use the DE move, per parameter
_WORTH_REFITTING = 2.0  # the τ that a refitted mixture should beat; each refit doubles it
_BURN_IN = 16  # only the first 1/16 of a chain is discarded, since it starts inside the posterior
_MARGIN, _MOST_GROWTH = 1.15, 4  # of a chain's next length, since a short one tells τ poorly
_KEPT_SAMPLES = 2**14  # enough for any figure; the summaries use the whole chain
# A study fits many subsets or mocks. These samples are divided among them, so that a study of few
# tables has longer chains.
_STUDY_SAMPLES = 700_000


def autocorrelation_time(positions: Array) -> float:
    """The longest τ of any parameter, for `positions` of shape (steps, walkers, parameters).

    The mean of N steps has the variance σ² τ / N, and the walkers' means show that variance.
    A walker that lags in another branch therefore lengthens τ, and a frozen one makes it N.
    """
    if (positions[0] == positions[-1]).all(axis=1).any():
        return float(len(positions))
    ratio = positions.mean(axis=0).var(axis=0, ddof=1) / positions.var(axis=(0, 1))
    return max(1.0, len(positions) * float(ratio.max()))


class Chain(NamedTuple):
    """The walkers' `positions`, as normal deviates of the priors, and how they were made."""

    positions: Array
    autocorrelation_time: float
    acceptance: float
    mixture: StudentMixture
    target: Target


def sample(
    target: Target, effective_samples: int, max_steps: int, rng: np.random.Generator
) -> Chain:
    """Run until the chain spans 50 τ and is worth `effective_samples` independent draws."""
    import emcee

    from analysis.estimators.mcmc.moves import IndependenceMove

    dimensions = len(target.priors)
    walkers = int(np.clip(effective_samples // _FIRST_STEPS, *_WALKERS))
    target, particles, mixture = explore(target, max(_PARTICLES * dimensions, walkers), rng)
    start, refits = rng.permutation(particles)[:walkers], 0
    # emcee takes a seed only in this form, and ignores any other in silence.
    state = emcee.State(start, random_state=np.random.RandomState(rng.integers(2**32)).get_state())
    move, share = IndependenceMove(mixture), _DE_SHARE * dimensions
    moves = [(move, 1 - share), (emcee.moves.DEMove(**_DE_SETTINGS), share)]
    sampler = emcee.EnsembleSampler(*start.shape, target.log_density, moves=moves, vectorize=True)

    steps, times = _FIRST_STEPS, max(MIN_AUTOCORRELATION_TIMES, effective_samples / walkers)
    steps_left = max_steps
    while steps_left:
        more = min(steps - sampler.iteration, steps_left)
        steps_left -= more
        state = sampler.run_mcmc(state, more, skip_initial_state_check=True)
        positions = sampler.get_chain(discard=sampler.iteration // _BURN_IN)
        tau = autocorrelation_time(positions)
        needed = tau * times
        if len(positions) >= needed:
            acceptance = float(sampler.acceptance_fraction.mean())
            return Chain(positions, tau, acceptance, move.mixture, target)
        if needed - len(positions) > _WORTH_REFITTING * 2**refits * times:
            # A proposal must not depend on the chain that it moves, so that chain starts again.
            recent = {"flat": True, "thin": 1 + sampler.iteration // _FIRST_STEPS}
            visited, log_density = sampler.get_chain(**recent), sampler.get_log_prob(**recent)
            move.use(move.mixture.refitted(target, visited, log_density, rng))
            refits, steps = refits + 1, _FIRST_STEPS
            sampler.reset()
        else:
            steps = min(int(_MARGIN * needed) + 2, _MOST_GROWTH * steps)
    raise OutOfReach(f"the chain has not converged after {max_steps:,} steps (τ = {tau:.3g})")


def log_evidence(target: Target, mixture: StudentMixture, rng: np.random.Generator) -> Measured:
    """ln Z by importance sampling from the mixture, which the chain has shown to be a good one."""
    drawn = mixture.drawn(2 * _KEPT_SAMPLES, rng)
    draws = WeightedDraws(drawn, target.log_density(drawn) - mixture.logpdf(drawn))
    error = float(np.sqrt(1 / draws.effective_size - 1 / len(drawn)))
    return Measured(draws.log_mass + target.log_normalisation, error)


def _summaries(target: Target, samples: Array) -> dict[str, Summary]:
    return dict(zip(target.priors, map(Summary.of_samples, samples.T), strict=True))


@dataclass(frozen=True)
class Emcee(Parametric):
    """Samples the posterior of any model with any probes, and measures its evidence.

    Attributes:
        model: The cosmology and its priors.
        seed: With a table's index in its batch, this fixes the chain.
        effective_samples: The target for one table.
        batch_effective_samples: The least target for each table of a batch.
        max_steps: Where to give up and decline, counting any steps before a restart.
    """

    effective_samples: int = 60_000
    batch_effective_samples: int = 5_000
    max_steps: int = 20_000
    name = "emcee"
    precedence = 1
    max_tables = 20_000

    def answer(self, target: Target, likelihood: Likelihood) -> Answer:
        rng = np.random.default_rng([self.seed, 0])
        chain = sample(target, self.effective_samples, self.max_steps, rng)
        steps, walkers, dimensions = chain.positions.shape
        by_walker = chain.positions.swapaxes(0, 1).reshape(-1, dimensions)
        kept = by_walker[:: len(by_walker) // _KEPT_SAMPLES + 1]
        effective = steps * walkers / chain.autocorrelation_time
        evidence = log_evidence(chain.target, chain.mixture, rng)
        diagnostics = {
            "log_evidence": evidence.value,
            "log_evidence_error": evidence.error,
            "autocorrelation_time": chain.autocorrelation_time,
            "effective_samples": effective,
            "acceptance": chain.acceptance,
            "steps": steps,
            "converged": True,
        }
        summaries = _summaries(target, target.priors.from_normal(by_walker))
        return Answer(target.priors.from_normal(kept), diagnostics, summaries, target=chain.target)

    def answer_in_study(self, target: Target, index: int) -> Answer:
        rng = np.random.default_rng([self.seed, 1 + index])
        chain = sample(target, self.batch_effective_samples, self.max_steps, rng)
        samples = target.priors.from_normal(np.concatenate(chain.positions))
        return Answer(samples, {}, _summaries(target, samples), target=chain.target)

    def prepared(self, data: Data, /, batches: Iterable[Batch] = ()) -> Self:
        batches = list(batches)
        share = min(self.effective_samples, _STUDY_SAMPLES // max(1, sum(map(len, batches))))
        longer = replace(self, batch_effective_samples=max(share, self.batch_effective_samples))
        return Parametric.prepared(longer, data, batches)
