"""The likelihood as a sum of probes, and the posterior density that it gives a model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.likelihood.chronometers import Chronometers, chronometers
from analysis.likelihood.probe import Parabola, Probe
from analysis.models.model import Model
from analysis.models.priors import JointPrior, Normal, Prior, PriorLike, Uniform, as_prior
from analysis.tables.batch import Batch
from analysis.tables.table import Table

_CACHE_SIZED = 2**16  # numbers in an array that stays in the processor's cache
_FEWEST_POINTS = 16  # at once, however many redshifts there are, or Python's overhead would rule


@dataclass(frozen=True, eq=False)
class Likelihood:
    """What an estimator is given: a `table` of chronometers, and any other `probes`."""

    table: Table
    probes: tuple[Probe, ...] = ()

    @classmethod
    def of(cls, data: Table | Likelihood) -> Likelihood:
        return data if isinstance(data, Likelihood) else cls(data)

    @property
    def priors(self) -> JointPrior:
        """Of the probes' free nuisance parameters."""
        return _nuisance_priors(self.probes)

    @property
    def z_max(self) -> float:
        return float(max([self.table.z.max(), *(probe.z.max() for probe in self.probes)]))

    def with_priors(self, priors: Mapping[str, PriorLike]) -> Likelihood:
        """With other priors, or fixed values, for nuisance parameters."""
        names = [probe.nuisance for probe in self.probes]
        for name in priors.keys() - names:
            raise InputError(
                f"no probe in this fit has the parameter {name}. BAO have rd; supernovae have M, "
                "or dM if they are released as distance moduli"
            )
        probes = (replace(p, prior=as_prior(priors.get(p.nuisance, p.prior))) for p in self.probes)
        return Likelihood(self.table, tuple(probes))


Data = Table | Likelihood


def _nuisance_priors(probes: tuple[Probe, ...]) -> JointPrior:
    return JointPrior({p.nuisance: p.prior for p in probes if isinstance(p.prior, Prior)})


def log_standard_normal(deviates: Array) -> Array:
    return -(np.vecdot(deviates, deviates) + deviates.shape[-1] * np.log(2 * np.pi)) / 2


@dataclass(frozen=True, eq=False)
class Target:
    """The posterior of `model` given some `probes`, the chronometers first, up to its evidence.

    A point holds the model's parameters and then the probes' free nuisance parameters.
    """

    model: Model
    probes: tuple[Probe, ...]

    @classmethod
    def of(cls, model: Model, likelihood: Likelihood) -> Target:
        for name in {probe.nuisance for probe in likelihood.probes} & model.priors.keys():
            raise InputError(f"{model.name}: rename its parameter {name}, which a probe has too")
        return next(cls.each(model, Batch.of(likelihood.table), likelihood.probes))

    @classmethod
    def each(cls, model: Model, batch: Batch, probes: tuple[Probe, ...]) -> Iterator[Target]:
        """For every table of a batch."""
        return (cls(model, (table, *probes)) for table in chronometers(model, batch))

    @cached_property
    def priors(self) -> JointPrior:
        return JointPrior(self.model.parameters | _nuisance_priors(self.probes))

    @cached_property
    def _needs_distances(self) -> bool:
        return not all(isinstance(probe, Chronometers) for probe in self.probes)

    @property
    def is_gaussian_in_H0(self) -> bool:
        """Whether at fixed shape parameters it is a Gaussian, cut at the limits of H0's prior."""
        simple = isinstance(self.model.parameters["H0"], Uniform | Normal)
        return simple and not self._needs_distances and not self.model.uses_H0

    @cached_property
    def z(self) -> Array:
        return np.concatenate([probe.z for probe in self.probes])

    @property
    def log_normalisation(self) -> float:
        return sum(probe.log_normalisation for probe in self.probes)

    def histories(self, points: Array) -> tuple[list[Array], Array]:
        """E at each probe's redshifts, and the curvature."""
        E = self.model.E(self.z, points)
        if not self._needs_distances:
            return [E], np.zeros(())
        ends = np.cumsum([len(probe.z) for probe in self.probes])
        return np.split(E, ends[:-1], axis=-1), self.model.Ok0(points)

    def chi2_by_probe(self, points: Array) -> list[Array]:
        rates, Ok0 = self.histories(points)
        values: dict[str, Any] = dict(zip(self.priors, np.moveaxis(points, -1, 0), strict=True))
        return [
            probe.chi2(values["H0"], E, Ok0, values.get(probe.nuisance, probe.prior))
            for probe, E in zip(self.probes, rates, strict=True)
        ]

    def chi2(self, points: Array) -> Array:
        """For points (draws, parameters) within the priors; infinite where no universe exists."""
        parts = [sum(self.chi2_by_probe(part)) for part in self._parts(points)]
        return np.fmin(np.hstack(parts), np.inf)

    def parabolas(self, points: Array) -> list[Parabola]:
        """Each probe's χ² against its amplitude, at points of the model's own parameters."""
        if not self.probes:
            return []
        parts = [
            [probe.parabola(E, Ok0) for probe, E in zip(self.probes, rates, strict=True)]
            for rates, Ok0 in map(self.histories, self._parts(points))
        ]
        return [Parabola(*terms) for terms in np.concatenate(parts, axis=2)]

    def _parts(self, points: Array) -> Iterator[Array]:
        step = max(_FEWEST_POINTS, _CACHE_SIZED // len(self.z))
        return (points[start : start + step] for start in range(0, len(points) or 1, step))

    def log_posterior(self, points: Array) -> Array:
        """ln prior - χ²/2, for points within the priors."""
        return self.priors.logpdf(points) - self.chi2(points) / 2

    def log_density(self, deviates: Array, beta: float = 1.0) -> Array:
        """ln prior - β χ²/2, for the deviates that `priors.from_normal` maps to parameters.

        Their prior is a standard normal, so a sampler meets no walls and cannot leave the priors.
        """
        chi2 = self.chi2(self.priors.from_normal(deviates))
        return log_standard_normal(deviates) - beta * chi2 / 2

    def resolving(self, points: Array) -> Target:
        """Itself if every probe is accurate at these likely `points`; else with finer probes."""
        Ok0 = self.histories(points)[1]
        finer = tuple(p.resolving(lambda z: self.model.E(z, points), Ok0) for p in self.probes)
        return self if finer == self.probes else Target(self.model, finer)
