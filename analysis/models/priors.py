"""Priors: any distribution with a density and quantiles."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np
from scipy.special import ndtr

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.models.truncated import TruncatedNormal

# The furthest that a double can place a probability from 1.
_EXTREME = 2.0**-53


@runtime_checkable
class Distribution(Protocol):
    """What a prior needs. The frozen distributions of `scipy.stats` have it."""

    def logpdf(self, x: Array, /) -> Array: ...

    def ppf(self, probability: Array, /) -> Array: ...


class Prior(ABC):
    """The distribution of one parameter."""

    @abstractmethod
    def logpdf(self, x: Array, /) -> Array:
        """The log density; minus infinity outside `bounds`."""

    @abstractmethod
    def ppf(self, probability: Array, /) -> Array:
        """Quantiles."""

    @property
    @abstractmethod
    def bounds(self) -> tuple[float, float]:
        """The hard limits, which may be infinite."""

    @property
    def gaussian(self) -> tuple[float, float]:
        """The centre and precision of a Gaussian like the density inside `bounds`.

        A precision of 0 says that the prior only sets limits.
        """
        return 0.0, 0.0

    def from_normal(self, deviate: Array) -> Array:
        """Map standard normal deviates to draws from this prior."""
        return self.ppf(ndtr(deviate).clip(_EXTREME, 1 - _EXTREME)).clip(*self.bounds)

    @property
    def coordinate(self) -> Prior:
        """The uniform or normal prior of the variable in which it is best integrated."""
        return self

    def from_coordinate(self, x: Array) -> Array:
        return x


@dataclass(frozen=True)
class Uniform(Prior):
    """Equal density between `low` and `high`."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise InputError(f"a uniform prior needs finite limits, low then high, not {self}")

    def __str__(self) -> str:
        return f"uniform:{self.low:.10g},{self.high:.10g}"

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    def logpdf(self, x: Array, /) -> Array:
        inside = (self.low <= x) & (x <= self.high)
        return np.where(inside, -math.log(self.high - self.low), -np.inf)

    def ppf(self, probability: Array, /) -> Array:
        return self.low + (self.high - self.low) * probability


