"""Quantities that follow from draws of whole curves H(z), whichever method drew them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping

import numpy as np
from numpy.polynomial.legendre import leggauss

from analysis.arrays import Array
from analysis.errors import InputError, choose

DrawCurves = Callable[[Array], tuple[Array, Array]]

LABELS = {
    "q0": "q_0",
    "z_t": "z_t",
    "age": "t_0",
    "H": "H(z)",
    "slope": "H'(z)",
    "q": "q(z)",
    "Om": "Om(z)",
    "w": "w(z)",
    "w_total": r"w_\mathrm{total}(z)",
}
HUBBLE_TIME = 977.7922216807891  # Gyr, for H = 1 km/s/Mpc
# How far back a model that holds at every redshift is searched for the onset of acceleration.
EARLIEST_TRANSITION = 10.0
_TRANSITION_NODES = 17  # enough for 1e-4 in ΛCDM's z_t if Om0 > 0.1
_COASTING = 1e-5  # a smaller q may be the rounding error of a slope
_AGE_NODES = 12  # enough for 1e-6 of ΛCDM's age if Om0 > 0.05
# If the earliest node holds more of the age than this, the curve does not start from a big bang.
_EARLIEST_SHARE = 1e-3


def quantities(curves: DrawCurves, z_max: float, holds_to: float | None) -> dict[str, Array]:
    """q0, the transition redshift z_t and the age in Gyr, for each draw; NaN where it has none.

    Only a model that holds at every redshift has an age. Any other curve is trusted no further
    than `z_max`, where the data end.
    """
    endless = holds_to == np.inf
    x = np.linspace(0, np.log1p(EARLIEST_TRANSITION if endless else z_max), _TRANSITION_NODES)
    z = np.expm1(x)
    H, slope = curves(z)
    q = deceleration(z, H, slope)
    found = {"q0": q[:, 0], "z_t": _transition(x, H, q)}
    return found | {"age": _age(curves)} if endless else found


def deceleration(z: Array, H: Array, slope: Array) -> Array:
    """q = -ä a / ȧ² = (1 + z) H′ / H - 1."""
    return (1 + z) * slope / H - 1


def _transition(x: Array, H: Array, q: Array) -> Array:
    """The latest change from deceleration to acceleration, given nodes even in x = ln(1 + z)."""
    crossing = (q[:, :-1] < -_COASTING) & (q[:, 1:] >= -_COASTING)
    draw, node, step = np.arange(len(q)), crossing.argmax(axis=1), x[1]
    low, high = q[draw, node], q[draw, node + 1]
    with np.errstate(invalid="ignore", divide="ignore"):
        # q = d ln H / dx - 1, so H gives its mean between two nodes. With t from 0 to 1 there,
        # the parabola with these ends and this mean is low + rise t + bend t².
        mean = np.log(H[draw, node + 1] / H[draw, node]) / step - 1
        bend = 3 * (low + high) - 6 * mean
        rise = high - low - bend
        t = -2 * low / (rise + np.sqrt(rise**2 - 4 * bend * low))
    return np.expm1(np.where(crossing.any(axis=1), x[node] + step * t, np.nan))


def _age(curves: DrawCurves) -> Array:
    """t₀ = ∫ da / (a H) = ∫ 2 ds / (s H) with a = s², which is smooth through the matter era."""
    nodes, weights = leggauss(_AGE_NODES)
    s = (nodes + 1) / 2
    H, _ = curves(s**-2 - 1)
    times = HUBBLE_TIME * weights / (s * H)
    age = times.sum(axis=1)
    return np.where(times[:, 0] < _EARLIEST_SHARE * age, age, np.nan)


def history(
    name: str, curves: DrawCurves, z: Array, *, Om0: Array | float | None, Ok0: Array | float = 0.0
) -> Array:
    """Draws of a function of redshift, shape (draws, len(z)).

    Args:
        name: `H`; its `slope`; the deceleration `q`; `Om`, which is (E² - 1) / ((1 + z)³ - 1) and
            so equals Om0 throughout in flat ΛCDM; `w`, the pressure of dark energy over its
            density; or `w_total`, the same for matter and dark energy together.
        curves: Gives draws of H and dH/dz.
        z: Redshifts.
        Om0: The matter density, one or one for each draw. H(z) alone cannot tell matter from
            dark energy, so `w` needs it.
        Ok0: The curvature, likewise.
    """
    choose(dict.fromkeys(("H", "slope", "q", "Om", "w", "w_total")), name, "function of redshift")
    if name == "w" and Om0 is None:
        raise InputError(
            "H(z) alone does not tell dark energy from matter, and this fit has no Om0: "
            "give one, as in Om0=0.3, or ask for w_total"
        )
    H, slope = curves(np.append(0.0, z))
    H0, H, slope = H[:, :1], H[:, 1:], slope[:, 1:]
    if name in ("H", "slope"):
        return H if name == "H" else slope
    if name == "q":
        return deceleration(z, H, slope)
    E2, growth = (H / H0) ** 2, 2 * (1 + z) * H * slope / H0**2  # dE² / d ln(1 + z)
    with np.errstate(invalid="ignore", divide="ignore"):
        if name == "Om":
            return np.where(z == 0, growth / 3, (E2 - 1) / ((1 + z) ** 3 - 1))
        # A fluid's density follows d ln ρ / d ln(1 + z) = 3 (1 + w).
        matter = np.reshape(Om0 if name == "w" and Om0 is not None else 0.0, (-1, 1)) * (1 + z) ** 3
        curvature = np.reshape(Ok0, (-1, 1)) * (1 + z) ** 2
        return (growth - 3 * matter - 2 * curvature) / (3 * (E2 - matter - curvature)) - 1


def apply(function: Callable[..., Array], draws: Mapping[str, object]) -> Array:
    """A user's function of whichever `draws` its arguments name; one value for each draw."""
    arguments = inspect.signature(function).parameters.values()
    names = [a.name for a in arguments if a.name in draws or a.default is a.empty]
    values = function(**{name: choose(draws, name, "quantity") for name in names})
    values = np.squeeze(np.asarray(values, dtype=float))
    if values.shape != np.shape(np.asarray(draws["H0"])) or not np.isfinite(values).any():
        raise InputError("a derived quantity needs one number for each draw, not all of them NaN")
    return values
