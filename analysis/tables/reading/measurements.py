"""From a text file to a `Table`."""

import math
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.tables.reading.cells import MEASUREMENT, number, quantity, without_latex
from analysis.tables.reading.header import LONGEST_HEADER, find_header, fitted_rows
from analysis.tables.reading.layout import SAMPLED_CHARACTERS, Layout, find_layout
from analysis.tables.reading.lines import MAX_LINES, File, Line, read_lines
from analysis.tables.reading.names import role
from analysis.tables.reading.roles import Roles, from_header, from_numbers, from_user
from analysis.tables.reading.splitting import count_numbers, split
from analysis.tables.reading.units import check_masks, check_units
from analysis.tables.selection import listing
from analysis.tables.table import Table
from analysis.tables.validation import first_fault, first_impossible

MEGABYTES = 5
_LONGEST_PREAMBLE = 50
NO_ERRORS = "The file gives no errors."
_MEND = "mend the line, or put # before it to leave it out"
Columns = str | Sequence[str] | None
Errors = list[tuple[float, float]]
# Under the names may stand units, types or a journal's column numbers.
_SUBHEADING = re.compile(r"km|mpc|gyr|double|float|\(1\)\W+\(2\)", re.I)
# The first lines of DESI's releases, and the headers of Pantheon+, Union3 and DES-Dovekie.
_RELEASES = {
    "bao": ("BAO distances", re.compile(r"^\s*[\d.]+\s+\S+\s+D[MHV]_over_r[sd]\b")),
    "supernovae": ("supernovae", re.compile(r"\b(?:zHD|zcmb)\b.*\b(?:m_b_corr|MU|mb)\b", re.I)),
}


class Measurements(NamedTuple):
    """The content of a file, however few its rows."""

    z: Array
    H: Array
    sigma: Array
    columns: dict[str, tuple[str, ...]]
    notes: tuple[str, ...]


def read_table(path: File, *, columns: Columns = None, needs_errors: bool = True) -> Table:
    z, H, sigma, further, notes = read_measurements(path, columns, needs_errors=needs_errors)
    return Table(z, H, sigma, columns=further, name=Path(path).name, notes=notes)


def read_measurements(path: File, columns: Columns = None, *, needs_errors: bool) -> Measurements:
    """Unless it `needs_errors`, a file without them gets ones and the note `NO_ERRORS`."""
    lines = list(islice(read_lines(path, megabytes=MEGABYTES), MAX_LINES))
    _refuse_releases(lines[:_LONGEST_PREAMBLE])
    layout = find_layout(lines, str(path))
    header = find_header(layout)
    rows = fitted_rows(layout, header)
    names = as_written = _names(header, rows)
    named = header is not None and any(role(name) in ("z", "H") for name in header.cells)
    try:
        if columns:
            roles, names = from_user(columns, names, rows)
        else:
            roles = from_header(names, rows) if named else from_numbers(rows)
        if needs_errors and not roles.errors:
            raise InputError(
                f"found no 1-sigma error of H, in the units of H, among {listing(names)}. Say "
                "where it is with --columns, or give the total covariance with --covariance"
            )
    except InputError as error:
        raise (header if header and named else rows[0]).error(str(error)) from None

    skipped, unit_rows = _skipped(layout, header)
    check_units(layout, unit_rows, as_written, roles.used[1:])
    check_masks(rows, as_written, roles.used)
    z = np.array([_value(row, roles.z, "z") for row in rows])
    H = np.array([_value(row, roles.H, "H") for row in rows])
    _refuse_thousands(rows, roles)
    errors = [_errors(row, roles) for row in rows]
    sigma = np.array([math.hypot(*(sum(sides) / 2 for sides in terms)) for terms in errors])
    if fault := first_fault(z, H, sigma) or first_impossible(z, H):
        raise rows[fault[0]].error(fault[1])
    notes = _notes(roles, names, z, errors)
    if skipped:
        quoted = (f"{line.number} ({line.text.strip()[:40]!r})" for line in skipped)
        notes.append(f"Lines skipped as titles or footers: {listing(quoted, 4)}.")
    if hidden := [line.number for line in lines if _is_commented_row(line, layout)]:
        notes.append(f"Rows that are commented out, and not used: line {listing(hidden)}.")
    return Measurements(z, H, sigma, _further_columns(rows, names, roles), tuple(notes))


def _refuse_releases(start: Sequence[Line]) -> None:
    for line in start:
        for option, (content, sign) in _RELEASES.items():
            if sign.search((line.text or line.comment)[:LONGEST_HEADER]):
                raise line.error(
                    f"this file holds {content}, not H(z). Give it to --{option}, with "
                    f"--{option}-covariance, beside a source such as cc-latest; "
                    f"in Python, use read_{option}"
                )


