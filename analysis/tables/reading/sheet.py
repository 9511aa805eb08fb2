"""The rows of a file under the names of their columns, whatever they measure."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import mode

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError, listing
from analysis.tables.reading.cells import MEASUREMENT, number, quantity
from analysis.tables.reading.header import possible_headers
from analysis.tables.reading.layout import MAX_COLUMNS, SAMPLED_CHARACTERS, Layout, numeric_columns
from analysis.tables.reading.lines import MEND, Line
from analysis.tables.reading.splitting import count_numbers, split

# A reader scores each possible header, and the highest score wins. An empty score rules one out.
Score = Callable[[Line], tuple[int, ...]]
USE_COLUMNS = "Say where z, H and sigma are with --columns"
# Under the names may stand units, types or a journal's column numbers.
_SUBHEADING = re.compile(r"km|mpc|gyr|\bmag\b|double|float|\(1\)\W+\(2\)", re.I)


class Sheet:
    """The rows of a `layout`, fitted to the header that has the best `score`.

    Attributes:
        header: The line that names the columns, or None.
        names: A name for each column, such as `column3` where the header has none.
        numeric: The indices of the columns that hold numbers.
        unit_rows: The lines between the header and the rows that give units.
        remedy: What to advise if the columns are unclear, where `--columns` cannot be used.
    """

    def __init__(self, layout: Layout, score: Score, remedy: str = "") -> None:
        self.header = header = max(filter(score, possible_headers(layout)), key=score, default=None)
        self.layout, self.remedy, self.rows = layout, remedy, _fitted_rows(layout, header)
        self.numeric = numeric_columns(self.rows)
        width = max(len(line.cells) for line in (*self.rows, header) if line)
        self.names = [header and header.cell(i) or f"column{i + 1}" for i in range(width)]
        under_header = [line for line in layout.above if header and line.number > header.number]
        self.unit_rows = [line for line in under_header if _SUBHEADING.search(line.text)]

    def numbers(self, index: int) -> Array:
        """The values in a column, with NaN where a cell holds no number."""
        return np.array([number(row.cell(index)) for row in self.rows])

    def median(self, index: int) -> float:
        """The median of the numbers in a column, or NaN if it has none."""
        values = self.numbers(index)
        return np.nan if np.isnan(values).all() else float(np.nanmedian(values))

    def error(self, cause: str) -> InputError:
        """An error about the columns, which points at the header or else at the first row."""
        return (self.header or self.rows[0]).error(cause)

    def unclear(self, cause: str, remedy: str = USE_COLUMNS) -> InputError:
        """The error for a file that does not show which column is which."""
        return self.error(f"{cause}. {self.remedy or remedy}")

    def notes_on_skipped(self, lines: Sequence[Line]) -> list[str]:
        """Notes on the titles, footers and commented-out rows among all the file's `lines`.

        A title or a footer that may be a damaged row is refused.
        """
        layout, header = self.layout, self.header
        titles = [x for x in layout.above if x.text and x != header and x not in self.unit_rows]
        touching = [x for x in titles if header and x.number > header.number] + layout.below[:1]
        for line in (skipped := titles + layout.below):
            is_prose = line.cell(0).endswith(":") or " " in line.cell(0) + line.cell(1)
            like_a_row = len(line.cells) == len(layout.rows[0].cells) and not is_prose
            if MEASUREMENT.search(line.comment) or line in touching and like_a_row:
                raise line.error(f"{line.text.strip()[:60]!r} is not a row of numbers; {MEND}")
        quoted = (f"{line.number} ({line.text.strip()[:40]!r})" for line in skipped)
        notes = [f"Lines skipped as titles or footers: {listing(quoted, 4)}."] if skipped else []
        if hidden := [line.number for line in lines if _is_commented_row(line, layout.separator)]:
            notes.append(f"Rows that are commented out, and not used: line {listing(hidden)}.")
        return notes


def _is_commented_row(line: Line, separator: str) -> bool:
    cells = [] if line.text else split(line.comment[:SAMPLED_CHARACTERS], separator)
    return count_numbers(cells[:3]) >= 3 or bool(cells and MEASUREMENT.search(line.comment))


def _fitted_rows(layout: Layout, header: Line | None) -> list[Line]:
    """The rows with free text gathered into one last cell, refusing any whose cells shifted."""
    named = len(header.cells) if header else 0
    rows = [row for row in layout.rows if not header or row.text != header.text]
    rows = [_with_hash_cells(row, named, layout.separator) for row in rows]
    spaced = not layout.separator.strip(" ")
    widths = [len(row.cells) for row in rows]
    if set(widths) == {named} or len(set(widths)) == 1 and not named and not spaced:
        return rows
    numeric = numeric_columns(rows)
    if named and layout.separator == "," and {named - 1, named} <= set(numeric):
        raise rows[0].error(
            f"the rows have more cells than the {named} names in the header; "
            "name every column, and use semicolons between numbers with decimal commas"
        )
    # Free text starts in the first column without numbers after the second one with numbers.
    start = max(numeric[:2], default=0)
    text_column = next(i for i in range(start, MAX_COLUMNS + 1) if i not in numeric)
    last = max(text_column, (named if named or spaced else mode(widths)) - 1)
    fitted = []
    for row in rows:
        surplus = quantity(row.cell(text_column)) is not None and len(row.cells) > named
        if surplus or len(row.cells) > last + 1 and last in numeric:
            raise row.error(f"{row.text.strip()[:80]!r} has more cells than other rows")
        # Without separators, a gap moves every later number one column to the left.
        if spaced and text_column > 3 and not row.cell(text_column - 1):
            raise row.error(f"a value is missing in {row.text.strip()[:80]!r}")
        tail = (" " if spaced else f"{layout.separator} ").join(row.cells[last:])
        if MEASUREMENT.search(tail):
            raise row.error(f"{tail[:80]!r} holds a second measurement; give each its line")
        fitted.append(row.cut(row.cells[:last] + [tail] * bool(tail)))
    return fitted


def _with_hash_cells(row: Line, width: int, separator: str) -> Line:
    """Take a comment back into the row if it holds exactly the cells that the row lacks."""
    cells, last = split(row.whole, separator), len(row.cells) - 1
    if not len(row.cells) < len(cells) == width or separator == " " and "#" in cells:
        return row
    if quantity(row.cell(last)) and " #" in cells[last]:  # as in `12 # Li, 2020`
        return row
    return replace(row, comment="", cells=cells)
