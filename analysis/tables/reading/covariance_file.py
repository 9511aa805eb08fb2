"""The covariance of an H(z) table: a matrix, a correlation matrix or a list of correlated pairs."""

from pathlib import Path

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError, listing
from analysis.tables.reading.lines import File, Line
from analysis.tables.reading.matrix import OtherRows, Rows, as_matrix, read_rows
from analysis.tables.table import Table
from analysis.tables.validation import ROUNDING, SHRUNK, is_correlation


def read_covariance(path: File, table: Table, *, has_errors: bool = True) -> Table:
    """The table with the errors that the file describes; its notes say how the file was read.

    A matrix follows the table's row order. It is a correlation matrix if its diagonal is all ones,
    and otherwise the total covariance, which replaces the table's errors.
    Lines of `z_i z_j rho` correlate the rows at those redshifts.

    Unless the table `has_errors` of its own, the file must hold the total covariance.
    """
    rows = read_rows(path, len(table))
    name, scale = Path(path).name, np.outer(table.sigma, table.sigma)
    if _is_pair_list(rows, table):
        matrix = _correlated_pairs(rows, table)
        note = f"Correlated pairs of rows as listed in {name}."
    else:
        matrix = as_matrix(rows, table.z, table.name)
        note = f"Read {name} as the correlation matrix of the table's errors."
    if not is_correlation(matrix):
        note = f"Read {name} as the total covariance, which replaces the table's errors."
    elif has_errors:
        matrix = matrix * scale
    else:
        raise InputError(f"{path}: holds only correlations, but {table.name} has no errors")
    # Under the file's name, a refusal points at the file with the fault.
    result = table.changed({"name": str(path)}).with_covariance(matrix)
    result = result.changed({"name": table.name}).with_note(note)
    if has_errors and (shrunk := result.sigma < SHRUNK * table.sigma).any():
        return result.with_note(
            f"The covariance gives smaller errors than the table in {shrunk.sum()} rows: check "
            "that it is the total, is not inverted and follows the table's row order."
        )
    return result


def _is_pair_list(rows: Rows, table: Table) -> bool:
    """Whether the lines are `z_i z_j rho`. Three such lines differ from a matrix by asymmetry."""
    if any(len(values) != 3 for _, values in rows):
        return False
    block = np.array([values for _, values in rows])
    if len(rows) == 3 and np.allclose(block, block.T, rtol=ROUNDING, atol=ROUNDING):
        return False
    return bool(np.isin(block[:, :2], table.z).any() or (np.abs(block[:, 2]) <= 1).all())


def _correlated_pairs(rows: Rows, table: Table) -> Array:
    """The table's correlation matrix, with the entries that the lines give."""
    correlation = np.eye(len(table)) if table.correlation is None else table.correlation.copy()
    listed: dict[frozenset[int], float] = {}
    for line, (first, second, rho) in rows:
        i, j = (_row_at(z, table, line) for z in (first, second))
        if not (rho == 1 if i == j else abs(rho) < 1):
            raise line.error(f"{rho:g} cannot be the correlation of z = {first:g} and {second:g}")
        if listed.setdefault(frozenset((i, j)), rho) != rho:
            raise line.error("an earlier line gives this pair another correlation")
        correlation[i, j] = correlation[j, i] = rho
    return correlation


def _row_at(z: float, table: Table, line: Line) -> int:
    distance = np.abs(table.z - z)
    found = np.flatnonzero(distance < 1e-6)
    if len(found) == 0:
        nearest = table.z[distance.argmin()]
        cause = f"{table.name} has no row at z = {z:g}; the nearest is {nearest:g}"
        raise OtherRows(line.error(f"{cause}, and a pair is written z_i z_j rho"))
    if len(found) > 1:
        rows = listing(table.rows[found])
        raise line.error(f"rows {rows} of {table.name} all have z = {z:g}; give a full matrix")
    return int(found[0])
