"""The result of `run`: every model against every combination of data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from analysis.errors import InputError, choose
from analysis.report import quantities
from analysis.report.layers import SavedPosterior, in_words
from analysis.report.printable import as_records
from analysis.report.reopened import Saved, Stored, changes, summaries
from analysis.support.latex import escape
from analysis.support.text import Symbol, TextTable

_DIFFERENCES = (
    "Medians with 68% intervals. Each Δ is the model's value minus that of {} for the same data. A "
    "higher evidence Z is better, as is a lower χ², AIC or BIC. Z depends on the priors' widths."
)
_BLANKS = (
    "The significance follows from Δχ². A dash means that the two models are not nested, or have "
    "different normal priors. H0 is left out where nothing sets the scale."
)


class Row(dict[str, SavedPosterior]):
    """The posteriors of one combination, by the names of their models."""

    def __missing__(self, name: str) -> SavedPosterior:
        fitted = ", ".join(self) or "none"
        raise InputError(f"there is no fit of {name!r}; these data have {fitted}")


class Overlay(NamedTuple):
    """What the figures of one model show.

    Attributes:
        model: Its name.
        fits: Its fit to each combination that is shown, by label; None where that failed.
        panels: The quantities in its corner plot.
    """

    model: str
    fits: Sequence[tuple[str, Saved | None]]
    panels: Sequence[str]


class Overview(Stored):
    """Index it by a combination's label and then by a model's name, as in `result["CC"]["cpl"]`.

    Its `files` are the input and the numbers, by their paths in the output folder.
    """

    @property
    def models(self) -> list[str]:
        return list(next(iter(self.settings["results"].values())))

    def _entries(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        for label, row in self.settings["results"].items():
            yield from ((label, name, entry) for name, entry in row.items())

    @cached_property
    def fits(self) -> dict[tuple[str, str], Saved]:
        """The files of each fit that succeeded, by its label and its model."""
        folders: dict[str, dict[str, bytes]] = {}
        for path, content in self.files.items():
            folder, _, name = path.rpartition("/")
            folders.setdefault(folder, {})[name] = content
        cells = ((label, name, e["folder"]) for label, name, e in self._entries() if "folder" in e)
        return {(label, name): Saved("compare", folders[folder]) for label, name, folder in cells}

    def __getitem__(self, label: str) -> Row:
        names = choose(self.settings["results"], label, "combination")
        return Row({k: self.fits[label, k][k] for k in names if (label, k) in self.fits})

    @property
    def results(self) -> dict[str, Row]:
        return {label: self[label] for label in self.settings["results"]}

    def overlay(self, model: str, parameters: Sequence[str] = ()) -> Overlay:
        """Without `parameters`, its panels are those that the file chose, or else its own."""
        entries = [e for _, name, e in self._entries() if name == model and "folder" in e]
        known = {key for entry in entries for key in _quantities(entry)}
        own = [key for entry in entries[:1] for key in entry["parameters"]]
        own += [] if "H0" in known else ["hrd"]
        chosen = [key for key in self.settings["parameters"] if key in known]
        fits = [(label, self.fits.get((label, model))) for label in self.settings["overlay"]]
        return Overlay(model, fits, parameters or chosen or [key for key in own if key in known])

    @property
    def warnings(self) -> list[str]:
        """Failed fits, and then all that casts doubt on the others. Each is said once."""
        failed: dict[tuple[str, str], list[str]] = {}
        doubts: dict[tuple[str, str], list[str]] = {}
        for label, name, entry in self._entries():
            if "failed" in entry:
                failed.setdefault((name, f"the fit failed: {entry['failed']}"), []).append(label)
            for text in entry.get("warnings", ()):
                doubts.setdefault((name, text), []).append(label)
        for label, remarks in self.settings["advice"].items():
            for text in remarks:
                doubts.setdefault(("Every model", text.rstrip(".")), []).append(label)
        said = (failed | doubts).items()
        return [f"{name} with {'; '.join(labels)}: {text}" for (name, text), labels in said]

    def summary(self) -> TextTable:
        """A column for each combination, and a block of rows for each model."""
        rows: list[Sequence[object]] = []
        for model in self.models:
            entries = {label: entry for label, name, entry in self._entries() if name == model}
            scores = partial(_scores, model != self.settings["baseline"])
            block = quantities.side_by_side(entries, self._values, scores)
            title = in_words(model)
            marks = ["FAILED" if "failed" in entry else "" for entry in entries.values()]
            rows.append([Symbol(title, rf"\textbf{{{escape(title)}}}"), *marks])
            rows += block.rows
        baseline = in_words(self.settings["baseline"])
        notes = [_DIFFERENCES.format(baseline), _BLANKS]
        return TextTable(["", *self.settings["results"]], rows, notes=notes)

    def _values(self, entry: Mapping[str, Any]) -> quantities.Cells:
        found, symbols = _quantities(entry), entry.get("parameters", {})
        # Without a scale, BAO measure h r_d in place of H0.
        names = [*symbols, *self.settings["parameters"], *([] if "H0" in found else ["hrd"])]
        shown = {k: quantities.value_of(found[k]) for k in names if k in found}
        return {quantities.heading(k, symbols.get(k)): value for k, value in shown.items()}

    def provenance(self) -> list[str]:
        """Sentences on the data, the models and their priors, each with its combinations."""
        said: dict[str, dict[str, None]] = {}
        for (label, _), saved in self.fits.items():
            for sentence in saved.provenance():
                said.setdefault(sentence, {})[label] = None
        everywhere = len(self.settings["results"])
        lines = [f"[{'; '.join(to)}] " * (len(to) < everywhere) + text for text, to in said.items()]
        return [*lines, *self.settings["notes"]]

    def records(self) -> list[dict[str, Any]]:
        """The numbers by name, for a CSV file or a data frame: one record for each fit."""
        return as_records(
            {"data": label, "model": name, **entry, "parameters": {}, "warnings": {}}
            for label, name, entry in self._entries()
        )


def _scores(is_compared: bool, entry: Mapping[str, Any]) -> quantities.Cells:
    return {"χ²": entry["chi2"], **(changes(entry) if is_compared and entry["delta"] else {})}


def _quantities(entry: Mapping[str, Any]) -> dict[str, Any]:
    return summaries(entry.get("derived", {})) | summaries(entry)
