import json
import runpy

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, w0waCDM
from scipy.integrate import quad
from scipy.stats import multivariate_normal

import analysis as h0
from analysis.errors import InputError, OutOfReach
from analysis.likelihood import releases
from analysis.likelihood.distances import Distances
from analysis.likelihood.files import MAX_ROWS, read_bao, read_supernovae
from analysis.likelihood.releases import check_combination, load_probes

TRUTH = FlatLambdaCDM(70, 0.3)
CURVED = w0waCDM(66, 0.28, 0.8, w0=-0.9, wa=-0.4)
FLAT = np.zeros(())


def chi2(probe, universe, nuisance):
    H0, Ok0 = np.array(universe.H0.value), np.array(universe.Ok0)
    return probe.chi2(H0, universe.efunc(probe.z), Ok0, nuisance)


def quadratic(residuals, covariance):
    return residuals @ np.linalg.solve(covariance, residuals)


@pytest.mark.property
def test_distances_are_astropys(trials):
    for trial in trials(20):
        rng = np.random.default_rng(trial)
        Om0, Ok0, w0, wa = rng.uniform([0.2, -0.2, -1.4, -1.5], [0.5, 0.3, -0.6, 0.5])
        universe = w0waCDM(70, Om0, 1 - Om0 - Ok0, w0=w0, wa=wa)
        distances = Distances(rng.uniform(0.001, 2.5, 4), panels=rng.integers(1, 4))
        expected = universe.comoving_transverse_distance(distances.z) / universe.hubble_distance
        found = distances.transverse(universe.efunc(distances.nodes), Ok0)
        np.testing.assert_allclose(found, expected.value, rtol=2e-5)
        assert 0 < distances.nodes.min() < distances.nodes.max() < distances.z.max()


def test_each_history_has_its_own_curvature_and_none_passes_the_antipode():
    distances = Distances(np.array([2.0]))
    found = distances.transverse(np.ones((4, len(distances.nodes))), np.array([0, 1, -1, -4]))
    np.testing.assert_allclose(found[:, 0], [2, np.sinh(2), np.sin(2), np.nan])


def bao_prediction(universe, rd, z, quantities):
    D_M = universe.comoving_transverse_distance(z).value
    D_H = 299792.458 / universe.H(z).value
    choices = {"DM": D_M, "DH": D_H, "DV": np.cbrt(z * D_M**2 * D_H)}
    return np.array([choices[quantity][i] for i, quantity in enumerate(quantities)]) / rd


def write_bao(folder, z=(0.2, 0.8, 0.8, 2.0, 2.0), quantities=("DV", "DM", "DH", "DH", "DM")):
    z = np.array(z)
    values = bao_prediction(TRUTH, 147, z, quantities)
    covariance = np.outer(values, values) * 1e-4 * (1.4 * np.eye(len(z)) - 0.4 * (z[:, None] == z))
    lines = [f"{a} {b} {c}_over_rs\n" for a, b, c in zip(z, values, quantities, strict=True)]
    (folder / "mean.txt").write_text("# [z] [value at z] [quantity]\n" + "".join(lines))
    np.savetxt(folder / "cov.txt", covariance)
    return (folder / "mean.txt", folder / "cov.txt"), z, quantities, values, covariance


def test_bao_likelihood_is_the_plain_gaussian(tmp_path):
    files, z, quantities, values, covariance = write_bao(tmp_path)
    probe = read_bao(*files)
    expected = multivariate_normal.logpdf(
        values, bao_prediction(CURVED, 152, z, quantities), covariance
    )
    assert probe.log_normalisation - chi2(probe, CURVED, 152) / 2 == pytest.approx(expected, 1e-4)


def test_bao_surveys_at_other_redshifts_share_one_sound_horizon(tmp_path):
    nearby = read_bao(*write_bao(tmp_path, [0.15], ["DV"])[0])
    (desi,), (both,) = load_probes("desi-dr2"), load_probes(["desi-dr2", nearby])
    apart = chi2(desi, CURVED, 150) + chi2(nearby, CURVED, 150)
    assert chi2(both, CURVED, 150) == pytest.approx(apart, abs=1e-3)
    assert both.log_normalisation == desi.log_normalisation + nearby.log_normalisation


