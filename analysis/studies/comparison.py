"""Which model the data prefer: by evidence, AIC, BIC and the likelihood ratio."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import hypot
from typing import NamedTuple, cast

import numpy as np
from scipy.special import logsumexp

from analysis.arrays import Array
from analysis.errors import InputError, choose
from analysis.estimators.lineup import Lineup, methods
from analysis.likelihood.joint import Likelihood
from analysis.likelihood.releases import Probes
from analysis.models.builtin import FLAT_LCDM, find_model
from analysis.models.model import Model
from analysis.models.priors import PriorLike
from analysis.posterior import Measured, Posterior
from analysis.studies.findings import DifferentPriors, Finding, MethodWarning
from analysis.studies.judgement import as_sigma, fit_model, judge
from analysis.studies.result import Result
from analysis.studies.study_setup import Setup
from analysis.tables.table import Table

_NESTING_TRIALS = 3  # Draws of the smaller model that the larger one must be able to reproduce.
_COMPARED_REDSHIFTS = 20
_SAME_HISTORY = 1e-4  # Two histories are the same if ln H and Ωk differ by less than this.


class Difference(NamedTuple):
    """A model's criteria minus those of the baseline."""

    log_evidence: Measured
    AIC: float
    BIC: float
    chi2: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result[Posterior]):
    """A posterior for each model, by its name.

    Attributes:
        baseline: The name of the model against which the others are measured.
        significance: For each other model, by how many σ its χ² is better than the baseline's.
            It is negative for a special case of the baseline, and None if neither of the two
            models is a special case of the other.
    """

    baseline: str
    significance: Mapping[str, float | None]

    @property
    def best(self) -> str:
        """The model with the highest evidence."""
        return max(self.results, key=lambda name: self[name].diagnostics["log_evidence"])

    @property
    def differences(self) -> dict[str, Difference]:
        """Each model's `log_evidence`, `AIC`, `BIC` and `chi2`, minus those of the baseline."""
        base, found = self[self.baseline].diagnostics, {}
        for name, posterior in self.results.items():
            own = posterior.diagnostics
            error = hypot(own["log_evidence_error"], base["log_evidence_error"]) * (own is not base)
            evidence, *others = (own[key] - base[key] for key in Difference._fields)
            found[name] = Difference(Measured(evidence, error), *others)
        return found


def compare(
    table: Table | None = None,
    models: str | Iterable[str | Model] = "flat-lcdm,lcdm,wcdm,cpl",
    *,
    baseline: str | Model | None = None,
    probes: Probes = (),
    priors: Mapping[str, PriorLike] | None = None,
    seed: int = 0,
) -> Comparison:
    """Fit several models to the same data: exactly where that is possible, and else by EMCEE.

    Args:
        table: The chronometers. Leave it out to compare the models on the probes alone.
        models: A list or a comma list; each is a name, `FILE.py:NAME` or a `Model`.
        baseline: The one of them against which the others are measured. By default it is
            `flat-lcdm` if that is among them, and otherwise the first.
        probes: As for `fit`.
        priors: Replacements, each for every model or probe that has that parameter.
        seed: Fixes the chains.
    """
    listed = list(map(str.strip, models.split(",")) if isinstance(models, str) else models)
    chosen, priors = [find_model(model) for model in listed], priors or {}
    names = [model.name for model in chosen]
    if not names or len(set(names)) < len(names):
        raise InputError(f"give models with different names to compare, not {names}")
    baseline = baseline or (FLAT_LCDM.name if FLAT_LCDM.name in names else names[0])
    baseline = names[listed.index(baseline)] if baseline in listed else str(baseline)
    choose(dict.fromkeys(names), baseline, "baseline")
    own = [{k: v for k, v in priors.items() if k in model.all_priors} for model in chosen]
    # What no model has must belong to a probe, or be refused.
    of_probes = {k: v for k, v in priors.items() if not any(k in taken for taken in own)}
    lineup = methods("exact", model=chosen[0], priors=of_probes)
    data = Setup.of(table, lineup, probes, seed).likelihood
    cases = {m.name: (m.with_priors(taken), data) for m, taken in zip(chosen, own, strict=True)}
    return against_baseline(replace(fit_cases(cases, seed), settings={"seed": seed}), baseline)


def against_baseline(fits: Result[Posterior], baseline: str) -> Comparison:
    """Add each other model's significance, and findings on priors that are not the baseline's."""
    base, significance, findings = fits[baseline], {}, list(fits.findings)
    for name, posterior in fits.results.items():
        if name != baseline:
            significance[name] = _significance(posterior, base)
            findings += _different_priors(name, posterior, baseline, base)
    return Comparison.of(fits, findings=findings, baseline=baseline, significance=significance)


