"""Compiled GP surfaces for batches of small tables, with all hyperparameter nodes side by side.

Both routes are a Cholesky factorisation built row by row. For a table of its own, the matrix is
K + C. For a subset, it is the dropped rows' block of the whole table's (K + C)⁻¹, and subsets
that start with the same dropped rows share those rows of the factor.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numba import njit

from analysis.arrays import Array
from analysis.estimators.fast.gp.prior import AMPLITUDES, LENGTHS, Process
from analysis.tables.batch import Batch

compiled = njit(cache=True, fastmath={"contract", "reassoc", "nsz"}, error_model="numpy")
inlined = njit(inline="always")
_TABLES_AT_ONCE = 256
_LENGTHS_AT_ONCE = 4
_GRID = (len(LENGTHS), len(AMPLITUDES))


def _joint_prior(process: Process, batch: Batch) -> tuple[Array, Array, Array]:
    """With z = 0 first: H, and the lower triangles of the kernel and of all other covariance."""
    z = np.pad(batch.z, ((0, 0), (1, 0)))
    trend = process.trend(z)
    rest = trend @ trend.mT + np.pad(batch.covariance, ((0, 0), (1, 0), (1, 0)))
    i, j = np.tril_indices(z.shape[1])
    kernel = process.correlation((z[:, i] - z[:, j])[:, :, None] / LENGTHS)
    return np.pad(batch.H, ((0, 0), (1, 0))), kernel, np.ascontiguousarray(rest[:, i, j])


def separate_tables(process: Process, batch: Batch) -> Iterator[Array]:
    """For whole tables that each have their own redshifts."""
    for start in range(0, len(batch), 4):
        H, kernel, rest = _joint_prior(process, batch[start : start + 4])
        yield _factorise(H, kernel, rest).reshape(-1, 3, *_GRID)


def subsets(process: Process, batch: Batch) -> Iterator[Array]:
    """For subsets of one table."""
    (H,), (kernel,), (rest,) = _joint_prior(process, batch)
    lower = (kernel.T[:, None] * AMPLITUDES[:, None] ** 2 + rest).reshape(-1, len(rest))
    joint = np.empty((len(lower), len(H), len(H)))
    i, j = np.tril_indices(len(H))
    joint[:, i, j] = joint[:, j, i] = lower
    # Inverting with z = 0 included gives H0's variance without a cancellation.
    inverse = np.linalg.inv(joint)
    variance = 1 / inverse[:, 0, 0]
    gain = -inverse[:, 0] * variance[:, None]
    precision = inverse + gain[:, :, None] * inverse[:, None, :, 0]
    solved = precision @ H
    log_likelihood = -(solved @ H + np.linalg.slogdet(joint[:, 1:, 1:])[1]) / 2
    whole = np.stack([log_likelihood, gain @ H, variance])
    by_row = np.stack([solved.T, gain.T, np.diagonal(precision.T).T], axis=1).copy()
    precision = precision.T.copy()
    for start in range(0, len(batch), _TABLES_AT_ONCE):
        dropped = batch.dropped[start : start + _TABLES_AT_ONCE] + 1
        yield _downdate(dropped, whole, precision, by_row).reshape(-1, 3, *_GRID)


@compiled
def _downdate(dropped: Array, whole: Array, precision: Array, by_row: Array) -> Array:
    (tables, depth), nodes, count = dropped.shape, whole.shape[1], len(by_row)
    # For each row: its entries of the factor, and its state after each of `done` eliminations.
    factor, states = np.empty((count, depth, nodes)), np.empty((count, depth, 3, nodes))
    done = np.zeros(count, np.int64)
    pivots, totals = np.empty((depth, 3, nodes)), np.empty((depth, 3, nodes))
    out = np.empty((tables, 3, nodes))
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
    return out


@compiled
def _factorise(H: Array, kernel: Array, rest: Array) -> Array:
    tables, rows, count = len(H), H.shape[1] - 1, len(AMPLITUDES)
    nodes = _LENGTHS_AT_ONCE * count
    factor, pivots = np.empty((rows, rows, nodes)), np.empty((rows, 3, nodes))
    states, totals = np.empty((2, 3, nodes)), np.empty((2, 3, nodes))
    out = np.empty((tables, 3, len(LENGTHS) * count))
    for table in range(tables):
        for first in range(0, len(LENGTHS), _LENGTHS_AT_ONCE):
            correlation, other = kernel[table, :, first:], rest[table]
            totals[0] = 0
            _entry(totals[0, 2], correlation[0], other[0])
            for i in range(rows):
                pair = (i + 1) * (i + 2) // 2
                states[0, 0] = H[table, i + 1]
                _entry(states[0, 1], correlation[pair], other[pair])
                _entry(states[0, 2], correlation[pair + i + 1], other[pair + i + 1])
                for j in range(i):
                    _entry(factor[i, j], correlation[pair + j + 1], other[pair + j + 1])
                    _reduce(j, factor[i], factor[j], pivots[j], states[j % 2], states[1 - j % 2])
                _pivot(states[i % 2], pivots[i], totals[i % 2], totals[1 - i % 2], 1.0)
            out[table, :, first * count : first * count + nodes] = totals[rows % 2]
    return out


@inlined
def _entry(entry: Array, correlations: Array, other: float) -> None:
    for length in range(_LENGTHS_AT_ONCE):
        correlation = correlations[length]
        for n in range(len(AMPLITUDES)):
            entry[length * len(AMPLITUDES) + n] = correlation * AMPLITUDES[n] ** 2 + other


@inlined
def _reduce(j: int, row: Array, earlier: Array, pivot: Array, before: Array, after: Array) -> None:
    """Turn matrix entry `row[j]` into the factor's, and take the j-th pivot out of the row's state.

    A state holds the row's residual, its covariance with H0 and its variance.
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
def _pivot(state: Array, pivot: Array, before: Array, after: Array, sign: float) -> None:
    """Update ln L and H0's mean and variance for a row that is added (+1) or removed (-1)."""
    for n in range(state.shape[1]):
        scale = 1 / np.sqrt(state[2, n])
        pivot[0, n], pivot[1, n], pivot[2, n] = state[0, n] * scale, state[1, n] * scale, scale
    for n in range(state.shape[1]):
        residual, cross = pivot[0, n], pivot[1, n]
        after[0, n] = before[0, n] + _log(pivot[2, n]) - sign * residual * residual / 2
        after[1, n] = before[1, n] + sign * residual * cross
        after[2, n] = before[2, n] - sign * cross * cross


@inlined
def _copy(target: Array, source: Array) -> None:
    # Numba's slice assignment is several times slower than this loop.
    for n in range(len(target)):
        target[n] = source[n]


@compiled
def _log(x: float) -> float:
    """ln x to 1e-9, in operations that the compiler can vectorise, unlike the C library's."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa between 1/√2 and √2
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    t = (mantissa - 1) / (mantissa + 1)
    s = t * t
    return exponent * np.log(2.0) + t * (2 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * 2 / 9))))