class Sample:
    """Supernovae with shared errors, and a few that are too near to use."""

    def __init__(self, folder, size=300, seed=0):
        rng = np.random.default_rng(seed)
        self.folder = folder
        self.z = np.append([0.003, 0.008], np.geomspace(0.012, rng.uniform(0.8, 2.3), size - 2))
        self.z_hel = self.z + rng.normal(0, 5e-4, size)
        self.sigma, modes = rng.uniform(0.05, 0.2, size), rng.normal(0, 0.02, (size, 3))
        self.covariance = np.diag(self.sigma**2) + modes @ modes.T
        noise = np.linalg.cholesky(self.covariance) @ rng.standard_normal(size)
        self.mu = self.moduli(TRUTH.comoving_distance(self.z).value) + noise

    def moduli(self, D_M):
        return 25 + 5 * np.log10((1 + self.z_hel) * D_M)

    def chi2(self, D_M, offset):
        return quadratic((self.mu - self.moduli(D_M) - offset)[2:], self.covariance[2:, 2:])

    def write(self, layout="pantheon", matrix=None):
        matrix = self.covariance if matrix is None else matrix
        header, row = {
            "pantheon": ("CID zHD zCMB zHEL m_b_corr MU_SH0ES mB", "x#{i} {z} 9 {hel} {m} 9 9"),
            "des": (
                "# zHD = redshift\n# MU = modulus\nVARNAMES: CID zHD zHEL MU MUERR",
                "SN: x{i} {z} {hel} {mu} {sigma}",
            ),
            "union": ("#name zcmb zhel dz mb dmb x1", "bin{i} {z} {hel} 0 {mu} 0"),
            "spreadsheet": ('\ufeff"CID", "zHD", "zHEL", "MU"', '"a, {i}",{z},{hel},{mu}\r'),
        }[layout]
        columns = enumerate(zip(self.z, self.z_hel, self.mu, self.sigma, strict=True))
        rows = (
            row.format(i=i, z=z, hel=hel, mu=mu, m=mu - 19.3, sigma=sigma)
            for i, (z, hel, mu, sigma) in columns
        )
        table = self.folder / "sample.dat"
        table.write_text("\n".join([header, *rows]), encoding="utf-8")
        if layout == "des":
            packed = np.linalg.inv(matrix)[np.triu_indices(len(matrix))]
            np.savez(self.folder / "sample.npz", nsn=[len(matrix)], cov=packed)
            return table, self.folder / "sample.npz"
        if layout == "spreadsheet":
            np.savetxt(self.folder / "sample.cov", matrix)
        else:
            entries = "\n".join(map(str, [len(matrix), *matrix.ravel().tolist()]))
            (self.folder / "sample.cov").write_text(entries)
        return table, self.folder / "sample.cov"


@pytest.mark.parametrize("layout", ["pantheon", "des", "union", "spreadsheet"])
@pytest.mark.parametrize("size", [12, 100])
def test_each_layout_gives_the_plain_likelihood(tmp_path, layout, size):
    sample = Sample(tmp_path, size)
    probe = read_supernovae(*sample.write(layout))
    name, zero = ("M", -19.3) if layout == "pantheon" else ("dM", 0)
    assert (probe.nuisance, probe.size) == (name, size - 2)
    expected = sample.chi2(CURVED.comoving_transverse_distance(sample.z).value, -0.1)
    assert chi2(probe, CURVED, zero - 0.1) == pytest.approx(expected, abs=2e-3)
    determinant = np.linalg.slogdet(2 * np.pi * sample.covariance[2:, 2:])[1]
    assert probe.log_normalisation == pytest.approx(-determinant / 2)


def test_a_remade_compression_reads_back_with_the_full_chi2(tmp_path, monkeypatch):
    sample = Sample(tmp_path)
    summary = runpy.run_path(str(releases.DATA / "compress_supernovae.py"))["summary"]
    (tmp_path / "remade.json").write_text(json.dumps(summary(*sample.write("des"))))
    monkeypatch.setattr(releases, "DATA", tmp_path)
    probe = releases.BUNDLED["des-dovekie"]("remade")
    expected = sample.chi2(CURVED.comoving_transverse_distance(sample.z).value, -0.1)
    assert chi2(probe, CURVED, -0.1) == pytest.approx(expected, abs=2e-3)


