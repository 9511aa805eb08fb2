"""Forecasts and the studies of subsets and mocks, in words and tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from analysis.report.layers import PosteriorReport
from analysis.report.printable import Report, finite
from analysis.studies import accuracy, forecasting, leave_out, sensitivity
from analysis.studies.mocks import RECIPES
from analysis.support.text import TextTable, cell

# The heading and the format of each score of a `Recovery`, by its name in JSON.
SCORE_COLUMNS = {
    "mean": ("Mean", ".2f"),
    "bias": ("Bias", "+z.2f"),
    "sd": ("Scatter", ".2f"),
    "rms_error": ("Rms error", ".2f"),
    "quoted_error": ("Error bar", ".2f"),
    "coverage68": ("68% coverage", ".1%"),
    "coverage95": ("95% coverage", ".1%"),
    "log_score": ("Log score", ".2f"),
}
_KEPT_WHOLE = "Only the chronometers are resampled. Every fit also includes the whole of"


def with_declined(
    header: list[str], rows: Sequence[list[Any]], counts: list[int], joined: Sequence[str] = ()
) -> TextTable:
    """A table with one more column, for the tables that had no answer, if there were any."""
    if any(counts):
        header, rows = [*header, "No fit"], [[*r, n] for r, n in zip(rows, counts, strict=True)]
    return TextTable(header, rows, joined=joined)


class ForecastReport(PosteriorReport, forecasting.Forecast):
    """The result of `forecast`."""

    command = "forecast"
    probe_role = "The forecast includes today's data from"

    @property
    def description(self) -> str:
        given, (low, high) = self.settings, self.settings["z_range"]
        return (
            f"Expected errors (half the 16-84% range; H0 in km/s/Mpc) with {given['count']:,} new "
            f"points of {100 * given['precision']:g}% error each, spread evenly from z = {low:g} "
            f"to {high:g}, if H0 = {given['true_H0']:.2f}."
        ) + f" They are averaged in {forecasting.BINS} rows." * (given["count"] > forecasting.BINS)

    def summary(self) -> TextTable:
        rows = [
            [label, *(cell(s.error, "#.3g") for s in p.parameters.values())]
            for label, p in self.results.items()
        ]
        names = self[forecasting.WITHOUT].parameters
        return TextTable(["Errors", *(f"σ({name})" for name in names)], rows)

    def entry(self, label: str) -> dict[str, Any]:
        return {"errors": {name: s.error for name, s in self[label].parameters.items()}}

    def overall(self) -> dict[str, Any]:
        return {"error": self.error}


class SensitivityReport(Report[sensitivity.Spread], sensitivity.Sensitivity):
    """The result of `mrsa`."""

    command = "mrsa"
    probe_role = _KEPT_WHOLE

    @property
    def description(self) -> str:
        keep, of, region = (self.settings[key] for key in ("keep", "of", "region"))
        rows = f"{keep} of {of} rows" + ("" if region == "all" else f" at {region} redshift")
        if self.table.systematics and self.table.systematics.scale == "fitted":
            rows += ", with the systematics as they were scaled for the full table"
        return f"H0 in km/s/Mpc from {len(self.subsets):,} subsets, each keeping {rows}."

    @property
    def conclusions(self) -> list[str]:
        ranges = [f"{s.ranges[1]:.2f} ({k})" for k, s in self.results.items() if len(s.values)]
        text = f"The central 95% of the subsets span {', '.join(ranges)} km/s/Mpc."
        return [text] if ranges else []

    def summary(self) -> TextTable:
        levels = [f"{percent}%" for percent in sensitivity.PERCENTILES]
        header = ["Method", "Full table", "Mode", *levels, "95% range"]
        rows = [
            [label, s.full, s.mode, *s.percentiles.values(), s.ranges[1]]
            for label, s in self.results.items()
        ]
        return with_declined(header, rows, [s.declined for s in self.results.values()], levels[1:])

    def entry(self, label: str) -> dict[str, Any]:
        spread = self[label]
        return {
            "count": len(spread.values),
            "declined": spread.declined,
            "full": spread.full,
            "mode": spread.mode,
            "percentiles": {str(percent): value for percent, value in spread.percentiles.items()},
        }


class InfluenceReport(Report[leave_out.Shifts], leave_out.Influence):
    """The result of `influence`."""

    command = "influence"
    description = "H0 without these rows minus H0 with all rows, in km/s/Mpc."
    probe_role = _KEPT_WHOLE

    @property
    def conclusions(self) -> list[str]:
        found: dict[str, list[str]] = {}
        for label in self.results:
            for name, shift in self.largest(label, 1).items():
                found.setdefault(name, []).append(f"{cell(shift, '+.2f')} ({label})")
        return [
            f"H0 moves most without {self.settings['by'] or 'row'} {name} "
            f"(z = {self._redshifts(name)}): by {', '.join(shifts)}."
            for name, shifts in found.items()
        ]

    def _redshifts(self, name: str) -> str:
        z = self.table.z[self.groups[name]]
        return "–".join(dict.fromkeys([f"{z.min():g}", f"{z.max():g}"]))

    def summary(self) -> TextTable:
        columns = [self.shifts(label) for label in self.results]
        rows = [
            [name, self._redshifts(name), *(cell(c[name], "+z.2f") or "no fit" for c in columns)]
            for name in self.groups
        ]
        return TextTable([self.settings["by"] or "Row", "z", *self.results], rows)

    def records(self) -> list[dict[str, Any]]:
        """One record for each row or group, with each method's shift under its label."""
        records, by = [], self.settings["by"]
        for index, (name, rows) in enumerate(self.groups.items()):
            z = self.table.z[rows].tolist()
            group = {by: name, "z_min": min(z), "z_max": max(z)}
            shifts = {label: found.shift[index].item() for label, found in self.results.items()}
            records.append((group if by else {"Row": int(name), "z": z[0]}) | finite(shifts))
        return records

    def entry(self, label: str) -> dict[str, Any]:
        answer = self[label]
        return {"full": answer.full, "shift": answer.shift.tolist(), "declined": answer.declined}

    def overall(self) -> dict[str, Any]:
        return {"left_out": list(self.groups)}


