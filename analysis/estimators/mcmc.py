"""The posterior by affine-invariant ensemble sampling, with emcee."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import emcee
import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.estimators.fast.moves import Hop, Redraw, Stretch
from analysis.estimators.parametric import Parametric
from analysis.likelihood.linear import Likelihood
from analysis.posterior import LEVELS, Estimates, Posterior
from analysis.support import cache
from analysis.tables.batch import Batch
from analysis.tables.table import Table

MIN_AUTOCORRELATION_TIMES = 50
_STUDY_SAMPLES = 700_000
# Two parameters give a nearly Gaussian posterior; more give a curved one.
_ROUND = 128, [(Redraw(), 0.95), (Stretch(), 0.05)]
_CURVED = 256, [(Redraw(), 0.45), (Hop(), 0.35), (Stretch(), 0.2)]


class Chain(NamedTuple):
    """Walker positions after burn-in, shape (steps, walkers, parameters), and their checks."""

    positions: Array
    autocorrelation_time: float
    effective_samples: float
    acceptance: float
    converged: bool


@dataclass(frozen=True)
class Emcee(Parametric):
    """Runs until the chain spans 50 autocorrelation times and has enough effective samples.

    Attributes:
        model: The cosmology and its priors.
        seed: With a table's index in its batch, this fixes the chain.
        effective_samples: The target for one table.
        batch_effective_samples: The least target for each table of a batch.
        max_steps: Where to give up and report that the chain did not converge.
    """

    effective_samples: int = 60_000
    batch_effective_samples: int = 5_000
    max_steps: int = 20_000
    name = "emcee"
    max_tables = 20_000

    def chunk_size(self, batch: Batch) -> int:
        return batch.chunk_size(20)

    def prepared(self, table: Table, batches: Iterable[Batch] = ()) -> Emcee:
        """A small study, such as leaving out one row at a time, can afford longer chains."""
        share = min(self.effective_samples, _STUDY_SAMPLES // max(1, sum(map(len, batches))))
        return replace(self, batch_effective_samples=max(share, self.batch_effective_samples))

    def fit(self, table: Table) -> Posterior:
        likelihood = Likelihood.of(self.model, Batch.of(table))
        chain = self._single_chain(likelihood)
        steps, _, dimensions = chain.positions.shape
        diagnostics = {
            "autocorrelation_time": chain.autocorrelation_time,
            "effective_samples": chain.effective_samples,
            "acceptance": chain.acceptance,
            "steps": steps,
            "converged": chain.converged,
        }
        thinned = chain.positions[:: max(1, int(chain.autocorrelation_time / 2))]
        samples = np.random.default_rng(self.seed).permutation(thinned.reshape(-1, dimensions))
        warnings = () if chain.converged else (f"not converged after {self.max_steps} steps",)
        return self._posterior(table, likelihood, samples, diagnostics, warnings=warnings)

    def _single_chain(self, likelihood: Likelihood) -> Chain:
        def run() -> Chain:
            return self.run(
                likelihood, self.effective_samples, np.random.default_rng([self.seed, 0])
            )

        if not cache.keeps_results():
            return run()
        key = cache.fingerprint(cache.code_fingerprint(), self, likelihood.batch)
        positions, *checks = cache.remember(key, lambda: run()._asdict()).values()
        return Chain(positions, *(np.asarray(check).item() for check in checks))

    def fit_batch(self, batch: Batch, levels: tuple[float, ...] = LEVELS) -> Estimates:
        rows, likelihood = [], Likelihood.of(self.model, batch)
        for index in range(len(batch)):
            rng = np.random.default_rng([self.seed, 1 + batch.first + index])
            chain = self.run(likelihood[index : index + 1], self.batch_effective_samples, rng)
            H0 = chain.positions[..., 0]
            rows.append((np.quantile(H0, levels), H0.std(), chain.converged))
        return Estimates(levels, *map(np.array, zip(*rows, strict=True)))

    def run(self, likelihood: Likelihood, target: int, rng: np.random.Generator) -> Chain:
        """Sample until there are `target` effective samples, or `max_steps` is reached."""
        dimensions = len(self.model.parameters)
        walkers, moves = _ROUND if dimensions == 2 else _CURVED
        sampler = emcee.EnsembleSampler(
            walkers, dimensions, likelihood.log_posterior, moves=moves, vectorize=True
        )
        state = self._start(likelihood, walkers, rng)
        steps = min(76, self.max_steps)
        while True:
            state = sampler.run_mcmc(
                state, steps - sampler.iteration, skip_initial_state_check=True
            )
            positions = sampler.get_chain(discard=steps // 8)
            tau = autocorrelation_time(positions)
            needed = tau * max(MIN_AUTOCORRELATION_TIMES, target / walkers)
            converged = bool(len(positions) >= needed)
            if converged or steps >= self.max_steps:
                effective = len(positions) * walkers / tau
                acceptance = float(sampler.acceptance_fraction.mean())
                return Chain(positions, tau, effective, acceptance, converged)
            # Leftover burn-in inflates τ, so look again after at most a doubling.
            steps = min(int(1.2 * needed) + 5, 2 * steps, self.max_steps)

    def _start(self, likelihood: Likelihood, walkers: int, rng: np.random.Generator) -> emcee.State:
        """The most probable of many draws from the prior."""
        deviates = rng.standard_normal((12 * walkers, len(self.model.parameters)))
        draws = self.model.from_normal(deviates)
        log_prob = likelihood.log_posterior(draws)
        best = np.sort(np.argsort(-log_prob)[:walkers])
        if not np.isfinite(log_prob[best]).all():
            raise InputError(f"{self.model}: E(z) is not real and positive in most of the prior")
        # emcee takes a seed only in this form, and ignores any other in silence.
        stream = np.random.RandomState(rng.integers(2**32)).get_state()
        return emcee.State(draws[best], log_prob=log_prob[best], random_state=stream)


def autocorrelation_time(positions: Array) -> float:
    """The longest integrated time of any parameter; the chain's length if nothing moved.

    Joining the walkers end to end measures each against the common mean, so that a
    stuck walker lengthens τ instead of going unseen.
    """
    steps, _, dimensions = positions.shape
    joined = positions.swapaxes(0, 1).reshape(-1, 1, dimensions)[: 2**18]
    with np.errstate(invalid="ignore"):
        tau = emcee.autocorr.integrated_time(joined, tol=0).max()
    return max(1.0, float(tau)) if np.isfinite(tau) else float(steps)
