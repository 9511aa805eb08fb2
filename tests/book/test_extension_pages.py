"""What the extension puts on a page and in its downloads."""

import csv
import json

import nbformat
from bs4 import BeautifulSoup
from docutils import nodes

from analysis.support.text import Number, TextTable
from bookkeeping.exhibits import entry
from in_kernel import table_data
from toy_book import (
    article,
    site,
)


def test_the_prose_has_its_numbers_and_the_table_is_named(toy):
    text = article(toy).get_text()
    assert "We find 67.33 ± 1.50 from 3 rows" in text and "This agrees" in text
    assert "mine.txt" in article(toy).select_one(".page-note").get_text()
    assert "Elsewhere: 67.33 ± 1.50" in article(toy, "index").get_text()
    assert "def locate(" in article(toy).select_one(".excerpt").get_text()


def test_code_is_folded_but_settings_are_not(toy):
    cells = article(toy).select(".cell_input")
    assert [cell.find_parent("details") is not None for cell in cells] == [False, True]


def test_the_papers_items_keep_their_numbers_and_ours_run_through_the_book(toy):
    captions = [
        " ".join(caption.get_text().strip("#\n").split())
        for name in ("index", "toy")
        for caption in article(toy, name).select("caption, figcaption")
    ]
    assert captions == [
        "Table A1. Written.",
        "Paper’s Figure 4. Theirs.",
        "Table A2. Ours, from 3 rows.",
    ]
    assert article(toy, "index").select('a[href="toy.html#table-both"]')


def test_a_figure_links_to_its_cell_and_to_the_drawing_code(toy):
    cell, drawing = (link["href"] for link in article(toy).select(".figure-code a"))
    assert "curves.measurements(" in article(toy).select_one(cell).get_text()
    name, line = drawing.split(".html#")
    first = article(toy, name).find(id=line)
    assert "def draw_points(" in first.get_text() + first.find_next_sibling().get_text()


def test_a_table_downloads_as_data_and_its_text_stays_text(toy):
    (link,) = article(toy).select(".table-download a")
    lines = (site(toy) / link["href"]).read_text(encoding="utf-8-sig").splitlines()
    assert list(csv.reader(lines)) == [
        ["Ωm", "Published", "Ours", "Ours error"],
        ["*=1* <b>", "70.0", str(67 + 1 / 3), "1.5"],
        ["'=2", "", "-0.25", ""],
    ]
    assert article(toy).td.get_text() == "*=1* <b>"


def test_a_downloaded_notebook_has_its_numbers_figures_and_tables(toy):
    notebook = nbformat.read(site(toy) / "_sources" / "toy.ipynb", as_version=4)
    nbformat.validate(notebook)
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert "We find 67.33 ± 1.50 from 3 rows (Ames et al. 2020)." in prose
    assert "{" not in prose.partition("```")[0] and ":::" not in prose
    shown = {cell.source: cell.outputs[0].data for cell in notebook.cells if cell.get("outputs")}
    assert "image/png" in shown["page.points"] and "67.33" in shown["page.both"]["text/html"]


def test_references_say_et_al(toy):
    assert "A. Ames et al. Title." in article(toy, "index").get_text().replace("\xa0", " ")


def test_no_script_comes_from_elsewhere(toy):
    page = BeautifulSoup((site(toy) / "toy.html").read_bytes(), "html.parser")
    scripts = [script["src"].partition("?")[0] for script in page.select("script[src]")]
    assert [script for script in scripts if not (site(toy) / script).is_file()] == []


def test_the_search_index_has_each_caption_by_its_number(toy):
    text = (site(toy) / "searchindex.js").read_text("utf-8")
    index = json.loads(text.removeprefix("Search.setIndex(").removesuffix(")"))
    assert set(index["indexentries"]) == {"figure 4", "table a1", "table a2"}
    ((page, anchor, _),) = index["indexentries"]["figure 4"]
    assert "Theirs" in article(toy, index["docnames"][page]).find(id=anchor).get_text()


def test_a_formula_has_its_plain_text_for_search_excerpts(toy):
    spelt = [marker["data-formula"] for marker in article(toy).select("[data-formula]")]
    assert spelt == ["H₀", "Ω_m ≤1"]


def test_two_errors_that_round_alike_are_not_stacked():
    table = TextTable(["H0"], [[Number(70.0, (3.281, 3.279))], [Number(70.0, (3.3, 3.2))]])
    _, (alike,), (unlike,) = table_data(table)["rows"]
    assert (entry(alike).astext(), entry(unlike).astext()) == ("70.00 ± 3.28", "70.00 +3.30 −3.20")
    stacked = [len(list(entry(cell).findall(nodes.inline))) > 0 for cell in (alike, unlike)]
    assert stacked == [False, True]