class AccuracyReport(Report[accuracy.Recovery], accuracy.Accuracy):
    """The result of `simulate`."""

    command = "simulate"

    @property
    def description(self) -> str:
        return (
            f"H0 in km/s/Mpc from {len(self.mocks):,} mocks, with Monte Carlo errors. The truth is "
            f"{self.truth.name} with H0 = {self.truth.H0:.2f}; "
            f"the mocks use {RECIPES[self.settings['recipe']]}."
        ) + " Their noise follows the fitted error_scale." * self.likelihood.scales_errors

    @property
    def probe_role(self) -> str:
        if self.settings["real_probes"]:
            return "The bias and the coverage are conditional on the real measurements of"
        return "Besides the chronometers, each mock simulates"

    @property
    def conclusions(self) -> list[str]:
        failures = [
            f"{label} is overconfident if the truth is {self.truth.name}: its 68% interval holds "
            f"H0 in {r.coverage(68).value:.0%} of mocks, and its 95% interval in "
            f"{r.coverage(95).value:.0%}. {self._remedy(label)}."
            for label, r in self.results.items()
            if r.overconfident
        ]
        return failures or ["No method's intervals miss the true H0 significantly too often."]

    def _remedy(self, label: str) -> str:
        if self.lineup.estimators[label].understates_error:
            return "That is a known fault of this method, so do not quote it"
        sound = [k for k, r in self.results.items() if len(r.values) and not r.overconfident]
        instead = f"quote {' or '.join(sound)} instead, or " if sound else ""
        error = self[label].rms_error.value
        return f"Unless you can rule that history out, {instead}widen its error to {error:.2g}"

    def scores(self, *names: str) -> TextTable:
        """A table of those scores alone."""
        rows = [
            [label, *(cell(found.score(name), SCORE_COLUMNS[name][1]) for name in names)]
            for label, found in self.results.items()
        ]
        header = ["Method", *(SCORE_COLUMNS[name][0] for name in names)]
        declined = [found.declined for found in self.results.values()]
        return with_declined(header, rows, declined, [SCORE_COLUMNS["coverage95"][0]])

    def summary(self) -> TextTable:
        return self.scores("bias", "sd", "rms_error", "coverage68", "coverage95", "log_score")

    def entry(self, label: str) -> dict[str, Any]:
        answer = self[label]
        found = {name: answer.score(name) for name in SCORE_COLUMNS}
        return {name: measured.value for name, measured in found.items()} | {
            "count": len(answer.values),
            "declined": answer.declined,
            "errors": {name: measured.error for name, measured in found.items()},
        }


forecast = ForecastReport.returned_by(forecasting.forecast)
mrsa = SensitivityReport.returned_by(sensitivity.mrsa)
influence = InfluenceReport.returned_by(leave_out.influence)
simulate = AccuracyReport.returned_by(accuracy.simulate)
