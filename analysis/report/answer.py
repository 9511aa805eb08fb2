"""A fit in words and tables: the value to quote, then what qualifies it, then the checks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from html import escape
from typing import Any

from analysis.report import quantities
from analysis.report.layers import Layer, PosteriorReport, in_words
from analysis.report.sentences import p_value, sentence
from analysis.studies import fitting
from analysis.support.text import TextTable, cell, wrapped
from analysis.tables.advice import advice
from analysis.tables.table import Table

_UNDERSTATES = "This method understates its error"
_NEARLY_ALL = 0.995  # A larger share of the draws would be printed as 100%.
_STYLE = (
    "<style>.h0-answer{font-size:clamp(1em,5vw,1.6em);font-weight:bold;margin:.5em 0 0}"
    ".h0-caution{border-left:4px solid #d55e00;padding-left:.7em}</style>"
)


class FitReport(PosteriorReport, fitting.Fit):
    """The result of `fit`. Its text has two parts, so that the command can print the `opening`
    as soon as the quick methods have answered."""

    command = "fit"
    description = "Posterior medians with 68% intervals; H0 is in km/s/Mpc."

    def __repr__(self) -> str:
        warnings = (wrapped(warning, "Warning: ") for warning in self.lesser_warnings)
        return "\n".join([self.opening(), self.closing(), *warnings])

    def opening(self) -> str:
        """For a terminal: the answer, the cautions, and the parameters behind the answer."""
        answer, *context = self._statements()
        cautions = [wrapped(text, "Caution: ") for text in self._all_cautions]
        return "\n".join([answer, *cautions, *map(wrapped, context), "", repr(self.parameters())])

    def closing(self) -> str:
        """For a terminal: the other methods and the notes."""
        tables = [f"{table!r}\n" for table in self.other_methods()]
        return "\n".join(["", *tables, *map(wrapped, [*self.conclusions, *self.provenance()])])

    def opening_html(self) -> str:
        answer, *context = map(escape, self._statements())
        cautions = map(escape, self._all_cautions)
        lines = [f'<p class="h0-caution"><b>Caution:</b> {text}</p>' for text in cautions]
        lines += [f"<p>{line}</p>" for line in context]
        return f'{_STYLE}<p class="h0-answer">{answer}</p>{"".join(lines)}'

    def _repr_html_(self) -> str:
        tables = [table.html() for table in (self.parameters(), *self.other_methods())]
        warnings = [f"Warning: {warning}" for warning in self.lesser_warnings]
        notes = [f"<p>{escape(x)}</p>" for x in (*self.conclusions, *self.provenance(), *warnings)]
        return "".join([self.opening_html(), *tables, *notes])

    def _statements(self) -> Iterator[str]:
        """The value to quote, then sentences on what it assumes and how it compares."""
        headline, table = self[self.headline], self.likelihood.table
        measured = {**headline.parameters, **headline.derived}
        shown = [
            k for k in (*headline.parameters, *headline.computed) if k not in headline.at_prior
        ]
        shown = ["H0"] if headline.measures_H0 else shown
        yield ", ".join(quantities.equation(k, measured[k]) for k in shown) or "Nothing is measured"
        if not headline.measures_H0:
            yield quantities.NO_SCALE
        model = headline.model
        setting = f"In {in_words(model.name)}" if model else "With no model"
        method = f"{self._method(self.headline)}; median and 68% interval"
        yield f"{setting}, from {self.data_name} ({method}){self._tension(self.headline)}."
        for label in self._leading[1:]:
            found = quantities.equation(*fitting.leading_quantity(self[label]))
            yield f"With no model, {found} ({self._method(label)}){self._tension(label)}."
        if table is not None:
            yield _error_treatment(table)
            for label, before in self.before.items():
                moved = f"from {cell(before)} to {cell(self[label].H0)}"
                yield f"Adding {table.describe_rows(table.added)} moved H0 {moved} ({label})."

    @property
    def data_name(self) -> str:
        """All that the headline rests on: the table, added rows, probes and given values."""
        table, posterior = self.likelihood.table, self[self.headline]
        names = [] if table is None else [table.name]
        if table is not None and (added := table.added.sum()):
            names.append("1 added row" if added == 1 else f"{added} added rows")
        names += [probe.name for probe in self.likelihood.probes]
        names += [f"a prior on {name}" for name in posterior.prior_chi2]
        # A value of zero, as for Ok0 and epsilon, only says that a parameter plays no part.
        fixed = self.likelihood.priors.fixed | (posterior.model.fixed if posterior.model else {})
        return " + ".join([*names, *(f"{k} fixed at {x:g}" for k, x in fixed.items() if x)])

    def _method(self, label: str) -> str:
        """The label, followed by the geometry if the fit has distances."""
        background = self[label].background
        if background is None or not self.likelihood.probes:
            return label
        text = f"{label}; {'curved' if background['Ok0'].any() else 'flat'} space"
        has_duality = self.likelihood.priors.fixed.get("epsilon") == 0
        return f"{text} and distance duality" if has_duality else text

    def _tension(self, label: str) -> str:
        distances = [f"{x:.1f}σ from {name}" for name, x in self.tension(label).items()]
        return f": {', '.join(distances)}" if distances else ""

    @property
    def cautions(self) -> list[str]:
        """Those of the warnings that bear on the value to quote."""
        found = (f for f in self.findings if f.label == self.headline and not self._is_routine(f))
        return [f"{finding.label}: {sentence(finding)}" for finding in found]

    @property
    def _all_cautions(self) -> list[str]:
        """With the doubts that the table itself and the choice of method raise."""
        table = self.likelihood.table
        texts = self.cautions + ([] if table is None else advice(table))
        if self.lineup.estimators[self.headline].understates_error:
            texts.append(f"{_UNDERSTATES}, so do not quote {self.headline} alone")
        return [f"{text.rstrip('.')}." for text in texts]

    @property
    def lesser_warnings(self) -> list[str]:
        return [f"{text}." for text in self.warnings if text not in self.cautions]

    @property
    def conclusions(self) -> list[str]:
        if (found := self.goodness) is None:
            return []
        verdict = "are fitted poorly" if found.poor else "are fitted well"
        verdict = "scatter less than their errors predict" if found.too_good else verdict
        scaled = " once their errors are scaled" if self.likelihood.scales_errors else ""
        return [
            f"The chronometers {verdict}{scaled}: χ² = {found.chi2:.1f} for {found.dof:.0f} "
            f"degrees of freedom, {p_value(found.p_high)}."
        ]

    @property
    def _leading(self) -> list[str]:
        return list(dict.fromkeys([self.headline, self.model_free or self.headline]))

    def parameters(self, labels: Sequence[str] = ()) -> TextTable:
        """A column for each result, with its parameters, derived quantities and goodness of fit.

        By default the columns are the headline and the model-free result.
        """
        shown = {label: self[label] for label in labels or self._leading}
        remarks = [f"{label}: {remark}." for label in shown for remark in self._remarks(label)]
        return replace(quantities.in_full(shown), notes=remarks)

    def _remarks(self, label: str) -> Iterator[str]:
        posterior = self[label]
        if posterior.model and posterior.best_fit and label not in self.checks:
            point = ", ".join(
                f"{name} = {cell(value, f'.{posterior.parameters[name].decimals}f')}"
                for name, value in posterior.best_fit.items()
            )
            yield f"χ², AIC and BIC are taken at the best fit, {point}"
        if error := posterior.diagnostics.get("numerical_error"):
            yield f"the numerical error of the integration is about {error:.1g}σ"
        if posterior.at_prior:
            yield f"the data leave these at their priors: {', '.join(posterior.at_prior)}"
        for name in posterior.derived:
            if (share := posterior.share_with(name)) < _NEARLY_ALL:
                yield f"{name} is summarised over the {share:.0%} of the draws that have one"

    def other_methods(self) -> Iterator[TextTable]:
        """The results that do not lead: other models in full, and the rest in a line each."""
        rows, others = [], []
        for label, posterior in self.ranked.items():
            name, value = fitting.leading_quantity(posterior)
            if check := self.checks.get(label):
                verdict = "Agrees with" if check.agrees else "DISAGREES with"
                shift, width = cell(check.shift, "+z.2f"), cell(check.width, "+z.0%")
                offsets = f"median {shift}σ, width {width}"
                role = "an independent check" if check.independent else "not an independent check"
                rows.append([label, value, f"{verdict} exact ({offsets}); {role}"])
            elif label not in self._leading and self.lineup.estimators[label].understates_error:
                rows.append([label, value, _UNDERSTATES])
            elif label not in self._leading:
                others.append(label)
        if others:
            yield self.parameters(others)
        if rows:
            yield TextTable(["Method", name, "Role"], rows)

    @property
    def layers(self) -> dict[str, Layer]:
        found = super().layers
        return {k: found[k]._replace(repeats=k in self.checks) for k in self.ranked}

    @property
    def residuals(self) -> list[dict[str, Any]]:
        return self.goodness.records() if self.goodness else []

    def summary(self) -> TextTable:
        return self.parameters(list(self.ranked))

    def entry(self, label: str) -> dict[str, Any]:
        posterior = self[label]
        derived = {name: asdict(summary) for name, summary in posterior.derived.items()}
        entry = quantities.posterior_entry(posterior) | {
            "derived": {"q0": None, "z_t": None} | derived,
            "transition_probability": posterior.transition_probability,
            "tension": {"Planck": None, "SH0ES": None} | self.tension(label),
        }
        if label in self.checks:
            entry["against_exact"] = self.checks[label]._asdict()
        if label in self.before:
            entry["H0_before"] = asdict(self.before[label])
        return entry

    def overall(self) -> dict[str, Any]:
        headline = {"method": self.headline, "model_free": self.model_free}
        return {
            "headline": headline | {"cautions": self.cautions},
            "goodness": self.goodness and self.goodness.as_dict(),
        }


def _error_treatment(table: Table) -> str:
    if table.systematics:
        rows = f"{table.systematics.rows.sum()} of {len(table)} rows"
        return f"The errors include shared systematics (Moresco et al. 2020) on {rows}."
    if table.correlation is not None:
        return "The errors follow the table's covariance; no shared systematics were added to it."
    return "Shared systematics are not included. To add them, set systematics to moresco2020."


fit = FitReport.returned_by(fitting.fit)
