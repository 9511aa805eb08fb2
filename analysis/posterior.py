"""What an estimator returns for one set of data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.models import derived
from analysis.models.background import Background
from analysis.models.model import Model
from analysis.models.priors import Prior
from analysis.support.text import TextTable, cell

MEDIAN = (0.5,)
LEVELS = (0.025, 0.16, 0.5, 0.84, 0.975)
# Enough quantiles to trace a density out to 2.6σ.
DENSITY_LEVELS = (0.005, 0.025, 0.07, 0.16, 0.31, 0.5, 0.69, 0.84, 0.93, 0.975, 0.995)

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
    """One parameter's marginal posterior; `q025` to `q975` are its 2.5% to 97.5% quantiles."""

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
        return str(cell(self))


class Band(NamedTuple):
    """Pointwise quantiles of a curve."""

    q025: Array
    q16: Array
    median: Array
    q84: Array
    q975: Array

    @classmethod
    def of_draws(cls, draws: Array) -> Band:
        quantile = np.nanquantile if np.isnan(draws).any() else np.quantile
        # NumPy sorts several times faster than it selects five quantiles from unsorted draws.
        return cls(*quantile(np.sort(draws, axis=0), LEVELS, axis=0))


class Curves(NamedTuple):
    """Draws of H and of dH/dz, shape (draws, redshifts). Each row is one function."""

    H: Array
    slope: Array


