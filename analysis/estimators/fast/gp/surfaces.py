"""The surfaces over a grid of hyperparameters, by whichever route suits the batch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from analysis.arrays import Array
from analysis.estimators.fast.gp.fixed_length import FixedLengthGP, knot_surfaces
from analysis.estimators.fast.gp.grid import HyperparameterGrid, Surfaces
from analysis.estimators.fast.gp.knots import KnotData, ever_finer, interpolation, resolved
from analysis.estimators.process import Process
from analysis.tables.batch import Batch

SHORT_TABLE = 100  # rows; past this, knots are quicker than factorising K + C at every node
_WORST_CONDITION = 1e12  # of K + C, which still leaves four digits
# Many subsets are twice as quick in single precision. That serves if they keep most rows of
# a table like the paper's, for then the dropped rows' block of (K + C)⁻¹ is far from singular.
_MANY, _MILD = 500, 1e7
_FEW_SUBSETS = 4  # too few to repay inverting K + C at every node
_LONG_SUBSETS_AT_ONCE = 16


def _condition(process: Process, batch: Batch) -> float:
    """About the largest condition number of K + C: the trace of K in units of the errors."""
    z = batch.z
    variance = (process.trend(z) ** 2).sum(axis=2) + (process.amplitudes[1] * process.s(z)) ** 2
    return float((variance / batch.sigma**2).sum(axis=1).max())


def is_ordinary(process: Process, batch: Batch) -> bool:
    """Whether K + C is small enough, and far enough from singular, to factorise as it stands."""
    return batch.rows <= SHORT_TABLE and _condition(process, batch) < _WORST_CONDITION


def knots_for(process: Process, batch: Batch) -> Array:
    """Enough for the first table with all its rows. The last resort, its redshifts, is exact."""
    first, own = batch.whole[:1], np.union1d(0, batch.z[0])
    if len(own) <= SHORT_TABLE:
        return own
    grid = HyperparameterGrid.of(process).thinned()
    fewer = [knots for knots in ever_finer(process, own, own[-1]) if len(knots) < len(own)]
    candidates = (KnotData.of(first, knots) for knots in fewer)
    found = resolved(candidates, lambda data: grid.moments(knot_surfaces(process, data, grid)))
    return own if found is None else found.z


def on_knots(process: Process, batch: Batch) -> Callable[[HyperparameterGrid], Surfaces]:
    """The route for one table that is long or very precise."""
    return partial(knot_surfaces, process, KnotData.of(batch, knots_for(process, batch)))


def in_blocks(process: Process, batch: Batch, grid: HyperparameterGrid) -> Iterator[Surfaces]:
    """For a few tables at a time, in their order."""
    subsets, unrelated = bool(batch.dropped.size), len(batch.z) > 1
    # The dropped rows' block of (K + C)⁻¹ nears singular if they are many and the table precise.
    mild = batch.dropped.shape[1] <= batch.rows / 4, _condition(process, batch) < _MILD
    shared = batch.shares_design and len(batch) > _FEW_SUBSETS and any(mild)
    if (shared if subsets else unrelated) and is_ordinary(process, batch):
        # Numba is slow to load, and single fits do without it.
        from analysis.estimators.fast.gp import elimination

        if subsets:
            single = all(mild) and len(batch) >= _MANY
            yield from elimination.subsets(
                process, batch, grid, np.float32 if single else np.float64
            )
        else:
            yield from elimination.separate_tables(process, batch, grid)
    elif unrelated:
        yield from (on_knots(process, batch[i : i + 1])(grid) for i in range(len(batch)))
    elif batch.dropped.shape[1] == 1 and batch.shares_design:
        yield _without_one_row(process, batch, grid)
    else:
        knots = knots_for(process, batch)
        step = len(batch) if batch.shares_design and not subsets else _LONG_SUBSETS_AT_ONCE
        for start in range(0, len(batch), step):
            yield knot_surfaces(process, KnotData.of(batch[start : start + step], knots), grid)


def _without_one_row(process: Process, batch: Batch, grid: HyperparameterGrid) -> Surfaces:
    """Rank-one changes to the whole table's fit.

    With P = (K + C)⁻¹, α = (P y)ᵢ and β = (P k₀)ᵢ, leaving row i out changes ln L by
    (α² / Pᵢᵢ - ln Pᵢᵢ) / 2, H0's mean by -α β / Pᵢᵢ and its variance by β² / Pᵢᵢ. By Woodbury's
    identity, for t = (C⁻¹H)ᵢ as a function of the curve and with the whole table's posterior,
    Pᵢᵢ = (C⁻¹)ᵢᵢ - Var t, α = (C⁻¹y)ᵢ - ⟨t⟩ and β = Cov[t, H0].
    """
    knots, amplitudes = knots_for(process, batch), grid.amplitude.values
    rows, whole = batch.dropped[:, 0], KnotData.of(batch.whole, knots)
    precision = batch.precision_rows(rows)
    own, t = precision[np.arange(len(rows)), rows], precision @ interpolation(knots, batch.z[0])
    by_scale = []
    for scale in grid.scales:
        fit = FixedLengthGP(process, *scale, whole)
        t_modes, variances = t @ fit.modes[0], fit.variances(amplitudes)[0]
        P = own[:, None] - t_modes**2 @ variances
        alpha = (precision @ batch.H[0])[:, None] - t @ fit.mean(amplitudes).T
        beta = (t_modes * fit.modes[0, 0]) @ variances
        changes = np.array([(alpha**2 - P * np.log(P)) / 2, -alpha * beta, beta**2]) / P
        by_scale.append(fit.surfaces(amplitudes) + changes)
    return grid.surfaces(by_scale)
