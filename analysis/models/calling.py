"""Calling E(z) as its author wrote it: for arrays, for one set of parameters, or for one z."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.support.progress import progress_bar
from analysis.support.workers import on_cores

Values = Mapping[str, Array]

# Low enough for any model to be defined there; out of order and without z = 0, which a function
# that integrates along its argument would get wrong.
_TRIAL_REDSHIFTS = np.array([0.1, 0.02, 0.06, 0.04, 0.08])
_TODAY = (0.0, 0.01)  # a solver needs today's redshift first, and an interval to cross
_PILOTS = 16  # sets that are timed before the rest are shared out
_WORTH_WORKERS, _PIECE_SECONDS = 1.0, 0.1  # seconds of work in all, and in one piece


@dataclass(frozen=True)
class Caller:
    """A model's `function`, and the most that it `takes` at once."""

    name: str
    function: Callable[..., Any]
    takes: Literal["arrays", "one set", "one redshift"]

    @classmethod
    def of(cls, name: str, function: Callable[..., Any], trials: Values) -> Caller:
        """The quickest way of calling that gives the right answers for some `trials`."""
        caller = cls(name, function, "one set")
        try:
            expected = np.atleast_2d(caller(_TRIAL_REDSHIFTS, trials))
        except InputError:
            return replace(caller, takes="one redshift")
        with suppress(InputError):
            at_once = replace(caller, takes="arrays")
            z = np.array([_TRIAL_REDSHIFTS, _TRIAL_REDSHIFTS[::-1]])[:, None]
            found = at_once(z, trials)
            if np.allclose(found, [expected, expected[:, ::-1]], rtol=1e-9, equal_nan=True):
                return at_once
        return caller

    def __call__(self, z: Array, values: Values) -> Array:
        """E at `z` (..., rows) for parameter `values` that each have the shape (..., 1)."""
        shape = np.broadcast_shapes(z.shape, *(value.shape for value in values.values()))
        with np.errstate(all="ignore"):
            if self.takes == "arrays":
                try:
                    return np.broadcast_to(self.function(z, **values), shape)
                except Exception as error:
                    self._set_by_set(z, values, shape)  # names the parameters at fault
                    raise InputError(f"{self.name}: E(z) fails for arrays: {error}") from error
            return self._set_by_set(z, values, shape)

    def _set_by_set(self, z: Array, values: Values, shape: tuple[int, ...]) -> Array:
        redshifts = np.broadcast_to(z, shape).reshape(-1, shape[-1])
        columns = {
            key: np.broadcast_to(x[..., 0], shape[:-1]).ravel().tolist()
            for key, x in values.items()
        }
        sets = [({key: x[i] for key, x in columns.items()}, row) for i, row in enumerate(redshifts)]

        started = time.monotonic()
        rates = self._in_turn(sets[:_PILOTS])
        each = (time.monotonic() - started) / _PILOTS
        size = max(1, int(_PIECE_SECONDS / each))
        pieces = [(sets[start : start + size],) for start in range(_PILOTS, len(sets), size)]
        if each * len(sets) < _WORTH_WORKERS:
            return np.reshape(rates + self._in_turn(sets[_PILOTS:]), shape)
        with progress_bar(self.name, len(sets) - _PILOTS) as bar:
            for found in on_cores(None, self._in_turn, pieces):
                rates += found
                bar.update(len(found))
        return np.reshape(rates, shape)

    def _in_turn(self, sets: list[tuple[dict[str, float], Array]]) -> list[Array]:
        rates = []
        with np.errstate(all="ignore"):
            for values, z in sets:
                grid = np.union1d(_TODAY, z)
                rates.append(self._one_set(grid, values)[np.searchsorted(grid, z)])
        return rates

    def _one_set(self, grid: Array, values: Mapping[str, float]) -> Array:
        try:
            if self.takes == "one redshift":
                rate = np.array([self.function(z, **values) for z in grid.tolist()])
            else:
                rate = np.asarray(self.function(grid.copy(), **values))
            # Python takes the root of a negative number to be complex, where NumPy gives NaN.
            return np.where(rate.imag == 0, rate.real, np.nan).reshape(grid.shape)
        except Exception as error:
            if str(error).startswith(("math domain", "math range", "expected a nonnegative")):
                return np.full(grid.shape, np.nan)  # the math module's NaN
            point = ", ".join(f"{key} = {value:.6g}" for key, value in values.items())
            raise InputError(
                f"{self.name}: E(z) fails for z up to {grid[-1]:.4g}"
                f"{' with ' + point if point else ''}: {type(error).__name__}: {error}"
            ) from error
