"""One table, every method; and the step that all larger studies share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from analysis.errors import InputError, OutOfReach
from analysis.estimators.base import MAX_TABLES, Estimator
from analysis.estimators.lineup import Lineup, Methods, as_lineup
from analysis.posterior import LEVELS, Estimates, Posterior
from analysis.studies.result import Result
from analysis.studies.runner import Runner, Tables, chunks
from analysis.tables.table import Table

_CRITERIA = {"chi2": "χ²", "AIC": "AIC", "BIC": "BIC", "log_evidence": "ln evidence"}


class Fit(Result[Posterior]):
    """Each method's posterior for one table."""

    description = "Posterior medians with 68% intervals; H0 is in km/s/Mpc."

    def details(self) -> list[str]:
        def shown(name: str, value: float) -> str:
            text = f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
            return f"{name.replace('_', ' ')} {value if isinstance(value, bool) else text}"

        return [
            f"{label}: "
            + ", ".join(shown(*item) for item in p.diagnostics.items() if item[0] not in _CRITERIA)
            + "."
            for label, p in self.results.items()
        ]

    def cells(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        posteriors = self.results.values()
        names = list(dict.fromkeys(name for p in posteriors for name in p.parameters))
        criteria = [key for key in _CRITERIA if any(key in p.diagnostics for p in posteriors)]
        rows = [
            [label]
            + [str(p.parameters.get(name, "")) for name in names]
            + [f"{p.diagnostics[key]:.2f}" if key in p.diagnostics else "" for key in criteria]
            for label, p in self.results.items()
        ]
        return ["Method", *names, *(_CRITERIA[key] for key in criteria)], rows

    def entry(self, answer: Posterior) -> dict[str, Any]:
        summaries = {name: asdict(summary) for name, summary in answer.parameters.items()}
        return {**summaries, "diagnostics": dict(answer.diagnostics)}


def fit(table: Table, methods: Methods = "all", *, seed: int = 0) -> Fit:
    """Estimate H0 from a table.

    Args:
        table: From `load`, or `Table(z, H, sigma)`.
        methods: Names such as `"exact,gp"`; the result of `methods`; or estimators, alone,
            in a list or in a dictionary of labels.
        seed: For methods that are given by name. An estimator carries its own.
    """
    lineup = as_lineup(methods, seed)
    posteriors, warnings = lineup.answers(lambda estimator: fit_one(estimator, table))
    warnings += [f"{label}: {text}" for label, p in posteriors.items() for text in p.warnings]
    return Fit(table, lineup, posteriors, warnings)


def fit_one(estimator: Estimator, table: Table) -> Posterior:
    # On matrices this small, threads cost more than they give and change the last digits.
    with threadpool_limits(1):
        return estimator.fit(table)


class Fitted(NamedTuple):
    """One method's H0 for the real table, and for each table derived from it."""

    full: float
    estimates: Estimates


def require_count(count: int, at_least: int = 2) -> None:
    if not at_least <= count <= MAX_TABLES:
        shown = f"{count:,}" if count < 10**15 else f"about 1e{len(str(count)) - 1}"
        raise InputError(f"a study takes {at_least} to {MAX_TABLES:,} tables, not {shown}")


def fit_many(
    table: Table,
    tables: Tables,
    lineup: Lineup,
    runner: Runner | None,
    levels: tuple[float, ...] = LEVELS,
) -> tuple[dict[str, Fitted], list[str]]:
    """Every estimator on the same `tables`, with any warnings. `table` itself is fitted first,
    so that a study of data that `fit` would refuse is refused too."""

    def check_size(estimator: Estimator) -> None:
        if len(tables) > estimator.max_tables:
            raise OutOfReach(
                f"it takes at most {estimator.max_tables:,} tables, not {len(tables):,}"
            )

    def ask(estimator: Estimator) -> tuple[Posterior, Estimates]:
        check_size(estimator)
        ready = estimator.prepared(table, (tables[part] for part in chunks(estimator, tables)))
        return fit_one(ready, table), (runner or Runner()).run(ready, tables, levels)

    lineup.answers(check_size)  # refuse before any slow work
    answers, warnings = lineup.answers(ask)
    for label, (full, estimates) in answers.items():
        warnings += [f"{label}: {text}" for text in full.warnings]
        if failed := np.count_nonzero(estimates.declined):
            warnings.append(f"{label}: {failed} of {len(tables)} fits did not converge")
    return {label: Fitted(p.H0.median, e) for label, (p, e) in answers.items()}, warnings
