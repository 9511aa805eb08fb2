"""What the estimators that assume a cosmological model have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.estimators.base import Estimator
from analysis.estimators.emulator import emulated
from analysis.estimators.estimates import Estimates
from analysis.estimators.limits import cut_limits, may_pile_up, piles_up
from analysis.estimators.summarising import summarise
from analysis.likelihood.dataset import DataSet, MockProbes
from analysis.likelihood.joint import AS_GIVEN, Data, Likelihood
from analysis.likelihood.target import Target
from analysis.models.builtin import FLAT_LCDM
from analysis.models.model import Model
from analysis.models.priors import Prior
from analysis.posterior import LEVELS, Diagnostics, Posterior, Summary
from analysis.tables.batch import Batch

_PILOTS = 3  # tables of a study, besides the real one, that an emulator must serve
_COMPARED_REDSHIFTS = 200  # besides the data's own, at which the cache compares two models


class Answer(NamedTuple):
    """Equally weighted `samples`, with `summaries` if those are known better than they tell.

    `relies_on` names any other method without whose agreement there would be no answer. A method
    that has itself made the target as fine as its posterior needs gives that `target`.
    """

    samples: Array
    diagnostics: Diagnostics
    summaries: Mapping[str, Summary] = {}
    relies_on: frozenset[str] = frozenset()
    target: Target | None = None


def resolved(method: Callable[[Target], Answer], target: Target) -> tuple[Target, Answer]:
    """The method's answer, repeated with a finer target if its samples show that one is needed."""
    answer = method(target)
    if answer.target:
        return answer.target, answer
    finer = target.resolving(answer.samples)
    return (target, answer) if finer is target else resolved(method, finer)


@dataclass(frozen=True)
class Parametric(Estimator):
    """An estimator of the posterior of `model`, whose random numbers come from `seed`."""

    model: Model = FLAT_LCDM
    seed: int = 0
    # A batch holds bare tables, so `prepared` keeps this prior of the real data for them.
    _error_scale: Prior = field(default=AS_GIVEN, kw_only=True, repr=False)

    @property
    def assumptions(self) -> str:
        return str(self.model)

    @abstractmethod
    def answer(self, target: Target, likelihood: Likelihood) -> Answer:
        """The method itself."""

    def require_reach(self, likelihood: Likelihood) -> None:
        """Decline, before any slow work, a model or data that the method cannot take."""

    def fit(self, data: Data, /) -> Posterior:
        likelihood = Likelihood.of(data)
        self.require_reach(likelihood)
        target = Target.of(self.model, likelihood)
        quick = replace(target, model=emulated(target))
        target, answer = resolved(partial(self.answer, likelihood=likelihood), quick)
        found = summarise(target, answer.samples, answer.summaries, self.name, self.assumptions)
        return replace(
            found,
            diagnostics={**found.diagnostics, **answer.diagnostics},
            relies_on=answer.relies_on
            | ({"emulator"} if target.model is not self.model else set()),
            model=self.model,
        )

    def prepared(self, data: Data, /, batches: Iterable[Batch] = ()) -> Self:
        likelihood = Likelihood.of(data)
        self.require_reach(likelihood)
        target = Target.of(self.model, likelihood)
        z = np.append(target.z, np.linspace(0, likelihood.z_max, _COMPARED_REDSHIFTS))
        first = islice(batches, _PILOTS if self.model.is_slow else 0)
        model = emulated(target, *(likelihood.with_table(batch.table(0)) for batch in first))
        return replace(self, model=model.known_at(z), _error_scale=likelihood.error_scale)

    def fit_batch(
        self,
        batch: Batch,
        levels: tuple[float, ...] = LEVELS,
        probes: tuple[DataSet, ...] = (),
        mocks: MockProbes = (),
    ) -> Estimates:
        first = Likelihood(batch.table(0), probes, error_scale=self._error_scale)
        self.require_reach(first)
        prior = self.model.parameters["H0"]
        if len(levels) > 1 or mocks:
            found = self.estimates(batch, tuple(sorted({*levels, *LEVELS})), first, mocks)
            return found.declining(piles_up(prior, found)).at(levels)
        # Millions of subsets ask for the median alone. Only those near a limit need more.
        found = self.estimates(batch, levels, first, mocks)
        if not (is_near := may_pile_up(prior, found.quantiles[:, 0], found.sd)).any():
            return found
        checked = self.fit_batch(batch[is_near], (*levels, *LEVELS), probes)
        return found.replacing(is_near, checked.at(levels))

    def estimates(
        self, batch: Batch, levels: tuple[float, ...], likelihood: Likelihood, mocks: MockProbes
    ) -> Estimates:
        """The method for a batch, before the check of H0's limits.

        Each table takes the place of the `likelihood`'s, and its `mocks` that of the probes.
        """
        parts = []
        for index in range(len(batch)):
            probes = mocks[index] if mocks else likelihood.probes
            target = Target(
                self.model, replace(likelihood, table=batch.table(index), probes=probes)
            )
            try:
                method = partial(self.answer_in_study, index=batch.first + index)
                _, answer = resolved(method, target)
                cut_limits(target.priors, answer.summaries)
                parts.append(Estimates.of_draws(answer.samples[:, 0], levels, answer.summaries))
            except InputError:
                parts.append(Estimates.none(levels))
        return Estimates.join(parts)

    def answer_in_study(self, target: Target, index: int) -> Answer:
        """The method for the table with this index in a study, where less precision will do."""
        return self.answer(target, target.likelihood)
