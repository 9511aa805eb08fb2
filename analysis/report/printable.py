"""What makes the numbers of a study readable: a table with notes, JSON and records.

Each study returns a subclass of `Result`, which holds only numbers and typed findings. This package
has a `Report` for each that adds the wording, and those are what `h0.fit` and the others return.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import wraps
from typing import Any, ParamSpec, Self

from analysis.report.sentences import sentence
from analysis.studies.findings import CutLimits, Declined, Finding
from analysis.studies.result import Answer, Result
from analysis.support.text import TextTable

Arguments = ParamSpec("Arguments")


class Printable(ABC):
    """The result of a `command`, fresh or reopened. It prints as a table with notes."""

    command: str

    @abstractmethod
    def summary(self) -> TextTable:
        """The table alone."""

    @abstractmethod
    def provenance(self) -> list[str]:
        """Sentences on the data, the errors, the models and their priors."""

    @property
    @abstractmethod
    def warnings(self) -> list[str]:
        """The findings that need the reader's attention, in words."""

    def _first_notes(self) -> list[str]:
        return []

    def grid(self, *, warnings: bool = True) -> TextTable:
        """The summary, with its notes."""
        summary, warned = self.summary(), [f"Warning: {w}." for w in self.warnings if warnings]
        notes = [*self._first_notes(), *summary.notes, *self.provenance(), *warned]
        return replace(summary, notes=notes)

    def __repr__(self) -> str:
        return repr(self.grid())

    def _repr_html_(self) -> str:
        return self.grid().html()


class Report(Printable, Result[Answer]):
    """The numbers of a study, with their wording."""

    @classmethod
    def returned_by(cls, study: Callable[Arguments, Result[Answer]]) -> Callable[Arguments, Self]:
        """The study, with the same signature and docstring, but returning this class."""

        @wraps(study)
        def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Any:
            return cls.of(study(*arguments, **keywords))

        run.__module__ = cls.__module__  # Pickle looks for a function in its module.
        return run

    @abstractmethod
    def entry(self, label: str) -> dict[str, Any]:
        """One method's answer in types that JSON has."""

    @property
    @abstractmethod
    def description(self) -> str:
        """What the summary shows."""

    @property
    def conclusions(self) -> list[str]:
        """What a reader should take from the study."""
        return []

    @property
    def probe_role(self) -> str:
        """The words that introduce the list of probes."""
        return "The fit includes"

    def _first_notes(self) -> list[str]:
        return [self.description, *self.conclusions]

    def _is_routine(self, finding: Finding) -> bool:
        """Whether it leaves the main answer as good as it was, so that a note is enough.

        That holds for a lesser method that nobody named and that does not apply to these data.
        """
        if isinstance(finding, Declined):
            ranks = {label: method.precedence for label, method in self.lineup.estimators.items()}
            return ranks[finding.label] > min(ranks[label] for label in self.results)
        return isinstance(finding, CutLimits) and not finding.matters

    @property
    def warnings(self) -> list[str]:
        return [f"{f.label}: {sentence(f)}" for f in self.findings if not self._is_routine(f)]

    @property
    def notes(self) -> list[str]:
        """Sentences on the probes, and on the options and methods that did not apply."""
        probes, priors = self.likelihood.probes, self.likelihood.all_priors
        names = ", ".join(probe.name for probe in probes)
        listed = "; ".join([names, *(f"{k}={p}" for k, p in priors.items() if k != "error_scale")])
        lines = [f"{self.probe_role} {listed}."] if probes else []
        lines += [f"{probe.name}: {note}" for probe in probes for note in probe.notes]
        routine = [f"{f.label}: {sentence(f)}." for f in self.findings if self._is_routine(f)]
        return [*lines, *self.lineup.notes, *routine]

    def provenance(self) -> list[str]:
        alike: dict[str, list[str]] = {}
        for label, assumptions in self.assumptions.items():
            alike.setdefault(assumptions, []).append(label)
        models = [f"{', '.join(labels)}: {text}." for text, labels in alike.items()]
        table = self.likelihood.table
        data = [] if table is None else [f"Data: {table.description}.", *table.notes]
        return [*data, *self.notes, *models]

    def overall(self) -> dict[str, Any]:
        """What the JSON holds besides each method's entry."""
        return {}

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints. A number that does not exist is None."""
        table = self.likelihood.table
        record = {
            **self.settings,
            "data": table and {"name": table.name, "sha256": table.digest, "notes": table.notes},
            "probes": [probe.name for probe in self.likelihood.probes],
            "assumptions": dict(self.assumptions),
            **self.overall(),
            "results": {label: self.entry(label) for label in self.results},
            "notes": self.notes,
            "warnings": self.warnings,
        }
        return finite(record)

    def records(self) -> list[dict[str, Any]]:
        """The numbers by name, for a CSV file or a data frame: one record for each method."""
        return as_records({"method": k, **finite(self.entry(k))} for k in self.results)


def finite(value: Any) -> Any:
    """Nested lists and dictionaries with None in place of NaN and infinity, which JSON lacks."""
    if isinstance(value, Mapping):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_records(entries: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Nested dictionaries as flat ones that all have the same keys, such as `H0.median`."""
    records = [dict(_flat(entry)) for entry in entries]
    blank = dict.fromkeys(key for record in records for key in record)
    return [blank | record for record in records]


def _flat(entry: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in entry.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
