"""Distances, in units of c/H0, from E(z) at a few nodes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.polynomial import legendre

from analysis.arrays import Array
from analysis.errors import OutOfReach
from analysis.likelihood.probe import Probe

Rate = Callable[[Array], Array]  # from redshifts to E, shape (histories, redshifts)

SPEED_OF_LIGHT = 299_792.458  # km/s
_NODES = 12  # one panel then gives the distances of ΛCDM and CPL to about 1e-6
_POINTS, _AREAS = legendre.leggauss(_NODES)
# Legendre series for the integral, from -1, of the polynomial that is 1 at one point and 0 at
# the others.
_PART_AREAS = legendre.legint(np.linalg.inv(legendre.legvander(_POINTS, _NODES - 1)), lbnd=-1)
TOLERANCE = 0.005  # in χ², for the distances and again for a compression: 0.01 in all
# Each number of panels with the error in χ² that it may leave. Only a jump in E needs more than
# 16, and then the error falls slowly; 0.1 moves a posterior by a few hundredths of its width.
_PANELS = dict.fromkeys((1, 2, 4, 8, 16), TOLERANCE) | dict.fromkeys((32, 64, 128, 256, 512), 0.1)


@dataclass(frozen=True, eq=False)
class Distances:
    """D_C(z) = ∫ dz/E = ∫ (1 + z)/E dx, with x = ln(1 + z), as a fixed linear map of 1/E.

    The range of x is cut into equal panels. In each, the polynomial through the integrand's
    values at Gauss-Legendre nodes is integrated exactly. No node lies beyond the largest `z`.
    """

    z: Array
    panels: int = 1

    @property
    def _width(self) -> float:
        return np.log1p(self.z.max()) / self.panels

    @cached_property
    def nodes(self) -> Array:
        """The redshifts at which E is needed, in rising order."""
        within = (_POINTS + 1) / 2
        return np.expm1(self._width * np.add.outer(np.arange(self.panels), within).ravel())

    @cached_property
    def weights(self) -> Array:
        """W in D_C = (1/E) W, shape (nodes, redshifts)."""
        position = np.log1p(self.z) / self._width
        panel = np.minimum(position.astype(int), self.panels - 1)
        # Each redshift takes the whole of the panels below it, and part of its own.
        areas = (np.arange(self.panels)[:, None, None] < panel) * _AREAS[:, None]
        part = legendre.legval(2 * (position - panel) - 1, _PART_AREAS)
        areas[panel, :, np.arange(len(self.z))] = part.T
        weights = areas.reshape(len(self.nodes), len(self.z))
        weights *= (1 + self.nodes[:, None]) * self._width / 2
        return weights

    def transverse(self, E: Array, Ok0: Array | float = 0.0) -> Array:
        """D_M, for E (..., nodes) and Ok0 (...); NaN past the antipode of a closed universe."""
        comoving = (1 / E) @ self.weights
        if not np.any(Ok0):
            return comoving
        Ok0 = np.asarray(Ok0)[..., None]
        # The floor makes sinh(a)/a equal 1 in a flat universe.
        angle = np.maximum(np.sqrt(np.abs(Ok0)) * comoving, 1e-30)
        with np.errstate(over="ignore"):
            bent = np.where(Ok0 > 0, np.sinh(angle), np.where(angle < np.pi, np.sin(angle), np.nan))
        return comoving * bent / angle


@dataclass(frozen=True, eq=False, kw_only=True)
class DistanceProbe(Probe):
    """A probe whose `z` begin with the nodes of its `distances`."""

    distances: Distances

    def with_panels(self, panels: int) -> Self:
        distances, others = Distances(self.distances.z, panels), self.z[len(self.distances.nodes) :]
        return replace(self, distances=distances, z=np.append(distances.nodes, others))

    def agrees_with(self, other: Probe, rate: Rate, Ok0: Array, tolerance: float) -> bool:
        """In χ², for each history, with an amplitude one standard deviation from its best."""
        own, theirs = (probe.parabola(rate(probe.z), Ok0) for probe in (self, other))
        amplitudes = own.best + np.multiply.outer([-1, 1], own.precision**-0.5)
        return not np.any(np.abs(own(amplitudes) - theirs(amplitudes)) > tolerance)

    def integrating(self, rate: Rate, Ok0: Array) -> Self:
        """With enough panels for these histories, as judged by a much finer rule."""
        for panels, tolerance in _PANELS.items():
            if panels >= self.distances.panels:
                probe = self if panels == self.distances.panels else self.with_panels(panels)
                # An odd count shares no panel's edge, beside which a jump could hide from both.
                if probe.agrees_with(self.with_panels(4 * panels + 9), rate, Ok0, tolerance):
                    return probe
        raise OutOfReach(
            f"E(z) changes too abruptly to integrate the distances of {self.name}; "
            "smooth its jumps, as with tanh"
        )

    def resolving(self, rate: Rate, Ok0: Array) -> Probe:
        return self.integrating(rate, Ok0)
