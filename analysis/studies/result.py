"""What every study returns: an answer from each method, and what is needed to repeat it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from analysis.estimators.lineup import Lineup
from analysis.support.text import TextTable
from analysis.tables.table import Table

Answer = TypeVar("Answer")


def describe(table: Table) -> str:
    return f"Data: {repr(table).removeprefix('<Table ').removesuffix('>')}."


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC, Generic[Answer]):
    """Index it by a method's label. It prints as a table, in a terminal or a notebook."""

    table: Table
    lineup: Lineup
    results: Mapping[str, Answer]
    warnings: Sequence[str]
    settings: Mapping[str, object] = field(default_factory=dict)

    @abstractmethod
    def cells(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        """The header and rows of the summary."""

    @abstractmethod
    def entry(self, answer: Answer) -> dict[str, Any]:
        """One method's answer in types that JSON has."""

    @property
    @abstractmethod
    def description(self) -> str:
        """What the summary shows."""

    def __getitem__(self, label: str) -> Answer:
        return self.results[label]

    @property
    def assumptions(self) -> dict[str, str]:
        return {label: self.lineup.estimators[label].assumptions for label in self.results}

    def grid(self) -> TextTable:
        """The summary, with notes on the data, the errors, the models and their priors."""
        shared: dict[str, list[str]] = {}
        for label, assumptions in self.assumptions.items():
            shared.setdefault(assumptions, []).append(label)
        models = [f"{', '.join(labels)}: {text}." for text, labels in shared.items()]
        data = describe(self.table)
        warnings = [f"Warning: {warning}." for warning in self.warnings]
        notes = [self.description, data, *self.table.notes, *models, *self.details(), *warnings]
        return TextTable(*self.cells(), notes=notes)

    def details(self) -> list[str]:
        """Further notes for the summary."""
        return []

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            **self.settings,
            "data": {
                "name": self.table.name,
                "sha256": self.table.digest,
                "notes": self.table.notes,
            },
            "assumptions": self.assumptions,
            "results": {label: self.entry(answer) for label, answer in self.results.items()},
            "warnings": list(self.warnings),
        }

    def __repr__(self) -> str:
        return repr(self.grid())

    def _repr_html_(self) -> str:
        return self.grid().html()
