"""Priors on one parameter."""

from __future__ import annotations

import math
from dataclasses import dataclass

from scipy.special import ndtr

from analysis.arrays import Array
from analysis.errors import InputError


@dataclass(frozen=True)
class Uniform:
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

    @property
    def gaussian(self) -> tuple[float, float, float]:
        """Log height, centre and precision of the density as a Gaussian inside `bounds`."""
        return -math.log(self.high - self.low), 0.0, 0.0

    def from_normal(self, deviate: Array) -> Array:
        """Map standard normal deviates to draws from this prior."""
        return self.low + (self.high - self.low) * ndtr(deviate)


@dataclass(frozen=True)
class Normal:
    """A Gaussian with this `mean` and standard deviation `sd`."""

    mean: float
    sd: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.mean) and 0 < self.sd < math.inf):
            raise InputError(f"a normal prior needs a finite mean and a width above 0, not {self}")

    def __str__(self) -> str:
        return f"normal:{self.mean:.10g},{self.sd:.10g}"

    @property
    def bounds(self) -> tuple[float, float]:
        # Wide enough for precise data that contradict the prior to outweigh it.
        return self.mean - 200 * self.sd, self.mean + 200 * self.sd

    @property
    def gaussian(self) -> tuple[float, float, float]:
        """Log height, centre and precision of the density."""
        return -math.log(self.sd * math.sqrt(2 * math.pi)), self.mean, self.sd**-2

    def from_normal(self, deviate: Array) -> Array:
        """Map standard normal deviates to draws from this prior."""
        return self.mean + self.sd * deviate


Prior = Uniform | Normal
_FAMILIES: dict[str, type[Prior]] = {"uniform": Uniform, "normal": Normal}


def parse_prior(text: str) -> Prior:
    """Read `uniform:LOW,HIGH` or `normal:MEAN,SD`."""
    kind, _, numbers = text.strip().lower().partition(":")
    try:
        family = _FAMILIES[kind]
        first, second = map(float, numbers.split(","))
    except (KeyError, ValueError):
        raise InputError(
            f"cannot read the prior {text!r}: write uniform:LOW,HIGH or normal:MEAN,SD"
        ) from None
    return family(first, second)
