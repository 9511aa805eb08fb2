"""One table, every method: which answer to quote, and whether it can be believed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from math import hypot
from typing import NamedTuple

import numpy as np

from analysis.errors import InputError, OutOfReach
from analysis.estimators.base import MAX_TABLES, Estimator
from analysis.estimators.lineup import Methods
from analysis.likelihood.chronometers import NAME
from analysis.likelihood.joint import Likelihood
from analysis.likelihood.releases import Probes
from analysis.models.priors import Normal
from analysis.posterior import Posterior, Summary
from analysis.studies.findings import Disagreement, NoAnswerBefore, Outliers
from analysis.studies.goodness import Goodness
from analysis.studies.result import Result
from analysis.studies.study_setup import Setup
from analysis.tables.published import published
from analysis.tables.table import MIN_ROWS, Table

# An approximation agrees with the exact posterior if its median is within this many σ, and its
# width within this fraction. Both leave room for the Monte Carlo error that EMCEE aims for.
_AGREED_SHIFT, _AGREED_WIDTH = 0.1, 0.06
_LOCAL = 0.03  # A row below this redshift is a direct measurement of H0, and no chronometer.
_SAME_RESULT = 2  # Versions of a published result have errors within this factor of each other.


class Agreement(NamedTuple):
    """How an approximation compares with the exact posterior, in H0 or else its first parameter.

    Attributes:
        shift: The difference of the medians, in σ.
        width: The fraction by which its 68% interval is wider.
        agrees: Whether both are small.
        independent: Whether it could have disagreed. It could not if it was accepted only because
            it agrees, and it tests less if both methods use the same emulator.
    """

    shift: float
    width: float
    agrees: bool
    independent: bool

    @classmethod
    def of(cls, approximation: Posterior, reference: Posterior) -> Agreement:
        (_, found), (_, exact) = leading_quantity(approximation), leading_quantity(reference)
        shift, width = (found.median - exact.median) / exact.error, found.error / exact.error - 1
        agrees = abs(shift) < _AGREED_SHIFT and abs(width) < _AGREED_WIDTH
        shared = approximation.relies_on & {reference.method, *reference.relies_on}
        return cls(shift, width, agrees, not shared)


def leading_quantity(posterior: Posterior) -> tuple[str, Summary]:
    """H0 if it is measured, and otherwise the first quantity that is."""
    return next(iter((posterior.parameters or posterior.derived).items()))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Result[Posterior]):
    """Each method's posterior for one set of data.

    Attributes:
        headline: The label of the result to quote.
        model_free: The label of the marginalised GP, if it was fitted.
        checks: How each approximation agrees with the exact posterior of the same model.
        goodness: How well the headline's curve describes the chronometers, if there are any.
        before: H0 by the headline and the model-free method without the table's added rows.
        setup: The fits that were made, for a larger study that goes on from this one.
    """

    headline: str
    model_free: str | None
    checks: Mapping[str, Agreement]
    goodness: Goodness | None
    before: Mapping[str, Summary]
    setup: Setup

    @property
    def ranked(self) -> dict[str, Posterior]:
        """The results, with the headline first and its checks last."""
        order = sorted(self.results, key=lambda k: (k != self.headline, k in self.checks))
        return {label: self[label] for label in order}

    def tension(self, label: str) -> dict[str, float]:
        """How many σ that result lies from Planck and from SH0ES, by its error on their side.

        A value that is part of the fit is left out, since the result is not independent of it.
        """
        posterior = self[label]
        found = tension(posterior.H0) if posterior.measures_H0 else {}
        return {k: x for k, x in found.items() if not _includes(self.likelihood, posterior, k)}


def _includes(likelihood: Likelihood, posterior: Posterior, source: str) -> bool:
    """Whether a published H0 is in a fit: as a probe, a row, or a prior on H0 or on M."""
    given = [(k, p.mean, p.sd) for k, p in posterior.priors.items() if isinstance(p, Normal)]
    given += [(name, value, 0.0) for name, value in likelihood.priors.fixed.items()]
    if (table := likelihood.table) is not None:
        given += [("H0", table.H[i], table.sigma[i]) for i in np.flatnonzero(table.z < _LOCAL)]
    results = {k: x for k, x in published()["results"][source].items() if k in ("H0", "M")}
    return any(source in probe.includes for probe in likelihood.probes) or any(
        abs(value - results[k][0]) < hypot(error, results[k][1])
        and error < _SAME_RESULT * results[k][1]
        for k, value, error in given
        if k in results
    )


def tension(H0: Summary) -> dict[str, float]:
    found = {}
    for name, (value, error) in published()["anchors"].items():
        facing = H0.q84 if value > H0.median else H0.q16
        found[name] = abs(value - H0.median) / hypot(facing - H0.median, error)
    return found


def fit(
    table: Table | None = None, methods: Methods = "all", *, probes: Probes = (), seed: int = 0
) -> Fit:
    """Estimate H0 from a table of chronometers, from other probes, or from both.

    Args:
        table: From `load`, or `Table(z, H, sigma)`. Leave it out to fit the probes alone.
        methods: Names such as `"exact,gp"`; the result of `methods`; or estimators, alone,
            in a list or in a dictionary of labels.
        probes: Other data to fit: names such as `"desi-dr2,cmb"`, or a list of names and of
            data sets, such as `probe`, `read_bao` and `read_supernovae` return.
        seed: For methods that are given by name. An estimator carries its own.
    """
    return _assess(Setup.of(table, methods, probes, seed))


def fit_in_stages(
    table: Table | None, methods: Methods = "all", *, probes: Probes = (), seed: int = 0
) -> Iterator[Fit]:
    """`fit`, preceded by its headline and model-free answer alone if those come sooner."""
    setup = Setup.of(table, methods, probes, seed)
    estimators = setup.lineup.estimators
    quick = [label for label, estimator in estimators.items() if estimator.is_quick]
    if (expected := _headline(estimators)) in quick and len(quick) < len(estimators):
        with suppress(OutOfReach):  # The whole fit will report the refusal.
            first = _assess(setup.only(quick, optional=setup.lineup.optional))
            if first.headline == expected:
                yield first
    yield _assess(setup)


def as_setup(table: Table, methods: Methods | Fit, probes: Probes, seed: int) -> Setup:
    """The setup of a larger study, which may go on from an earlier fit of the same table."""
    if not isinstance(methods, Fit):
        return Setup.of(table, methods, probes, seed)
    if methods.likelihood.table is not table or probes:
        raise InputError("a study that goes on from a fit takes that fit's own table and probes")
    return methods.setup.only(methods.results, optional=True)


def require_table(table: Table | None) -> Table:
    if table is None:
        raise InputError(
            "this study varies the rows of a table of chronometers, so it needs one, such as "
            "cc-latest; only fit and compare take probes alone"
        )
    return table


def require_count(count: int, at_least: int = 2) -> None:
    if not at_least <= count <= MAX_TABLES:
        shown = f"{count:,}" if count < 10**15 else f"about 1e{len(str(count)) - 1}"
        raise InputError(f"a study takes {at_least} to {MAX_TABLES:,} tables, not {shown}")


def _headline(estimators: Mapping[str, Estimator]) -> str:
    return min(estimators, key=lambda label: estimators[label].precedence)


def _assess(setup: Setup) -> Fit:
    result = setup.study(setup.posterior)
    table, posteriors, found = setup.likelihood.table, result.results, list(result.findings)
    estimators = {label: setup.lineup.estimators[label] for label in posteriors}
    headline = _headline(estimators)
    free = (k for k, e in estimators.items() if e.is_model_free and not e.understates_error)
    model_free = next(free, None)
    exact = {p.assumptions: p for k, p in posteriors.items() if estimators[k].is_reference}
    checks = {
        label: Agreement.of(p, exact[p.assumptions])
        for label, p in posteriors.items()
        if not estimators[label].is_reference and p.assumptions in exact
    }
    found += [Disagreement(k, c.shift, c.width) for k, c in checks.items() if not c.agrees]
    goodness, before = None, {}
    if table is not None:
        outliers = (f for f in found if isinstance(f, Outliers) and f.label == headline)
        rows = [row for finding in outliers if finding.data_set == NAME for row in finding.rows]
        goodness = Goodness.of(setup.likelihood, posteriors[headline])
        goodness = replace(goodness, outlying=np.isin(table.rows, rows))
    if table is not None and MIN_ROWS <= (~table.added).sum() < len(table):
        for label in dict.fromkeys([headline, model_free or headline]):
            try:
                before[label] = setup.posterior(estimators[label], before=True).H0
            except InputError as reason:
                found.append(NoAnswerBefore(label, reason))
    return Fit.of(
        result,
        findings=found,
        headline=headline,
        model_free=model_free,
        checks=checks,
        goodness=goodness,
        before=before,
        setup=setup,
    )
