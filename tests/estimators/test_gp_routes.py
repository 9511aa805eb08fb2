"""Every route of the GP against its textbook formulas, on random tables."""

import contextlib

import numpy as np
import pytest

import analysis as h0
import direct_gp
from analysis.estimators.base import Estimator
from analysis.estimators.gp import batches, routes
from analysis.estimators.gp.grid import HyperparameterGrid as Grid
from analysis.estimators.gp.hyperparameters import mixture
from analysis.estimators.gp.kernels import KERNELS
from analysis.estimators.gp.peak import at_maximum, has_rival
from analysis.posterior import LEVELS, Summary
from analysis.tables.batch import Batch

MANY = 48  # tables, which is enough for the compiled routes


def history(z):
    return 70 * np.sqrt(0.3 * (1 + z) ** 3 + 0.7)


def random_table(rng, rows):
    low = rng.uniform(0.01, 1)
    z = low + rng.choice([0.2, 1, 2.5]) * rng.random(rows)
    sigma = history(z) * 0.001 * 500 ** rng.random() * rng.uniform(0.7, 1, rows)
    shared = rng.uniform(0, 0.9) * np.exp(-np.abs(z[:, None] - z) / rng.uniform(0.1, 3))
    correlation = np.where(np.eye(rows), 1, shared) if rng.random() < 0.5 else None
    design = h0.Table(z, history(z), sigma, correlation=correlation)
    return design.with_values(np.abs(design.H + design.noise.colour(rng.standard_normal(rows))))


def random_gp(rng):
    means = [None, None, "zero", "linear", history]
    kernel = rng.choice(list(KERNELS), p=[0.3, 0.2, 0.25, 0.1, 0.1, 0.05])
    return h0.GP(kernel=str(kernel), mean=means[rng.integers(5)], marginalise=rng.random() < 0.6)


def random_batch(rng, table, kind):
    rows = len(table)
    if kind in ("subsets", "few subsets", "one out"):
        dropped = 1 if kind == "one out" else rng.integers(1, rows - 2)
        count = 3 if kind == "few subsets" else MANY
        return Batch.of(table, np.sort(np.argsort(rng.random((count, rows)))[:, :dropped]))
    z = table.z * (rng.uniform(0.9, 1.1, (MANY, rows)) if kind == "unrelated" else 1)
    H = np.abs(history(z) + table.noise.colour(rng.standard_normal((MANY, rows))))
    return Batch.stacked(z, H, table.sigma, table.correlation)


def answered_case(kind, trial):
    """A random GP and batch, and the estimates of three tables in the batch and on their own."""
    rng = np.random.default_rng([trial, len(kind), ord(kind[0])])
    while True:  # Draw cases until one has an answer to compare.
        gp, table = random_gp(rng), random_table(rng, int(4 * 40 ** rng.random()))
        batch = random_batch(rng, table, kind)
        found, alone = gp.fit_batch(batch)[:3], Estimator.fit_batch(gp, batch[:3])
        if not (found.declined.all() and alone.declined.all()):
            return gp, batch, found, alone


def assert_close(found, expected, tolerance, case):
    """Within `tolerance` of the 68% error, which heavy tails do not inflate."""
    assert found.declined.tolist() == expected.declined.tolist(), case
    assert not expected.declined.all(), ("no table was answered, so none was compared", case)
    gaps = (found.quantiles - expected.quantiles)[:, 1:4] / expected.error[:, None]
    assert (np.abs(gaps[~expected.declined]) <= tolerance).all(), (case, gaps)


def test_the_comparison_fails_when_it_should(cc33):
    found = h0.GP().fit_batch(Batch.of(cc33))
    moved, declined = h0.GP().fit_batch(Batch.of(cc33.drop("row=1"))), found.declining([True])
    for pair in ((found, moved), (found, declined), (declined, declined)):
        with pytest.raises(AssertionError):
            assert_close(*pair, 0.01, "control")


@pytest.mark.parametrize("mean", ["calibrated", "linear", history])
@pytest.mark.parametrize(
    ("kind", "rows", "sign"),
    [
        ("mocks", 20, None),
        ("mocks", 150, None),
        ("few subsets", 20, None),
        ("subsets", 20, -1),
        ("one out", 150, -1),
        ("unrelated", 20, 1),
    ],
)
def test_each_route_gives_the_textbook_results(monkeypatch, synthetic, mean, kind, rows, sign):
    monkeypatch.setattr(routes, "_FEW_DIAGONALISATIONS", 100)
    signs, eliminate = {None}, routes.eliminate
    monkeypatch.setattr(routes, "eliminate", lambda *x: signs.add(x[-1]) or eliminate(*x))
    rng, process = np.random.default_rng(0), h0.GP(mean=mean, kernel="matern52").process
    table = h0.with_systematics(synthetic(rows=rows))
    batch, grid = random_batch(rng, table, kind), Grid.of(process).thinned()
    if kind == "subsets":  # Neighbours in sorted order share their first steps.
        batch = Batch.of(
            table, np.array([[1, 4, 5, 7, 9]] * MANY) + np.tri(MANY, 5, -43, int)[:, ::-1]
        )
    found = np.concatenate([*routes.in_blocks(process, batch, grid)], axis=1)
    assert signs == {None, sign}
    for index in (0, -2, -1):
        one, amplitudes = batch.table(index % len(batch)), grid.amplitude.values
        expected = np.hstack(
            [direct_gp.at_node(process, one, *x, amplitudes) for x in grid.kernels]
        )
        log_likelihood, centre, variance = found[:, index].reshape(3, -1)
        matter = expected[0] > expected[0].max() - 10
        assert np.ptp((log_likelihood - expected[0])[matter]) < 0.01
        assert np.abs((centre - expected[1]) / expected[2] ** 0.5)[matter].max() < 0.01
        np.testing.assert_allclose(variance[matter], expected[2, matter], rtol=0.01)


