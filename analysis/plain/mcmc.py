"""Markov chain Monte Carlo with emcee (Foreman-Mackey et al. 2013, arXiv:1202.3665)."""

from dataclasses import dataclass

import emcee
import numpy as np

from analysis.arrays import Array
from analysis.errors import OutOfReach
from analysis.likelihood.joint import Data
from analysis.models.model import Model
from analysis.plain.common import ModelFit, table_of
from analysis.posterior import Posterior
from analysis.tables.table import Table


def log_likelihood(points: Array, model: Model, table: Table) -> Array:
    """-χ²/2 for each row of `points`, which holds H0 and the other parameters."""
    residuals = table.H - model.H(table.z, points)
    # Whitening divides by a square root of the covariance: by σ, if errors are independent.
    chi2 = np.sum(table.noise.whiten(residuals) ** 2, axis=1)
    # H is NaN for parameters that describe no possible universe.
    return np.where(np.isnan(chi2), -np.inf, -chi2 / 2)


def log_posterior(points: Array, model: Model, table: Table) -> Array:
    """ln prior + ln likelihood. The model is never evaluated outside its prior."""
    result = model.parameters.logpdf(points)
    inside = np.isfinite(result)
    if inside.any():
        result[inside] += log_likelihood(points[inside], model, table)
    return result


@dataclass(frozen=True)
class Emcee(ModelFit):
    """emcee's ensemble sampler with its default stretch move.

    Attributes:
        model: The cosmology and its priors.
        seed: Fixes the chain.
        walkers: The number of points that move through parameter space together.
        steps: The number of steps of each walker. The first tenth is discarded as burn-in.
        extensions: How often a chain that is too short may run for `steps` more.
    """

    walkers: int = 64
    steps: int = 5000
    extensions: int = 3
    name = "plain-emcee"  # This labels its results.

    def fit(self, data: Data, /) -> Posterior:
        model, table = self.model, table_of(data)
        rng = np.random.RandomState(self.seed)

        # Start the walkers at the most probable of many draws from the prior.
        draws = model.parameters.from_normal(rng.randn(50 * self.walkers, len(model.parameters)))
        start = draws[np.argsort(-log_posterior(draws, model, table))[: self.walkers]]

        # With `vectorize`, emcee passes many walkers to `log_posterior` at once.
        sampler = emcee.EnsembleSampler(
            self.walkers, len(model.parameters), log_posterior, args=(model, table), vectorize=True
        )
        # emcee takes a seed only in this form, and ignores any other without a warning.
        state = emcee.State(start, random_state=rng.get_state())

        # The standard test: the chain must be 50 autocorrelation times τ long.
        for _ in range(1 + self.extensions):
            state = sampler.run_mcmc(state, self.steps)
            chain = sampler.get_chain(discard=sampler.iteration // 10)
            # `tol=0` switches off emcee's own form of this test.
            tau = emcee.autocorr.integrated_time(chain, tol=0).max()
            if len(chain) >= 50 * max(tau, 1):
                break
        else:
            raise OutOfReach(f"the chain is shorter than 50 τ (τ = {tau:.3g}); take more steps")

        # Steps that are much closer together than τ add almost nothing, so keep only some.
        samples = np.concatenate(chain[:: int(tau / 4) + 1])
        # These figures are stored with the result as its `diagnostics`.
        acceptance, steps = sampler.acceptance_fraction.mean(), len(chain)
        report = {"acceptance": acceptance, "steps": steps, "autocorrelation_time": tau}
        return self.posterior(table, samples, **report, effective_samples=steps * len(start) / tau)
