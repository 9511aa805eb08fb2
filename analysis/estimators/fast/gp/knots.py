"""A curve as its values h at knots, so that no later step depends on the number of rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.estimators.fast.gp.grid import Moments
from analysis.estimators.process import Process
from analysis.likelihood.knots import KnotStatistics
from analysis.tables.batch import Batch

_STENCIL = 6  # the curve near a point is the quintic through this many knots
_FIRST_KNOTS_PER_LENGTH = 4  # of the shortest ℓ; at least twice as many are then used
_FIRST_COUNTS = (24, 64)  # the least and the most to start from
_MOST = 1024  # past this, one fit could take minutes
_TOLERANCE = 0.01  # in σ, between a set of knots and half as many


class KnotData(NamedTuple):
    """The knots' redshifts, 0 first, and all that the data say about the curve there."""

    z: Array
    statistics: KnotStatistics

    @classmethod
    def of(cls, batch: Batch, knots: Array) -> KnotData:
        return cls(knots, KnotStatistics.of(batch, interpolation(knots, batch.z)))


def interpolation(knots: Array, z: Array, step: float = 0.0) -> Array:
    """B in H(z) = B h, shape (*z.shape, knots): Lagrange polynomials in x = ln(1 + z).

    A `step` in x moves along the same polynomials, which is what a derivative needs.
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


def ever_finer(process: Process, z: Array, reach: float) -> Iterator[Array]:
    """Knots even in ln(1 + z) from 0 to `reach`, each set twice as many as the last."""
    span, rows = np.log1p(reach), np.unique(z)
    count = int(np.clip(_FIRST_KNOTS_PER_LENGTH * span / process.lengths[0], *_FIRST_COUNTS))
    while count <= _MOST:
        knots = np.expm1(np.linspace(0, span, count))
        # A row far from all others, such as the CMB's, takes its nearest knot for its own.
        nearest = np.rint(np.log1p(rows) / span * (count - 1)).astype(int)
        gaps = np.diff(nearest, prepend=0, append=count - 1)
        alone = (gaps[:-1] > 1) & (gaps[1:] > 1)
        knots[nearest[alone]] = rows[alone]
        yield knots
        count *= 2


def resolved(
    candidates: Iterator[KnotData], answer: Callable[[KnotData], Moments]
) -> KnotData | None:
    """The first of the `candidates` whose answer is the same as that of the one before."""
    previous = None
    for data in candidates:
        latest = answer(data)
        if previous is not None and latest.distance(previous).item() < _TOLERANCE:
            return data
        previous = latest
    return None
