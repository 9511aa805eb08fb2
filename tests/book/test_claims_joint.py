"""What the chapter on joint fits concludes."""

import numpy as np
import pytest

pytestmark = pytest.mark.built
BOTH = "DESI, Pantheon+"
METHODS = ("exact", "gp")


@pytest.fixture
def found(page):
    return page("beyond/joint")


def sigmas_apart(found, column, first, second):
    values, errors = (found.column("by_probe", column, part=part) for part in (0, 1))
    return (values[first] - values[second]) / np.hypot(errors[first], errors[second])


def test_any_one_probe_brings_the_error_near_its_floor(found):
    errors = found.column("by_probe", "H₀", part=1)
    for probe in ("DESI", "Pantheon+", "Dovekie", BOTH):
        assert 0 < errors[probe] - found["floor"] < 0.1 * (errors["None"] - found["floor"])


def test_the_ruler_agrees_with_planck_and_the_candles_are_a_little_brighter_than_sh0es(found):
    assert abs(sigmas_apart(found, "r_d", BOTH, "Planck, published")) < 1
    for probes in ("Pantheon+", BOTH):
        assert -2.5 < sigmas_apart(found, "M", probes, "SH0ES, published") < -1.5


def test_the_model_hardly_matters(found):
    H0, rd = (list(found.column("by_model", name).values()) for name in ("H₀", "r_d"))
    rd_error = found.column("by_model", "r_d", part=1)["Flat ΛCDM"]
    assert len(H0) == 5
    assert np.ptp(rd) / rd_error < np.ptp(H0) / found.error("H0") < 0.5
    assert found.error("model_free") == pytest.approx(found.error("H0"), rel=0.05)


def test_the_systematics_decide_the_error(found):
    from_planck, from_sh0es = (
        found.column("by_treatment", f"σ from {name}") for name in ("Planck", "SH0ES")
    )
    assert found["widening"] > 1.8
    assert from_sh0es["None"] > 2
    assert max(from_planck["On all rows"], from_sh0es["On all rows"]) < 1


@pytest.mark.parametrize("method", METHODS)
def test_one_point_still_pulls_the_scale_down_most(found, method):
    shift, other = (
        found.column("shifts", name, labels=2)["With probes", method]
        for name in ("z = 1.53", "Largest other")
    )
    assert abs(other) < shift
    assert 0.5 < shift / found.error("H0") < 1


def test_without_probes_other_rows_pull_harder(found):
    shift, other = (found.column("shifts", name, 2) for name in ("z = 1.53", "Largest other"))
    assert all(abs(other["Alone", method]) > abs(shift["Alone", method]) for method in METHODS)
    assert 0.5 < abs(other["Alone", "exact"]) / found.error("alone") < 1
