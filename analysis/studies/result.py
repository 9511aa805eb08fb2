"""What every study returns: an answer from each method, and what is needed to repeat it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Generic, Self, TypeVar

from analysis.errors import choose
from analysis.estimators.lineup import Lineup
from analysis.likelihood.joint import Likelihood
from analysis.studies.findings import Finding
from analysis.tables.table import Table

Answer = TypeVar("Answer")


@dataclass(frozen=True, eq=False, repr=False)
class Result(Generic[Answer]):
    """The numbers of one study. Index it by a method's label.

    Attributes:
        likelihood: The data that were studied.
        lineup: The estimators that were asked, including any that declined.
        results: The answer of each estimator that gave one, by its label.
        findings: Whatever qualifies those answers.
        assumptions: The model, the priors and the geometry behind each answer.
        settings: The study's own options, in types that JSON has.
    """

    likelihood: Likelihood
    lineup: Lineup
    results: Mapping[str, Answer]
    findings: Sequence[Finding]
    assumptions: Mapping[str, str]
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, result: Result[Any], **changes: Any) -> Self:
        """This kind of result, with the fields of a more general one and these `changes`."""
        return cls(**{f.name: getattr(result, f.name) for f in fields(result)} | changes)

    def __getitem__(self, label: str) -> Answer:
        return choose(self.results, label, "result")

    @property
    def table(self) -> Table:
        """The chronometers. Where a fit may have none, use `likelihood.table`."""
        return self.likelihood.chronometers
