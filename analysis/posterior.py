"""What estimators return: a posterior for one table, and estimates for a batch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from analysis.arrays import Array
from analysis.support.text import TextTable

MEDIAN = (0.5,)
LEVELS = (0.025, 0.16, 0.5, 0.84, 0.975)

Diagnostics = Mapping[str, float | bool]


class Measured(NamedTuple):
    """A value and its standard error; a format applies to both."""

    value: float
    error: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ± {self.error:{spec.lstrip('+')}}".replace("-", "−")

    def minus(self, other: Measured) -> Measured:
        """The difference of independent measurements."""
        return Measured(self.value - other.value, float(np.hypot(self.error, other.error)))


@dataclass(frozen=True)
class Summary:
    """One parameter's marginal posterior; `q025` to `q975` are its quantiles at `LEVELS`."""

    q025: float
    q16: float
    median: float
    q84: float
    q975: float
    mean: float
    sd: float

    @classmethod
    def of(cls, quantiles: Array, mean: ArrayLike, sd: ArrayLike) -> Summary:
        return cls(*np.append(quantiles, [mean, sd]).tolist())

    @classmethod
    def of_samples(cls, samples: Array) -> Summary:
        return cls.of(np.quantile(samples, LEVELS), samples.mean(), samples.std())

    @property
    def error(self) -> float:
        """Half the 16-84% range."""
        return (self.q84 - self.q16) / 2

    @property
    def measured(self) -> Measured:
        """The median with `error`."""
        return Measured(self.median, self.error)

    @property
    def decimals(self) -> int:
        """Enough decimal places to show the error."""
        return max(2, 1 - int(np.floor(np.log10(self.sd)))) if self.sd > 0 else 2

    def __str__(self) -> str:
        places, above, below = self.decimals, self.q84 - self.median, self.median - self.q16
        return f"{self.median:.{places}f} +{above:.{places}f} −{below:.{places}f}"


class Band(NamedTuple):
    """Pointwise quantiles of a curve."""

    q025: Array
    q16: Array
    median: Array
    q84: Array
    q975: Array


class Reconstruction(NamedTuple):
    """Bands at `z` of H, of its slope dH/dz and of the deceleration q = (1 + z) H′ / H - 1."""

    z: Array
    H: Band
    slope: Band
    q: Band


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """One method's answer for one table.

    Attributes:
        method: The estimator's name.
        assumptions: Its model and priors, in words.
        parameters: A summary of each parameter, H0 first.
        samples: Equally weighted draws, shape (draws, parameters).
        diagnostics: The method's checks of itself and of the fit.
        curves: Maps z to pointwise draws of H and dH/dz, each of shape (draws, len(z)).
        warnings: Reasons to distrust the result.
        bounds: The hard limits of each parameter's prior, where it has them.
    """

    method: str
    assumptions: str
    parameters: Mapping[str, Summary]
    samples: Array
    diagnostics: Diagnostics
    curves: Callable[[Array], tuple[Array, Array]]
    warnings: tuple[str, ...] = ()
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def H0(self) -> Summary:
        return self.parameters["H0"]

    def reconstruct(self, z: ArrayLike) -> Reconstruction:
        """H(z), H′(z) and q(z) with their 68% and 95% bands."""
        redshifts = np.atleast_1d(np.asarray(z, dtype=float))
        H, slope = self.curves(redshifts)
        draws = (H, slope, (1 + redshifts) * slope / H - 1)
        return Reconstruction(redshifts, *(Band(*np.nanquantile(d, LEVELS, axis=0)) for d in draws))

    def __repr__(self) -> str:
        return f"{self.method}: H0 = {self.H0} km/s/Mpc ({self.assumptions})"

    def _repr_html_(self) -> str:
        rows = [(name, str(summary)) for name, summary in self.parameters.items()]
        notes = (self.assumptions, *self.warnings)
        return TextTable(("Parameter", f"{self.method}: median and 68%"), rows, notes=notes).html()


@dataclass(frozen=True, eq=False)
class Estimates:
    """H0 for each table of a batch.

    Attributes:
        levels: The probabilities at which quantiles were taken.
        quantiles: Shape (tables, levels).
        sd: Posterior standard deviations, shape (tables,).
        converged: Whether the method passed its own check, shape (tables,).
    """

    levels: tuple[float, ...]
    quantiles: Array
    sd: Array
    converged: Array

    @classmethod
    def of(cls, levels: tuple[float, ...], quantiles: Array, sd: Array) -> Estimates:
        """Estimates from a method that cannot fail to converge."""
        return cls(levels, quantiles, sd, np.ones(len(sd), bool))

    @classmethod
    def join(cls, parts: Sequence[Estimates]) -> Estimates:
        columns = zip(*(part.arrays.values() for part in parts), strict=True)
        return cls(parts[0].levels, *map(np.concatenate, columns))

    @property
    def arrays(self) -> dict[str, Array]:
        return {"quantiles": self.quantiles, "sd": self.sd, "converged": self.converged}

    def __len__(self) -> int:
        return len(self.sd)

    def __getitem__(self, tables: slice | Array) -> Estimates:
        return Estimates(self.levels, *(values[tables] for values in self.arrays.values()))

    def quantile(self, level: float) -> Array:
        return self.quantiles[:, self.levels.index(level)]

    @property
    def median(self) -> Array:
        return self.quantile(0.5)

    @property
    def error(self) -> Array:
        """Half the 16-84% range."""
        return (self.quantile(0.84) - self.quantile(0.16)) / 2

    def rms_difference(self, yardstick: Estimates) -> tuple[float, float]:
        """The rms error of the medians, and the rms fractional error of the 68% widths."""
        errors = np.array([self.median - yardstick.median, self.error / yardstick.error - 1])
        median, width = np.sqrt((errors**2).mean(axis=1)).tolist()
        return median, width
