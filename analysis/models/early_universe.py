"""Photons, neutrinos and the sound horizon, for a model that is standard before recombination.

A model is written for the late universe, and its `Om0` includes one neutrino of 0.06 eV, as DESI's
does. Physical densities are written ω = Ω h².
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from analysis.arrays import Array
from analysis.models.background import Background
from analysis.models.priors import DefaultRange, Uniform

BARYONS = DefaultRange(0.005, 0.1, Uniform(0.001, 0.3), "the priors that set the sound horizon")
RECOMBINATION = 1090.0  # close to z*, wherever the CMB allows the densities to be
MATTER_TOLERANCE = 0.01  # the fraction by which E² may differ there from that of matter alone

_PHOTONS = 2.47282e-5  # ω for a temperature of 2.7255 K
_EFFECTIVE_NEUTRINOS = 3.044
# Each of the three neutrinos has this ω while it is relativistic.
_NEUTRINO = _PHOTONS * 7 / 8 * (4 / 11) ** (4 / 3) * _EFFECTIVE_NEUTRINOS / 3
_MASSIVE_NEUTRINO = 0.06 / 93.14  # its ω today
# The massive neutrino's density passes from its relativistic limit to its non-relativistic one as
# a norm of this order (Komatsu et al. 2011, arXiv:1001.4538, Eq. 26).
_TRANSITION_ORDER = 1.83
_LEAST_DARK_ENERGY = 0.01  # with less, a constant term gives up the density of radiation instead


def _radiation(z: Array) -> Array:
    """The density ω(z) of photons and neutrinos, without the part that `Om0` already holds."""
    slow, fast = _MASSIVE_NEUTRINO * (1 + z) ** 3, _NEUTRINO * (1 + z) ** 4
    massive = (slow**_TRANSITION_ORDER + fast**_TRANSITION_ORDER) ** (1 / _TRANSITION_ORDER)
    return _PHOTONS * (1 + z) ** 4 + 2 * fast + massive - slow


def _early_matter(background: Background, z: float = RECOMBINATION) -> Array:
    """The Om0 that would give the model's E at an early redshift, before radiation is added."""
    return background.E(z)[:, 0] ** 2 / (1 + z) ** 3 - background["Ok0"] / (1 + z)


def is_standard(background: Background) -> Array:
    """Which draws of a model without radiation are ruled by ordinary matter at recombination.

    If the model has no parameter `Om0`, its E² must at least be proportional to (1 + z)³ there.
    """
    matter = background.values.get("Om0")
    expected = _early_matter(background, RECOMBINATION / 3) if matter is None else matter
    return np.abs(_early_matter(background) / expected - 1) < MATTER_TOLERANCE


def with_radiation(background: Background) -> Background:
    """The same draws with photons and neutrinos in E(z).

    Their density today, about 8e-5, is taken from dark energy, so that E(0) remains 1. Dark energy
    is whatever E² holds besides matter and curvature, and it loses the same share at every
    redshift. A model that has no parameter `Om0` gets the one that its E implies at recombination.
    """
    values = dict(background.values)
    if "Om0" not in values:
        values["Om0"] = _early_matter(background)
    Om0, Ok0, per_omega = values["Om0"], background["Ok0"], (100 / background["H0"]) ** 2
    today, dark_today = _radiation(np.zeros(1)) * per_omega, 1 - Om0 - Ok0
    share = today / np.maximum(dark_today, _LEAST_DARK_ENERGY)
    # E² gains radiation(z) - today - share (dark(z) - dark_today), which is zero at z = 0, with
    # dark(z) = E² - Om0 (1 + z)³ - Ok0 (1 + z)².
    densities = np.array([per_omega, share * Om0, share * Ok0, share * dark_today - today])

    def rate(z: Array) -> Array:
        added = np.column_stack([_radiation(z), (1 + z) ** 3, (1 + z) ** 2, z**0]) @ densities
        return np.sqrt((1 - share[:, None]) * background.rate(z) ** 2 + added.T)

    return replace(background, values=values, rate=rate)


def effective_curvature(background: Background) -> Array:
    """The ω_k that would add as much to H² at recombination as curvature and dark energy do."""
    z, h = np.array([RECOMBINATION]), background["H0"] / 100
    others = h**2 * (background.E(z)[:, 0] ** 2 - background["Om0"] * (1 + z) ** 3)
    return (others - _radiation(z)) / (1 + z) ** 2


def baryons_and_cold_matter(background: Background) -> Array:
    """ω_bc, which is NaN where it would be less than the baryons' own density."""
    density = background["Om0"] * (background["H0"] / 100) ** 2 - _MASSIVE_NEUTRINO
    return np.where(density > background["ombh2"], density, np.nan)


def sound_horizon(background: Background) -> Array:
    """r_d in Mpc, from Eq. 2 of the DESI Collaboration (2025, arXiv:2503.14738)."""
    baryons, matter = background["ombh2"] / 0.02236, baryons_and_cold_matter(background) / 0.1432
    return 147.05 * baryons**-0.13 * matter**-0.23 * (_EFFECTIVE_NEUTRINOS / 3.04) ** -0.1
