"""What the opening page and the chapter on today's H0 conclude."""

import pytest
from pytest import approx

import analysis as h0

pytestmark = pytest.mark.built
RESULTS = {
    "model": "Flat ΛCDM, alone",
    "no_model": "No model, alone",
    "joint": "Flat ΛCDM, joint",
    "joint_no_model": "No model, joint",
}
LATE_CHANGES = ("w = −2", "Late surge")


@pytest.fixture
def found(page):
    return page("beyond/today")


def test_all_the_rows_are_listed_with_both_their_errors(found):
    published, widened = (found.column("measurements", heading) for heading in ("Error", "Total"))
    assert len(published) == found["rows"] == 37
    sources = found.texts("measurements", "Source")
    desi = [z for z, source in sources.items() if source == "Loubser 2025b"]
    assert desi == ["0.46", "0.67", "0.83"]
    assert list(sources.values()).count("Simon 2005") == 9
    assert all(widened[z] >= published[z] for z in published if z not in desi)
    assert widened["0.67"] < published["0.67"]


def test_the_probes_narrow_the_result_and_free_it_from_the_model(found):
    model, no_model, joint, joint_no_model = map(found.error, RESULTS)
    assert max(joint, joint_no_model) < 0.7 * model < 0.7 * no_model
    assert found["model_shift"] < 0.15 * joint and joint_no_model == approx(joint, rel=0.05)


def test_three_sources_matter_most(found):
    for name, heading in RESULTS.items():
        shifts = found.column("sources", heading)
        assert max(map(abs, shifts.values())) < found.error(name)
    assert set(list(shifts)[:3]) == {"Moresco 2012", "Simon 2005", "Loubser 2025b"}
    for heading in ("Flat ΛCDM, alone", "No model, alone"):
        shifts = found.column("sources", heading)
        assert max(shifts, key=lambda source: abs(shifts[source])) == "Moresco 2012"


def test_the_desi_rows_lower_only_the_fits_without_probes(found):
    flat, free, *joint = found.table("sources")["Loubser 2025b"]
    assert flat == found["desi_shift"] and min(flat, free) > 1
    assert joint == approx([0, 0], abs=0.15)
    # In flat ΛCDM a steeper curve is a higher density of matter.
    table = h0.load("cc-latest")
    kept, dropped = (
        h0.Exact().fit(rows).parameters["Om0"].median
        for rows in (table, table.drop("reference=Loubser 2025b"))
    )
    assert kept > dropped + 0.02


def test_one_row_of_simon_pulls_against_the_others(found):
    assert found["without_simon"] < found["joint_no_model"] and found["row_shift"] > 1.5
    assert found.column("single_rows", RESULTS["model"])["z = 1.53"] < 0


def test_the_systematics_decide_the_joint_error(found):
    bare = found.error("without_systematics")
    assert 2 * bare < found.error("joint_no_model") < 0.7 * found.error("with_library")
    assert 73.04 - found["without_systematics"] > 1.9 * (bare**2 + 1.04**2) ** 0.5


def test_in_flat_lcdm_every_error_bar_is_about_right(found):
    for name in RESULTS:
        coverage = f"{name}_coverage"
        assert found[coverage] == approx(68, abs=max(4, 2 * found.error(coverage)))
    for name in ("model", "no_model"):
        assert -0.3 < found.column("bias", RESULTS[name])["Flat ΛCDM"] / found.error(name) < -0.1


@pytest.mark.parametrize("history", LATE_CHANGES)
def test_only_the_joint_fit_with_no_model_survives_a_late_change(found, history):
    *fooled, survivor = RESULTS
    bias = {name: found.column("bias", heading)[history] for name, heading in RESULTS.items()}
    assert found[f"{survivor}_lowest"] > 68 - 2 * found.error(f"{survivor}_lowest")
    for name in fooled:
        assert found.column("coverage", RESULTS[name])[history] < 58
        assert bias[name] < -0.8 * found.error(name)
    assert bias[survivor] - bias["joint"] > 2
