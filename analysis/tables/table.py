"""Measurements of H(z) with their errors."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.support.text import TextTable
from analysis.tables.covariance import Covariance, unless_diagonal
from analysis.tables.selection import listing, meets
from analysis.tables.validation import as_array, first_fault, first_impossible, split_covariance

if TYPE_CHECKING:
    from analysis.tables.systematics import Systematics

MIN_ROWS = 3
MAX_ROWS = 2000
_DISPLAYED_ROWS = 60
_MEASURED = ("z", "H", "sigma")


@dataclass(frozen=True, eq=False, repr=False)
class Table:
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
    """

    z: Array
    H: Array
    sigma: Array
    correlation: Array | None = field(default=None, kw_only=True)
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict, kw_only=True)
    name: str = field(default="table", kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    rows: Array = field(init=False)
    added: Array = field(init=False)
    systematics: Systematics | None = field(init=False, default=None)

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
        if self.correlation is not None:
            what = f"{self.name}: the correlation matrix"
            scale, correlation = split_covariance(self.correlation, what, size)
            if not np.allclose(scale, 1):
                raise InputError(f"{what} needs ones on its diagonal; or use with_covariance")
            self._set({"correlation": correlation})

    def __len__(self) -> int:
        return len(self.z)

    @cached_property
    def noise(self) -> Covariance:
        """The errors, which keep their factorisation once it is made."""
        return Covariance(self.sigma, self.correlation)

    @property
    def covariance(self) -> Array:
        """The total covariance, shape (rows, rows)."""
        return self.noise.matrix

    @property
    def digest(self) -> str:
        """SHA-256 of the numbers, so it does not depend on the file's layout."""
        parts = (self.z, self.H, self.sigma, self.correlation)
        numbers = b"".join(part.astype("<f8").tobytes() for part in parts if part is not None)
        return hashlib.sha256(numbers).hexdigest()

    def with_covariance(self, covariance: ArrayLike) -> Table:
        """The same measurements with `covariance` as their total covariance."""
        sigma, correlation = split_covariance(covariance, f"{self.name}: the covariance", len(self))
        table = self.changed({"sigma": sigma, "correlation": correlation})
        return self.systematics.after_replacing(self.sigma, table) if self.systematics else table

    def without_systematics(self) -> Table:
        """The table as it was before `with_systematics`."""
        return self.systematics.removed_from(self) if self.systematics else self

    def with_values(self, H: ArrayLike) -> Table:
        """The same design with simulated values of H, which noise may push below zero."""
        values = as_array(H, f"{self.name}: H", 1)
        if len(values) != len(self) or not np.isfinite(values).all():
            raise InputError(f"{self.name}: H needs {len(self)} finite values")
        return self.changed({"H": values})

    def with_note(self, note: str) -> Table:
        """The same table with one more line in its notes."""
        return self.changed({"notes": (*self.notes, note)})

    def add(
        self,
        z: ArrayLike,
        H: ArrayLike,
        sigma: ArrayLike,
        *,
        columns: Mapping[str, str | Sequence[str]] | None = None,
    ) -> Table:
        """The table with one or more rows at its end, whose errors are independent.

        They share the table's systematics only if all of its rows do. In `columns`, a single
        text serves for every new row.
        """
        count, given = np.size(z), dict(columns or {})
        cells = {
            key: (*self.columns.get(key, [""] * len(self)), *_filled(given.get(key, ""), count))
            for key in (*self.columns, *given)
        }
        joined: list[Array] = list(map(np.ma.append, (self.z, self.H, self.sigma), (z, H, sigma)))
        table = Table(*joined, columns=cells, name=self.name, notes=self.notes)
        if fault := first_impossible(table.z, table.H):
            raise InputError(f"{self.name}: {fault[1]}")
        new = table.rows > len(self)
        rows = np.append(self.rows, self.rows.max() + 1 + np.arange(count))
        table = table.changed({"rows": rows, "added": np.append(self.added, new[new])})
        if self.correlation is not None:
            correlation = np.pad(self.correlation, (0, count)) + np.diag(new)
            table = table.changed({"correlation": correlation})
        table = table.with_note(f"Added {table.describe_rows(new)}.")
        return self.systematics.carried_to(table) if self.systematics else table

    def take(self, rows: ArrayLike) -> Table:
        """The rows at these indices, or of a boolean mask, with their part of the covariance."""
        try:
            index = np.arange(len(self))[np.asarray(rows)].ravel()
        except IndexError as error:
            raise InputError(f"{self.name}: cannot take these rows: {error}") from None
        self._require_rows(len(index))
        fields = {key: getattr(self, key)[index] for key in (*_MEASURED, "rows", "added")}
        fields["columns"] = {key: tuple(c[i] for i in index) for key, c in self.columns.items()}
        if self.correlation is not None:
            if len(set(index)) < len(index):
                raise InputError(f"{self.name}: a repeated row makes the covariance singular")
            fields["correlation"] = unless_diagonal(self.correlation[np.ix_(index, index)])
        if self.systematics:
            fields["systematics"] = self.systematics[index]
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
        table = self.take(kept).with_note(note)
        return table.systematics.carried_to(table) if table.systematics else table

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
        return self.keep(
            kept, " and ".join(f"{how} {what}" for how, what in reasons.items() if what)
        )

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

    def changed(self, fields: Mapping[str, object]) -> Table:
        """A copy with other attributes, unchecked: for tables that are bound to be sound."""
        table = copy.copy(self)
        table._set(fields)
        if "sigma" in fields or "correlation" in fields:
            vars(table).pop("noise", None)
        return table

    def _set(self, fields: Mapping[str, object]) -> None:
        for key, value in fields.items():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
            object.__setattr__(self, key, value)

    def _require_rows(self, count: int) -> None:
        if not MIN_ROWS <= count <= MAX_ROWS:
            raise InputError(f"{self.name}: needs {MIN_ROWS} to {MAX_ROWS:,} rows but has {count}")


def _filled(cells: str | Sequence[str], count: int) -> Sequence[str]:
    return [cells] * count if isinstance(cells, str) else cells
