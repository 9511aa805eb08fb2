"""Deciding which columns hold z, H and the error: from the user, the header or the numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.tables.reading.cells import has_errors, number
from analysis.tables.reading.layout import Row, numeric_columns
from analysis.tables.reading.names import role
from analysis.tables.selection import listing

Claims = list[tuple[str, int]]
_HOW = "Say which columns to use, as in --columns z=1,H=2,sigma=3"


@dataclass(frozen=True)
class Roles:
    """Column indices. Each error is one column or two sides; errors add in quadrature."""

    z: int
    H: int
    errors: list[tuple[int, ...]]
    statistical_only: bool = False

    @property
    def used(self) -> list[int]:
        """Every column that goes into the table's numbers."""
        return [self.z, self.H, *(index for sides in self.errors for index in sides)]


def from_user(
    columns: str | Sequence[str], names: Sequence[str], rows: Sequence[Row]
) -> tuple[Roles, list[str]]:
    """The roles that `columns` asks for, and the names of the file's columns after it."""
    given = columns.split(",") if isinstance(columns, str) else columns
    entries = [str(entry).strip() for entry in given]
    names, wanted = list(names), [role(entry) for entry in entries]
    if any("=" in entry for entry in entries):
        pairs = [entry.partition("=") for entry in entries]
        claims = [(_named_role(key), _index(column.strip(), names)) for key, _, column in pairs]
    elif all(entry.isdigit() or entry in names for entry in entries):
        if not ("z" in wanted and "H" in wanted):
            wanted = ["z", "H", *(["sigma+", "sigma-"] if len(entries) == 4 else ["sigma"])]
        if len(entries) > len(wanted):
            raise InputError(f"--columns lists too many columns. {_HOW}")
        claims = [(r, _index(entry, names)) for r, entry in zip(wanted, entries, strict=False) if r]
    elif len(entries) > len(names):
        raise InputError(f"--columns gives {len(entries)} names for {len(names)} columns")
    else:
        claims = [(found, i) for i, found in enumerate(wanted) if found]
        for i, entry in enumerate(entries):
            names[i] = names[i] if entry in ("", "-", "_") else entry
    if len({index for _, index in claims}) < len(claims):
        raise InputError("--columns uses one column twice")
    return _resolve(claims, names, rows), names


def from_header(names: Sequence[str], rows: Sequence[Row]) -> Roles:
    """The roles that the names state."""
    claims = [(found, i) for i, name in enumerate(names) if (found := role(name))]
    if all(found != "H" for found, _ in claims):
        # Such as H_BC03; two of these are a choice that only the user can make.
        labelled = re.compile(r"H(?:z|\(z\))?[_ ](?!0\b)[^/*]+")
        claims += [("H", i) for i, n in enumerate(names) if labelled.fullmatch(n) and not role(n)]
    if all(found in ("z", "H") for found, _ in claims):
        # Too short to mean an error, unless nothing else does.
        claims += [("sigma", i) for i, name in enumerate(names) if name in ("s", "e")]
    roles = _resolve(claims, names, rows)
    if _median(rows, roles.z) > 20:
        raise InputError(f"the column {names[roles.z]!r} does not hold redshifts. {_HOW}")
    return roles


def from_numbers(rows: Sequence[Row]) -> Roles:
    """The roles in a file without names: z, H and the error, if the numbers bear that out."""
    numeric = numeric_columns(rows)
    if len(numeric) > 3 and (np.diff(_values(rows, numeric[0])) == 1).all():
        numeric = numeric[1:] if _median(rows, numeric[1]) < 6 else numeric  # row numbers
    inline = len(numeric) > 1 and any(has_errors(row.cell(numeric[1])) for row in rows)
    count = 2 if inline else 3
    if len(numeric) < count:
        raise InputError(
            f"needs z, H and the error of H, but the rows have {len(numeric)} columns of numbers"
        )
    if len(rows) == len(numeric) > 3 and np.allclose(
        matrix := np.array([_values(rows, i) for i in numeric]), matrix.T, rtol=0.01
    ):
        raise InputError("this is a symmetric matrix, not an H(z) table; give it to --covariance")
    if len(numeric) == 3 and _are_pairs(*(_values(rows, i) for i in numeric)):
        raise InputError(
            "these look like correlated pairs, z_i z_j rho, not an H(z) table; "
            "give them to --covariance, or name the columns, as in --columns z=1,H=2,sigma=3"
        )
    medians = {i: _median(rows, i) for i in numeric}
    if not _is_plausible([medians[i] for i in numeric[:count]]):
        orders = permutations(numeric[:5], 3)
        fits = [order for order in orders if _is_plausible([medians[i] for i in order])]
        hint = "Is it --columns z={},H={},sigma={}?".format(*np.add(fits[0], 1)) if fits else _HOW
        raise InputError(
            "no header names the columns, and they do not look like z, H(z) in km/s/Mpc and its "
            f"error (typical values: {listing((f'{x:g}' for x in medians.values()), 5)}). {hint}"
        )
    if all(28 < value < 48 for value in _values(rows, numeric[1])):
        raise InputError(f"column {numeric[1] + 1} looks like distance moduli, not H(z). {_HOW}")
    for start in range(count, len(numeric) - count + 1):
        block = numeric[start : start + count]
        if _is_plausible([medians[i] for i in block]) and medians[block[0]] < 3:
            raise InputError("there seem to be two tables side by side; put one below the other")
    errors = [] if inline else [_total_error(rows, numeric[2:])]
    return Roles(numeric[0], numeric[1], errors)


