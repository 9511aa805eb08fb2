"""Baryon acoustic oscillations measure distances in units of the sound horizon r_d."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from analysis.arrays import Array
from analysis.likelihood.distances import SPEED_OF_LIGHT, DistanceProbe, Distances
from analysis.models.priors import Uniform
from analysis.tables.covariance import Covariance

QUANTITIES = ("DM", "DH", "DV")
SOUND_HORIZON = Uniform(100, 200)  # Mpc


@dataclass(frozen=True, eq=False, kw_only=True)
class BAO(DistanceProbe):
    """D_M, D_H = c/H or D_V = (z D_M² D_H)^⅓, over r_d: each is linear in c / (H0 r_d).

    Attributes:
        quantities: For each measurement, one of `QUANTITIES`.
        whitening: L⁻ᵀ, where C = L Lᵀ.
    """

    quantities: Array
    whitening: Array

    @classmethod
    def of(
        cls, name: str, z: Array, quantities: Sequence[str], values: Array, noise: Covariance
    ) -> BAO:
        distances = Distances(z)
        return cls(
            name=name,
            size=len(z),
            z=np.append(distances.nodes, z),
            data=noise.whiten(values),
            log_normalisation=noise.log_normalisation,
            nuisance="rd",
            prior=SOUND_HORIZON,
            distances=distances,
            quantities=np.array(quantities),
            whitening=noise.whiten(np.eye(len(z))),
        )

    def template(self, E: Array, Ok0: Array) -> tuple[Array | float, Array]:
        D_M, D_H = self.distances.transverse(E[..., : -self.size], Ok0), 1 / E[..., -self.size :]
        predicted = np.where(self.quantities == "DH", D_H, D_M)
        for i in np.flatnonzero(self.quantities == "DV"):
            predicted[..., i] = np.cbrt(self.distances.z[i] * D_M[..., i] ** 2 * D_H[..., i])
        return 0.0, predicted @ self.whitening

    def amplitude(self, H0: Array, nuisance: Array | float) -> Array:
        return SPEED_OF_LIGHT / (H0 * nuisance)

    def nuisance_at(self, H0: Array, amplitude: Array) -> Array:
        return SPEED_OF_LIGHT / (H0 * amplitude)

    def joined(self, other: BAO) -> BAO:
        """With the measurements of an independent survey, which share its r_d."""
        distances = Distances(np.append(self.distances.z, other.distances.z))
        apart = np.zeros((self.size, other.size))
        return replace(
            self,
            name=f"{self.name} + {other.name}",
            size=self.size + other.size,
            z=np.append(distances.nodes, distances.z),
            data=np.append(self.data, other.data),
            log_normalisation=self.log_normalisation + other.log_normalisation,
            distances=distances,
            quantities=np.append(self.quantities, other.quantities),
            whitening=np.block([[self.whitening, apart], [apart.T, other.whitening]]),
        )
