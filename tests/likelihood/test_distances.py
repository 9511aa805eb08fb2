"""Distances from E(z)."""

import numpy as np
import pytest
from astropy.cosmology import w0waCDM

from analysis.likelihood.distances import Distances


@pytest.mark.property
def test_distances_are_astropys(trials):
    for trial in trials(20):
        rng = np.random.default_rng(trial)
        Om0, Ok0, w0, wa = rng.uniform([0.2, -0.2, -1.4, -1.5], [0.5, 0.3, -0.6, 0.5])
        universe = w0waCDM(70, Om0, 1 - Om0 - Ok0, w0=w0, wa=wa)
        distances = Distances(rng.uniform(0.001, 2.5, 4), panels=rng.integers(1, 4))
        expected = universe.comoving_transverse_distance(distances.z) / universe.hubble_distance
        found = distances.transverse(universe.efunc(distances.nodes), Ok0)
        np.testing.assert_allclose(found, expected.value, rtol=2e-5)
        assert 0 < distances.nodes.min() < distances.nodes.max() < distances.z.max()


def test_each_history_has_its_own_curvature_and_none_passes_the_antipode():
    distances = Distances(np.array([2.0]))
    found = distances.transverse(np.ones((4, len(distances.nodes))), np.array([0, 1, -1, -4]))
    np.testing.assert_allclose(found[:, 0], [2, np.sinh(2), np.sin(2), np.nan])
