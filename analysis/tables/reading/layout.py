"""Telling a table's rows from the titles and footers around them."""

import re
from collections.abc import Sequence
from statistics import mode
from typing import NamedTuple

from analysis.errors import InputError
from analysis.tables.reading.cells import MEASUREMENT, UNSIGNED, has_errors, quantity
from analysis.tables.reading.lines import MAX_LINES, File, Line
from analysis.tables.reading.splitting import SAMPLED_LINES, choose_separator, count_numbers, split

# These bound the work on a file that is no table.
MAX_COLUMNS, SAMPLED_CHARACTERS, _SAMPLED_CELLS = 100, 400, 40
# People and programs write these in place of a missing value.
MISSING = re.compile(r"[-+]?(?:nan|inf\w*)|#?n/?a|null|none|\?+|-+|\.\.\.|#\w+\S*[!?]", re.I)
# A decimal number with a stray character or two, as in `0.4x`, is a damaged redshift.
_DECIMAL = re.compile(r"\W?\d*[.,]\d+[^.\d]{0,2}")


class Layout(NamedTuple):
    """Everything from the first row to the last, damaged or not, and the lines around it.

    `numeric` lists the columns that hold numbers, and `width` is the usual count of cells in a row.
    """

    separator: str
    above: list[Line]
    rows: list[Line]
    below: list[Line]
    numeric: list[int]
    width: int


def find_layout(lines: Sequence[Line], path: File, max_rows: int) -> Layout:
    """Cut the lines into cells and find where the rows start and end."""
    content = [line for line in lines if line.text]
    if len(content) > 2 * max_rows or len(lines) >= MAX_LINES:
        raise InputError(f"{path}: has more than the limit of {max_rows:,} rows")
    separator = choose_separator([line.text[:SAMPLED_CHARACTERS] for line in content])
    if separator == "&":
        content = [line for line in content if not _is_latex_command(line.text)]
    rows = _aligned([line.cut(split(line.text, separator)) for line in content], separator)
    sound = [row for row in rows if count_numbers(row.cells[:_SAMPLED_CELLS]) >= 2]
    numeric = numeric_columns(sound) if sound else []
    inside = [i for i, row in enumerate(rows) if sound and _resembles_data(row, numeric[:3])]
    if not inside:
        raise InputError(f"{path}: found no rows of numbers; each needs a redshift and a value")
    has_preamble = len(inside) > 1 and _is_preamble(rows[inside[0]], len(inside) - 1)
    first, last = inside[1 if has_preamble else 0], inside[-1]
    above = [line for line in lines if not line.text and line.number < rows[first].number]
    above = sorted(above + rows[:first], key=lambda line: line.number)
    rows, below = rows[first : last + 1], rows[last + 1 :]
    return Layout(separator, above, rows, below, numeric, mode(len(row.cells) for row in rows))


def numeric_columns(rows: Sequence[Line]) -> list[int]:
    """The columns in which at least half of the rows hold a number."""
    rows = rows[:: len(rows) // SAMPLED_LINES + 1]
    width = min(max(len(row.cells) for row in rows), MAX_COLUMNS)
    counts = [sum(quantity(row.cell(i)) is not None for row in rows) for i in range(width)]
    return [i for i, count in enumerate(counts) if 2 * count >= len(rows)]


def _resembles_data(row: Line, key_columns: Sequence[int]) -> bool:
    """Whether the line may be a row. A damaged row must pass, or it would be skipped as a title."""

    def is_entry(text: str) -> bool:
        return quantity(text) is not None or MISSING.fullmatch(text) is not None

    keys = [row.cell(i) for i in key_columns]
    if any(map(quantity, keys)) and sum(map(is_entry, keys)) >= 2:
        return True
    if keys and (_DECIMAL.fullmatch(keys[0]) or all(map(MISSING.fullmatch, keys[:2]))):
        return True
    if any(map(has_errors, (*keys[:2], *row.cells[:2]))) or MEASUREMENT.search(row.text):
        return True
    # The row may be written with another separator than the rest.
    words = re.findall(r'[^\s,;|&"]+', row.text[:SAMPLED_CHARACTERS])
    leads = all(re.fullmatch(rf"{UNSIGNED}(?:±.*)?", word) for word in words[:2])
    return leads or 2 * sum(quantity(word) is not None for word in words) > len(words)


def _is_preamble(row: Line, count: int) -> bool:
    """Whether the row gives the number of rows, or numbers the columns as pandas does."""
    cells = [cell for cell in row.cells if cell]
    numbering = len(cells) > 2 and cells == [str(i) for i in range(len(cells))]
    return numbering or (len(cells) < 3 and cells[:1] == [str(count)])


def _is_latex_command(text: str) -> bool:
    return "&" not in text and text.lstrip().startswith(("\\", "{", "}"))


def _aligned(rows: list[Line], separator: str) -> list[Line]:
    """The rows without the shifts from padding with tabs, or from a label such as `Lya QSO`."""
    if len({len(row.cells) for row in rows}) == 1:
        return rows
    sound = [row.cells for row in rows if count_numbers(row.cells[:_SAMPLED_CELLS]) >= 3]
    equally_filled = len({sum(map(bool, cells)) for cells in sound}) == 1
    if separator == "\t" and equally_filled and len(set(map(len, sound))) > 1:
        return [row.cut([cell for cell in row.cells if cell]) for row in rows]
    leads = [_leading_words(cells) for cells in sound]
    labels_vary = len(set(leads)) > 1 and 2 * leads.count(0) < len(leads)
    # Where all rows are equally long, a label that seems to be missing is one that is a number.
    if separator == " " and labels_vary and not equally_filled:
        ends = ((row, _leading_words(row.cells)) for row in rows)
        return [row.cut([" ".join(row.cells[:end]), *row.cells[end:]]) for row, end in ends]
    return rows


def _leading_words(cells: Sequence[str]) -> int:
    return next((i for i, cell in enumerate(cells) if quantity(cell)), len(cells))
