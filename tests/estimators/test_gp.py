import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process.kernels import RBF

import analysis as h0
import direct_gp
from analysis.estimators.gp.kernels import KERNELS
from analysis.tables.batch import Batch


def scikit_learn(table, kernel="squared-exponential", restarts=3):
    return h0.plain.GP(kernel, restarts=restarts).regressor(table)


def on_a_dense_grid(table, mean):
    return direct_gp.averaged(h0.GP(mean=mean).process, table, 16 if mean == "calibrated" else 48)


def flat_lcdm(z):
    return 70 * np.sqrt(0.3 * (1 + z) ** 3 + 0.7)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_best_fit_and_its_band_match_scikit_learn(cc33, kernel):
    z = np.array([0, 0.65, 1.9, 2.4])
    mean, sd = scikit_learn(cc33, kernel).predict(z[:, None], return_std=True)
    found = h0.GP(kernel=kernel, marginalise=False).fit(cc33)
    assert (found.H0.mean, found.H0.sd) == pytest.approx((mean[0], sd[0]), abs=0.01)
    band = found.reconstruct(z).H
    np.testing.assert_allclose((band.median - mean) / sd, 0, atol=0.003)
    np.testing.assert_allclose(found.curves(z)[0].std(axis=0), sd, rtol=0.05)


def test_the_slope_matches_a_finite_difference_of_scikit_learn(cc33):
    mean, covariance = scikit_learn(cc33).predict([[0.495], [0.505]], return_cov=True)
    difference = np.array([-100, 100])
    slope = h0.GP(marginalise=False).fit(cc33).reconstruct(0.5).slope
    assert slope.median[0] == pytest.approx(difference @ mean, rel=1e-3)
    width = (slope.q975 - slope.q025)[0] / (2 * stats.norm.ppf(0.975))
    assert width == pytest.approx(np.sqrt(difference @ covariance @ difference), rel=0.05)


def test_the_higher_of_two_peaks_is_found(cc33):
    dropped = np.flatnonzero(np.isin(cc33.z, [0.12, 0.6797, 0.7812, 0.88, 0.9, 1.75, 1.965]))
    batch, gp = Batch.of(cc33, dropped[None]), h0.GP(marginalise=False)
    local, best = (
        scikit_learn(batch.table(0), RBF(5, (0.1, 100)), n).predict([[0]])[0] for n in (0, 20)
    )
    assert abs(local - best) > 5
    assert gp.fit(batch.table(0)).H0.mean == pytest.approx(best, abs=0.01)
    assert gp.fit_batch(batch).median[0] == pytest.approx(best, abs=0.05)


def test_random_subsets_match_scikit_learn_with_restarts(cc33):
    study = h0.mrsa(cc33, "gp-opt", draws=12, seed=5)
    expected = [
        scikit_learn(study.subsets.table(i), restarts=8).predict([[0]])[0] for i in range(12)
    ]
    np.testing.assert_allclose(study["gp-opt"].values, expected, atol=0.02)


def test_long_tables_and_repeated_redshifts(synthetic):
    table = synthetic(rows=250)
    table = h0.Table(np.where(table.z > 1.5, table.z.round(1), table.z), table.H, table.sigma)
    batch = Batch.of(table, np.arange(40)[None])
    expected = scikit_learn(batch.table(0), "matern52").predict([[0]])[0]
    gp = h0.GP(kernel="matern52", marginalise=False)
    assert gp.fit(batch.table(0)).H0.mean == pytest.approx(expected, abs=0.02)
    assert gp.fit_batch(batch).median[0] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("mean", ["calibrated", "zero", "constant", "linear"])
def test_marginalising_matches_a_dense_grid(correlated, mean):
    found = h0.GP(mean=mean).fit(correlated).H0
    expected = on_a_dense_grid(correlated, mean)
    assert (found.mean, found.sd, found.q16, found.median, found.q84) == pytest.approx(
        expected, abs=0.02
    )


