"""The GP with other data, against a sampler that linearises nothing and has its own distances."""

import emcee
import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline
from scipy.optimize import least_squares
from scipy.special import ndtr

import analysis as h0
from analysis.estimators.base import Estimator
from analysis.estimators.estimates import Estimates
from analysis.likelihood.bao import BAO
from analysis.likelihood.joint import Likelihood
from analysis.likelihood.releases import load_probes
from analysis.likelihood.supernovae import Supernovae
from analysis.posterior import LEVELS
from analysis.tables.batch import Batch
from analysis.tables.covariance import Covariance

KNOTS = 12
C = 299_792.458
FREE = "uniform:-1,1"
# The limits of Ok0, rd, M and epsilon.
LIMITS = np.array([[-1, 100, -22, -1], [1, 200, -17, 1]])
BAO_Z, SUPERNOVA_Z = np.array([0.3, 0.5, 0.9, 1.4, 2.3]), np.geomspace(0.03, 1.5, 12)


@pytest.fixture(scope="module")
def probes():
    return load_probes("desi-dr2,pantheon-plus")


def observables(H, Ok0, rd, M, epsilon):
    """D_M / r_d and D_H / r_d, and then magnitudes, by the trapezoid rule. `H` maps z to draws."""
    z = np.union1d(np.linspace(0, 2.3, 70), [*BAO_Z, *SUPERNOVA_Z])
    rates = H(z)
    root = np.sqrt(Ok0 + 0j) * rates[:, :1] / C
    D_M = (np.sinh(root * cumulative_trapezoid(C / rates, z, initial=0)) / root).real
    bao, supernovae = z.searchsorted(BAO_Z), z.searchsorted(SUPERNOVA_Z)
    m = M + 25 + 5 * np.log10((1 + SUPERNOVA_Z) ** (1 + epsilon) * D_M[:, supernovae])
    return np.hstack([D_M[:, bao] / rd, C / rates[:, bao] / rd, m])


