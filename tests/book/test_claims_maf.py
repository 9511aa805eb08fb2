"""Each qualitative statement in the MAF's two chapters, against the numbers that they quote."""

import numpy as np
import pytest
from pytest import approx

pytestmark = pytest.mark.built


def test_the_mafs_value_reproduces_and_its_error_does_not(page):
    maf = page("paper/maf")
    assert maf["maf"] == approx(maf["exact"], abs=0.2)
    assert maf["maf"] == approx(maf["published"], abs=0.25 * maf.error("maf"))
    assert maf.error("maf") < maf.error("published") / 2


def test_algorithms_agree_and_models_do_not(page):
    found = page("beyond/model-or-method")
    fits = np.array(list(found.table("fits").values()))
    assert np.ptp(fits, axis=1).max() < 0.25 and np.ptp(fits[:, 2]) > 1
    subsets = found.table("subsets", 2)
    flat, curved, wide = (subsets[model, "Exact"] for model in found.table("fits"))
    for model in found.table("fits"):
        np.testing.assert_allclose(subsets[model, "MAF"], subsets[model, "Exact"], atol=0.35)
    assert curved[0] < flat[0] < wide[0]
    assert flat[1] < 0 < curved[1] and abs(wide[1]) < curved[1] / 3


def test_what_can_account_for_the_published_error(page):
    found = page("beyond/model-or-method")
    training, widths, paper = found.table("training", 2), found.table("widths"), found["published"]
    plain, ours = (
        np.array([row for key, row in training.items() if key[0] == name])
        for name in ("Plain", "Ours")
    )
    exact = widths["Curved [0, 1]"][0]
    assert plain[0, 1] > 2 * exact and plain[-2, 1] == approx(exact, rel=0.15)
    assert (plain[:, 2] > ours[:, 2]).all()
    assert widths["Curved [0, 2]"][0] < 0.55 * paper < widths["wCDM"][0] < paper
    assert widths["Curved [0, 2]"][1] == approx(paper, rel=0.1)
    assert found["widest_plain"] > paper
