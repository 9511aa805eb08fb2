"""Type Ia supernovae measure m = M + 25 + 5 log10[(1 + z_hel) D_M(z) / Mpc].

With D_M = (c/H0) d, the known terms move to the data, y = m - 25 - 5 log10[(1 + z_hel) c z].
That leaves y = h(z) + (M - 5 log10 H0): an amplitude plus the smooth curve h = 5 log10(d/z).
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from analysis.arrays import Array
from analysis.errors import OutOfReach
from analysis.likelihood.distances import SPEED_OF_LIGHT, TOLERANCE, DistanceProbe, Distances, Rate
from analysis.likelihood.knots import Compression, Knots
from analysis.likelihood.probe import Probe
from analysis.models.priors import Uniform
from analysis.tables.covariance import Covariance

# Distance moduli have an absolute magnitude taken out already, so theirs is only a correction.
PRIORS = {"M": Uniform(-22, -17), "dM": Uniform(-2.5, 2.5)}
KNOTS = 12  # enough for the smooth models that the data allow
_MOST_KNOTS = 100  # beyond them, the whole sample is used
_CHECKS_IN_A_BIN = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class Candles(DistanceProbe):
    """Supernovae whose whitened prediction is linear in h at the redshifts of `distances`."""

    @abstractmethod
    def whitened(self, h: Array) -> Array: ...

    def template(self, E: Array, Ok0: Array) -> tuple[Array | float, Array]:
        h = _h(self.distances, E, Ok0)
        return self.whitened(h), self.whitened(np.ones(h.shape[-1]))

    def amplitude(self, H0: Array, nuisance: Array | float) -> Array:
        return nuisance - 5 * np.log10(H0)

    def nuisance_at(self, H0: Array, amplitude: Array) -> Array:
        return amplitude + 5 * np.log10(H0)

    def compressed(self, knots: Knots) -> CompressedSupernovae:
        basis, y = self.whitened(knots.basis(self.distances.z).T), self.data
        root, data, floor = Compression.of(basis @ basis.T, basis @ y, y @ y + self.floor)
        distances = Distances(knots.z, self.distances.panels)
        return CompressedSupernovae(
            name=self.name,
            size=self.size,
            z=distances.nodes,
            data=data,
            floor=floor,
            log_normalisation=self.log_normalisation,
            nuisance=self.nuisance,
            prior=self.prior,
            distances=distances,
            knots=knots,
            root=root,
            source=self,
        )


def _h(distances: Distances, E: Array, Ok0: Array) -> Array:
    return 5 * np.log10(distances.transverse(E, Ok0) / distances.z)


@dataclass(frozen=True, eq=False, kw_only=True)
class Supernovae(Candles):
    """Every supernova of a sample, with the covariance `noise`."""

    noise: Covariance

    @classmethod
    def of(cls, name: str, z: Array, z_hel: Array, m: Array, noise: Covariance) -> Supernovae:
        """From apparent magnitudes or distance moduli `m`, which lie 19 magnitudes apart."""
        y = m - 25 - 5 * np.log10((1 + z_hel) * SPEED_OF_LIGHT * z)
        nuisance = "M" if np.median(y) + 5 * np.log10(70) < -10 else "dM"
        distances = Distances(z)
        return cls(
            name=name,
            size=len(z),
            z=distances.nodes,
            data=noise.whiten(y),
            log_normalisation=noise.log_normalisation,
            nuisance=nuisance,
            prior=PRIORS[nuisance],
            distances=distances,
            noise=noise,
        )

    def whitened(self, h: Array) -> Array:
        return self.noise.whiten(h)


@dataclass(frozen=True, eq=False, kw_only=True)
class CompressedSupernovae(Candles):
    """The same χ² from h at a few `knots`; `root` is that of their `Compression`.

    Attributes:
        source: What was compressed. A bundled sample keeps instead the diagonal of its C⁻¹,
            summed in equal bins of ln(1 + z), which tells how much an error in h matters.
    """

    knots: Knots
    root: Array
    source: Candles | Array

    @property
    def cache_key(self) -> object:
        return self.name, self.z, self.data, self.floor, self.root, self.nuisance, self.prior

    def whitened(self, h: Array) -> Array:
        return h @ self.root.T

    def resolving(self, rate: Rate, Ok0: Array) -> Probe:
        probe = self.integrating(rate, Ok0)
        if not isinstance(self.source, Candles):
            probe._check_interpolation(self.source, rate, Ok0)
            return probe
        source = probe._uncompressed(self.source)
        if probe.agrees_with(source, rate, Ok0, TOLERANCE):
            return probe
        finer = replace(self.knots, count=2 * self.knots.count)
        if isinstance(source, Supernovae) and finer.count <= _MOST_KNOTS:
            source = source.compressed(finer)
        return source.resolving(rate, Ok0)

    def _uncompressed(self, source: Candles) -> Candles:
        # The rows of `axes` are orthonormal; along them, `data` may be a mock's.
        basis = source.whitened(self.knots.basis(source.distances.z).T)
        axes = np.linalg.pinv(self.root.T) @ basis
        data = source.data + (self.data - axes @ source.data) @ axes
        return replace(source, data=data, prior=self.prior).with_panels(self.distances.panels)

    def _check_interpolation(self, weights: Array, rate: Rate, Ok0: Array) -> None:
        count = _CHECKS_IN_A_BIN * len(weights)
        z = np.expm1(np.log1p(self.knots.z_max) * (np.arange(count) + 0.5) / count)
        distances = Distances(np.append(z, self.knots.z), 4 * self.distances.panels + 9)
        h = _h(distances, rate(distances.nodes), Ok0)
        errors = h[..., count:] @ self.knots.basis(z).T - h[..., :count]
        squares = errors**2 @ np.repeat(weights / _CHECKS_IN_A_BIN, _CHECKS_IN_A_BIN)
        # χ² errs by twice the whitened error times the residual along it, which is about 1.
        if 2 * np.sqrt(np.nanmean(squares)) > TOLERANCE:
            raise OutOfReach(
                f"E(z) is too rough for the bundled compression of {self.name}. Give the "
                "release's own files instead, with --supernovae FILE --supernovae-covariance FILE "
                "or h0.read_supernovae(file, covariance); the manual's page on probes lists them"
            )
