import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq

import analysis as h0
from analysis.models import derived

Z = np.array([0, 0.3, 1.0, 1.8])


@pytest.fixture(scope="module")
def flat(cc33):
    return h0.Exact().fit(cc33)


def test_flat_lcdm_has_closed_forms(flat):
    H0, Om0 = flat.samples.T
    found, accelerates = flat.derived_samples, Om0 < 2 / 3
    np.testing.assert_allclose(found["q0"], 1.5 * Om0 - 1, atol=1e-5)
    np.testing.assert_allclose(
        found["z_t"], np.where(accelerates, np.cbrt(2 / Om0 - 2) - 1, np.nan), atol=2e-4
    )
    # A megaparsec is 3.0856775814914e19 km, and a Julian year 31,557,600 s.
    hubble_time = 3.0856775814914e19 / 31_557_600e9 / H0
    age = 2 / 3 * hubble_time * np.arcsinh(np.sqrt(1 / Om0 - 1)) / np.sqrt(1 - Om0)
    np.testing.assert_allclose(found["age"], age, rtol=1e-6)
    assert flat.transition_probability == accelerates.mean()
    np.testing.assert_allclose(flat.band("Om", Z).q84, np.quantile(Om0, 0.84), atol=1e-5)


@pytest.mark.property
def test_cpl_matches_root_finding_and_quadrature(trials):
    for seed in trials(40):
        Om0, w0, wa = np.random.default_rng(seed).uniform([0.1, -2, -2], [0.6, -0.6, 0.5])

        def H(z, Om0=Om0, w0=w0, wa=wa):
            return 70 * h0.CPL.expansion(z, Om0, w0, wa)

        def curves(z):
            return H(z)[None], H(z + 1e-20j).imag[None] / 1e-20

        def q(z):
            return (1 + z) * H(z + 1e-20j).imag / 1e-20 / H(z) - 1

        found = derived.quantities(curves, 2.0, np.inf)
        age = quad(lambda a: derived.HUBBLE_TIME / (a * H(1 / a - 1)), 0, 1)[0]
        assert found["age"][0] == pytest.approx(age, rel=1e-3), seed
        if q(0) < 0:
            assert found["z_t"][0] == pytest.approx(brentq(q, 0, 10), abs=2e-3), seed
        w = derived.history("w", curves, Z, Om0=Om0)[0]
        np.testing.assert_allclose(w, w0 + wa * Z / (1 + Z), atol=1e-6)
        total = derived.history("w_total", curves, Z, Om0=None)[0]
        np.testing.assert_allclose(total, (2 * q(Z) - 1) / 3, atol=1e-9)


def test_curvature_is_not_mistaken_for_dark_energy(cc33):
    band = h0.Exact(h0.LCDM).fit(cc33).band("w", Z)
    np.testing.assert_allclose([band.q16, band.q84], -1, atol=1e-3)


def test_only_a_model_that_holds_for_ever_has_an_age(cc33):
    def coasting(z):
        assert z.max() < 2.1
        return 1 + z

    bounded = h0.Exact(h0.Model("coasting", coasting)).fit(cc33)
    assert "age" not in bounded.derived
    assert bounded.transition_probability == 0 and "z_t" not in bounded.derived
    endless = h0.Exact(h0.Model("coasting", lambda z: 1 + z, holds_to=np.inf)).fit(cc33)
    assert endless.derived["age"].median == pytest.approx(977.79 / endless.H0.median, rel=1e-3)
    empty = h0.Model("de Sitter", lambda z: 1 + 0 * z, {"H0": "uniform:40,200"}, holds_to=np.inf)
    assert "age" not in h0.Exact(empty).fit(cc33).derived


def test_a_gp_needs_the_matter_density_for_w(cc33):
    gp = h0.GP().fit(cc33)
    assert list(gp.derived) == ["q0", "z_t"]
    with pytest.raises(h0.InputError, match="w_total"):
        gp.band("w", Z)
    np.testing.assert_allclose(gp.band("w", Z, Om0=0).median, gp.band("w_total", Z).median)


def test_a_users_function_of_the_draws(flat):
    H0, Om0 = flat.samples.T
    found = flat.derive(lambda Om0, H0, unit=100: Om0 * (H0 / unit) ** 2)
    assert found.sd == pytest.approx((Om0 * H0**2 / 1e4).std())
    assert flat.derive(lambda H, H0: H(1) / H0).mean == pytest.approx(np.sqrt(1 + 7 * Om0).mean())
    for senseless in (lambda w0: w0, lambda H0: 1.0, lambda H: H([0, 1])):
        with pytest.raises(h0.InputError):
            flat.derive(senseless)
