"""Numbers as people print them: `69`, `69,5`, `69±12`, `113.1^{+29.1}_{-11.3}`."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

# Exponents stop at 99, so that a number and its square stay finite.
UNSIGNED = r"(?:\d++(?:[.,]\d*+)?|[.,]\d++)(?:[eEdD][-+]?0?\d\d?)?"
# A redshift, a rate and an error in a row: text that holds these is not just a title or a remark.
MEASUREMENT = re.compile(r"(?<![\d.])[0-5][.,]\d++[\s,;|&]++\d{2,3}(?:[.,]\d*)?[\s,;|&±]++\d")
_VALUE = re.compile(rf"[-+]?{UNSIGNED}")
# An error after a value is `±12`, `+29 -11` or `-11 +29`, perhaps with a label such as `(stat)`.
_ERROR = re.compile(
    rf"\s*(?:±\s*({UNSIGNED})"
    rf"|[(^]?\+({UNSIGNED})[\s/_]*-({UNSIGNED})\)?"
    rf"|[(_]?-({UNSIGNED})[\s/^]*\+({UNSIGNED})\)?)"
    r"(?:[\s_]*\(?\s*(?:stat|syst?)\.?\)?)?"
)
_LONGEST_CELL = 200  # A longer cell is text, and a longer run of digits could overflow.
# A footnote's mark and the unit of H may follow a number in its cell.
_FOOTNOTE = re.compile(r"(?:\^[a-z*†]?|[*†‡]+)$")
_UNIT = re.compile(r"\s*km[ /]s\S*[ /]Mpc\S*$")


class Quantity(NamedTuple):
    """A value, NaN if only errors are given. Each error is a pair of upper and lower."""

    value: float
    errors: tuple[tuple[float, float], ...]


def without_latex(text: str) -> str:
    """Text without braces and formatting commands."""
    text = re.sub(r"\\(?:phantom|tablenotemark|footnote|multicolumn\{\d+\})\{[^}]*\}", "", text)
    text = re.sub(r"\\(sigma|delta|mu(?![a-z])|rho|&|%|_)", r"\1", text, flags=re.I)
    return re.sub(r"\\[a-zA-Z]+|[{}]", "", text).replace("~", " ").strip()


def _to_float(text: str) -> float:
    """A number that may have a decimal comma or a Fortran exponent."""
    return float(text.lower().replace(",", ".").replace("d", "e"))


@lru_cache(maxsize=2**14)
def quantity(cell: str) -> Quantity | None:
    """What the cell states, or None if it is not numeric."""
    if len(cell) >= _LONGEST_CELL:
        return None
    if _VALUE.fullmatch(cell):  # Most cells are this simple.
        return Quantity(_to_float(cell), ())
    text = _UNIT.sub("", _FOOTNOTE.sub("", without_latex(cell)))
    value = None if _ERROR.match(text) else _VALUE.match(text)
    position, errors = value.end() if value else 0, []
    while error := _ERROR.match(text, position):
        sides = [_to_float(side) for side in error.groups() if side]
        errors.append((sides[0], sides[-1]))
        position = error.end()
    if not text or text[position:].strip():
        return None
    return Quantity(_to_float(value[0]) if value else math.nan, tuple(errors))


def number(cell: str) -> float:
    """The cell's value, or NaN if it has none."""
    return found.value if (found := quantity(cell)) else math.nan


def has_errors(cell: str) -> bool:
    """Whether the cell is written with `±` or with upper and lower errors."""
    found = quantity(cell)
    return found is not None and bool(found.errors)
