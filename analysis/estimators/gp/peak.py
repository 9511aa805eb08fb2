"""The maximum of the marginal likelihood between the nodes of a grid, for many tables at once.

This is a profile likelihood. We maximise over σf for each ℓ and α, and then over those in turn.
Each step is a search in one dimension, on the polynomial through the nodes around the highest one,
so it is not slowed by the long ridge on which σf and ℓ rise together.

A profile is not smooth everywhere. It has a kink where the ridge runs into a limit of σf or α, and
polynomials of every degree miss a peak near the kink by much the same amount. Comparing two of them
therefore cannot reveal that error, so `at_maximum` reports the kink itself.
"""

from __future__ import annotations

from functools import cache, partial

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval

from analysis.arrays import Array

# Newton's method starts within half a spacing of the peak, and squares its error at each step.
_NEWTON_STEPS = 3
# Where the polynomial is flat or bends upwards, this curvature sends the step uphill to its limit.
_LEAST_CURVATURE = 1e-9
# Interpolating a constant changes it by less than this.
_ROUNDING = 1e-9

# Each column of coefficients is evaluated at its own x.
_values = partial(polyval, tensor=False)


@cache
def _to_coefficients(width: int) -> Array:
    """The matrix from values at `width` integers around 0 to their polynomial's coefficients."""
    return np.linalg.inv(np.vander(np.arange(width) - width // 2, increasing=True))


def at_maximum(quantities: list[Array], width: int, *, axes: int) -> tuple[list[Array], Array]:
    """Interpolate each quantity to where the first one is highest over its last `axes` axes.

    Those axes are removed. The polynomials pass through `width` nodes, which must be an odd number.
    The maximum may lie at an end of an axis.

    Returns:
        The quantities, and the mask of the maxima whose polynomials pass through a kink.
    """
    found = quantities
    for _ in range(axes):
        found = _along_last_axis(found, width)
    # Each step adds a quantity that is 1 at an end of its axis and 0 inside. Later steps
    # interpolate it too, so it remains a whole number only if all of their nodes agree.
    at_end = np.array(found[len(quantities) :])
    return found[: len(quantities)], (np.abs(at_end - at_end.round()) > _ROUNDING).any(axis=0)


def _along_last_axis(quantities: list[Array], width: int) -> list[Array]:
    *shape, count = quantities[0].shape
    if count == 1:
        return [quantity[..., 0] for quantity in quantities]
    best, half = quantities[0].argmax(axis=-1).ravel(), width // 2
    centre = best.clip(half, count - 1 - half)
    nodes = np.arange(len(best)) * count + centre + np.arange(-half, half + 1)[:, None]
    polynomials = [_to_coefficients(width) @ quantity.take(nodes) for quantity in quantities]

    # The position x is counted from the central node. It stays between the best node's neighbours.
    curvature = polyder(slope := polyder(polynomials[0]))
    x = (best - centre).astype(float)
    low, high = np.maximum(x - 1, -half), np.minimum(x + 1, half)
    for _ in range(_NEWTON_STEPS):
        step = _values(x, slope) / np.maximum(-_values(x, curvature), _LEAST_CURVATURE)
        x = (x + step).clip(low, high)
    found = [np.asarray(_values(x, polynomial)) for polynomial in polynomials]
    return [quantity.reshape(shape) for quantity in (*found, np.abs(x) == half)]


def has_rival(profile: Array, peak: Array) -> Array:
    """Whether a second local maximum of each row of `profile` could be higher than its `peak`.

    A parabola rises above its highest node by at most an eighth of its second difference. We allow
    a sixth, since a peak is not quite a parabola.
    """
    before, middle, after = profile[:, :-2], profile[:, 1:-1], profile[:, 2:]
    is_other = np.arange(1, profile.shape[1] - 1) != profile.argmax(axis=1)[:, None]
    could_win = middle + (2 * middle - before - after) / 6 > peak
    return (is_other & could_win & (middle > before) & (middle > after)).any(axis=1)
