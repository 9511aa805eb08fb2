"""The posterior from a masked autoregressive flow, trained on simulations alone."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from analysis.errors import InputError
from analysis.estimators.fast.maf.encoders import Compressed, Encoder, Raw
from analysis.estimators.fast.maf.flow import Flow
from analysis.estimators.fast.sobol import smooth_quantiles
from analysis.estimators.parametric import Answer, Parametric
from analysis.likelihood.joint import Data, Likelihood, Target
from analysis.posterior import LEVELS, Estimates, Summary
from analysis.tables.batch import Batch

_DRAWS, _BATCH_DRAWS = 2**14, 2**8


@dataclass(frozen=True)
class MAF(Parametric):
    """One flow, trained for a table's redshifts and errors, serves its subsets and mocks too.

    Attributes:
        model: The cosmology and its priors.
        seed: Fixes the simulations and the training.
        simulations: The number of simulated tables to train on.
        steps: The number of optimiser steps.
        compress: Give the flow a least-squares summary. If false it gets the raw vector of H,
            and so cannot fit subsets.
        flow: Set by `prepared`; without it, a flow is trained for the table at hand.
    """

    simulations: int = 400_000
    steps: int = 1200
    compress: bool = True
    flow: Flow | None = field(default=None, repr=False)
    name = "maf"
    max_tables = 200_000

    def __post_init__(self) -> None:
        if self.simulations < 200 or self.steps < 20:
            raise InputError("the flow needs at least 200 simulations and 20 steps")

    def chunk_size(self, batch: Batch) -> int:
        return batch.chunk_size(500)

    def prepared(self, data: Data, /, batches: Iterable[Batch] = ()) -> MAF:
        table = Likelihood.of(data).table
        encoder: Encoder = Raw(self.model, table)
        with threadpool_limits(1):  # the last digits of the designs enter the cache key
            if self.compress:
                encoder = Compressed.around(self.model, table).widened(batches)
            flow = Flow.trained(encoder, self.simulations, self.steps, self.seed)
        return replace(self, flow=flow)

    def fit_batch(self, batch: Batch, levels: tuple[float, ...] = LEVELS) -> Estimates:
        if self.flow is None:
            return self.prepared(batch.whole.table(0), [batch]).fit_batch(batch, levels)
        deviates, _ = self.flow.sample(batch, _BATCH_DRAWS)
        to_H0 = self.model.parameters["H0"].from_normal
        quantiles = to_H0(smooth_quantiles(deviates[..., 0], levels))
        return Estimates(levels, quantiles, to_H0(deviates[..., 0]).std(axis=1))

    def answer(self, target: Target, likelihood: Likelihood) -> Answer:
        """The flow's own draws. The likelihood only checks them; it never reweights the result."""
        if self.flow is None:
            return self.prepared(likelihood).answer(target, likelihood)
        batch = Batch.of(likelihood.table)
        (deviates,), (log_density,) = self.flow.sample(batch, _DRAWS)
        samples = self.model.parameters.from_normal(deviates)
        chi2 = target.chi2(samples)
        weights = softmax(-(chi2 + np.vecdot(deviates, deviates)) / 2 - log_density)
        H0 = Summary.of_samples(samples[:, 0])
        low, median, high = np.quantile(
            samples[:, 0], (0.16, 0.5, 0.84), weights=weights, method="inverted_cdf"
        )
        shift, width = float(H0.median - median), float(H0.error / max((high - low) / 2, 1e-12))
        efficiency = float(1 / (weights @ weights) / _DRAWS)
        passed = abs(shift) < 0.1 * H0.error and abs(width - 1) < 0.1 and efficiency > 0.1
        diagnostics = {
            "importance_efficiency": efficiency,
            "median_offset": shift,
            "width_ratio": width,
            "converged": passed,
        }
        return Answer(samples, diagnostics)
