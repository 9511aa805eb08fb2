"""The lines above a table's rows that might name its columns.

A header may be a comment, use another separator than the rows, or have more or fewer names than
there are columns. So every plausible reading is listed here, and each reader judges them by the
names that it knows.
"""

import re
from collections.abc import Iterator
from itertools import dropwhile

from analysis.tables.reading.cells import has_errors, quantity
from analysis.tables.reading.layout import MAX_COLUMNS, Layout
from analysis.tables.reading.lines import Line
from analysis.tables.reading.names import role
from analysis.tables.reading.splitting import SEPARATORS, split

# A header is sought in this many lines above the rows, and in this many characters of each.
_LINES_SEARCHED, LONGEST_HEADER = 200, 2000
# A line with one of these words is probably a sentence, although it may mention z and H.
PROSE = {"and", "from", "is", "are", "of", "the", "vs", "vs.", "versus", "with", "for", "at"}
# These spaces lie inside a name: before its unit, or in a name of two words.
_INNER_SPACE = re.compile(
    r"\s+(?=[\[(]|km\b|mpc\b|s\^)|(?<=hubble)\s+(?=parameter|rate)|(?<=redshift)\s+(?=z\b)"
    r"|\s+(?=[^\[\]()]{0,30}[\])])",
    re.I,
)


def possible_headers(layout: Layout) -> Iterator[Line]:
    """Each way to cut each line above the rows into names, from the nearest line upwards."""
    rows = layout.rows
    filled = [i for i in range(min(layout.width, MAX_COLUMNS)) if any(row.cell(i) for row in rows)]
    # Row numbers never repeat, unlike the whole parts of redshifts split at a decimal comma.
    numbered = len({row.cell(0) for row in rows if row.cell(0).isdigit()}) == len(rows)
    for line in reversed(layout.above[-_LINES_SEARCHED:]):
        for names in _readings(line, layout.separator):
            names = _without_inline_errors(names, layout)
            yield line.cut(_shifted(names, layout, filled, numbered))


def _readings(line: Line, separator: str) -> Iterator[list[str]]:
    """The names under each separator, with and without a leading tag such as `VARNAMES:`."""
    text = (line.text or line.comment)[:LONGEST_HEADER]
    for variant in dict.fromkeys((text, text.rpartition(":")[2])):
        for candidate in dict.fromkeys((separator, *SEPARATORS)):
            if candidate == " ":
                names = split(_INNER_SPACE.sub("\0", variant), " ")
                yield [name.replace("\0", " ").strip(",") for name in names]
            elif candidate in variant:
                yield [name.lstrip("# ") for name in split(variant, candidate)]


def _without_inline_errors(names: list[str], layout: Layout) -> list[str]:
    """Drop the names of errors that share a cell with H, as `z H error` over `0.1 69 ± 12`."""
    row = layout.rows[0]
    after = next((i + 1 for i, cell in enumerate(row.cells) if has_errors(cell)), 0)
    if not after or after >= len(names) or role(names[after - 1]) != "H":
        return names
    if len(names) <= layout.width and (quantity(row.cell(after)) or not row.cell(after)):
        return names
    return names[:after] + list(dropwhile(role, names[after:]))


def _shifted(names: list[str], layout: Layout, filled: list[int], numbered: bool) -> list[str]:
    """The names moved over the `filled` columns, of which the first may hold row numbers."""
    given = [name for name in names if name]
    surplus = len(given) - len(filled)
    if numbered and names[:1] == [""]:
        return names
    if numbered and surplus == -1:  # R and pandas leave the row numbers unnamed.
        return ["", *given]
    tagged = surplus > 0 and role(given[surplus]) == "z" and not any(map(role, given[:surplus]))
    if tagged and not numbered and 0 in layout.numeric:  # as in `#CC z H err`
        given = given[surplus:]
    if len(given) != len(filled):
        return names
    # Padding with tabs puts different numbers of empty cells in the header and in the rows.
    places = dict(zip(filled, given, strict=True))
    return [places.get(i, "") for i in range(filled[-1] + 1)]
