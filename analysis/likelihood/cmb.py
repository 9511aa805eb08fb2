"""The cosmic microwave background, compressed to three numbers that ignore the late universe.

They are the angle θ* = r* / D_M(z*) of the sound horizon at recombination, and the densities ω_b
and ω_bc. The values are those that the DESI Collaboration (2025, arXiv:2503.14738, Appendix A)
took from the Planck analysis of Lemos and Lewis (2023, arXiv:2302.12911).
"""

import numpy as np

from analysis.arrays import Array
from analysis.likelihood.dataset import DataSet
from analysis.models.background import Background
from analysis.models.early_universe import (
    BARYONS,
    RECOMBINATION,
    baryons_and_cold_matter,
    effective_curvature,
    sound_horizon,
)

MEAN = np.array([0.010410274, 0.02223, 0.14208])
_COVARIANCE = 1e-9 * np.array(
    [
        [0.0066209942, 0.124442058, -1.19287532],
        [0.124442058, 21.3441666, -94.0008323],
        [-1.19287532, -94.0008323, 1488.41714],
    ]
)
# ln z* and ln(r* / Mpc) in terms of `fitted_terms`, which data/fit_recombination.py fits to
# CAMB. The usual formula for z*, of Hu and Sugiyama, would put θ* off by five standard deviations.
_RECOMBINATION_FIT = np.array(
    [
        [6.99399772, -0.02773518, 0.01143006, 0.01167569, -0.00903875, 0.00292711, 9.283e-05],
        [4.97389312, -0.07766036, -0.25400745, -0.04354092, 0.00993466, -0.0471536, -0.00091707],
    ]
)


def fitted_terms(baryons: Array, matter: Array, curvature: Array) -> Array:
    """1, x, y, their products and ω_k, where x and y are the logarithms of densities over `MEAN`.

    Curvature is a ten-thousandth of the density at recombination, which θ* can just notice. Dark
    energy matters there only if its w was near -1/3 or above, and it then acts much as curvature.
    """
    x, y = np.log(baryons / MEAN[1]), np.log(matter / MEAN[2])
    return np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y, curvature])


class CMB(DataSet):
    """A Gaussian in θ*, ω_b and ω_bc."""

    parameters = {"ombh2": BARYONS}
    derived = {"rd": sound_horizon}
    includes = frozenset(["Planck"])
    needs_early_universe = True

    def __init__(self, name: str = "cmb") -> None:
        note = "The CMB is compressed to θ*, ω_b and ω_bc, which say less than its full spectra."
        references = ("desi2025", "lemos2023")
        super().__init__(name, MEAN, _COVARIANCE, notes=(note,), references=references)

    def predict(self, background: Background) -> Array:
        baryons, matter = background["ombh2"], baryons_and_cold_matter(background)
        terms = fitted_terms(baryons, matter, effective_curvature(background))
        z_star, r_star = np.exp(_RECOMBINATION_FIT @ terms.T)
        # Each draw has its own z*, which is so near the fixed redshift that one step will do.
        step = background.D_H(RECOMBINATION)[:, 0] * (z_star - RECOMBINATION)
        distance = background.D_M(RECOMBINATION)[:, 0] + step
        return np.column_stack([r_star / distance, baryons, matter])