class Reconstruction(NamedTuple):
    """Bands at `z` of H, of its slope dH/dz and of the deceleration q = (1 + z) H′ / H - 1."""

    z: Array
    H: Band
    slope: Band
    q: Band


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """One method's answer for one set of data.

    Attributes:
        method: The estimator's name.
        assumptions: Its model and priors, in words.
        parameters: A summary of each parameter, with H0 first if the data measure it.
        samples: Equally weighted draws, shape (draws, parameters). A chain keeps its order.
        diagnostics: The method's checks of itself and of the fit. χ², AIC and BIC are taken at
            `best_fit`, and count each prior that is a measurement as one more data point.
        curves: Maps z to draws of H and of dH/dz, each of shape (draws, len(z)). Each row is one
            whole function, which belongs to the same row of `samples`.
        warnings: Reasons to distrust the result.
        bounds: The hard limits of each parameter's prior, where it has them.
        log_posterior: For each sample, up to a constant.
        best_fit: The parameters with the highest likelihood times priors. A uniform or
            log-uniform prior only sets limits.
        probe_chi2: Each data set's part of χ².
        prior_chi2: The part of each prior that is a measurement.
        priors: The prior of each free parameter.
        cut_limits: A wider prior for each parameter whose default limits cut its posterior.
        computed: For each sample, quantities that the data sets or the model give: `hrd`, which
            is h r_d in Mpc; `rd`, where it follows from the densities; and `Ok0`.
        background: H(z) and distances for about a thousand of the samples. Where H0 is not
            measured, they are for a nominal H0, and only their ratios have a meaning.
        best_background: The same for the best fit.
        relies_on: The other methods, or the emulator, on which this answer depends.
        at_prior: The parameters that the data leave much as their priors had them.
        labels: LaTeX for the parameters, where the model gives it.
        model: The cosmological model, if the method has one.
        z_max: Where the data end.
    """

    method: str
    assumptions: str
    parameters: Mapping[str, Summary]
    samples: Array
    diagnostics: Diagnostics
    curves: Callable[[Array], tuple[Array, Array]]
    warnings: tuple[str, ...] = ()
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    _: KW_ONLY
    log_posterior: Array | None = None
    best_fit: Mapping[str, float] = field(default_factory=dict)
    probe_chi2: Mapping[str, float] = field(default_factory=dict)
    prior_chi2: Mapping[str, float] = field(default_factory=dict)
    priors: Mapping[str, Prior] = field(default_factory=dict)
    cut_limits: Mapping[str, Prior] = field(default_factory=dict)
    computed: Mapping[str, Array] = field(default_factory=dict)
    background: Background | None = None
    best_background: Background | None = None
    relies_on: frozenset[str] = frozenset()
    at_prior: tuple[str, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    model: Model | None = None
    z_max: float = 2.0

    @property
    def measures_H0(self) -> bool:
        """Whether anything in the fit sets the scale."""
        return "H0" in self.parameters

    def _require_scale(self, what: str) -> None:
        if not self.measures_H0:
            raise InputError(
                f"{what} is not measured, because nothing in this fit sets the scale; add "
                "chronometers, bbn, cmb or sh0es, or a prior on rd or M"
            )

    @property
    def H0(self) -> Summary:
        self._require_scale("H0")
        return self.parameters["H0"]

    @property
    def draws(self) -> dict[str, Array]:
        """The columns of `samples` by name, with any fixed parameter repeated."""
        fixed = self.model.fixed if self.model else {}
        columns = dict(zip(self.parameters, self.samples.T, strict=True))
        return columns | {name: np.full(len(self.samples), x) for name, x in fixed.items()}

    @cached_property
    def derived_samples(self) -> dict[str, Array]:
        """The values of `derived` for each sample; NaN where it has none."""
        holds_to = self.model.holds_to if self.model else None
        found = derived.quantities(self.curves, self.z_max, holds_to)
        return {
            **self.computed,
            **{k: x for k, x in found.items() if self.measures_H0 or k != "age"},
        }

    @cached_property
    def derived(self) -> dict[str, Summary]:
        """Those of `computed`, the deceleration `q0`, the transition redshift `z_t` and the `age`.

        Each is summarised over the draws that have one, and left out if none has.
        """
        finite = {name: x[np.isfinite(x)] for name, x in self.derived_samples.items()}
        return {name: Summary.of_samples(x) for name, x in finite.items() if len(x)}

    @property
    def transition_probability(self) -> float:
        """The share of draws that turn from deceleration to acceleration."""
        return self.share_with("z_t")

    def share_with(self, name: str) -> float:
        """The share of draws that have this derived quantity."""
        return float(np.isfinite(self.derived_samples[name]).mean())

    def derive(self, function: Callable[..., Array]) -> Summary:
        """Any function of the draws, such as `lambda H0, Om0: Om0 * (H0 / 100) ** 2`.

        Its arguments may name parameters, derived quantities and `H`, a function of z.
        """

        def H(z: ArrayLike) -> Array:
            self._require_scale("H(z)")
            return self.curves(_redshifts(z))[0].reshape(-1, *np.shape(z))

        known = {"H": H, **self.derived_samples, **self.draws}
        values = derived.apply(function, known, len(self.samples))
        return Summary.of_samples(values[np.isfinite(values)])

    def band(self, name: str, z: ArrayLike, *, Om0: float | None = None) -> Band:
        """Quantiles at `z` of `H`, `slope`, `q`, `Om`, `w` or `w_total`.

        Dark energy's `w` needs the matter density: the model's `Om0`, unless one is given.
        """
        if name in ("H", "slope"):
            self._require_scale("H(z)")
        known = {**self.draws, **self.computed}
        matter, curved = known.get("Om0") if Om0 is None else Om0, known.get("Ok0", 0.0)
        return Band.of_draws(
            derived.history(name, self.curves, _redshifts(z), Om0=matter, Ok0=curved)
        )

    def reconstruct(self, z: ArrayLike) -> Reconstruction:
        """H(z), H′(z) and q(z) with their 68% and 95% bands."""
        self._require_scale("H(z)")
        redshifts = _redshifts(z)
        H, slope = self.curves(redshifts)
        draws = (H, slope, derived.deceleration(redshifts, H, slope))
        return Reconstruction(redshifts, *map(Band.of_draws, draws))

    def __repr__(self) -> str:
        answer = f"H0 = {self.H0} km/s/Mpc" if self.measures_H0 else "H0 is not measured"
        return f"{self.method}: {answer} ({self.assumptions})"

    def _repr_html_(self) -> str:
        header = ("Parameter", f"{self.method}: median and 68%")
        notes = (self.assumptions, *self.warnings)
        return TextTable(header, list(self.parameters.items()), notes=notes).html()


def _redshifts(z: ArrayLike) -> Array:
    return np.asarray(z, dtype=float).ravel()
