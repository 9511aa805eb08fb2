"""The `exact` method, which chooses between quadrature and importance sampling."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from analysis.errors import InputError, OutOfReach
from analysis.estimators.estimates import Estimates
from analysis.estimators.exact.conditionals import Conditionals
from analysis.estimators.exact.draws import weighted_draws
from analysis.estimators.exact.quadrature import MAX_DIMENSIONS, converge, log_peaks, summed
from analysis.estimators.limits import near_limits
from analysis.estimators.parametric import Answer, Parametric
from analysis.estimators.sampling.importance import (
    SobolDraws,
    importance_sample,
    improving_draws,
)
from analysis.estimators.sampling.reweighting import covering, reweighted
from analysis.estimators.sampling.weights import WeightedDraws
from analysis.likelihood.dataset import MockProbes
from analysis.likelihood.joint import Likelihood
from analysis.likelihood.target import Target
from analysis.models.priors import Normal, Uniform
from analysis.posterior import LEVELS, Summary
from analysis.tables.batch import Batch

_STUDY_TOLERANCE = 0.015  # half of the 0.03σ that is promised for a table in a study
_PILOTS = 12  # the tables of a batch on which its quadrature must converge
_RIM_DEPTH = 9.0  # in ln p; a Gaussian has 1e-5 of its mass beyond that
_CHUNK_SIZES = (8192, 4096, 1024)  # tables in one piece of work, for 0, 1 and more parameters
_MOST_BATCH_DIMENSIONS = 2  # with more, reweighting takes fewer draws than quadrature takes nodes
_ELEMENTS_AT_ONCE = 2**16  # tables times nodes, in arrays that stay in the processor's cache
_DRAWS_PER_FIT = 2**15  # a single fit takes about as long as making this many shared draws
_MOST_SHARED_DRAWS = 2**18  # more would need gigabytes


@dataclass(frozen=True)
class Exact(Parametric):
    """Integrates the posterior and the evidence, and states its numerical error.

    It uses quadrature for chronometers alone with fixed errors, if H0 has a uniform or normal prior
    and E has at most three parameters and does not depend on H0. Everything else, and any fit
    whose quadrature fails, is done by importance sampling.

    Attributes:
        model: The cosmology and its priors.
        seed: Affects only the samples offered for plots and export, never a parameter's summary.
    """

    name = "exact"
    precedence = 0
    is_quick = True
    is_reference = True

    def _suits_quadrature(self, likelihood: Likelihood, dimensions: int) -> bool:
        """Whether the posterior is Gaussian in H0, with at most so many other parameters."""
        is_alone = not likelihood.probes and not likelihood.scales_errors
        is_simple = isinstance(self.model.parameters["H0"], Uniform | Normal)
        is_small = len(self.model.shape_names) <= dimensions
        return is_alone and is_simple and is_small and not self.model.uses_H0

    def answer(self, target: Target, likelihood: Likelihood) -> Answer:
        if self._suits_quadrature(likelihood, MAX_DIMENSIONS):
            with suppress(OutOfReach):
                return self._by_quadrature(target)
        return self._by_sampling(importance_sample(target))

    def answer_in_study(self, target: Target, index: int) -> Answer:
        if self._suits_quadrature(target.likelihood, MAX_DIMENSIONS):
            return self.answer(target, target.likelihood)
        return self._by_sampling(importance_sample(target, _STUDY_TOLERANCE))

    def _by_quadrature(self, target: Target) -> Answer:
        batch = Batch.of(target.likelihood.chronometers)
        conditionals = Conditionals.of(target.model, batch)
        rule, change = converge(conditionals)
        H0 = summed(rule, conditionals(rule.nodes))
        draws = weighted_draws(target, conditionals, rule, H0.log_mass.item())
        diagnostics = {
            "log_evidence": H0.log_mass.item() + target.log_normalisation,
            "log_evidence_error": abs(H0.log_mass.item() - draws.log_mass),
            "numerical_error": change,
            "nodes": len(rule.nodes),
        }
        summary = Summary.of(H0.quantiles(LEVELS), *H0.moments)
        return self._answer(target, draws, diagnostics, H0=summary)

    def _by_sampling(self, draws: SobolDraws) -> Answer:
        diagnostics = {
            "log_evidence": draws.log_mass + draws.target.log_normalisation,
            "log_evidence_error": draws.log_mass_error,
            "numerical_error": draws.error,
            "draws": len(draws.points),
        }
        return self._answer(draws.target, draws, diagnostics)._replace(target=draws.target)

    def _answer(
        self, target: Target, draws: WeightedDraws, diagnostics: dict[str, float], **better: Summary
    ) -> Answer:
        summaries = dict(zip(target.priors, draws.summaries, strict=True)) | better
        return Answer(draws.resampled(np.random.default_rng(self.seed)), diagnostics, summaries)

    def estimates(
        self, batch: Batch, levels: tuple[float, ...], likelihood: Likelihood, mocks: MockProbes
    ) -> Estimates:
        """All tables together, and then one at a time those for which that was not accurate."""
        found = Estimates.none(levels, len(batch))
        with suppress(InputError):
            if self._suits_quadrature(likelihood, _MOST_BATCH_DIMENSIONS):
                found = self._on_shared_nodes(batch, levels)
            elif len(batch) > 1 and not likelihood.scales_errors:
                found = self._on_shared_draws(batch, levels, likelihood, mocks)
        if not (left := found.declined).any():
            return found
        singly = super().estimates(batch[left], levels, likelihood, [*compress(mocks, left)])
        return found.replacing(left, singly)

    def _on_shared_nodes(self, batch: Batch, levels: tuple[float, ...]) -> Estimates:
        whole, parts = Conditionals.of(self.model, batch), []
        rule, _ = converge(replace(whole, batch=batch[:: 1 + len(batch) // _PILOTS]))
        step = max(_PILOTS, _ELEMENTS_AT_ONCE // len(rule.nodes))
        for start in range(0, len(batch), step):
            gaussians = replace(whole, batch=batch[start : start + step])(rule.nodes)
            H0 = summed(rule, gaussians)
            # The pilots chose the region, so another table's posterior may reach beyond it.
            at_rim = log_peaks(gaussians)[:, rule.rim].max(axis=1, initial=-np.inf)
            found = Estimates(levels, H0.quantiles(levels), H0.moments[1])
            parts.append(found.declining(~(at_rim < -_RIM_DEPTH)))
        return Estimates.join(parts)

    def _on_shared_draws(
        self, batch: Batch, levels: tuple[float, ...], likelihood: Likelihood, mocks: MockProbes
    ) -> Estimates:
        """More and better draws are made for as long as that is quicker than single fits."""
        found = Estimates.none(levels, len(batch))
        for draws in improving_draws(Target(self.model, covering(likelihood, batch, mocks))):
            left, count = found.declined, len(draws.points)
            more = _reweighted(draws, batch[left], levels, [*compress(mocks, left)])
            found = found.replacing(left, more)
            if found.declined.sum() * _DRAWS_PER_FIT < count or count >= _MOST_SHARED_DRAWS:
                break
        return found

    def chunk_size(self, batch: Batch) -> int:
        return batch.chunk_size(_CHUNK_SIZES[min(2, len(self.model.shape_names))])


@np.errstate(all="ignore")
def _reweighted(
    draws: SobolDraws, batch: Batch, levels: tuple[float, ...], mocks: MockProbes
) -> Estimates:
    """Each table's own data take the place of those that the `draws` were made for."""
    target, background = draws.target, draws.target.background(draws.points)
    varied = target.data_sets if mocks else target.data_sets[:1]
    log_weights = draws.log_weights + sum(data.deviance(background) for data in varied) / 2
    # Only a table's own fit can tell whether it is refused for a parameter such as r_d.
    near = near_limits(dict([*target.priors.items()][1:]), background)
    return reweighted(
        background, log_weights, batch, levels, mocks, tolerance=_STUDY_TOLERANCE, near_limits=near
    )
