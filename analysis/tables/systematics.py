"""The systematics of Moresco et al. (2020): C = C_statistical + Σₖ vₖvₖᵀ, vₖ = H fₖ(z)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError, choose
from analysis.tables.batch import Batch
from analysis.tables.catalog import DATA
from analysis.tables.covariance import Covariance
from analysis.tables.table import Table
from analysis.tables.validation import ROUNDING

SCALES = {"fitted": "the fitted flat ΛCDM curve", "measured": "the measured H"}
NOTE = "Added the systematics of Moresco et al. (2020)"
# The curve only scales errors of a few percent, so steps of 0.002 in Om0 are ample.
_OM0_GRID = np.linspace(0, 1, 501)
_ITERATIONS = 10  # the curve settles on the grid within three or four
# Subtracting the systematics leaves rounding errors near 1e-16 of C where there was nothing.
_ROUNDING = 1e-13
# Beyond this many rows a matrix for each subset is slow, so those whose curve moves by less than
# this fraction share the table's. That changes H0 by a few thousandths.
_MANY_ROWS, _SAME_CURVE = 100, 0.005


@cache
def _budget() -> Array:
    return np.loadtxt(DATA / "moresco2020.csv", delimiter=",", comments=("#", "z"))


def fractions(z: Array) -> Array:
    """The fractional errors from the initial mass function and from the stellar population
    model, shape (*z.shape, 2); they are held constant beyond the tabulated redshifts."""
    nodes, *percents = _budget().T
    return np.stack([np.interp(z, nodes, percent) / 100 for percent in percents], axis=-1)


@dataclass(frozen=True, eq=False)
class Systematics:
    """What a table knows of the systematics in its errors.

    Attributes:
        H: The rate that the fractions multiply in each row, and zero in a row without them.
        scale: `fitted` or `measured`; `merged` if they can no longer be told from the rest.
    """

    H: Array
    scale: str

    @classmethod
    def merged(cls, size: int) -> Systematics:
        return cls(np.full(size, np.nan), "merged")

    @property
    def rows(self) -> Array:
        """The mask of the rows that have them."""
        return self.H != 0

    def __getitem__(self, rows: Array) -> Systematics:
        return replace(self, H=self.H[rows])

    def removed_from(self, table: Table) -> Table:
        if self.scale not in SCALES:
            raise InputError(
                f"{table.name}: its errors already include systematics, which cannot be told "
                "from the rest; start from the table without them"
            )
        rest = table.covariance - _shared(table.z, self.H)
        rest[np.abs(rest) < _ROUNDING * np.outer(table.sigma, table.sigma)] = 0
        return _forgotten(table).with_covariance(rest)

    def carried_to(self, table: Table) -> Table:
        """After rows were dropped or appended, which moves the fitted curve."""
        new = (0, len(table) - len(self.H))
        table = table.changed({"systematics": replace(self, H=np.pad(self.H, new))})
        rows = np.pad(self.rows, new, constant_values=self.rows.all())
        return with_systematics(table, rows, scale=self.scale) if self.scale in SCALES else table

    def after_replacing(self, sigma: Array, table: Table) -> Table:
        """For a table with a new covariance. Unless its errors shrank, it still holds them."""
        if (table.sigma < (1 - ROUNDING) * sigma).any():
            return _forgotten(table)
        return table.changed({"systematics": self.merged(len(table))})


def _forgotten(table: Table) -> Table:
    notes = tuple(note for note in table.notes if not note.startswith(NOTE))
    return table.changed({"systematics": None, "notes": notes})


def with_systematics(table: Table, rows: Array | None = None, *, scale: str = "fitted") -> Table:
    """The table with the systematics in the `rows` of a mask, by default in all.

    They replace any that the table has, so they never count twice. The fractions multiply the
    `fitted` curve, or the `measured` H as is usual in the literature. The second biases H0 low,
    because points that scatter low then get smaller errors.
    """
    table = table.without_systematics()
    rows = np.ones(len(table), bool) if rows is None else np.asarray(rows)
    if rows.dtype != bool or rows.shape != table.z.shape:
        raise InputError(f"rows must be a mask of {len(table)} booleans, as `matching` gives")
    H = _rates(Batch.of(table), rows, scale)[0]
    if not rows.any():
        return table
    table = table.with_covariance(table.covariance + _shared(table.z, H))
    note = f"{NOTE} to {rows.sum()} of {len(table)} rows, scaled by {SCALES[scale]}."
    return table.changed({"systematics": Systematics(H, scale)}).with_note(note)


@dataclass(frozen=True, eq=False)
class Rescaled:
    """Subsets with systematics of their own, whose covariances are made a slice at a time."""

    without: Batch
    rows: Array

    def __len__(self) -> int:
        return len(self.without)

    def __getitem__(self, tables: slice) -> Batch:
        return add_systematics(self.without[tables], self.rows)


def leaving_out(table: Table, groups: Sequence[Array]) -> tuple[list[Batch | Rescaled], Array]:
    """The tables that `Table.keep` gives without each group of indices, in batches.

    Also returns the place of each group's table when the batches are laid end to end.
    """
    shared, sizes = table.systematics, np.array([len(group) for group in groups])
    bare = table.without_systematics() if shared and shared.scale == "fitted" else None
    batches: list[Batch | Rescaled] = []
    order: list[int] = []
    for size in np.unique(sizes):  # the tables of a batch drop equally many rows
        members = np.flatnonzero(sizes == size)
        dropped = np.array([groups[i] for i in members.tolist()])
        moved = np.full(len(members), bare is not None)
        if shared and bare:
            if len(table) > _MANY_ROWS:
                rates = _rates(Batch.of(bare, dropped), shared.rows, "fitted")
                moved &= ~np.isclose(rates, shared.H, rtol=_SAME_CURVE).all(axis=1)
            batches += [Rescaled(Batch.of(bare, dropped[moved]), shared.rows)]
        batches += [Batch.of(table, dropped[~moved])]
        order += [*members[moved], *members[~moved]]
    return [batch for batch in batches if len(batch)], np.argsort(order)


def add_systematics(batch: Batch, rows: Array, *, scale: str = "fitted") -> Batch:
    """`with_systematics` for whole tables at shared redshifts, each scaled by its own values."""
    shared = _shared(batch.z, _rates(batch, rows, scale))
    return replace(batch, noise=Covariance.of(batch.covariance + shared))


def _shared(z: Array, H: Array) -> Array:
    """Σₖ vₖvₖᵀ, for one table or for each of several."""
    modes = fractions(z) * H[..., None]
    return modes @ modes.mT


def _rates(batch: Batch, rows: Array, scale: str) -> Array:
    """The H that the fractions multiply, shape (tables, rows)."""
    choose(SCALES, scale, "scale for the systematics")
    if scale == "measured":
        return rows * batch.H
    return rows * _fitted_curve(batch, fractions(batch.z) * rows[:, None])


def _fitted_curve(batch: Batch, shape: Array) -> Array:
    """The best-fit curve under the covariance that this same curve gives."""
    E = np.sqrt(1 + _OM0_GRID * ((1 + batch.z[:, :, None]) ** 3 - 1))  # flat ΛCDM
    data, tables = batch.H[:, :, None], np.arange(len(batch))
    a, b = batch.quadratic_form(E), batch.gram(data, E)[:, 0]
    curve = np.zeros_like(batch.H)
    for _ in range(_ITERATIONS):
        # The Woodbury identity corrects the statistical a = EᵀC⁻¹E and b = HᵀC⁻¹E.
        modes = shape * curve[:, :, None]
        overlap = batch.gram(modes, E)
        solved = np.linalg.inv(np.eye(2) + batch.gram(modes, modes)) @ overlap
        precision = a - (overlap * solved).sum(axis=1)
        H0 = (b - (batch.gram(data, modes) @ solved)[:, 0]) / precision
        best = (H0**2 * precision).argmax(axis=1)
        curve = H0[tables, best, None] * E[0].T[best]
    return curve
