from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import stats

import analysis as h0
from analysis.studies.accuracy import calibration_ranks
from analysis.studies.forecast import forecast_error, points_needed
from analysis.studies.mocks import Envelope, mock_tables
from analysis.tables.systematics import fractions

LINE = h0.Truth("line", lambda z: 70 + 50 * z)


@dataclass(frozen=True)
class Overconfident(h0.Exact):
    def fit_batch(self, batch, levels):
        return super().fit_batch(
            replace(batch, noise=replace(batch.noise, sigma=0.7 * batch.sigma)), levels
        )


PAIR = {"honest": h0.Exact(), "overconfident": Overconfident()}


def test_coverage_catches_an_overconfident_estimator(correlated):
    study = h0.simulate(correlated, PAIR, draws=2000)
    assert not study["honest"].overconfident and study["overconfident"].overconfident
    expected = 2 * stats.norm.cdf(0.7 * stats.norm.ppf(0.84)) - 1
    assert study["overconfident"].coverage(68).value == pytest.approx(expected, abs=0.04)
    assert study["honest"].coverage(95).error == pytest.approx(np.sqrt(0.05 * 0.95 / 2000), rel=0.2)


def test_calibration_catches_an_overconfident_estimator(cc33):
    ranks = calibration_ranks(cc33, PAIR, h0.FLAT_LCDM, draws=2000)
    assert stats.chisquare(ranks["honest"]).pvalue > 0.001
    assert stats.chisquare(ranks["overconfident"]).pvalue < 1e-10


def test_realistic_mocks_have_the_tables_covariance(correlated):
    H = mock_tables(correlated, LINE, "realistic", 20_000, 0).H
    np.testing.assert_allclose(np.corrcoef(H.T), correlated.correlation, atol=0.035)
    np.testing.assert_allclose(H.std(axis=0), correlated.sigma, rtol=0.025)
    np.testing.assert_array_equal(
        mock_tables(correlated, LINE, "realistic", 5, 0).H.round(9), H[:5].round(9)
    )


@pytest.mark.parametrize(
    ("recipe", "moments"), [("paper", (0, 0)), ("paper-noisy", (0, 1)), ("paper-printed", (1, 0))]
)
def test_the_readings_of_the_papers_recipe(cc33, recipe, moments):
    mocks, lines = mock_tables(cc33, LINE, recipe, 500, 0), Envelope.of(cc33)
    pulls = (mocks.H - LINE.curve(mocks.z)) / mocks.sigma
    assert (pulls.mean(), pulls.std()) == pytest.approx(moments, abs=0.03)
    inside = (lines.lower(mocks.z) < mocks.sigma) & (mocks.sigma < lines.upper(mocks.z))
    assert inside.mean() == pytest.approx(0.954, abs=0.01)
    assert (mocks.z < 0.5).mean() == pytest.approx((cc33.z < 0.5).mean(), abs=0.02)


def test_the_envelope_finds_planted_lines_and_an_outlier():
    z = np.tile(np.linspace(0.1, 2, 8), 2)
    sigma = np.where(np.arange(16) < 8, 5 + 4 * z, 9 + 7 * z)
    lines = Envelope.of(h0.Table([*z, 1], [*LINE.curve(z), 120], [*sigma, 80]))
    assert np.flatnonzero(lines.outliers).tolist() == [16]
    np.testing.assert_allclose([lines.lower.coef, lines.upper.coef], [[5, 4], [9, 7]])


@pytest.mark.parametrize("systematics", [None, fractions])
def test_the_forecast_matches_a_fit_of_noiseless_points(systematics):
    fiducial, z = np.array([68, 0.32]), 0.07 + 1.93 * (np.arange(200) + 0.5) / 200
    H = h0.FLAT_LCDM.H(z, fiducial)
    table = h0.Table(z, H, 0.1 * H)
    error = h0.Exact().fit(h0.with_systematics(table) if systematics else table).H0.sd
    assert forecast_error(fiducial, 200, 0.1, systematics) == pytest.approx(error, rel=0.01)
    assert points_needed(error, fiducial, 0.1, systematics) == pytest.approx(200, rel=0.08)
