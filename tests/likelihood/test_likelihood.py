from dataclasses import replace

import numpy as np
import pytest

import analysis as h0
from analysis.likelihood.linear import Likelihood
from analysis.tables.batch import Batch

STEP = h0.Model(
    "step", lambda z, jump: (1 + z) * np.where(z > 0.7, jump, 1), {"jump": h0.Uniform(0.5, 2)}
)


@pytest.mark.parametrize("seed", range(5))
def test_subsets_use_the_sub_matrix_of_the_covariance(correlated, seed):
    rng = np.random.default_rng(seed)
    dropped = np.sort(rng.random((6, 33)).argsort(axis=1)[:, : seed + 1])
    u, v = rng.normal(size=(1, 33, 2)), rng.normal(size=(1, 33, 3))
    batch = Batch.of(correlated, dropped)
    for rows, gram, norm in zip(dropped, batch.gram(u, v), batch.quadratic_form(u), strict=True):
        kept = np.delete(np.arange(33), rows)
        solved = np.linalg.solve(correlated.covariance[np.ix_(kept, kept)], u[0, kept])
        np.testing.assert_allclose(gram, solved.T @ v[0, kept], rtol=1e-8)
        np.testing.assert_allclose(norm, np.diag(solved.T @ u[0, kept]), rtol=1e-8)


@pytest.mark.parametrize("model", [h0.FLAT_LCDM, h0.LCDM, h0.CPL, STEP], ids=lambda m: m.name)
def test_chi2_matches_its_definition_with_or_without_knots(correlated, model):
    points = model.prior_draws
    residuals = correlated.H - model.H(correlated.z, points)
    expected = np.vecdot(residuals, np.linalg.solve(correlated.covariance, residuals.T).T)
    likelihood = Likelihood.of(model, Batch.of(correlated))
    assert (likelihood.compressed is None) == (model is STEP)
    for route in (likelihood, replace(likelihood, compressed=None)):
        np.testing.assert_allclose(route.chi2(points), expected, rtol=1e-5)