@dataclass(frozen=True)
class LogUniform(Prior):
    """Equal density in the logarithm between `low` and `high`."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not 0 < self.low < self.high < math.inf:
            raise InputError(f"a log-uniform prior needs limits above 0, low then high, not {self}")

    def __str__(self) -> str:
        return f"loguniform:{self.low:.10g},{self.high:.10g}"

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    def logpdf(self, x: Array, /) -> Array:
        inside = np.clip(x, self.low, self.high)
        return np.where(x == inside, -np.log(inside * math.log(self.high / self.low)), -np.inf)

    def ppf(self, probability: Array, /) -> Array:
        return self.low * (self.high / self.low) ** probability

    @property
    def coordinate(self) -> Prior:
        return Uniform(math.log(self.low), math.log(self.high))

    def from_coordinate(self, x: Array) -> Array:
        return np.exp(x).clip(*self.bounds)


@dataclass(frozen=True)
class Normal(Prior):
    """A Gaussian with this `mean` and standard deviation `sd`, cut at `low` and `high`."""

    mean: float
    sd: float
    low: float = -math.inf
    high: float = math.inf

    def __post_init__(self) -> None:
        if not (math.isfinite(self.mean) and 0 < self.sd < math.inf and self.low < self.high):
            raise InputError(
                f"a normal prior needs a finite mean, a width above 0 and any limits low then "
                f"high, not {self}"
            )

    def __str__(self) -> str:
        limits = f",{self.low:.10g},{self.high:.10g}" if np.isfinite(self.bounds).any() else ""
        return f"normal:{self.mean:.10g},{self.sd:.10g}{limits}"

    @cached_property
    def _cut(self) -> TruncatedNormal:
        mean, sd = np.array([self.mean]), np.array([self.sd])
        return TruncatedNormal(mean, sd, self.bounds, reach=math.inf)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def gaussian(self) -> tuple[float, float]:
        return self.mean, self.sd**-2

    def logpdf(self, x: Array, /) -> Array:
        density = self._cut.logpdf(np.asarray(x)[..., None])[..., 0]
        return np.where((self.low <= x) & (x <= self.high), density, -np.inf)

    def ppf(self, probability: Array, /) -> Array:
        return self._cut.quantile(np.asarray(probability)[..., None])[..., 0]

    def from_normal(self, deviate: Array) -> Array:
        return self._cut.from_normal(np.asarray(deviate)[..., None])[..., 0]


@dataclass(frozen=True)
class Custom(Prior):
    """Any other `distribution`."""

    distribution: Distribution

    def __str__(self) -> str:
        low, median, high = self.ppf(np.array([0.16, 0.5, 0.84]))
        return f"custom:{median:.6g}+{high - median:.3g}-{median - low:.3g}"

    @property
    def cache_key(self) -> object:
        return self.ppf(np.linspace(0, 1, 201))

    @cached_property
    def bounds(self) -> tuple[float, float]:
        low, high = self.ppf(np.array([0.0, 1.0])).tolist()
        return low, high

    @cached_property
    def gaussian(self) -> tuple[float, float]:
        low, median, high = self.from_normal(np.array([-1.0, 0.0, 1.0])).tolist()
        return median, (2 / (high - low)) ** 2

    def reaches(self, value: float) -> bool:
        """Whether its quantiles, which rounding ends at about 8σ, still resolve this `value`."""
        low, high = self.from_normal(np.array([-7.0, 7.0]))
        return bool(low < value < high)

    def logpdf(self, x: Array, /) -> Array:
        return self.distribution.logpdf(x)

    def ppf(self, probability: Array, /) -> Array:
        return self.distribution.ppf(probability)

    @property
    def coordinate(self) -> Prior:
        return Normal(0, 1)

    def from_coordinate(self, x: Array) -> Array:
        return self.from_normal(x)


PriorLike = Distribution | str | float
"""A distribution, its description such as `"normal:0.315,0.007"`, or a number to fix a value."""

_FAMILIES = {
    ("uniform", 2): Uniform,
    ("loguniform", 2): LogUniform,
    ("normal", 2): Normal,
    ("normal", 4): Normal,
}


def as_prior(given: PriorLike) -> Prior | float:
    """The prior, or the value of a fixed parameter."""
    if isinstance(given, Distribution):
        return given if isinstance(given, Prior) else Custom(given)
    kind, _, text = str(given).strip().lower().rpartition(":")
    try:
        numbers = [float(number) for number in text.split(",")]
    except ValueError:
        numbers = []
    if not kind and len(numbers) == 1 and math.isfinite(numbers[0]):
        return numbers[0]
    if (kind, len(numbers)) not in _FAMILIES:
        raise InputError(
            f"cannot read the prior {given!r}: write uniform:LOW,HIGH, loguniform:LOW,HIGH, "
            "normal:MEAN,SD, normal:MEAN,SD,LOW,HIGH, or one number to fix the parameter"
        )
    return _FAMILIES[kind, len(numbers)](*numbers)


class JointPrior(dict[str, Prior]):
    """Independent priors by name. A point's last axis holds the parameters in this order."""

    @property
    def bounds(self) -> Array:
        """The lowest and the highest value of each parameter, shape (2, parameters)."""
        return np.array([prior.bounds for prior in self.values()]).reshape(-1, 2).T

    @cached_property
    def coordinates(self) -> JointPrior:
        return JointPrior({name: prior.coordinate for name, prior in self.items()})

    def from_coordinates(self, points: Array) -> Array:
        values = np.empty_like(points)
        for i, prior in enumerate(self.values()):
            values[..., i] = prior.from_coordinate(points[..., i])
        return values

    def logpdf(self, points: Array) -> Array:
        terms = (prior.logpdf(points[..., i]) for i, prior in enumerate(self.values()))
        return sum(terms, np.zeros(points.shape[:-1]))

    def from_normal(self, deviates: Array) -> Array:
        """Map standard normal deviates to draws from the prior."""
        columns = [prior.from_normal(deviates[..., i]) for i, prior in enumerate(self.values())]
        return np.stack(columns, axis=-1)