def rippled(height, frequency):
    return lambda z: TRUTH.efunc(z) * (1 + height * np.sin(frequency * np.log1p(z)))


def integrated(rate, z, jumps=()):
    edges = np.append(0, z)
    pieces = [
        quad(lambda x: 1 / rate(x), low, high, points=[j for j in jumps if low < j < high])[0]
        for low, high in zip(edges, edges[1:], strict=False)
    ]
    return 299792.458 / 70 * np.cumsum(pieces)


@pytest.mark.property
def test_a_resolved_sample_has_the_full_chi2_however_rough_the_history(tmp_path, trials):
    for trial in trials(4):
        sample, rng = Sample(tmp_path, 150, trial), np.random.default_rng(trial)
        rate = rippled(rng.uniform(0.002, 0.03), 10 ** rng.uniform(0.5, 2.2))
        probe = read_supernovae(*sample.write("des")).resolving(rate, FLAT)
        best = probe.nuisance_at(70, probe.parabola(rate(probe.z), FLAT).best)
        found = probe.chi2(np.array(70), rate(probe.z), FLAT, best)
        assert found == pytest.approx(sample.chi2(integrated(rate, sample.z), best), abs=0.01)


def test_a_smooth_history_needs_nothing_finer(tmp_path):
    own = read_supernovae(*Sample(tmp_path).write("des"))
    for probe in (own, *load_probes("desi-dr2,pantheon-plus"), *load_probes("des-dovekie")):
        assert probe.resolving(CURVED.efunc, np.array(CURVED.Ok0)) is probe


def test_refining_keeps_a_mocks_data_and_its_prior(tmp_path):
    real = read_supernovae(*Sample(tmp_path).write("des"))
    (real,) = h0.Likelihood(h0.load("cc33"), (real,)).with_priors({"dM": 0.2}).probes
    mock = real.simulated(60, CURVED.efunc(real.z), 0.0, 0.2, np.random.default_rng(0))
    finer = mock.resolving(rippled(0.02, 90), FLAT)
    assert len(finer.data) > len(mock.data) and finer.prior == mock.prior != h0.Uniform(-2.5, 2.5)
    assert chi2(finer, TRUTH, 0.4) == pytest.approx(chi2(mock, TRUTH, 0.4), abs=0.01)
    assert abs(chi2(real, TRUTH, 0.4) - chi2(mock, TRUTH, 0.4)) > 10


def test_a_jump_is_integrated_for_bao(tmp_path):
    def rate(z):
        return TRUTH.efunc(z) * np.where(z > 1.7, 0.9, 1)

    files, z, _, values, covariance = write_bao(tmp_path, [1.0, 2.3], ["DM", "DM"])
    coarse = read_bao(*files)
    expected = quadratic(values - integrated(rate, z, [1.7]) / 147, covariance)
    errors = [
        abs(probe.chi2(np.array(70), rate(probe.z), FLAT, 147) - expected)
        for probe in (coarse.resolving(rate, FLAT), coarse)
    ]
    assert errors[0] < 0.1 < errors[1]


@pytest.mark.parametrize("name", ["pantheon-plus", "des-dovekie"])
def test_a_history_too_rough_for_a_bundled_compression_is_pointed_to_the_files(name):
    with pytest.raises(OutOfReach, match="too rough.*--supernovae FILE"):
        load_probes(name)[0].resolving(rippled(0.02, 120), FLAT)


def test_a_bundled_compression_has_more_knots_in_reserve():
    (usual,), rate = load_probes("des-dovekie"), rippled(0.01, 35)
    finer = usual.resolving(rate, FLAT)
    assert len(finer.data) > len(usual.data)
    assert chi2(finer, CURVED, 0.0) == pytest.approx(chi2(usual, CURVED, 0.0), abs=0.01)


