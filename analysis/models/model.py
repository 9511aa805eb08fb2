"""A cosmological model, written once as E(z) = H(z) / H0."""

from __future__ import annotations

import inspect
import re
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError, choose
from analysis.models.calling import Caller
from analysis.models.priors import JointPrior, Prior, PriorLike, Uniform, as_prior

DEFAULT_H0_PRIOR = Uniform(40, 100)
MAX_PARAMETERS = 10  # besides H0

_PRIOR_DRAWS = 128
_TRIALS = 8  # of those draws, on which a new model is checked
_LARGEST_RATE = 1e50  # its square must not overflow
_SUGGESTS_CURVATURE = re.compile(r"o(?:m|mega)?_?(?:k|de|l|lambda)_?0?", re.I)


@dataclass(frozen=True, eq=False)
class Model:
    """H(z) = H0 E(z; parameters), with independent priors.

    Attributes:
        name: What to call the model in output.
        expansion: E as a function of z and, by keyword, the parameters; it gets `H0` too if it
            names it. It may be written for arrays, for one set of parameters or for one
            redshift. It equals 1 at z = 0, and may be NaN where no universe exists.
        priors: For each parameter, and for `H0` to replace its default: a distribution, a
            description such as `"normal:0.315,0.007"`, or a number that fixes it.
        labels: LaTeX for the parameters' names, without dollar signs.
        curvature: Ωk, for distances: a parameter's name, a number, or a function of the same
            keywords as `expansion`. By default it is the parameter `Ok0`, or else zero.
        holds_to: The highest redshift at which E(z) may be asked for, if that is beyond the
            data's. With `math.inf`, fits give the age of the universe.
    """

    name: str
    expansion: Callable[..., Any]
    priors: Mapping[str, PriorLike] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    curvature: str | float | Callable[..., Any] | None = field(default=None, kw_only=True)
    holds_to: float = field(default=0.0, kw_only=True)
    _compared_at: Array | None = field(default=None, kw_only=True, repr=False)
    _stand_in: Callable[[Array, Array], Array] | None = field(
        default=None, kw_only=True, repr=False
    )

    def __post_init__(self) -> None:
        if "H0" in self.fixed:
            raise InputError("H0 is what is measured, so it cannot be fixed; give it a prior")
        if len(self.shape_names) > MAX_PARAMETERS:
            raise InputError(
                f"{self.name}: a model has at most {MAX_PARAMETERS} parameters besides H0"
            )
        for name in [*self.labels, *([self.curvature] if isinstance(self.curvature, str) else [])]:
            choose(self._parsed, name, f"parameter of {self.name}")
        today = self.E(np.zeros(1), self.prior_draws[:_TRIALS])
        if np.isnan(today).all():
            today = self.E(np.zeros(1), self.prior_draws)
        if np.isnan(today).all() or np.nanmax(np.abs(today - 1)) > 1e-3:
            raise InputError(f"{self.name}: E(z) = H(z) / H0 must equal 1 at z = 0")

    def __str__(self) -> str:
        return f"{self.name} with " + ", ".join(f"{k}={v}" for k, v in self._parsed.items())

    @cached_property
    def _parsed(self) -> dict[str, Prior | float]:
        return {"H0": DEFAULT_H0_PRIOR} | {k: as_prior(v) for k, v in self.priors.items()}

    @cached_property
    def parameters(self) -> JointPrior:
        """The prior of each free parameter, with H0 first. Points hold them in this order."""
        return JointPrior({k: v for k, v in self._parsed.items() if isinstance(v, Prior)})

    @cached_property
    def fixed(self) -> dict[str, float]:
        return {k: v for k, v in self._parsed.items() if not isinstance(v, Prior)}

    @cached_property
    def shape_priors(self) -> JointPrior:
        """Of the free parameters besides H0."""
        return JointPrior(list(self.parameters.items())[1:])

    @property
    def shape_names(self) -> list[str]:
        return list(self.shape_priors)

    @cached_property
    def uses_H0(self) -> bool:
        """Whether E depends on H0, so that H is not simply proportional to it."""
        return "H0" in inspect.signature(self.expansion).parameters

    @property
    def is_slow(self) -> bool:
        """Whether E takes only one set of parameters at a time."""
        return self._stand_in is None and self._caller.takes != "arrays"

    @cached_property
    def prior_draws(self) -> Array:
        """A fixed sample of the prior, with which to examine the model."""
        deviates = np.random.default_rng(0).standard_normal((_PRIOR_DRAWS, len(self.parameters)))
        return self.parameters.from_normal(deviates)

    @cached_property
    def _caller(self) -> Caller:
        return Caller.of(self.name, self.expansion, self._keywords(self.prior_draws[:_TRIALS]))

    def with_priors(self, priors: Mapping[str, PriorLike]) -> Model:
        """The same model with some priors replaced."""
        for name in priors:
            choose(self._parsed, name, f"parameter of {self.name}")
        return replace(self, priors={**self.priors, **priors}, _stand_in=None) if priors else self

    def known_at(self, z: Array) -> Model:
        """The same model, which the cache recognises by its values at these redshifts."""
        return self if self.holds_to == np.inf else replace(self, _compared_at=np.unique(z))

    @cached_property
    def cache_key(self) -> object:
        # A function is known by its values, which follow edits to its code and its globals.
        z = np.geomspace(0.01, 1100, 400) if self.holds_to == np.inf else self._compared_at
        if z is None:
            return uuid.uuid4().hex
        points = self.prior_draws
        return str(self), points, self.E(z, points), self._curvature(points)

    def _keywords(self, points: Array) -> dict[str, Array]:
        values = {name: points[..., i, None] for i, name in enumerate(self.parameters)}
        values |= {name: np.full_like(values["H0"], value) for name, value in self.fixed.items()}
        return values if self.uses_H0 else {k: v for k, v in values.items() if k != "H0"}

    def E(self, z: Array, points: Array) -> Array:
        """E at `z` (..., rows) for `points` (..., parameters); NaN where no universe exists."""
        if self._stand_in is not None:
            return self._stand_in(z, points)
        rate = self._caller(z, self._keywords(points)) * np.ones_like(points[..., :1])
        rate[(rate <= 0) | (rate > _LARGEST_RATE)] = np.nan
        return rate

    def H(self, z: Array, points: Array) -> Array:
        """H at `z` (..., rows) for `points` (..., parameters)."""
        return points[..., :1] * self.E(z, points)

    def Ok0(self, points: Array) -> Array:
        """The curvature that distances need, shape (...)."""
        suspects = [name for name in self.priors if _SUGGESTS_CURVATURE.fullmatch(name)]
        if self.curvature is None and suspects and "Ok0" not in suspects:
            raise InputError(
                f"{self.name}: distances depend on curvature, which {suspects[0]} suggests. Give "
                "the Model a `curvature`: the parameter that is Ωk, a function, or 0"
            )
        return self._curvature(points)

    def _curvature(self, points: Array) -> Array:
        values, given = self._keywords(points), self.curvature
        if callable(given):
            at_once = self._caller.takes == "arrays"
            found = given(**values) if at_once else np.vectorize(given)(**values)
        else:
            found = values[given] if isinstance(given, str) else given
            found = values.get("Ok0", 0.0) if given is None else found
        return (found + np.zeros_like(points[..., :1]))[..., 0]
