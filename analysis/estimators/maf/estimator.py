"""The posterior from a masked autoregressive flow, trained on simulations alone.

Draw parameters θ from the prior, simulate a table y from them, and adjust a density q(θ | y) to
minimise the mean of -ln q(θ | y). The minimum is the posterior.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError, OutOfReach
from analysis.estimators.estimates import Estimates
from analysis.estimators.exact.estimator import Exact
from analysis.estimators.maf.encoders import Raw, Summarised
from analysis.estimators.maf.flow import Flow
from analysis.estimators.maf.referee import Referee
from analysis.estimators.parametric import Answer, Parametric
from analysis.likelihood.dataset import MockProbes
from analysis.likelihood.joint import Data, Likelihood
from analysis.likelihood.target import Target
from analysis.support import cache
from analysis.support.threads import one_thread
from analysis.tables.batch import Batch
from analysis.tables.table import Table

MAX_PARAMETERS = 5  # The limit besides H0, since the context grows as the square of their number.
_DRAWS = 2**14  # The noise of this many draws is far below the referee's tolerances.
_EFFORTS = (1, 3, 9)  # These multiples of the simulations and the steps are tried in turn.
_LUCK = 2  # Errors fall as the square root of the effort, and by up to this factor besides.
_HEAVIEST = 0.999  # Weights above this quantile are chance hits in the flow's far tails.


@dataclass(frozen=True)
class MAF(Parametric):
    """One flow, trained for a table's redshifts and errors, serves its subsets and mocks too.

    The samples are the flow's own, and the likelihood never reweights them. H0 must match the
    exact posterior to 0.1σ, and its error to 5%; `referee` has the whole test. Otherwise the flow
    is trained on three and then nine times the budget, and if it still fails the method declines.

    Attributes:
        model: The cosmology and its priors.
        seed: Fixes the simulations and the training.
        simulations: The number of simulated tables to train on at first.
        steps: The number of optimiser steps at first.
        compress: Give the flow a least-squares summary, which subsets need, and not the raw H.
        flow: Set by `prepared`; without it, a flow is trained for the table at hand.
    """

    simulations: int = 60_000
    steps: int = 300
    compress: bool = True
    flow: Flow | None = field(default=None, repr=False)
    name = "maf"
    precedence = 2
    max_tables = 200_000
    errs_alike = True  # One flow serves all tables, so its error cancels from their differences.

    def __post_init__(self) -> None:
        if self.simulations < 200 or self.steps < 20:
            raise InputError("the flow needs at least 200 simulations and 20 steps")

    def require_reach(self, likelihood: Likelihood) -> None:
        if likelihood.probes:
            raise OutOfReach("it simulates chronometers only; use exact or emcee with other probes")
        if likelihood.scales_errors:
            raise OutOfReach("it simulates the errors as they are given; use exact or emcee")
        if self.model.is_slow:
            raise OutOfReach("it needs a model that takes arrays of parameters; use emcee")
        if len(self.model.shape_names) > MAX_PARAMETERS:
            raise OutOfReach(f"it takes at most {MAX_PARAMETERS} parameters besides H0; use emcee")

    def answer(self, target: Target, likelihood: Likelihood) -> Answer:
        table = likelihood.chronometers

        def checked_draws() -> dict[str, Array]:
            u, log_q = _draws(self._accepted(table, ()), table)
            # Sobol points come in a pattern, which thinning would pick up.
            samples = np.random.default_rng(0).permutation(target.priors.from_normal(u))
            share = efficiency(target.log_density(u) - log_q)
            return {"samples": samples, "efficiency": np.array(share)}

        # The draws are cached too, so that the same fit never needs PyTorch again.
        key = cache.fingerprint(cache.code_fingerprint(), super().prepared(likelihood), table)
        kept = cache.remember(key, checked_draws)
        diagnostics = {"importance_efficiency": kept["efficiency"].item(), "converged": True}
        return Answer(kept["samples"], diagnostics, relies_on=frozenset({Exact.name}))

    def prepared(self, data: Data, /, batches: Iterable[Batch] = ()) -> Self:
        fresh, table = replace(super().prepared(data), flow=None), Likelihood.of(data).chronometers
        return replace(fresh, flow=fresh._accepted(table, list(batches)))

    def unchecked(self, data: Data, /) -> Flow:
        """The flow that this very budget gives, however poor, for studying its training."""
        self.require_reach(Likelihood.of(data))
        return self._trained(Likelihood.of(data).chronometers, (), effort=1)

    def estimates(
        self, batch: Batch, levels: tuple[float, ...], likelihood: Likelihood, mocks: MockProbes
    ) -> Estimates:
        flow = self.flow or self._accepted(batch.whole.table(0), [batch])
        return flow.estimates(batch, levels)

    def chunk_size(self, batch: Batch) -> int:
        return batch.chunk_size(1000)  # This takes about half a second.

    def _trained(self, table: Table, study: Sequence[Batch], effort: int) -> Flow:
        with one_thread():  # The last digits of the designs enter the key of the cache.
            encoder = (Summarised if self.compress else Raw).of(self.model, table, study)
        return Flow.trained(encoder, effort * self.simulations, effort * self.steps, self.seed)

    def _accepted(self, table: Table, study: Sequence[Batch]) -> Flow:
        """The least trained flow that the referee accepts.

        The first attempt knows nothing of the study, so that one flow serves most studies.
        """
        referee = Referee(self.model, table, study)
        for effort in _EFFORTS:
            if effort == 1:
                flow = self.flow or self._trained(table, (), effort)
            else:
                flow = self._trained(table, study, effort)
            samples = self.model.parameters.from_normal(_draws(flow, table)[0])
            error, complaint = referee.worst_error(flow, samples)
            if error <= 1:
                return flow
            if error > _LUCK * (_EFFORTS[-1] / effort) ** 0.5 and (effort > 1 or not study):
                break
        raise OutOfReach(f"after {effort * self.steps:,} steps {complaint}; use exact")


def _draws(flow: Flow, table: Table) -> tuple[Array, Array]:
    """The flow's deviates for one table and ln q, without any that describe no universe."""
    (u,), (log_q,) = flow.sample(Batch.of(table), _DRAWS)
    if np.isnan(u).any():
        raise OutOfReach("the table is unlike any that the flow was trained on; use exact")
    model = flow.encoder.model
    possible = np.isfinite(model.H(table.z[[table.z.argmax()]], model.parameters.from_normal(u)))
    return u[possible[:, 0]], log_q[possible[:, 0]]


def efficiency(log_weights: Array) -> float:
    """The effective share of the draws, if they were weighted by the true posterior."""
    weights = np.exp(log_weights - log_weights.max())
    weights = np.minimum(weights, np.quantile(weights, _HEAVIEST))
    return float(weights.mean() ** 2 / max((weights**2).mean(), np.finfo(float).tiny))
