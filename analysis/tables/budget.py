"""The errors that chronometers share through their stellar population models.

Moresco et al. (2020, arXiv:2003.07362) tabulate fractional errors fₖ(z) from the initial mass
function and from the population model. Each is one mode vₖ = H fₖ(z) that moves all rows together:

    C = C_statistical + Σₖ vₖvₖᵀ.

The published errors of the DESI rows already hold a shared error, which includes the population
model. It becomes a third mode, reduced in quadrature so that no error is counted twice.

This module works on arrays. `table_errors.py` applies it to a table, and `systematics.py` to
batches.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.errors import choose
from analysis.tables.batch_errors import BatchErrors
from analysis.tables.covariance import Covariance
from analysis.tables.published import DATA

SCALES = {"fitted": "the fitted flat ΛCDM curve", "measured": "the measured H"}
# The systematic error that Loubser (2025, arXiv:2511.02730) gives each DESI row, over its H.
DESI_FRACTION = 0.1393
# The curve only scales errors of a few percent, so steps of 0.002 in Om0 are ample.
_OM0_GRID = np.linspace(0, 1, 501)
_ITERATIONS = 10  # The curve settles on the grid within three or four iterations.


class Systematics(NamedTuple):
    """What a table knows of the systematics in its errors.

    Attributes:
        H: The rate that the fractions multiply in each row, and zero in a row without them.
        scale: `fitted` or `measured`; `merged` if they can no longer be told from the rest.
        note: The line about them in the table's notes, which is removed when they are.
    """

    H: Array
    scale: str
    note: str = ""

    @property
    def rows(self) -> Array:
        """The mask of the rows that have them."""
        return self.H != 0


@cache
def _percentages() -> Array:
    return np.loadtxt(DATA / "moresco2020.csv", delimiter=",", comments=("#", "z"))


def fractions(z: Array) -> Array:
    """The fractional errors from the initial mass function and from the stellar population
    model, shape (*z.shape, 2); they are held constant beyond the tabulated redshifts."""
    nodes, *percents = _percentages().T
    return np.stack([np.interp(z, nodes, percent) / 100 for percent in percents], axis=-1)


def shared_modes(z: Array, H: Array, survey_modes: Array) -> Array:
    """The modes vₖ, shape (..., rows, modes), for fractions of the rates `H`.

    `survey_modes` has one column for the shared error that DESI published, or no column. A row
    whose `H` is zero gets no systematics, and keeps that error as it was published.
    """
    H, budget = H[..., None], fractions(z)
    remainder = np.sqrt(DESI_FRACTION**2 - (budget**2).sum(axis=-1, keepdims=True))
    survey = np.where((survey_modes != 0) & (H != 0), remainder * H, survey_modes)
    return np.concatenate([budget * H, survey], axis=-1)


def scaling_rates(
    z: Array, H: Array, errors: BatchErrors, survey_modes: Array, rows: Array, scale: str
) -> Array:
    """The rates that the fractions multiply in the `rows` of a mask, shape (tables, rows).

    The other arguments describe a batch of tables without systematics, at shared redshifts.

    The `fitted` rates are the flat ΛCDM curve that fits best under the covariance that this same
    curve gives, found by iteration. On a grid of Om0, the curve H0 E(z) has its best H0 at b/a,
    where a = EᵀC⁻¹E and b = HᵀC⁻¹E, and the χ² there is a constant minus b²/a.
    """
    choose(SCALES, scale, "scale for the systematics")
    if scale == "measured":
        return rows * H
    if survey_modes.size:
        statistical = errors.covariance - survey_modes @ survey_modes.mT
        errors = BatchErrors(Covariance.of(statistical), errors.dropped)
    E = np.sqrt(1 + _OM0_GRID * ((1 + z[:, :, None]) ** 3 - 1))
    data, tables = H[:, :, None], np.arange(len(errors))
    a, b = errors.quadratic_form(E), errors.gram(data, E)[:, 0]
    rates = np.zeros_like(H)
    for _ in range(_ITERATIONS):
        # The Woodbury identity corrects a and b of the statistical errors for the shared modes.
        modes = shared_modes(z, rates, survey_modes)
        overlap = errors.gram(modes, E)
        solved = np.linalg.inv(np.eye(modes.shape[-1]) + errors.gram(modes, modes)) @ overlap
        precision = a - (overlap * solved).sum(axis=1)
        H0 = (b - (errors.gram(data, modes) @ solved)[:, 0]) / precision
        best = (H0**2 * precision).argmax(axis=1)
        rates = rows * H0[tables, best, None] * E[0].T[best]
    return rates
