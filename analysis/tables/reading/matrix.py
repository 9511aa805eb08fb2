"""Square matrices in text files, whatever they describe.

A matrix may be a square with or without labels, a triangle, or a list of its entries after an
optional statement of its size.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import mode

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.tables.reading.cells import number, quantity
from analysis.tables.reading.lines import MAX_LINES, File, Line, read_lines
from analysis.tables.reading.plain_numbers import read_plain_numbers
from analysis.tables.reading.splitting import choose_separator, split

Rows = list[tuple[Line, Array]]

_LONGEST_ENTRY = 32  # In characters; `numpy.savetxt` writes up to 26.
# From this size on, the compiled reader repays the half second that it takes to load.
_LARGE_BYTES = 10**7


class OtherRows(InputError):
    """The file describes other rows than the table's."""


def read_rows(path: File, size: int) -> Rows:
    """The lines of numbers in a file that should describe `size` rows.

    Titles, labels and a leading statement of the size are left out. A large matrix of plain
    numbers comes back as a single row.
    """
    file, megabytes = Path(path).expanduser(), _LONGEST_ENTRY * size**2 // 10**6 + 2
    file_bytes = file.stat().st_size if file.is_file() else 0
    if file_bytes > megabytes * 10**6:
        raise OtherRows(f"{path}: the file is far larger than a matrix for {size:,} rows")
    with suppress(InputError):  # What is no plain number may be a label, which is handled below.
        if file_bytes > _LARGE_BYTES and len((rows := _as_one_row(path, size))[0][1]) == size**2:
            return rows
    lines = read_lines(path, megabytes=megabytes)
    content = [line for line in lines if line.text]
    rows = _numbers(content, size) if len(lines) < MAX_LINES else _as_one_row(path, size)
    if not rows:
        raise InputError(f"{path}: found no rows of a matrix")
    first, rest = rows[0][1], sum(len(values) for _, values in rows[1:])
    states_size = len(first) < 3 and len(set(first)) == 1 and rest == first[0] ** 2
    numbers_columns = np.array_equal(first, np.arange(size))
    return rows[1:] if rest and (states_size or numbers_columns) else rows


def as_matrix(rows: Rows, z: Array, table_name: str) -> Array:
    """The matrix for a table whose rows have the redshifts `z`, which may label its lines."""
    size, lengths = len(z), [len(values) for _, values in rows]
    flat = np.concatenate([values for _, values in rows]) if rows[1:] else rows[0][1]
    if len(flat) == size**2 and (len(set(lengths)) == 1 or len(rows) > size):
        return flat.reshape(size, size)
    if lengths == [size + 1] * size:  # Each line may start with its redshift or its number.
        block = flat.reshape(size, size + 1)
        if any(np.allclose(block[:, 0], ids) for ids in (z, range(size), range(1, size + 1))):
            return block[:, 1:]
    for order, indices in ((1, np.tril_indices), (-1, np.triu_indices)):
        if lengths == list(range(1, size + 1))[::order]:
            matrix, (i, j) = np.empty((size, size)), indices(size)
            matrix[i, j] = matrix[j, i] = flat
            return matrix
    usual = mode(lengths)
    for line, values in rows:
        if len(values) != usual:
            raise line.error(f"has {len(values)} entries but other lines have {usual}")
    side = math.isqrt(len(flat))
    found = f"{side} x {side}" if side**2 == len(flat) else f"{len(rows)} x {usual}"
    raise OtherRows(
        f"{rows[0][0].path}: the matrix is {found} but {table_name} has {size} rows; "
        "it needs a row and a column for each"
    )


def _numbers(lines: Sequence[Line], size: int) -> Rows:
    """The numbers on each line, without headings and labels, refusing any that is not finite."""
    separator = choose_separator([line.text[:200] for line in lines[:20]])
    delimiter = separator.strip(" ") or None
    decimal_points = any("." in line.text for line in lines if re.match(r"\W*\d", line.text))
    rows: Rows = []
    for line in lines:
        try:
            # Millions of entries are possible, so a line of plain numbers goes straight to NumPy.
            values = np.loadtxt([line.text], delimiter=delimiter, comments=None, ndmin=1)
        except ValueError:
            cells = split(line.text, separator)
            if not rows and _is_heading(cells, size):
                continue
            if decimal_points and (mixed := [c for c in cells if "," in c and quantity(c)]):
                raise line.error(f"{mixed[0]!r} has a comma, but others have points") from None
            values = np.array([number(cell) for cell in _without_labels(cells, size)])
        if not (finite := np.isfinite(values)).all():
            raise line.error(f"entry {finite.argmin() + 1} is not a finite number")
        rows.append((line, values))
    return rows


def _as_one_row(path: File, size: int) -> Rows:
    """The entries in a file of plain numbers, without a leading statement of their size."""
    entries = read_plain_numbers(str(path), size**2)
    states_size = entries.size and len(entries) == entries[0] ** 2 + 1
    return [(Line(str(path), 1, "", ""), entries[1:] if states_size else entries)]


def _is_heading(cells: Sequence[str], size: int) -> bool:
    """Whether the cells are a title, or the labels of the columns after an empty corner."""
    numeric = [not math.isnan(number(cell)) for cell in cells]
    if not any(numeric[:2]) or not cells[0] and len(cells) == size + 1:
        return True
    return not numeric[0] and 2 * sum(numeric) <= len(cells)


def _without_labels(cells: Sequence[str], size: int) -> Sequence[str]:
    """The cells without a row's name before them, or a pair's source after them."""
    if len(cells) == size + 1 and math.isnan(number(cells[0])):
        return cells[1:]
    # Text after three numbers names a pair's source, unless the row is as long as a matrix's.
    names_source = 3 < len(cells) != size and math.isnan(number(cells[3]))
    return cells[:3] if names_source else cells
