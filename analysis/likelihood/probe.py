"""What every probe of the expansion has in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from analysis.arrays import Array
from analysis.models.priors import Prior


class Parabola(NamedTuple):
    """χ² = minimum + precision (amplitude - best)², for each shape of E(z)."""

    best: Array
    precision: Array
    minimum: Array

    def __call__(self, amplitude: Array) -> Array:
        return self.minimum + self.precision * (amplitude - self.best) ** 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Probe(ABC):
    """Measurements with Gaussian errors, whose prediction is linear in one amplitude.

    The shape of E(z) sets a template, and H0 with the probe's own nuisance parameter sets its
    amplitude. Data and template are whitened, so that χ² is a plain sum of squares.
    In the methods, `E` has the shape (..., len(z)), and other arguments broadcast to (...).

    Attributes:
        name: What to call it in output.
        size: The number of measurements.
        z: The redshifts at which it needs E.
        data: The whitened measurements, or fewer numbers that stand for them.
        floor: The part of χ² that those fewer numbers leave out, which no model changes.
        log_normalisation: ln L + χ²/2.
        nuisance: The name of its own parameter, if it has one.
        prior: That parameter's prior, or its fixed value.
    """

    name: str
    size: int
    z: Array
    data: Array
    floor: float = 0.0
    log_normalisation: float
    nuisance: str = ""
    prior: Prior | float = 0.0

    @abstractmethod
    def template(self, E: Array, Ok0: Array) -> tuple[Array | float, Array]:
        """The whitened prediction as `offset + amplitude * direction`; returns those two."""

    @abstractmethod
    def amplitude(self, H0: Array, nuisance: Array | float) -> Array: ...

    def nuisance_at(self, H0: Array, amplitude: Array) -> Array:
        """The inverse of `amplitude`, for a probe that has a nuisance parameter."""
        raise NotImplementedError

    def prediction(self, H0: Array, E: Array, Ok0: Array, nuisance: Array | float) -> Array:
        offset, direction = self.template(E, Ok0)
        return offset + self.amplitude(H0, nuisance)[..., None] * direction

    def chi2(self, H0: Array, E: Array, Ok0: Array, nuisance: Array | float) -> Array:
        residual = self.data - self.prediction(H0, E, Ok0, nuisance)
        return np.vecdot(residual, residual) + self.floor

    def parabola(self, E: Array, Ok0: Array) -> Parabola:
        """Least squares for the amplitude."""
        offset, direction = self.template(E, Ok0)
        precision = np.vecdot(direction, direction)
        remainder = self.data - offset
        best = np.vecdot(remainder, direction) / precision
        residual = remainder - best[..., None] * direction
        minimum = np.vecdot(residual, residual) + self.floor
        return Parabola(*np.broadcast_arrays(best, precision, minimum))

    def simulated(
        self, H0: float, E: Array, Ok0: float, nuisance: float, rng: np.random.Generator
    ) -> Self:
        """The probe as it might have measured one true history."""
        truth = self.prediction(np.array(H0), E, np.array(Ok0), nuisance)
        return replace(self, data=truth + rng.standard_normal(len(self.data)))

    def resolving(self, rate: Callable[[Array], Array], Ok0: Array) -> Probe:
        """Itself if its `z` are fine enough for some likely histories, or else a finer version.

        `rate` maps redshifts to E, shape (histories, redshifts). A probe that has no finer
        version raises `OutOfReach`.
        """
        return self
