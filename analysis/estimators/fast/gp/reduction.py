"""A batch reduced once to knots, so that no later step depends on its number of rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from analysis.arrays import Array
from analysis.tables.batch import Batch

MAX_KNOTS = 160


class Reduced(NamedTuple):
    """With H = B h for the values h at `knots`: A = BᵀC⁻¹B and b = BᵀC⁻¹H, for each table.

    The knots are z = 0 and the data's own redshifts, which is exact. If those are too many,
    a cubic spline joins knots that are far closer together than the shortest length ℓ.
    """

    knots: Array
    B: Array
    A: Array
    b: Array

    @classmethod
    def of(cls, batch: Batch) -> Reduced:
        """For a batch whose tables share their redshifts."""
        z, knots = batch.z[0], np.union1d(0, batch.z)
        if len(knots) <= MAX_KNOTS:
            B = (z[:, None] == knots).astype(float)
        else:
            fractions = np.linspace(0, 1, MAX_KNOTS)
            knots = (fractions * knots[-1] + np.quantile(knots, fractions)) / 2
            B = CubicSpline(knots, np.eye(MAX_KNOTS))(z)
            B[np.abs(B) < 1e-14] = 0  # products of tiny numbers underflow, which is slow
        shared = B[None]
        return cls(knots, B, batch.gram(shared, shared), batch.gram(batch.H[:, :, None], shared))
