"""Every quick route of the parametric methods against a plain one, on random tables."""

import numpy as np
import pytest
from scipy import stats

import analysis as h0
from analysis.estimators.estimates import Estimates
from analysis.estimators.gaussian_mixture import GaussianMixture
from analysis.likelihood.releases import load_probes
from analysis.posterior import DENSITY_LEVELS, LEVELS
from analysis.tables.batch import Batch

pytestmark = pytest.mark.property


def random_table(rng):
    """3 to 2,000 rows, a narrow or wide range, errors of 0.1% to 50%, correlated or not."""
    rows, precision = int(3 * 667 ** rng.random() ** 1.5), 0.001 * 500 ** rng.random()
    z = rng.uniform(0, 0.8) + 0.1 * 25 ** rng.random() * rng.random(rows)
    H = h0.FLAT_LCDM.H(z, rng.uniform([60, 0.15], [80, 0.5]))
    table = h0.Table(z, H, H * precision * rng.uniform(0.5, 1, rows))
    if rng.random() < 0.5:
        mode = table.sigma * rng.uniform(0.2, 2) * np.cos(rng.uniform(0, 3) * z)
        table = table.with_covariance(table.covariance + np.outer(mode, mode))
    return table.with_values(H + table.noise.colour(rng.standard_normal(rows)))


WIDE = {"H0": "uniform:10,200"}


def test_exact_matches_a_dense_sum(trials):
    model = h0.FLAT_LCDM.with_priors(WIDE)
    for seed in trials(6):
        table = random_table(np.random.default_rng(seed))
        found = h0.Exact(model).fit(table)
        Om0 = found.parameters["Om0"]
        edges = np.linspace(*np.clip(Om0.mean + 12 * Om0.sd * np.array([-1, 1]), 0, 1), 1501)
        E = np.sqrt(1 + (edges[1:] + edges[:-1]) / 2 * ((1 + table.z[:, None]) ** 3 - 1))
        E, y = table.noise.whiten(E.T), table.noise.whiten(table.H)
        a = np.vecdot(E, E)
        centre = E @ y / a
        log_weights = -(((y - centre[:, None] * E) ** 2).sum(axis=1) + np.log(a)) / 2
        H0 = found.H0
        points = np.array([10, H0.q025, H0.q16, H0.median, H0.q84, H0.q975, 200])
        cdf = stats.norm.cdf((points[:, None] - centre) * np.sqrt(a)) @ np.exp(
            log_weights - log_weights.max()
        )
        np.testing.assert_allclose(
            (cdf[1:-1] - cdf[0]) / (cdf[-1] - cdf[0]), LEVELS, atol=1e-3, err_msg=seed
        )


def test_exact_batches_match_single_fits(trials):
    for seed in trials(5):
        rng = np.random.default_rng([1, seed])
        table = random_table(rng)
        priors = [WIDE, {"H0": "normal:70,5"}, {"H0": "loguniform:20,150"}][rng.integers(3)]
        exact = h0.Exact([h0.FLAT_LCDM, h0.LCDM][seed % 2].with_priors(priors))
        probes = load_probes("desi-dr2") if rng.random() < 0.3 else ()
        if len(table) > 6 and rng.random() < 0.5:
            batch = Batch.of(table, np.sort(rng.random((12, len(table))).argsort()[:, :3]))
        else:
            H = table.H + table.noise.colour(rng.standard_normal((12, len(table))))
            batch = Batch.stacked(table.z, H, table.sigma, table.correlation)
        found = exact.fit_batch(batch, LEVELS, probes)
        try:
            H0 = exact.fit(h0.Likelihood(batch.table(11), probes)).H0
        except h0.InputError as refusal:
            assert "piles up" in str(refusal) and found.declined[11], seed
            continue
        expected = [H0.q025, H0.q16, H0.median, H0.q84, H0.q975]
        # Quadrature is far better than the 0.03σ that is promised for a median by reweighting.
        is_sampled = probes or "log" in priors["H0"]
        tolerances = np.array([0.12, 0.05, 0.03, 0.05, 0.12]) if is_sampled else 0.005
        assert (np.abs(found.quantiles[11] - expected) < tolerances * H0.error).all(), seed


def test_emcee_matches_exact(trials):
    for seed in trials(3):
        table = random_table(np.random.default_rng([2, seed]))
        model = [h0.FLAT_LCDM, h0.LCDM, h0.WCDM][seed % 3].with_priors(WIDE)
        chain, exact = h0.Emcee(model, seed, 8000).fit(table), h0.Exact(model).fit(table)
        assert chain.H0.mean == pytest.approx(exact.H0.mean, abs=0.05 * exact.H0.sd), seed
        assert chain.H0.error == pytest.approx(exact.H0.error, rel=0.05), seed
        evidence = exact.diagnostics["log_evidence"]
        assert chain.diagnostics["log_evidence"] == pytest.approx(evidence, abs=0.05), seed


def test_sums_of_gaussians_of_any_widths(trials):
    for seed in trials(12):
        rng = np.random.default_rng(seed)
        count = rng.integers(1, 40)
        centre, sd = rng.normal(70, 10, count), 10 ** rng.uniform(0, rng.uniform(0, 3.5), count)
        weights = rng.dirichlet(np.ones(count))
        found = GaussianMixture(np.log(weights)[None], centre[None], sd[None])
        cdf = stats.norm.cdf(found.quantiles(LEVELS).T, centre, sd) @ weights
        np.testing.assert_allclose(cdf, LEVELS, atol=1e-3, err_msg=seed)
        variance = weights @ (sd**2 + (centre - weights @ centre) ** 2)
        assert found.moments[1][0] == pytest.approx(variance**0.5, rel=2e-3), seed


def test_the_density_between_quantiles():
    def log_density(reference, x):
        quantiles = reference.ppf(DENSITY_LEVELS)[None]
        return Estimates(DENSITY_LEVELS, quantiles, np.ones(1)).log_density(x)[0]

    normal, skewed = stats.norm(70, 3), stats.gamma(8)
    assert log_density(normal, 55) == pytest.approx(normal.logpdf(55))
    draws = skewed.ppf((np.arange(400) + 0.5) / 400)
    found = np.mean([log_density(skewed, x) for x in draws])
    assert found == pytest.approx(skewed.logpdf(draws).mean(), abs=0.005)
