"""The table of H(z), and adding and choosing its rows. `table_errors.py` has its errors."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from analysis.arrays import Array
from analysis.errors import InputError, listing
from analysis.support.text import TextTable
from analysis.tables.covariance import unless_diagonal
from analysis.tables.selection import meets
from analysis.tables.table_errors import TableErrors
from analysis.tables.validation import (
    as_array,
    as_covariance,
    first_fault,
    first_impossible,
)

MIN_ROWS = 3
MAX_ROWS = 2000
_DISPLAYED_ROWS = 60
_MEASURED = ("z", "H", "sigma")
_MODES = ("shared_modes", "survey_modes")


@dataclass(frozen=True, eq=False, repr=False)
class Table(TableErrors):
    """An immutable table of H(z), in km/s/Mpc.

    Attributes:
        z: Redshifts, in any order and possibly repeated, shape (rows,).
        H: Expansion rates, shape (rows,).
        sigma: Total standard errors, shape (rows,).
        correlation: Correlation matrix of the errors, or None if they are independent.
        columns: Any further columns, as text.
        name: What to call the table in output.
        notes: How the values and errors were read or changed.
        rows: Each row's number, from 1. A row keeps it when others are dropped.
        added: The mask of the rows that `add` appended.
        systematics: The shared systematics that the errors are known to include, or None.
        shared_modes: The errors that rows share, one in each column, so that the covariance is
            the statistical one plus `shared_modes @ shared_modes.T`. It has no columns if there
            are no such errors, or if they cannot be told from the rest.
        survey_modes: What `shared_modes` is without the systematics. In `cc-latest` it has one
            column, for the error that the DESI rows share as they were published.
        lost_correlations: Whether the errors were correlated in a source that cannot be found.
    """

    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict, kw_only=True)
    rows: Array = field(init=False)
    added: Array = field(init=False)
    lost_correlations: bool = field(init=False, default=False)

    def __post_init__(self) -> None:
        vectors = {key: as_array(getattr(self, key), f"{self.name}: {key}", 1) for key in _MEASURED}
        columns = {key: tuple(map(str, cells)) for key, cells in self.columns.items()}
        lengths = {key: len(values) for key, values in (columns | vectors).items()}
        if len(set(lengths.values())) > 1:
            found = listing(f"{key} has {length}" for key, length in lengths.items())
            raise InputError(f"{self.name}: the columns differ in length: {found}")
        self._require_rows(size := lengths["z"])
        if fault := first_fault(*vectors.values()):
            raise InputError(f"{self.name}, row {fault[0] + 1}: {fault[1]}")
        self._set({**vectors, "columns": columns, "notes": tuple(self.notes)})
        self._set({"rows": np.arange(1, size + 1), "added": np.zeros(size, bool)})
        self._set(dict.fromkeys(_MODES, np.empty((size, 0))))
        if self.correlation is not None:
            what = f"{self.name}: the correlation matrix"
            noise = as_covariance(self.correlation, what, size)
            if not np.allclose(noise.sigma, 1):
                raise InputError(f"{what} needs ones on its diagonal; or use with_covariance")
            self._set({"correlation": noise.correlation})

    @property
    def digest(self) -> str:
        """SHA-256 of the numbers, so it does not depend on the file's layout."""
        parts = (self.z, self.H, self.sigma, self.correlation)
        numbers = b"".join(part.astype("<f8").tobytes() for part in parts if part is not None)
        return hashlib.sha256(numbers).hexdigest()

    def with_values(self, H: ArrayLike) -> Table:
        """The same design with simulated values of H, which noise may push below zero."""
        values = as_array(H, f"{self.name}: H", 1)
        if len(values) != len(self) or not np.isfinite(values).all():
            raise InputError(f"{self.name}: H needs {len(self)} finite values")
        return self.changed({"H": values})

    def add(
        self,
        z: ArrayLike,
        H: ArrayLike,
        sigma: ArrayLike,
        *,
        columns: Mapping[str, str | Sequence[str]] | None = None,
    ) -> Table:
        """The table with one or more rows at its end, with independent statistical errors.

        They share the table's systematics, unless those were confined to some of its rows. In
        `columns`, a single text serves for every new row.
        """
        count, given = np.size(z), dict(columns or {})
        cells = {
            key: (*self.columns.get(key, [""] * len(self)), *_filled(given.get(key, ""), count))
            for key in (*self.columns, *given)
        }
        joined: list[Array] = list(map(np.ma.append, (self.z, self.H, self.sigma), (z, H, sigma)))
        table = Table(*joined, columns=cells, name=self.name)
        if fault := first_impossible(table.z, table.H):
            raise InputError(f"{self.name}: {fault[1]}")
        is_new = table.rows > len(self)
        fields = {key: getattr(table, key) for key in (*_MEASURED, "columns")}
        fields |= {key: np.pad(getattr(self, key), [(0, count), (0, 0)]) for key in _MODES}
        fields["rows"] = np.append(self.rows, self.rows.max() + 1 + np.arange(count))
        fields["added"] = np.pad(self.added, (0, count), constant_values=True)
        if self.correlation is not None:
            fields["correlation"] = np.pad(self.correlation, (0, count)) + np.diag(is_new)
        table = self.changed(fields)
        return table.with_note(f"Added {table.describe_rows(is_new)}.")._rescaled(count)

    def take(self, rows: ArrayLike) -> Table:
        """The rows at these indices, or of a boolean mask, with their part of the covariance."""
        try:
            index = np.arange(len(self))[np.asarray(rows)].ravel()
        except IndexError as error:
            raise InputError(f"{self.name}: cannot take these rows: {error}") from None
        self._require_rows(len(index))
        fields = {key: getattr(self, key)[index] for key in (*_MEASURED, *_MODES, "rows", "added")}
        fields["columns"] = {key: tuple(c[i] for i in index) for key, c in self.columns.items()}
        if self.correlation is not None:
            if len(set(index)) < len(index):
                raise InputError(f"{self.name}: a repeated row makes the covariance singular")
            fields["correlation"] = unless_diagonal(self.correlation[np.ix_(index, index)])
        if self.systematics:
            fields["systematics"] = self.systematics._replace(H=self.systematics.H[index])
        return self.changed(fields)

    def keep(self, kept: Array, reason: str = "") -> Table:
        """The rows of the mask `kept`, as if the others had never been in the table.

        Unlike `take`, this scales the systematics afresh and notes the rows that were dropped.
        """
        if kept.all():
            return self
        dropped = f"Dropped {(~kept).sum()} of {len(self)} rows {reason}".rstrip()
        note = f"{dropped}: z = {listing(f'{z:g}' for z in self.z[~kept])}."
        if kept.sum() < MIN_ROWS:
            raise InputError(f"{self.name}: a table needs at least {MIN_ROWS} rows. {note}")
        return self.take(kept).with_note(note)._rescaled()

    def matching(self, *conditions: str) -> Array:
        """The mask of rows that meet every condition.

        A condition compares `z`, `H`, `sigma`, `row` or a further column: `z<1.5`, `0.2<=z<1`,
        `row=3,4`, `author!=Simon`, `reference~2016` (contains).
        """
        mask = np.ones(len(self), dtype=bool)
        cells = self._cells(digits=15)
        for condition in conditions:
            try:
                mask &= meets(condition, cells)
            except InputError as error:
                raise InputError(f"{self.name}: {error}") from None
        if not mask.any():
            raise InputError(f"{self.name}: no row meets {' and '.join(conditions)} at once")
        return mask

    def select(self, *conditions: str, unless: Sequence[str] = ()) -> Table:
        """The rows that meet every condition, and none of those in `unless`; see `matching`."""
        kept = self.matching(*conditions)
        for condition in unless:
            kept &= ~self.matching(condition)
        reasons = {"to keep": " and ".join(conditions), "with": " or ".join(unless)}
        reason = " and ".join(f"{how} {what}" for how, what in reasons.items() if what)
        return self.keep(kept, reason)

    def drop(self, *conditions: str) -> Table:
        """The rows that meet none of the conditions; see `matching`."""
        return self.select(unless=conditions)

    def describe_rows(self, mask: Array) -> str:
        """Such as `rows 3, 7 (z = 0.12, 0.2)`."""
        redshifts = listing(f"{z:g}" for z in self.z[mask])
        return f"row{'s' * int(mask.sum() > 1)} {listing(self.rows[mask], 40)} (z = {redshifts})"

    @property
    def description(self) -> str:
        errors = "independent" if self.correlation is None else "correlated"
        span = f"z from {self.z.min():g} to {self.z.max():g}"
        return f"{self.name}: {len(self)} rows, {span}, {errors} errors"

    def __repr__(self) -> str:
        return f"<Table {self.description}>"

    def _repr_html_(self) -> str:
        cells = self._cells(digits=6)
        rows = list(zip(*cells.values(), strict=True))
        hidden = [f"{len(rows) - _DISPLAYED_ROWS} more rows."] * (len(rows) > _DISPLAYED_ROWS)
        notes = [*hidden, f"{self.description}.", *self.notes]
        return TextTable(list(cells), rows[:_DISPLAYED_ROWS], notes=notes).html()

    def _cells(self, *, digits: int) -> dict[str, tuple[str, ...]]:
        numbers = {"row": self.rows, "z": self.z, "H": self.H, "sigma": self.sigma}
        own = {key: tuple(f"{x:.{digits}g}" for x in values) for key, values in numbers.items()}
        return own | {key: cells for key, cells in self.columns.items() if key not in own}

    def _require_rows(self, count: int) -> None:
        if not MIN_ROWS <= count <= MAX_ROWS:
            raise InputError(f"{self.name}: needs {MIN_ROWS} to {MAX_ROWS:,} rows but has {count}")


def _filled(cells: str | Sequence[str], count: int) -> Sequence[str]:
    return [cells] * count if isinstance(cells, str) else cells
