"""The GP as an estimator: its settings, and the steps of a fit. H0 is the curve at z = 0."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analysis.errors import InputError, OutOfReach, choose
from analysis.estimators.base import Estimator
from analysis.estimators.estimates import Estimates
from analysis.estimators.gp import batches, hyperparameters, reconstruction, with_probes
from analysis.estimators.gp.kernels import KERNELS, MEANS
from analysis.estimators.gp.other_data import OtherData
from analysis.estimators.gp.process import CALIBRATED, PAPER_PRIOR, Mean, Process, Range
from analysis.estimators.gp.routes import on_knots
from analysis.estimators.gp.search import best_hyperparameters
from analysis.estimators.sampling.reweighting import covering
from analysis.likelihood.dataset import DataSet, MockProbes
from analysis.likelihood.joint import Data, Likelihood
from analysis.models.priors import Fixed, PriorLike, as_prior
from analysis.posterior import LEVELS, Posterior
from analysis.tables.batch import Batch

# The square of this error, in km/s/Mpc, is near the rounding error of the largest σf² = 5000².
_SMALLEST_ERROR = 0.01
# The largest study for the marginalised GP. Every subset of the paper's table takes minutes.
_MOST_MARGINALISED = 5_000_000


@dataclass(frozen=True, kw_only=True)
class GP(Estimator):
    """H0 with no cosmological model. A setting left as None takes the default that suits the rest.

    Attributes:
        kernel: `squared-exponential`, `matern32`, `matern52`, `matern72`, `matern92` or
            `rational-quadratic`, whose α lies in [0.1, 1000]. The default is `matern52` with the
            calibrated mean, and the first with any other.
        marginalise: Average over log-uniform hyperparameters. If false, take the global
            maximum of the marginal likelihood, which understates the error.
        mean: `calibrated`, the default when marginalising, for which H / (1 + z) is a cubic in
            ln(1 + z) plus a small process, with widths that were tuned to give the intervals of H0
            their stated coverage; `zero`, the default of the best fit; `constant` or
            `linear`, whose coefficients are integrated out; or a fixed function of z.
        amplitudes: The limits of σf in km/s/Mpc: (0.3, 10) if calibrated, else (20, 5000).
        lengths: The limits of ℓ: (0.3, 2) in ln(1 + z) if calibrated, else (0.1, 100) in z.
        cubic_sd: The prior width of the calibrated mean's cubic coefficient: 40 km/s/Mpc.
        curvature: The prior of Ok0, such as `"uniform:-1,1"`, or its fixed value. Distances depend
            on it and H(z) does not, so BAO or supernovae beside the chronometers measure it.
    """

    kernel: str | None = None
    marginalise: bool = True
    mean: Mean | None = None
    amplitudes: Range | None = None
    lengths: Range | None = None
    cubic_sd: float | None = None
    curvature: PriorLike = 0.0

    is_model_free = True

    def __post_init__(self) -> None:
        process = self.process
        choose(KERNELS, process.kernel, "kernel")
        as_prior(self.curvature)
        if not callable(process.mean):
            choose(MEANS, process.mean, "mean function")
        for limits in (process.amplitudes, process.lengths):
            if np.shape(limits) != (2,) or not 0 < limits[0] < limits[1] < np.inf:
                raise InputError(f"a GP's limits must be above 0, low then high, not {limits}")
        if self.cubic_sd is not None and not (
            process.is_calibrated and 0 <= self.cubic_sd < np.inf
        ):
            raise InputError("cubic_sd is a width of 0 or more, for the calibrated mean alone")

    @cached_property
    def process(self) -> Process:
        """The prior, with the defaults filled in."""
        calibrated = self.marginalise if self.mean is None else self.mean == "calibrated"
        default = CALIBRATED if calibrated else PAPER_PRIOR
        given = {name: getattr(self, name) for name in vars(default)}
        return replace(default, **{name: x for name, x in given.items() if x is not None})

    @property
    def name(self) -> str:
        return "gp" if self.marginalise else "gp-opt"

    @property
    def precedence(self) -> int:  # type: ignore[override]
        return 3 if self.marginalise else 4

    @property
    def is_quick(self) -> bool:  # type: ignore[override]
        return self.marginalise

    @property
    def understates_error(self) -> bool:  # type: ignore[override]
        return not self.marginalise

    @property
    def assumptions(self) -> str:
        treatment = "marginalised over log-uniform" if self.marginalise else "best-fit"
        limits = (*self.process.amplitudes, *self.process.lengths)
        prior = "{}, {} σf in [{:g}, {:g}], ℓ in [{:g}, {:g}]".format(
            self.process, treatment, *limits
        )
        curvature = as_prior(self.curvature)
        return prior if curvature == Fixed(0) else f"{prior}, Ok0={curvature}"

    @property
    def max_tables(self) -> int:
        return super().max_tables if not self.marginalise else _MOST_MARGINALISED

    @property
    def cache_key(self) -> object:
        # A mean function is identified by its values.
        return self.assumptions, self.process.m(np.linspace(0, 10, 201)), as_prior(self.curvature)

    def fit(self, data: Data, /) -> Posterior:
        likelihood = Likelihood.of(data)
        self._check(likelihood, Batch.of(likelihood.chronometers))
        other = OtherData(likelihood, as_prior(self.curvature))
        if likelihood.probes:
            sample = with_probes.sample_jointly(self.process, other)
        else:
            sample = self._chronometers_alone(likelihood)
        assumptions = "; ".join([self.assumptions, *self._geometry(other)])
        return reconstruction.posterior(self.name, assumptions, self.process, other, sample)

    def _geometry(self, data: OtherData) -> list[str]:
        """What the fit assumes in order to turn H(z) into distances."""
        is_flat, has_probes = as_prior(self.curvature) == Fixed(0), bool(data.likelihood.probes)
        statements = {
            "flat space" if is_flat else "curved space": has_probes,
            "distance duality": data.priors.fixed.get("epsilon") == 0,
            "Ok0 has no effect, since chronometers measure no distance": not (
                is_flat or has_probes
            ),
        }
        return [statement for statement, applies in statements.items() if applies]

    def _chronometers_alone(self, likelihood: Likelihood) -> reconstruction.CurveSample:
        process, gp = self.process, on_knots(self.process, Batch.of(likelihood.chronometers))
        if self.marginalise:
            grid, H0 = hyperparameters.converge(process, gp.results)
        else:
            grid = best_hyperparameters(process, gp.results)
            H0 = hyperparameters.mixture(grid, gp.results(grid))
        return reconstruction.sample_alone(process, likelihood, grid, H0)

    def _check(self, likelihood: Likelihood, batch: Batch) -> None:
        """Decline data that a GP cannot take. The `batch` stands for the likelihood's table."""
        if likelihood.probes and not self.marginalise:
            raise OutOfReach("the paper's best-fit GP takes chronometers alone; gp takes probes")
        if early := [probe.name for probe in likelihood.probes if probe.needs_early_universe]:
            raise OutOfReach(
                f"a GP cannot use {' or '.join(early)}: the sound horizon depends on the density "
                "of matter and on H(z) before recombination, and a GP has neither"
            )
        if likelihood.scales_errors:
            raise OutOfReach("a GP takes the errors as given; exact and emcee can fit error_scale")
        typical, (low, high) = float(np.median(batch.H)), PAPER_PRIOR.amplitudes
        if not low <= typical <= high:
            raise InputError(
                f"H is typically {typical:.3g}, and the GP's prior is meant for {low:g} to "
                f"{high:g}. Check that H is in km/s/Mpc"
            )
        if np.median(batch.sigma) < _SMALLEST_ERROR:
            raise OutOfReach(f"rounding spoils a GP with errors below {_SMALLEST_ERROR} km/s/Mpc")
        # A subset this small may hold one redshift alone. Its own fit then finds out if it does.
        most_repeats = np.unique(batch.z[0], return_counts=True)[1].max()
        if batch.rows - batch.dropped.shape[1] <= most_repeats and not likelihood.probes:
            raise OutOfReach("a GP needs more than one redshift")

    def chunk_size(self, batch: Batch) -> int:
        return batches.chunk_size(self.process, self.marginalise, batch)

    def fit_batch(
        self,
        batch: Batch,
        levels: tuple[float, ...] = LEVELS,
        probes: tuple[DataSet, ...] = (),
        mocks: MockProbes = (),
    ) -> Estimates:
        if mocks:  # Probes fix so many features of a curve that their mocks can share no draws.
            return super().fit_batch(batch, levels, probes, mocks)
        found, left = Estimates.none(levels, len(batch)), np.ones(len(batch), bool)
        with suppress(InputError):  # Each table is then fitted, or declined, on its own.
            self._check(first := Likelihood(batch.table(0), probes), batch)
            if not probes:
                found, left = batches.estimates(self.process, self.marginalise, batch, levels)
            else:
                other = OtherData(covering(first, batch), as_prior(self.curvature))
                found = with_probes.estimates(self.process, other, batch, levels)
                left = found.declined
        if not left.any():
            return found
        return found.replacing(left, super().fit_batch(batch[left], levels, probes))
