"""Files of BAO, with one measurement on each line or with a column for each quantity."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.likelihood.bao import BAO
from analysis.likelihood.reading.probe_sheet import MEGABYTES, TYPICAL, ProbeSheet, key_of
from analysis.likelihood.reading.uncertainties import read_errors
from analysis.tables.covariance import Covariance
from analysis.tables.reading.layout import MISSING
from analysis.tables.reading.lines import File, Line, read_lines
from analysis.tables.reading.roles import Roles
from analysis.tables.validation import RADIATION_MATTERS, positive_definite

_RD, _FIDUCIAL = "r(?:d|s|drag)", "(?:r[ds]?fid)?"
# A survey measures two numbers at a redshift. If a row prints more, the first two of these count.
_QUANTITIES = {
    **{key: f"{key.lower()}{_FIDUCIAL}(?:{_RD})?" for key in ("DM", "DH", "DA", "DV")},
    "H*rd": f"(?:bao)?hz?(?:times)?{_RD}{_FIDUCIAL}",
    "rd/DV": f"{_RD}dv",
    "F_AP": "fap|dmdh",
}
_COLUMNS = _QUANTITIES | {
    "z": "z(?:eff)?|(?:effective)?redshift",
    "value": "val(?:ue)?(?:atz)?|mean|measurement|measured|data|obs(?:erved)?",
    "rho": "(?:r|rho|corr(?:elation)?)(?:d?md?h|off|corr|coeff?(?:icient)?)?",
    "rho of DV and F_AP": "(?:r|rho)d?v(?:mh|fap|ap)",
}
# An unknown column with such a name may be a measurement or a correlation, and must not be lost.
_RELEVANT = re.compile(r"d_?[mhva]|h(?![a-y])|r(?![a-z])|rho|cov|corr", re.I)
_CHOICES = "DM/rd, DH/rd, DV/rd, DA/rd, rd/DV, H*rd or F_AP"
_GRID_ROWS = 100  # No survey has this many bins, and every tabulated likelihood has more rows.
# Such a grid has no column of redshifts, and no row that is labelled with its quantity.
_LABEL = re.compile(r"\b(?:z|z_?eff|redshift)\b(?! ?=)|\d[\s,;]+D_?[MHVA]", re.I)
_SAME_BIN = 0.02  # Bins that are this close in redshift share most of their galaxies.
# Published values lie within a tenth of the typical ones, and a stray factor 1/h is about 1.45.
_LARGEST_RATIO = 1.35
_IN_MPC = 30  # A distance in Mpc or in Mpc/h is about 100 times the ratio to r_d.
# The smallest fractional error of BAO, and the largest for a single value and for several. An
# inverse covariance, or an error given in place of its square, nearly always falls outside them.
_BEST, _WORST = 3e-4, (0.07, 0.12)


class _Entry(NamedTuple):
    """One measurement in a file, with the columns that it is read from."""

    row: Line
    quantity: str
    roles: Roles


def read_bao(
    mean: File, covariance: File | None = None, *, fiducial_rd: float | None = None
) -> BAO:
    """The BAO measurements of one survey, or of a compilation of independent ones.

    Args:
        mean: A file with lines such as `0.51 13.59 DM_over_rs`, perhaps with an error before the
            quantity, or a table with columns such as `z DM/rd err DH/rd err rho`.
        covariance: A file with their covariance. It is needed unless `mean` has errors.
        fiducial_rd: The survey's fiducial r_d in Mpc, for a file that holds D r_fid/r_d in Mpc and
            H r_d/r_fid in km/s/Mpc, as the consensus of BOSS DR12 does.
    """
    lines = read_lines(mean, megabytes=MEGABYTES)
    if len(lines) > _GRID_ROWS and not any(_LABEL.search(x.text or x.comment) for x in lines):
        raise InputError(
            f"{mean}: this looks like a tabulated likelihood, a grid of distances and their "
            "probabilities. Only Gaussian errors can be fitted, so give the survey's published "
            "value and error, as in '0.15 4.47 0.17 DV/rd'"
        )
    sheet = ProbeSheet(lines, mean, _COLUMNS)
    entries = list(_entries(sheet, has_matrix=covariance is not None))
    for name in filter(_RELEVANT.match, sheet.unknown):
        raise sheet.error(
            f"cannot tell what the column {name!r} holds. Remove it, or call it rho or {_CHOICES}"
        )
    z, values, quoted = np.transpose([roles.read(row, name) for row, name, roles in entries])
    quantities = np.array([entry.quantity.replace("DA", "DM") for entry in entries])
    scale = _conversion(entries, z, quantities, values, fiducial_rd)
    if covariance is None:
        noise, note = _errors_in_table(sheet, entries, z, quantities, quoted)
    else:
        noise, note = read_errors(covariance, mean, z, quoted, np.ones(len(z), bool))
        limit = 2 * quoted if quoted.all() else _WORST[len(z) > 1] * values
        for i in np.flatnonzero((noise.sigma > limit) | (noise.sigma < _BEST * values)):
            raise InputError(
                f"{covariance}: gives the value {values[i]:g} at z = {z[i]:g} an error of "
                f"{noise.sigma[i]:.2g}. Is it an inverse covariance, not squared, or in other "
                f"units? If that error is right, write the errors in {mean} as well"
            )
        percent = 100 * noise.sigma / values
        note += f" It gives errors of {percent.min():.1f}% to {percent.max():.1f}%."
    notes = (*sheet.notes_on(i for entry in entries for i in entry.roles.used), note)
    noise = Covariance(noise.sigma * scale, noise.correlation)
    return BAO(Path(mean).stem, values * scale, noise, z=z, quantities=quantities, notes=notes)


def _entries(sheet: ProbeSheet, *, has_matrix: bool) -> Iterator[_Entry]:
    """The measurements in reading order, which a covariance must follow."""
    if keys := [key for key in _QUANTITIES if key in sheet.columns]:
        roles = {key: sheet.roles("z", key, has_matrix=has_matrix) for key in keys}
        for row in sheet.rows:
            cells = {key: row.cell(sheet.columns[key]) for key in keys}
            given = [key for key, cell in cells.items() if cell and not MISSING.fullmatch(cell)]
            if not given:
                raise row.error(f"has no value under any of {', '.join(keys)}")
            for key in sorted(given[:2], key=sheet.columns.__getitem__):
                yield _Entry(row, key, roles[key])
        return
    all_cells = (pair for row in sheet.rows for pair in enumerate(row.cells))
    label = next((i for i, cell in all_cells if key_of(cell, _QUANTITIES)), None)
    if not sheet.columns and len(sheet.numeric) <= 3:
        sheet.assume_order("value")
    if label is None or "value" not in sheet.columns:
        raise sheet.error(
            "cannot tell what these numbers are. Write each BAO measurement as z, value, error and "
            f"quantity, or name the columns in a header. The quantities are {_CHOICES}"
        )
    shared = sheet.roles("z", "value", has_matrix=has_matrix)
    for row in sheet.rows:
        if not (quantity := key_of(row.cell(label), _QUANTITIES)):
            raise row.error(f"cannot fit {row.cell(label)[:40]!r}; the quantities are {_CHOICES}")
        yield _Entry(row, quantity, shared)


def _conversion(
    entries: list[_Entry], z: Array, quantities: Array, values: Array, fiducial_rd: float | None
) -> Array:
    """The factors that turn the file's values into the `quantities`, which they must resemble."""
    for i in np.flatnonzero((z <= 0) | (z > RADIATION_MATTERS)):
        advice = "; radiation matters there, so for the CMB use --with cmb" * bool(z[i] > 0)
        raise entries[i].row.error(f"BAO cannot be fitted at z = {z[i]:g}{advice}")
    scale = np.where([entry.quantity == "DA" for entry in entries], 1 + z, 1.0)
    unit = np.ones(len(z))
    typical = BAO("", unit, unit, z=z, quantities=quantities).predict(TYPICAL)[0] / scale
    is_rate = quantities == "H*rd"
    in_mpc = np.where(is_rate, values < typical / _IN_MPC, values > typical * _IN_MPC)
    if fiducial_rd is not None:
        if not (in_mpc.any() and 0 < fiducial_rd < math.inf):
            raise InputError(
                f"{entries[0].row.path}: a fiducial r_d must be above 0, and is only for values "
                "in Mpc or km/s/Mpc"
            )
        unit[in_mpc] = np.where(is_rate, fiducial_rd, 1 / fiducial_rd)[in_mpc]
    ratio = values * unit / typical
    for i in np.flatnonzero((ratio > _LARGEST_RATIO) | (ratio < 1 / _LARGEST_RATIO)):
        cause = "Is it mistyped or mislabelled, or does it hold a factor h, from Mpc/h?"
        if in_mpc[i] and fiducial_rd is None:
            cause = (
                "It seems to be in Mpc, Mpc/h or km/s/Mpc, but BAO are relative to r_d. If the "
                "file holds D r_fid/r_d and H r_d/r_fid, give the survey's r_fid with "
                "--bao-fiducial-rd (in Python, fiducial_rd=); for BOSS DR12 it is 147.78"
            )
        raise entries[i].row.error(
            f"{entries[i].quantity} at z = {z[i]:g} is {values[i]:g}, where about "
            f"{typical[i] / unit[i]:.3g} is expected. {cause}"
        )
    return scale * unit


