"""A polynomial that stands in for a model which takes one set of parameters at a time.

A fit needs E for some 10⁵ sets, whereas a polynomial in the parameters needs a few hundred.
The polynomial is fitted over the prior, and then again with more and more draws from the posterior
that it gives, until the true χ² agrees with it at fresh draws. If that does not happen, the model
is called as it is. A feature narrower than about 1% of a parameter's posterior can escape the
check.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import product
from math import comb

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.special import ndtri

from analysis.arrays import Array, evenly_spread
from analysis.estimators.sampling.tempering import temper
from analysis.likelihood.joint import Likelihood
from analysis.likelihood.knots import Knots
from analysis.likelihood.target import Target
from analysis.models.model import Model
from analysis.models.priors import LogUniform

# The scatter of the error in ln L over the posterior. No mean can move by more than this many σ.
_TOLERANCE = 0.02
_WORTH_FITTING = 4  # how many times more points there must be than a polynomial would need
# Past these, the polynomial needs about as many calls as the fit that it would serve.
_MOST_PARAMETERS, _HIGHEST_DEGREE, _MOST_TERMS, _ROUNDS = 6, 14, 600, 6
# Knots for any smooth history up to z = 10, and up to the CMB. The check rejects other histories.
_KNOTS, _EARLY_KNOTS = 20, 48
_FIRST_SETS = 20  # times the square of the number of parameters; each round doubles them
_LATE_SETS = 80  # per parameter, for redshifts past the data
# A few draws reject most emulators. One that passes is then checked at so many quantiles of each
# parameter, which no feature wider than their spacing can slip between.
_FIRST_CHECKED, _CHECKED_QUANTILES = 16, 128
_SETS_PER_TERM = 2.5  # with fewer, least squares swings between the sets
_COMPARED_SETS = 4
_MARGIN, _NEAR = 0.05, 0.2  # of the box; and the distance, in σ, within which sets count alike
_PARTICLES = 1024  # that follow the emulator's posterior
_OUTWARD = 1.4  # stretches draws towards the edges, where a polynomial is least constrained


@dataclass(frozen=True, eq=False)
class Emulator:
    """ln E / ln(1 + z) at `knots`, as a Chebyshev series within a `box` in the parameters on
    which E depends, which the mask `varies` marks."""

    model: Model
    varies: Array
    knots: Knots
    box: Array
    degree: int
    coefficients: Array

    def terms(self, points: Array) -> Array:
        """Shape (terms, points)."""
        low, high = self.box
        scaled = (
            (2 * _scaled(self.model, points)[:, self.varies] - low - high) / (high - low)
        ).clip(-1, 1)
        series = chebvander(scaled, self.degree).transpose(1, 2, 0)
        terms = np.ones((1, len(points)))
        for one, degrees in zip(series, _degrees(len(low), self.degree).T, strict=True):
            terms = terms * one[degrees]
        return terms

    def __call__(self, z: Array, points: Array) -> Array:
        if z.max() > 1.1 * self.knots.z_max:
            return self._beyond(z, points)
        at_knots = self.series(points)
        basis = self.knots.basis(z) * np.log1p(z)[..., None]
        if z.ndim == 1:
            logs = (at_knots @ basis.T).reshape(*points.shape[:-1], -1)
        else:
            logs = np.matvec(basis, at_knots.reshape(*points.shape[:-1], -1))
        return np.exp(logs.clip(-50, 50))

    def _beyond(self, z: Array, points: Array) -> Array:
        """E at redshifts past the data, which the age needs for thousands of posterior samples.

        Another polynomial is fitted to some of those very points, and checked on others.
        """
        count = _LATE_SETS * len(self.box.T)
        if z.ndim == 1 and points.ndim == 2 and 0 < count < len(points) / _WORTH_FITTING:
            # Least squares is least sure at the points of high leverage, so those are all fitted.
            orthonormal, step = np.linalg.qr(self.terms(points).T)[0], len(points) // count
            outlying = points[np.argsort(np.vecdot(orthonormal, orthonormal))[-count // 2 :]]
            fitted = np.vstack([points[:: 2 * step], outlying])
            checked = points[1 :: _WORTH_FITTING * step]
            if np.isfinite(logs := np.log(self.model.E(z, fitted))).all():
                local = _fitted(self.model, self.varies, self.knots, fitted, logs, len(fitted))
                errors = local.series(checked) - np.log(self.model.E(z, checked))
                if np.all(np.sqrt(np.mean(errors**2, 0)) <= _TOLERANCE * logs.std(axis=0) + 1e-9):
                    return np.exp(local.series(points))
        return self.model.E(z, points)

    def series(self, points: Array) -> Array:
        return self.terms(points.reshape(-1, points.shape[-1])).T @ self.coefficients


def _scaled(model: Model, points: Array) -> Array:
    """The model's parameters, on a log scale where their priors are."""
    logarithmic = [isinstance(prior, LogUniform) for prior in model.parameters.values()]
    own = points[:, : len(logarithmic)].copy()
    return np.log(own, out=own, where=logarithmic)


@cache
def _degrees(dimensions: int, most: int) -> Array:
    every = product(range(most + 1), repeat=dimensions)
    return np.array([degrees for degrees in every if sum(degrees) <= most], int)


