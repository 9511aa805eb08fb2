"""The GP with BAO and supernovae, whose distances are not linear in the curve.

Near the best curve they almost are, and then act as more rows of the table. Curves drawn from that
Gaussian posterior are weighted by the true likelihood over the linearised one, so that the
approximation costs draws and not accuracy. Space is taken to be flat.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.errors import OutOfReach
from analysis.estimators.estimates import Estimates
from analysis.estimators.fast.gp import curves
from analysis.estimators.fast.gp.fixed_length import FixedLengthGP, knot_surfaces
from analysis.estimators.fast.gp.grid import HyperparameterGrid, converged
from analysis.estimators.fast.gp.knots import KnotData, interpolation, resolved
from analysis.estimators.process import Process
from analysis.likelihood.joint import Likelihood
from analysis.likelihood.knots import Compression, KnotStatistics
from analysis.likelihood.probe import Parabola, Probe
from analysis.models.priors import Prior
from analysis.posterior import LEVELS, Summary
from analysis.tables.batch import Batch

_FLAT = np.zeros(())
_STEP = 1e-4  # km/s/Mpc, for derivatives
_MOST_STEPS, _SMALL_STEP = 30, 0.01  # of Gauss-Newton; a fraction of H
# The probes confirm their accuracy on a few averages of curves. Those keep in full any error that
# the curves share, and an eighth of their own random errors, which hardly move H0.
_CHECKED, _AVERAGED = 4, 64
# Effective draws: the aim of a fit, and the least that gives a median good to about 0.03σ. A draw
# with more than the heaviest share of the weight betrays a tail that the others do not reach.
_AIM, _ENOUGH, _HEAVIEST = 2500, 600, 0.004
_ROUNDS = (1, 4, 32)  # of `curves.DRAWS`, in successive attempts
_NO_WEIGHT = -1e30  # finite, so that it survives differences and products
# A study's tables are covered by draws that give the chronometers this share of their weight.
_SHARES = (0.25, 0.12, 0.05)  # with each of `_ROUNDS`
_ROUNDS_PER_FIT = 2  # what a table's own fit costs
_TYPICAL_TABLES = 32
_UNSEEN = 4e-4  # the χ² of a mode that chronometers cannot see
_DRAWS_PER_BIN, _TABLES_AT_ONCE = 16, 64


@cache
def _stand_in(prior: Prior) -> tuple[float, float]:
    """The centre and width of a Gaussian like the prior."""
    low, centre, high = prior.from_normal(np.array([-1.0, 0.0, 1.0])).tolist()
    return centre, (high - low) / 2


def _nuisance(probe: Probe, H0: Array, parabola: Parabola) -> tuple[Array, Array]:
    """About the centre and width of the nuisance parameter's posterior, given each curve."""
    if not isinstance(probe.prior, Prior):
        return np.full_like(H0, probe.prior), np.zeros_like(H0)
    best, error = parabola.best, parabola.precision**-0.5
    low, measured, high = (probe.nuisance_at(H0, best + k * error) for k in (-1, 0, 1))
    centre, width = _stand_in(probe.prior)
    variance = 1 / (4 / (high - low) ** 2 + 1 / width**2)
    return measured + (centre - measured) * variance / width**2, np.sqrt(variance)


def _rate(knots: Array, h: Array, z: Array) -> Array:
    """E at `z`; NaN where the universe does not expand."""
    H = h @ interpolation(knots, z).T
    return np.where((H > 0) & (h[:, :1] > 0), H / h[:, :1], np.nan)


