"""Refusing columns that the file says are in other units, and values that it masks."""

import re
from collections.abc import Sequence

from analysis.tables.reading.layout import Layout, Row
from analysis.tables.reading.lines import Line
from analysis.tables.reading.names import is_rate_unit, stated_unit
from analysis.tables.reading.splitting import split

# ECSV describes a column in YAML, as `- {name: H, unit: km / (Mpc s), …}` or one key to a line.
_ECSV_UNIT = re.compile(r"""\bname: ['"]?(.+?)['"]?[,\n]\s*unit: ([^,}\n]+)""")
# A row under the header may also give types or numbers, so only these count against it.
_NO_RATE = re.compile(r"%|percent|yr|²|(?:km|mpc|\bs|\))[*^{-]*2", re.I)


def check_columns(
    layout: Layout, unit_rows: Sequence[Line], names: Sequence[str], rates: Sequence[int]
) -> None:
    """The columns `rates` hold H and its errors; `unit_rows` lie under the header."""
    described = dict(_ECSV_UNIT.findall("\n".join(line.comment for line in layout.above)))
    for index in rates:
        units = [stated_unit(names[index]), described.get(names[index], "")]
        for line in unit_rows:
            cells = Row(line, split(line.text, layout.separator))
            # Between spaces, nothing shows which column a unit belongs to.
            beneath = cells.cell(index) if layout.separator.strip(" ") else line.text
            if _NO_RATE.search(beneath):
                units.append(beneath)
        if foreign := [unit for unit in units if not is_rate_unit(unit)]:
            raise layout.rows[0].line.error(
                f"the column {names[index]!r} has the unit {foreign[0].strip()}; "
                "H and its errors must be in km/s/Mpc"
            )


def check_masks(rows: Sequence[Row], names: Sequence[str], used: Sequence[int]) -> None:
    """astropy can save a masked column as its values and a second column, `NAME.mask`."""
    for name in (names[index] for index in used if f"{names[index]}.mask" in names):
        for row in rows:
            if row.cell(names.index(f"{name}.mask")).lower() in ("true", "1"):
                raise row.line.error(f"{name} is masked; put # before the line to leave it out")
