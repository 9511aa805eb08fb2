"""The bundled probes, and which probes may be combined."""

import numpy as np
import pytest

import analysis as h0
from analysis.errors import InputError, OutOfReach
from analysis.likelihood.releases import check_combination, load_probes
from mock_probes import CURVED, FLAT, chi2, rippled


@pytest.mark.parametrize("name", ["pantheon-plus", "des-dovekie"])
def test_a_history_too_rough_for_a_bundled_compression_is_pointed_to_the_files(name):
    with pytest.raises(OutOfReach, match="too rough.*--supernovae FILE"):
        load_probes(name)[0].resolving(rippled(0.02, 120), FLAT)


def test_a_bundled_compression_has_more_knots_in_reserve():
    (usual,), rate = load_probes("des-dovekie"), rippled(0.01, 35)
    finer = usual.resolving(rate, FLAT)
    assert len(finer.data) > len(usual.data)
    assert chi2(finer, CURVED, 0.0) == pytest.approx(chi2(usual, CURVED, 0.0), abs=0.01)


@pytest.mark.parametrize(
    ("name", "size", "Om0", "sd"),
    [
        ("desi-dr2", 13, 0.2975, 0.0086),  # arXiv:2503.14738
        ("pantheon-plus", 1590, 0.334, 0.018),  # arXiv:2202.04077
        ("des-dovekie", 1820, 0.3306, 0.0154),  # the released chain of arXiv:2511.07517
    ],
)
def test_bundled_probes_give_their_published_matter_density(name, size, Om0, sd):
    (probe,), grid = load_probes(name), np.linspace(0.2, 0.45, 251)
    fit = probe.parabola(np.sqrt(1 + grid[:, None] * ((1 + probe.z) ** 3 - 1)), FLAT)
    weights = np.exp((fit.minimum.min() - fit.minimum) / 2)
    mean = np.average(grid, weights=weights)
    assert probe.size == size
    assert mean == pytest.approx(Om0, abs=0.12 * sd)
    assert np.sqrt(np.average((grid - mean) ** 2, weights=weights)) == pytest.approx(sd, rel=0.02)


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [
        ("pantheon-plus, des-dovekie", "share objects"),
        (["desi-dr2", "desi-dr2"], "share galaxies"),
        ("desi", "choose from desi-dr2"),
    ],
)
def test_probes_that_do_not_combine_are_refused(chosen, cause):
    with pytest.raises(InputError, match=cause):
        load_probes(chosen)


def test_bao_are_refused_only_beside_a_table_that_holds_some():
    z, H, sigma = [0.2, 0.9, 1.3], [75, 115, 150], [1, 1, 1]
    mixed = h0.Table(z, H, sigma, columns={"method": ["CC", "BAO", "BAO"]})
    with pytest.raises(InputError, match="--drop row=2,3"):
        check_combination(mixed, load_probes("desi-dr2"))
    check_combination(mixed, load_probes("pantheon-plus"))
    check_combination(h0.Table(z, H, sigma), load_probes("desi-dr2"))
