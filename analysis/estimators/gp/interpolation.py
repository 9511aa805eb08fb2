"""A curve is kept as its values h at some redshifts, the knots, and is interpolated between them.

Any number of rows then enters through one matrix of the size of the knots, so that the cost of
later steps does not depend on the length of the table.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from analysis.arrays import Array
from analysis.errors import OutOfReach
from analysis.estimators.gp.conditioning import KnotGP
from analysis.estimators.gp.grid import HyperparameterGrid
from analysis.estimators.gp.hyperparameters import TOO_ROUGH, distance, mixture
from analysis.estimators.gp.process import Process
from analysis.tables.batch import Batch

# Near any redshift, the curve is the polynomial through this many knots.
_STENCIL = 6
# The first set has this many knots in the shortest ℓ, within the limits below. A fit uses at least
# the second set, which has twice as many.
_KNOTS_PER_LENGTH, _FIRST_COUNTS = 4, (24, 64)
_MOST_KNOTS = 1024  # with more, one fit could take minutes
# The knots are enough if half as many give the same posterior of H0 to within this many σ.
_TOLERANCE = 0.01


def interpolation(knots: Array, z: Array, step: float = 0.0) -> Array:
    """B in H(z) = B h, shape (*z.shape, knots). Its entries are Lagrange polynomials in ln(1 + z).

    A `step` in ln(1 + z) moves along the same polynomials, as a finite difference must.
    """
    nodes, x, size = np.log1p(knots), np.log1p(z), min(_STENCIL, len(knots))
    first = (np.searchsorted(nodes, x) - size // 2).clip(0, len(knots) - size)
    near = first[..., None] + np.arange(size)
    own, stencil = np.eye(size, dtype=bool), nodes[near][..., None, :]
    gaps = np.where(own, 1, stencil.mT - stencil)
    weights = np.where(own, 1, ((x + step)[..., None, None] - stencil) / gaps).prod(axis=-1)
    B = np.zeros((*z.shape, len(knots)))
    np.put_along_axis(B, near, weights, axis=-1)
    return B


def condition(process: Process, knots: Array, batch: Batch) -> KnotGP:
    """The process at the `knots`, given each table of the batch."""
    B = interpolation(knots, batch.z)
    return KnotGP(process, knots, batch.gram(B, B), batch.gram(batch.H[:, :, None], B)[:, 0])


def knot_sets(process: Process, z: Array, reach: float) -> Iterator[Array]:
    """Ever finer sets of knots for rows at `z`, evenly spaced in ln(1 + z) from 0 to `reach`."""
    span, rows = np.log1p(reach), np.unique(z)
    count = int(np.clip(_KNOTS_PER_LENGTH * span / process.lengths[0], *_FIRST_COUNTS))
    while count <= _MOST_KNOTS:
        knots = np.expm1(np.linspace(0, span, count))
        # For a row far from all others, such as one at the CMB, the nearest knot moves onto it.
        nearest = np.rint(np.log1p(rows) / span * (count - 1)).astype(int)
        gaps = np.diff(nearest, prepend=0, append=count - 1)
        alone = (gaps[:-1] > 1) & (gaps[1:] > 1)
        knots[nearest[alone]] = rows[alone]
        yield knots
        count *= 2


def first_converged(candidates: Iterable[KnotGP], grid: HyperparameterGrid) -> KnotGP:
    """The first of the `candidates` whose posterior of H0 agrees with that of the one before."""
    previous = None
    for gp in candidates:
        latest = mixture(grid, gp.results(grid))
        if previous is not None and distance(latest, previous).item() < _TOLERANCE:
            return gp
        previous = latest
    raise OutOfReach(TOO_ROUGH)