class Linearised(NamedTuple):
    """The probes' residuals as `residuals + jacobian (h - reference)`, with nuisances fitted."""

    reference: Array
    residuals: Array
    jacobian: Array

    @classmethod
    def at(cls, probes: tuple[Probe, ...], knots: Array, reference: Array) -> Linearised:
        h = reference + _STEP * np.eye(len(knots) + 1, len(knots), -1)
        parts = []
        for probe in probes:
            H0, E = h[:, 0], _rate(knots, h, probe.z)
            nuisance = _nuisance(probe, H0, probe.parabola(E, _FLAT))[0]
            parts.append(probe.data - probe.prediction(H0, E, _FLAT, nuisance))
            if isinstance(probe.prior, Prior):
                centre, width = _stand_in(probe.prior)
                parts.append((nuisance[:, None] - centre) / width)
        residuals = np.hstack(parts)
        return cls(reference, residuals[0], (residuals[1:] - residuals[0]).T / _STEP)

    def chi2(self, h: Array) -> Array:
        residuals = self.residuals + (h - self.reference) @ self.jacobian.T
        return np.vecdot(residuals, residuals)

    def added_to(self, data: KnotData) -> KnotData:
        """They are measurements y = J h₀ - r of J h, with unit errors."""
        J, (A, b, c) = self.jacobian, data.statistics
        y = J @ self.reference - self.residuals
        return KnotData(data.z, KnotStatistics(A + J.T @ J, b + y @ J, c + y @ y))


class Weighted(NamedTuple):
    """Curves, their nodes and log weights; H0 and the free nuisances; and the `probes`' χ²."""

    h: Array
    nodes: Array
    log_weights: Array
    samples: Array
    chi2: Array
    probes: list[Probe]


