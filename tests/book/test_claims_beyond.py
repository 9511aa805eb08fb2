"""Each qualitative statement in the second part of the book, against the numbers that it glued."""

import numpy as np
import pytest
from pytest import approx

pytestmark = pytest.mark.built
BIAS, SCATTER, RMS, COVER68, COVER95 = range(5)


def test_where_the_published_values_fall_among_repeats(page):
    found = page("beyond/every-subset")
    assert (found["count"], found["low_count"], found["high_count"]) == (4_272_048, 2380, 560)
    table = found.table("table", 2)
    for method in ("Flat", "GP"):
        assert all(10 < table[method, name][-1] < 90 for name in ("95% range", "Median offset"))
        exact, *_, paper, below = table[method, "68% range, low − high"]
        assert below < 5 and exact < 0 and paper < 0


def test_one_point_drives_emcee_and_the_gp_in_opposite_directions(page):
    found = page("beyond/influence")
    assert found["strongest_EMCEE"] == found["strongest_GP"] == 1.53
    assert found["shift_EMCEE"] < 0 < found["shift_marginalised"] < found["shift_GP"]
    assert min(found["explained_Flat"], found["explained_GP"]) > 35


def test_high_redshift_matters_more_only_through_that_point(page):
    low3, low4, high3, high4, protected = (
        row[:2] for row in page("beyond/influence").table("regions").values()
    )
    assert (high3 > low3).all() and (high4 > low4).all()
    assert protected[0] < low3[0] and protected[1] == approx(low3[1], rel=0.1)


def test_subset_scatter_is_ordinary_but_largest_for_the_gp(page):
    found = page("beyond/influence")
    table = found.table("scatter")
    for scatter, error, *_, more in table.values():
        assert scatter < error and 5 < more < 95
    assert (
        np.array(list(table.values()))[:, :3].argmax(axis=0).tolist()
        == [list(table).index("GP")] * 3
    )
    assert found["scatter_marginalised"] < 0.6 * found["scatter_GP"]
