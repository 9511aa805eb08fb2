"""Measurements of H(z) with their errors."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from analysis.arrays import Array
from analysis.errors import InputError, listing
from analysis.support.text import TextTable
from analysis.tables.batch_errors import BatchErrors
from analysis.tables.budget import SCALES, Systematics, scaling_rates, shared_modes
from analysis.tables.covariance import Covariance, unless_diagonal
from analysis.tables.selection import meets
from analysis.tables.validation import (
    ROUNDING,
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
# Subtracting the systematics leaves rounding errors near 1e-16 of C where there was nothing.
_ROUNDING_ERROR = 1e-13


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
        shared_modes: The errors that rows share, one in each column, so that the covariance is
            the statistical one plus `shared_modes @ shared_modes.T`. It has no columns if there
            are no such errors, or if they cannot be told from the rest.
        survey_modes: What `shared_modes` is without the systematics. In `cc-latest` it has one
            column, for the error that the DESI rows share as they were published.
        lost_correlations: Whether the errors were correlated in a source that cannot be found.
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
    shared_modes: Array = field(init=False)
    survey_modes: Array = field(init=False)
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
        no_modes = np.empty((len(self), 0))
        table = self._with_errors(covariance, no_modes).changed({"survey_modes": no_modes})
        # Unless the errors shrank, we must assume that they still hold the systematics.
        if not self.systematics or (table.sigma < (1 - ROUNDING) * self.sigma).any():
            return table._recording(None)
        merged = self.systematics._replace(H=np.full(len(self), np.nan), scale="merged")
        return table.changed({"systematics": merged})

    def with_systematics(self, rows: Array, scale: str) -> Table:
        """See the function `with_systematics`, which also checks the mask `rows`."""
        bare = self.without_systematics()
        errors, survey = BatchErrors(bare.noise, np.empty((1, 0), int)), bare.survey_modes
        H = scaling_rates(bare.z[None], bare.H[None], errors, survey[None], rows, scale)[0]
        if not rows.any():
            return bare
        note = (
            f"Added the systematics of Moresco et al. (2020) to {rows.sum()} of {len(self)} rows, "
            f"scaled by {SCALES[scale]}."
        )
        table = bare._with_modes(shared_modes(bare.z, H, survey))
        return table._recording(Systematics(H, scale, note)).with_note(note)

    def without_systematics(self) -> Table:
        """The table as it was before `with_systematics`."""
        if self.systematics and self.systematics.scale not in SCALES:
            raise InputError(
                f"{self.name}: its errors already include systematics, which cannot be told "
                "from the rest; start from the table without them"
            )
        return self._with_modes(self.survey_modes)._recording(None) if self.systematics else self

    def _with_modes(self, modes: Array) -> Table:
        """The same statistical errors with other shared ones."""
        covariance = self.covariance - self.shared_modes @ self.shared_modes.T + modes @ modes.T
        covariance[np.abs(covariance) < _ROUNDING_ERROR * np.outer(self.sigma, self.sigma)] = 0
        return self._with_errors(covariance, modes)

    def _with_errors(self, covariance: ArrayLike, modes: Array) -> Table:
        noise = as_covariance(covariance, f"{self.name}: the covariance", len(self))
        errors = {"sigma": noise.sigma, "correlation": noise.correlation}
        return self.changed({**errors, "shared_modes": modes})

    def _recording(self, systematics: Systematics | None) -> Table:
        """The table with another record of its systematics, and without the old record's note."""
        outdated = self.systematics and self.systematics.note
        notes = tuple(note for note in self.notes if note != outdated)
        return self.changed({"systematics": systematics, "notes": notes})

    def _rescaled(self, added: int = 0) -> Table:
        """The table with its systematics scaled afresh, after rows were dropped or appended."""
        if not (old := self.systematics):
            return self
        table = self.changed({"systematics": old._replace(H=np.pad(old.H, (0, added)))})
        rows = np.pad(old.rows, (0, added), constant_values=old.rows.all())
        return table.with_systematics(rows, old.scale) if old.scale in SCALES else table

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
        new = table.rows > len(self)
        rows = np.append(self.rows, self.rows.max() + 1 + np.arange(count))
        fields = {key: np.pad(getattr(self, key), [(0, count), (0, 0)]) for key in _MODES}
        if self.correlation is not None:
            fields["correlation"] = np.pad(self.correlation, (0, count)) + np.diag(new)
        fields |= {"rows": rows, "added": np.append(self.added, new[new])}
        fields |= {key: getattr(table, key) for key in (*_MEASURED, "columns")}
        table = self.changed(fields)
        return table.with_note(f"Added {table.describe_rows(new)}.")._rescaled(count)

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
        """A copy with other attributes. They are not checked, so they must be valid."""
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
