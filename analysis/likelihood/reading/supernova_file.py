"""Files of supernovae: a release's table, or just redshifts, distance moduli and errors."""

from itertools import compress
from pathlib import Path

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError, listing
from analysis.likelihood.reading.probe_sheet import MEGABYTES, TYPICAL, ProbeSheet
from analysis.likelihood.reading.uncertainties import read_errors
from analysis.likelihood.supernovae import Supernovae
from analysis.tables.covariance import Covariance
from analysis.tables.reading.lines import File, Line, read_lines
from analysis.tables.validation import RADIATION_MATTERS

NEAREST_SUPERNOVA = 0.01  # Below this redshift, peculiar velocities swamp the expansion.
# Where a file has several redshifts or magnitudes, the first of these is used.
_REDSHIFTS = {
    "zHD": "zhd",
    "zCMB": "zcmb",
    "z": "z(?:obs|eff|spec|bin)?|redshift",
    "zHEL": "zhel(?:io)?",
}
_MAGNITUDES = {
    "m_b_corr": "mb?corr(?:ected)?",
    "mu": "mu(?:obs|b|sh0es)?|(?:dist(?:ance)?)?mod(?:ulus|uli)?",
    "mb": "mb?(?:obs)?|mag(?:nitude)?",
}
_OTHERS = {"x1": "x1|s|stretch", "IS_CALIBRATOR": "iscalibrator", "CEPH_DIST": "cephdist"}
# In magnitudes. No cosmology and no supernova's own scatter comes near the first of these.
_LARGEST_RESIDUAL, _LARGEST_ERROR = 3, 1
_FRAMES_AGREE = 0.02  # As a fraction of 1 + z; peculiar velocities are ten times smaller.


def read_supernovae(
    file: File,
    covariance: File | None = None,
    *,
    systematics: File | None = None,
    calibrators: bool = False,
) -> Supernovae:
    """The supernovae beyond z = 0.01 in a file.

    Args:
        file: A table of redshifts and standardised magnitudes or distance moduli.
        covariance: A file with their total covariance, as text or as DES's packed inverse. It is
            needed unless the table has errors.
        systematics: A file with a covariance of systematics alone, to which the table's errors are
            added, as the first Pantheon sample was released.
        calibrators: Whether to use the Cepheid distances of Pantheon+SH0ES, which set the scale.
    """
    if covariance is not None and systematics is not None:
        raise InputError(f"{file}: give either the total covariance or the systematics, not both")
    matrix = systematics if covariance is None else covariance
    sheet = _read_sheet(file)
    z_key = next(key for key in _REDSHIFTS if key in sheet.columns)
    m_key = next(key for key in _MAGNITUDES if key in sheet.columns)
    hel_key = "zHEL" if "zHEL" in sheet.columns else z_key
    if m_key == "mb" and "x1" in sheet.columns and sheet.values("x1").any():
        raise InputError(
            f"{file}: its mb are peak magnitudes that are not yet standardised for stretch and "
            "colour, as in JLA. Give a column mu or m_b_corr with those corrections"
        )
    roles = sheet.roles(z_key, m_key, has_matrix=matrix is not None)
    z, m, quoted = np.transpose([roles.read(row, m_key) for row in sheet.rows])
    z_hel = sheet.values(hel_key)
    moduli = _cepheid_moduli(sheet) if calibrators else np.full(len(z), np.nan)
    kept = (z > NEAREST_SUPERNOVA) | np.isfinite(moduli)
    if np.sum(z > NEAREST_SUPERNOVA) < 2:
        raise InputError(f"{file}: fewer than two supernovae lie beyond z = {NEAREST_SUPERNOVA}")
    rows = list(compress(sheet.rows, kept))
    _check_hubble_diagram(rows, *(x[kept] for x in (z, z_hel, m, quoted, moduli)))

    if matrix is None:
        for row in compress(rows, quoted[kept] <= 0):
            raise row.error(
                f"found no error of {m_key} that may be fitted. Give the release's covariance with "
                "--supernovae-covariance, or add a column err after the magnitudes"
            )
        noise, note = Covariance(quoted[kept]), "The errors are taken as independent."
    else:
        noise, note = read_errors(matrix, file, z, quoted, kept, adds=covariance is None)
    if np.median(noise.sigma) >= _LARGEST_ERROR:
        raise InputError(
            f"{matrix or file}: gives errors of a magnitude or more. Is it an inverse covariance, "
            "or in other units?"
        )
    cut = [f"Left out {np.sum(~kept)} rows at z ≤ {NEAREST_SUPERNOVA}."] * (not kept.all())
    notes = (*sheet.notes_on([*roles.used, sheet.columns[hel_key]]), note, *cut)
    return Supernovae.of(Path(file).stem, z[kept], z_hel[kept], m[kept], noise, moduli[kept], notes)


def _cepheid_moduli(sheet: ProbeSheet) -> Array:
    """The distance modulus of each calibrator's host, and NaN for the other rows."""
    has_columns = {"IS_CALIBRATOR", "CEPH_DIST"} <= sheet.columns.keys()
    if not has_columns or not (is_calibrator := sheet.values("IS_CALIBRATOR")).any():
        raise sheet.error("found no calibrators in the columns IS_CALIBRATOR and CEPH_DIST")
    return np.where(is_calibrator, sheet.values("CEPH_DIST"), np.nan)


def _check_hubble_diagram(
    rows: list[Line], z: Array, z_hel: Array, m: Array, sigma: Array, cepheid_moduli: Array
) -> None:
    """Refuse a row that no supernova could give, whatever the absolute magnitude is."""
    frames_differ = np.abs(z_hel - z) > _FRAMES_AGREE * (1 + z)
    for i in np.flatnonzero((z > RADIATION_MATTERS) | frames_differ):
        raise rows[i].error(f"z = {z[i]:g} with zHEL = {z_hel[i]:g} cannot be a supernova's")
    typical = 25 + 5 * np.log10(TYPICAL.D_L(np.maximum(z, NEAREST_SUPERNOVA))[0])
    residuals = m - np.where(np.isfinite(cepheid_moduli), cepheid_moduli, typical)
    residuals -= np.median(residuals)
    for i in np.flatnonzero(np.abs(residuals) > _LARGEST_RESIDUAL + 3 * sigma):
        raise rows[i].error(
            f"{m[i]:g} at z = {z[i]:g} lies far from the Hubble diagram of the other rows. Is it "
            "mistyped, or does its column not hold magnitudes?"
        )


def _read_sheet(file: File) -> ProbeSheet:
    """The file's rows, which must have redshifts and magnitudes. Without a header they lead."""
    lines = read_lines(file, megabytes=MEGABYTES)
    sheet = ProbeSheet(lines, file, _REDSHIFTS | _MAGNITUDES | _OTHERS)
    # A fourth column of small numbers may be a second error. Union2.1 has a probability there.
    may_be_error = any(0 < max(sheet.numbers(i)) < _LARGEST_ERROR / 2 for i in sheet.numeric[3:4])
    if not sheet.columns and not may_be_error:
        sheet.assume_order("mu")
    if not sheet.columns.keys() & _MAGNITUDES.keys():
        raise sheet.error(
            f"cannot tell which of the columns {listing(sheet.names)} hold the redshifts and the "
            "magnitudes. Name them in a header such as z mu err"
        )
    return sheet