@pytest.mark.property
@pytest.mark.parametrize("kind", ["subsets", "few subsets", "one out", "mocks", "unrelated"])
def test_batches_match_single_fits(trials, kind):
    for trial in trials(2):
        gp, batch, found, expected = answered_case(kind, trial)
        assert_close(found, expected, 0.03, (trial, gp, batch.rows))


@pytest.mark.property
@pytest.mark.parametrize("rows", [(3, 100), (101, 250)], ids=["short", "long"])
def test_single_fits_match_the_textbook_formulas(trials, rows):
    for trial in trials(2):
        rng, found = np.random.default_rng([trial, rows[0]]), None
        while found is None:
            table, chosen = random_table(rng, rng.integers(*rows)), random_gp(rng)
            gp = h0.GP(kernel=chosen.kernel, mean=chosen.mean, marginalise=False)
            with contextlib.suppress(h0.OutOfReach):
                found = gp.fit(table)
        best = (found.diagnostics.get(name, 1) for name in ("length", "alpha", "amplitude"))
        log_likelihood, mean, variance = direct_gp.at_node(gp.process, table, *best)[:, 0]
        case = trial, gp, len(table)
        assert log_likelihood > direct_gp.highest_log_likelihood(gp.process, table, 12) - 0.02, case
        for answer in (found.H0, Summary.of_samples(found.samples)):
            expected = pytest.approx([mean, variance**0.5], abs=0.02 * answer.sd)
            assert [answer.mean, answer.sd] == expected, case
        H0, (mean, sd, *_) = h0.GP().fit(table).H0, direct_gp.averaged(h0.GP().process, table, 12)
        assert [H0.mean, H0.sd] == pytest.approx([mean, sd], abs=0.01 * sd), case


@pytest.mark.parametrize("average", [True, False])
def test_the_papers_subsets_share_a_grid_and_survive_single_precision(cc33, average):
    dropped = np.sort(np.argsort(np.random.default_rng(0).random((5000, 33)))[:, :7])
    process, batch = h0.GP(marginalise=average).process, Batch.of(cc33, dropped)
    single, left = batches.estimates(process, average, batch, LEVELS)
    double, _ = batches.estimates(process, average, batch[:30], LEVELS)  # by the general route
    assert left.mean() < 1e-3
    assert_close(single[:30], double, 0.003, average)


def test_a_peak_is_found_between_the_nodes_and_at_an_end():
    x, y = np.meshgrid(np.arange(11.0), np.arange(13.0), indexing="ij")
    for top, expected in ((4.3, 4.3), (12, 10)):
        ridge = -0.1 * (x - top) ** 2 - np.cosh((y - 0.8 * x - 1) / 2)
        (_, *found), _ = at_maximum([ridge, x, y], 9, axes=2)
        assert found == pytest.approx([expected, 0.8 * expected + 1], abs=1e-3)


def test_a_kink_is_reported_only_if_it_is_near_the_peak():
    x, y = np.meshgrid(np.arange(15.0), np.arange(9.0), indexing="ij")
    # The ridge runs along the limit y = 0 up to x = 7, and leaves it there.
    ridges = [-0.01 * (x - top) ** 2 - (y - 0.5 * (x - 7)) ** 2 / 1000 for top in (2.3, 6.8, 11.4)]
    assert at_maximum([np.array(ridges)], 5, axes=2)[1].tolist() == [False, True, False]


@pytest.mark.parametrize(("kind", "trial", "index"), [("subsets", 30, 0), ("subsets", 120, 1)])
def test_a_best_fit_where_the_ridge_meets_the_limit_of_the_amplitude(kind, trial, index):
    gp, batch, found, alone = answered_case(kind, trial)
    table, limit = batch.table(index), gp.process.amplitudes[0]
    lengths = np.geomspace(0.2, 4, 600)
    scan = np.hstack([direct_gp.at_node(gp.process, table, x, 1, limit) for x in lengths])
    highest, mean, variance = scan[:, scan[0].argmax()]
    assert highest > direct_gp.highest_log_likelihood(gp.process, table) - 1e-4
    for answer in (found, alone):
        expected = pytest.approx([mean, variance**0.5], abs=0.004 * variance**0.5)
        assert [answer.median[index], answer.sd[index]] == expected


