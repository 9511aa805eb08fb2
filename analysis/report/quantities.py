"""The parameters, derived quantities and scores of posteriors, as a table and as JSON."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from analysis.posterior import Measured, Posterior, Summary
from analysis.studies.goodness import Goodness
from analysis.support.latex import symbol_of
from analysis.support.text import Symbol, TextTable, cell

_UNITS = {
    "H0": ["km/s/Mpc", r"km\,s$^{-1}$\,Mpc$^{-1}$"],
    "rd": ["Mpc"],
    "hrd": ["Mpc"],
    "age": ["Gyr"],
}
_CRITERIA = {"chi2": "χ²", "dof": "Degrees of freedom", "AIC": "AIC", "BIC": "BIC"}
_ROUNDING = 1e-8  # The error that finite differences leave in a slope.

NO_SCALE = (
    "H0 is not measured, because nothing in this fit sets the scale. To measure it, add "
    "chronometers, cmb or sh0es, or combine BAO with bbn."
)

Cells = Mapping[str, object]  # Part of one column of a table, keyed by the rows' headings.


def side_by_side(columns: Mapping[str, Any], *parts: Callable[[Any], Cells]) -> TextTable:
    """A column for each label. Each of the `parts` turns a column's value into a block of rows."""
    rows = []
    for part in parts:
        cells = list(map(part, columns.values()))
        headings = _merged([list(column) for column in cells])
        rows += [[heading, *(column.get(heading) for column in cells)] for heading in headings]
    return TextTable(["Quantity", *columns], rows)


def _merged(lists: list[list[str]]) -> list[str]:
    """Every item once, with each new one placed before the next item that was already there."""
    merged: list[str] = []
    for items in lists:
        place = len(merged)
        for item in reversed(items):
            if item not in merged:
                merged.insert(place, item)
            place = merged.index(item)
    return merged


def heading(name: str, label: str | None = None) -> Symbol:
    """A quantity's name with its unit, in text and in LaTeX."""
    text, latex = name, f"${symbol_of(name, label)}$"
    if name in _UNITS:
        text, latex = f"{text} [{_UNITS[name][0]}]", f"{latex} [{_UNITS[name][-1]}]"
    return Symbol(text, latex)


def equation(name: str, summary: Summary) -> str:
    return f"{name} = {cell(summary)} {_UNITS.get(name, [''])[0]}".rstrip()


def parameters(posterior: Posterior) -> Cells:
    return {heading(k, posterior.labels.get(k)): x for k, x in posterior.parameters.items()}


def value_of(found: Summary) -> Summary | float:
    """A quantity that the model fixes, as Rh = ct fixes q0, is shown without an error."""
    return found if found.error > _ROUNDING else found.median


def derived(posterior: Posterior) -> Cells:
    own = posterior.parameters
    return {heading(k): value_of(x) for k, x in posterior.derived.items() if k not in own}


def chi2_by_part(posterior: Posterior) -> Cells:
    priors = {f"prior on {name}": chi2 for name, chi2 in posterior.prior_chi2.items()}
    parts = {**posterior.probe_chi2, **priors}
    return {f"χ², {name}": chi2 for name, chi2 in parts.items()} if len(parts) > 1 else {}


def criteria(posterior: Posterior) -> Cells:
    found = posterior.diagnostics
    cells: dict[str, object] = {text: found[key] for key, text in _CRITERIA.items() if key in found}
    if "log_evidence" in found:
        evidence = Measured(found["log_evidence"], found.get("log_evidence_error", 0))
        cells["ln evidence"] = cell(evidence, ".2f")
    return cells


def in_full(posteriors: Mapping[str, Posterior]) -> TextTable:
    """A column for each posterior, with all of its quantities and its goodness of fit."""
    return side_by_side(posteriors, parameters, derived, chi2_by_part, criteria)


def posterior_entry(posterior: Posterior) -> dict[str, Any]:
    return {name: asdict(summary) for name, summary in posterior.parameters.items()} | {
        "diagnostics": dict(posterior.diagnostics),
        "best_fit": dict(posterior.best_fit),
        "probe_chi2": dict(posterior.probe_chi2),
        "prior_chi2": dict(posterior.prior_chi2),
        "at_prior": ", ".join(posterior.at_prior),
    }


def surveys(goodness: Goodness) -> TextTable:
    """χ² of each survey's rows, what is expected of it, and the chance of a smaller one."""
    rows = [[name, s.chi2, s.dof, s.p_low] for name, s in goodness.by_survey.items()]
    formats = {"Expected": ".1f", "Chance of less": ".1%"}
    return TextTable(["Survey", "χ²", *formats], rows, formats=formats)
