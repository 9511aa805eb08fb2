"""Affine-invariant emcee moves that update half the walkers in one array operation."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np
from emcee import State
from emcee.moves import Move
from scipy.linalg import lapack

from analysis.arrays import Array


class HalfEnsembleMove(Move):
    """Moves each half of the walkers given the other, which preserves the posterior."""

    @abstractmethod
    def suggest(self, walkers: Array, others: Array, random: Any) -> tuple[Array, Array]:
        """Positions to try in turn, shape (tries, walkers, parameters), and the log Hastings
        ratio of each from the walker's present position."""

    def propose(self, model: Any, state: State) -> tuple[State, Array]:
        count, dimensions = state.coords.shape
        halves = slice(count // 2), slice(count // 2, None)
        before = state.log_prob.copy()
        for moving, fixed in (halves, halves[::-1]):
            walkers, log_prob = state.coords[moving], state.log_prob[moving]
            proposed, log_ratio = self.suggest(walkers, state.coords[fixed], model.random)
            new_log_prob = model.log_prob_fn(proposed.reshape(-1, dimensions)).reshape(
                log_ratio.shape
            )
            scores, held = new_log_prob + log_ratio, log_prob.copy()
            lucky = scores + model.random.standard_exponential(scores.shape)
            for attempt in range(len(proposed)):
                accept = lucky[attempt] > held
                np.copyto(held, scores[attempt], where=accept)
                np.copyto(log_prob, new_log_prob[attempt], where=accept)
                np.copyto(walkers, proposed[attempt], where=accept[:, None])
        return state, state.log_prob != before


class Stretch(HalfEnsembleMove):
    """The stretch move of Goodman and Weare (2010), with their scale a = 2."""

    def suggest(self, walkers: Array, others: Array, random: Any) -> tuple[Array, Array]:
        count, dimensions = walkers.shape
        factor = (1 + random.random_sample((1, count))) ** 2 / 2
        partners = others[random.randint(len(others), size=count)]
        stretched = partners + factor[..., None] * (walkers - partners)
        return stretched, (dimensions - 1) * np.log(factor)


class IndependenceMove(HalfEnsembleMove):
    """Draws from a density fitted to the other half, wherever the walker is.

    One accepted draw erases a walker's memory, which takes the stretch move some 30 steps.
    Subclasses work in units in which the other half has zero mean and unit covariance.
    """

    tries = 3

    @abstractmethod
    def draw(self, shape: tuple[int, ...], others: Array, random: Any) -> Array: ...

    @abstractmethod
    def log_density(self, points: Array, others: Array) -> Array: ...

    def suggest(self, walkers: Array, others: Array, random: Any) -> tuple[Array, Array]:
        mean = np.ones(len(others)) @ others / len(others)
        centred = others - mean
        root = np.linalg.cholesky(centred.T @ centred / len(others)).T
        whiten = lapack.dtrtri(root)[0]
        others = centred @ whiten
        new = self.draw((self.tries, *walkers.shape), others, random)
        density = self.log_density(np.concatenate([[(walkers - mean) @ whiten], new]), others)
        return mean + new @ root, density[0] - density[1:]


class Redraw(IndependenceMove):
    """From a Student t."""

    degrees_of_freedom = 6

    def draw(self, shape: tuple[int, ...], others: Array, random: Any) -> Array:
        freedom = self.degrees_of_freedom
        scale = np.sqrt(freedom / random.chisquare(freedom, (*shape[:-1], 1)))
        return scale * random.standard_normal(shape)

    def log_density(self, points: Array, others: Array) -> Array:
        freedom, dimensions = self.degrees_of_freedom, points.shape[-1]
        return -(freedom + dimensions) / 2 * np.log(freedom + points**2 @ np.ones(dimensions))


class Hop(IndependenceMove):
    """From Gaussians around the other walkers, which follow a curved posterior."""

    tries, bandwidth = 1, 0.35

    def draw(self, shape: tuple[int, ...], others: Array, random: Any) -> Array:
        centres = others[random.randint(len(others), size=shape[:-1])]
        return centres + self.bandwidth * random.standard_normal(shape)

    def log_density(self, points: Array, others: Array) -> Array:
        points, others = points / self.bandwidth, others / self.bandwidth
        exponents = points @ others.T - np.vecdot(others, others) / 2
        exponents -= np.vecdot(points, points)[..., None] / 2
        return np.log(np.exp(np.maximum(exponents, -700)).sum(axis=-1))
