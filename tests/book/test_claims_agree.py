"""One quantity has one value: on every page, in the README, and from the command beside it."""

import json
import re
import shlex
from pathlib import Path

import pytest
from pytest import approx

from analysis.cli import main
from analysis.cli.options import build_parser

PROJECT = Path(__file__).parents[2]
CHAPTERS = [PROJECT / "book" / "index.md", *sorted(PROJECT.glob("book/[pb]*/*.md"))]
PROBES = "--with desi-dr2,pantheon-plus"

# Each quantity's command and method, and the places that compute it for themselves. A place is a
# chapter and a quoted name, followed for a table by its column and its row.
H0_VALUES = {
    ("h0 fit cc-latest", "exact"): [
        ("index", "model"),
        ("beyond/today", "model"),
        ("beyond/today", "treatments", "Flat ΛCDM, alone", "On all rows (default)"),
        ("beyond/joint", "alone"),
    ],
    ("h0 fit cc-latest", "gp"): [
        ("index", "no_model"),
        ("beyond/today", "no_model"),
        ("beyond/model-free", "second_alone"),
    ],
    (f"h0 fit cc-latest {PROBES}", "exact"): [
        ("index", "joint"),
        ("beyond/today", "joint"),
        ("beyond/today", "treatments", "Flat ΛCDM, joint", "On all rows (default)"),
        ("beyond/joint", "H0"),
        ("beyond/joint", "by_probe", "H₀", "DESI, Pantheon+"),
    ],
    (f"h0 fit cc-latest {PROBES}", "gp"): [
        ("index", "joint_no_model"),
        ("beyond/today", "joint_no_model"),
        ("beyond/today", "treatments", "No model, joint", "On all rows (default)"),
        ("beyond/joint", "model_free"),
        ("beyond/model-free", "joint"),
    ],
    (f"h0 fit cc-latest {PROBES} --systematics none", "gp"): [
        ("beyond/today", "without_systematics"),
    ],
    (f"h0 fit cc-latest {PROBES} --model cpl", "exact"): [
        ("beyond/joint", "by_model", "H₀", "CPL"),
    ],
    ("h0 fit cc33", "exact"): [
        ("paper/emcee", "exact"),
        ("paper/maf", "fit", "Exact", "Flat"),
        ("beyond/model-or-method", "fits", "Exact", "Flat"),
        ("beyond/fit-quality", "given"),
        ("beyond/systematics", "plain"),
    ],
    ("h0 fit cc33 --model lcdm", "exact"): [
        ("paper/maf", "exact"),
        ("beyond/model-or-method", "fits", "Exact", "Curved [0, 1]"),
    ],
    ("h0 fit cc33 --systematics moresco2020", "exact"): [
        ("beyond/systematics", "conventions", "H₀", "All rows, fitted"),
        ("beyond/fit-quality", "treatments", "H₀", "As given, with systematics"),
    ],
}


def printed(page, chapter, name, heading=None, row=None):
    return page(chapter).texts(name, heading)[row] if heading else page(chapter).text(name)


def measurements(text):
    return [(float(a), float(b)) for a, b in re.findall(r"(\d+\.\d+) ± (\d+\.\d+)", text)]


@pytest.mark.built
@pytest.mark.parametrize(("command", "method"), H0_VALUES)
def test_every_page_prints_the_value_that_the_command_gives(page, capsys, command, method):
    assert main([*command.split()[1:], "--method", method, "--json"]) == 0
    H0 = json.loads(capsys.readouterr().out)["results"][method]["H0"]
    expected = f"{H0['median']:.2f} ± {(H0['q84'] - H0['q16']) / 2:.2f}"
    places = H0_VALUES[command, method]
    assert {place: printed(page, *place) for place in places} == dict.fromkeys(places, expected)


@pytest.mark.built
def test_the_readme_repeats_the_books_numbers(page):
    """It may round them. A chain or a flow also moves a little on another processor."""
    readme = measurements((PROJECT / "README.md").read_text("utf-8"))
    rounding, sampling = 0.07, 0.15  # the first allows for a joint fit's numerical error too
    required = [("index", name, rounding) for name in ("model", "no_model", "joint_no_model")]
    required += [("index", "joint", rounding), ("paper/gp", "best", rounding)]
    required += [("paper/emcee", "emcee", sampling), ("paper/maf", "maf", sampling)]
    required += [(f"paper/{method}", "published", 0) for method in ("emcee", "gp", "maf")]
    optional = [("beyond/today", "with_library", rounding)]

    def matching(chapter, name, tolerance):
        (value,) = measurements(page(chapter).text(name))
        return {pair for pair in readme if pair == approx(value, abs=tolerance)}

    assert [place for place in required if not matching(*place)] == []
    assert set(readme) == set().union(*(matching(*place) for place in required + optional))


@pytest.mark.built
def test_every_page_recommends_the_joint_fit_with_no_model(page):
    bold = r"\*\*(?:[Ww]e recommend|Quote) [^*]*\{eval\}`\w+\.(\w+)`"
    named = [name for path in CHAPTERS for name in re.findall(bold, path.read_text("utf-8"))]
    assert named == ["joint_no_model"] * 3
    readme = (PROJECT / "README.md").read_text("utf-8").partition("**We recommend")[2]
    (value,) = measurements(page("index").text("joint_no_model"))
    assert measurements(readme)[0] == approx(value, abs=0.07)


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)
def test_the_command_accepts_every_line_that_a_chapter_offers(path):
    text = path.read_text("utf-8")
    for inline, whole_line in re.findall(r"`h0 (\w+ [^`]+)`|^(?:\$ )?h0 (\w+ .+)$", text, re.M):
        build_parser().parse_args(shlex.split(inline or whole_line))
