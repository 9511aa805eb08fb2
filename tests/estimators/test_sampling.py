"""The importance sampler and the reweighting of its draws, against independent answers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import cumulative_trapezoid

import analysis as h0
from analysis.estimators.sampling import importance
from analysis.estimators.sampling.student_mixture import StudentMixture
from analysis.likelihood.releases import load_probes
from analysis.likelihood.target import Target
from analysis.posterior import LEVELS
from analysis.studies.mocks import ProbeSimulator, mock_tables
from analysis.studies.truths import model_truth
from analysis.tables.batch import Batch


class Linear(h0.DataSet):
    def predict(self, background):
        return np.column_stack([background[name] for name in self.parameters]) @ self.design.T


def gaussian_problem(rng, dimensions):
    """Data that are linear in their own parameters, with the answers in closed form."""
    design = rng.standard_normal((dimensions, dimensions)) * 10 ** rng.uniform(
        -1, 2, (dimensions, 1)
    )
    values = design @ rng.standard_normal(dimensions) + rng.standard_normal(dimensions)
    priors = {f"p{i}": "normal:0,1" for i in range(dimensions)}
    data = Linear("linear", values, np.ones(dimensions)).changed(parameters=priors, design=design)
    covariance = np.linalg.inv(design.T @ design + np.eye(dimensions))
    evidence = stats.multivariate_normal.logpdf(values, cov=design @ design.T + np.eye(dimensions))
    return data, covariance @ design.T @ values, np.sqrt(np.diag(covariance)), evidence


@pytest.mark.property
def test_a_gaussian_in_up_to_ten_parameters_is_as_accurate_as_stated(trials):
    """The stated error is a standard error, so it is judged over all of the fits together."""
    errors, stated = [], []
    for seed in trials(4):
        data, mean, sd, evidence = gaussian_problem(
            np.random.default_rng(seed), (2, 4, 7, 10)[seed % 4]
        )
        found = h0.Exact(h0.Model("none", lambda z: 1 + z)).fit(h0.Likelihood(None, (data,)))
        quantiles = np.array([[s.q16, s.median, s.q84] for s in found.parameters.values()])
        scores = (quantiles - mean[:, None]) / sd[:, None]
        errors += [*np.abs(scores - stats.norm.ppf([0.16, 0.5, 0.84])).flat]
        stated += [found.diagnostics["numerical_error"]] * scores.size
        assert found.diagnostics["log_evidence"] == pytest.approx(evidence, abs=0.01), seed
        assert list(found.best_fit.values()) == pytest.approx(mean, abs=0.01 * sd.max()), seed
    assert np.mean(np.square(np.divide(errors, stated))) < 1
    assert np.quantile(errors, 0.99) < 0.01 and max(errors) < 0.02


@pytest.mark.parametrize("rd", ["uniform:100,200", "normal:147,0.3", "uniform:146,148"])
def test_a_joint_fit_matches_a_grid_with_its_own_distances(cc33, rd):
    desi = h0.probe("desi-dr2")
    likelihood = h0.Likelihood(cc33, (desi,)).with_priors({"rd": rd})
    found, prior = h0.Exact().fit(likelihood), likelihood.priors["rd"]
    ranges = [s.mean + 6 * s.sd * np.array([-1, 1]) for s in found.parameters.values()]
    ranges[2] = ranges[2].clip(*prior.bounds)
    edges = [
        np.linspace(*limits, count + 1)
        for limits, count in zip(ranges, (240, 80, 240), strict=True)
    ]
    H0, Om0, ruler = ((edge[1:] + edge[:-1]) / 2 for edge in edges)
    fine, log_density = np.linspace(0, 2.33, 4001), np.empty((240, 80, 240))
    for j, matter in enumerate(Om0):
        E = np.sqrt(matter * ((1 + fine) ** 3 - 1) + 1)
        D_M = np.interp(desi.z, fine, cumulative_trapezoid(1 / E, fine, initial=0))
        D_H = 1 / np.interp(desi.z, fine, E)
        shape = np.select(
            [desi.quantities == "DM", desi.quantities == "DH"],
            [D_M, D_H],
            np.cbrt(desi.z * D_M**2 * D_H),
        )
        predicted = 299_792.458 / np.outer(H0, ruler)[..., None] * shape
        bao = stats.multivariate_normal.logpdf(predicted, desi.values, desi.noise.matrix)
        own = stats.norm.logpdf(cc33.H, np.outer(H0, np.interp(cc33.z, fine, E)), cc33.sigma)
        log_density[:, j] = bao + own.sum(axis=1)[:, None] + prior.logpdf(ruler) - np.log(60)
    density = np.exp(log_density - log_density.max())
    for axis, (s, edge) in enumerate(zip(found.parameters.values(), edges, strict=True)):
        cdf = np.append(0, np.cumsum(np.moveaxis(density, axis, 0).sum(axis=(1, 2))))
        expected = np.interp(LEVELS[1:4], cdf / cdf[-1], edge)
        np.testing.assert_allclose([s.q16, s.median, s.q84], expected, atol=0.01 * s.sd, rtol=0)
    evidence = log_density.max() + np.log(density.mean() * np.ptp(ranges, axis=1).prod())
    assert found.diagnostics["log_evidence"] == pytest.approx(evidence, abs=0.005)


def test_the_result_does_not_depend_on_the_seed(cc33):
    likelihood = h0.Likelihood(cc33, load_probes("desi-dr2"))
    first, second = (h0.Exact(seed=seed).fit(likelihood) for seed in (1, 2))
    assert first.parameters == second.parameters
    assert first.diagnostics["log_evidence"] == second.diagnostics["log_evidence"]


def test_an_accuracy_that_cannot_be_reached_is_declined(cc33, monkeypatch):
    monkeypatch.setattr(importance, "_FEWEST_DRAWS", 2**9)
    monkeypatch.setattr(importance, "_MOST_DRAWS", 2**10)
    with pytest.raises(h0.OutOfReach, match="still uncertain"):
        h0.Exact().fit(h0.Likelihood(cc33, load_probes("desi-dr2")))


def test_the_mixtures_density_is_that_of_its_draws(cc33):
    """Weighting its draws must give 1 for the integral of any other density."""
    rng, any_target = np.random.default_rng(0), Target(h0.FLAT_LCDM, h0.Likelihood(cc33))
    mixture = StudentMixture.fitted(any_target, rng.normal([0, 1], [1, 0.5], (3000, 2)), rng)
    assert mixture.whitening.uses_probability.tolist() == [False, True]
    draws = mixture.drawn(100_000, rng)
    log_ratio = stats.norm.logpdf(draws, [0.3, 1.1], [0.8, 0.4]).sum(1) - mixture.logpdf(draws)
    assert np.isnan(draws).any() and np.nansum(np.exp(log_ratio)) == pytest.approx(100_000, 0.01)


def window(z, Om0, g):
    """In 0.7% of the prior of g, w jumps to a value that the data much prefer."""
    w = -0.68 - 0.24 * np.exp(-(((g - 0.61) / 0.004) ** 4))
    return np.sqrt(Om0 * (1 + z) ** 3 + (1 - Om0) * (1 + z) ** (3 + 3 * w))


@pytest.mark.parametrize(
    "method", [h0.Exact(), h0.Emcee(effective_samples=8000)], ids=lambda m: m.name
)
def test_a_branch_in_a_sliver_of_the_prior_gets_its_share(cc33, method):
    likelihood = h0.Likelihood(cc33, load_probes("desi-dr2"))

    def fit(estimator, g):
        model = h0.Model("window", window, {"Om0": "uniform:0.1,0.5", "g": g})
        return replace(estimator, model=model).fit(likelihood)

    inside, outside = (
        np.exp(fit(h0.Exact(), g).diagnostics["log_evidence"]) for g in ("uniform:0.6,0.62", 0.1)
    )
    expected = 0.02 * inside / (0.02 * inside + 0.98 * outside)
    share = np.mean(np.abs(fit(method, "uniform:0,1").draws["g"] - 0.61) < 0.01)
    assert 0.3 < expected < 0.8 and share == pytest.approx(expected, abs=0.025)


def assert_like_single_fits(found, exact, likelihoods):
    for index, likelihood in likelihoods.items():
        H0 = exact.fit(likelihood).H0
        assert found.median[index] == pytest.approx(H0.median, abs=0.03 * H0.sd)
        assert found.error[index] == pytest.approx(H0.error, rel=0.03)


@pytest.fixture
def no_single_fits(monkeypatch):
    monkeypatch.setattr(h0.Exact, "answer_in_study", None)


@pytest.mark.parametrize("model", [h0.FLAT_LCDM, h0.CPL], ids=lambda m: m.name)
def test_subsets_with_probes_are_reweighted(correlated, model, no_single_fits):
    probes, exact = load_probes("desi-dr2,union3"), h0.Exact(model)
    batch = Batch.of(
        correlated, np.sort(np.random.default_rng(0).random((40, 33)).argsort()[:, :7])
    )
    singles = {i: h0.Likelihood(batch.table(i), probes) for i in (0, 39)}
    assert_like_single_fits(exact.fit_batch(batch, LEVELS, probes), exact, singles)


@pytest.mark.parametrize("recipe", ["realistic", "paper"])
def test_mocks_with_their_own_probes_are_reweighted(cc33, recipe):
    probes = load_probes("desi-dr2,pantheon-plus")
    truth = model_truth(h0.Likelihood(cc33, probes))
    batch = mock_tables(cc33, truth, recipe, 30, seed=0)
    mocks = [*map(ProbeSimulator.of(probes, truth, 0), range(30))]
    singles = {i: h0.Likelihood(batch.table(i), mocks[i]) for i in (1, 29)}
    assert_like_single_fits(h0.Exact().fit_batch(batch, LEVELS, probes, mocks), h0.Exact(), singles)


def test_a_table_that_the_shared_draws_do_not_cover_is_fitted_alone(cc33):
    H, probes = np.tile(cc33.H, (20, 1)), load_probes("desi-dr2")
    H[3] *= 1.25
    batch = Batch.stacked(cc33.z, H, cc33.sigma)
    singles = {3: h0.Likelihood(batch.table(3), probes)}
    assert_like_single_fits(h0.Exact().fit_batch(batch, LEVELS, probes), h0.Exact(), singles)


def test_a_study_keeps_the_scale_of_the_errors(cc33):
    lineup = h0.methods("exact", priors={"error_scale": "loguniform:0.1,10"})
    few = cc33.take(np.arange(0, 33, 6))
    shift = h0.influence(few, lineup)["exact"].shift[2]
    whole, without = (h0.fit(t, lineup)["exact"].H0 for t in (few, few.take([0, 1, 3, 4, 5])))
    assert shift == pytest.approx(without.median - whole.median, abs=0.04 * without.sd)


def test_a_default_limit_of_a_probes_parameter_is_treated_like_that_of_H0(cc33):
    desi = h0.probe("desi-dr2")
    in_other_units = desi.changed(values=0.68 * desi.values)
    likelihood = h0.Likelihood(cc33, (in_other_units,))
    with pytest.raises(h0.InputError, match="default prior at rd = 200"):
        h0.Exact().fit(likelihood)
    assert h0.Exact().fit(likelihood.with_priors({"rd": "uniform:100,400"})).H0.median < 70
    assert list(h0.Exact(h0.LCDM).fit(cc33).cut_limits) == ["Ode0"]
    assert not h0.Exact(h0.LCDM.with_priors({"Ode0": "uniform:0,1"})).fit(cc33).cut_limits


def test_the_sampler_reaches_the_end_of_a_thin_tail_that_runs_into_a_limit():
    """Eight precise points in a narrow range leave H0 a tail, which quadrature can map."""
    z = np.linspace(0.73, 0.85, 8)
    H = h0.FLAT_LCDM.H(z, np.array([75, 0.16]))
    table, model = h0.Table(z, H, 0.005 * H), h0.WCDM.with_priors({"H0": "uniform:10,200"})
    found = importance.importance_sample(Target(model, h0.Likelihood(table))).summaries[0]
    expected = h0.Exact(model).fit(table).H0
    assert (found.median, found.sd) == pytest.approx(
        (expected.median, expected.sd), abs=0.01 * expected.sd
    )


@pytest.mark.parametrize("method", [h0.Exact(), h0.Emcee()], ids=lambda method: method.name)
def test_a_study_declines_the_tables_whose_sound_horizon_piles_up(cc33, method):
    probes = load_probes("desi-dr2")
    # DESI fixes H0 r_d, so r_d reaches its default limit of 200 Mpc where H0 is about 51.
    batch = Batch.stacked(cc33.z, np.outer([0.75, 0.86], cc33.H), 2 * cc33.sigma)
    with pytest.raises(h0.InputError, match="rd = 200"):
        method.fit(h0.Likelihood(batch.table(0), probes))
    assert method.fit(h0.Likelihood(batch.table(1), probes)).H0.median > 55
    assert method.fit_batch(batch, LEVELS, probes).declined.tolist() == [True, False]


def test_medians_alone_are_declined_like_any_other_quantiles(cc33):
    batch = Batch.stacked(cc33.z, np.outer([1, 1.1, 1.5], cc33.H), cc33.sigma)
    expected = h0.Exact().fit_batch(batch)
    assert expected.declined.tolist() == [False, False, True]
    for count in (2, 3):
        found = h0.Exact().fit_batch(batch[:count], (0.5,))
        np.testing.assert_allclose(found.median, expected.median[:count], atol=0.005)


def test_draws_that_miss_a_thin_tail_are_improved_and_not_abandoned(cc33, monkeypatch):
    probes = load_probes("desi-dr2,pantheon-plus")
    batch = Batch.of(cc33, np.arange(32).reshape(8, 4))
    expected = h0.Exact(h0.CPL).fit(h0.Likelihood(batch.table(7), probes)).H0
    monkeypatch.setattr(h0.Exact, "answer_in_study", None)
    found = h0.Exact(h0.CPL).fit_batch(batch, LEVELS, probes)
    assert found.median[7] == pytest.approx(expected.median, abs=0.03 * expected.sd)