def _names(header: Line | None, rows: Sequence[Line]) -> list[str]:
    given = header.cells if header else []
    given = given + [""] * (max(len(row.cells) for row in rows) - len(given))
    return [name or f"column{i}" for i, name in enumerate(given, start=1)]


def _value(row: Line, index: int, what: str) -> float:
    cell = row.cell(index)
    if math.isnan(value := number(cell)):
        cause = f"is {cell[:40]!r}, not a finite number" if cell else "is missing"
        raise row.error(f"{what} {cause}; {_MEND}")
    return value


def _refuse_thousands(rows: Sequence[Line], roles: Roles) -> None:
    """Refuse a value such as 1,175 in a file whose redshifts have decimal points."""
    other = "." if any("," in row.cell(roles.z) for row in rows) else ","
    for row in rows:
        for cell in map(row.cell, roles.used[1:]):
            if re.match(rf"[1-9]\d{{0,2}}[{other}]\d{{3}}(?!\d)", cell):
                raise row.error(
                    f"{other!r} in {cell!r} could mark decimals or thousands; "
                    "use the decimal mark of the redshifts, and none for thousands"
                )


def _errors(row: Line, roles: Roles) -> Errors:
    """The terms of the row's error, each as its upper and lower side."""
    terms: Errors = []
    for sides in roles.errors:
        found = quantity(row.cell(sides[0]))
        if found and len(sides) == 1 and (math.isnan(found.value) or sides[0] == roles.H):
            if not found.errors:
                raise row.error(f"the error of H = {row.cell(roles.H)} is missing")
            terms += found.errors
            continue
        upper, lower = (_value(row, sides[i], "the error") for i in (0, -1))
        if upper < 0 or len(sides) == 2 and upper * lower == 0 and len(roles.errors) == 1:
            raise row.error(f"the error is {min(upper, abs(lower)):g} but must be positive")
        # Lower errors are often printed with their minus sign.
        terms.append((upper, abs(lower)))
    return terms or [(1, 1)]


def _notes(roles: Roles, names: Sequence[str], z: Array, errors: list[Errors]) -> list[str]:
    def label(index: int) -> str:
        unnamed = names[index] == f"column{index + 1}"
        return f"column {index + 1}" if unnamed else repr(without_latex(names[index]))

    if not roles.errors:
        return [f"Read z from {label(roles.z)} and H from {label(roles.H)}.", NO_ERRORS]
    sources = " and ".join(map(label, roles.used[2:]))
    notes = [f"Read z from {label(roles.z)}, H from {label(roles.H)}, the error from {sources}."]
    uneven = [f"{x:g}" for x, row in zip(z, errors, strict=True) if any(a != b for a, b in row)]
    if uneven:
        notes.append(f"Averaged the asymmetric errors at z = {listing(uneven)}.")
    if any(len(terms) > 1 for terms in errors):
        notes.append("Added the components of the errors in quadrature.")
    if roles.statistical_only:
        notes.append("The errors are statistical only.")
    return notes


def _skipped(layout: Layout, header: Line | None) -> tuple[list[Line], list[Line]]:
    """The titles and footers, and the rows of units. What may be a damaged row is refused."""
    above = [line for line in layout.above if line.text and (not header or line != header)]
    under_header = [line for line in above if header and line.number > header.number]
    units = [line for line in under_header if _SUBHEADING.search(line.text)]
    touching = [line for line in (*under_header, *layout.below[:1]) if line not in units]
    for line in (*above, *layout.below):
        if MEASUREMENT.search(line.comment) or line in touching and _has_row_shape(line, layout):
            raise line.error(f"{line.text.strip()[:60]!r} is not a row of numbers; {_MEND}")
    return [line for line in above if line not in units] + layout.below, units


def _has_row_shape(line: Line, layout: Layout) -> bool:
    cells = split(line.text, layout.separator)
    if len(cells) != len(layout.rows[0].cells):
        return False
    return not cells[0].endswith(":") and all(" " not in cell for cell in cells[:2])


def _is_commented_row(line: Line, layout: Layout) -> bool:
    cells = [] if line.text else split(line.comment[:SAMPLED_CHARACTERS], layout.separator)
    return count_numbers(cells[:3]) >= 3 or bool(cells and MEASUREMENT.search(line.comment))


def _further_columns(
    rows: Sequence[Line], names: Sequence[str], roles: Roles
) -> dict[str, tuple[str, ...]]:
    columns: dict[str, tuple[str, ...]] = {}
    for i, name in enumerate(names):
        cells = tuple(row.cell(i) for row in rows)
        if i not in roles.used and any(cells):
            taken = name in columns or name in ("row", "z", "H", "sigma")
            columns[f"column{i + 1}" if taken else name] = cells
    if any(comments := tuple(row.comment for row in rows)):
        columns["inline_comment" if "comment" in columns else "comment"] = comments
    return columns
