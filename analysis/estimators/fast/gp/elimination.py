"""Compiled surfaces for batches of short tables, with all the grid's nodes side by side.

Both routes are a Cholesky factorisation built row by row. Given the rows before it, a row has a
residual r, a covariance c with H0 and a variance v. Adding it changes ln L by -(r²/v + ln v) / 2,
H0's mean by r c / v and H0's variance by -c²/v.

Dropping a row is the same step on P = (K + C)⁻¹, with r = (P y)ᵢ, c = (P k₀)ᵢ, v = Pᵢᵢ and the
signs of all but ln v reversed. Subsets that start with the same dropped rows share those steps.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

import numpy as np
from numba import njit

from analysis.arrays import Array
from analysis.estimators.fast.gp.grid import HyperparameterGrid, Surfaces
from analysis.estimators.process import Process
from analysis.tables.batch import Batch

Function = TypeVar("Function", bound=Callable[..., object])

# The sizes are those at which the work stays in the processor's cache.
_NODES_AT_ONCE = 2**18  # summed over subsets
_LENGTHS_AT_ONCE, _TABLES_AT_ONCE = 4, 4  # of tables with their own redshifts
# Logarithms are slow, so the factors 1/√v are multiplied up. This many fit single precision.
_FACTORS_PER_LOG = 4
_TOTALS = 4  # ln L, H0's mean and variance, and the product whose logarithm ln L still lacks

inlined = njit(inline="always")


def compiled(function: Function) -> Function:
    build = njit(function, fastmath={"contract", "reassoc", "nsz"}, error_model="numpy")
    with suppress(RuntimeError):  # raised where no folder is writable; each run then compiles
        build.enable_caching()
    return build


def _finished(totals: Array, process: Process, grid: HyperparameterGrid) -> Surfaces:
    totals = totals.reshape(-1, _TOTALS, *grid.shape)
    log_evidence = np.log(totals[:, 3])
    log_evidence += totals[:, 0]
    if callable(process.mean):
        totals[:, 1] += process.m(np.zeros(1))
    return Surfaces(log_evidence, totals[:, 1], totals[:, 2])


def separate_tables(process: Process, batch: Batch, grid: HyperparameterGrid) -> Iterator[Surfaces]:
    """For whole tables that each have their own redshifts."""
    i, j = np.tril_indices(batch.rows + 1)
    for start in range(0, len(batch), _TABLES_AT_ONCE):
        tables = batch[start : start + _TABLES_AT_ONCE]
        z = np.pad(tables.z, ((0, 0), (1, 0)))
        x, s, trend = process.x(z), process.s(z), process.trend(z)
        # Lower triangles, with z = 0 first, of the part of K + C that σf scales and of the rest.
        r = np.abs(x[:, i] - x[:, j])[:, :, None] / grid.length.values
        scaled = np.concatenate([process.k(r, alpha) for alpha in grid.alpha.values], axis=2)
        scaled *= (s[:, i] * s[:, j])[:, :, None]
        rest = (trend @ trend.mT + np.pad(tables.covariance, ((0, 0), (1, 0), (1, 0))))[:, i, j]
        y = tables.H - process.m(tables.z)
        totals = _factorise(y, scaled, np.ascontiguousarray(rest), grid.amplitude.values**2)
        yield _finished(totals, process, grid)


def subsets(
    process: Process, batch: Batch, grid: HyperparameterGrid, dtype: type[np.floating]
) -> Iterator[Surfaces]:
    """For subsets of one table. The whole table is solved in double precision, whatever `dtype`."""
    z, y = np.append(0, batch.z), np.append(0, batch.H - process.m(batch.z))
    amplitudes = grid.amplitude.values
    joint = np.concatenate(
        [process.covariance(z, amplitudes, ell, alpha) for alpha, ell in grid.scales]
    )
    joint[:, 1:, 1:] += batch.covariance
    # In the inverse with z = 0 included, the corner is 1 / Var H0, free of any cancellation, and
    # the first row is -P k₀ / Var H0. Eliminating that row leaves P.
    inverse = np.linalg.inv(joint)
    variance = 1 / inverse[:, 0, 0]
    gain = -inverse[:, 0] * variance[:, None]
    precision = inverse + gain[:, :, None] * inverse[:, None, :, 0]
    solved = precision @ y
    roots = np.diagonal(np.linalg.cholesky(joint[:, 1:, 1:]), axis1=1, axis2=2)
    log_evidence = -solved @ y / 2 - np.log(roots).sum(axis=1)
    whole = np.stack([log_evidence - log_evidence.max(), gain @ y, variance, np.ones(len(joint))])
    by_row = np.stack([solved.T, gain.T, np.diagonal(precision.T).T], axis=1)
    arrays = [np.ascontiguousarray(array, dtype) for array in (whole, precision.T, by_row)]
    step = max(1, _NODES_AT_ONCE // len(joint))
    for start in range(0, len(batch), step):
        dropped = batch.dropped[start : start + step] + 1
        yield _finished(_downdate(dropped, *arrays), process, grid)


@compiled
def _downdate(dropped: Array, whole: Array, precision: Array, by_row: Array) -> Array:
    (tables, depth), nodes, count = dropped.shape, whole.shape[1], len(by_row)
    # For each row: its entries of the factor, and its state after each of `done` eliminations.
    factor = np.empty((count, depth, nodes), whole.dtype)
    states = np.empty((count, depth, 3, nodes), whole.dtype)
    done = np.zeros(count, np.int64)
    pivots = np.empty((depth, 3, nodes), whole.dtype)
    totals = np.empty((depth, _TOTALS, nodes), whole.dtype)
    out = np.empty((tables, _TOTALS, nodes), whole.dtype)
    for table in range(tables):
        rows, first = dropped[table], 0
        while table > 0 and first < depth - 1 and rows[first] == dropped[table - 1, first]:
            first += 1
        np.minimum(done, first, done)
        for i in range(first, depth):
            row = rows[i]
            for j in range(done[row], i):
                _copy(factor[row, j], precision[rows[j], row])
                before = states[row, j - 1] if j else by_row[row]
                _reduce(j, factor[row], factor[rows[j]], pivots[j], before, states[row, j])
            done[row] = max(done[row], i)
            state = states[row, i - 1] if i else by_row[row]
            after = totals[i] if i < depth - 1 else out[table]
            _pivot(state, pivots[i], totals[i - 1] if i else whole, after, -1.0)
            if (i + 1) % _FACTORS_PER_LOG == 0 and i < depth - 1:
                _take_log(after)
    return out


@compiled
def _factorise(y: Array, scaled: Array, rest: Array, variances: Array) -> Array:
    (tables, rows), scales, count = y.shape, scaled.shape[2], len(variances)
    nodes = _LENGTHS_AT_ONCE * count
    factor, pivots = np.empty((rows, rows, nodes)), np.empty((rows, 3, nodes))
    states, totals = np.empty((2, 3, nodes)), np.empty((2, _TOTALS, nodes))
    out = np.empty((tables, _TOTALS, scales * count))
    for table in range(tables):
        for start in range(0, scales, _LENGTHS_AT_ONCE):
            first = min(start, scales - _LENGTHS_AT_ONCE)  # the last block may overlap
            kernel, other = scaled[table, :, first:], rest[table]
            totals[0, :2], totals[0, 3] = 0, 1
            _entry(totals[0, 2], kernel[0], variances, other[0])
            for i in range(rows):
                pair = (i + 1) * (i + 2) // 2
                states[0, 0] = y[table, i]
                _entry(states[0, 1], kernel[pair], variances, other[pair])
                _entry(states[0, 2], kernel[pair + i + 1], variances, other[pair + i + 1])
                for j in range(i):
                    _entry(factor[i, j], kernel[pair + j + 1], variances, other[pair + j + 1])
                    _reduce(j, factor[i], factor[j], pivots[j], states[j % 2], states[1 - j % 2])
                _pivot(states[i % 2], pivots[i], totals[i % 2], totals[1 - i % 2], 1.0)
                if (i + 1) % _FACTORS_PER_LOG == 0:
                    _take_log(totals[1 - i % 2])
            out[table, :, first * count : first * count + nodes] = totals[rows % 2]
    return out


@inlined
def _entry(entry: Array, kernel: Array, variances: Array, other: float) -> None:
    count = np.uint64(len(variances))  # unsigned indices spare Numba's test for negative ones
    for length in range(np.uint64(_LENGTHS_AT_ONCE)):
        correlation = kernel[length]
        for n in range(count):
            entry[length * count + n] = correlation * variances[n] + other


@inlined
def _reduce(j: int, row: Array, earlier: Array, pivot: Array, before: Array, after: Array) -> None:
    """Turn matrix entry `row[j]` into the factor's, and take the j-th pivot out of the row's state.

    A state holds the row's r, c and v; a pivot r/√v, c/√v and 1/√v. The sum is unrolled by four.
    """
    nodes = row.shape[1]
    for k in range(0, j - 3, 4):
        for n in range(nodes):
            row[j, n] -= (
                row[k, n] * earlier[k, n]
                + row[k + 1, n] * earlier[k + 1, n]
                + row[k + 2, n] * earlier[k + 2, n]
                + row[k + 3, n] * earlier[k + 3, n]
            )
    for k in range(j - j % 4, j):
        for n in range(nodes):
            row[j, n] -= row[k, n] * earlier[k, n]
    for n in range(nodes):
        entry = row[j, n] * pivot[2, n]
        row[j, n] = entry
        after[0, n] = before[0, n] - entry * pivot[0, n]
        after[1, n] = before[1, n] - entry * pivot[1, n]
        after[2, n] = before[2, n] - entry * entry


@inlined
def _pivot(state: Array, pivot: Array, before: Array, after: Array, change: float) -> None:
    """Update ln L and H0's mean and variance for a row that is added (+1) or removed (-1)."""
    one, half, sign = np.float32(1), np.float32(0.5), np.float32(change)  # which promote nothing
    for n in range(state.shape[1]):
        scale = one / np.sqrt(state[2, n])
        pivot[0, n], pivot[1, n], pivot[2, n] = state[0, n] * scale, state[1, n] * scale, scale
    for n in range(state.shape[1]):
        residual, cross = pivot[0, n], pivot[1, n]
        after[0, n] = before[0, n] - half * sign * residual * residual
        after[1, n] = before[1, n] + sign * residual * cross
        after[2, n] = before[2, n] - sign * cross * cross
    for n in range(state.shape[1]):
        after[3, n] = before[3, n] * pivot[2, n]


@inlined
def _take_log(totals: Array) -> None:
    for n in range(totals.shape[1]):
        totals[0, n] += np.log(totals[3, n])
        totals[3, n] = 1


@inlined
def _copy(target: Array, source: Array) -> None:
    # Numba's slice assignment is several times slower than this loop.
    for n in range(len(target)):
        target[n] = source[n]
