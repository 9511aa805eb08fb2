"""A comparison of models in words and tables."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from analysis.posterior import Summary
from analysis.report import quantities
from analysis.report.layers import PosteriorReport
from analysis.studies import comparison
from analysis.support.text import TextTable, cell

_CRITERIA = ("log_evidence", "log_evidence_error", "AIC", "BIC", "chi2")


class ComparisonReport(PosteriorReport, comparison.Comparison):
    """The result of `compare`."""

    command = "compare"

    @property
    def description(self) -> str:
        return (
            f"Each Δ is the model's value minus that of {self.baseline}. A higher evidence is "
            "better, as is a lower χ², AIC or BIC. The evidence depends on the priors' widths."
        )

    @property
    def conclusions(self) -> list[str]:
        lines = [f"The highest evidence is that of {self.best}."]
        lines += [] if self[self.baseline].measures_H0 else [quantities.NO_SCALE]
        if untested := [name for name, sigma in self.significance.items() if sigma is None]:
            lines.append(
                f"No significance is given for {', '.join(untested)}. Δχ² has one only if the two "
                "models are nested, so that one is a special case of the other, and have the same "
                "normal priors."
            )
        return lines

    def summary(self) -> TextTable:
        names = {name: name for name in self.results}
        return quantities.side_by_side(names, self._values, self._scores)

    def _computed(self, name: str) -> dict[str, Summary]:
        return {key: Summary.of_samples(draws) for key, draws in self[name].computed.items()}

    def _values(self, name: str) -> quantities.Cells:
        found = {**self[name].parameters, **self._computed(name)}
        return {quantities.heading(k, self[name].labels.get(k)): x for k, x in found.items()}

    def _scores(self, name: str) -> quantities.Cells:
        posterior, delta = self[name], self.differences[name]
        return {
            **quantities.chi2_by_part(posterior),
            "χ²": posterior.diagnostics["chi2"],
            "Degrees of freedom": posterior.diagnostics["dof"],
            "Δχ²": cell(delta.chi2, "+z.2f"),
            "Significance [σ]": cell(self.significance.get(name), "z.1f"),
            "ΔAIC": cell(delta.AIC, "+z.2f"),
            "ΔBIC": cell(delta.BIC, "+z.2f"),
            "Δ ln evidence": cell(delta.log_evidence, "+z.2f"),
            "Method": posterior.method,
        }

    def entry(self, label: str) -> dict[str, Any]:
        posterior, delta = self[label], self.differences[label]
        value, error = delta.log_evidence
        return {
            **{key: posterior.diagnostics[key] for key in _CRITERIA},
            "delta": delta._asdict() | {"log_evidence": value, "log_evidence_error": error},
            "significance": self.significance.get(label, 0.0),
            "fitted_by": posterior.method,
            "H0": None,
            **quantities.posterior_entry(posterior),
            "derived": {name: asdict(summary) for name, summary in self._computed(label).items()},
        }

    def overall(self) -> dict[str, Any]:
        return {"best": self.best, "baseline": self.baseline}


compare = ComparisonReport.returned_by(comparison.compare)
