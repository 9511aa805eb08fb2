"""Rows that may not be independent cosmic chronometer measurements."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from analysis.arrays import Array
from analysis.tables.selection import listing
from analysis.tables.table import Table

Points = Sequence[tuple[float, float]]  # (z, H), by which a published value is recognised

# Chronometers have been measured from z = 0.07 to 1.965, at best to 5.1%.
_NEAREST, _FARTHEST, _BEST_PRECISION = 0.03, 2.2, 0.05
_LADDER_LABEL = re.compile(r"sh[0o]es|riess|ladder|cepheid|trgb", re.I)
_BAO_LABEL = re.compile(r"(?<![a-z])(?:bao|lya)(?![a-z])|lyman|ly-?(?:α|alpha)", re.I)
# Clustering results in common compilations whose errors are as large as a chronometer's.
_IMPRECISE_BAO = [
    *[(0.3, 81.7), (0.31, 78.18), (0.35, 82.7), (0.35, 84.4), (0.44, 82.6)],
    *[(0.57, 87.6), (0.57, 92.4), (0.6, 87.9), (0.73, 97.3)],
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
    return [*_units(table), *_other_probes(table), *_shared_galaxies(table), *_repeats(table)]


def _units(table: Table) -> Iterator[str]:
    H0 = np.median(table.H / np.sqrt(0.3 * (1 + table.z) ** 3 + 0.7))
    if not 40 < H0 < 100:
        yield f"The values point to H0 near {H0:.3g}; check that they are H(z) in km/s/Mpc."


def _other_probes(table: Table) -> Iterator[str]:
    ladder = (table.z < _NEAREST) | _labelled(table, _LADDER_LABEL)
    if ladder.any():
        yield (
            f"Possible distance-ladder values in {_rows(table, ladder)}. "
            "Such a value sets H0 almost alone, whatever the chronometers say."
        )
    unusual = (table.z > _FARTHEST) | (table.sigma < _BEST_PRECISION * table.H)
    bao = ~ladder & (unusual | _labelled(table, _BAO_LABEL) | _among(table, _IMPRECISE_BAO))
    if bao.any():
        yield (
            f"Possible BAO values in {_rows(table, bao)}: labelled or published as such, or more "
            "precise or distant than any chronometer. BAO values assume a sound horizon, so H0 "
            "from them is not independent of the early universe."
        )


def _shared_galaxies(table: Table) -> Iterator[str]:
    for survey, analyses in _ANALYSES.items():
        masks = {name: _among(table, points) for name, points in analyses.items()}
        found = [f"{name} in {_rows(table, mask)}" for name, mask in masks.items() if mask.any()]
        if len(found) > 1:
            yield f"These analyses share {survey} galaxies, so keep one: {'; '.join(found)}."
    desi = _among(table, _DESI_D4000)
    if desi.sum() > 1 and np.count_nonzero(table.covariance[np.ix_(desi, desi)]) == desi.sum():
        yield (
            f"The DESI values in {_rows(table, desi)} have strongly correlated errors "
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
        yield f"The same galaxies may be counted twice in {_rows(table, repeated)}."


def _among(table: Table, points: Points) -> Array:
    z, H = np.transpose(points)
    # The tolerances allow for z rounded to two decimals and H to one.
    close = (np.abs(table.z[:, None] - z) < 0.0051) & (np.abs(table.H[:, None] - H) < 0.051)
    return close.any(axis=1)


def _labelled(table: Table, label: re.Pattern[str]) -> Array:
    columns = table.columns.values()
    return np.array([any(label.search(cells[i]) for cells in columns) for i in range(len(table))])


def _rows(table: Table, mask: Array) -> str:
    numbers = listing(np.flatnonzero(mask) + 1, 40)
    redshifts = listing((f"{z:g}" for z in table.z[mask]), 40)
    return f"{'rows' if mask.sum() > 1 else 'row'} {numbers} (z = {redshifts})"
