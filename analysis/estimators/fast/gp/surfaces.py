"""The likelihood over the grid of hyperparameters, by whichever route suits the batch."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from analysis.arrays import Array
from analysis.estimators.fast.gp.prior import AMPLITUDES, LENGTHS, Process
from analysis.estimators.fast.gp.reduction import Reduced
from analysis.estimators.fast.gp.spectral import Spectrum
from analysis.tables.batch import Batch

SMALL_TABLE = 100


def surfaces(process: Process, batch: Batch) -> Iterator[Array]:
    """ln L, up to a constant, and H0's mean and variance, for a few tables at a time.

    Each array has shape (tables, 3, lengths, amplitudes).
    """
    small, subsets = batch.rows <= SMALL_TABLE, bool(batch.dropped.size)
    if small and (subsets or len(batch.z) > 1):
        # Numba is slow to load, and single fits do without it.
        from analysis.estimators.fast.gp import elimination

        yield from (elimination.subsets if subsets else elimination.separate_tables)(process, batch)
    elif batch.dropped.shape[1] == 1:
        yield _without_one_row(process, batch)
    else:
        step = 1 if len(batch.z) > 1 else 16 if subsets else len(batch)
        for start in range(0, len(batch), step):
            yield reduced_surfaces(process, Reduced.of(batch[start : start + step]))


def reduced_surfaces(process: Process, tables: Reduced) -> Array:
    by_length = [Spectrum(process, length, tables).surfaces(AMPLITUDES) for length in LENGTHS]
    return np.stack(by_length, axis=2)


def _without_one_row(process: Process, batch: Batch) -> Array:
    """Rank-one downdates of the whole table, with P = (K + C)⁻¹ from the Woodbury identity."""
    rows, whole = batch.dropped[:, 0], Reduced.of(batch.whole)
    weights = batch.precision_rows(rows)
    own, data, pull = weights[np.arange(len(rows)), rows], weights @ batch.H[0], weights @ whole.B
    by_length = []
    for length in LENGTHS:
        spectrum = Spectrum(process, length, whole)
        seen, today = pull @ spectrum.at_knots, spectrum.at_knots[:1]
        diagonal = own[:, None] - spectrum.covariance(seen, seen, AMPLITUDES)[0]
        alpha = data[:, None] - spectrum.mean(seen, AMPLITUDES)[0]
        beta = spectrum.covariance(seen, today, AMPLITUDES)[0]
        changes = (alpha**2 - diagonal * np.log(diagonal)) / 2, -alpha * beta, beta**2
        by_length.append(
            spectrum.surfaces(AMPLITUDES) + (np.array(changes) / diagonal).swapaxes(0, 1)
        )
    return np.stack(by_length, axis=2)
