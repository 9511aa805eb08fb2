"""Each qualitative statement in the chapters on mocks and systematics, against the numbers that they quote."""

import numpy as np
import pytest
from pytest import approx

pytestmark = pytest.mark.built
BIAS, SCATTER, RMS, COVER68, COVER95 = range(5)


def test_only_the_first_reading_is_near_the_paper(page):
    found = page("beyond/error-bars")
    means, spreads = found.table("readings", 2), found.table("readings", 2, part=1)

    def distance(reading):
        pairs = [
            (t[truth, reading], t[truth, "Published"])
            for t in (means, spreads)
            for truth in ("ΛCDM", "GP")
        ]
        return max(np.abs(ours - paper).max() for ours, paper in pairs)

    assert (
        distance("Error bar only") < 1 and min(distance("Noise added"), distance("As printed")) > 2
    )


def test_the_papers_gp_is_overconfident_and_marginalising_helps(page):
    table = page("beyond/error-bars").table("lcdm")
    best, marginalised = (
        table[f"{name} squared-exponential"] for name in ("Best-fit", "Marginalised")
    )
    assert table["Exact, flat"][COVER68] == approx(68, abs=3.2)
    assert best[COVER68] < 58 < marginalised[COVER68]
    assert best[COVER95] < 92 and marginalised[COVER95] == approx(95, abs=1.5)
    assert (
        marginalised[BIAS] < best[BIAS]
        and (marginalised[[SCATTER, RMS]] < best[[SCATTER, RMS]]).all()
    )
    for treatment in ("Best-fit", "Marginalised"):
        kernels = ("matern32", "matern52", "matern72", "matern92", "squared-exponential")
        assert (np.diff([table[f"{treatment} {kernel}"][COVER68] for kernel in kernels]) < 0).all()
        assert all(row[BIAS] < 0 for name, row in table.items() if name.startswith(treatment))


def test_the_gp_has_the_largest_error_and_a_wrong_model_is_biased(page):
    found = page("beyond/error-bars")
    for table in map(found.table, ("lcdm", "gp", "evolving")):
        others = max(table[name][RMS] for name in ("EMCEE, flat", "Exact, flat", "MAF, curved"))
        assert table["Best-fit squared-exponential"][RMS] > others
    assert found["evolving_bias"] > 1.5 and found.table("evolving")["Exact, flat"][COVER68] < 62


def test_the_flows_are_calibrated(page):
    assert min(page("beyond/error-bars")[name] for name in ("flat_p", "curved_p")) > 0.005


def test_systematics_widen_the_error_and_measured_scaling_biases_it(page):
    found = page("beyond/systematics")
    plain, *others = (row[0] for row in found.table("conventions", 2, part=1).values())
    assert min(others) - plain > page("paper/maf").error("exact") - page("paper/emcee").error(
        "exact"
    )
    assert found["measured_bias"] < 5 * found["fitted_bias"] < 0


def test_a_constant_systematic_sets_a_floor_above_the_goal(page):
    found = page("beyond/systematics")
    needed = np.array(list(found.table("needed").values()))
    assert (
        needed[1, 0] < 200 and (needed[:, 1] > needed[:, 0]).all() and np.isnan(needed[:, 2]).all()
    )
    assert found["floor"] > found["goal"] and found["allowed"] < found["average"]
