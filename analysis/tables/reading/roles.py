"""Which columns hold the redshift, the value and its errors, and how those errors combine.

A *claim* pairs a role from `names.role` with a column. The value's role is called H, also in a file
of BAO or supernovae.
"""

import math
from typing import NamedTuple

from analysis.errors import listing
from analysis.tables.reading.cells import has_errors, quantity
from analysis.tables.reading.lines import Line
from analysis.tables.reading.sheet import Sheet

Claims = list[tuple[str, int]]
SIDE_BY_SIDE = "there seem to be two tables side by side; put one below the other"


class Roles(NamedTuple):
    """The indices of the columns in use.

    The `errors` add in quadrature. Each is one column, a pair of columns for its upper and lower
    side, or the column of H if the cells there are written like `69±12`.
    """

    z: int
    H: int
    errors: list[tuple[int, ...]]
    statistical_only: bool = False

    @property
    def used(self) -> list[int]:
        """Every column that goes into the table's numbers."""
        return [self.z, self.H, *(index for sides in self.errors for index in sides)]

    def read(self, row: Line, name: str) -> tuple[float, float, float]:
        """The row's redshift, its value of `name`, and its total error, or zero if it has none.

        The two sides of an asymmetric error are averaged.
        """
        z, value = row.value(self.z, "z"), row.value(self.H, name)
        return z, value, math.hypot(*(sum(sides) / 2 for sides in self.error_terms(row)))

    def error_terms(self, row: Line) -> list[tuple[float, float]]:
        """The terms of the row's error, each as its upper and lower side."""
        terms: list[tuple[float, float]] = []
        for sides in self.errors:
            found = quantity(row.cell(sides[0]))
            if found and len(sides) == 1 and (math.isnan(found.value) or sides[0] == self.H):
                if not found.errors:
                    raise row.error(f"the error of {row.cell(self.H)} is missing")
                terms += found.errors
                continue
            upper, lower = (row.value(sides[i], "the error") for i in (0, -1))
            if upper < 0 or len(sides) == 2 and upper * lower == 0 and len(self.errors) == 1:
                raise row.error(f"the error is {min(upper, abs(lower)):g} but must be positive")
            # Lower errors are often printed with their minus sign.
            terms.append((upper, abs(lower)))
        return terms


def resolve(claims: Claims, sheet: Sheet, *, asked: bool = False) -> Roles:
    """The roles that the claims leave no doubt about; the user may have `asked` for the claims.

    A total error is preferred to a plain one, and a plain one to statistical and systematic parts.
    """

    def claimed(wanted: str) -> list[int]:
        found = [index for kind, index in claims if kind == wanted]
        if len(found) > 1 and wanted != "sys":
            which = " and ".join(f"{i + 1} ({sheet.names[i]})" for i in found[:4])
            raise sheet.unclear(f"columns {which} could each be {wanted}")
        if not found and wanted in ("z", "H"):
            raise sheet.unclear(f"found no {wanted} among the columns {listing(sheet.names)}")
        return found

    def error(part: str) -> list[tuple[int, ...]]:
        sides = (*claimed(part + "+"), *claimed(part + "-"))
        if len(sides) == 1:
            raise sheet.unclear(f"{sheet.names[sides[0]]!r} is only one side of an error")
        return [(index,) for index in claimed(part)] or ([sides] if sides else [])

    kinds = [kind for kind, _ in claims]
    if kinds.count("z") > 1 and kinds.count("H") > 1:
        raise sheet.error(SIDE_BY_SIDE)
    (z,), (H,) = claimed("z"), claimed("H")
    if total := error("total"):
        return Roles(z, H, total)
    parts = {kind.rstrip("+-") for kind in kinds}
    plain = error("sigma") or [(H,)] * any(has_errors(row.cell(H)) for row in sheet.rows)
    if plain and "sys" in parts and "stat" not in parts:
        if asked and "sigma" not in kinds:
            return Roles(z, H, plain + error("sys"))
        raise sheet.unclear(
            "cannot tell whether the error already includes the systematic one",
            f"Give --columns z={z + 1},H={H + 1} and the roles of the errors to add: sigma alone, "
            "or sys with stat or with plus and minus",
        )
    if plain or "stat" not in parts:
        return Roles(z, H, plain)
    return Roles(z, H, error("stat") + error("sys"), statistical_only="sys" not in parts)
