"""The errors of an H(z) table, and how its shared systematics are added, removed and rescaled.

The total covariance is a statistical part plus V Vᵀ, where each column of V is one error that the
rows share (`budget.py`). A table keeps V, so that the systematics can be taken out again. They are
fractions of a curve that is fitted to the rows, so they are rescaled whenever the rows change.
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.tables.batch_errors import BatchErrors
from analysis.tables.budget import SCALES, Systematics, scaling_rates, shared_modes
from analysis.tables.covariance import Covariance
from analysis.tables.validation import ROUNDING, as_covariance

# Subtracting the systematics leaves rounding errors near 1e-16 of C where there was nothing.
_ROUNDING_ERROR = 1e-13


@dataclass(frozen=True, eq=False, repr=False)
class TableErrors:
    """The part of `Table` that concerns its errors. `Table` describes and checks the attributes."""

    z: Array
    H: Array
    sigma: Array
    correlation: Array | None = field(default=None, kw_only=True)
    name: str = field(default="table", kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    systematics: Systematics | None = field(init=False, default=None)
    shared_modes: Array = field(init=False)
    survey_modes: Array = field(init=False)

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

    def with_covariance(self, covariance: ArrayLike) -> Self:
        """The same measurements with `covariance` as their total covariance."""
        no_modes = np.empty((len(self), 0))
        table = self._with_errors(covariance, no_modes).changed({"survey_modes": no_modes})
        # Unless the errors shrank, we must assume that they still hold the systematics.
        if not self.systematics or (table.sigma < (1 - ROUNDING) * self.sigma).any():
            return table._recording(None)
        merged = self.systematics._replace(H=np.full(len(self), np.nan), scale="merged")
        return table.changed({"systematics": merged})

    def with_systematics(self, rows: Array, scale: str) -> Self:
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

    def without_systematics(self) -> Self:
        """The table as it was before `with_systematics`."""
        if self.systematics and self.systematics.scale not in SCALES:
            raise InputError(
                f"{self.name}: its errors already include systematics, which cannot be told "
                "from the rest; start from the table without them"
            )
        return self._with_modes(self.survey_modes)._recording(None) if self.systematics else self

    def _with_modes(self, modes: Array) -> Self:
        """The same statistical errors with other shared ones."""
        covariance = self.covariance - self.shared_modes @ self.shared_modes.T + modes @ modes.T
        covariance[np.abs(covariance) < _ROUNDING_ERROR * np.outer(self.sigma, self.sigma)] = 0
        return self._with_errors(covariance, modes)

    def _with_errors(self, covariance: ArrayLike, modes: Array) -> Self:
        noise = as_covariance(covariance, f"{self.name}: the covariance", len(self))
        errors = {"sigma": noise.sigma, "correlation": noise.correlation}
        return self.changed({**errors, "shared_modes": modes})

    def _recording(self, systematics: Systematics | None) -> Self:
        """The table with another record of its systematics, and without the old record's note."""
        outdated = self.systematics and self.systematics.note
        notes = tuple(note for note in self.notes if note != outdated)
        return self.changed({"systematics": systematics, "notes": notes})

    def _rescaled(self, added: int = 0) -> Self:
        """The table with its systematics scaled afresh, after rows were dropped or appended."""
        if not (old := self.systematics):
            return self
        table = self.changed({"systematics": old._replace(H=np.pad(old.H, (0, added)))})
        rows = np.pad(old.rows, (0, added), constant_values=old.rows.all())
        return table.with_systematics(rows, old.scale) if old.scale in SCALES else table

    def with_note(self, note: str) -> Self:
        """The same table with one more line in its notes."""
        return self.changed({"notes": (*self.notes, note)})

    def changed(self, fields: Mapping[str, object]) -> Self:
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
