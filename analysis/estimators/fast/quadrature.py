"""Gauss-Legendre quadrature that follows a thin, curved posterior inside the prior's box."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from analysis.arrays import Array
from analysis.errors import OutOfReach
from analysis.estimators.fast.mixture import DEPTH

MAX_DIMENSIONS = 3
_MAX_NODES = 3_000_000
# Changes between two rules, in posterior widths. Within the first, the coarser rule will do.
# Within the second the finer one is far closer still, and is taken if a further one costs much.
_SETTLED, _SETTLING = 5e-4, 1e-2
_COSTLY_NODES = 100_000


@dataclass(frozen=True, eq=False)
class Region:
    """Nested intervals: the last parameter has a fixed one, and each earlier parameter's
    follows a ridge that is quadratic in the later parameters.

    Attributes:
        limits: The prior's box, which no interval leaves, shape (dimensions, 2).
        offsets: Each interval's ends relative to its ridge, shape (dimensions, 2).
        ridges: For each parameter, the coefficients of `_terms`.
        origin, scale: The standardisation of the parameters in those terms.
    """

    limits: Array
    offsets: Array
    ridges: tuple[Array, ...]
    origin: Array
    scale: Array

    @classmethod
    def box(cls, limits: Array) -> Region:
        count = len(limits)
        flat = tuple(0 * _terms(np.zeros((1, count)), axis)[0] for axis in range(count))
        return cls(limits, limits, flat, np.zeros(count), np.ones(count))

    def place(self, unit: Array) -> tuple[Array, Array]:
        """Map points of the unit cube into the region; also give each interval's width."""
        points, widths = np.zeros_like(unit), np.zeros_like(unit)
        for axis in reversed(range(unit.shape[1])):
            ridge = _terms((points - self.origin) / self.scale, axis) @ self.ridges[axis]
            low, high = (ridge + self.offsets[axis, :, None]).clip(*self.limits[axis])
            widths[:, axis] = high - low
            points[:, axis] = low + unit[:, axis] * widths[:, axis]
        return points, widths

    def around(self, points: Array, padding: Array) -> Region:
        """The region that holds `points`, with `padding` on each side."""
        origin, scale = points.mean(axis=0), points.std(axis=0) + padding
        ridges, offsets = [], []
        for axis, values in enumerate(points.T):
            terms = _terms((points - origin) / scale, axis)
            ridges.append(np.linalg.lstsq(terms, values)[0])
            residuals = values - terms @ ridges[-1]
            offsets.append([residuals.min() - padding[axis], residuals.max() + padding[axis]])
        return Region(self.limits, np.array(offsets), tuple(ridges), origin, scale)


def _terms(points: Array, axis: int) -> Array:
    later = np.column_stack([np.ones(len(points)), points[:, axis + 1 :]])
    first, second = np.triu_indices(later.shape[1])
    return later[:, first] * later[:, second]


@cache
def _unit_rule(order: int) -> tuple[Array, Array]:
    x, weights = np.polynomial.legendre.leggauss(order)
    return (x + 1) / 2, weights / 2


@dataclass(frozen=True, eq=False)
class Rule:
    """`order` nodes along each axis of a region, each standing for a cell around it."""

    region: Region
    order: int

    @cached_property
    def _index(self) -> Array:
        dimensions = len(self.region.limits)
        return np.indices((self.order,) * dimensions).reshape(dimensions, -1).T

    @cached_property
    def _placed(self) -> tuple[Array, Array]:
        return self.region.place(_unit_rule(self.order)[0][self._index])

    @property
    def nodes(self) -> Array:
        return self._placed[0]

    @cached_property
    def sides(self) -> Array:
        """Each cell's extent along each axis; their product is the node's weight."""
        return self._placed[1] * _unit_rule(self.order)[1][self._index]

    @property
    def log_weights(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.sides).sum(axis=1)

    def within(self, cells: Array, unit: Array) -> Array:
        """Points at the fractions `unit` of the way across the given cells."""
        weights, index = _unit_rule(self.order)[1], self._index[cells]
        return self.region.place(np.cumsum(weights)[index] - unit * weights[index])[0]


def converge(
    limits: Array,
    relative_height: Callable[[Array], Array],
    measure: Callable[[Rule], tuple[Array, Array]],
) -> Rule:
    """Shrink onto the posterior, then add nodes until the answer stops changing.

    Args:
        limits: The prior's box, shape (dimensions, 2).
        relative_height: The log density at nodes, less its maximum over them.
        measure: Some integrals under a rule, and the scale against which each is judged.
    """
    dimensions = len(limits)
    rule = Rule(Region.box(limits), (24, 24, 16)[dimensions - 1])
    # Keeping more than the few best nodes of a coarse rule stops it losing a thin ridge.
    fewest = rule.order**dimensions // 5
    coarser, previous = None, np.zeros(0)
    for _ in range(200):
        height = np.where(np.isfinite(rule.log_weights), relative_height(rule.nodes), -np.inf)
        ranked = np.sort(height[np.isfinite(height)])
        chosen = height >= min(-DEPTH, ranked[-min(fewest, len(ranked))])
        padding = 1.05 * rule.sides[chosen].max(axis=0)
        closer = Rule(rule.region.around(rule.nodes[chosen], padding), rule.order)
        if closer.sides.prod(axis=1).sum() < 0.75 * rule.sides.prod(axis=1).sum():
            rule = closer
            continue
        values, scale = measure(rule)
        if coarser is not None:
            change = (np.abs(values - previous) / scale).max()
            if change <= _SETTLED:
                return coarser
            if change <= _SETTLING and len(rule.nodes) > _COSTLY_NODES:
                return rule
        coarser, previous, rule = rule, values, Rule(closer.region, rule.order * 3 // 2)
        if rule.order**dimensions > _MAX_NODES or rule.order > 2000:
            break
    raise OutOfReach("the quadrature did not converge for this model; use the emcee method")
