"""One table, every method: which answer to quote, and whether it can be believed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from math import hypot
from typing import Any, NamedTuple

from analysis.errors import InputError, OutOfReach
from analysis.estimators.base import MAX_TABLES
from analysis.estimators.lineup import Methods
from analysis.likelihood.releases import Probes
from analysis.posterior import Posterior, Summary
from analysis.studies import answer
from analysis.studies.goodness import Goodness
from analysis.studies.result import Result
from analysis.studies.shared import Setup
from analysis.support.text import TextTable, cell
from analysis.tables.published import published
from analysis.tables.table import MIN_ROWS, Table

# A model before no model; among equals, the exact posterior before its approximations.
_PRECEDENCE = ("exact", "emcee", "maf", "gp", "gp-opt")
_QUICK = ("exact", "gp")
# Twice what EMCEE and the MAF aim for, so that their Monte Carlo error raises no alarm.
_AGREED_SHIFT, _AGREED_WIDTH = 0.1, 0.06


class Agreement(NamedTuple):
    """An approximation's H0 against the exact one: the `shift` of its median in σ, and the
    fraction by which its 68% `width` is larger."""

    shift: float
    width: float
    agrees: bool

    @classmethod
    def of(cls, found: Summary, exact: Summary) -> Agreement:
        shift, width = (found.median - exact.median) / exact.error, found.error / exact.error - 1
        return cls(shift, width, abs(shift) < _AGREED_SHIFT and abs(width) < _AGREED_WIDTH)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Result[Posterior]):
    """Each method's posterior for one table.

    Attributes:
        headline: The label of the result to quote.
        model_free: The label of the marginalised GP, if it was fitted.
        checks: How each approximation agrees with the exact posterior of the same model.
        goodness: How well the headline's curve describes the rows.
        before: H0 by the headline and the model-free method without the table's added rows.
        cautions: Those of the warnings that bear on the headline.
    """

    headline: str
    model_free: str | None
    checks: Mapping[str, Agreement]
    goodness: Goodness
    before: Mapping[str, Summary]
    cautions: tuple[str, ...]
    setup: Setup

    description = "Posterior medians with 68% intervals; H0 is in km/s/Mpc."
    probe_role = "Fitted together with"

    def tension(self, label: str) -> dict[str, float]:
        """How many σ that result lies from Planck and from SH0ES, by its error on their side."""
        return tension(self[label].H0)

    def summary(self) -> TextTable:
        return answer.parameters(self, list(answer.ranked(self)))

    def grid(self) -> TextTable:
        table = self.summary()
        return replace(table, notes=[*table.notes, *answer.notes(self), *answer.cautions(self)])

    def __repr__(self) -> str:
        return answer.text(self)

    def _repr_html_(self) -> str:
        return answer.html(self)

    def entry(self, label: str) -> dict[str, Any]:
        posterior = self[label]
        derived = {name: asdict(summary) for name, summary in posterior.derived.items()}
        entry = posterior_entry(posterior) | {
            "derived": {"q0": None, "z_t": None} | derived,
            "transition_probability": posterior.transition_probability,
            "tension": self.tension(label),
        }
        if label in self.checks:
            entry["against_exact"] = self.checks[label]._asdict()
        if label in self.before:
            entry["H0_before"] = asdict(self.before[label])
        return entry

    def overall(self) -> dict[str, Any]:
        headline = {"method": self.headline, "model_free": self.model_free}
        return {
            "headline": headline | {"cautions": list(self.cautions)},
            "goodness": self.goodness.as_dict(),
        }


def tension(H0: Summary) -> dict[str, float]:
    found = {}
    for name, (value, error) in published()["anchors"].items():
        facing = H0.q84 if value > H0.median else H0.q16
        found[name] = abs(value - H0.median) / hypot(facing - H0.median, error)
    return found


def posterior_entry(posterior: Posterior) -> dict[str, Any]:
    return {name: asdict(summary) for name, summary in posterior.parameters.items()} | {
        "diagnostics": dict(posterior.diagnostics),
        "best_fit": dict(posterior.best_fit),
        "probe_chi2": dict(posterior.probe_chi2),
        "at_prior": ", ".join(posterior.at_prior),
    }


def fit(table: Table, methods: Methods = "all", *, probes: Probes = (), seed: int = 0) -> Fit:
    """Estimate H0 from a table.

    Args:
        table: From `load`, or `Table(z, H, sigma)`.
        methods: Names such as `"exact,gp"`; the result of `methods`; or estimators, alone,
            in a list or in a dictionary of labels.
        probes: BAO and supernovae to fit with it: names such as `"desi-dr2,pantheon-plus"`, or
            a list of names and of what `read_bao` and `read_supernovae` return.
        seed: For methods that are given by name. An estimator carries its own.
    """
    return _assess(Setup.of(table, methods, probes, seed))


def fit_in_stages(
    table: Table, methods: Methods = "all", *, probes: Probes = (), seed: int = 0
) -> Iterator[Fit]:
    """`fit`, preceded by its headline and model-free answer alone if those come sooner."""
    setup = Setup.of(table, methods, probes, seed)
    names = {label: estimator.name for label, estimator in setup.lineup.estimators.items()}
    quick = [label for label, name in names.items() if name in _QUICK]
    if _headline(names) in quick and len(quick) < len(names):
        with suppress(OutOfReach):  # the whole fit tells of it
            first = _assess(setup.only(quick, optional=setup.lineup.optional))
            if first.headline == _headline(names):
                yield first
    yield _assess(setup)


def as_setup(table: Table, methods: Methods | Fit, probes: Probes, seed: int) -> Setup:
    """For a larger study, which may go on from an earlier fit of the same table."""
    if not isinstance(methods, Fit):
        return Setup.of(table, methods, probes, seed)
    if methods.table is not table or probes:
        raise InputError("a study that goes on from a fit takes that fit's own table and probes")
    return methods.setup.only(methods.results, optional=True)


def require_count(count: int, at_least: int = 2) -> None:
    if not at_least <= count <= MAX_TABLES:
        shown = f"{count:,}" if count < 10**15 else f"about 1e{len(str(count)) - 1}"
        raise InputError(f"a study takes {at_least} to {MAX_TABLES:,} tables, not {shown}")


def _headline(names: Mapping[str, str]) -> str:
    ranks = {name: rank for rank, name in enumerate(_PRECEDENCE)}
    return min(names, key=lambda label: ranks.get(names[label], len(ranks)))


def _assess(setup: Setup) -> Fit:
    table, lineup = setup.likelihood.table, setup.lineup
    posteriors, warnings = lineup.answers(setup.posterior)
    headline = _headline({label: p.method for label, p in posteriors.items()})
    model_free = next((label for label, p in posteriors.items() if p.method == "gp"), None)
    exact = {p.assumptions: p.H0 for p in posteriors.values() if p.method == "exact"}
    checks = {
        label: Agreement.of(p.H0, exact[p.assumptions])
        for label, p in posteriors.items()
        if p.method != "exact" and p.assumptions in exact
    }
    goodness = Goodness.of(table, posteriors[headline])
    cautions = [f"{headline}: {text}" for text in posteriors[headline].warnings]
    cautions += _cautions(goodness, already_poor=any("χ²" in text for text in cautions))
    warnings += [f"{label}: {text}" for label, p in posteriors.items() for text in p.warnings]
    warnings += [
        f"{label} disagrees with the exact posterior, by {check.shift:+.2f}σ in H0 and "
        f"{check.width:+.0%} in its error; quote the exact one"
        for label, check in checks.items()
        if not check.agrees
    ]
    before = {}
    if MIN_ROWS <= (~table.added).sum() < len(table):
        for label in dict.fromkeys([headline, model_free or headline]):
            try:
                before[label] = setup.posterior(lineup.estimators[label], before=True).H0
            except InputError as error:
                warnings.append(f"{label} has no answer without the added rows: {error}")
    return Fit(
        table,
        lineup,
        posteriors,
        list(dict.fromkeys(warnings + cautions)),
        probes=setup.likelihood.probes,
        headline=headline,
        model_free=model_free,
        checks=checks,
        goodness=goodness,
        before=before,
        cautions=tuple(cautions),
        setup=setup,
    )


def _cautions(goodness: Goodness, already_poor: bool) -> list[str]:
    cautions, outlying = [], goodness.outlying
    if goodness.poor and not already_poor:
        cautions.append(
            f"the fit is poor: the chronometers have χ² = {goodness.chi2:.1f} for "
            f"{goodness.dof:.0f} degrees of freedom (p = {goodness.p_high:.1g})"
        )
    if outlying.any():
        pulls = ", ".join(f"{cell(pull, '+.1f')}σ" for pull in goodness.pulls[outlying])
        rows = goodness.table.describe_rows(outlying)
        cautions.append(f"check {rows}: {pulls} from what the other rows predict")
    return cautions
