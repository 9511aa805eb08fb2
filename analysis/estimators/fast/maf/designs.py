"""The variations on a table's redshifts and errors that its flow is trained for."""

import numpy as np

from analysis.arrays import Array
from analysis.likelihood.knots import Knots
from analysis.tables.table import Table

DESIGNS = 4096


def vary_design(table: Table, knots: Knots) -> Array:
    """A = BᵀC⁻¹B with rows dropped, reweighted and added; shape (designs, knots, knots)."""
    rng, z_max, count = np.random.default_rng(0), knots.z_max, knots.count
    rows, shape = table.noise.whiten(knots.basis(table.z).T).T, (DESIGNS, len(table))
    # Most designs stay close to the table, where accuracy matters most.
    strength = rng.random((DESIGNS, 1)) ** 2
    tilt = rng.standard_normal((DESIGNS, 2)) @ np.array([table.z**0, table.z / z_max - 0.3])
    weights = np.exp(strength * (tilt + 1.5 * rng.standard_normal(shape) - 0.5))
    weights *= rng.random(shape) > rng.uniform(0, 0.4, (DESIGNS, 1))
    products = (rows[:, :, None] * rows[:, None, :]).reshape(len(table), -1)
    # Some gain a precise row at a new redshift.
    z, gain = z_max * rng.random(DESIGNS) ** 2, 6 * rng.random((DESIGNS, 1)) ** 3 * strength
    new = gain * knots.basis(z) / (table.sigma.min() * (1 + z[:, None]))
    reweighted = (weights @ products).reshape(-1, count, count)
    return reweighted + new[:, :, None] * new[:, None, :]
