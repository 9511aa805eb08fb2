"""The posterior from a masked autoregressive flow, trained on simulations alone.

Draw parameters θ from the prior, simulate a table y from them, and adjust a density q(θ | y) to
minimise L = -⟨ln q(θ | y)⟩. The minimum is the posterior. The flow models x, which is θ shifted
and scaled to order one, and sees y through a `context`; `fast.maf.encoders` defines both.

PyTorch takes seconds to import, so it is loaded only to train or to sample.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from threadpoolctl import threadpool_limits

from analysis.arrays import Array
from analysis.errors import InputError, OutOfReach
from analysis.estimators.estimates import Estimates
from analysis.estimators.fast.maf.encoders import Compressed, Encoder, Raw
from analysis.estimators.fast.maf.examples import ContextStatistics, Examples
from analysis.estimators.fast.maf.referee import Referee, Verdict
from analysis.estimators.parametric import Answer, Parametric
from analysis.likelihood.joint import Data, Likelihood, Target
from analysis.likelihood.probe import Probe
from analysis.posterior import LEVELS
from analysis.support import cache
from analysis.tables.batch import Batch

if TYPE_CHECKING:
    from nflows import flows
    from torch import Tensor

MAX_PARAMETERS = 5  # besides H0; the context grows as the square of their number
_LAYERS, _WIDTH = 4, 24  # three layers missed the curved model's width by 3%
_DRAWS, _BATCH_DRAWS = 2**14, 2**8  # for one table, and for each table of a study
_EFFORTS = (1, 2, 5)  # multiples of the budget, tried in turn
_SIMULATED_AT_ONCE = 4096  # their arrays stay in the processor's cache


def simulate(encoder: Encoder, count: int, rng: np.random.Generator) -> Examples:
    """Pairs (θ, y). Each θ is used twice with opposite noise, which steadies the loss."""
    parts = []
    for group in np.array_split(np.arange(count // 2), 1 + count // _SIMULATED_AT_ONCE):
        deviates = encoder.proposal.draw(len(group), rng).repeat(2, axis=0)
        tables = encoder.simulate(deviates, rng)
        weights = encoder.proposal.weights(deviates, tables.centre)
        parts.append(Examples.of(deviates, tables, weights))
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def network(parameters: int, features: int) -> flows.Flow:
    """q(x | context): layers xᵢ = μᵢ + sᵢ uᵢ, where μᵢ and sᵢ see the context and earlier x."""
    from nflows import flows, transforms
    from torch import nn

    from analysis.estimators.fast.maf.sampling import EvenNormal

    layers = []
    for _ in range(_LAYERS):
        layer = transforms.MaskedAffineAutoregressiveTransform(
            parameters, _WIDTH, _WIDTH, 1, use_residual_blocks=False, activation=nn.SiLU()
        )
        # A layer's first coordinate sees nothing, not even the context, so they take turns.
        # H0 starts last, because given the other parameters it is nearly Gaussian.
        layers += [transforms.ReversePermutation(parameters), layer]
    embedding = nn.Sequential(
        nn.Linear(features, 2 * _WIDTH), nn.SiLU(), nn.Linear(2 * _WIDTH, _WIDTH)
    )
    return flows.Flow(transforms.CompositeTransform(layers), EvenNormal([parameters]), embedding)


def loss(q: flows.Flow, x: Tensor, context: Tensor, weights: Tensor) -> Tensor:
    """L = -⟨ln q(x | context)⟩, where `weights` restore the prior."""
    return -(weights * q.log_prob(x, context)).mean()


@dataclass(frozen=True, eq=False)
class Flow:
    """A trained network with the `encoder` that feeds it. Its answers are unchecked.

    Attributes:
        history: Rows of step, training loss and held-out loss.
    """

    encoder: Encoder
    weights: dict[str, Array]
    history: Array
    context_statistics: ContextStatistics

    @classmethod
    def trained(cls, encoder: Encoder, simulations: int, steps: int, seed: int) -> Flow:
        def train() -> dict[str, Array]:
            examples = simulate(encoder, simulations, np.random.default_rng(seed))
            from analysis.estimators.fast.maf.optimiser import minimise

            return minimise(loss, network, examples, steps, seed)

        key = cache.fingerprint(cache.code_fingerprint(), encoder, simulations, steps, seed)
        arrays = cache.remember(key, train)
        statistics = ContextStatistics(*map(arrays.pop, ContextStatistics._fields))
        return cls(encoder, arrays, arrays.pop("history"), statistics)

    def sample(self, batch: Batch, count: int) -> tuple[Array, Array]:
        """Deviates (tables, count, parameters) and ln q; NaN for a table unlike the simulations."""
        from analysis.estimators.fast.maf.sampling import draw

        tables, statistics = self.encoder.encode(batch), self.context_statistics
        context = statistics.standardise(tables.context)
        x, log_q = draw(network, self.weights, context, tables.centre.shape[1], count)
        x[~(self.encoder.covers(batch) & statistics.cover(tables.context))] = np.nan
        return tables.deviates(x), log_q

    def estimates(self, batch: Batch, levels: tuple[float, ...] = LEVELS) -> Estimates:
        from analysis.estimators.fast.maf.sampling import smooth_estimates

        deviates, _ = self.sample(batch, _BATCH_DRAWS)
        return smooth_estimates(deviates[..., 0], self.encoder.model.parameters["H0"], levels)


@dataclass(frozen=True)
class MAF(Parametric):
    """One flow, trained for a table's redshifts and errors, serves its subsets and mocks too.

    The samples are the flow's own; the likelihood never reweights them. They are checked against
    a method that uses no flow. One that fails is trained again on two and then five times the
    budget, and if that fails too, or could not close the gap, the estimator declines.

    Attributes:
        model: The cosmology and its priors.
        seed: Fixes the simulations and the training.
        simulations: The number of simulated tables to train on at first.
        steps: The number of optimiser steps at first.
        compress: Give the flow a least-squares summary. If false it gets the raw vector of H,
            and so cannot fit subsets.
        flow: Set by `prepared`; without it, a flow is trained for the table at hand.
    """

    simulations: int = 400_000
    steps: int = 1400
    compress: bool = True
    flow: Flow | None = field(default=None, repr=False)
    name = "maf"
    max_tables = 200_000

    def __post_init__(self) -> None:
        if self.simulations < 200 or self.steps < 20:
            raise InputError("the flow needs at least 200 simulations and 20 steps")

    def answer(self, target: Target, likelihood: Likelihood) -> Answer:
        def compute() -> dict[str, Array]:
            _, verdict = self._checked(likelihood, ())
            return {"samples": verdict.samples, **verdict.diagnostics}

        self._require_reach(likelihood.probes)
        # The draws are kept too, so that the same fit never needs PyTorch again.
        known = super().prepared(likelihood)
        key = cache.fingerprint(cache.code_fingerprint(), known, likelihood.table)
        kept = cache.remember(key, compute)
        return Answer(kept.pop("samples"), {name: value.item() for name, value in kept.items()})

    def prepared(self, data: Data, /, batches: Iterable[Batch] = ()) -> Self:
        likelihood = Likelihood.of(data)
        self._require_reach(likelihood.probes)
        fresh = replace(super().prepared(likelihood), flow=None)
        return replace(fresh, flow=fresh._checked(likelihood, list(batches))[0])

    def unchecked(self, data: Data, /) -> Flow:
        """The flow that this very budget gives, however poor: for studying its training."""
        likelihood = Likelihood.of(data)
        self._require_reach(likelihood.probes)
        return Flow.trained(self._encoder(likelihood, ()), self.simulations, self.steps, self.seed)

    def fit_batch(
        self, batch: Batch, levels: tuple[float, ...] = LEVELS, probes: tuple[Probe, ...] = ()
    ) -> Estimates:
        self._require_reach(probes)
        flow = self.flow or self._checked(Likelihood(batch.whole.table(0)), [batch])[0]
        return self.refusing_edges(flow.estimates(batch, tuple({*levels, *LEVELS}))).at(levels)

    def chunk_size(self, batch: Batch) -> int:
        return batch.chunk_size(1000)  # about half a second

    def _require_reach(self, probes: tuple[Probe, ...]) -> None:
        if probes:
            raise OutOfReach("it simulates chronometers only; use exact or emcee with other probes")
        if self.model.is_slow:
            raise OutOfReach("it needs a model that takes arrays of parameters; use emcee")
        if len(self.model.shape_names) > MAX_PARAMETERS:
            raise OutOfReach(f"it takes at most {MAX_PARAMETERS} parameters besides H0; use emcee")

    def _encoder(self, likelihood: Likelihood, batches: Sequence[Batch]) -> Encoder:
        with threadpool_limits(1):  # the last digits of the designs enter the cache key
            return (Compressed if self.compress else Raw).of(self.model, likelihood.table, batches)

    def _checked(self, likelihood: Likelihood, batches: Sequence[Batch]) -> tuple[Flow, Verdict]:
        """The least trained flow that agrees with the referee."""
        referee = Referee.of(self.model, self.seed, likelihood, batches)

        def judge(flow: Flow) -> Verdict:
            return referee.judge(*flow.sample(Batch.of(likelihood.table), _DRAWS), flow.estimates)

        if self.flow and (verdict := judge(self.flow)).passed:
            return self.flow, verdict
        encoder = self._encoder(likelihood, batches)
        for effort in _EFFORTS:
            flow = Flow.trained(encoder, effort * self.simulations, effort * self.steps, self.seed)
            verdict = judge(flow)
            if verdict.passed:
                return flow, verdict
            if verdict.is_hopeless(_EFFORTS[-1] / effort):
                break
        steps = effort * self.steps
        raise OutOfReach(f"after {steps:,} steps {verdict.complaint}; use {referee.name}")
