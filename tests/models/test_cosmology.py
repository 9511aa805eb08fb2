import numpy as np
import pytest
from astropy import cosmology

import analysis as h0
from analysis.support.cache import fingerprint

Z = np.linspace(0, 3, 13)


@pytest.mark.parametrize(
    ("model", "reference", "point"),
    [
        (h0.FLAT_LCDM, cosmology.FlatLambdaCDM, [70, 0.3]),
        (h0.LCDM, cosmology.LambdaCDM, [65, 0.4, 0.9]),
        (h0.WCDM, cosmology.FlatwCDM, [72, 0.25, -1.4]),
        (h0.CPL, cosmology.Flatw0waCDM, [68, 0.33, -0.7, -1.1]),
    ],
)
def test_models_match_astropy(model, reference, point):
    expected = reference(**dict(zip(model.parameters, point, strict=True))).H(Z).value
    np.testing.assert_allclose(model.H(Z, np.array(point)), expected, rtol=1e-12)


def test_a_universe_that_bounces_has_no_rate():
    assert np.isnan(h0.LCDM.E(Z, np.array([0.01, 1.9]))).any()


def test_a_model_must_be_normalised_today():
    with pytest.raises(h0.InputError, match="equal 1 at z = 0"):
        h0.Model("doubled", lambda z, n: 2 * (1 + z) ** n, {"n": h0.Uniform(0, 2)})


def test_an_edited_function_has_another_cache_key():
    def model(scale):
        return h0.Model("mine", lambda z, n: (1 + scale * z) ** n, {"n": h0.Uniform(0, 2)})

    assert fingerprint(model(1)) == fingerprint(model(1)) != fingerprint(model(1.001))


@pytest.mark.parametrize(
    "priors",
    [{"H0": "uniform:90,50"}, {"H0": "normal:70,0"}, {"H0": "flat"}, {"w0": "uniform:-2,0"}],
)
def test_bad_priors_are_refused(priors):
    with pytest.raises(h0.InputError):
        h0.FLAT_LCDM.with_priors(priors)