def _significance(own: Posterior, base: Posterior) -> float | None:
    """Δχ² between nested models as a number of σ, by Wilks' theorem (Wilks 1938).

    If the smaller model is true, Δχ² follows a χ² distribution with a degree of freedom for each
    extra parameter.
    """
    small, large = sorted((own, base), key=lambda posterior: len(posterior.priors))
    extra = len(large.priors) - len(small.priors)
    measured = [{k: str(p.priors[k]) for k in p.prior_chi2} for p in (own, base)]
    if not extra or measured[0] != measured[1] or not _is_nested(small, large):
        return None
    # AIC is -2 ln L plus twice the parameters, also where the errors depend on a parameter.
    gain = small.diagnostics["AIC"] - large.diagnostics["AIC"] + 2 * extra
    return as_sigma(max(0.0, gain), extra) * (1 if large is own else -1)


def _is_nested(small: Posterior, large: Posterior) -> bool:
    """Whether the larger model, within its priors, can reproduce histories of the smaller one.

    This is judged by what the models compute, since their parameters' names need not match.
    """
    from scipy.optimize import least_squares

    inner, outer = cast(Model, small.model), cast(Model, large.model)
    z = np.linspace(0, large.z_max, _COMPARED_REDSHIFTS)

    def point(model: Model, values: Mapping[str, float]) -> Array:
        """H0 is not among the values if nothing measures it, and any value will then do."""
        return np.array([values.get(k, p.ppf(np.array(0.5))) for k, p in model.parameters.items()])

    def history(model: Model, point: Array) -> Array:
        return np.append(np.log(model.H(z, point)), model.Ok0(point))

    def mismatch(point: Array, wanted: Array) -> Array:
        return np.nan_to_num(history(outer, point) - wanted, nan=1.0)

    # The best fit may lie on the edge of the model's condition, where a search would stall.
    start = point(outer, {name: summary.median for name, summary in large.parameters.items()})
    options = {"bounds": outer.parameters.bounds, "gtol": None}
    for draw in np.random.default_rng(0).choice(small.samples, _NESTING_TRIALS):
        wanted = history(inner, point(inner, dict(zip(small.parameters, draw, strict=True))))
        closest = least_squares(mismatch, start, args=(wanted,), x_scale="jac", **options)
        if np.abs(closest.fun).max() > _SAME_HISTORY:
            return False
    return True


def _different_priors(name: str, own: Posterior, baseline: str, base: Posterior) -> list[Finding]:
    """What different priors on shared parameters add to the model's Δ ln evidence.

    Let the model have the prior π and the baseline π′, and give both the common prior ππ′/N
    instead. The model's evidence is then multiplied by the mean of π′/N over its posterior, and
    the baseline's by the mean of π/N over its own. N cancels from the ratio, so no refit is needed.
    """
    pairs = {k: (prior, base.priors.get(k, prior)) for k, prior in own.priors.items()}
    pairs = {k: pair for k, pair in pairs.items() if str(pair[0]) != str(pair[1])}
    if not pairs:
        return []

    def log_mean(posterior: Posterior, side: int) -> float:
        density = sum(pair[side].logpdf(posterior.draws[k]) for k, pair in pairs.items())
        return float(logsumexp(density) - np.log(len(posterior.samples)))

    share = log_mean(base, 0) - log_mean(own, 1)
    return [DifferentPriors(name, baseline, pairs, share if np.isfinite(share) else np.nan)]


def fit_cases(cases: Mapping[str, tuple[Model, Likelihood]], seed: int) -> Result[Posterior]:
    """Fit and judge models that each have their own data. The result names those of the first."""
    estimators, posteriors, findings = {}, {}, list[Finding]()
    for label, (model, likelihood) in cases.items():
        try:
            estimator, posterior = fit_model(model, likelihood, seed)
        except InputError as error:
            raise type(error)(f"{label}: {error}") from error
        estimators[label], posteriors[label] = estimator, posterior
        findings += judge(label, estimator, likelihood, posterior)
        findings += [MethodWarning(label, text) for text in posterior.warnings]
    assumptions = {label: posterior.assumptions for label, posterior in posteriors.items()}
    (_, data), *_ = cases.values()
    return Result(data, Lineup(estimators), posteriors, findings, assumptions)
