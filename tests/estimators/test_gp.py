import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, RationalQuadratic

import analysis as h0
from analysis.tables.batch import Batch

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
LENGTHS = (0.1, 100)
KERNELS = {
    "squared-exponential": RBF(2, LENGTHS),
    **{f"matern{n}2": Matern(2, LENGTHS, nu=n / 2) for n in (3, 5, 7, 9)},
    "rational-quadratic": RationalQuadratic(2, 1, LENGTHS, (0.1, 1000)),
}


def without_gradients(loss, start, bounds):
    """scikit-learn's gradients are rough for ν > 5/2, and its own optimiser stops short."""
    found = optimize.minimize(loss, start, args=(False,), method="Nelder-Mead", bounds=bounds)
    return found.x, found.fun


def scikit_learn(table, kernel="squared-exponential", restarts=0):
    scaled = ConstantKernel(130**2, (20**2, 5000**2)) * KERNELS[kernel]
    regressor = GaussianProcessRegressor(
        scaled,
        optimizer=without_gradients if kernel in ("matern72", "matern92") else "fmin_l_bfgs_b",
        alpha=table.sigma**2,
        n_restarts_optimizer=restarts,
        random_state=0,
    )
    return regressor.fit(table.z[:, None], table.H)


def by_hand(table, amplitude, length, trend=0.0):
    """ln L and H0's mean and variance for the squared exponential kernel."""
    z = np.append(0, table.z)
    prior = amplitude**2 * np.exp(-0.5 * (np.subtract.outer(z, z) / length) ** 2) + trend
    total = prior[1:, 1:] + table.covariance
    gain = np.linalg.solve(total, prior[0, 1:])
    log_likelihood = -(table.H @ np.linalg.solve(total, table.H) + np.linalg.slogdet(total)[1]) / 2
    return log_likelihood, gain @ table.H, prior[0, 0] - gain @ prior[0, 1:]


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_best_fit_and_its_band_match_scikit_learn(cc33, kernel):
    z = np.array([0, 0.65, 1.9, 2.4])
    mean, sd = scikit_learn(cc33, kernel).predict(z[:, None], return_std=True)
    found = h0.GP(kernel=kernel, marginalise=False).fit(cc33)
    assert (found.H0.mean, found.H0.sd) == pytest.approx((mean[0], sd[0]), abs=0.01)
    band = found.reconstruct(z).H
    np.testing.assert_allclose(band.q84, mean + stats.norm.ppf(0.84) * sd, rtol=2e-3)


def test_the_slope_matches_a_finite_difference_of_scikit_learn(cc33):
    mean, covariance = scikit_learn(cc33).predict([[0.495], [0.505]], return_cov=True)
    difference = np.array([-100, 100])
    slope = h0.GP(marginalise=False).fit(cc33).reconstruct(0.5).slope
    assert slope.median[0] == pytest.approx(difference @ mean, rel=1e-3)
    width = (slope.q975 - slope.q025)[0] / (2 * stats.norm.ppf(0.975))
    assert width == pytest.approx(np.sqrt(difference @ covariance @ difference), rel=5e-3)


def test_the_higher_of_two_peaks_is_found(cc33):
    dropped = np.flatnonzero(np.isin(cc33.z, [0.12, 0.6797, 0.7812, 0.88, 0.9, 1.75, 1.965]))
    batch, gp = Batch.of(cc33, dropped[None]), h0.GP(marginalise=False)
    local, best = (scikit_learn(batch.table(0), restarts=n).predict([[0]])[0] for n in (0, 20))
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


@pytest.mark.parametrize(("mean", "terms"), [("zero", 0), ("constant", 1), ("linear", 2)])
def test_marginalising_matches_a_fine_grid(correlated, mean, terms):
    powers = np.append(0, correlated.z)[:, None] ** np.arange(terms)
    middles = (np.arange(50) + 0.5) / 50
    log_likelihood, means, variances = np.transpose(
        [
            by_hand(correlated, amplitude, length, 1e6 * powers @ powers.T)
            for amplitude in 20 * 250**middles
            for length in 0.1 * 1000**middles
        ]
    )
    weights = np.exp(log_likelihood - log_likelihood.max())
    centre = np.average(means, weights=weights)
    sd = np.sqrt(np.average(variances + (means - centre) ** 2, weights=weights))
    found = h0.GP(mean=mean).fit(correlated).H0
    assert (found.mean, found.sd) == pytest.approx((centre, sd), abs=0.03)
    subset = h0.GP(mean=mean).fit_batch(Batch.of(correlated, np.array([[17]])))
    assert subset.sd[0] == pytest.approx(
        h0.GP(mean=mean).fit(correlated.drop("row=18")).H0.sd, abs=0.01
    )


def test_a_given_mean_is_followed_where_it_fits_the_data(cc33):
    def line(z):
        return 65 + 50 * z

    found = h0.GP(mean=line).fit(cc33.with_values(line(cc33.z)))
    assert found.H0.median == pytest.approx(65, abs=0.01)
    assert found.reconstruct(1).slope.median[0] == pytest.approx(50, abs=0.2)


@pytest.mark.parametrize("mean", ["zero", "linear"])
@pytest.mark.parametrize("shared_errors", [False, True])
def test_leaving_one_row_out_of_a_long_table_matches_a_refit(synthetic, mean, shared_errors):
    table, gp = synthetic(rows=200), h0.GP(mean=mean)
    table = h0.with_systematics(table) if shared_errors else table
    batch = Batch.of(table, np.array([[table.z.argmin()], [7]]))
    refits = [gp.fit(batch.table(index)).H0 for index in range(2)]
    found = gp.fit_batch(batch)
    np.testing.assert_allclose(found.median, [H0.median for H0 in refits], atol=2e-3)
    np.testing.assert_allclose(found.sd, [H0.sd for H0 in refits], atol=2e-3)


def test_tables_that_a_gp_cannot_fit_are_refused(cc33):
    with pytest.raises(h0.InputError, match="rounding"):
        h0.GP().fit(h0.Table(cc33.z, cc33.H, cc33.sigma * 1e-5))
    with pytest.raises(h0.InputError, match="more than one redshift"):
        h0.GP().fit(h0.Table(np.ones(33), cc33.H, cc33.sigma))
