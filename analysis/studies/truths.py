"""The curves that mock tables are drawn around, each fitted to the real data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from analysis.arrays import Array
from analysis.errors import OutOfReach
from analysis.estimators.exact.estimator import Exact
from analysis.likelihood.joint import Data, Likelihood
from analysis.likelihood.target import Target
from analysis.models.builtin import CPL, FLAT_LCDM
from analysis.models.model import Model
from analysis.models.priors import Uniform
from analysis.posterior import Posterior
from analysis.studies.runner import fit_one
from analysis.tables.table import Table

_GRID_POINTS = 300  # straight lines between them miss a GP's curve by about 0.001 km/s/Mpc
EVOLVING = replace(CPL.with_priors({"w0": -0.7, "wa": -1.0}), name="w0 = -0.7, wa = -1")


@dataclass(frozen=True)
class Truth:
    """A true H(z).

    Attributes:
        name: What to call it in output.
        curve: H at an array of redshifts.
        scattered: The paper's variant, which redraws the curve within its error at every point.
        Ok0: The curvature, for the distances of simulated BAO and supernovae.
        parameters: The true values of any parameters that a probe asks for. `bbn` and `cmb` need
            `Om0`, and a curve that includes radiation.
    """

    name: str
    curve: Callable[[Array], Array]
    scattered: Callable[[Array, np.random.Generator], Array] | None = None
    Ok0: float = field(default=0.0, kw_only=True)
    parameters: Mapping[str, float] = field(default_factory=dict, kw_only=True)

    @property
    def H0(self) -> float:
        return float(self.curve(np.zeros(1))[0])


def model_truth(data: Data, model: Model = FLAT_LCDM) -> Truth:
    """The model at its posterior medians."""
    # Whether the table suits a method's prior on H0 is for that method to say.
    model = model.with_priors({"H0": model.priors.get("H0", Uniform(1, 1000))})
    target, fitted = Target(model, Likelihood.of(data)), fit_one(Exact(model), data).parameters
    medians = np.array([[summary.median for summary in fitted.values()]])
    median, error = np.array([fitted[name].measured for name in model.parameters]).T
    background = target.background(medians)

    def scattered(z: Array, rng: np.random.Generator) -> Array:
        points = rng.normal(median, error, (*z.shape, len(median))).clip(*model.parameters.bounds)
        return model.H(z[..., None], points)[..., 0]

    return Truth(
        model.name,
        lambda z: background.H(z).reshape(np.shape(z)),
        scattered,
        Ok0=background["Ok0"].item(),
        parameters={name: values.item() for name, values in background.values.items()},
    )


def gp_truth(data: Data) -> Truth:
    """The mean of the best-fit GP, or else of the marginalised one, which also takes probes.

    The paper's variant first adds the best fit's H0 to the table and refits.
    """
    from analysis.estimators.gp.estimator import GP

    likelihood = Likelihood.of(data)
    table = likelihood.chronometers
    grid = np.linspace(0, 1.5 * likelihood.z_max + 0.5, _GRID_POINTS)
    try:
        is_best_fit, fitted = True, fit_one(GP(marginalise=False), likelihood)
    except OutOfReach:
        is_best_fit, fitted = False, fit_one(GP(), likelihood)
    name = "the best-fit GP" if is_best_fit else "the marginalised GP"
    mean = fitted.curves(grid)[0].mean(axis=0)

    def scattered(z: Array, rng: np.random.Generator) -> Array:
        H = (anchored_gp(table) if is_best_fit else fitted).curves(grid)[0]
        return rng.normal(np.interp(z, grid, H.mean(axis=0)), np.interp(z, grid, H.std(axis=0)))

    return Truth(name, lambda z: np.interp(z, grid, mean), scattered)


def anchored_gp(table: Table) -> Posterior:
    """The best-fit GP of the table with its own H0 as one more point, at z = 0."""
    from analysis.estimators.gp.estimator import GP

    gp = GP(marginalise=False)
    H0 = fit_one(gp, table).H0
    return fit_one(gp, table.add(0.0, H0.mean, H0.sd))


TRUTHS: dict[str, Callable[[Data], Truth]] = {
    "lcdm": model_truth,
    "gp": gp_truth,
    "evolving": partial(model_truth, model=EVOLVING),
}
