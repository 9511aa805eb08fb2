import emcee
import numpy as np
import pytest
from scipy import stats

import analysis as h0
from analysis.estimators.fast.moves import Hop, Redraw, Stretch
from analysis.estimators.mcmc import autocorrelation_time


def sample(move, log_prob, start, steps):
    sampler = emcee.EnsembleSampler(*start.shape, log_prob, moves=move, vectorize=True)
    sampler.run_mcmc(emcee.State(start, random_state=np.random.RandomState(0).get_state()), steps)
    return sampler.get_chain()


def gamma_density(points):
    return stats.gamma.logpdf(points, 3).sum(axis=1)


def distance_from_gamma(move):
    start = np.random.default_rng(0).gamma(3, size=(128, 2))
    chain = sample(move, gamma_density, start, 600)[100:]
    return stats.kstest(chain[..., 0].ravel(), stats.gamma(3).cdf).statistic


@pytest.mark.parametrize("move", [Stretch(), Redraw(), Hop()])
def test_each_move_keeps_a_skewed_target(move):
    assert distance_from_gamma(move) < 0.025


def test_a_move_without_its_hastings_ratio_is_caught():
    class Careless(Redraw):
        def log_density(self, points, others):
            return np.zeros(points.shape[:-1])

    assert distance_from_gamma(Careless()) > 0.1


@pytest.mark.parametrize("move", [Stretch(), Redraw(), Hop()])
def test_each_move_is_affine_invariant(move):
    # A triangular map carries the same random numbers along, so the chains match step by step.
    matrix, start = (
        np.array([[1e3, 40.0], [0, 1e-2]]),
        np.random.default_rng(0).gamma(3, size=(32, 2)),
    )
    plain = sample(move, gamma_density, start, 5)
    mapped = sample(
        move, lambda x: gamma_density((x - 7) @ np.linalg.inv(matrix)), start @ matrix + 7, 5
    )
    np.testing.assert_allclose(mapped, plain @ matrix + 7, rtol=1e-6)


@pytest.mark.parametrize("model", [h0.FLAT_LCDM, h0.LCDM, h0.WCDM, h0.CPL], ids=lambda m: m.name)
def test_chains_match_the_exact_posterior(correlated, model):
    chain, exact = (
        h0.Emcee(model, effective_samples=10_000).fit(correlated),
        h0.Exact(model).fit(correlated),
    )
    assert chain.diagnostics["converged"]
    assert chain.diagnostics["steps"] >= 50 * chain.diagnostics["autocorrelation_time"]
    for name, expected in exact.parameters.items():
        assert chain.parameters[name].median == pytest.approx(
            expected.median, abs=0.06 * expected.sd
        )
        assert chain.parameters[name].sd == pytest.approx(expected.sd, rel=0.04)


def test_the_seed_matters(cc33):
    first, second = (h0.Emcee(seed=seed, effective_samples=1000).fit(cc33) for seed in (1, 2))
    assert first.H0.median != second.H0.median


def test_a_short_chain_says_so(cc33):
    result = h0.fit(cc33, h0.Emcee(max_steps=30))
    assert not result["emcee"].diagnostics["converged"]
    assert "not converged" in repr(result)


def test_autocorrelation_time_of_a_known_process_and_of_a_stuck_chain():
    noise = np.random.default_rng(0).standard_normal((2000, 64, 1))
    for step in range(1, len(noise)):
        noise[step] += 0.8 * noise[step - 1]
    assert autocorrelation_time(noise) == pytest.approx((1 + 0.8) / (1 - 0.8), rel=0.1)
    assert autocorrelation_time(np.ones((70, 8, 2))) == 70
