"""Bias, scatter, coverage and log score on mocks whose true H0 is known."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError, choose
from analysis.estimators.estimates import Estimates
from analysis.estimators.lineup import Methods
from analysis.likelihood.releases import Probes
from analysis.posterior import DENSITY_LEVELS, Measured
from analysis.studies import statistics
from analysis.studies.fitting import Fit, as_setup, require_count, require_table
from analysis.studies.goodness import with_fitted_errors
from analysis.studies.mocks import ProbeSimulator, mock_tables
from analysis.studies.result import Result
from analysis.studies.runner import Runner
from analysis.studies.truths import TRUTHS, Truth
from analysis.tables.batch import Batch
from analysis.tables.table import Table

_INTERVALS = {68: (0.16, 0.84), 95: (0.025, 0.975)}
_SCORES = ("mean", "bias", "sd", "rms_error", "quoted_error", "log_score")


@dataclass(frozen=True, eq=False)
class Recovery:
    """One method's `estimates` against `true_H0`. Each summary carries its Monte Carlo error,
    and leaves out the `declined` mocks."""

    true_H0: float
    estimates: Estimates

    @cached_property
    def _answered(self) -> Estimates:
        return self.estimates[~self.estimates.declined]

    @property
    def declined(self) -> int:
        """How many mocks `fit` would refuse or decline."""
        return len(self.estimates) - len(self._answered)

    @property
    def values(self) -> Array:
        return self._answered.median

    @property
    def mean(self) -> Measured:
        return statistics.mean(self.values)

    @property
    def bias(self) -> Measured:
        return statistics.mean(self.values - self.true_H0)

    @property
    def sd(self) -> Measured:
        count = len(self.values)
        squares = (self.values - self.mean.value) ** 2
        return statistics.root_mean(squares * count / max(1, count - 1))

    @property
    def rms_error(self) -> Measured:
        return statistics.root_mean((self.values - self.true_H0) ** 2)

    @property
    def quoted_error(self) -> Measured:
        """The mean of the errors that the method gives, each half the 16-84% range."""
        return statistics.mean(self._answered.error)

    @property
    def log_score(self) -> Measured:
        """The mean of ln p(true H0), with p per km/s/Mpc. Higher is better. It rewards a narrow
        posterior, and punishes one that misses."""
        return statistics.mean(self._answered.log_density(self.true_H0))

    def holds(self, percent: Literal[68, 95]) -> Array:
        """Whether each mock's central interval holds the truth."""
        low, high = map(self._answered.quantile, _INTERVALS[percent])
        return (low <= self.true_H0) & (self.true_H0 <= high)

    def coverage(self, percent: Literal[68, 95]) -> Measured:
        """The fraction of mocks whose central interval holds the truth."""
        return statistics.mean(self.holds(percent))

    def score(self, name: str) -> Measured:
        """One of the summaries by its name in JSON, such as `coverage68`."""
        scores = {"coverage68": self.coverage(68), "coverage95": self.coverage(95)}
        return choose(scores | {key: getattr(self, key) for key in _SCORES}, name, "score")

    @property
    def overconfident(self) -> bool:
        """Whether either coverage is more than three binomial errors below its nominal value."""
        nominal = np.array([0.68, 0.95])
        found = np.array([self.coverage(68).value, self.coverage(95).value])
        errors = np.sqrt(nominal * (1 - nominal) / max(1, len(self.values)))
        return bool((found < nominal - 3 * errors).any())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Accuracy(Result[Recovery]):
    """The result of `simulate`, with the `truth` and the `mocks` that were drawn around it."""

    truth: Truth
    mocks: Batch


def simulate(
    table: Table,
    methods: Methods | Fit = "all",
    *,
    truth: str | Truth = "lcdm",
    recipe: str = "realistic",
    draws: int = 100,
    probes: Probes = (),
    real_probes: bool = False,
    seed: int = 0,
    runner: Runner | None = None,
) -> Accuracy:
    """Fit mocks of a table whose true H0 is known. Every method sees the same mocks.

    Args:
        table: The table to imitate.
        methods: As for `mrsa`.
        truth: `lcdm`, `gp` or `evolving` (w0 = -0.7, wa = -1), fitted to the table and the
            probes; or a `Truth`.
        recipe: `realistic`, `paper`, `paper-noisy` or `paper-printed`.
        draws: The number of mocks.
        probes: As for `fit`. Each mock has its own, drawn about the same truth.
        real_probes: Put the real probes beside every mock. Their noise is then the same in
            each, and any pull away from the truth appears as a bias.
        seed: Fixes the mocks, and methods that are given by name.
        runner: Where to run; by default on every local core.
    """
    require_count(draws)
    setup = as_setup(require_table(table), methods, probes, seed)
    probes = setup.likelihood.probes
    if real_probes and not probes:
        raise InputError("there are no probes to keep real; name some, such as desi-dr2")
    if isinstance(truth, str):
        truth = choose(TRUTHS, truth, "truth")(setup.likelihood)
    mocks = mock_tables(table, truth, recipe, draws, seed)
    if setup.likelihood.scales_errors:
        if recipe != "realistic":
            raise InputError(
                "error_scale needs the realistic recipe, which keeps the table's errors"
            )
        # Each mock quotes the table's errors, but scatters as the fitted error_scale says.
        posterior, *_ = setup.answers(setup.posterior)[0].values()
        scaled = with_fitted_errors(setup.likelihood, posterior).chronometers
        mocks = replace(mocks, H=mock_tables(scaled, truth, recipe, draws, seed).H)
    drawn = ProbeSimulator.of(probes, truth, seed) if probes and not real_probes else None
    study = setup.fit_many([mocks], runner, DENSITY_LEVELS, draw_probes=drawn)
    found = {label: Recovery(truth.H0, answers) for label, (_, answers) in study.results.items()}
    settings = {"true_H0": truth.H0, "truth": truth.name, "recipe": recipe, "draws": draws}
    settings |= {"real_probes": real_probes, "seed": seed}
    return Accuracy.of(study, results=found, settings=settings, truth=truth, mocks=mocks)
