"""H0 for many similar tables, from one set of draws that covers all of their posteriors.

The draws come from a posterior whose errors were enlarged. Each table's own posterior follows by
giving the draws the weights exp(-χ²/2). A draw's H(z) is a combination of a few principal
components, so χ² is a quadratic form in its coefficients, and one matrix product gives it for
every table and draw.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from analysis.arrays import Array
from analysis.estimators.estimates import Estimates
from analysis.likelihood.chronometers import LONG_TABLE
from analysis.likelihood.dataset import DataSet, MockProbes
from analysis.likelihood.joint import Likelihood
from analysis.likelihood.knots import Knots, KnotStatistics
from analysis.models.background import Background
from analysis.posterior import LEVELS
from analysis.tables.batch import Batch
from analysis.tables.covariance import Covariance

_ENLARGEMENT = np.sqrt(3)  # of the errors; a mock's posterior is displaced by about its own width
_NEGLIGIBLE = 5e-3  # the error of a curve, in standard deviations of the whole table
_KNOTS = 32  # for tables that are long, or that have redshifts of their own
_EXAMINED_DRAWS = 512
_IMPOSSIBLE = -1e30  # the log weight of a draw with no universe; infinity would give NaN
_TABLES_AT_ONCE = 64
_GROUP = 16  # neighbours in H0, whose weights are summed before the quantiles are found


def covering(likelihood: Likelihood, batch: Batch, mocks: MockProbes = ()) -> Likelihood:
    """Data whose posterior covers that of every table in the batch.

    They are the mean of whatever varies from table to table, with enlarged errors. If the
    tables have different redshifts, the first stands for them all.
    """
    table = batch.whole.table(0)
    table = table.with_values(batch.H.mean(axis=0)) if len(batch.z) == 1 else table
    varied = tuple(
        copies[0].changed(
            values=np.mean([data.values for data in copies], axis=0),
            noise=Covariance(_ENLARGEMENT * copies[0].noise.sigma, copies[0].noise.correlation),
        )
        for copies in zip(*mocks, strict=True)
    )
    table = table.changed({"sigma": _ENLARGEMENT * table.sigma})
    return Likelihood(table, varied or likelihood.probes)


def is_accurate(weights: Array, tolerance: float) -> Array:
    """Whether the median and the 68% limits of H0 have a standard error below `tolerance` σ.

    Each row of the `weights` is one table's, for draws in rising order of H0. The draws are spread
    evenly in H0, so noise comes mainly from the scatter of the weights among neighbours. With S the
    sum of squares of that scatter and W the total weight, the probability p below a quantile has
    the variance Σ S (is_below - p)² / W². Dividing its root by the normal density at p turns it
    into a shift of the quantile in σ. For Sobol draws the true error is about 0.6 of this.
    """
    strata, p = weights.reshape(len(weights), -1, _GROUP), np.array([0.16, 0.5, 0.84])
    sums = strata @ np.ones(_GROUP, weights.dtype)
    scatter = (_GROUP * np.einsum("tsd,tsd->ts", strata, strata) - sums**2) / (_GROUP - 1)
    total = sums.sum(axis=1, keepdims=True)
    is_below = (sums.cumsum(axis=1) / total)[:, None] < p[:, None]
    variance = np.matvec((is_below - p[:, None]) ** 2, scatter) / total**2
    return (variance < tolerance**2 * np.exp(-(ndtri(p) ** 2)) / (2 * np.pi)).all(axis=1)


def reweighted(
    background: Background,
    log_weights: Array,
    batch: Batch,
    levels: tuple[float, ...],
    mocks: MockProbes = (),
    *,
    tolerance: float,
    near_limits: Array | None = None,
    on_knots: tuple[Array, Array] | None = None,
) -> Estimates:
    """H0 for each table, or NaN for one that the draws do not cover well enough.

    Args:
        background: The draws, whose number is a multiple of 16.
        log_weights: Their importance weights without the chronometers and without any probe that
            is in `mocks`: the log of the prior and the other probes over the sampling density.
        batch: The tables.
        levels: The probabilities of the quantiles that are wanted.
        mocks: The probes that differ from table to table, if any do.
        tolerance: The largest Monte Carlo error, in σ, at which a table gets an answer.
        near_limits: A mask of draws. A table that gives them 2.5% of its weight gets no answer.
        on_knots: For curves that are defined by their values at knots: those values, and the matrix
            that interpolates them to the batch's rows, shape (1 or tables, rows, knots).
    """
    is_real = np.isfinite(log_weights)
    terms = [_chronometer_terms(background, is_real, batch, on_knots)]
    terms += [_probe_terms(background, copies) for copies in zip(*mocks, strict=True)]
    terms += [(np.ones((len(batch), 1)), log_weights[None])]
    order = np.argsort(background["H0"])
    of_tables = np.hstack([term[0] for term in terms])
    of_draws = np.where(is_real, np.vstack([term[1] for term in terms]), 0)[:, order]
    of_draws[-1, ~is_real[order]] = _IMPOSSIBLE
    H0, parts = background["H0"][order], []
    for start in range(0, len(batch), _TABLES_AT_ONCE):
        logs = of_tables[start : start + _TABLES_AT_ONCE] @ of_draws
        logs -= logs.max(axis=1, keepdims=True)
        weights = np.exp(logs.clip(-40), dtype=np.float32)
        is_sound = is_accurate(weights, tolerance)
        if near_limits is not None:
            is_sound &= weights[:, near_limits[order]].sum(axis=1) < LEVELS[0] * weights.sum(axis=1)
        parts.append(_estimates(H0, weights, levels).declining(~is_sound))
    return Estimates.join(parts)


def _chronometer_terms(
    background: Background, is_real: Array, batch: Batch, on_knots: tuple[Array, Array] | None
) -> tuple[Array, Array]:
    """Two matrices whose product is -χ²/2 for each table and draw, up to a constant per table."""
    examined = np.flatnonzero(is_real)[:: is_real.sum() // _EXAMINED_DRAWS + 1]
    tolerance = _NEGLIGIBLE * batch.sigma.min() / np.sqrt(batch.rows)
    if len(batch.z) == 1 and batch.rows <= LONG_TABLE:
        H, interpolation = background.H(batch.z[0]), np.eye(batch.rows)[None]
    elif on_knots:
        H, interpolation = on_knots
    else:
        knots, step = Knots(max(batch.z.max(), 0.01), _KNOTS), batch.rows // LONG_TABLE + 1
        H, interpolation = background.H(knots.z), knots.basis(batch.z)
        errors = (
            H[examined] @ interpolation[0, ::step].T - background.H(batch.z[0, ::step])[examined]
        )
        if not np.sqrt(np.mean(errors**2)) < tolerance:
            return np.full((len(batch), 1), np.nan), np.ones((1, len(H)))  # no table gets an answer
    centre = H[examined].mean(axis=0)
    _, sizes, components = np.linalg.svd(H[examined] - centre, full_matrices=False)
    components = components[sizes / np.sqrt(H[examined].size) > tolerance]
    # With u = (1, coefficients), χ² = uᵀA u - 2 bᵀu + c. Since u₀ = 1, b can join A's first row.
    u = np.vstack([np.ones(len(H)), components @ (H - centre).T])
    A, b, _ = KnotStatistics.of(batch, interpolation @ np.vstack([centre, components]).T)
    i, j = np.triu_indices(len(u))
    of_tables = -A[:, i, j] * np.where(i == j, 0.5, 1) + np.where(i == 0, b[:, j], 0)
    return np.broadcast_to(of_tables, (len(batch), len(i))), u[i] * u[j]


def _probe_terms(background: Background, copies: Sequence[DataSet]) -> tuple[Array, Array]:
    """The same for simulated `copies` of a probe: -|d - r|²/2 = d·r - |r|²/2 + a constant."""
    first = copies[0]
    residuals = first.residuals(background)
    offsets = first.noise.whiten(np.array([first.values - data.values for data in copies]))
    of_draws = np.vstack([residuals.T, -np.vecdot(residuals, residuals) / 2])
    return np.column_stack([offsets, np.ones(len(copies))]), of_draws


def _estimates(H0: Array, weights: Array, levels: tuple[float, ...]) -> Estimates:
    """From `weights` (tables, draws) for draws in rising order of H0."""
    groups = weights.reshape(len(weights), -1, _GROUP) @ np.ones(_GROUP, np.float32)
    cdf = np.cumsum(groups, axis=1, dtype=float)
    total, middles, ends = cdf[:, -1], H0[_GROUP // 2 :: _GROUP], H0[_GROUP - 1 :: _GROUP]
    quantiles = np.array([np.interp(row[-1] * np.array(levels), row, ends) for row in cdf])
    mean = groups @ middles / total
    sd = np.sqrt(np.vecdot(groups, (middles - mean[:, None]) ** 2) / total)
    return Estimates(levels, quantiles, sd)