def plain_sampler(table, measured, errors, walkers=200, steps=2400):
    """emcee on the calibrated prior. Returns draws of H0, Ok0, rd, M and epsilon.

    Every coordinate has a standard normal prior: σf, ℓ, those four, the cubic and the knots.
    """
    x = np.linspace(0, np.log1p(2.3), KNOTS)
    spline = CubicSpline(x, np.eye(KNOTS))
    trend = (x[:, None] ** np.arange(4) * [1000, 1000, 1000, 40]).T
    r = np.sqrt(5) * np.abs(x[:, None] - x) / np.geomspace(0.3, 2, 401)[1::2, None, None]
    roots = np.linalg.cholesky((1 + r + r**2 / 3) * np.exp(-r))

    def unpack(u):
        amplitude, length = 0.3 * (10 / 0.3) ** ndtr(u[:, :1]), 199.999 * ndtr(u[:, 1])
        own, cubic, wiggles = np.split(u[:, 2:], [4, 8], axis=1)
        speed = cubic @ trend + amplitude * np.matvec(roots[length.astype(int)], wiggles)
        return speed, LIMITS[0] + np.ptp(LIMITS, axis=0) * ndtr(own)

    def residuals(u):
        speed, own = unpack(u)

        def H(z):
            return speed @ spline(np.log1p(z)).T * (1 + z)

        probes = (measured - observables(H, *own.T[:, :, None])) / errors
        return np.hstack([u, (table.H - H(table.z)) / table.sigma, probes])

    guess = 0.07 * np.eye(10 + KNOTS)[6] + 0.1 * np.eye(10 + KNOTS)[2]
    best = least_squares(lambda u: residuals(u[None])[0], guess, x_scale="jac")
    spread = np.linalg.inv(best.jac.T @ best.jac) / 4
    start = np.random.default_rng(0).multivariate_normal(best.x, spread, walkers)
    sampler = emcee.EnsembleSampler(
        *start.shape,
        lambda u: np.fmax(-np.sum(residuals(u) ** 2, axis=1) / 2, -np.inf),
        moves=emcee.moves.DEMove(sigma=0.3, gamma0=0.2),
        vectorize=True,
    )
    with np.errstate(invalid="ignore"):
        state = emcee.State(start, random_state=np.random.RandomState(0).get_state())
        sampler.run_mcmc(state, steps)
    speed, own = unpack(sampler.get_chain(discard=steps // 3, thin=10, flat=True))
    return np.column_stack([speed[:, 0], own])


def test_the_posterior_matches_a_plain_sampler(cc33):
    def open_universe(z):
        return 68 * np.sqrt(0.3 * (1 + z[None]) ** 3 + 0.2 * (1 + z) ** 2 + 0.5)

    (truth,) = observables(open_universe, 0.2, 147, -19.3, 0.05)
    errors = np.append(0.015 * truth[:10], np.full(12, 0.03))
    measured = np.random.default_rng(0).normal(truth, errors)
    bao = BAO(
        "bao", measured[:10], errors[:10], z=np.tile(BAO_Z, 2), quantities=["DM"] * 5 + ["DH"] * 5
    )
    supernovae = Supernovae.of(
        "sn", SUPERNOVA_Z, SUPERNOVA_Z, measured[10:], Covariance(errors[10:])
    )
    # So few chronometers leave the scale loose, which is where linearising errs most.
    table = cc33.take(np.array([4, 12, 20, 28]))
    likelihood = Likelihood(table, (bao, supernovae)).with_priors({"epsilon": FREE})
    found, chain = h0.GP(curvature=FREE).fit(likelihood), plain_sampler(table, measured, errors)
    assert list(found.parameters) == ["H0", "Ok0", "rd", "M", "epsilon"]
    for summary, draws in zip(found.parameters.values(), chain.T, strict=True):
        assert summary.median == pytest.approx(np.median(draws), abs=0.1 * summary.sd)
        assert summary.sd == pytest.approx(draws.std(), rel=0.06)
    np.testing.assert_allclose(np.corrcoef(found.samples.T), np.corrcoef(chain.T), atol=0.08)
    np.testing.assert_allclose(found.curves(np.zeros(1))[0], found.samples[:, :1])


@pytest.mark.parametrize(
    ("names", "expected"),
    [("", (68.9, 6.9)), ("desi-dr2", (67.9, 3.8)), ("desi-dr2,pantheon-plus", (69.8, 3.3))],
)
def test_the_latest_table_gives_the_values_of_an_independent_calculation(names, expected):
    likelihood = Likelihood(h0.load("cc-latest"), load_probes(names or ()))
    assert h0.GP().fit(likelihood).H0.measured == pytest.approx(expected, abs=0.1)


def test_a_prior_on_curvature_reaches_the_gp(cc33):
    (gp,) = h0.methods("gp", priors={"Ok0": FREE}).estimators.values()
    found = gp.fit(Likelihood(cc33, load_probes("desi-dr2,union3")))
    # A free polynomial for ln H gives 0.00 ± 0.05 from the same data.
    assert found.parameters["Ok0"].measured == pytest.approx((0, 0.05), abs=0.01)


class LateRate(h0.DataSet):
    """H at z = 0.1, with two calibration errors. It is linear, so that a table can stand for it."""

    parameters = {"a": "normal:1,2", "b": "normal:0,1.5"}

    def predict(self, background):
        return background.H(0.1)[:, 0] + background["a"] - background["b"]


def test_a_users_data_set_with_two_parameters_equals_a_row_of_the_table(cc33):
    found = h0.GP().fit(Likelihood(cc33, (LateRate("mine", 80, 1),)))
    expected = h0.GP().fit(cc33.add(0.1, 79, np.sqrt(1 + 2**2 + 1.5**2)))
    assert found.H0.measured == pytest.approx(expected.H0.measured, abs=0.02 * found.H0.sd)
    for name in ("chi2", "dof"):
        assert found.diagnostics[name] == pytest.approx(expected.diagnostics[name], abs=0.25)


@pytest.mark.parametrize(
    ("name", "prior"),
    [("rd", "normal:149,1"), ("rd", "uniform:143,148"), ("M", "normal:-19.38,0.03")],
)
def test_a_prior_on_a_nuisance_parameter_reweights_the_posterior(cc33, probes, name, prior):
    free = Likelihood(cc33, probes)
    informed, draws = free.with_priors({name: prior}), h0.GP().fit(free).draws
    weights = np.exp(informed.priors[name].logpdf(draws[name]))
    mean = np.average(draws["H0"], weights=weights)
    sd = np.sqrt(np.average((draws["H0"] - mean) ** 2, weights=weights))
    found = h0.GP().fit(informed).H0
    assert (found.mean, found.sd) == pytest.approx((mean, sd), abs=0.08 * sd)


def test_a_fixed_parameter_is_the_limit_of_a_narrow_prior(cc33, probes):
    fixed, narrow = (
        h0.GP(curvature=Ok0).fit(Likelihood(cc33, probes).with_priors({"rd": rd}))
        for Ok0, rd in ((0.1, 147.1), ("normal:0.1,1e-5", "normal:147.1,1e-4"))
    )
    assert list(fixed.parameters) == ["H0", "M"]
    assert fixed.H0.measured == pytest.approx(narrow.H0.measured, abs=0.02)
    assert fixed.diagnostics["chi2"] == pytest.approx(narrow.diagnostics["chi2"], abs=0.1)


def test_each_data_set_and_prior_has_its_own_chi2(cc33, probes):
    likelihood = Likelihood(cc33, probes)
    sound = h0.GP().fit(likelihood)
    assert sound.probe_chi2["desi-dr2"] < 13 and not sound.prior_chi2
    for data in likelihood.data_sets:
        expected = data.chi2(sound.best_background).item()
        assert sound.probe_chi2[data.name] == pytest.approx(expected, abs=0.05)
    np.testing.assert_allclose(sound.background["rd"], sound.draws["rd"][: len(sound.background)])
    assert sound.derived["hrd"].median == pytest.approx(99.7, abs=1)
    # The sound horizon of Planck and the magnitude of SH0ES contradict each other.
    fixed = h0.GP().fit(likelihood.with_priors({"rd": 147.09, "M": -19.253}))
    assert fixed.probe_chi2["desi-dr2"] > 50
    both = {"rd": "normal:147.09,0.26", "M": "normal:-19.253,0.027"}
    assert h0.GP().fit(likelihood.with_priors(both)).prior_chi2["M"] > 16


def test_the_assumptions_name_the_geometry(cc33, probes):
    def stated(likelihood, **settings):
        return h0.GP(**settings).fit(likelihood).assumptions.split("; ")[1:]

    likelihood = Likelihood(cc33, probes)
    assert stated(cc33) == []
    assert stated(likelihood) == ["flat space", "distance duality"]
    assert stated(likelihood.with_priors({"epsilon": FREE}), curvature=FREE) == ["curved space"]
    assert "no effect" in stated(cc33, curvature=FREE)[0]


def test_a_default_limit_never_shapes_the_answer_unseen(cc33, probes):
    def scaled(factor):  # which divides the sound horizon by that factor
        return Likelihood(h0.Table(cc33.z, factor * cc33.H, factor * cc33.sigma), probes[:1])

    assert not h0.GP().fit(scaled(1)).cut_limits
    assert list(h0.GP().fit(scaled(0.77)).cut_limits) == ["rd"]
    for factor in (0.72, 0.5):
        with pytest.raises(h0.OutOfReach, match="rd=uniform:10,1000"):
            h0.GP().fit(scaled(factor))
    wide, usual = (h0.GP().fit(scaled(x).with_priors({"rd": "uniform:10,1000"})) for x in (0.5, 1))
    assert wide.parameters["rd"].median == pytest.approx(
        2 * usual.parameters["rd"].median, rel=0.01
    )


class Matter(h0.DataSet):
    def predict(self, background):
        return background["Om0"]


class Age(h0.DataSet):
    def predict(self, background):
        return background.age


def test_what_cannot_be_done_is_declined_with_its_reason(cc33, probes):
    with pytest.raises(h0.OutOfReach, match="chronometers alone"):
        h0.GP(marginalise=False).fit(Likelihood(cc33, probes))
    for reason, likelihood in {
        "rd near 14.*conflict": Likelihood(cc33, probes[:1]).with_priors({"rd": "uniform:100,120"}),
        "cannot use bbn": Likelihood(cc33, load_probes("desi-dr2,bbn")),
        "cannot use cmb": Likelihood(cc33, load_probes("cmb")),
        "needs a table of chronometers": Likelihood(None, probes),
        "error_scale": Likelihood(cc33).with_priors({"error_scale": "loguniform:0.1,10"}),
        "needs the parameter Om0": Likelihood(cc33, (Matter("matter", 0.3, 0.01),)),
        "curves end at z = 5": Likelihood(cc33, (Age("age", 13.8, 0.5),)),
    }.items():
        with pytest.raises(h0.OutOfReach, match=reason):
            h0.GP().fit(likelihood)


@pytest.mark.parametrize("rows", [33, 300])
def test_subsets_share_their_draws(monkeypatch, cc33, synthetic, probes, rows):
    table = cc33 if rows == 33 else synthetic(rows=rows)
    batch = Batch.of(table, np.argsort(np.random.default_rng(0).random((200, rows)))[:, :7])
    gp = h0.GP(curvature=FREE)
    expected = Estimator.fit_batch(gp, batch[:2], LEVELS, probes)
    own_fits, fit = [], h0.GP.fit
    monkeypatch.setattr(h0.GP, "fit", lambda *x: own_fits.append(x) or fit(*x))
    found = gp.fit_batch(batch, LEVELS, probes)
    assert not found.declined.any() and len(own_fits) < 20
    gaps = (found[:2].quantiles - expected.quantiles)[:, 1:4] / expected.sd[:, None]
    assert np.abs(gaps).max() < 0.03


@pytest.mark.property
def test_batches_match_single_fits(monkeypatch, trials, probes):
    compared, fit_each = 0, Estimator.fit_batch
    # A table that the shared draws do not serve would be fitted alone, which needs no comparison.
    monkeypatch.setattr(Estimator, "fit_batch", lambda _, rest, *__: Estimates.none(LEVELS))
    for trial in trials(3):
        rng = np.random.default_rng(trial)
        z = rng.uniform(0.05, rng.uniform(0.3, 2.5), int(6 * 50 ** rng.random()))
        H = 68 * np.sqrt(0.31 * (1 + z) ** 3 + 0.69)
        sigma = H * 0.005 * 30 ** rng.random()
        table = h0.Table(z, np.abs(rng.normal(H, sigma)), sigma)
        table = h0.with_systematics(table) if rng.random() < 0.5 else table
        batch = Batch.of(table, np.argsort(rng.random((8, len(z))))[:, : len(z) // 4])
        if trial % 2:
            mocks = np.abs(H + table.noise.colour(rng.standard_normal((8, len(z)))))
            batch = Batch.stacked(z, mocks, table.sigma, table.correlation)
        chosen = (probes, probes[:1], probes[1:])[trial % 3]
        found = h0.GP().fit_batch(batch, LEVELS, chosen)
        for index in np.flatnonzero(~found.declined)[:3]:
            expected = fit_each(h0.GP(), batch[index : index + 1], LEVELS, chosen)
            gaps = (found.quantiles[index] - expected.quantiles[0])[1:4] / expected.sd
            assert np.abs(gaps).max() < 0.03, (trial, index, gaps)
            compared += 1
    assert compared, "no table shared the draws, so none was compared"


def test_a_table_that_the_shared_draws_do_not_serve_has_a_fit_of_its_own(synthetic, probes):
    table = synthetic(rows=18, precision=0.006)
    H = table.H + table.sigma * np.random.default_rng(0).standard_normal((4, 18))
    batch = Batch.stacked(table.z, H, table.sigma)
    found = h0.GP().fit_batch(batch, LEVELS, probes[:1])
    expected = Estimator.fit_batch(h0.GP(), batch, LEVELS, probes[:1])
    gaps = np.abs(found.quantiles - expected.quantiles)[:, 1:4].max(axis=1) / expected.sd
    assert gaps.min() == 0 and gaps.max() < 0.03