@pytest.mark.parametrize("mean", ["calibrated", "zero"])
@pytest.mark.parametrize("kind", ["three rows", "narrow", "precise"])
def test_so_it_does_away_from_the_papers_table(cc33, kind, mean):
    z, precision = (np.linspace(0.4, 0.6, 20), 0.1) if kind == "narrow" else (cc33.z, 0.003)
    sigma = precision * flat_lcdm(z)
    table = h0.Table(z, np.random.default_rng(0).normal(flat_lcdm(z), sigma), sigma)
    if kind == "three rows":
        table = h0.Table([0.17, 0.48, 1.3], [83, 97, 168], [8, 62, 17])
    found, (_, _, *expected) = h0.GP(mean=mean).fit(table).H0, on_a_dense_grid(table, mean)
    assert [found.q16, found.median, found.q84] == pytest.approx(expected, abs=0.005 * found.error)


def test_defaults_depend_on_the_case_and_a_given_setting_is_never_ignored(cc33):
    def chosen(**settings):
        process = h0.GP(**settings).process
        return process.mean, process.kernel

    assert chosen() == ("calibrated", "matern52")
    assert chosen(mean="zero") == chosen(marginalise=False) == ("zero", "squared-exponential")
    assert chosen(kernel="squared-exponential") == ("calibrated", "squared-exponential")
    usual = h0.GP().fit(cc33).H0.sd
    assert h0.GP(cubic_sd=0).fit(cc33).H0.sd < usual < h0.GP(amplitudes=(10, 30)).fit(cc33).H0.sd
    assert h0.GP(lengths=(1, 2)).fit(cc33).H0.sd < usual


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "rbf"},
        {"mean": "cubic"},
        {"lengths": (2, 1)},
        {"amplitudes": 3},
        {"cubic_sd": -1},
        {"mean": "zero", "cubic_sd": 40},
    ],
)
def test_unusable_settings_are_refused(settings):
    with pytest.raises(h0.InputError):
        h0.GP(**settings)


def test_curves_are_whole_functions(cc33):
    z = np.array([0, 0.3, 1, 1.9])
    expected = scikit_learn(cc33).predict(z[:, None], return_cov=True)[1]
    sd, found = np.sqrt(np.diag(expected)), h0.GP(marginalise=False).fit(cc33)
    H = found.curves(z)[0]
    np.testing.assert_allclose(np.corrcoef(H.T), expected / np.outer(sd, sd), atol=0.06)
    np.testing.assert_allclose(H[:, 0], found.samples[:, 0])
    np.testing.assert_allclose(found.curves(np.array([1.0]))[0][:, 0], H[:, 2])
    with pytest.raises(h0.InputError, match="run from z = 0 to 5"):
        found.curves(np.array([6.0]))


def test_each_slope_belongs_to_its_curve(cc33):
    z = np.linspace(0, 2, 401)
    H, slope = h0.GP().fit(cc33).curves(z)
    np.testing.assert_allclose(np.trapezoid(slope, z), H[:, -1] - H[:, 0], rtol=1e-3, atol=0.02)


def test_the_log_posterior_is_the_density_of_the_samples(cc33):
    found = h0.GP(marginalise=False).fit(cc33)
    expected = stats.norm.logpdf(found.samples[:, 0], found.H0.mean, found.H0.sd)
    np.testing.assert_allclose(found.log_posterior, expected, atol=0.002)


def test_chi2_is_that_of_the_mean_curve_with_the_effective_parameters_taken_off(cc33):
    regressor = scikit_learn(cc33)
    mean, sd = regressor.predict(cc33.z[:, None], return_std=True)
    found = h0.GP(marginalise=False).fit(cc33).diagnostics
    assert found["chi2"] == pytest.approx(np.sum(((cc33.H - mean) / cc33.sigma) ** 2), abs=0.01)
    assert found["dof"] == pytest.approx(33 - np.sum((sd / cc33.sigma) ** 2), abs=0.15)


