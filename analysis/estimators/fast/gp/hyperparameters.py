"""One table's hyperparameters: their posterior on the grid, or their best fit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.gaussian_process.kernels import RationalQuadratic

from analysis.arrays import Array
from analysis.estimators.fast.gp.prior import ALPHAS, AMPLITUDES, LENGTHS, Process, log_cells
from analysis.estimators.fast.gp.reduction import Reduced
from analysis.estimators.fast.gp.spectral import Spectrum
from analysis.estimators.fast.gp.surfaces import reduced_surfaces
from analysis.estimators.fast.mixture import Mixture


class Nodes(NamedTuple):
    """Every pairing of a process and length in `scales` with one of `amplitudes`, weighted."""

    scales: list[tuple[Process, float]]
    amplitudes: Array
    weights: Array
    mixture: Mixture
    diagnostics: dict[str, float]


def _gaussians(log_weight: Array, mean: Array, variance: Array) -> Mixture:
    return Mixture(log_weight - np.log(variance) / 2, mean, 1 / variance)


def mixture(by_process: Sequence[Array]) -> Mixture:
    """H0's posterior with log-uniform priors on the hyperparameters."""
    log_likelihood, mean, variance = np.stack(by_process, axis=2).swapaxes(0, 1)
    log_prior = sum(np.ix_(*map(log_cells, (ALPHAS[: len(by_process)], LENGTHS, AMPLITUDES))))
    parts = (log_likelihood + log_prior, mean, variance)
    return _gaussians(*(part.reshape(len(mean), -1) for part in parts))


def marginalised(processes: list[Process], table: Reduced) -> Nodes:
    posterior = mixture([reduced_surfaces(process, table) for process in processes])
    weights = softmax(posterior.log_height[0] - np.log(posterior.precision[0]) / 2)
    grid = weights.reshape(-1, len(LENGTHS), len(AMPLITUDES)).sum(axis=0)
    diagnostics = {
        "amplitude": float(np.exp(grid.sum(axis=0) @ np.log(AMPLITUDES))),
        "length": float(np.exp(grid.sum(axis=1) @ np.log(LENGTHS))),
    }
    scales = [(process, length) for process in processes for length in LENGTHS]
    return Nodes(scales, AMPLITUDES, weights, posterior, diagnostics)


def best_fit(processes: list[Process], table: Reduced) -> Nodes:
    """Climbs from every summit of the grid that could be the highest."""
    axes = [np.log(AMPLITUDES), np.log(LENGTHS), np.log(ALPHAS)]
    axes = axes[: 2 if len(processes) == 1 else 3]
    grid = np.array([reduced_surfaces(p, table)[0, 0] for p in processes]).T
    summits = (grid == maximum_filter(grid, size=3, mode="nearest")) & (grid > grid.max() - 2)

    def scale_at(point: Array) -> tuple[Process, float]:
        _, length, *alpha = np.exp(point)
        kernel = RationalQuadratic(alpha=alpha[0]) if alpha else processes[0].kernel
        return Process(kernel, processes[0].terms), length

    def evaluate(point: Array) -> Array:
        return Spectrum(*scale_at(point), table).surfaces(np.exp(point[:1]))[0, :, :, None]

    def climb(index: Array) -> tuple[float, Array]:
        start = np.array([axis[i] for axis, i in zip(axes, index, strict=False)])
        result = minimize(
            lambda point: grid.max() - evaluate(point)[0].item(),
            start,
            method="L-BFGS-B",
            bounds=[axis[[0, -1]] for axis in axes],
            jac="3-point",
            options={"finite_diff_rel_step": 1e-4, "ftol": 1e-8, "maxls": 6},
        )
        return result.fun, result.x

    best = min(map(climb, np.argwhere(summits)), key=lambda found: found[0])[1]
    diagnostics = dict(zip(("amplitude", "length", "alpha"), np.exp(best).tolist(), strict=False))
    posterior = _gaussians(*evaluate(best))
    return Nodes([scale_at(best)], np.exp(best[:1]), np.ones(1), posterior, diagnostics)
