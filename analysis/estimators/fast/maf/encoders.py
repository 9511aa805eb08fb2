"""What the flow is told about a table, and the simulator that makes training pairs of it.

Parameters appear as deviates u, which the prior makes standard normal. The flow therefore has
no edge of a prior to leak across.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.estimators.fast.maf.designs import DESIGNS, vary_design
from analysis.estimators.fast.maf.focus import Focus
from analysis.likelihood.knots import COUNTS, Knots, KnotStatistics
from analysis.models.model import Model
from analysis.models.priors import Uniform
from analysis.tables.batch import Batch
from analysis.tables.table import Table

_REDSHIFT_REACH = 1.25


class Encoded(NamedTuple):
    """For each table, the flow's `context`; it then models (u - `centre`) @ `root`."""

    context: Array
    centre: Array
    root: Array


@dataclass(frozen=True, eq=False)
class Raw:
    """The plain recipe: the vector of H itself, so only one set of redshifts and errors."""

    model: Model
    table: Table

    @property
    def cache_key(self) -> object:
        return "raw", self.model, self.table.z, self.table.sigma, self.table.correlation

    @property
    def focus(self) -> Focus:
        return Focus.nowhere(len(self.model.parameters))

    def covers(self, batch: Batch) -> bool:
        if not batch.shares_design or batch.dropped.size or batch.rows != len(self.table):
            return False
        return np.allclose(batch.z, self.table.z) and np.allclose(
            batch.covariance, self.table.covariance
        )

    def has_universe(self, deviates: Array) -> Array:
        return np.isfinite(self._curve(deviates).sum(axis=1))

    def simulate(self, deviates: Array, rng: np.random.Generator) -> Encoded:
        noise = self.table.noise.colour(rng.standard_normal((len(deviates), len(self.table))))
        return self._encode(self._curve(deviates) + noise)

    def encode(self, batch: Batch) -> Encoded:
        return self._encode(batch.H)

    def _curve(self, deviates: Array) -> Array:
        return self.model.H(self.table.z, self.model.parameters.from_normal(deviates))

    def _encode(self, H: Array) -> Encoded:
        count = len(self.model.parameters)
        return Encoded(H, np.zeros((len(H), count)), np.tile(np.eye(count), (len(H), 1, 1)))


