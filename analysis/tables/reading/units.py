"""Refusing columns that the file says are in other units, and values that it masks."""

import re
from collections.abc import Sequence

from analysis.tables.reading.cells import without_latex
from analysis.tables.reading.lines import Line
from analysis.tables.reading.sheet import Sheet

# ECSV describes a column in YAML, as `- {name: H, unit: km / (Mpc s), …}` or one key to a line.
_ECSV_UNIT = re.compile(r"""\bname: ['"]?([^,'"}\n]+)(?:(?!\bname:).)*?\bunit: ([^,}\n]+)""", re.S)
_RATE = re.compile(r"km\W*(?:mpc[\W1]*s|s[\W1]*mpc)[\W1]*", re.I)
# Names and rows of units also hold other words, so only these count against them.
_NO_RATE = re.compile(r"(?<!\d)(?<!\d )%|percent|yr\b|[(\[]1/s|(?:km|mpc|\bs|\))[*^-]*[2²]", re.I)


def check_units(sheet: Sheet, names: Sequence[str], rates: Sequence[int]) -> None:
    """Check the columns `rates`, which hold H and its errors, under the `names` in the file."""
    layout = sheet.layout
    described = dict(_ECSV_UNIT.findall("\n".join(line.comment for line in layout.above)))
    for index in rates:
        texts = [names[index]]
        for line in sheet.unit_rows:
            # Between spaces, nothing shows which column a unit belongs to.
            texts.append(line.cell(index) if layout.separator.strip(" ") else line.text)
        foreign = [text for text in texts if _NO_RATE.search(without_latex(text))]
        if (unit := described.get(names[index], "").strip("'\"")) and not _RATE.fullmatch(unit):
            foreign.append(unit)
        if foreign:
            raise layout.rows[0].error(
                f"column {names[index]!r} has the unit in {foreign[0].strip()!r}; "
                "H and its errors must be in km/s/Mpc"
            )


def check_masks(rows: Sequence[Line], names: Sequence[str], used: Sequence[int]) -> None:
    """astropy can save a masked column as its values and a second column, `NAME.mask`."""
    for name in (names[index] for index in used if f"{names[index]}.mask" in names):
        for row in rows:
            if row.cell(names.index(f"{name}.mask")).lower() in ("true", "1"):
                raise row.error(f"{name} is masked; put # before the line to leave it out")
