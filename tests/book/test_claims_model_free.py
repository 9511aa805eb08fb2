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
        assert 0.68 < least[mocks] < most[mocks] < 0.77
        assert wide[mocks] > 0.93
    assert least["Errors ÷ 5"] > 0.6
    assert 0.45 < least["Zero mean"] < 0.55
    assert rms["This table"] < rms["Zero mean"]


def test_it_covers_other_cosmologies_and_fails_for_late_changes(found):
    usual, precise = (found.column(name, "68%") for name in ("unseen", "unseen_precise"))
    for name in ("Matter only", "Open, no Λ", "Braneworld", "Chaplygin gas"):
        assert min(usual[name], precise[name]) > 0.68
    assert max(usual["w = −2"], usual["Late surge"]) < 0.5
    for name in ("Ripple", "Step"):
        assert precise[name] < 0.3 < 0.6 < usual[name] < 0.68


def test_the_bands_and_the_joint_fit_cover(found):
    for name in ("H", "q", "Om"):
        assert min(found.column("band_coverage", name).values()) > 0.68 - 0.1
    assert found["joint_68"] == pytest.approx(0.68, abs=2 * found.error("joint_68"))
    assert found["joint_95"] == pytest.approx(0.95, abs=2 * found.error("joint_95"))


def test_the_prior_matters_only_without_probes(found):
    joint = found.column("priors", "With probes").values()
    assert max(joint) - min(joint) < 0.2 * found.error("joint")
    errors = found.column("priors", "Alone", part=1).values()
    assert max(errors) > 1.5 * min(errors)
