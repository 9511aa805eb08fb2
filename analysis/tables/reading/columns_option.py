"""The option `--columns`, by which the user says which columns hold z, H and the error."""

from collections.abc import Sequence

from analysis.errors import listing
from analysis.tables.reading.names import role
from analysis.tables.reading.roles import Roles, resolve
from analysis.tables.reading.sheet import Sheet


def from_user(columns: str | Sequence[str], sheet: Sheet) -> Roles:
    """The roles that `columns` asks for, in any of its three forms.

    `z=1,H=3,sigma=err` pairs roles with columns, and `2,3,5` lists the columns of z, H and the
    error. `H,z,-,sigma` names the file's columns in order, and so changes the sheet's names.
    """
    given = columns.split(",") if isinstance(columns, str) else columns
    entries = [str(entry).strip() for entry in given]
    wanted = [role(entry) for entry in entries]
    if any("=" in entry for entry in entries):
        pairs = [entry.partition("=") for entry in entries]
        claims = [(_role(key, sheet), _index(column.strip(), sheet)) for key, _, column in pairs]
    elif all(entry.isdigit() or entry in sheet.names for entry in entries):
        if not ("z" in wanted and "H" in wanted):
            wanted = ["z", "H", *(["sigma+", "sigma-"] if len(entries) == 4 else ["sigma"])]
        if len(entries) > len(wanted):
            raise sheet.unclear("--columns lists too many columns")
        claims = [(r, _index(entry, sheet)) for r, entry in zip(wanted, entries, strict=False) if r]
    elif len(entries) > len(sheet.names):
        raise sheet.error(f"--columns gives {len(entries)} names for {len(sheet.names)} columns")
    else:
        claims = [(found, i) for i, found in enumerate(wanted) if found]
        for i, entry in enumerate(entries):
            sheet.names[i] = sheet.names[i] if entry in ("", "-", "_") else entry
    if len({index for _, index in claims}) < len(claims):
        raise sheet.error("--columns uses one column twice")
    return resolve(claims, sheet, asked=True)


def _role(name: str, sheet: Sheet) -> str:
    if found := role(name):
        return found
    raise sheet.error(f"--columns: {name!r} is none of z, H, sigma, stat, sys, plus and minus")


def _index(column: str, sheet: Sheet) -> int:
    if column in sheet.names:
        return sheet.names.index(column)
    if column.isdecimal() and 1 <= int(column) <= len(sheet.names):
        return int(column) - 1
    raise sheet.error(
        f"--columns: there is no column {column!r}; "
        f"use a position from 1 to {len(sheet.names)} or one of {listing(sheet.names)}"
    )
