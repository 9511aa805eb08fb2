"""H(z) as a Gaussian process, with H0 its value at z = 0."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from analysis.arrays import Array
from analysis.errors import InputError, OutOfReach, choose
from analysis.estimators.base import Estimator
from analysis.estimators.fast.gp.hyperparameters import Nodes, best_fit, marginalised, mixture
from analysis.estimators.fast.gp.prior import (
    AMPLITUDES,
    KERNELS,
    LENGTHS,
    MEAN_TERMS,
    Mean,
    Process,
)
from analysis.estimators.fast.gp.reduction import Reduced
from analysis.estimators.fast.gp.spectral import Spectrum
from analysis.estimators.fast.gp.surfaces import SMALL_TABLE, surfaces
from analysis.estimators.fast.sobol import even_points
from analysis.posterior import LEVELS, Estimates, Posterior, Summary
from analysis.tables.batch import Batch
from analysis.tables.table import Table

_DRAWS = 8192
_SMALLEST_ERROR = 0.01
_TOO_ROUGH = "the length ℓ is at its lower limit: the points scatter too much for a smooth curve"


@dataclass(frozen=True, kw_only=True)
class GP(Estimator):
    """A Gaussian process with amplitude σf in [20, 5000] km/s/Mpc and length ℓ in [0.1, 100].

    Attributes:
        kernel: `squared-exponential`, `matern32`, `matern52`, `matern72`, `matern92` or
            `rational-quadratic`, whose α lies in [0.1, 1000].
        marginalise: Average over log-uniform hyperparameters. If false, take the global
            maximum of the marginal likelihood, which understates the error.
        mean: `zero`; `constant` or `linear`, whose coefficients are integrated out;
            or a fixed function of z.
    """

    kernel: str = "squared-exponential"
    marginalise: bool = True
    mean: Mean = "zero"

    def __post_init__(self) -> None:
        choose(KERNELS, self.kernel, "kernel")
        if not callable(self.mean):
            choose(MEAN_TERMS, self.mean, "mean function")

    @property
    def assumptions(self) -> str:
        ranges = (
            f"σf in [{AMPLITUDES[0]:g}, {AMPLITUDES[-1]:g}], ℓ in [{LENGTHS[0]:g}, {LENGTHS[-1]:g}]"
        )
        treatment = "marginalised over log-uniform" if self.marginalise else "best-fit"
        mean = "given" if callable(self.mean) else self.mean
        return f"{self.kernel} kernel, {mean} mean, {treatment} {ranges}"

    @property
    def name(self) -> str:
        return "gp" if self.marginalise else "gp-opt"

    @property
    def max_tables(self) -> int:
        return 1_000_000 if self.marginalise else super().max_tables

    @property
    def cache_key(self) -> object:
        return self.assumptions, self._fixed_mean(np.linspace(0, 10, 201))

    @property
    def _processes(self) -> list[Process]:
        terms = 0 if callable(self.mean) else MEAN_TERMS[self.mean]
        return [Process(kernel, terms) for kernel in KERNELS[self.kernel]]

    def _fixed_mean(self, z: Array) -> Array:
        return np.zeros_like(z) + (self.mean(z) if callable(self.mean) else 0)

    def _centred(self, batch: Batch) -> Batch:
        typical = float(np.median(batch.H))
        if not AMPLITUDES[0] <= typical <= AMPLITUDES[-1]:
            raise InputError(
                f"H is typically {typical:.3g}, outside the range of the GP's amplitude "
                f"({AMPLITUDES[0]:g} to {AMPLITUDES[-1]:g}). Check that H is in km/s/Mpc"
            )
        if np.median(batch.sigma) < _SMALLEST_ERROR:
            raise OutOfReach(f"rounding spoils a GP with errors below {_SMALLEST_ERROR} km/s/Mpc")
        if np.ptp(batch.z) == 0:
            raise OutOfReach("a GP needs more than one redshift")
        return replace(batch, H=batch.H - self._fixed_mean(batch.z))

    def chunk_size(self, batch: Batch) -> int:
        if batch.shares_design and not batch.dropped.size:
            return 2048 // len(self._processes)
        if batch.rows > SMALL_TABLE:
            return 512 if batch.dropped.shape[1] == 1 else 16
        return 65536 if batch.dropped.size and not self.marginalise else 1024

    def fit_batch(self, batch: Batch, levels: tuple[float, ...] = LEVELS) -> Estimates:
        centred = self._centred(batch)
        blocks = zip(*(surfaces(process, centred) for process in self._processes), strict=True)
        if self.marginalise:
            parts = [mixture(block).marginal(levels) for block in blocks]
            quantiles, _, sd, _ = map(np.concatenate, zip(*parts, strict=True))
        else:
            mean, variance = _best_of(np.concatenate([_peaks(block) for block in blocks], axis=2))
            sd = np.sqrt(variance)
            quantiles = mean[:, None] + sd[:, None] * ndtri(levels)
        return Estimates(levels, quantiles + self._fixed_mean(np.zeros(1)), sd)

    def fit(self, table: Table) -> Posterior:
        reduced = Reduced.of(self._centred(Batch.of(table)))
        nodes = (marginalised if self.marginalise else best_fit)(self._processes, reduced)
        H0, today = nodes.mixture.marginal(LEVELS), self._fixed_mean(np.zeros(1))
        curves = partial(self._curves, reduced, nodes)
        return Posterior(
            self.name,
            self.assumptions,
            {"H0": Summary.of(H0.quantiles + today, H0.mean + today, H0.sd)},
            curves(np.zeros(1))[0],
            nodes.diagnostics,
            curves,
            (_TOO_ROUGH,) if nodes.diagnostics["length"] < 1.2 * LENGTHS[0] else (),
        )

    def _curves(self, table: Reduced, nodes: Nodes, z: Array) -> tuple[Array, Array]:
        even = even_points(_DRAWS, 3)
        deviates, chosen = ndtri(even[:, :2]), np.searchsorted(np.cumsum(nodes.weights), even[:, 2])
        H, slope = np.empty((2, _DRAWS, len(z)))
        groups = chosen // len(nodes.amplitudes)
        for group in np.unique(groups):
            mine = groups == group
            amplitudes = nodes.amplitudes[chosen[mine] % len(nodes.amplitudes)]
            process, length = nodes.scales[group]
            spectrum = Spectrum(process, length, table)
            H[mine], slope[mine] = spectrum.draw(z, amplitudes, deviates[mine])
        fixed, step = self._fixed_mean(z), 1e-6
        return H + fixed, slope + (self._fixed_mean(z + step) - fixed) / step


def _peaks(block: tuple[Array, ...]) -> Array:
    """Shape (kernels, 3, tables)."""
    from analysis.estimators.fast.gp.peak import at_peak

    return np.array([at_peak(surface) for surface in block])


def _best_of(peaks: Array) -> Array:
    """H0's mean and variance for the best kernel, interpolated between its neighbours in α."""
    if len(peaks) == 1:
        return peaks[0, 1:]
    best = peaks[:, 0].argmax(axis=0)
    middle = best.clip(1, len(peaks) - 2)
    low, centre, high = (peaks[middle + k, :, np.arange(len(best))].T for k in (-1, 0, 1))
    slope, curvature = (high - low) / 2, high + low - 2 * centre
    x = np.where(best == middle, -slope[0] / np.minimum(curvature[0], -1e-12), best - middle)
    return (centre + slope * x + curvature * x**2 / 2)[1:]