@dataclass(frozen=True, eq=False)
class Compressed:
    """A least-squares fit and its precision, which mean the same for any number of rows.

    In terms of `knots`, a table's design is A, and a simulated table is b = A h plus noise
    of covariance A. `designs` holds the values of A to train on.
    """

    model: Model
    knots: Knots
    designs: Array
    focus: Focus

    @classmethod
    def around(cls, model: Model, table: Table) -> Compressed:
        """For tables like this one, with rows left out, other errors or other redshifts."""
        z_max = _REDSHIFT_REACH * max(table.z.max(), 0.1)
        signal = np.linalg.norm(table.noise.whiten(model.H(table.z, model.prior_draws)), axis=1)
        for count in COUNTS:
            knots = Knots(z_max, count)
            if np.median(np.nan_to_num(knots.errors(model, table.z) * signal)) < 0.02:
                break
        encoder = cls(model, knots, vary_design(table, knots), Focus.nowhere(len(model.parameters)))
        A, b, _ = KnotStatistics.of(Batch.of(table), knots.basis(table.z[None]))
        # Rounded, so that similar values of H find the same flow in the cache.
        centre = np.round(4 * encoder._fit(A, b).centre[0].clip(-3, 3)) / 4 + 0.0
        return replace(encoder, focus=Focus.around(centre, encoder._precision(A, centre)[0]))

    def covers(self, batch: Batch) -> bool:
        if batch.z.max() > self.knots.z_max:
            return False
        (low, high), design = (
            self._trained_range,
            self._describe(KnotStatistics.of(batch, self.knots.basis(batch.z)).A),
        )
        return bool(((design >= low) & (design <= high)).all())

    def widened(self, batches: Iterable[Batch]) -> Compressed:
        """With the designs of `batches` added, unless they are covered already."""
        batches = list(batches)
        if all(map(self.covers, batches)):
            return self
        z_max = max(self.knots.z_max, *(batch.z.max() for batch in batches))
        knots = replace(self.knots, z_max=z_max)
        change = knots.basis(self.knots.z)
        wider = replace(self, knots=knots, designs=change.T @ self.designs @ change)
        new = np.concatenate(
            [KnotStatistics.of(batch, knots.basis(batch.z)).A for batch in batches]
        )
        features = wider._describe(new)
        chosen = np.linspace(0, len(new) - 1, DESIGNS).astype(int)
        chosen = np.concatenate([chosen, features.argmin(axis=0), features.argmax(axis=0)])
        return replace(wider, designs=np.concatenate([wider.designs, new[chosen]]))

    def has_universe(self, deviates: Array) -> Array:
        return np.isfinite(self._curve(deviates).sum(axis=1))

    def simulate(self, deviates: Array, rng: np.random.Generator) -> Encoded:
        """Neighbouring rows share a design and have opposite noise."""
        chosen = rng.integers(len(self.designs), size=len(deviates) // 2)
        noise = np.matvec(self._roots[chosen], rng.standard_normal((len(chosen), self.knots.count)))
        A = self.designs[chosen.repeat(2)]
        noise = np.stack([noise, -noise], axis=1).reshape(len(A), -1)
        return self._fit(A, np.matvec(A, self._curve(deviates)) + noise)

    def encode(self, batch: Batch) -> Encoded:
        A, b, _ = KnotStatistics.of(batch, self.knots.basis(batch.z))
        return self._fit(np.broadcast_to(A, (len(b), *A.shape[1:])), b)

    @cached_property
    def _roots(self) -> Array:
        values, vectors = np.linalg.eigh(self.designs)
        return vectors * np.sqrt(values.clip(0))[:, None, :]

    @cached_property
    def _trained_range(self) -> tuple[Array, Array]:
        features = self._describe(self.designs)
        return features.min(axis=0) - 1e-6, features.max(axis=0) + 1e-6

    def _curve(self, deviates: Array) -> Array:
        return self.model.H(self.knots.z, self.model.parameters.from_normal(deviates))

    def _linearise(self, deviates: Array) -> tuple[Array, Array]:
        """h, shape (tables, knots), and dh/du, shape (tables, parameters, knots)."""
        count, step = deviates.shape[1], 1e-5
        # A fit may pass through parameters that have no universe at some knot.
        curves = np.fmax(self._curve(deviates[:, None] + step * np.eye(count + 1, count, -1)), 0)
        return curves[:, 0], (curves[:, 1:] - curves[:, :1]) / step

    def _precision(self, A: Array, deviate: Array) -> Array:
        slopes = self._linearise(deviate[None])[1]
        return slopes @ A @ slopes.mT + np.eye(len(deviate))

    def _describe(self, A: Array) -> Array:
        """A design's precision for the central model of the prior."""
        centre = np.zeros(len(self.model.parameters))
        return _features(np.linalg.cholesky(self._precision(A, centre)))

    def _fit(self, A: Array, b: Array) -> Encoded:
        """Minimise χ² + |u|² by Newton steps from u = 0."""
        count = len(self.model.parameters)
        bounded = [isinstance(prior, Uniform) for prior in self.model.parameters.values()]
        centre, precision = np.zeros((len(b), count)), np.empty((len(b), count, count))
        active = np.arange(len(b))
        for _ in range(40):
            u, design = centre[active], A[active]
            curve, slopes = self._linearise(u)
            pull = np.matvec(slopes, b[active] - np.matvec(design, curve))
            # The map to a uniform prior flattens near its edges, which adds curvature.
            ridge = 1 + np.maximum(pull * u, 0) * bounded
            precision[active] = hessian = slopes @ design @ slopes.mT + ridge[:, None] * np.eye(
                count
            )
            step = np.linalg.solve(hessian, (pull - u)[..., None])[..., 0]
            centre[active] += step / np.maximum(1, np.linalg.norm(step, axis=1, keepdims=True))
            active = active[np.vecdot(step, pull - u) > 1e-3]
            if not len(active):
                break
        # Factorised from the last parameter, so that the first coordinate is H0 alone.
        root = np.linalg.cholesky(precision[:, ::-1, ::-1])
        return Encoded(np.hstack([centre, _features(root)]), centre, root[:, ::-1, ::-1])


def _features(root: Array) -> Array:
    """A lower Cholesky factor as numbers of order one."""
    diagonal = np.diagonal(root, axis1=1, axis2=2)
    i, j = np.tril_indices(root.shape[1], -1)
    return np.hstack([np.log(diagonal), np.arcsinh(root[:, i, j] / diagonal[:, i])])


Encoder = Raw | Compressed