def _total_error(rows: Sequence[Row], candidates: Sequence[int]) -> tuple[int, ...]:
    """The column or two sides of the total error, among unnamed columns that may be errors."""
    first = _values(rows, candidates[0])
    adjacent = [i for offset, i in enumerate(candidates) if i == candidates[0] + offset]
    errors = adjacent[:1] + [i for i in adjacent[1:] if not _is_label(_values(rows, i), first)]
    if len(errors) == 1:
        return (errors[0],)
    if len(errors) == 2 and _median(rows, errors[0]) * _median(rows, errors[1]) < 0:
        return tuple(sorted(errors, key=lambda index: -_median(rows, index)))
    squares = np.array([_values(rows, i) for i in errors]) ** 2
    for index, square in zip(errors, squares, strict=True):
        others = squares.sum(axis=0) - square
        # Published totals are rounded, and often include a small term that is not listed.
        if len(errors) > 2 and np.mean(np.abs(square - others) < 0.2 * square) >= 0.8:
            return (index,)
    a, b = errors[0] + 1, errors[1] + 1
    raise InputError(
        f"no header says what columns {a} and {b} are. Give --columns z=1,H=2 followed by "
        f"sigma={a} (the total error), stat={a},sys={b} or plus={a},minus={b}"
    )


def _is_label(values: Array, errors: Array) -> bool:
    """Whether a column holds flags, years or reference numbers."""
    values, errors = values[np.isfinite(values)], errors[np.isfinite(errors)]
    if (values % 1).any():
        return False
    return bool((errors % 1).any() or (values <= 1).all() or (values > 1900).all())


def _are_pairs(first: Array, second: Array, rho: Array) -> bool:
    # H in other units can be as small as a redshift, but is neither in z nor below its error.
    small = (first < 6) & (second < 6) & (np.abs(rho) <= 1)
    return bool(small.all() and (np.isin(second, first).any() or (np.abs(rho) > second).any()))


def _is_plausible(medians: Sequence[float]) -> bool:
    z, H, *error = medians
    return 0 <= z < 6 and 20 < H < 1000 and not any(abs(sigma) >= H for sigma in error)


def _resolve(claims: Claims, names: Sequence[str], rows: Sequence[Row]) -> Roles:
    def claimed(wanted: str) -> list[int]:
        found = [index for kind, index in claims if kind == wanted]
        if len(found) > 1 and wanted != "sys":
            which = " and ".join(f"{i + 1} ({names[i]})" for i in found[:4])
            raise InputError(
                f"columns {which} could each be {wanted}. {_HOW}, "
                "or put tables that stand side by side below one another"
            )
        return found

    def error(part: str) -> list[tuple[int, ...]]:
        sides = (*claimed(part + "+"), *claimed(part + "-"))
        if len(sides) == 1:
            raise InputError(f"{names[sides[0]]!r} is only one side of an error. {_HOW}")
        if symmetric := claimed(part):
            return [(index,) for index in symmetric]
        return [sides] if sides else []

    among = f"among the columns {listing(names)}"
    for needed in ("z", "H"):
        if not claimed(needed):
            raise InputError(f"found no {needed} {among}; is this an H(z) table? {_HOW}")
    (z,), (H,) = claimed("z"), claimed("H")
    if total := error("total"):
        return Roles(z, H, total)
    parts = {kind.rstrip("+-") for kind, _ in claims}
    inline = any(has_errors(row.cell(H)) for row in rows)
    if "sys" in parts and "stat" not in parts and ("sigma" in parts or inline):
        raise InputError(
            "cannot tell whether the error already includes the systematic one. Give --columns "
            "such as z=1,H=2,sigma=3 if it does, or z=1,H=2,stat=3,sys=4 if it does not"
        )
    if (plain := error("sigma")) or inline:
        return Roles(z, H, plain)
    if "stat" not in parts:
        raise InputError(f"found no 1-sigma error of H, in the units of H, {among}. {_HOW}")
    return Roles(z, H, error("stat") + error("sys"), statistical_only="sys" not in parts)


def _named_role(name: str) -> str:
    if found := role(name):
        return found
    raise InputError(f"--columns: {name!r} is none of z, H, sigma, stat, sys, plus and minus")


def _index(column: str, names: Sequence[str]) -> int:
    if column in names:
        return names.index(column)
    if column.isdecimal() and 1 <= int(column) <= len(names):
        return int(column) - 1
    raise InputError(
        f"--columns: there is no column {column!r}; "
        f"use a position from 1 to {len(names)} or one of {listing(names)}"
    )


def _values(rows: Sequence[Row], index: int) -> Array:
    return np.array([number(row.cell(index)) for row in rows])


def _median(rows: Sequence[Row], index: int) -> float:
    values = _values(rows, index)
    return float(np.median(values[np.isfinite(values)])) if np.isfinite(values).any() else np.nan
