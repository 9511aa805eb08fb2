"""Rows that may not be independent cosmic chronometer measurements."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from analysis.arrays import Array
from analysis.tables.saved import LOST_CORRELATIONS
from analysis.tables.table import Table
from analysis.tables.validation import FARTHEST, implied_H0

Points = Sequence[tuple[float, float]]  # (z, H), by which a published value is recognised

# Chronometers have been measured from z = 0.07 to 1.965, at best to 5.1%.
_LOWEST_Z, _HIGHEST_Z, _BEST_PRECISION = 0.03, 2.2, 0.05
_LADDER_LABEL = re.compile(r"sh[0o]es|riess|ladder|cepheid|trgb", re.I)
_BAO_LABEL = re.compile(r"(?<![a-z])(?:bao|lya)(?![a-z])|lyman|ly-?(?:α|alpha)", re.I)
# The clustering results that common compilations of H(z) mix with chronometers.
_BAO = [
    *[(0.24, 79.69), (0.3, 81.7), (0.31, 78.18), (0.34, 83.8), (0.35, 82.7), (0.35, 84.4)],
    *[(0.36, 79.94), (0.38, 81.5), (0.4, 82.04), (0.43, 86.45), (0.44, 82.6), (0.44, 84.81)],
    *[(0.48, 87.79), (0.51, 90.4), (0.52, 94.35), (0.56, 93.34), (0.57, 87.6), (0.57, 92.4)],
    *[(0.57, 96.8), (0.59, 98.48), (0.6, 87.9), (0.61, 97.3), (0.64, 98.82), (0.73, 97.3)],
    *[(2.3, 224), (2.33, 224), (2.34, 222), (2.36, 226), (2.4, 227.6)],
]
_DESI_D4000 = [(0.46, 88.48), (0.67, 119.45), (0.83, 108.28)]
_ANALYSES: dict[str, dict[str, Points]] = {
    "LEGA-C": {
        "Borghi 2022": [(0.75, 98.8)],
        "Jiao 2023": [(0.8, 113.1)],
        "Jimenez 2023": [(0.75, 105)],
    },
    "BOSS": {
        "the bins of Moresco 2016": [
            *[(0.3802, 83), (0.4004, 77), (0.4247, 87.1), (0.4497, 92.8), (0.4783, 80.9)],
            *[(0.3802, 89.3), (0.4004, 82.8), (0.4247, 93.7), (0.4497, 99.7), (0.4783, 86.6)],
        ],
        "their average": [(0.4293, 85.7), (0.4293, 91.8)],
    },
    "DESI DR1": {
        "Loubser 2025": _DESI_D4000,
        "Álvarez 2026": [(0.55, 104.5), (0.57, 95.1), (0.61, 88.5)],
    },
}


def advice(table: Table) -> list[str]:
    """Remarks on rows that deserve a second look before the table is fitted."""
    lost = [note for note in table.notes if note == LOST_CORRELATIONS]
    checks = (_units, _other_probes, _shared_galaxies, _repeats)
    return lost + [remark for check in checks for remark in check(table)]


def bao_rows(table: Table) -> Array:
    """The mask of the rows that are labelled as BAO or are published BAO values."""
    return _labelled(table, _BAO_LABEL) | _among(table, _BAO)


def _units(table: Table) -> Iterator[str]:
    H0 = implied_H0(table.z, table.H)
    if not 40 < H0 < 100:
        yield f"The values point to H0 near {H0:.3g}; check that they are H(z) in km/s/Mpc."


def _other_probes(table: Table) -> Iterator[str]:
    ladder = (table.z < _LOWEST_Z) | _labelled(table, _LADDER_LABEL)
    if ladder.any():
        yield (
            f"Possible distance-ladder values in {table.describe_rows(ladder)}. "
            "Such a value sets H0 almost alone, whatever the chronometers say."
        )
    unusual = (table.z > _HIGHEST_Z) | (table.sigma < _BEST_PRECISION * table.H)
    bao = ~ladder & (table.z < FARTHEST) & (unusual | bao_rows(table))
    if bao.any():
        yield (
            f"Possible BAO values in {table.describe_rows(bao)}: labelled or published as such, "
            "or more precise or distant than any chronometer. BAO values assume a sound horizon, "
            "so H0 from them is not independent of the early universe."
        )


def _shared_galaxies(table: Table) -> Iterator[str]:
    for survey, analyses in _ANALYSES.items():
        masks = {name: _among(table, points) for name, points in analyses.items()}
        found = [
            f"{name} in {table.describe_rows(mask)}" for name, mask in masks.items() if mask.any()
        ]
        if len(found) > 1:
            yield f"These analyses share {survey} galaxies, so keep one: {'; '.join(found)}."
    desi = _among(table, _DESI_D4000)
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