@pytest.mark.parametrize(
    ("name", "size", "Om0", "sd"),
    [
        ("desi-dr2", 13, 0.2975, 0.0086),  # arXiv:2503.14738
        ("pantheon-plus", 1590, 0.334, 0.018),  # arXiv:2202.04077
        ("des-dovekie", 1820, 0.3306, 0.0154),  # the released chain of arXiv:2511.07517
    ],
)
def test_bundled_probes_give_their_published_matter_density(name, size, Om0, sd):
    (probe,), grid = load_probes(name), np.linspace(0.2, 0.45, 251)
    fit = probe.parabola(np.sqrt(1 + grid[:, None] * ((1 + probe.z) ** 3 - 1)), FLAT)
    weights = np.exp((fit.minimum.min() - fit.minimum) / 2)
    mean = np.average(grid, weights=weights)
    assert probe.size == size
    assert mean == pytest.approx(Om0, abs=0.12 * sd)
    assert np.sqrt(np.average((grid - mean) ** 2, weights=weights)) == pytest.approx(sd, rel=0.02)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda C: C[1:, 1:], "is 29 × 29, but .* has 30 rows"),
        (lambda C: np.eye(900), "far larger"),
        (np.triu, "not symmetric"),
        (lambda C: C + 0.1 * (1 - np.eye(30)), "not positive definite"),
        (lambda C: C * np.nan, "finite"),
        (np.linalg.inv, "not a covariance"),
    ],
)
def test_an_unsuitable_matrix_is_refused_by_cause(tmp_path, spoil, cause):
    sample = Sample(tmp_path, 30)
    with pytest.raises(InputError, match=cause):
        read_supernovae(*sample.write(matrix=spoil(sample.covariance)))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda C: C[::-1, ::-1], "order of that file's rows"),
        (lambda C: C - 0.99 * np.diag(np.diag(C)) + 0.003 * np.eye(30), "total covariance"),
        (lambda C: C[1:, 1:], "has 30 rows"),
    ],
)
def test_a_matrix_that_contradicts_its_table_is_refused(tmp_path, spoil, cause):
    sample = Sample(tmp_path, 30)
    with pytest.raises(InputError, match=cause):
        read_supernovae(*sample.write("des", spoil(sample.covariance)))


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_bao, "0.5 0.47 f_sigma8", "cannot fit f_sigma8"),
        (read_bao, "0.5 88 10", "cannot fit 10"),
        (read_bao, "0.1 0.2\n0.2 0.3", "expected BAO lines"),
        (read_bao, "0 13 DM_over_rs", "above 0"),
        (read_bao, "", "above 0"),
        (read_bao, None, "cannot read"),
        (read_supernovae, "z H sigma\n0.1 70 5", "no header names"),
        (read_supernovae, "zHD MU\n0.1 38\n0.2 nan", "supernova 2 lacks"),
        (read_supernovae, "zHD MU\n0.1 38\n0.2", "expected a table of supernovae"),
        (read_supernovae, "zHD MU\n", "fewer than two"),
        (read_supernovae, "zHD MU\n" + "0.1 38\n" * (MAX_ROWS + 1), "the limit is 6,000"),
    ],
    ids=range(11),
)
def test_an_unsuitable_table_is_refused_before_its_matrix_is_read(tmp_path, read, text, cause):
    if text is not None:
        (tmp_path / "table").write_text(text)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "table", tmp_path / "no such matrix")


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [
        ("pantheon-plus, des-dovekie", "share objects"),
        (["desi-dr2", "desi-dr2"], "share galaxies"),
        ("desi", "choose from desi-dr2"),
    ],
)
def test_probes_that_do_not_combine_are_refused(chosen, cause):
    with pytest.raises(InputError, match=cause):
        load_probes(chosen)


def test_bao_are_refused_only_beside_a_table_that_holds_some():
    z, H, sigma = [0.2, 0.9, 1.3], [75, 115, 150], [1, 1, 1]
    mixed = h0.Table(z, H, sigma, columns={"method": ["CC", "BAO", "BAO"]})
    with pytest.raises(InputError, match="--drop row=2,3"):
        check_combination(mixed, load_probes("desi-dr2"))
    check_combination(mixed, load_probes("pantheon-plus"))
    check_combination(h0.Table(z, H, sigma), load_probes("desi-dr2"))
