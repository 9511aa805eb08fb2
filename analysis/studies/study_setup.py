"""The step that all studies share: chosen methods, on the real data and on tables like them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from analysis.arrays import Array
from analysis.errors import OutOfReach
from analysis.estimators.base import Estimator
from analysis.estimators.estimates import Estimates
from analysis.estimators.lineup import Lineup, Methods, as_lineup
from analysis.likelihood.joint import Likelihood
from analysis.likelihood.overlap import check_combination
from analysis.likelihood.releases import Probes, load_probes
from analysis.posterior import MEDIAN, Posterior
from analysis.studies.findings import Declined, Finding, MethodWarning, Unanswered
from analysis.studies.judgement import judge
from analysis.studies.outliers import fit_or_blame_rows
from analysis.studies.result import Answer, Result
from analysis.studies.runner import DrawProbes, Runner, Tables, chunks
from analysis.tables.batch import Batch
from analysis.tables.table import Table


@dataclass(frozen=True, eq=False)
class Setup:
    """Methods and the real data, which each method fits once however many studies need it."""

    likelihood: Likelihood
    lineup: Lineup
    _outcomes: dict[tuple[int, bool], Posterior | OutOfReach] = field(default_factory=dict)
    _judgements: dict[str, list[Finding]] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table | None, methods: Methods, probes: Probes, seed: int) -> Setup:
        lineup, loaded = as_lineup(methods, seed), load_probes(probes)
        check_combination(table, loaded)
        return cls(lineup.likelihood(table, loaded), lineup)

    def only(self, labels: Iterable[str], *, optional: bool) -> Setup:
        """The same setup with only those methods, which keep the fits that they have made."""
        estimators = {label: self.lineup.estimators[label] for label in labels}
        return replace(self, lineup=replace(self.lineup, estimators=estimators, optional=optional))

    def answers(
        self, ask: Callable[[Estimator], Answer]
    ) -> tuple[dict[str, Answer], list[Finding]]:
        """What `ask` gives for each estimator, and a finding for each one that declined."""
        answers, declined = {}, []
        for label, estimator in self.lineup.estimators.items():
            try:
                answers[label] = ask(estimator)
            except OutOfReach as reason:
                declined.append(Declined(label, reason))
                if not self.lineup.optional or len(declined) == len(self.lineup.estimators):
                    reasons = "; ".join(f"{d.label}: {d.reason}" for d in declined)
                    raise OutOfReach(reasons) from None
        return answers, [*declined]

    def posterior(self, estimator: Estimator, *, before: bool = False) -> Posterior:
        """The estimator's fit of the real data; if `before`, without the rows that were added."""
        if (key := (id(estimator), before)) not in self._outcomes:
            data = self.likelihood
            if before:
                data = data.with_table(data.chronometers.keep(~data.chronometers.added))
            try:
                self._outcomes[key] = fit_or_blame_rows(estimator, data)
            except OutOfReach as declined:
                self._outcomes[key] = declined
        if isinstance(outcome := self._outcomes[key], OutOfReach):
            raise outcome
        return outcome

    def study(self, ask: Callable[[Estimator], Answer]) -> Result[Answer]:
        """What `ask` gives for each estimator, with the findings on its fit of the real data.

        Methods with the same assumptions share one posterior, so only the foremost is judged.
        """
        answers, findings = self.answers(ask)
        estimators, assumptions = self.lineup.estimators, dict.fromkeys(answers, "")
        for label in sorted(answers, key=lambda label: estimators[label].precedence):
            posterior = self.posterior(estimator := estimators[label])
            if posterior.assumptions not in assumptions.values():
                if label not in self._judgements:
                    found = judge(label, estimator, self.likelihood, posterior)
                    self._judgements[label] = list(found)
                findings += self._judgements[label]
            findings += [MethodWarning(label, text) for text in posterior.warnings]
            assumptions[label] = posterior.assumptions
        return Result(self.likelihood, self.lineup, answers, findings, assumptions)

    def fit_many(
        self,
        parts: Sequence[Tables],
        runner: Runner | None,
        levels: tuple[float, ...],
        *,
        order: Array | None = None,
        draw_probes: DrawProbes | None = None,
    ) -> Result[tuple[float, Estimates]]:
        """Each method's H0 for the real table, and its estimates for the tables of all `parts`.

        The real data are fitted first, so that a study of what `fit` would refuse is refused too.
        `order` gives each of the study's tables its index among the parts, laid end to end.
        """
        count, run = sum(map(len, parts)), (runner or Runner()).run

        def check_size(estimator: Estimator) -> None:
            if count > estimator.max_tables:
                raise OutOfReach(f"it takes at most {estimator.max_tables:,} tables, not {count:,}")

        def ask(estimator: Estimator) -> tuple[float, Estimates]:
            check_size(estimator)
            full = self.posterior(estimator).H0.median
            batches = (tables[chunk] for tables in parts for chunk in chunks(estimator, tables))
            ready = estimator.prepared(self.likelihood, batches)
            if estimator.errs_alike:
                again = run(ready, Batch.of(self.likelihood.chronometers), MEDIAN)
                full = full if again.declined.item() else again.median.item()
            probes = draw_probes or self.likelihood.probes
            found = Estimates.join([run(ready, tables, levels, probes) for tables in parts])
            return full, found if order is None else found[order]

        self.answers(check_size)  # A study that is too large is refused before any slow work.
        result = self.study(ask)
        unanswered = [
            Unanswered(label, int(found.declined.sum()), len(found))
            for label, (_, found) in result.results.items()
            if found.declined.any()
        ]
        return replace(result, findings=[*result.findings, *unanswered])
