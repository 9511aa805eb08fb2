"""Each qualitative statement in the first part of the book, against the numbers that it glued."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from analysis.tables.published import published

pytestmark = pytest.mark.built
METHODS = ("EMCEE", "GP", "MAF")


def pull(row, both_noisy=True):
    """Ours minus published, in Monte Carlo errors; the paper's are taken to be as large as ours."""
    paper, ours, error = row
    return (ours - paper) / (error * (np.sqrt(2) if both_noisy else 1))


def test_emcee_and_the_gp_reproduce(page):
    emcee, gp = page("paper/emcee"), page("paper/gp")
    for found, name in ((emcee, "emcee"), (gp, "best")):
        assert (found[name], found.error(name)) == approx(
            (found["published"], found.error("published")), abs=0.06
        )
    assert emcee["offset"] < 4 * emcee["noise"]
    assert emcee["chi2"] < emcee["dof"] - 2 * np.sqrt(2 * emcee["dof"])
    assert gp["marginalised"] < gp["best"] and gp.error("marginalised") > gp.error("best")


def test_no_method_chooses_between_planck_and_shoes(page):
    index = page("index")
    for method in METHODS:
        for value, error in published()["anchors"].values():
            assert abs(index[method] - value) < 2 * np.hypot(index.error(method), error)


def test_the_gp_is_the_most_sensitive_and_the_maf_the_least(page):
    mrsa = page("paper/mrsa")
    assert mrsa["range_GP"] > 2 * mrsa["range_EMCEE"] and mrsa["range_EMCEE"] > mrsa["range_MAF"]
    pulls = [abs(pull(mrsa.table("table", 2)["95% range", method])) for method in METHODS]
    assert max(pulls[:2]) < 2 and pulls[2] > 5


def test_sampling_errors_are_small(page):
    errors = page("paper/mrsa").table("errors")
    for label, (median, width, failures) in errors.items():
        assert median < (0.15 if "curved" in label else 0.10) and width < 3 and failures == 0
    for found in (page("paper/simulation-lcdm"), page("beyond/error-bars")):
        assert found["flat_error"] < 0.10 and found["curved_error"] < 0.15
        assert max(found["flat_width"], found["curved_width"]) < 3


def test_the_redshift_halves_have_the_published_signs_and_smaller_sizes(page):
    table = page("paper/redshift").table("table", 2)
    for method in METHODS:
        paper, ours, error = table["68% range, low − high", method]
        assert 0 < ours / paper < 1 and abs(ours) > 2 * error
    _, ours, error = table["95% range, low − high", "EMCEE"]
    assert abs(ours) < error


def test_lcdm_mocks_give_the_published_order_but_other_details(page):
    mocks = page("paper/simulation-lcdm")
    assert abs(mocks["bias_EMCEE"]) < abs(mocks["bias_MAF"]) < -mocks["bias_GP"]
    table = mocks.table("table", 2)
    assert 2 < pull(table["Mean", "EMCEE"]) < 4
    assert all(-4 < pull(table["Standard deviation", method]) < -2 for method in ("EMCEE", "MAF"))


def test_gp_mocks_put_the_gp_last_and_cannot_rank_the_others(page):
    mocks = page("paper/simulation-gp")
    emcee, gp, maf = (mocks[f"bias_{method}"] for method in METHODS)
    assert gp < maf < 0 < emcee and abs(emcee + maf) < 2.5 * np.hypot(
        *map(mocks.error, ("bias_EMCEE", "bias_MAF"))
    )
    table = mocks.table("table", 2)
    assert all(abs(pull(table["Mean", method])) < 2.5 for method in METHODS)
    spread = table["Standard deviation", "MAF"]
    assert pull(spread) < -5 and spread[1] < 1.05 * table["Standard deviation", "EMCEE"][1]


def test_the_readme_repeats_the_books_numbers(page):
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    header, *lines = [
        line
        for line in readme.split("## Results")[1].split("\n## ")[0].splitlines()
        if line.startswith("|")
    ]
    results = type(page("index"))({"table": "\n".join([header, *lines])})
    values, errors = results.table("table", 2), results.table("table", 2, part=1)
    places = [("paper/emcee", "emcee"), ("paper/gp", "best"), ("paper/maf", "maf")]
    for key, (name, value) in zip(values, places, strict=True):
        assert list(values[key]) == approx([page(name)["published"], page(name)[value]], abs=0.2)
        assert list(errors[key]) == approx(
            [page(name).error("published"), page(name).error(value)], abs=0.2
        )