def test_the_grid_is_refined_until_the_limits_of_a_skewed_posterior_settle():
    gp, batch, found, _ = answered_case("unrelated", 100)
    _, sd, *expected = direct_gp.averaged(gp.process, batch.table(0), 32)
    assert sd > 1.5 * found.error[0]
    assert found.quantiles[0, 1:4] == pytest.approx(expected, abs=0.01 * found.error[0])


def test_a_peak_beside_the_last_length_is_found_on_a_finer_grid():
    gp, batch, found, alone = answered_case("few subsets", 126)
    assert 50 < gp.fit(batch.table(1)).diagnostics["length"] < 60
    assert_close(found, alone, 0.005, gp)


def test_precise_tables_are_not_trusted_to_the_first_grid():
    gp, batch, _, _ = answered_case("mocks", 153)
    assert_close(gp.fit_batch(batch), Estimator.fit_batch(gp, batch), 0.015, gp)


def test_a_second_peak_that_could_be_higher_is_noticed():
    x = np.arange(20.0)
    profiles = np.array(
        [np.maximum(-((x - 5) ** 2), top - (x - 14.45) ** 2) for top in (0.1, -0.5)]
    )
    assert profiles.argmax(axis=1).tolist() == [5, 5]
    assert has_rival(profiles, np.zeros((2, 1))).tolist() == [True, False]


def test_the_top_of_a_long_flat_ridge_is_found(cc33):
    gp = h0.GP(marginalise=False)
    batch = Batch.of(cc33, np.array([[6, n, 12, 18, 20, 31, 32] for n in (9, 15, 17)]))
    found = batches.estimates(gp.process, False, batch, LEVELS)[0]
    assert_close(found, Estimator.fit_batch(gp, batch), 0.02, gp)


def test_a_grid_too_coarse_for_a_table_is_refined(cc33):
    rng = np.random.default_rng(0)
    wavy = history(cc33.z) + 20 * np.sin(9 * cc33.z)
    table = h0.Table(cc33.z, rng.normal(wavy, 0.1), np.full(33, 0.1))
    gp = h0.GP(mean="zero")
    grid, batch = Grid.of(gp.process), Batch.of(table)
    coarse = mixture(grid, routes.on_knots(gp.process, batch).results(grid)).moments[1]
    found, (mean, sd, *_) = gp.fit(table).H0, direct_gp.averaged(gp.process, table, 120)
    assert abs(coarse[0] / sd - 1) > 0.004
    assert (found.mean, found.sd) == pytest.approx((mean, sd), abs=0.002 * sd)
    assert gp.fit_batch(batch).sd[0] == pytest.approx(sd, rel=0.005)


@pytest.mark.parametrize("method", ["gp", "gp-opt"])
def test_subsets_may_each_have_their_own_covariance(method):
    table = h0.load("cc-latest")
    expected = (
        h0.fit(table.drop("row=35"), method)[method].H0.median
        - h0.fit(table, method)[method].H0.median
    )
    assert h0.influence(table, method).as_dict()["results"][method]["shift"][34] == pytest.approx(
        expected, abs=0.02
    )


def test_a_curve_that_bends_too_fast_is_declined_alone_and_in_a_batch(cc33):
    H = history(cc33.z) + np.outer([0, 1, 1, 1], 15 * np.sin(12 * cc33.z))
    batch = Batch.stacked(cc33.z, H, np.full(33, 1.0))
    with pytest.raises(h0.OutOfReach, match="bend"):
        h0.GP().fit(batch.table(1))
    assert h0.GP().fit_batch(batch).declined.tolist() == [False, True, True, True]


@pytest.mark.parametrize("average", [True, False])
def test_subsets_may_keep_few_rows_of_a_precise_table(synthetic, average):
    gp, table = h0.GP(mean="zero", marginalise=average), synthetic(rows=60, precision=0.002)
    dropped = np.sort(np.argsort(np.random.default_rng(0).random((MANY, 60)))[:, :53])
    batch = Batch.of(table, dropped)
    assert_close(gp.fit_batch(batch)[:5], Estimator.fit_batch(gp, batch[:5]), 0.03, gp)


@pytest.mark.parametrize("seed", [25, 61])
def test_the_best_fit_is_confirmed_where_alpha_jumps_between_lengths(seed):
    rng = np.random.default_rng([seed, 77])
    chosen, table = random_gp(rng), random_table(rng, int(3 * 50 ** rng.random()))
    gp = h0.GP(kernel="rational-quadratic", mean=chosen.mean, marginalise=False)
    best = (gp.fit(table).diagnostics[name] for name in ("length", "alpha", "amplitude"))
    found = direct_gp.at_node(gp.process, table, *best)[0, 0]
    assert found > direct_gp.highest_log_likelihood(gp.process, table) - 1e-3
