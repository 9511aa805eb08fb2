"""The posterior by quadrature: the yardstick for the methods that approximate it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.estimators.fast.mixture import Mixture
from analysis.estimators.fast.quadrature import MAX_DIMENSIONS, Rule, converge
from analysis.estimators.parametric import Parametric
from analysis.likelihood.linear import Likelihood
from analysis.posterior import LEVELS, Estimates, Posterior, Summary
from analysis.tables.batch import Batch
from analysis.tables.table import Table

_SAMPLES = 20_000


@dataclass(frozen=True)
class Exact(Parametric):
    """Integrates the posterior of a model with up to three parameters besides H0.

    H = H0 E is linear in H0, so at fixed shape parameters H0 is Gaussian, with precision
    a = EᵀC⁻¹E and mean EᵀC⁻¹H / a. The posterior is a sum of these over quadrature nodes.

    Attributes:
        model: The cosmology and its priors.
        seed: Affects only the samples offered for plots and export, never a summary.
    """

    name = "exact"

    def __post_init__(self) -> None:
        if len(self.model.shape_names) > MAX_DIMENSIONS:
            raise InputError(f"exact takes at most {MAX_DIMENSIONS} parameters besides H0")

    def chunk_size(self, batch: Batch) -> int:
        return batch.chunk_size((8192, 256, 32)[len(self.model.shape_names) - 1])

    def fit_batch(self, batch: Batch, levels: tuple[float, ...] = LEVELS) -> Estimates:
        likelihood = Likelihood.of(self.model, batch)
        marginal = self._mixture(likelihood, self._rule(likelihood)).marginal(levels)
        return Estimates.of(levels, marginal.quantiles, marginal.sd)

    def fit(self, table: Table) -> Posterior:
        likelihood = Likelihood.of(self.model, Batch.of(table))
        rule = self._rule(likelihood)
        # The shape parameters' quantiles are read off the cells, so these must be small.
        rule = replace(rule, order=max(rule.order, (256, 128, 48)[rule.nodes.shape[1] - 1]))
        mixture = self._mixture(likelihood, rule)
        H0 = mixture.marginal(LEVELS)
        summaries = {"H0": Summary.of(H0.quantiles, H0.mean, H0.sd)}

        log_mass = mixture.log_height[0] - np.log(mixture.precision[0]) / 2 + _cut(mixture)[2]
        mass = np.exp(log_mass - log_mass.max())
        mass /= mass.sum()
        for axis, name in enumerate(self.model.shape_names):
            summaries[name] = _summarise_cells(rule.nodes[:, axis], rule.sides[:, axis], mass)

        diagnostics = {
            "log_evidence": float(H0.log_mass[0]) + table.noise.log_normalisation,
            "nodes": len(mass),
        }
        samples = self._sample(likelihood, rule, mass)
        return self._posterior(table, likelihood, samples, diagnostics, summaries=summaries)

    def _rule(self, likelihood: Likelihood) -> Rule:
        pilot = likelihood[:: max(1, len(likelihood.c) // 8)]

        def relative_height(nodes: Array) -> Array:
            peak = self._conditional(likelihood, nodes).log_peak
            top = peak.max(axis=1, keepdims=True)
            if not np.isfinite(top).all():
                raise InputError(f"{self.model}: E(z) is not real and positive within the priors")
            return (peak - top).max(axis=0)

        def measure(rule: Rule) -> tuple[Array, Array]:
            H0 = self._mixture(pilot, rule).marginal(LEVELS)
            values = np.column_stack([H0.quantiles, H0.sd, H0.log_mass])
            return values, np.column_stack([*[H0.sd] * (len(LEVELS) + 1), np.ones(len(pilot.c))])

        return converge(self.model.limits.T[1:], relative_height, measure)

    def _mixture(self, likelihood: Likelihood, rule: Rule) -> Mixture:
        conditional = self._conditional(likelihood, rule.nodes)
        return replace(conditional, log_height=conditional.log_height + rule.log_weights)

    def _conditional(self, likelihood: Likelihood, nodes: Array) -> Mixture:
        """exp(-χ²/2) times the prior, as a Gaussian in H0 at each node of shape parameters."""
        H0_prior = self.model.parameters["H0"]
        prior_height, prior_centre, prior_precision = H0_prior.gaussian
        a, b = likelihood.linear_terms(nodes)
        a, b = a + prior_precision, b + prior_precision * prior_centre
        centre = b / a
        log_height = (b * centre - likelihood.c[:, None] - prior_precision * prior_centre**2) / 2
        log_height += prior_height + self.model.log_prior(nodes)
        unphysical = np.isnan(centre)
        log_height[unphysical], centre[unphysical], a[unphysical] = -np.inf, 0.0, 1.0
        return Mixture(log_height, centre, a, H0_prior.bounds)

    def _sample(self, likelihood: Likelihood, rule: Rule, mass: Array) -> Array:
        rng = np.random.default_rng(self.seed)
        cells = np.searchsorted(np.cumsum(mass), (np.arange(_SAMPLES) + 0.5) / _SAMPLES)
        shape = rule.within(rng.permutation(cells), rng.random((_SAMPLES, rule.nodes.shape[1])))
        conditional = self._conditional(likelihood, shape)
        side, log_below, log_inside = _cut(conditional)
        deviate = ndtri_exp(np.logaddexp(log_below, log_inside + np.log(rng.random(_SAMPLES))))
        H0 = conditional.centre[0] + side * deviate / np.sqrt(conditional.precision[0])
        return np.column_stack([H0, shape])[np.isfinite(conditional.log_height[0])]


def _cut(mixture: Mixture) -> tuple[Array, Array, Array]:
    """The log of each component's mass below and inside the bounds, for the first table.

    A component is first mirrored (side = -1) if that puts the bounds in its lower tail,
    where floating point can resolve them.
    """
    ends = (np.array(mixture.bounds)[:, None] - mixture.centre) * np.sqrt(mixture.precision)
    side = np.where(ends.sum(axis=0) > 0, -1.0, 1.0)
    below, above = log_ndtr(np.sort(side * ends, axis=0))
    return side, below, above + np.log(-np.expm1(below - above))


def _summarise_cells(centres: Array, widths: Array, mass: Array) -> Summary:
    """A marginal distribution in which each cell spreads its mass evenly over its width."""
    mean = mass @ centres
    sd = np.sqrt(mass @ (centres - mean) ** 2)
    centres, widths, mass = (values[mass > 1e-14] for values in (centres, widths, mass))
    edges = np.concatenate([centres - widths / 2, centres + widths / 2])
    order = np.argsort(edges)
    density = np.cumsum(np.concatenate([mass / widths, -mass / widths])[order])
    cdf = np.append(0, np.cumsum(density[:-1] * np.diff(edges[order])))
    return Summary.of(np.interp(LEVELS, cdf, edges[order]), mean, sd)
