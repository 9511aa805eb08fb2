"""Rows that may not be independent cosmic chronometer measurements."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.models.background import SPEED_OF_LIGHT
from analysis.tables.published import published
from analysis.tables.saved import LOST_CORRELATIONS
from analysis.tables.table import Table
from analysis.tables.validation import FARTHEST, RADIATION_MATTERS, implied_H0, typical_E

Points = Sequence[tuple[float, float]]  # (z, H), by which a published value is recognised

# Chronometers have been measured from z = 0.07 to 1.965, and the best has an error of 5.1%.
_LOWEST_Z, _HIGHEST_Z, _BEST_PRECISION = 0.03, 2.2, 0.05
_LADDER_LABEL = re.compile(r"sh[0o]es|riess|ladder|cepheid|trgb", re.I)
_BAO_LABEL = re.compile(r"(?<![a-z])(?:bao|lya)(?![a-z])|lyman|ly-?(?:α|alpha)", re.I)
# Chronometers come from these surveys' galaxies too, so the name counts only beside a small error.
_SURVEY_LABEL = re.compile(r"(?<![a-z])(?:desi|e?boss|sdss)(?![a-z])", re.I)
_LOOKALIKES = "cc-lookalikes"
_USUAL_RD = (146.8, 148.0)  # Mpc. This spans Planck's values and the surveys' fiducial ones.
_ROUNDED_H = 1e-3  # Printing H with one decimal changes it by less than this fraction.


def advice(table: Table) -> list[str]:
    """Remarks on rows that deserve a second look before the table is fitted."""
    lost = [LOST_CORRELATIONS] if table.lost_correlations else []
    checks = (_implausible_values, _other_probes, _shared_galaxies, _repeats)
    return lost + [remark for check in checks for remark in check(table)]


def refuse_bao_rows(table: Table, survey: str) -> None:
    """Refuse a table that holds BAO values, which the BAO `survey` would count a second time."""
    if (rows := table.rows[_bao_rows(table)]).size:
        raise InputError(
            f"the table already holds BAO values, which {survey} would count twice; leave them "
            f"out with --drop row={','.join(map(str, rows))}"
        )


def _bao_rows(table: Table) -> Array:
    """The mask of the rows that are labelled as BAO or are published BAO values."""
    surveys = _labelled(table, _SURVEY_LABEL) & (_precision(table) < _BEST_PRECISION)
    labelled = surveys | _labelled(table, _BAO_LABEL)
    return labelled | _among(table, published(_LOOKALIKES)["bao"]) | _from_desi(table)


def _from_desi(table: Table) -> Array:
    """The mask of the rows that are DESI's D_H/r_d, converted to H = c/D_H with some r_d.

    Such a row has DESI's redshift and fractional error. A forecast may have those by chance, so
    the r_d that the row implies must also be shared by two other such rows. A row on its own
    counts if its r_d is the usual one and its redshift has all of DESI's digits.
    """
    z, ratio, error = np.transpose(published(_LOOKALIKES)["desi"])
    same_z = (table.z[:, None] == z) | (table.z[:, None] == z.round(2))
    same_error = np.isclose(_precision(table)[:, None], error / ratio, rtol=0.1)
    row, point = np.nonzero(same_z & same_error)
    rd = SPEED_OF_LIGHT / (table.H[row] * ratio[point])
    shared = np.isclose(rd[:, None], rd, rtol=_ROUNDED_H).sum(axis=1) > 2
    usual = (table.z[row] == z[point]) & (_USUAL_RD[0] < rd) & (rd < _USUAL_RD[1])
    return np.isin(range(len(table)), row[shared | usual])


def _precision(table: Table) -> Array:
    """Each row's fractional error as it was published, before any systematics were added."""
    added = (table.shared_modes**2).sum(axis=1) - (table.survey_modes**2).sum(axis=1)
    return np.sqrt(table.sigma**2 - added) / table.H


