"""What every study returns: an answer from each method, and what is needed to repeat it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from analysis.errors import choose
from analysis.estimators.lineup import Lineup
from analysis.likelihood.probe import Probe
from analysis.support.text import TextTable
from analysis.tables.table import Table

Answer = TypeVar("Answer")


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC, Generic[Answer]):
    """Index it by a method's label. It prints as a table, in a terminal or a notebook."""

    table: Table
    lineup: Lineup
    results: Mapping[str, Answer]
    warnings: Sequence[str]
    settings: Mapping[str, object] = field(default_factory=dict)
    probes: tuple[Probe, ...] = ()

    @abstractmethod
    def summary(self) -> TextTable:
        """The table alone."""

    @abstractmethod
    def entry(self, label: str) -> dict[str, Any]:
        """One method's answer in types that JSON has."""

    @property
    @abstractmethod
    def description(self) -> str:
        """What the summary shows."""

    def __getitem__(self, label: str) -> Answer:
        return choose(self.results, label, "result")

    @property
    def assumptions(self) -> dict[str, str]:
        return {label: self.lineup.estimators[label].assumptions for label in self.results}

    @property
    def probe_role(self) -> str:
        return "Only the chronometers are resampled; these stay whole in every fit"

    @property
    def notes(self) -> list[str]:
        """On the other probes, and on options that did not reach every method."""
        probes = ", ".join(f"{p.name} ({p.nuisance}={p.prior})" for p in self.probes)
        return [f"{self.probe_role}: {probes}."] * bool(probes) + list(self.lineup.notes)

    @property
    def findings(self) -> list[str]:
        """What a reader should take from the study."""
        return []

    def provenance(self) -> list[str]:
        """Sentences on the data, the errors, the models and their priors."""
        shared: dict[str, list[str]] = {}
        for label, assumptions in self.assumptions.items():
            shared.setdefault(assumptions, []).append(label)
        models = [f"{', '.join(labels)}: {text}." for text, labels in shared.items()]
        return [f"Data: {self.table.description}.", *self.table.notes, *self.notes, *models]

    def grid(self) -> TextTable:
        """The summary, with its notes."""
        warnings = [f"Warning: {warning}." for warning in self.warnings]
        notes = [self.description, *self.findings, *self.provenance(), *warnings]
        return replace(self.summary(), notes=notes)

    def overall(self) -> dict[str, Any]:
        """What the JSON holds besides each method's entry."""
        return {}

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints. A number that does not exist is None."""
        table = self.table
        record = {
            **self.settings,
            "data": {"name": table.name, "sha256": table.digest, "notes": table.notes},
            "probes": [probe.name for probe in self.probes],
            "assumptions": self.assumptions,
            **self.overall(),
            "results": {label: self.entry(label) for label in self.results},
            "notes": self.notes,
            "warnings": list(self.warnings),
        }
        return {key: finite(value) for key, value in record.items()}

    def records(self) -> list[dict[str, Any]]:
        """The numbers by name, for a CSV file or a data frame: one record for each method."""
        found = [{"method": k, **dict(_flat(finite(self.entry(k))))} for k in self.results]
        blank = dict.fromkeys(key for record in found for key in record)
        return [blank | record for record in found]

    def __repr__(self) -> str:
        return repr(self.grid())

    def _repr_html_(self) -> str:
        return self.grid().html()


def with_declined(header: list[str], rows: Sequence[list[Any]], counts: list[int]) -> TextTable:
    """With a column for the tables that had no answer, if there were any."""
    if not any(counts):
        return TextTable(header, rows)
    return TextTable([*header, "No fit"], [[*row, n] for row, n in zip(rows, counts, strict=True)])


def finite(value: Any) -> Any:
    """Nested lists and dictionaries with None for NaN and infinity, which JSON lacks."""
    if isinstance(value, Mapping):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _flat(entry: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in entry.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