def _errors_in_table(
    sheet: ProbeSheet, entries: list[_Entry], z: Array, quantities: Array, quoted: Array
) -> tuple[Covariance, str]:
    """The errors that the table gives, correlated at each redshift if it has a column for that."""
    for i in np.flatnonzero(quoted <= 0):
        raise entries[i].row.error(
            f"{entries[i].quantity} has no error. Add a column err after the value, or give the "
            "covariance with --bao-covariance"
        )
    near = np.tril(np.abs(z[:, None] - z) < _SAME_BIN, -1)
    is_third = near.sum(axis=1, keepdims=True) > 1
    for i, j in np.argwhere(near & (is_third | (quantities[:, None] == quantities))):
        raise entries[i].row.error(
            f"this row and line {entries[j].row.number} both measure BAO near z = {z[i]:g}, so "
            "they probably share galaxies. Keep one measurement or pair, or give their covariance"
        )
    correlation = np.eye(len(z))
    for i, j in np.argwhere(near & (z[:, None] == z)):
        key = "rho of DV and F_AP" if {*quantities[[i, j]]} == {"DV", "F_AP"} else "rho"
        if (column := sheet.columns.get(key, sheet.columns.get("rho"))) is not None:
            row = entries[i if entries[i].row.cell(column).strip("-0") else j].row
            correlation[i, j] = correlation[j, i] = row.value(column, "the correlation")
    noise = positive_definite(quoted, correlation, f"{entries[0].row.path}: the covariance")
    if noise.correlation is None:
        return noise, "The file gives no correlations, so its errors are taken as independent."
    return noise, "Correlated the two measurements at each redshift as the file says."
