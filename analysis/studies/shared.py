"""The step that all studies share: chosen methods, on the real data and on tables like them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from analysis.errors import OutOfReach
from analysis.estimators.base import Estimator
from analysis.estimators.estimates import Estimates
from analysis.estimators.lineup import Lineup, Methods, as_lineup
from analysis.likelihood.joint import Data, Likelihood
from analysis.likelihood.releases import Probes, check_combination, load_probes
from analysis.posterior import LEVELS, Posterior
from analysis.studies.runner import DrawProbes, Runner, Tables, chunks
from analysis.tables.table import Table


def fit_one(estimator: Estimator, data: Data) -> Posterior:
    # On matrices this small, threads cost more than they give and change the last digits.
    with threadpool_limits(1):
        return estimator.fit(Likelihood.of(data))


class Fitted(NamedTuple):
    """One method's H0 for the real table, and for each table derived from it."""

    full: float
    estimates: Estimates


@dataclass(frozen=True, eq=False)
class Setup:
    """Methods and the real data, which each method fits once however many studies need it."""

    likelihood: Likelihood
    lineup: Lineup
    _outcomes: dict[int, Posterior | OutOfReach] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, methods: Methods, probes: Probes, seed: int) -> Setup:
        lineup, loaded = as_lineup(methods, seed), load_probes(probes)
        check_combination(table, loaded)
        return cls(lineup.likelihood(table, loaded), lineup)

    def only(self, labels: Sequence[str]) -> Lineup:
        return replace(self.lineup, estimators={k: self.lineup.estimators[k] for k in labels})

    def going_on(self, labels: Sequence[str]) -> Setup:
        """With those methods, of which any may drop out of a study."""
        return replace(self, lineup=replace(self.only(labels), optional=True))

    def posterior(self, estimator: Estimator) -> Posterior:
        """Of one of the lineup's estimators."""
        if id(estimator) not in self._outcomes:
            try:
                self._outcomes[id(estimator)] = fit_one(estimator, self.likelihood)
            except OutOfReach as declined:
                self._outcomes[id(estimator)] = declined
        if isinstance(outcome := self._outcomes[id(estimator)], OutOfReach):
            raise outcome
        return outcome

    def fit_many(
        self,
        parts: Sequence[Tables],
        runner: Runner | None,
        levels: tuple[float, ...] = LEVELS,
        draw_probes: DrawProbes | None = None,
    ) -> tuple[dict[str, Fitted], list[str]]:
        """Every method on the tables of all `parts`, with any warnings. The real data are fitted
        first, so that a study of what `fit` would refuse is refused too."""
        count, run = sum(map(len, parts)), (runner or Runner()).run

        def check_size(estimator: Estimator) -> None:
            if count > estimator.max_tables:
                raise OutOfReach(f"it takes at most {estimator.max_tables:,} tables, not {count:,}")

        def ask(estimator: Estimator) -> tuple[Posterior, Estimates]:
            check_size(estimator)
            full = self.posterior(estimator)
            batches = (tables[chunk] for tables in parts for chunk in chunks(estimator, tables))
            ready = estimator.prepared(self.likelihood, batches)
            probes = draw_probes or self.likelihood.probes
            return full, Estimates.join([run(ready, tables, levels, probes) for tables in parts])

        self.lineup.answers(check_size)  # refuse before any slow work
        answers, warnings = self.lineup.answers(ask)
        warnings += [f"{k}: {text}" for k, (full, _) in answers.items() for text in full.warnings]
        return {label: Fitted(p.H0.median, e) for label, (p, e) in answers.items()}, warnings


def declined_warnings(counts: dict[str, int], total: int, what: str) -> list[str]:
    return [
        f"{label} has no answer for {count:,} of {total:,} {what}, which a single fit would "
        "refuse too; its figures are for the others"
        for label, count in counts.items()
        if count
    ]