def test_a_best_fit_at_a_limit_of_the_length_is_declined_alone_and_in_a_batch(cc33):
    gp, low = h0.GP(marginalise=False), np.flatnonzero(cc33.z <= 1)
    batch = Batch.of(
        cc33, np.array([low, np.delete(np.arange(33), [0, 5, 10, 15, 20, 25, 27, 32])])
    )
    with pytest.raises(h0.OutOfReach, match="limit ℓ = 100"):
        gp.fit(batch.table(0))
    assert gp.fit_batch(batch).declined.tolist() == [True, False]


def test_a_row_at_the_cmb_does_not_starve_the_others_of_knots():
    z = np.append(np.linspace(0.1, 2, 200), 1100)
    sigma = np.append(np.full(200, 0.05), 0.01) * flat_lcdm(z)
    table = h0.Table(z, np.random.default_rng(0).normal(flat_lcdm(z), sigma), sigma)
    found = h0.GP(marginalise=False).fit(table)
    process, lengths = h0.GP(marginalise=False).process, np.geomspace(3, 40, 200)
    scan = np.hstack([direct_gp.at_node(process, table, length, 1, 5000) for length in lengths])
    _, mean, variance = scan[:, scan[0].argmax()]
    assert (found.H0.mean, found.H0.sd) == pytest.approx((mean, variance**0.5), abs=0.03)
    assert any("σf at its limit" in text for text in found.warnings)
    assert found.diagnostics["chi2"] > 1.5 * found.diagnostics["dof"]


def test_the_default_fit_loads_no_heavy_library():
    heavy = ["sklearn", "numba", "scipy.stats", "scipy.optimize", "scipy.interpolate"]
    script = (
        "import sys, analysis as h0; h0.GP().fit(h0.load('cc33')).derived; "
        f"sys.exit(' '.join(sys.modules.keys() & {heavy}) or None)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_code_is_compiled_where_no_cache_can_be_written():
    from analysis.support.compiling import compiled

    # A function with no source file has nowhere for a cache, as in a read-only installation.
    assert compiled(eval("lambda x: x + 1"))(1) == 2


def test_a_given_mean_is_followed_where_it_fits_the_data(cc33):
    def line(z):
        return 65 + 50 * z

    found = h0.GP(mean=line).fit(cc33.with_values(line(cc33.z)))
    assert found.H0.median == pytest.approx(65, abs=0.01)
    assert found.reconstruct(1).slope.median[0] == pytest.approx(50, abs=0.2)


@pytest.mark.parametrize("mean", ["calibrated", "zero"])
@pytest.mark.parametrize("shared_errors", [False, True])
def test_leaving_one_row_out_of_a_long_table_matches_a_refit(synthetic, mean, shared_errors):
    table, gp = synthetic(rows=200), h0.GP(mean=mean)
    table = h0.with_systematics(table) if shared_errors else table
    batch, checked = Batch.of(table, np.arange(200)[:, None]), np.array([table.z.argmin(), 170])
    refits = [gp.fit(batch.table(index)).H0 for index in checked]
    found = gp.fit_batch(batch)[checked]
    np.testing.assert_allclose(found.median, [H0.median for H0 in refits], atol=2e-3)
    np.testing.assert_allclose(found.sd, [H0.sd for H0 in refits], atol=2e-3)


def test_tables_that_a_gp_cannot_fit_are_refused(cc33):
    with pytest.raises(h0.InputError, match="rounding"):
        h0.GP().fit(h0.Table(cc33.z, cc33.H, cc33.sigma * 1e-5))
    with pytest.raises(h0.InputError, match="more than one redshift"):
        h0.GP().fit(h0.Table(np.ones(33), cc33.H, cc33.sigma))
    for gp in (h0.GP(), h0.GP(mean="zero"), h0.GP(marginalise=False)):
        with pytest.raises(h0.OutOfReach):
            gp.fit(h0.Table(cc33.z, cc33.H, cc33.sigma / 100))
