"""What the chapter on H0 without a model concludes, against the numbers that it computed."""

import pytest

pytestmark = pytest.mark.built


@pytest.fixture
def found(page):
    return page("beyond/model-free")


def test_the_calibrated_prior_covers_the_nine_histories(found):
    least, most, wide, rms = (
        found.column("extremes", heading)
        for heading in ("68%, least", "68%, most", "95%, least", "Rms, most")
    )
    for mocks in ("This table", "Second table"):
        assert 68 < least[mocks] < most[mocks] < 77
        assert wide[mocks] > 93
    assert least["Errors ÷ 5"] > 60
    assert 45 < least["Zero mean"] < 55
    assert rms["This table"] < rms["Zero mean"]


def test_it_covers_other_cosmologies_and_fails_for_late_changes(found):
    usual, precise = (found.column(name, "68%") for name in ("unseen", "unseen_precise"))
    for name in ("Matter only", "Open, no Λ", "Braneworld", "Chaplygin gas"):
        assert min(usual[name], precise[name]) > 68
    assert max(usual["w = −2"], usual["Late surge"]) < 50
    for name in ("Ripple", "Step"):
        assert precise[name] < 30 < 60 < usual[name] < 68
    assert precise["w rising fast"] < 55


def test_the_bands_and_the_joint_fit_cover(found):
    for name in ("H", "q", "Om"):
        assert min(found.column("band_coverage", name).values()) > 68 - 10
    assert found["joint_68"] == pytest.approx(68, abs=2 * found.error("joint_68"))
    assert found["joint_95"] == pytest.approx(95, abs=2 * found.error("joint_95"))


def test_the_prior_matters_only_without_probes(found):
    joint = found.column("priors", "With probes").values()
    assert max(joint) - min(joint) < 0.2 * found.error("joint")
    errors = found.column("priors", "Alone", part=1).values()
    assert max(errors) > 1.5 * min(errors)
