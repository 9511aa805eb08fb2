"""A fit in words and tables: the value to quote, then what qualifies it, then the checks.

The `opening` needs only the quick methods, so it can be shown while the others run.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape
from typing import TYPE_CHECKING

from analysis.posterior import Measured, Posterior
from analysis.support.latex import symbol_of
from analysis.support.text import Number, Symbol, TextTable, cell, wrapped
from analysis.tables.advice import advice
from analysis.tables.table import Table

if TYPE_CHECKING:
    from analysis.studies.fitting import Fit

_UNITS = {"H0": ["km/s/Mpc", r"km\,s$^{-1}$\,Mpc$^{-1}$"], "rd": ["Mpc"], "age": ["Gyr"]}
_TITLES = {"flat-lcdm": "flat ΛCDM", "lcdm": "curved ΛCDM", "wcdm": "wCDM", "cpl": "CPL"}
_CRITERIA = {"chi2": "χ²", "dof": "Degrees of freedom", "AIC": "AIC", "BIC": "BIC"}
_ROUNDING = 1e-8  # in a slope from finite differences
_OVERCONFIDENT = "fixes its hyperparameters as the paper does, which understates the error"
_STYLE = (
    "<style>.h0-answer{font-size:clamp(1em,5vw,1.6em);font-weight:bold;margin:.5em 0 0}"
    ".h0-caution{border-left:4px solid #d55e00;padding-left:.7em}</style>"
)


def opening(fit: Fit) -> str:
    """For a terminal: the answer, cautions, and the parameters behind it."""
    first, *others = statements(fit)
    lines = [first, *map(wrapped, others), *(wrapped(text, "Caution: ") for text in cautions(fit))]
    return "\n".join([*lines, "", repr(parameters(fit))])


def closing(fit: Fit, earlier: Fit | None = None) -> str:
    """The other methods and the notes, with any cautions that the `earlier` stage lacked."""
    new = [text for text in cautions(fit) if earlier and text not in cautions(earlier)]
    tables = [f"{table!r}\n" for table in further(fit)]
    lines = [
        *tables,
        *map(wrapped, notes(fit)),
        *(wrapped(text, "Caution: ") for text in new),
    ]
    return "\n".join(["", *lines])


def text(fit: Fit) -> str:
    warnings = (wrapped(warning, "Warning: ") for warning in lesser_warnings(fit))
    return "\n".join([opening(fit), closing(fit), *warnings])


def summary_html(fit: Fit) -> str:
    first, *others = map(escape, statements(fit))
    lines = [f'<p class="h0-answer">{first}</p>', *(f"<p>{line}</p>" for line in others)]
    lines += [f'<p class="h0-caution"><b>Caution:</b> {escape(c)}</p>' for c in cautions(fit)]
    return _STYLE + "".join(lines)


def html(fit: Fit) -> str:
    tables = [table.html() for table in (parameters(fit), *further(fit))]
    lines = [*notes(fit), *(f"Warning: {warning}" for warning in lesser_warnings(fit))]
    return "".join([summary_html(fit), *tables, *(f"<p>{escape(line)}</p>" for line in lines)])


def statements(fit: Fit) -> Iterator[str]:
    """The value to quote, then sentences on what it assumes and how it compares."""
    headline = fit[fit.headline]
    yield f"H0 = {cell(headline.H0)} km/s/Mpc"
    model = headline.model
    setting = f"In {_TITLES.get(model.name, model.name)}" if model else "With no cosmological model"
    data = " + ".join([fit.table.name, *(probe.name for probe in fit.probes)])
    method = f"{fit.headline}; median and 68%"
    yield f"{setting}, from {data} ({method}): {_tension(fit, fit.headline)}"
    if fit.model_free and fit.model_free != fit.headline:
        found = f"H0 = {cell(fit[fit.model_free].H0)} ({fit.model_free})"
        yield f"With no model, {found}: {_tension(fit, fit.model_free)}"
    yield _error_treatment(fit.table)
    added = fit.table.describe_rows(fit.table.added)
    for label, before in fit.before.items():
        yield f"Adding {added} moved H0 from {cell(before)} to {cell(fit[label].H0)} ({label})."


def _tension(fit: Fit, label: str) -> str:
    return ", ".join(f"{x:.1f}σ from {name}" for name, x in fit.tension(label).items()) + "."


def _error_treatment(table: Table) -> str:
    if table.systematics:
        rows = f"{table.systematics.rows.sum()} of {len(table)} rows"
        return f"The errors include shared systematics (Moresco et al. 2020) on {rows}."
    if table.correlation is not None:
        return "The errors follow the table's covariance; no shared systematics were added to it."
    return "Shared systematics are not included: to add them, use systematics moresco2020."


def cautions(fit: Fit) -> list[str]:
    """What should be settled before the value is quoted."""
    overconfident = [f"{fit.headline} {_OVERCONFIDENT}"] * (fit[fit.headline].method == "gp-opt")
    return [f"{text.rstrip('.')}." for text in (*advice(fit.table), *fit.cautions, *overconfident)]


def goodness(fit: Fit) -> str:
    found = fit.goodness
    verdict = "are fitted poorly" if found.poor else "are fitted well"
    verdict = "scatter less than their errors say" if found.too_good else verdict
    return (
        f"The chronometers {verdict}: χ² = {found.chi2:.1f} for {found.dof:.0f} degrees of "
        f"freedom; p = {found.p_high:.3f} of a larger χ² and {found.p_low:.3f} of a smaller."
    )


def notes(fit: Fit) -> list[str]:
    return [goodness(fit), *fit.provenance()]


def agreement(fit: Fit) -> list[str]:
    agreeing = [label for label, check in fit.checks.items() if check.agrees]
    return [f"The exact posterior is confirmed by {' and '.join(agreeing)}."] * bool(agreeing)


def lesser_warnings(fit: Fit) -> list[str]:
    return [f"{text.rstrip('.')}." for text in fit.warnings if text not in fit.cautions]


def ranked(fit: Fit) -> dict[str, Posterior]:
    """The headline first and its checks last."""
    order = sorted(fit.results, key=lambda label: (label != fit.headline, label in fit.checks))
    return {label: fit[label] for label in order}


def _leading(fit: Fit) -> list[str]:
    return list(dict.fromkeys([fit.headline, fit.model_free or fit.headline]))


def parameters(fit: Fit, labels: Sequence[str] = ()) -> TextTable:
    """A column for each result, with its parameters, derived quantities and goodness of fit.
    By default, for the headline and the model-free result."""
    posteriors = {label: fit[label] for label in labels or _leading(fit)}
    rows = []
    for part in (_free, _derived, _scores):
        columns = [part(posterior) for posterior in posteriors.values()]
        names = dict.fromkeys(name for column in columns for name in column)
        rows += [[name, *(column.get(name) for column in columns)] for name in names]
    remarks = [remark for label in posteriors for remark in _remarks(fit, label)]
    return TextTable(["Quantity", *posteriors], rows, notes=remarks)


def _heading(name: str, label: str | None = None) -> Symbol:
    text, latex = name, f"${label or symbol_of(name)}$"
    if name in _UNITS:
        text, latex = f"{text} [{_UNITS[name][0]}]", f"{latex} [{_UNITS[name][-1]}]"
    return Symbol(text, latex)


def _free(posterior: Posterior) -> dict[str, object]:
    return {_heading(k, posterior.labels.get(k)): x for k, x in posterior.parameters.items()}


def _derived(posterior: Posterior) -> dict[str, object]:
    """One that the model fixes, as Rh = ct fixes q0, has no error but that of rounding."""
    return {
        _heading(name): found if found.error > _ROUNDING else found.median
        for name, found in posterior.derived.items()
        if name not in posterior.parameters
    }


def _scores(posterior: Posterior) -> dict[str, object]:
    found = posterior.diagnostics
    scores: dict[str, object] = {}
    if len(posterior.probe_chi2) > 1:
        scores |= {f"χ², {name}": chi2 for name, chi2 in posterior.probe_chi2.items()}
    scores |= {heading: found[key] for key, heading in _CRITERIA.items() if key in found}
    if "log_evidence" in found:
        evidence, error = found["log_evidence"], found.get("log_evidence_error", 0)
        scores["ln evidence"] = cell(
            Measured(evidence, error) if error > 0.005 else evidence, ".2f"
        )
    return scores


def _remarks(fit: Fit, label: str) -> Iterator[str]:
    posterior = fit[label]
    if posterior.model and posterior.best_fit and label not in fit.checks:
        point = ", ".join(
            f"{name} = {Number(value, spec=f'.{posterior.parameters[name].decimals}f')}"
            for name, value in posterior.best_fit.items()
        )
        yield f"{label}: χ², AIC and BIC are at the best fit, {point}."
    if posterior.at_prior:
        yield f"{label}: left at the prior, and not measured here: {', '.join(posterior.at_prior)}."
    if (chance := posterior.transition_probability) < 0.995:
        yield f"{label}: the onset of acceleration, z_t, exists in {chance:.0%} of the draws."


def further(fit: Fit) -> Iterator[TextTable]:
    """The results that do not lead: other models in full, the rest in a line each."""
    rows, others = [], []
    for label, posterior in ranked(fit).items():
        if check := fit.checks.get(label):
            verdict = "agrees with" if check.agrees else "DISAGREES with"
            offsets = f"median {cell(check.shift, '+z.2f')}σ, width {cell(check.width, '+z.0%')}"
            rows.append([label, posterior.H0, f"A check, which {verdict} exact: {offsets}"])
        elif label not in _leading(fit) and posterior.method == "gp-opt":
            rows.append([label, posterior.H0, "The paper's GP, which understates its error"])
        elif label not in _leading(fit):
            others.append(label)
    if others:
        yield parameters(fit, others)
    if rows:
        yield TextTable(["Method", "H0", "Role"], rows)
