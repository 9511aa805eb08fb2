import numpy as np
import pytest
from scipy.optimize import curve_fit

import analysis as h0
from analysis.studies.accuracy import systematics_recovery
from analysis.tables.systematics import fractions


def test_measured_scaling_by_hand():
    table = h0.Table([0.01, 0.1, 3.0], [70, 80, 300], [5, 6, 7])
    imf = np.array([70 * 0.47, 80 * 0.47, 300 * 0.20]) / 100
    sps = np.array([70 * 9.91, 80 * (9.91 + 6.98) / 2, 300 * 2.34]) / 100
    expected = np.diag([25, 36, 49]) + np.outer(imf, imf) + np.outer(sps, sps)
    np.testing.assert_allclose(h0.with_systematics(table, scale="measured").covariance, expected)


def test_the_fitted_curve_is_the_best_fit_under_its_own_covariance(cc33, correlated):
    def curve(z, H0, Om0):
        return H0 * np.sqrt(Om0 * (1 + z) ** 3 + 1 - Om0)

    best, _ = curve_fit(curve, cc33.z, cc33.H, [70, 0.3], sigma=correlated.covariance)
    modes = curve(cc33.z, *best)[:, None] * fractions(cc33.z)
    np.testing.assert_allclose(correlated.covariance - cc33.covariance, modes @ modes.T, rtol=5e-3)


def test_measured_scaling_biases_low_and_fitted_scaling_mends_most_of_it(cc33):
    measured, fitted = (
        systematics_recovery(cc33, cc33.z > 0, scale, draws=300) for scale in ("measured", "fitted")
    )
    assert measured.overconfident and not fitted.overconfident
    assert measured.bias.value < -5 and abs(fitted.bias.value) < 2


def test_a_bundled_table_gets_them_on_morescos_rows_after_selection():
    plain = h0.load("cc33", drop="row=1,5")
    table = h0.load("cc33", drop="row=1,5", systematics="moresco2020")
    assert len(table) == 31
    np.testing.assert_array_equal(table.sigma > plain.sigma, plain.matching("author=Moresco"))


def test_the_latest_table_has_them_unless_declined():
    default, bare = h0.load("cc-latest"), h0.load("cc-latest", systematics="none")
    assert (default.sigma > bare.sigma + 1e-9).sum() == 15
    assert np.count_nonzero(bare.correlation) == len(bare) + 6


def test_options_for_absent_systematics_are_refused():
    with pytest.raises(h0.InputError, match="moresco2020"):
        h0.load("cc33", systematics_scale="measured")
