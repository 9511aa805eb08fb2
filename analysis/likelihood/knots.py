"""A smooth H(z) is fixed by its values h at a few knots: H = B h.

A table of any length then matters only through A = BᵀC⁻¹B, b = BᵀC⁻¹H and HᵀC⁻¹H.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from analysis.arrays import Array
from analysis.models.model import Model
from analysis.tables.batch import Batch

COUNTS = (8, 12, 16, 24, 32)


@dataclass(frozen=True)
class Knots:
    """Chebyshev points in ln(1 + z) between 0 and `z_max`, joined by one polynomial."""

    z_max: float
    count: int

    @cached_property
    def z(self) -> Array:
        return np.expm1(np.log1p(self.z_max) * (chebyshev.chebpts1(self.count) + 1) / 2)

    def basis(self, z: Array) -> Array:
        """B, shape (*z.shape, count)."""
        at_knots = chebyshev.chebvander(chebyshev.chebpts1(self.count), self.count - 1)
        at_z = chebyshev.chebvander(2 * np.log1p(z) / np.log1p(self.z_max) - 1, self.count - 1)
        return at_z @ np.linalg.inv(at_knots)

    def compress(self, batch: Batch) -> tuple[Array, Array]:
        """A and b, shapes (tables, count, count) and (tables, count)."""
        basis = self.basis(batch.z)
        b = batch.gram(batch.H[:, :, None], basis)[:, 0]
        return np.broadcast_to(batch.gram(basis, basis), (len(b), self.count, self.count)), b

    def errors(self, model: Model) -> Array:
        """The largest fractional error of the interpolation, for each of many prior draws."""
        z, shape = np.linspace(0, self.z_max, 129), model.prior_draws[:, 1:]
        return np.abs(model.E(self.z, shape) @ self.basis(z).T / model.E(z, shape) - 1).max(axis=1)
