"""The expansion history and the distances of many draws at once, from which data are predicted."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.models.derived import age

SPEED_OF_LIGHT = 299_792.458  # km/s

_NODES = 12  # in one panel, which then gives the distances of ΛCDM and CPL to about 1e-6
# The panels' edges in ln(1 + z). The first panel holds the turn from matter to dark energy, and
# reaches z = 3. Later ones may be wider, since matter alone gives a simple integrand; three reach
# the CMB.
_EDGES = np.append(0, np.arange(1.4, 100, 2.8))
_POINTS, _WEIGHTS = legendre.leggauss(_NODES)
# Legendre series for the integral, from -1, of the polynomial that is 1 at one node and 0 at the
# others.
_PARTIAL_WEIGHTS = legendre.legint(np.linalg.inv(legendre.legvander(_POINTS, _NODES - 1)), lbnd=-1)


@dataclass(frozen=True, eq=False)
class Background:
    """The universes of an array of draws.

    `background["Om0"]` gives a parameter's draws, shape (draws,). Each function of redshift has
    the shape (draws, redshifts), with H in km/s/Mpc and distances in Mpc.

    Attributes:
        values: The draws of every parameter by name, including `H0`.
        rate: Maps redshifts to E = H / H0.
        Ok0: The curvature, for all draws or for each.
        panels: How many times finer than usual the distances are integrated.
        derived: Further quantities by name, each as a function of the background.
    """

    values: Mapping[str, Array]
    rate: Callable[[Array], Array]
    Ok0: Array | float = 0.0
    panels: int = 1
    derived: Mapping[str, Callable[[Background], Array]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values["H0"])

    def __getitem__(self, name: str) -> Array:
        if name in self.derived:
            return self.derived[name](self)
        if name == "Ok0":
            return self.Ok0 + np.zeros(len(self))
        if name not in self.values:
            raise InputError(
                f"a data set needs the parameter {name}, but this fit has only "
                f"{', '.join(self.values)}"
            )
        return self.values[name]

    def E(self, z: ArrayLike) -> Array:
        """H / H0."""
        return self.rate(_redshifts(z))

    def H(self, z: ArrayLike) -> Array:
        """The expansion rate."""
        return self["H0"][:, None] * self.E(z)

    def D_H(self, z: ArrayLike) -> Array:
        """The Hubble distance c / H."""
        return SPEED_OF_LIGHT / self.H(z)

    def D_M(self, z: ArrayLike) -> Array:
        """The transverse comoving distance, which is NaN past the antipode of a closed universe."""
        nodes, weights = _integration_rule(_redshifts(z).tobytes(), self.panels)
        distance = (weights.T @ (1 / self.rate(nodes)).T).T  # this keeps the draws contiguous
        if np.any(self.Ok0):
            Ok0 = self["Ok0"][:, None]
            # The floor makes sinh(angle) / angle equal 1 in a flat universe.
            angle = np.maximum(np.sqrt(np.abs(Ok0)) * distance, 1e-30)
            with np.errstate(over="ignore"):
                closed = np.where(angle < np.pi, np.sin(angle), np.nan)
                distance = distance * np.where(Ok0 > 0, np.sinh(angle), closed) / angle
        return SPEED_OF_LIGHT / self["H0"][:, None] * distance

    def D_V(self, z: ArrayLike) -> Array:
        """The volume-averaged distance (z D_M² D_H)^⅓."""
        return np.cbrt(_redshifts(z) * self.D_M(z) ** 2 * self.D_H(z))

    def D_L(self, z: ArrayLike) -> Array:
        """The luminosity distance (1 + z) D_M."""
        return (1 + _redshifts(z)) * self.D_M(z)

    @cached_property
    def age(self) -> Array:
        """The time since the big bang in Gyr, shape (draws,)."""
        return age(self.H, self.panels)


def _redshifts(z: ArrayLike) -> Array:
    return np.asarray(z, dtype=float).ravel()


@lru_cache(maxsize=16)
def _integration_rule(redshifts: bytes, fineness: int) -> tuple[Array, Array]:
    """Nodes and a matrix W, such that ∫ dz / E up to each of the redshifts is (1 / E(nodes)) W.

    The integral is ∫ (1 + z) / E dx with x = ln(1 + z), whose range is cut into panels. In each,
    the polynomial through the integrand's values at Gauss-Legendre nodes is integrated exactly.
    No node lies beyond the largest redshift.
    """
    x = np.log1p(np.frombuffer(redshifts))
    reach = max(x.max(), 1e-9)
    edges = np.append(_EDGES[: _EDGES.searchsorted(reach)], reach)
    widths = np.repeat(np.diff(edges) / fineness, fineness)
    starts = np.append(0, np.cumsum(widths[:-1]))
    nodes = np.expm1(starts[:, None] + np.outer(widths, (_POINTS + 1) / 2))
    panel = starts[1:].searchsorted(x)
    # Each redshift takes the whole of the panels below it, and a part of its own.
    weights = (np.arange(len(widths))[:, None, None] < panel) * _WEIGHTS[:, None]
    part = legendre.legval(2 * (x - starts[panel]) / widths[panel] - 1, _PARTIAL_WEIGHTS)
    weights[panel, :, np.arange(len(x))] = part.T
    weights *= ((1 + nodes) * widths[:, None] / 2)[..., None]
    return nodes.ravel(), weights.reshape(nodes.size, len(x))
