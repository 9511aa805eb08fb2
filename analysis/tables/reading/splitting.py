"""Choosing a file's separator and cutting its lines into cells."""

import csv
import re
from collections.abc import Sequence

from analysis.tables.reading.cells import UNSIGNED, has_errors, quantity, without_latex

WIDE_SPACE = "  "
# In order of preference: cells may contain the later separators but seldom the earlier ones.
SEPARATORS = ("&", "|", ";", "\t", ",", WIDE_SPACE, " ")
SAMPLED_LINES = 200  # An even sample of this many lines shows how a long file is laid out.
# Between spaces, a cell is a word or a text in quotes.
_WORD = re.compile(r""""((?:[^"]|"")*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")
# These spaces do not end a cell, since they lie inside `69 ± 12 (stat)` or `69 +8 -4`.
_SPACE_IN_QUANTITY = re.compile(
    rf"(?<=±)\s+|(?<=\S)\s+(?=±|[_^]\{{|\(?(?:stat|syst?)\.?\)|\(?\+{UNSIGNED}[\s/]*-\d)"
)
# This joins the two sides of an error, +8 -4, but not an exponent to the next number, 1e+00 -3.
_SPACE_BETWEEN_SIDES = re.compile(rf"(?<!\d[eEdD])(\+{UNSIGNED})[\s/]+(?=-\d)")


def split(text: str, separator: str) -> list[str]:
    """The cells of one line, without quotes and without empty cells at its end."""
    if separator == "&":
        cells = [without_latex(cell) for cell in re.split(r"(?<!\\)&", text)]
    elif separator == "|":
        cells = [cell.strip(" \t*`") for cell in text.strip().removeprefix("|").split("|")]
    elif separator.strip(" "):
        cells = _delimited(text, separator)
    else:
        if "±" in text or "+" in text:
            text = _SPACE_BETWEEN_SIDES.sub(r"\1", _SPACE_IN_QUANTITY.sub("", text))
        if separator == WIDE_SPACE:
            cells = [cell.strip('"') for cell in re.split(r"\s{2,}|\t", text.strip())]
        else:
            is_quoted = '"' in text or "'" in text
            cells = list(map("".join, _WORD.findall(text))) if is_quoted else text.split()
    cells = [cell.strip().strip("'") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def count_numbers(cells: Sequence[str]) -> int:
    """How many numbers the cells hold, counting `69±12` as two."""
    return sum((quantity(cell) is not None) + has_errors(cell) for cell in cells)


def choose_separator(texts: Sequence[str]) -> str:
    """The separator that turns the most lines into rows of numbers."""

    def score(separator: str) -> tuple[int, int]:
        """How many of the sampled lines hold two numbers or more, and how many hold three."""
        rows = [split(text, separator) for text in sample]
        counts = [count_numbers(cells) for cells in rows if not any(map(_is_unsplit, cells))]
        return sum(count >= 2 for count in counts), sum(count >= 3 for count in counts)

    sample = [text[:1000] for text in texts[:: len(texts) // SAMPLED_LINES + 1]]
    present = [s for s in SEPARATORS if s == " " or any(s in text for text in sample)]
    scores = {separator: score(separator) for separator in present}
    best = max(scores, key=lambda separator: sum(scores[separator]))
    # A title with a few numbers in it must not outvote the separator that the rows use.
    full = scores[best][1]
    for separator in present:
        if separator.strip() and scores[separator][1] > full / 2 > 0:
            return separator
    return best


def _is_unsplit(cell: str) -> bool:
    """Whether the cell holds several numbers, which shows that the separator is wrong."""
    words = cell.split()
    return len(words) > 1 and all(map(quantity, words[:2])) and quantity(cell) is None


def _delimited(text: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [text]