def _implausible_values(table: Table) -> Iterator[str]:
    H0 = implied_H0(table.z, table.H)
    if not 40 < H0 < 100:
        yield f"The values point to H0 near {H0:.3g}; check that they are H(z) in km/s/Mpc."
    if (early := table.z > RADIATION_MATTERS).any():
        yield (
            f"Radiation adds to H in {table.describe_rows(early)}, but the models leave it out, "
            "so the fit will be biased. Drop such rows; for the CMB, use --with cmb."
        )


def _other_probes(table: Table) -> Iterator[str]:
    ladder = (table.z < _LOWEST_Z) | _labelled(table, _LADDER_LABEL)
    if ladder.any():
        yield (
            f"Possible distance-ladder values in {table.describe_rows(ladder)}. "
            "Such a value can set H0 almost alone, whatever the chronometers say."
        )
    # A value that has lost its decimal point looks precise, so it is capped by a typical curve.
    rates = np.minimum(table.H, implied_H0(table.z, table.H) * typical_E(table.z))
    unusual = (table.z > _HIGHEST_Z) | (_precision(table) * table.H < _BEST_PRECISION * rates)
    bao = ~ladder & (table.z < FARTHEST) & (unusual | _bao_rows(table))
    if bao.any():
        yield (
            f"Possible BAO values in {table.describe_rows(bao)}: labelled or published as such, "
            "or more precise or distant than any chronometer. BAO values assume a sound horizon, "
            "so H0 from them is not independent of the early universe."
        )
    if table.systematics and (shared := (ladder | bao) & table.systematics.rows).any():
        yield (
            f"The chronometers' systematics were also given to {table.describe_rows(shared)}. If "
            "these are not chronometers, use --systematics-rows "
            f"'row!={','.join(map(str, table.rows[shared]))}'."
        )


def _shared_galaxies(table: Table) -> Iterator[str]:
    for survey, analyses in published(_LOOKALIKES)["analyses"].items():
        masks = {name: _among(table, points) for name, points in analyses.items()}
        found = [
            f"{name} in {table.describe_rows(mask)}" for name, mask in masks.items() if mask.any()
        ]
        if len(found) > 1:
            yield f"These analyses share {survey} galaxies, so keep one: {'; '.join(found)}."
    desi = _among(table, published(_LOOKALIKES)["analyses"]["DESI DR1"]["Loubser 2025"])
    if desi.sum() > 1 and np.count_nonzero(table.covariance[np.ix_(desi, desi)]) == desi.sum():
        yield (
            f"The DESI values in {table.describe_rows(desi)} have strongly correlated errors "
            "(arXiv:2511.02730), but this table treats them as independent; give a covariance."
        )


def _repeats(table: Table) -> Iterator[str]:
    def alike(values: Array, tolerance: float = 0) -> Array:
        return np.abs(values[:, None] - values) <= tolerance

    # Compilations round a redshift differently: one point is listed at both 0.09 and 0.1.
    copies = alike(table.z, 0.011) & alike(table.H) & alike(table.sigma)
    # Different samples often share a round redshift, but seldom one with three decimals.
    same_bin = alike(table.z) & ~np.isclose(table.z, table.z.round(2))
    repeated = (copies | same_bin).sum(axis=1) > 1
    if repeated.any():
        yield f"The same galaxies may be counted twice in {table.describe_rows(repeated)}."


def _among(table: Table, points: Points) -> Array:
    z, H = np.transpose(points)
    # A copy may round z to two decimals and H to one; a mock is close only by chance.
    rounded = (table.H.round(1) == table.H)[:, None] & (np.abs(table.H[:, None] - H) < 0.051)
    same = (np.abs(table.z[:, None] - z) < 0.0051) & (rounded | (table.H[:, None] == H))
    return same.any(axis=1)


def _labelled(table: Table, label: re.Pattern[str]) -> Array:
    columns = table.columns.values()
    return np.array([any(label.search(cells[i]) for cells in columns) for i in range(len(table))])
