"""What arrays must satisfy to be measurements and their covariance."""

from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import ArrayLike

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.tables.covariance import Covariance, unless_diagonal

# Correlations printed to two decimals can differ by 0.01 across the diagonal.
ROUNDING = 0.011
FARTHEST = 6  # No measurement of H(z) comes near this redshift, though a forecast may.
SHRUNK = 0.9  # Rounding cannot make an error smaller than this fraction of its true value.
_LOWEST_H0 = 10
_TILE = 250  # A square of this side stays in the processor's cache.
# Radiation, which the models leave out, adds about 0.015% (1 + z) to H: 0.3% at this redshift.
RADIATION_MATTERS = 20


def as_array(values: ArrayLike, what: str, ndim: int) -> Array:
    """A copy in floats. Masked entries become NaN, so that they are refused and not unmasked."""
    try:
        masked = np.ma.is_masked(values)
        array = np.ma.array(values, float).filled(np.nan) if masked else np.array(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold only numbers: {error}") from None
    if array.ndim != ndim:
        raise InputError(f"{what} must be {ndim}-D but has shape {array.shape}")
    return array


def first_fault(z: Array, H: Array, sigma: Array) -> tuple[int, str] | None:
    """The index of a row that cannot be a measurement and the cause, if there is one."""
    for name, values, allowed, rule in (
        ("z", z, z >= 0, "zero or more"),
        ("H", H, H > 0, "positive"),
        ("the error", sigma, sigma > 0, "positive"),
    ):
        if not (allowed := allowed & np.isfinite(values)).all():
            row = int(allowed.argmin())
            return row, f"{name} is {values[row]:g} but must be finite and {rule}"
    return None


def first_impossible(z: Array, H: Array) -> tuple[int, str] | None:
    """Like `first_fault`, for a row whose z and H were swapped or lost a decimal point."""
    # Even a universe that never slowed has H = H0 (1 + z). Nearer rows may be in other units.
    impossible = (z > FARTHEST) & (_LOWEST_H0 * (1 + z) > H)
    row = int(impossible.argmax())
    cause = f"H = {H[row]:g} at z = {z[row]:g} is impossible; are they swapped or mistyped?"
    return (row, cause) if impossible.any() else None


def typical_E(z: Array) -> Array:
    """H/H0 in flat ΛCDM with Om0 = 0.3. It serves to recognise mistakes, and enters no fit."""
    return np.sqrt(0.3 * (1 + z) ** 3 + 0.7)


def implied_H0(z: Array, H: Array) -> float:
    """A rough value by which to recognise a table of H(z)."""
    return float(np.median(H / typical_E(z)))


def is_correlation(matrix: Array) -> bool:
    """Whether the diagonal is all ones."""
    return np.allclose(np.diag(matrix), 1, rtol=0, atol=1e-4)


def as_covariance(values: ArrayLike, what: str, size: int) -> Covariance:
    """The errors that a matrix describes, refusing one that is no covariance of `size` rows."""
    matrix = as_array(values, what, 2)
    if matrix.shape != (size, size):
        rows, columns = matrix.shape
        raise InputError(f"{what} is {rows} x {columns} but the table has {size} rows")
    return positive_definite(normalise(matrix, what), matrix, what)


def normalise(matrix: Array, what: str) -> Array:
    """Overwrite a covariance with its correlations, and return the standard errors.

    The matrix must be symmetric but for rounding. Working on one tile at a time needs no copy.
    """
    if not np.isfinite(matrix).all():
        i, j = np.argwhere(~np.isfinite(matrix))[0] + 1
        raise InputError(f"{what} is not finite in row {i}, column {j}")
    if np.diag(matrix).min() <= 0:
        i = np.diag(matrix).argmin() + 1
        raise InputError(f"{what} is not positive definite: diagonal entry {i} is not above 0")
    sigma = np.sqrt(np.diag(matrix))
    for top, left in combinations_with_replacement(range(0, len(matrix), _TILE), 2):
        rows, columns = slice(top, top + _TILE), slice(left, left + _TILE)
        scale = np.outer(sigma[rows], sigma[columns])
        upper, lower = matrix[rows, columns] / scale, matrix[columns, rows].T / scale
        if not np.array_equal(upper, lower):
            for i, j in np.argwhere(np.abs(upper - lower) > ROUNDING) + (top, left):
                raise InputError(
                    f"{what} is not symmetric: row {i + 1}, column {j + 1} holds {matrix[i, j]:g} "
                    f"but row {j + 1}, column {i + 1} holds {matrix[j, i]:g}"
                )
            upper = (upper + lower) / 2
        matrix[rows, columns] = matrix.T[rows, columns] = upper
    np.fill_diagonal(matrix, 1)
    return sigma


def positive_definite(sigma: Array, correlation: Array, what: str) -> Covariance:
    """These errors, refused if some combination of the rows would have no variance."""
    if not (noise := Covariance(sigma, unless_diagonal(correlation))).is_positive_definite:
        raise InputError(
            f"{what} is not positive definite; it must describe the total errors, "
            "statistical ones included, with enough digits"
        )
    return noise