@dataclass(frozen=True, eq=False)
class Proposal:
    """The posterior given `chronometers`, with the probes linearised."""

    process: Process
    probes: tuple[Probe, ...]
    chronometers: KnotData
    linearised: Linearised
    grid: HyperparameterGrid
    weights: Array

    @classmethod
    def of(
        cls, process: Process, batch: Batch, probes: tuple[Probe, ...], share: float
    ) -> Proposal:
        """For the average table of the batch, with a `share` of its weight."""
        grid = HyperparameterGrid.of(process)
        z_max = max(batch.z.max(), *(probe.z.max() for probe in probes))

        def chronometers(knots: Array) -> KnotData:
            averages = (x.mean(axis=0, keepdims=True) for x in KnotData.of(batch, knots).statistics)
            return KnotData(knots, KnotStatistics(*(share * x for x in averages)))

        def linearised(knots: Array) -> Linearised:
            return Linearised.at(probes, knots, interpolation(sets[0], knots) @ best)

        sets = list(curves.knot_sets(process, batch.z, z_max))
        # Gauss-Newton, for middling hyperparameters, from a universe that coasts.
        alpha, length, amplitude = (axis.values[axis.count // 2] for axis in grid)
        best, first = np.median(batch.H / (1 + batch.z)) * (1 + sets[0]), chronometers(sets[0])
        for _ in range(_MOST_STEPS):
            fit = FixedLengthGP(process, alpha, length, linearised(sets[0]).added_to(first))
            step = fit.mean(np.array([amplitude]))[0] - best
            change = np.abs(step / best)[: np.searchsorted(sets[0], z_max) + 1].max()
            best = best + step / max(1, 2 * change)  # which keeps H positive
            if change < _SMALL_STEP:
                break

        few = grid.thinned()
        candidates = (linearised(knots).added_to(chronometers(knots)) for knots in sets)
        data = resolved(candidates, lambda data: few.moments(knot_surfaces(process, data, few)))
        if data is None:
            raise OutOfReach(curves.TOO_ROUGH)
        grid, surfaces = converged(grid, partial(knot_surfaces, process, data))
        weights = grid.weights(surfaces)[0][0]
        return cls(process, probes, chronometers(data.z), linearised(data.z), grid, weights)

    def draw(self, rounds: int, rng: np.random.Generator) -> Weighted:
        knots, data = self.chronometers.z, self.linearised.added_to(self.chronometers)
        h, nodes = curves.draw(self.process, data, self.grid, self.weights, rng, rounds)
        averages = h[: _CHECKED * _AVERAGED].reshape(_CHECKED, _AVERAGED, -1).mean(axis=1)
        probes = [probe.resolving(partial(_rate, knots, averages), _FLAT) for probe in self.probes]
        H0, columns, chi2, log_ratio = h[:, 0], [], np.zeros(len(h)), self.linearised.chi2(h) / 2
        for probe in probes:
            parts = [probe.parabola(_rate(knots, x, probe.z), _FLAT) for x in np.split(h, rounds)]
            parabola = Parabola(*np.hstack(parts))
            nuisance, width = _nuisance(probe, H0, parabola)
            if isinstance(probe.prior, Prior):
                deviates = rng.standard_normal(len(h))
                nuisance = nuisance + width * deviates
                log_ratio += probe.prior.logpdf(nuisance) + deviates**2 / 2 + np.log(width)
                columns.append(nuisance)
            chi2 += parabola(probe.amplitude(H0, nuisance))
        log_weights = np.fmax(log_ratio - chi2 / 2, _NO_WEIGHT)  # which NaN gets too
        return Weighted(h, nodes, log_weights, np.column_stack([H0, *columns]), chi2, probes)


def _weights(log_weights: Array) -> tuple[Array, Array, Array]:
    """Along the last axis: weights up to 1, the effective draws, and whether those are enough."""
    top = log_weights.max(axis=-1, keepdims=True)
    weights = np.exp(log_weights - top)
    total = weights.sum(axis=-1)
    effective = total**2 / np.vecdot(weights, weights)
    return (
        weights,
        effective,
        (effective > _ENOUGH) & (total * _HEAVIEST > 1) & (top[..., 0] > _NO_WEIGHT),
    )


def draws(process: Process, likelihood: Likelihood) -> curves.Draws:
    proposal = Proposal.of(process, Batch.of(likelihood.table), likelihood.probes, 1.0)
    rng = np.random.default_rng(0)
    for rounds in _ROUNDS:
        found = proposal.draw(rounds, rng)
        weights, effective, enough = _weights(found.log_weights)
        if enough and effective > _AIM:
            break
    if not enough:
        raise OutOfReach(
            "the GP cannot join these probes to the table: it sets the scale of H too loosely, "
            "or they conflict with each other or with a prior"
        )
    weights /= weights.sum()
    names, used = ("H0", *likelihood.priors), weights > 0
    summaries = {
        name: _summary(x, weights[used])
        for name, x in zip(names, found.samples[used].T, strict=True)
    }
    by_H0 = np.argsort(found.samples[:, 0])
    even = (np.arange(curves.DRAWS) + 0.5) / curves.DRAWS
    kept = rng.permutation(by_H0[np.searchsorted(np.cumsum(weights[by_H0]), even)])
    h, samples, chi2 = found.h[kept], found.samples[kept], found.chi2[kept]

    knots, (A, b, _) = proposal.chronometers
    log_posterior = likelihood.priors.logpdf(samples[:, 1:]) + h @ b[0]
    log_posterior -= (chi2 + np.vecdot(h @ A[0], h)) / 2
    mean, fitted, by_probe = h.mean(axis=0, keepdims=True), {}, {}
    for probe in found.probes:
        parabola = probe.parabola(_rate(knots, mean, probe.z), _FLAT)
        nuisance = _nuisance(probe, mean[:, 0], parabola)[0]
        by_probe[probe.name] = parabola(probe.amplitude(mean[:, 0], nuisance)).item()
        if isinstance(probe.prior, Prior):
            fitted[probe.nuisance] = nuisance.clip(*probe.prior.bounds).item()
    diagnostics = curves.hyperparameters(proposal.grid, found.nodes[kept])
    return curves.Draws(
        knots,
        h,
        samples,
        summaries,
        log_posterior - log_posterior.max(),
        diagnostics | {"effective_samples": float(effective)},
        fitted=fitted,
        probe_chi2=by_probe,
        probe_excess=float(chi2.mean()) - sum(by_probe.values()),
    )


def _summary(values: Array, weights: Array) -> Summary:
    quantiles = np.quantile(values, LEVELS, weights=weights, method="inverted_cdf")
    mean = weights @ values
    return Summary.of(quantiles, mean, np.sqrt(weights @ (values - mean) ** 2))


def estimates(
    process: Process, batch: Batch, probes: tuple[Probe, ...], levels: tuple[float, ...]
) -> Estimates:
    """The same draws, weighted afresh for each table; NaN where too few of them count."""
    found, rng = Estimates.none(levels, len(batch)), np.random.default_rng(0)
    for rounds, share in zip(_ROUNDS, _SHARES, strict=True):
        left = found.declined
        if left.sum() <= 1 + rounds // _ROUNDS_PER_FIT:
            break
        proposal = Proposal.of(process, batch.whole[:_TYPICAL_TABLES], probes, share)
        more = _reweighted(proposal, share, proposal.draw(rounds, rng), batch[left], levels)
        found = found.replacing(left, more)
    return found


def _reweighted(
    proposal: Proposal, share: float, found: Weighted, batch: Batch, levels: tuple[float, ...]
) -> Estimates:
    if found.log_weights.max() == _NO_WEIGHT:
        return Estimates.none(levels, len(batch))
    by_H0, (knots, ((A,), (b,), (c,))) = np.argsort(found.h[:, 0]), proposal.chronometers
    h, mean = found.h[by_H0], found.h.mean(axis=0)
    log_weights = found.log_weights[by_H0] - h @ b + np.vecdot(h @ A, h) / 2

    # Chronometers see few modes of the curves: h = mean + u modes. With v = (1, u), a table's
    # ln L = vᵀb - vᵀA v / 2 is then one short product of its statistics with terms made from v.
    seen = (h - mean) @ Compression.of(A, b, c).root.T
    variances, directions = np.linalg.eigh(seen.T @ seen / len(h))
    u = seen @ directions[:, variances > _UNSEEN * share]
    basis = np.vstack([mean, u.T @ (h - mean) / (u**2).sum(axis=0)[:, None]])
    each_A, each_b, _ = KnotStatistics.of(batch, interpolation(knots, batch.z) @ basis.T)
    each_A = np.broadcast_to(each_A, (len(batch), *each_A.shape[1:]))
    i, j = np.triu_indices(u.shape[1])
    floor = log_weights - log_weights.max()
    terms = np.vstack([floor, u.T, -(u[:, i] * u[:, j] / (1 + (i == j))).T]).astype(np.float32)
    parts = np.ones((len(batch), 1)), each_b[:, 1:] - each_A[:, 0, 1:], each_A[:, i + 1, j + 1]
    factors = np.hstack(parts).astype(np.float32)
    blocks = np.split(factors, range(_TABLES_AT_ONCE, len(batch), _TABLES_AT_ONCE))
    return Estimates.join([_quantiles(h[:, 0], block @ terms, levels) for block in blocks])


def _quantiles(H0: Array, log_weights: Array, levels: tuple[float, ...]) -> Estimates:
    """For rising `H0`, with one row of weights for each table."""
    weights, _, enough = _weights(log_weights)
    bins = H0.reshape(-1, _DRAWS_PER_BIN)
    mass = weights.reshape(-1, _DRAWS_PER_BIN) @ np.ones(_DRAWS_PER_BIN, weights.dtype)
    below = np.cumsum(mass.reshape(len(weights), -1), axis=1, dtype=float)
    edges = np.append((bins[:-1, -1] + bins[1:, 0]) / 2, H0[-1])
    quantiles = np.array([np.interp(levels, row / row[-1], edges) for row in below])
    powers = np.vander(H0 - H0.mean(), 3, increasing=True).astype(weights.dtype)
    total, first, second = (weights @ powers).T.astype(float)
    sd = np.sqrt(np.abs(second / total - (first / total) ** 2))
    return Estimates(levels, quantiles, sd).declining(~enough)
