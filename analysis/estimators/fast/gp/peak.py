"""The global maximum of each table's likelihood surface, found between the grid's nodes."""

from __future__ import annotations

import numpy as np

from analysis.arrays import Array
from analysis.estimators.fast.gp.elimination import compiled

_REACH = 3
_SIDE = 2 * _REACH + 1
# Row p holds the coefficient of xᵖ in each node's Lagrange polynomial.
_LAGRANGE = np.linalg.inv(np.vander(np.arange(_SIDE) - float(_REACH), increasing=True))
# A local maximum of the grid this far below the best can still hide the highest peak.
_CONTENDER = 0.7


@compiled
def at_peak(surfaces: Array) -> Array:
    """The three surfaces at the first one's maximum: (tables, 3, x, y) -> (3, tables)."""
    tables, _, _, height = surfaces.shape
    out, weights = np.full((3, tables), -np.inf), np.empty((2, 3, _SIDE))
    for table in range(tables):
        surface = surfaces[table, 0]
        nodes, top = surface.ravel(), -np.inf
        for value in nodes:
            top = max(top, value)
        for node in range(len(nodes)):
            if nodes[node] < top - _CONTENDER:
                continue
            i, j = divmod(node, height)
            if not _is_summit(surface, i, j):
                continue
            i, j = _climb(surface, i, j, weights)
            value = _interpolate(surface, i, j, weights)[0]
            if value > out[0, table]:
                out[0, table] = value
                out[1, table] = _interpolate(surfaces[table, 1], i, j, weights)[0]
                out[2, table] = _interpolate(surfaces[table, 2], i, j, weights)[0]
    return out


@compiled
def _is_summit(surface: Array, i: int, j: int) -> bool:
    for x in range(max(i - 1, 0), min(i + 2, surface.shape[0])):
        for y in range(max(j - 1, 0), min(j + 2, surface.shape[1])):
            if surface[x, y] > surface[i, j]:
                return False
    return True


@compiled
def _climb(surface: Array, i: int, j: int, weights: Array) -> tuple[int, int]:
    """Newton's method on a local polynomial. Leaves the summit's stencil in `weights`."""
    x, y, x_end, y_end = float(i), float(j), surface.shape[0] - 1.0, surface.shape[1] - 1.0
    moved = 1.0
    for iteration in range(12):
        if iteration == 0 or moved > 0.2:  # a summit midway must not swap stencils for ever
            i = min(max(round(x), _REACH), int(x_end) - _REACH)
            j = min(max(round(y), _REACH), int(y_end) - _REACH)
        _fill(weights[0], x - i)
        _fill(weights[1], y - j)
        if moved < 0.02 or iteration == 11:
            break
        _, dx, dy, dxx, dxy, dyy = _interpolate(surface, i, j, weights)
        if (x == 0 and dx < 0) or (x == x_end and dx > 0):
            dx, dxx, dxy = 0.0, -1.0, 0.0
        if (y == 0 and dy < 0) or (y == y_end and dy > 0):
            dy, dyy, dxy = 0.0, -1.0, 0.0
        # Where the surface is not concave, shift its curvature until it is.
        shift = max(0.0, (dxx + dyy + np.sqrt((dxx - dyy) ** 2 + 4 * dxy**2)) / 2 + 1e-4)
        dxx, dyy = dxx - shift, dyy - shift
        determinant = dxx * dyy - dxy**2
        step_x, step_y = (dxy * dy - dyy * dx) / determinant, (dxy * dx - dxx * dy) / determinant
        moved = max(abs(step_x), abs(step_y))
        scale = min(1.0, 0.7 / moved)
        x, y = min(max(x + scale * step_x, 0.0), x_end), min(max(y + scale * step_y, 0.0), y_end)
    return i, j


@compiled
def _fill(weights: Array, x: float) -> None:
    """The stencil's weights for a value and its first two derivatives at `x`."""
    for node in range(_SIDE):
        value, first, second = 0.0, 0.0, 0.0
        for power in range(_SIDE - 1, -1, -1):
            second = second * x + 2 * first
            first = first * x + value
            value = value * x + _LAGRANGE[power, node]
        weights[0, node], weights[1, node], weights[2, node] = value, first, second


@compiled
def _interpolate(surface: Array, i: int, j: int, weights: Array) -> tuple[float, ...]:
    """The value, gradient and curvature of the stencil centred on (i, j)."""
    value = dx = dy = dxx = dxy = dyy = 0.0
    for a in range(_SIDE):
        row = row_dy = row_dyy = 0.0
        for b in range(_SIDE):
            node = surface[np.uint64(i + a - _REACH), np.uint64(j + b - _REACH)]
            row += weights[1, 0, b] * node
            row_dy += weights[1, 1, b] * node
            row_dyy += weights[1, 2, b] * node
        value += weights[0, 0, a] * row
        dx += weights[0, 1, a] * row
        dxx += weights[0, 2, a] * row
        dy += weights[0, 0, a] * row_dy
        dxy += weights[0, 1, a] * row_dy
        dyy += weights[0, 0, a] * row_dyy
    return value, dx, dy, dxx, dxy, dyy
