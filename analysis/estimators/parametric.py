"""What the estimators that assume a cosmological model have in common."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtrc

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.estimators.base import Estimator
from analysis.likelihood.linear import Likelihood
from analysis.models.model import DEFAULT_H0_PRIOR, FLAT_LCDM, Model
from analysis.models.priors import Uniform
from analysis.posterior import Diagnostics, Posterior, Summary
from analysis.tables.table import Table


@dataclass(frozen=True)
class Parametric(Estimator):
    """An estimator of the posterior of `model`, whose random numbers come from `seed`."""

    model: Model = FLAT_LCDM
    seed: int = 0

    @property
    def assumptions(self) -> str:
        return str(self.model)

    def _posterior(
        self,
        table: Table,
        likelihood: Likelihood,
        samples: Array,
        diagnostics: Diagnostics,
        *,
        summaries: Mapping[str, Summary] | None = None,
        warnings: tuple[str, ...] = (),
    ) -> Posterior:
        """Assemble a result from shuffled `samples`, which also give the default `summaries`."""
        model = self.model
        if summaries is None:
            summaries = dict(zip(model.parameters, map(Summary.of_samples, samples.T), strict=True))
        if "H0" not in model.priors:
            warnings += _check_default_edges(summaries["H0"], table.name)
        goodness = _goodness_of_fit(likelihood, samples)
        if goodness["dof"] > 0 and chdtrc(goodness["dof"], goodness["chi2"]) < 1e-4:
            misfit = "χ² = {chi2:.1f} for {dof} degrees of freedom".format(**goodness)
            warnings += (
                f"{misfit}: the model or its priors do not fit, or the errors are too small",
            )
        return Posterior(
            self.name,
            self.assumptions,
            summaries,
            samples,
            {**goodness, **diagnostics},
            partial(_curves, model, samples[:4096]),
            warnings,
            {name: p.bounds for name, p in model.parameters.items() if isinstance(p, Uniform)},
        )


def _goodness_of_fit(likelihood: Likelihood, samples: Array) -> dict[str, float]:
    """The lowest χ² within the priors' limits, and AIC and BIC with χ² for -2 ln L."""
    rows, fitted = likelihood.batch.rows, samples.shape[1]
    simplex = samples[np.argsort(likelihood.chi2(samples[:64]))[: fitted + 1]]
    best = minimize(
        lambda point: likelihood.chi2(point[None])[0],
        simplex[0],
        method="Nelder-Mead",
        bounds=likelihood.model.limits.T,
        options={"initial_simplex": simplex, "xatol": 1e-3, "fatol": 1e-5},
    )
    chi2 = max(0.0, float(best.fun))
    return {
        "chi2": chi2,
        "dof": rows - fitted,
        "AIC": chi2 + 2 * fitted,
        "BIC": chi2 + fitted * float(np.log(rows)),
    }


def _check_default_edges(H0: Summary, table_name: str) -> tuple[str, ...]:
    """Refuse a posterior that a limit which the user never chose has shaped."""
    low, high = DEFAULT_H0_PRIOR.bounds
    gap, edge = min((H0.q025 - low, low), (high - H0.q975, high))
    # The density of the outermost 2.5%, relative to that of the central 68%.
    crowding = (0.025 / 0.68) * (H0.q84 - H0.q16) / gap if gap > 0 else 1.0
    remedy = "set a wider prior, such as H0=uniform:10,200"
    if crowding > 0.5:
        raise InputError(
            f"{table_name}: the posterior piles up against the edge of the default prior at "
            f"H0 = {edge:g}, so it is not a measurement. Check that H is in km/s/Mpc, or {remedy}"
        )
    if crowding > 0.15:
        return (f"the default prior cuts the posterior's tail at H0 = {edge:g}; {remedy}",)
    return ()


def _curves(model: Model, samples: Array, z: Array) -> tuple[Array, Array]:
    step = 1e-6
    H = model.H(z, samples)
    return H, (model.H(z + step, samples) - H) / step
