"""From a text file to measurements of H(z), with notes on how they were read."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.errors import listing
from analysis.tables.reading.cells import has_errors, without_latex
from analysis.tables.reading.columns_option import from_user
from analysis.tables.reading.header import LONGEST_HEADER, PROSE
from analysis.tables.reading.layout import Layout, find_layout
from analysis.tables.reading.lines import File, Line, read_lines
from analysis.tables.reading.names import role
from analysis.tables.reading.roles import Roles, resolve
from analysis.tables.reading.sheet import Sheet
from analysis.tables.reading.units import check_masks, check_units
from analysis.tables.reading.unnamed import from_numbers
from analysis.tables.table import MAX_ROWS
from analysis.tables.validation import first_fault, first_impossible

MEGABYTES = 5
Columns = str | Sequence[str] | None
_LONGEST_PREAMBLE = 50
_NO_REDSHIFT = 20  # A column with a median above this holds no redshifts, even in a forecast.
# These would pass for redshifts if their header were taken for a remark.
_OTHER_CLOCKS = {"a", "1+z", "z+1", "t", "age"}
# The first lines of DESI's releases, and the headers of Pantheon+, Union3 and DES-Dovekie.
_RELEASES = {
    "bao": ("BAO distances", re.compile(r"^\s*[\d.]+\s+\S+\s+D[MHV]_over_r[sd]\b")),
    "supernovae": ("supernovae", re.compile(r"\b(?:zHD|zcmb)\b.*\b(?:m_b_corr|MU|mb)\b", re.I)),
}


class Measurements(NamedTuple):
    """The content of a file, however few its rows. Unless it `has_errors`, `sigma` is all ones."""

    z: Array
    H: Array
    sigma: Array
    columns: dict[str, tuple[str, ...]]
    notes: tuple[str, ...]
    has_errors: bool


def read_measurements(
    path: File, columns: Columns = None, *, needs_errors: bool = True, remedy: str = ""
) -> Measurements:
    """The rows of a file. If its columns are unclear, `remedy` replaces the offer of --columns."""
    lines = read_lines(path, megabytes=MEGABYTES)
    _refuse_releases(lines[:_LONGEST_PREAMBLE])
    layout = find_layout(lines, path, MAX_ROWS)
    sheet = Sheet(layout, lambda line: _score_as_header(line, layout), remedy)
    as_written = list(sheet.names)
    roles = from_user(columns, sheet) if columns else _from_header(sheet) or from_numbers(sheet)
    if needs_errors and not roles.errors:
        raise sheet.unclear(
            f"found no 1-sigma error of H, in the units of H, among {listing(sheet.names)}",
            "Say where it is with --columns, or give the total covariance with --covariance",
        )
    skipped = sheet.notes_on_skipped(lines)
    check_units(sheet, as_written, roles.used[1:])
    check_masks(sheet.rows, as_written, roles.used)
    z, H, sigma = np.transpose([roles.read(row, "H") for row in sheet.rows]).copy()
    _refuse_thousands(sheet.rows, roles)
    sigma = sigma if roles.errors else np.ones(len(z))
    if fault := first_fault(z, H, sigma) or first_impossible(z, H):
        raise sheet.rows[fault[0]].error(fault[1])
    notes = (*_notes(sheet, roles, z), *skipped)
    return Measurements(z, H, sigma, _further_columns(sheet, roles), notes, bool(roles.errors))


def _refuse_releases(start: Sequence[Line]) -> None:
    for line in start:
        for option, (content, sign) in _RELEASES.items():
            if sign.search((line.text or line.comment)[:LONGEST_HEADER]):
                raise line.error(
                    f"this file holds {content}, not H(z). Give it to --{option}, "
                    f"or in Python to read_{option}"
                )


def _score_as_header(line: Line, layout: Layout) -> tuple[int, ...]:
    """How well a line names z, H and the error. A comment needs more evidence than other lines."""
    roles = {i: found for i, name in enumerate(line.cells) if (found := role(name))}
    kinds = {kind if kind in ("z", "H") else "error" for kind in roles.values()}
    if "H" in kinds and any(map(has_errors, layout.rows[0].cells)):
        kinds.add("error")
    is_prose = not PROSE.isdisjoint(line.cells)
    names_all = len(line.cells) == layout.width and not is_prose
    if line.text:
        fits = names_all or {"z", "H"} <= kinds and not is_prose
    else:
        z_leads = roles.get(0) == "z" or "H" in kinds and line.cells[0] in _OTHER_CLOCKS
        fits = len(kinds) == 3 and roles.keys() <= set(layout.numeric) or names_all and z_leads
    # A title can have as many words as there are columns, but a header touches the rows.
    in_place = "z" in kinds or line == layout.above[-1]
    return (len(kinds), names_all, bool(line.text)) if fits and in_place else ()


def _from_header(sheet: Sheet) -> Roles | None:
    """The roles that the names state, or None if they mention neither z nor H."""
    names = sheet.names
    claims = [(found, i) for i, name in enumerate(names) if (found := role(name))]
    kinds = {kind for kind, _ in claims}
    if not kinds & {"z", "H"}:
        return None
    if "H" not in kinds:
        # A name such as H_BC03 will do. Two of these are a choice that only the user can make.
        labelled = re.compile(r"H(?:z|\(z\))?[_ ](?!0\b)[^/*]+")
        claims += [("H", i) for i, n in enumerate(names) if labelled.fullmatch(n) and not role(n)]
    if kinds <= {"z", "H"}:  # These names are too short to mean an error, unless no other does.
        claims += [("sigma", i) for i, name in enumerate(names) if name in ("s", "e")]
    roles = resolve(claims, sheet)
    if sheet.median(roles.z) > _NO_REDSHIFT:
        raise sheet.unclear(f"the column {names[roles.z]!r} does not hold redshifts")
    return roles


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


def _notes(sheet: Sheet, roles: Roles, z: Array) -> Iterator[str]:
    """Which columns were read, and what was done to their errors."""
    z_name, H_name, *errors = (
        f"column {i + 1}" if name == f"column{i + 1}" else repr(without_latex(name))
        for i, name in ((i, sheet.names[i]) for i in roles.used)
    )
    if errors:
        yield f"Read z from {z_name}, H from {H_name}, the error from {' and '.join(errors)}."
    else:
        yield f"Read z from {z_name} and H from {H_name}."
    terms = [roles.error_terms(row) for row in sheet.rows]
    if uneven := [f"{z[i]:g}" for i, row in enumerate(terms) if any(a != b for a, b in row)]:
        yield f"Averaged the asymmetric errors at z = {listing(uneven)}."
    if max(map(len, terms)) > 1:
        yield "Added the components of the errors in quadrature."
    if roles.statistical_only:
        yield "The errors are statistical only."


def _further_columns(sheet: Sheet, roles: Roles) -> dict[str, tuple[str, ...]]:
    """The columns that are not in use, and any inline comments, under names that do not clash."""
    columns: dict[str, tuple[str, ...]] = {}
    for i, name in enumerate(sheet.names):
        cells = tuple(row.cell(i) for row in sheet.rows)
        if i not in roles.used and any(cells):
            taken = name in columns or name in ("row", "z", "H", "sigma")
            columns[f"column{i + 1}" if taken else name] = cells
    if any(comments := tuple(row.comment for row in sheet.rows)):
        columns["inline_comment" if "comment" in columns else "comment"] = comments
    return columns
