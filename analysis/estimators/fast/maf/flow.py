"""A trained flow: simulated, trained and cached once, then asked about many tables."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from analysis.arrays import Array
from analysis.errors import InputError, OutOfReach
from analysis.estimators.fast.maf.encoders import Encoder
from analysis.estimators.fast.sobol import even_points
from analysis.support import cache
from analysis.tables.batch import Batch

_SIMULATIONS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Flow:
    """A network's `weights`, with the `encoder` that feeds it.

    Attributes:
        history: Rows of step, training loss and held-out loss; a loss is -ln q(u | table).
        seen: The mean, standard deviation and accepted range of each context feature.
    """

    encoder: Encoder
    weights: dict[str, Array]
    history: Array
    seen: Array

    @classmethod
    def trained(cls, encoder: Encoder, simulations: int, steps: int, seed: int) -> Flow:
        key = cache.fingerprint(cache.code_fingerprint(), encoder, simulations, steps, seed)
        arrays = cache.remember(key, lambda: _train(encoder, simulations, steps, seed))
        history, seen = arrays.pop("history"), arrays.pop("seen")
        return cls(encoder, arrays, history, seen)

    def sample(self, batch: Batch, count: int) -> tuple[Array, Array]:
        """Deviates u, shape (tables, count, parameters), and ln q(u) up to a constant."""
        from analysis.estimators.fast.maf.network import transport

        if not self.encoder.covers(batch):
            raise OutOfReach("the flow was not trained for these redshifts and errors")
        context, centre, root = self.encoder.encode(batch)
        mean, sd, low, high = self.seen
        if not ((context >= low) & (context <= high)).all():
            raise OutOfReach(
                "the values of H lie beyond the simulations that the flow was trained on. "
                "Check that H is in km/s/Mpc, or widen the priors"
            )
        context, axes = (context - mean) / sd, np.eye(centre.shape[1])
        # The base is the same in every direction, so turn its best-spread axis towards H0.
        probes = np.tile(np.vstack([axes, -axes]), (len(centre), 1, 1))
        ahead, behind = np.split(transport(self.weights, probes, context)[0][..., :1], 2, axis=1)
        turn = np.linalg.qr(ahead - behind, mode="complete").Q
        noise = ndtri(even_points(count, len(axes))) @ turn.mT
        draws, log_jacobian = transport(self.weights, noise, context)
        log_density = -np.vecdot(noise, noise) / 2 - log_jacobian
        return centre[:, None] + draws @ np.linalg.inv(root), log_density


def _train(encoder: Encoder, simulations: int, steps: int, seed: int) -> dict[str, Array]:
    from analysis.estimators.fast.maf.network import train

    rng, parts = np.random.default_rng(seed), []
    for start in range(0, simulations, _SIMULATIONS_AT_ONCE):
        deviates = encoder.focus.draw(min(_SIMULATIONS_AT_ONCE, simulations - start) // 2, rng)
        deviates = deviates[encoder.has_universe(deviates)].repeat(2, axis=0)
        if len(deviates):
            context, centre, root = encoder.simulate(deviates, rng)
            targets, importance = (
                np.vecmat(deviates - centre, root),
                encoder.focus.weights(deviates, centre),
            )
            parts.append((targets, context, importance, np.linalg.det(root)))
    if sum(len(part[0]) for part in parts) < simulations / 10:
        raise InputError(f"{encoder.model}: E(z) is not real and positive in most of the prior")
    targets, context, importance, volume = map(np.concatenate, zip(*parts, strict=True))
    mean, sd = context.mean(axis=0), context.std(axis=0) + 1e-9
    weights, history = train(targets, (context - mean) / sd, importance, steps, seed)
    history[:, 1:] -= np.average(np.log(volume), weights=importance)
    margin = sd * (1 + 50 / np.sqrt(len(context)))  # few simulations understate their own range
    seen = np.array([mean, sd, context.min(axis=0) - margin, context.max(axis=0) + margin])
    return {**weights, "history": history, "seen": seen}
