"""Measurements of H(z) with their errors."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.tables.covariance import Covariance
from analysis.tables.selection import listing, meets

MIN_ROWS = 3
MAX_ROWS = 2000
# Correlations printed to two decimals can differ by 0.01 across the diagonal.
ROUNDING = 0.011
_DISPLAYED_ROWS = 60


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
    """

    z: Array
    H: Array
    sigma: Array
    correlation: Array | None = field(default=None, kw_only=True)
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict, kw_only=True)
    name: str = field(default="table", kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        vectors = {key: self._array(getattr(self, key), key, 1) for key in ("z", "H", "sigma")}
        columns = {key: tuple(map(str, cells)) for key, cells in self.columns.items()}
        lengths = {key: len(values) for key, values in (columns | vectors).items()}
        if len(set(lengths.values())) > 1:
            found = listing(f"{key} has {length}" for key, length in lengths.items())
            raise InputError(f"{self.name}: the columns differ in length: {found}")
        self._require_rows(lengths["z"])
        if fault := first_fault(vectors["z"], vectors["H"], vectors["sigma"]):
            raise InputError(f"{self.name}, row {fault[0] + 1}: {fault[1]}")
        self._set({**vectors, "columns": columns, "notes": tuple(self.notes)})
        if self.correlation is not None:
            scale, correlation = self._factor(self.correlation, "correlation matrix")
            if not np.allclose(scale, 1):
                raise InputError(
                    f"{self.name}: a correlation matrix has ones on its diagonal; "
                    "give a covariance to with_covariance"
                )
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
        sigma, correlation = self._factor(covariance, "covariance")
        return self._changed({"sigma": sigma, "correlation": correlation})

    def with_values(self, H: ArrayLike) -> Table:
        """The same design with simulated values of H, which noise may push below zero."""
        values = self._array(H, "H", 1)
        if len(values) != len(self) or not np.isfinite(values).all():
            raise InputError(f"{self.name}: H needs {len(self)} finite values")
        return self._changed({"H": values})

    def with_note(self, note: str) -> Table:
        """The same table with one more line in its notes."""
        return self._changed({"notes": (*self.notes, note)})

    def take(self, rows: ArrayLike) -> Table:
        """The rows named by indices or a boolean mask, with their part of the covariance."""
        try:
            index = np.arange(len(self))[np.asarray(rows)].ravel()
        except IndexError as error:
            raise InputError(f"{self.name}: cannot take these rows: {error}") from None
        self._require_rows(len(index))
        correlation = self.correlation
        if correlation is not None:
            if len(set(index)) < len(index):
                raise InputError(f"{self.name}: a repeated row makes the covariance singular")
            correlation = _unless_diagonal(correlation[np.ix_(index, index)])
        columns = {key: tuple(cells[i] for i in index) for key, cells in self.columns.items()}
        vectors = {key: getattr(self, key)[index] for key in ("z", "H", "sigma")}
        return self._changed({**vectors, "correlation": correlation, "columns": columns})

    def matching(self, *conditions: str) -> Array:
        """The mask of rows that meet every condition.

        A condition compares `z`, `H`, `sigma`, `row` (counted from 1 in this table) or a further
        column: `z<1.5`, `0.2<=z<1`, `row=3,4`, `author!=Simon`, `reference~2016` (contains).
        """
        mask = np.ones(len(self), dtype=bool)
        cells = self._cells()
        for condition in conditions:
            try:
                mask &= meets(condition, cells)
            except InputError as error:
                raise InputError(f"{self.name}: {error}") from None
        if not mask.any():
            raise InputError(f"{self.name}: no row meets {' and '.join(conditions)} at once")
        return mask

    def select(self, *conditions: str) -> Table:
        """The rows that meet every condition; see `matching`."""
        return self.keep(self.matching(*conditions), f"to keep {' and '.join(conditions)}")

    def drop(self, *conditions: str) -> Table:
        """The rows that meet none of the conditions; see `matching`."""
        kept = np.ones(len(self), dtype=bool)
        for condition in conditions:
            kept &= ~self.matching(condition)
        return self.keep(kept, f"with {' or '.join(conditions)}")

    def __repr__(self) -> str:
        errors = "independent" if self.correlation is None else "correlated"
        span = f"z from {self.z.min():g} to {self.z.max():g}"
        return f"<Table {self.name}: {len(self)} rows, {span}, {errors} errors>"

    def _repr_html_(self) -> str:
        def line(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        cells = self._cells(digits=6)
        shown = range(min(len(self), _DISPLAYED_ROWS))
        body = "".join(line("td", [column[i] for column in cells.values()]) for i in shown)
        hidden = [f"{len(self) - len(shown)} more rows."] if len(shown) < len(self) else []
        return (
            f"<table><caption>{escape(repr(self)[len('<Table ') : -1])}</caption>"
            f"<thead>{line('th', list(cells))}</thead><tbody>{body}</tbody></table>"
            + "".join(f"<p>{escape(note)}</p>" for note in (*hidden, *self.notes))
        )

    def _cells(self, *, digits: int = 15) -> dict[str, tuple[str, ...]]:
        numbers = {"row": range(1, len(self) + 1), "z": self.z, "H": self.H, "sigma": self.sigma}
        own = {key: tuple(f"{x:.{digits}g}" for x in values) for key, values in numbers.items()}
        return own | {key: cells for key, cells in self.columns.items() if key not in own}

    def keep(self, kept: Array, reason: str) -> Table:
        """The rows of the mask `kept`, with a note of the others and the `reason`."""
        if kept.all():
            return self
        redshifts = listing(f"{z:g}" for z in self.z[~kept])
        note = f"Dropped {(~kept).sum()} of {len(self)} rows {reason}: z = {redshifts}."
        if kept.sum() < MIN_ROWS:
            raise InputError(f"{self.name}: a table needs at least {MIN_ROWS} rows. {note}")
        return self.take(kept).with_note(note)

    def _changed(self, fields: Mapping[str, object]) -> Table:
        # Unlike dataclasses.replace, this skips checks that a derived table is bound to pass.
        table = copy.copy(self)
        table._set(fields)
        if "sigma" in fields:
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

    def _array(self, values: ArrayLike, what: str, ndim: int) -> Array:
        try:
            # Masked entries become NaN, so that they are refused and not silently unmasked.
            masked = np.ma.is_masked(values)
            array = np.ma.array(values, float).filled(np.nan) if masked else np.array(values, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.name}: {what} must hold only numbers: {error}") from None
        if array.ndim != ndim:
            raise InputError(f"{self.name}: {what} must be {ndim}-D but has shape {array.shape}")
        return array

    def _factor(self, values: ArrayLike, what: str) -> tuple[Array, Array | None]:
        """Split a covariance into standard errors and correlations, refusing an invalid one."""
        matrix, about = self._array(values, f"the {what}", 2), f"{self.name}: the {what}"
        if matrix.shape != (len(self), len(self)):
            rows, columns = matrix.shape
            raise InputError(f"{about} is {rows} x {columns} but the table has {len(self)} rows")
        if not np.isfinite(matrix).all():
            i, j = np.argwhere(~np.isfinite(matrix))[0] + 1
            raise InputError(f"{about} is not finite in row {i}, column {j}")
        if np.diag(matrix).min() <= 0:
            i = np.diag(matrix).argmin() + 1
            raise InputError(f"{about} is not positive definite: diagonal entry {i} is not above 0")
        scale = np.sqrt(np.diag(matrix))
        correlation = matrix / np.outer(scale, scale)
        asymmetry = np.abs(correlation - correlation.T)
        if asymmetry.max() > ROUNDING:
            i, j = np.argwhere(asymmetry > ROUNDING)[0]
            raise InputError(
                f"{about} is not symmetric: row {i + 1}, column {j + 1} holds {matrix[i, j]:g} "
                f"but row {j + 1}, column {i + 1} holds {matrix[j, i]:g}"
            )
        correlation = (correlation + correlation.T) / 2
        np.fill_diagonal(correlation, 1)
        if not _is_positive_definite(correlation):
            raise InputError(
                f"{about} is not positive definite; it must describe the total errors, "
                "statistical ones included, with enough digits"
            )
        return scale, _unless_diagonal(correlation)


def first_fault(z: Array, H: Array, sigma: Array) -> tuple[int, str] | None:
    """The index of a row that cannot be a measurement and the cause, if there is one."""
    for name, values, allowed, rule in (
        ("z", z, z >= 0, "zero or more"),
        ("H", H, H > 0, "positive"),
        ("the error", sigma, sigma > 0, "positive"),
    ):
        if not (allowed := allowed & np.isfinite(values)).all():
            row = int(allowed.argmin())
            return row, f"{name} is {values[row]:g} but must be finite and {rule}"
    return None


def _is_positive_definite(correlation: Array) -> bool:
    try:
        # Rounding lets some singular matrices through the factorisation, with a tiny pivot.
        return bool(np.diag(np.linalg.cholesky(correlation)).min() > 1e-6)
    except np.linalg.LinAlgError:
        return False


def _unless_diagonal(correlation: Array) -> Array | None:
    return correlation if np.count_nonzero(correlation) > len(correlation) else None
