"""Cosmological models, each written once as E(z) = H(z) / H0."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError, choose
from analysis.models.priors import Prior, Uniform, parse_prior

DEFAULT_H0_PRIOR = Uniform(40, 100)


@dataclass(frozen=True, eq=False)
class Model:
    """H(z) = H0 E(z; shape), with independent priors.

    Attributes:
        name: What to call the model in output.
        expansion: E as a function of z and, by keyword, the shape parameters. It must
            broadcast over arrays, equal 1 at z = 0 and may be NaN where no universe exists.
        priors: A prior for each shape parameter, and for `H0` to replace its default.
    """

    name: str
    expansion: Callable[..., Array]
    priors: Mapping[str, Prior]

    def __post_init__(self) -> None:
        if not self.shape_names:
            raise InputError(f"{self.name}: a model needs at least one parameter besides H0")
        try:
            today = self._probe[:, 0]
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{self.name}: E(z, {', '.join(self.shape_names)}) must accept arrays: {error}"
            ) from error
        if np.isnan(today).all() or np.nanmax(np.abs(today - 1)) > 1e-3:
            raise InputError(f"{self.name}: E(z) = H(z) / H0 must equal 1 at z = 0")

    def __str__(self) -> str:
        return f"{self.name} with " + ", ".join(f"{k}={v}" for k, v in self.parameters.items())

    @cached_property
    def parameters(self) -> dict[str, Prior]:
        """Every parameter's prior, with H0 first."""
        return {"H0": DEFAULT_H0_PRIOR, **self.priors}

    @cached_property
    def shape_names(self) -> list[str]:
        return list(self.parameters)[1:]

    @cached_property
    def prior_draws(self) -> Array:
        """A fixed sample of the prior, with which to examine the model."""
        deviates = np.random.default_rng(0).standard_normal((128, len(self.parameters)))
        return self.from_normal(deviates)

    @cached_property
    def _probe(self) -> Array:
        return self.E(np.append(0, np.geomspace(0.01, 1100, 100)), self.prior_draws[:, 1:])

    @cached_property
    def _prior_terms(self) -> Array:
        return np.array([prior.gaussian + prior.bounds for prior in self.parameters.values()]).T

    @property
    def limits(self) -> Array:
        """The lowest and the highest value of each parameter, shape (2, parameters)."""
        return self._prior_terms[3:]

    def log_prior(self, points: Array) -> Array:
        """For `points` (..., parameters), or for shape parameters alone."""
        height, centre, precision, low, high = self._prior_terms[:, -points.shape[-1] :]
        outside = ((points < low) | (points > high)) @ np.ones(len(low))  # faster than any()
        return np.where(outside, -np.inf, height.sum() - (points - centre) ** 2 @ precision / 2)

    @property
    def cache_key(self) -> object:
        # A function is known by its values, which follow edits to its code and its globals.
        return str(self), self._probe

    def with_priors(self, priors: Mapping[str, Prior | str]) -> Model:
        """The same model with some priors replaced."""
        for name in priors:
            choose(self.parameters, name, f"parameter of {self.name}")
        parsed = {k: parse_prior(v) if isinstance(v, str) else v for k, v in priors.items()}
        return replace(self, priors={**self.priors, **parsed})

    def from_normal(self, deviates: Array) -> Array:
        """Map standard normal deviates, shape (..., parameters), to draws from the prior."""
        priors = self.parameters.values()
        return np.stack([p.from_normal(deviates[..., i]) for i, p in enumerate(priors)], axis=-1)

    def E(self, z: Array, shape: Array) -> Array:
        """E at `z` (..., rows) for `shape` (..., shape parameters); NaN where unphysical."""
        values = {name: shape[..., i, None] for i, name in enumerate(self.shape_names)}
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            rate = self.expansion(z, **values)
        return np.where((rate > 0) & (rate < 1e50), rate, np.nan)

    def H(self, z: Array, points: Array) -> Array:
        """H at `z` (..., rows) for `points` (..., parameters)."""
        return points[..., :1] * self.E(z, points[..., 1:])


def flat_lcdm(z: Array, Om0: Array) -> Array:
    return np.sqrt(1 + Om0 * ((1 + z) ** 3 - 1))


def curved_lcdm(z: Array, Om0: Array, Ode0: Array) -> Array:
    return np.sqrt(Om0 * (1 + z) ** 3 + (1 - Om0 - Ode0) * (1 + z) ** 2 + Ode0)


def flat_cpl(z: Array, Om0: Array, w0: Array | float, wa: Array | float = 0.0) -> Array:
    """Dark energy with w(z) = w0 + wa z / (1 + z); wa = 0 is wCDM."""
    dark_energy = np.exp(3 * (1 + w0 + wa) * np.log1p(z) - 3 * wa * (z / (1 + z)))
    return np.sqrt(Om0 * (1 + z) ** 3 + (1 - Om0) * dark_energy)


_MATTER = {"Om0": Uniform(0, 1)}
FLAT_LCDM = Model("flat-lcdm", flat_lcdm, _MATTER)
LCDM = Model("lcdm", curved_lcdm, {**_MATTER, "Ode0": Uniform(0, 1)})
WCDM = Model("wcdm", flat_cpl, {**_MATTER, "w0": Uniform(-3, 0)})
CPL = Model("cpl", flat_cpl, {**WCDM.priors, "wa": Uniform(-3, 3)})
MODELS = {model.name: model for model in (FLAT_LCDM, LCDM, WCDM, CPL)}
