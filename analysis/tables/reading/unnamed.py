"""The columns of an H(z) file that has no header.

They are taken for z, H and the error, after any row numbers, if their values bear that out.
Otherwise the refusal says what the file seems to hold, or which order would make sense of it.
"""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from analysis.arrays import Array
from analysis.errors import listing
from analysis.tables.reading.cells import has_errors
from analysis.tables.reading.roles import SIDE_BY_SIDE, Roles
from analysis.tables.reading.sheet import USE_COLUMNS, Sheet
from analysis.tables.validation import FARTHEST, ROUNDING, implied_H0

_LIKELY_H = (20, 1000)  # The median H of any real table lies in this range, in km/s/Mpc.
_LIKELY_H0 = (45, 110)  # This range is narrower, since a reading that we suggest must be right.
_MAGNITUDES = (10, 48)  # Supernovae's magnitudes and distance moduli lie in this range.
_FIRST_YEAR = 1900


def from_numbers(sheet: Sheet) -> Roles:
    """The roles that the numbers suggest."""
    _refuse_covariances(sheet)
    numeric, medians = sheet.numeric, {i: sheet.median(i) for i in sheet.numeric}
    inline = [i for i in numeric if any(has_errors(row.cell(i)) for row in sheet.rows)]
    if len(numeric) < 2:
        raise sheet.error("needs z, H and the error of H, but has only one column of numbers")
    first = sheet.numbers(numeric[0])
    counts_rows = len(numeric) > 2 and not (first % 1).any() and (np.diff(first) > 0).all()
    if counts_rows and (inline or _is_plausible([medians[i] for i in numeric[1:3]])):
        numeric = numeric[1:]
    z, H, *rest = numeric
    if medians[z] < FARTHEST and all(_MAGNITUDES[0] < x < _MAGNITUDES[1] for x in sheet.numbers(H)):
        raise sheet.error(f"column {H + 1} looks like magnitudes or distance moduli, not H(z)")
    count = 2 if inline[:1] == [H] or not rest else 3  # One measurement takes this many columns.
    if not _is_plausible([medians[i] for i in numeric[:count]]):
        raise sheet.unclear(
            "no header names the columns, and they do not look like z, H(z) in km/s/Mpc and its "
            f"error (typical values: {listing((f'{x:g}' for x in medians.values()), 5)})",
            _suggestion(sheet, numeric, inline),
        )
    for start in range(count, len(numeric) - count + 1):
        block = [medians[i] for i in numeric[start : start + count]]
        # A larger number in the place of z is more likely to be an error of H.
        if _is_plausible(block) and block[0] < FARTHEST / 2:
            raise sheet.error(SIDE_BY_SIDE)
    if H in inline:
        return Roles(z, H, [(H,)])
    return Roles(z, H, [_total_error(sheet, z, H, rest)] if rest else [])


def _is_plausible(medians: Sequence[float]) -> bool:
    z, H, *error = medians
    return 0 <= z < FARTHEST and _LIKELY_H[0] < H < _LIKELY_H[1] and all(abs(e) < H for e in error)


def _refuse_covariances(sheet: Sheet) -> None:
    columns = np.array([sheet.numbers(i) for i in sheet.numeric])
    if len(sheet.rows) == len(columns) > 3 and np.allclose(columns, columns.T, rtol=ROUNDING):
        raise sheet.error("this is a symmetric matrix, not H(z); give it to --covariance")
    if len(columns) == 3 and _are_pairs(*columns):
        raise sheet.error(
            "these look like correlated pairs, z_i z_j rho, not H(z); give them to --covariance"
        )


def _are_pairs(first: Array, second: Array, rho: Array) -> bool:
    # H in other units can be as small as a redshift, but is neither in z nor below its error.
    small = (first < FARTHEST) & (second < FARTHEST) & (np.abs(rho) <= 1)
    return bool(small.all() and (np.isin(second, first).any() or (np.abs(rho) > second).any()))


def _suggestion(sheet: Sheet, numeric: Sequence[int], inline: Sequence[int]) -> str:
    """A reading is suggested only if it alone uses every column and gives a likely H0."""
    readings = []
    for order in permutations(numeric) if len(numeric) + len(inline) == 3 else ():
        z, H, *error = map(sheet.numbers, order)
        if not (z % 1).any() or (z < 0).any() or inline not in ([], [order[1]]):
            continue
        is_likely = _LIKELY_H0[0] < implied_H0(z, H) < _LIKELY_H0[1]
        if is_likely and all(((sigma > 0) & (sigma < H)).all() for sigma in error):
            pairs = zip(("z", "H", "sigma"), order, strict=False)
            readings.append(",".join(f"{role}={index + 1}" for role, index in pairs))
    return f"Is it --columns {readings[0]}?" if len(readings) == 1 else USE_COLUMNS


def _total_error(sheet: Sheet, z: int, H: int, rest: Sequence[int]) -> tuple[int, ...]:
    """The column or two sides of the total error, among the `rest` of the numeric columns.

    Two columns of opposite signs are the sides. Among more, the total is the one that is the
    quadrature sum of the others.
    """
    first = sheet.numbers(rest[0])
    adjacent = [i for offset, i in enumerate(rest) if i == rest[0] + offset]
    errors = adjacent[:1] + [i for i in adjacent[1:] if not _is_label(sheet.numbers(i), first)]
    if len(errors) == 1 or len(errors) == 2 and np.prod([sheet.median(i) for i in errors]) < 0:
        return tuple(sorted(errors, key=sheet.median, reverse=True))
    squares = np.array([sheet.numbers(i) for i in errors]) ** 2
    for index, square in zip(errors, squares, strict=True):
        others = squares.sum(axis=0) - square
        # Totals are rounded and may hold an unlisted term: four in five must agree to a fifth.
        if len(errors) > 2 and np.mean(np.abs(square - others) < 0.2 * square) >= 0.8:
            return (index,)
    raise sheet.unclear(
        f"no header says what columns {errors[0] + 1} and {errors[1] + 1} are",
        f"Give --columns z={z + 1},H={H + 1} and their roles: sigma for a total error, stat and "
        "sys for its parts, or plus and minus for its sides",
    )


def _is_label(values: Array, errors: Array) -> bool:
    """Whether a column beside the `errors` holds flags, years or reference numbers."""
    values, errors = values[np.isfinite(values)], errors[np.isfinite(errors)]
    could_be = (errors % 1).any() or (values <= 1).all() or (values > _FIRST_YEAR).all()
    return bool(could_be and not (values % 1).any())
