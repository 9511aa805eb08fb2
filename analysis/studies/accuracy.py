"""Bias, scatter and coverage on mocks whose true H0 is known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from analysis.arrays import Array
from analysis.errors import choose
from analysis.estimators.exact import Exact
from analysis.estimators.lineup import Methods, as_lineup
from analysis.models.model import Model
from analysis.posterior import Estimates, Measured
from analysis.studies import statistics
from analysis.studies.fitting import fit_many, require_count
from analysis.studies.mocks import RECIPES, mock_tables, noisy_copies
from analysis.studies.result import Result
from analysis.studies.runner import Runner
from analysis.studies.truths import TRUTHS, Truth, model_truth
from analysis.tables.batch import Batch
from analysis.tables.systematics import add_systematics, with_systematics
from analysis.tables.table import Table

_INTERVALS = {68: (0.16, 0.84), 95: (0.025, 0.975)}
RANK_LEVELS = tuple(step / 20 for step in range(1, 20))


@dataclass(frozen=True, eq=False)
class Recovery:
    """One method's `estimates` against `true_H0`. Each summary carries its Monte Carlo error."""

    true_H0: float
    estimates: Estimates

    @property
    def values(self) -> Array:
        return self.estimates.median

    @property
    def mean(self) -> Measured:
        return statistics.mean(self.values)

    @property
    def bias(self) -> Measured:
        return statistics.mean(self.values - self.true_H0)

    @property
    def sd(self) -> Measured:
        count = len(self.values)
        return statistics.root_mean((self.values - self.values.mean()) ** 2 * count / (count - 1))

    @property
    def rms_error(self) -> Measured:
        return statistics.root_mean((self.values - self.true_H0) ** 2)

    def coverage(self, percent: Literal[68, 95]) -> Measured:
        """The fraction of mocks whose central interval holds the truth."""
        low, high = map(self.estimates.quantile, _INTERVALS[percent])
        return statistics.mean((low <= self.true_H0) & (self.true_H0 <= high))

    @property
    def overconfident(self) -> bool:
        """Whether either coverage is more than three binomial errors below its promise."""
        promised = np.array([0.68, 0.95])
        found = np.array([self.coverage(68).value, self.coverage(95).value])
        return bool(
            (found < promised - 3 * np.sqrt(promised * (1 - promised) / len(self.values))).any()
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Accuracy(Result[Recovery]):
    """The result of `simulate`, with the `truth` and the `mocks` that were drawn around it."""

    truth: Truth
    mocks: Batch

    @property
    def description(self) -> str:
        return (
            f"H0 in km/s/Mpc from {len(self.mocks):,} mocks, with Monte Carlo errors. The truth is "
            f"{self.truth.name} with H0 = {self.truth.H0:.2f}; "
            f"the mocks use {RECIPES[str(self.settings['recipe'])]}."
        )

    def cells(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        header = ["Method", "Bias", "Scatter", "Rms error", "68% coverage", "95% coverage"]
        return header, [
            [label, f"{r.bias:+.2f}", f"{r.sd:.2f}", f"{r.rms_error:.2f}"]
            + [f"{r.coverage(68):.1%}", f"{r.coverage(95):.1%}"]
            for label, r in self.results.items()
        ]

    def entry(self, answer: Recovery) -> dict[str, Any]:
        found = {name: getattr(answer, name) for name in ("mean", "sd", "bias", "rms_error")}
        found |= {"coverage68": answer.coverage(68), "coverage95": answer.coverage(95)}
        errors = {name: measured.error for name, measured in found.items()}
        return {**{name: measured.value for name, measured in found.items()}, "errors": errors}


def simulate(
    table: Table,
    methods: Methods = "all",
    *,
    truth: str | Truth = "lcdm",
    recipe: str = "realistic",
    draws: int = 100,
    seed: int = 0,
    runner: Runner | None = None,
) -> Accuracy:
    """Fit mocks of a table whose true H0 is known. Every method sees the same mocks.

    Args:
        table: The table to imitate.
        methods: As for `fit`.
        truth: `lcdm`, `gp` or `evolving` (w0 = -0.7, wa = -1), fitted to the table; or a `Truth`.
        recipe: `realistic`, `paper`, `paper-noisy` or `paper-printed`.
        draws: The number of mocks.
        seed: Fixes the mocks, and methods that are given by name.
        runner: Where to run; by default on every local core.
    """
    require_count(draws)
    lineup = as_lineup(methods, seed)
    if isinstance(truth, str):
        truth = choose(TRUTHS, truth, "truth")(table)
    mocks = mock_tables(table, truth, recipe, draws, seed)
    fitted, warnings = fit_many(table, mocks, lineup, runner)
    recoveries = {label: Recovery(truth.H0, found.estimates) for label, found in fitted.items()}
    settings = {
        "true_H0": truth.H0,
        "truth": truth.name,
        "recipe": recipe,
        "draws": draws,
        "seed": seed,
    }
    return Accuracy(table, lineup, recoveries, warnings, settings, truth=truth, mocks=mocks)


def calibration_ranks(
    table: Table, methods: Methods, model: Model, *, draws: int, seed: int = 0
) -> dict[str, Array]:
    """Simulation-based calibration: how often the true H0 falls in each twentieth of the posterior.

    The truths come from the model's prior, so a correct posterior gives equal counts.
    """
    rng = np.random.default_rng(seed)
    points = model.parameters.from_normal(rng.standard_normal((draws, len(model.parameters))))
    points = points[np.isfinite(model.H(table.z, points)).all(axis=1)]
    mocks = noisy_copies(table, model.H(table.z, points), rng)
    fitted, _ = fit_many(table, mocks, as_lineup(methods, seed), None, RANK_LEVELS)
    return {
        label: np.bincount((found.estimates.quantiles < points[:, :1]).sum(axis=1), minlength=20)
        for label, found in fitted.items()
    }


def systematics_recovery(
    table: Table, rows: Array, scale: str, *, draws: int, seed: int = 0
) -> Recovery:
    """The exact flat fit of mocks that have Moresco's systematics on `rows`.

    The noise is scaled by the true curve. Each mock is then analysed as an observer would:
    with a covariance built from its own values, by the convention `scale`.
    """
    truth = model_truth(table)
    instrument = with_systematics(table.with_values(truth.curve(table.z)), rows, scale="measured")
    H = mock_tables(instrument, truth, "realistic", draws, seed).H
    mocks = add_systematics(
        Batch.stacked(table.z, H, table.sigma, table.correlation), rows, scale=scale
    )
    return Recovery(truth.H0, Runner().run(Exact(), mocks))
