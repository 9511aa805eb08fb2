"""Which rows each subset of a table leaves out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import comb

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError, choose
from analysis.tables.batch import Batch
from analysis.tables.table import MIN_ROWS, Table

# The share of a region's rows that the paper keeps.
_KEPT = {"all": 26 / 33, "low": 13 / 17, "high": 13 / 16}
MAX_CELLS = 100_000_000


def region_rows(table: Table, region: str) -> Array:
    """The rows of a redshift region; the middle row of an odd table counts as low."""
    by_redshift, half = np.argsort(table.z, kind="stable"), (len(table) + 1) // 2
    regions = {"all": by_redshift, "low": by_redshift[:half], "high": by_redshift[half:]}
    return np.sort(choose(regions, region, "region"))


def rows_to_drop(table: Table, region: str, candidates: int, keep: int | None) -> int:
    least = max(0, MIN_ROWS - (len(table) - candidates))
    if keep is None:
        keep = min(max(round(_KEPT[region] * candidates), least), candidates - 1)
    if not least <= keep < candidates:
        raise InputError(
            f"cannot keep {keep} of {candidates} rows: a subset must drop at least one row "
            f"and have at least {MIN_ROWS} left"
        )
    return candidates - keep


def groups_by(table: Table, column: str | None) -> dict[str, Array]:
    """The indices of the rows with each value of `column`; by default, of each row's number."""
    names = np.array(table.rows if column is None else choose(table.columns, column, "column"), str)
    return {name: np.flatnonzero(names == name) for name in dict.fromkeys(names.tolist())}


def random_subsets(candidates: Array, drop: int, draws: int, seed: int) -> Array:
    """Independent, equally likely choices of rows to drop; shape (draws, drop)."""
    if draws * len(candidates) > MAX_CELLS:
        raise InputError(
            f"at most {MAX_CELLS // len(candidates):,} draws fit in memory for this table"
        )
    rows = np.tile(candidates.astype(np.int16), (draws, 1))
    return np.sort(np.random.default_rng(seed).permuted(rows, axis=1)[:, :drop], axis=1).astype(int)


@dataclass(frozen=True, eq=False)
class EverySubset:
    """All ways to drop `drop` of the `candidates` from `whole`, in dictionary order."""

    whole: Batch
    candidates: Array
    drop: int

    def __len__(self) -> int:
        return comb(len(self.candidates), self.drop)

    def __getitem__(self, tables: slice) -> Batch:
        start, stop, _ = tables.indices(len(self))
        # In the combinatorial number system, a rank is one sum C(c₁, k) + C(c₂, k - 1) + ... with
        # c₁ > c₂ > ..., whose digits are the subset's members. Ranks count from the last subset.
        rank, count = len(self) - 1 - np.arange(start, stop), len(self.candidates)
        dropped = np.empty((len(rank), self.drop), int)
        for place, left in enumerate(range(self.drop, 0, -1)):
            ways = np.array([min(comb(n, left), len(self)) for n in range(count)])
            digit = np.searchsorted(ways, rank, side="right") - 1
            rank -= ways[digit]
            dropped[:, place] = self.candidates[count - 1 - digit]
        return replace(self.whole, dropped=dropped, first=start)
