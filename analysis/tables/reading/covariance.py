"""Covariance files: a matrix, a correlation matrix or a list of correlated pairs."""

import math
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.tables.reading.cells import number, quantity
from analysis.tables.reading.lines import MAX_LINES, File, Line, read_lines
from analysis.tables.reading.measurements import NO_ERRORS
from analysis.tables.reading.splitting import choose_separator, split
from analysis.tables.selection import listing
from analysis.tables.table import Table
from analysis.tables.validation import ROUNDING

_MEGABYTES = 120  # 2,000 rows of numbers as numpy.savetxt writes them
_SHRUNK = 0.9  # rounding cannot make an error this much smaller than the table's
Rows = list[tuple[Line, Array]]


class OtherRows(InputError):
    """The file describes other rows than the table's."""


def read_covariance(path: File, table: Table) -> Table:
    """The table with the errors that the file describes; its notes say how the file was read.

    A matrix follows the table's row order. It is a correlation matrix if its diagonal is all ones,
    and otherwise the total covariance, which replaces the table's errors.
    Lines of `z_i z_j rho` correlate the rows at those redshifts.
    """
    content = (line for line in read_lines(path, megabytes=_MEGABYTES) if line.text)
    lines = list(islice(content, MAX_LINES + 1))
    rows = _numbers(lines, len(table)) if len(lines) <= MAX_LINES else _long_column(lines, table)
    if not rows:
        raise InputError(f"{path}: found no rows of a matrix, nor pairs written z_i z_j rho")
    name, scale = Path(path).name, np.outer(table.sigma, table.sigma)
    is_total, has_errors = False, NO_ERRORS not in table.notes
    if _is_pair_list(rows, table):
        covariance = _correlated_pairs(rows, table) * scale
        note = f"Correlated pairs of rows as listed in {name}."
    elif np.allclose(np.diag(matrix := _matrix(rows, table)), 1, rtol=0, atol=1e-4):
        covariance = matrix * scale
        note = f"Read {name} as the correlation matrix of the table's errors."
    else:
        covariance, is_total = matrix, True
        note = f"Read {name} as the total covariance, which replaces the table's errors."
    if not has_errors and not is_total:
        raise InputError(f"{path}: holds only correlations, but {table.name} has no errors")
    # Under this name, a refusal points at the file with the fault.
    result = table.changed({"name": str(path)}).with_covariance(covariance)
    notes = (*(earlier for earlier in result.notes if earlier != NO_ERRORS), note)
    result = result.changed({"name": table.name, "notes": notes})
    if has_errors and (shrunk := result.sigma < _SHRUNK * table.sigma).any():
        return result.with_note(
            f"The covariance gives smaller errors than the table in {shrunk.sum()} rows: check "
            "that it is the total, is not inverted and follows the table's row order."
        )
    return result


def _numbers(lines: Sequence[Line], size: int) -> Rows:
    """The rows of numbers, without titles, labels or a leading statement of the size."""
    separator = choose_separator([line.text[:200] for line in lines[:20]])
    delimiter = separator.strip(" ") or None
    decimal_points = any("." in line.text for line in lines if re.match(r"\W*\d", line.text))
    rows: Rows = []
    for line in lines:
        try:
            # Millions of entries are possible, so plain numbers take the short way.
            values = np.loadtxt([line.text], delimiter=delimiter, comments=None, ndmin=1)
        except ValueError:
            cells = split(line.text, separator)
            if not rows and _is_heading(cells, size):
                continue
            if decimal_points and (mixed := [c for c in cells if "," in c and quantity(c)]):
                raise line.error(f"{mixed[0]!r} has a comma, but others have points") from None
            values = _values(_without_labels(cells, size))
        if not (finite := np.isfinite(values)).all():
            raise line.error(f"entry {finite.argmin() + 1} is not a finite number")
        rows.append((line, values))
    if len(rows) > 1:
        first, rest = rows[0][1], sum(len(values) for _, values in rows[1:])
        states_size = len(first) < 3 and len(set(first)) == 1 and rest == first[0] ** 2
        if states_size or np.array_equal(first, np.arange(size)):
            return rows[1:]
    return rows


def _long_column(start: Sequence[Line], table: Table) -> Rows:
    """A matrix with one entry on each of up to four million lines, given the first of them."""
    first, size = start[0], len(table)
    if math.isnan(number(start[-1].text)):
        raise InputError(
            f"{first.path}: has more than {MAX_LINES:,} lines, "
            "which is allowed only for a matrix with one entry on each line"
        )
    try:
        flat = np.loadtxt(Path(first.path).expanduser(), encoding="utf-8-sig").ravel()
    except ValueError as error:
        raise InputError(f"{first.path}: needs one plain number on each line: {error}") from None
    return [(first, flat[1:] if flat[0] == size and len(flat) == size**2 + 1 else flat)]


def _values(cells: Sequence[str]) -> Array:
    try:
        return np.array([cell.replace(",", ".") for cell in cells], dtype=float)
    except ValueError:
        return np.array([number(cell) for cell in cells])


def _is_heading(cells: Sequence[str], size: int) -> bool:
    """Whether the cells are a title, or the labels of the columns after an empty corner."""
    numeric = [not math.isnan(number(cell)) for cell in cells]
    if not any(numeric[:2]) or not cells[0] and len(cells) == size + 1:
        return True
    return not numeric[0] and 2 * sum(numeric) <= len(cells)


def _without_labels(cells: Sequence[str], size: int) -> Sequence[str]:
    if len(cells) == size + 1 and math.isnan(number(cells[0])):
        return cells[1:]
    # Text after three numbers names a pair's source, unless the row is as long as a matrix's.
    names_source = 3 < len(cells) != size and math.isnan(number(cells[3]))
    return cells[:3] if names_source else cells


def _is_pair_list(rows: Rows, table: Table) -> bool:
    if any(len(values) != 3 for _, values in rows):
        return False
    block = np.array([values for _, values in rows])
    if len(rows) == 3 and np.allclose(block, block.T, rtol=ROUNDING, atol=ROUNDING):
        return False
    return bool(np.isin(block[:, :2], table.z).any() or (np.abs(block[:, 2]) <= 1).all())


def _correlated_pairs(rows: Rows, table: Table) -> Array:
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


def _matrix(rows: Rows, table: Table) -> Array:
    size, lengths = len(table), [len(values) for _, values in rows]
    flat = np.concatenate([values for _, values in rows])
    if len(flat) == size**2 and (len(set(lengths)) == 1 or len(rows) > size):
        return flat.reshape(size, size)
    if lengths == [size + 1] * size:
        block = flat.reshape(size, size + 1)
        if any(np.allclose(block[:, 0], ids) for ids in (table.z, range(size), range(1, size + 1))):
            return block[:, 1:]
    for shape, indices in ((1, np.tril_indices), (-1, np.triu_indices)):
        if lengths == list(range(1, size + 1))[::shape]:
            matrix, (i, j) = np.empty((size, size)), indices(size)
            matrix[i, j] = matrix[j, i] = flat
            return matrix
    usual = max(set(lengths), key=lengths.count)
    for line, values in rows:
        if len(values) != usual:
            raise line.error(f"has {len(values)} entries but other lines have {usual}")
    side = math.isqrt(len(flat))
    found = f"{side} x {side}" if side**2 == len(flat) else f"{len(rows)} x {usual}"
    raise OtherRows(
        f"{rows[0][0].path}: the matrix is {found} but {table.name} has {size} rows; "
        "it needs a row and a column for each"
    )
