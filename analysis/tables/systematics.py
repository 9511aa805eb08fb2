"""The systematics of Moresco et al. (2020): C = C_statistical + Σₖ vₖvₖᵀ, vₖ = H fₖ(z)."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import numpy as np

from analysis.arrays import Array
from analysis.errors import choose
from analysis.models.model import FLAT_LCDM
from analysis.tables.batch import Batch
from analysis.tables.catalog import DATA
from analysis.tables.covariance import Covariance
from analysis.tables.table import Table

SCALES = {"fitted": "the fitted flat ΛCDM curve", "measured": "the measured H"}


@cache
def _budget() -> Array:
    return np.loadtxt(DATA / "moresco2020.csv", delimiter=",", comments=("#", "z"))


def fractions(z: Array) -> Array:
    """The fractional errors from the initial mass function and from the stellar population
    model, shape (*z.shape, 2); they are held constant beyond the tabulated redshifts."""
    nodes, *percents = _budget().T
    return np.stack([np.interp(z, nodes, percent) / 100 for percent in percents], axis=-1)


def with_systematics(table: Table, rows: Array | None = None, *, scale: str = "fitted") -> Table:
    """The table with the systematics added to the `rows` of a mask, by default to all.

    The fractions multiply the `fitted` curve, or the `measured` H as is usual in the literature.
    The second biases H0 low, because points that scatter low then get smaller errors.
    """
    rows = np.ones(len(table), bool) if rows is None else rows
    covariance = add_systematics(Batch.of(table), rows, scale=scale).covariance[0]
    return table.with_covariance(covariance).with_note(
        f"Added the systematics of Moresco et al. (2020) to {rows.sum()} of {len(table)} rows, "
        f"scaled by {SCALES[scale]}."
    )


def add_systematics(batch: Batch, rows: Array, *, scale: str = "fitted") -> Batch:
    """`with_systematics` for whole tables at shared redshifts, each scaled by its own values."""
    choose(SCALES, scale, "scale for the systematics")
    shape = fractions(batch.z) * rows[:, None]
    modes = shape * (batch.H if scale == "measured" else _fitted_curve(batch, shape))[:, :, None]
    return replace(batch, noise=Covariance.of(batch.covariance + modes @ modes.mT))


def _fitted_curve(batch: Batch, shape: Array) -> Array:
    """The best-fit curve under the covariance that this same curve gives."""
    E = FLAT_LCDM.E(batch.z[:, None], np.linspace(0, 1, 501)[:, None]).mT
    data, tables = batch.H[:, :, None], np.arange(len(batch))
    a, b = batch.quadratic_form(E), batch.gram(data, E)[:, 0]
    curve = np.zeros_like(batch.H)
    for _ in range(10):
        # The Woodbury identity corrects the statistical a = EᵀC⁻¹E and b = HᵀC⁻¹E.
        modes = shape * curve[:, :, None]
        overlap = batch.gram(modes, E)
        solved = np.linalg.inv(np.eye(2) + batch.gram(modes, modes)) @ overlap
        precision = a - (overlap * solved).sum(axis=1)
        H0 = (b - (batch.gram(data, modes) @ solved)[:, 0]) / precision
        best = (H0**2 * precision).argmax(axis=1)
        curve = H0[tables, best, None] * E[0].T[best]
    return curve