def emulated(target: Target, *others: Likelihood) -> Model:
    """A quick model with the same posteriors, for the target's data and for any `others`.

    That is the target's own model if it is quick already, or if no polynomial follows it.
    """
    model = target.model
    if not model.is_slow or len(model.shape_names) + model.uses_H0 > _MOST_PARAMETERS:
        return model
    # Its values tell whether the function, or a global that it reads, has since been edited.
    values = model.E(target.z, model.prior_draws[:_COMPARED_SETS])
    return _emulated(model, (target.likelihood, *others), values.tobytes())


@lru_cache(maxsize=1)  # so that the methods of one fit share an emulator
def _emulated(model: Model, likelihoods: tuple[Likelihood, ...], _values: bytes) -> Model:
    targets = [Target.of(model, likelihood) for likelihood in likelihoods]
    z_max = max(0.01, *(max(t.z.max(), t.likelihood.z_max) for t in targets))
    knots = Knots(z_max, _KNOTS if z_max < 10 else _EARLY_KNOTS)
    varies = np.array([_depends_on_H0(model, knots.z), *[True] * len(model.shape_names)])
    rng, count = np.random.default_rng(0), len(varies)
    sets = _FIRST_SETS * max(varies.sum(), 1) ** 2
    new = model.parameters.from_normal(_OUTWARD * ndtri(evenly_spread(sets, count)))
    points, values, likely = np.empty((0, count)), np.empty((0, knots.count)), 0
    for _ in range(_ROUNDS):
        found = np.log(model.E(knots.z, new)) / np.log1p(knots.z)
        is_real = np.isfinite(found).all(axis=1)
        if likely and not is_real.all() or not is_real.any():
            break  # the posterior reaches the edge of the region in which a universe exists
        points, values = np.vstack([points, new[is_real]]), np.vstack([values, found[is_real]])
        quick = replace(model, _emulator=_fitted(model, varies, knots, points, values, likely))
        trials = [_trial(target, quick, varies, rng) for target in targets]
        draws, are_accurate = zip(*trials, strict=True)
        if all(are_accurate):
            return quick
        new = rng.permutation(np.vstack(draws))[: len(points)]
        likely = len(new)
    return model


def _depends_on_H0(model: Model, z: Array) -> bool:
    """A function may take H0 only to divide it out again, as `cosmology.H(z) / H0` does."""
    if not model.uses_H0:
        return False
    points = model.prior_draws[:_COMPARED_SETS]
    others = np.column_stack([np.roll(points[:, 0], 1), points[:, 1:]])
    return not np.allclose(model.E(z, points), model.E(z, others), rtol=1e-12, atol=0)


def _fitted(
    model: Model, varies: Array, knots: Knots, points: Array, values: Array, likely: int
) -> Emulator:
    """The last `likely` points follow the posterior."""
    varied = _scaled(model, points)[:, varies]
    room, dimensions = min(len(points) / _SETS_PER_TERM, _MOST_TERMS), varied.shape[1]
    degree = max(n for n in range(_HIGHEST_DEGREE + 1) if n == 0 or comb(n + dimensions, n) <= room)
    # Away from the posterior, a curve need only be known well enough to be rejected.
    near = values[-likely:] if likely else np.median(values, axis=0, keepdims=True)
    distance = np.abs(values[:, None] - near).mean(axis=2).min(axis=1)
    weights = 1 / (distance + _NEAR * values[-likely:].std(axis=0).mean() + 1e-12)[:, None]
    low, high = varied.min(axis=0), varied.max(axis=0)
    box = np.array([low, high]) + np.outer([-_MARGIN, _MARGIN], high - low)
    emulator = Emulator(model, varies, knots, box, degree, np.empty(0))
    solution = np.linalg.lstsq(weights * emulator.terms(points).T, weights * values)[0]
    return replace(emulator, coefficients=solution)


def _trial(
    true: Target, quick: Model, varies: Array, rng: np.random.Generator
) -> tuple[Array, bool]:
    """The model's parameters at draws from the quick posterior, and whether its ln L is right."""
    target = replace(true, model=quick)
    draws = target.priors.from_normal(rng.permutation(temper(target, _PARTICLES, rng)))

    def is_accurate(points: Array) -> bool:
        errors = (true.deviance(points) - target.deviance(points)) / 2
        return bool(np.sqrt(np.mean(errors**2)) < _TOLERANCE)

    # A target that does not measure H0 has no column for it.
    columns = np.flatnonzero(varies[0 if target.measures_H0 else 1 :])
    passes = is_accurate(draws[:_FIRST_CHECKED]) and is_accurate(_at_quantiles(draws, columns))
    return target.model_points(draws), passes


def _at_quantiles(draws: Array, columns: Array) -> Array:
    """Few draws that between them lie at evenly spaced quantiles of each of these columns.

    This is close to a Latin hypercube. The draws that fall in the most unvisited strata are taken
    first, and are moved to the middles of those strata.
    """
    size, values, every = len(draws) // _CHECKED_QUANTILES, draws[:, columns], range(len(columns))
    strata = values.argsort(axis=0).argsort(axis=0) // size
    middles = np.sort(values, axis=0)[size // 2 :: size]
    is_unvisited, chosen = np.ones(middles.shape, bool), [draws[0]]
    while is_unvisited.any():
        best = is_unvisited[strata, every].sum(axis=1).argmax()
        own, point = (strata[best], every), draws[best].copy()
        point[columns] = np.where(is_unvisited[own], middles[own], values[best])
        is_unvisited[own] = False
        chosen.append(point)
    return np.array(chosen)
