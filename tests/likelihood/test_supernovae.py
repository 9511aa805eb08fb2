"""The likelihood of supernovae, and its compression."""

import json
import runpy

import numpy as np
import pytest

import analysis as h0
from analysis.likelihood import releases
from analysis.likelihood.files import read_supernovae
from analysis.likelihood.releases import load_probes
from mock_probes import (
    CURVED,
    FLAT,
    TRUTH,
    Sample,
    chi2,
    integrated,
    rippled,
)


@pytest.mark.parametrize("layout", ["pantheon", "des", "union", "spreadsheet"])
@pytest.mark.parametrize("size", [12, 100])
def test_each_layout_gives_the_plain_likelihood(tmp_path, layout, size):
    sample = Sample(tmp_path, size)
    probe = read_supernovae(*sample.write(layout))
    name, zero = ("M", -19.3) if layout == "pantheon" else ("dM", 0)
    assert (probe.nuisance, probe.size) == (name, size - 2)
    expected = sample.chi2(CURVED.comoving_transverse_distance(sample.z).value, -0.1)
    assert chi2(probe, CURVED, zero - 0.1) == pytest.approx(expected, abs=2e-3)
    determinant = np.linalg.slogdet(2 * np.pi * sample.covariance[2:, 2:])[1]
    assert probe.log_normalisation == pytest.approx(-determinant / 2)


def test_a_remade_compression_reads_back_with_the_full_chi2(tmp_path, monkeypatch):
    sample = Sample(tmp_path)
    summary = runpy.run_path(str(releases.DATA / "compress_supernovae.py"))["summary"]
    (tmp_path / "remade.json").write_text(json.dumps(summary(*sample.write("des"))))
    monkeypatch.setattr(releases, "DATA", tmp_path)
    probe = releases.BUNDLED["des-dovekie"]("remade")
    expected = sample.chi2(CURVED.comoving_transverse_distance(sample.z).value, -0.1)
    assert chi2(probe, CURVED, -0.1) == pytest.approx(expected, abs=2e-3)


@pytest.mark.property
def test_a_resolved_sample_has_the_full_chi2_however_rough_the_history(tmp_path, trials):
    for trial in trials(4):
        sample, rng = Sample(tmp_path, 150, trial), np.random.default_rng(trial)
        rate = rippled(rng.uniform(0.002, 0.03), 10 ** rng.uniform(0.5, 2.2))
        probe = read_supernovae(*sample.write("des")).resolving(rate, FLAT)
        best = probe.nuisance_at(70, probe.parabola(rate(probe.z), FLAT).best)
        found = probe.chi2(np.array(70), rate(probe.z), FLAT, best)
        assert found == pytest.approx(sample.chi2(integrated(rate, sample.z), best), abs=0.01)


def test_a_smooth_history_needs_nothing_finer(tmp_path):
    own = read_supernovae(*Sample(tmp_path).write("des"))
    for probe in (own, *load_probes("desi-dr2,pantheon-plus"), *load_probes("des-dovekie")):
        assert probe.resolving(CURVED.efunc, np.array(CURVED.Ok0)) is probe


def test_refining_keeps_a_mocks_data_and_its_prior(tmp_path):
    real = read_supernovae(*Sample(tmp_path).write("des"))
    (real,) = h0.Likelihood(h0.load("cc33"), (real,)).with_priors({"dM": 0.2}).probes
    mock = real.simulated(60, CURVED.efunc(real.z), 0.0, 0.2, np.random.default_rng(0))
    finer = mock.resolving(rippled(0.02, 90), FLAT)
    assert len(finer.data) > len(mock.data) and finer.prior == mock.prior != h0.Uniform(-2.5, 2.5)
    assert chi2(finer, TRUTH, 0.4) == pytest.approx(chi2(mock, TRUTH, 0.4), abs=0.01)
    assert abs(chi2(real, TRUTH, 0.4) - chi2(mock, TRUTH, 0.4)) > 10
