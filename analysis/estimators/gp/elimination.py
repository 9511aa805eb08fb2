"""Gaussian elimination of chosen rows, compiled, with all the nodes of a grid side by side.

Conditioning on a row is one step of Gaussian elimination. Given the rows before it, the row has a
variance v, a residual r and a covariance c with H0. Adding it to the data changes

    ln L by -(r²/v + ln v) / 2,    the mean of H0 by r c / v,    its variance by -c²/v.

Removing a row from the whole table is the same step on P = (K + C)⁻¹, with v = Pᵢᵢ, r = (P y)ᵢ,
c = (P k₀)ᵢ, and the opposite sign for every term but ln v. These are the forward and the reverse
sweep of Goodnight (1979), The American Statistician 33, 149.
"""

from __future__ import annotations

import numpy as np

from analysis.arrays import Array
from analysis.support.compiling import compiled

# Logarithms are slow, so the factors 1/√v are multiplied up first. Each lies within 10^±9, so the
# product of this many fits even in single precision.
_FACTORS_PER_LOGARITHM = 4


def eliminate(matrix: Array, chosen: Array, start: Array, sign: int) -> Array:
    """ln L and the mean and variance of H0 after eliminating each table's `chosen` rows.

    Args:
        matrix: K + C or P, with r and c as two further columns; shape (rows, rows + 2, nodes).
        chosen: Shape (tables, steps). A table that begins with the same rows as the one before it
            reuses those steps, so that subsets in sorted order cost little more than one step each.
        start: The three results before the first step, shape (3, nodes).
        sign: 1 to add the rows to the data, or -1 to remove them.

    Returns:
        An array of shape (3, tables, nodes).
    """
    out = compiled(_eliminate)(matrix, chosen, start, matrix.dtype.type(sign))
    out[0] += np.log(out[3])
    return out[:3]


def _eliminate(matrix: Array, chosen: Array, start: Array, sign: float) -> Array:
    """A Cholesky factorisation, row by row. The loops over nodes become vector instructions."""
    (tables, steps), rows, nodes = chosen.shape, len(matrix), matrix.shape[2]
    one, half = np.float32(1), np.float32(0.5)  # These keep single precision single.
    # Row i of the factor L has 1/√v in place of its diagonal. The last two rows hold r/√v and c/√v.
    L = np.empty((steps + 2, steps, nodes), matrix.dtype)
    # The three results after each step, and the product whose logarithm ln L still lacks.
    totals = np.ones((steps + 1, 4, nodes), matrix.dtype)
    totals[0, :3] = start
    out = np.empty((4, tables, nodes), matrix.dtype)
    for table in range(tables):
        shared = 0
        while table and shared < steps and chosen[table, shared] == chosen[table - 1, shared]:
            shared += 1
        for i in range(shared, steps):
            for column in range(i + 3):
                # The columns are the earlier rows, this row itself, and then r and c.
                j = column if column <= i else steps + column - i - 1
                source = matrix[chosen[table, i], chosen[table, j] if j <= i else rows + j - steps]
                entry, pivot = L[max(i, j), min(i, j)], L[min(i, j), min(i, j)]
                for n in range(nodes):
                    entry[n] = source[n]
                for k in range(min(i, j)):
                    for n in range(nodes):
                        entry[n] -= L[i, k, n] * L[j, k, n]
                for n in range(nodes):
                    entry[n] = one / np.sqrt(entry[n]) if i == j else entry[n] * pivot[n]
            r, c, before, after = L[steps, i], L[steps + 1, i], totals[i], totals[i + 1]
            for n in range(nodes):
                after[0, n] = before[0, n] - half * sign * r[n] * r[n]
                after[1, n] = before[1, n] + sign * r[n] * c[n]
            for n in range(nodes):
                after[2, n] = before[2, n] - sign * c[n] * c[n]
                after[3, n] = before[3, n] * L[i, i, n]
            if (i + 1) % _FACTORS_PER_LOGARITHM == 0 and i + 1 < steps:
                for n in range(nodes):
                    after[0, n], after[3, n] = after[0, n] + np.log(after[3, n]), one
        for total in range(4):
            for n in range(nodes):  # Numba's slice assignment is several times slower than this.
                out[total, table, n] = totals[steps, total, n]
    return out
