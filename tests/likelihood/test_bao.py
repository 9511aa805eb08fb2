"""The likelihood of BAO."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from analysis.likelihood.files import read_bao
from analysis.likelihood.releases import load_probes
from mock_probes import CURVED, FLAT, TRUTH, bao_prediction, chi2, integrated, quadratic, write_bao


def test_bao_likelihood_is_the_plain_gaussian(tmp_path):
    files, z, quantities, values, covariance = write_bao(tmp_path)
    probe = read_bao(*files)
    expected = multivariate_normal.logpdf(
        values, bao_prediction(CURVED, 152, z, quantities), covariance
    )
    assert probe.log_normalisation - chi2(probe, CURVED, 152) / 2 == pytest.approx(expected, 1e-4)


def test_bao_surveys_at_other_redshifts_share_one_sound_horizon(tmp_path):
    nearby = read_bao(*write_bao(tmp_path, [0.15], ["DV"])[0])
    (desi,), (both,) = load_probes("desi-dr2"), load_probes(["desi-dr2", nearby])
    apart = chi2(desi, CURVED, 150) + chi2(nearby, CURVED, 150)
    assert chi2(both, CURVED, 150) == pytest.approx(apart, abs=1e-3)
    assert both.log_normalisation == desi.log_normalisation + nearby.log_normalisation


def test_a_jump_is_integrated_for_bao(tmp_path):
    def rate(z):
        return TRUTH.efunc(z) * np.where(z > 1.7, 0.9, 1)

    files, z, _, values, covariance = write_bao(tmp_path, [1.0, 2.3], ["DM", "DM"])
    coarse = read_bao(*files)
    expected = quadratic(values - integrated(rate, z, [1.7]) / 147, covariance)
    errors = [
        abs(probe.chi2(np.array(70), rate(probe.z), FLAT, 147) - expected)
        for probe in (coarse.resolving(rate, FLAT), coarse)
    ]
    assert errors[0] < 0.1 < errors[1]
