"""The book's Sphinx extension, tried on a two-page book with the real configuration."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup

from bookkeeping.chapter import Chapter, read_record
from bookkeeping.freshness import fingerprint
from bookkeeping.pdf import COLUMN_GAP, PAGE_WIDTH, column_widths

PROJECT = Path(__file__).parents[2]
JUPYTER_BOOK = "from jupyter_book.cli.main import main; main()"

FRONT = """---
jupytext:
  text_representation:
    extension: .md
    format_name: myst
kernelspec:
  display_name: Python 3 (ipykernel)
  language: python
  name: python3
---

"""
TOY = r"""# A toy

```{code-cell} ipython3
:tags: [parameters]

SOURCE = "mine.txt"
SCALE = 1
```

```{code-cell} ipython3
from ipywidgets import Checkbox

import analysis as h0
from analysis import book

with open("../runs.txt", "a") as runs:
    runs.write("x")
table = h0.load(book.locate(SOURCE))
page = book.begin(table, as_written=SCALE == 1)
value = book.Measured(SCALE * table.H[0] + 1 / 3, 1.5)
rows = [["*=1* <b>", 70.0, value], ["=2", None, -0.25]]
page.quote(value=value, spare=7, points=book.curves.measurements(table))
page.quote(both=book.TextTable(["Ωm", "Published", "Ours"], rows))
Checkbox()
```

We find {eval}`page.value` from {eval}`len(table)` rows {cite:p}`many`.

:::{div}
:class: finding

This agrees with the paper.
:::

:::{figure}
:alt: Three points.

{eval}`page.points`

**Paper's Figure 4.** Theirs.
:::

:::{table} Ours, from {eval}`len(table)` rows.
{eval}`page.both`
:::

{eval}`book.source("report.notebook:locate")`
"""
INDEX = """# Opening

```{code-cell} ipython3
from analysis import book

(toy,) = book.chapters("toy")
```

Elsewhere: {eval}`toy.value`, in [a table](toy.md#table-both).

:::{table} Written.
| a | b |
|---|---|
| 1 | 2 |
:::

```{bibliography}
```
"""
REFERENCE = """@article{many, author = {Ames, Ann and others}, title = {Title},
journal = {Journal}, year = {2020}}"""


def write_project(root):
    files = {
        "analysis/model.py": "",
        "data/value.txt": "67.5",
        "mine.txt": "z H sigma\n0.1 67 5\n0.5 90 9\n1 120 15\n",
        "book/_toc.yml": "format: jb-book\nroot: index\nchapters:\n  - file: toy\n",
        "book/index.md": FRONT + INDEX,
        "book/toy.md": FRONT + TOY,
        "book/references.bib": REFERENCE,
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    for name in ("pyproject.toml", "book/_config.yml", "book/jupytext.toml"):
        shutil.copy(PROJECT / name, root / name)
    for name in ("book/_ext", "book/_static"):
        shutil.copytree(PROJECT / name, root / name)
    return root


def build(project, *options):
    return subprocess.run(
        [sys.executable, "-c", JUPYTER_BOOK, "build", project / "book", *options],
        env=os.environ | {"H0_CACHE_DIR": str(project / "cache")},
        capture_output=True,
        text=True,
    )


def build_strictly(project):
    result = build(project, "--warningiserror", "--nitpick")
    assert result.returncode == 0, result.stdout + result.stderr
    return project


def site(project):
    return project / "book" / "_build" / "html"


def article(project, name="toy"):
    return BeautifulSoup((site(project) / f"{name}.html").read_bytes(), "html.parser").article


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def replace(path, old, new):
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return build_strictly(write_project(tmp_path_factory.mktemp("toy")))


@pytest.fixture
def toy_copy(toy, tmp_path):
    return shutil.copytree(toy, tmp_path / "copy")


def test_the_prose_has_its_numbers_and_the_table_is_named(toy):
    text = article(toy).get_text()
    assert "We find 67.33 ± 1.50 from 3 rows" in text and "This agrees" in text
    assert "mine.txt" in article(toy).select_one(".page-note").get_text()
    assert "Elsewhere: 67.33 ± 1.50" in article(toy, "index").get_text()
    assert "def locate(" in article(toy).select_one(".excerpt").get_text()


def test_clean_builds_in_different_folders_are_identical(toy, tmp_path):
    other = build_strictly(write_project(tmp_path / "another folder"))
    ours, theirs = contents(site(toy)), contents(site(other))
    assert [name for name in ours | theirs if ours.get(name) != theirs.get(name)] == []


def test_rewording_runs_no_cell_even_to_use_another_quoted_value(toy_copy):
    replace(toy_copy / "book" / "toy.md", "We find", "Of {eval}`page.spare`, we measure")
    assert "Of 7, we measure 67.33" in article(build_strictly(toy_copy)).get_text()
    assert (toy_copy / "runs.txt").read_text() == "x"


def test_changed_settings_hide_the_paper_and_reach_other_pages(toy_copy):
    replace(toy_copy / "book" / "toy.md", "SCALE = 1\n", "SCALE = 2\n")
    changed = article(build_strictly(toy_copy))
    assert "This agrees" not in changed.get_text() and changed.select(".page-changed")
    assert [heading.get_text() for heading in changed.select("th")] == ["Ωm", "Ours"]
    assert "Elsewhere: 134.33" in article(toy_copy, "index").get_text()


def test_a_new_file_reruns_cells_and_a_failing_cell_fails_the_build(toy_copy):
    (toy_copy / "mine.txt").write_text("not a table")
    result = build(toy_copy)
    assert result.returncode != 0 and "InputError" in result.stdout + result.stderr


def test_an_expression_is_known_only_below_the_cell_that_made_it(toy_copy):
    book, inputs = toy_copy / "book", fingerprint(toy_copy)
    record = read_record(book / "_build", "toy")
    assert Chapter(book, "toy").is_answered_by(record, inputs)
    replace(book / "toy.md", "SCALE = 1\n```\n", "SCALE = 1\n```\n\n{eval}`page.value`\n")
    assert not Chapter(book, "toy").is_answered_by(record, inputs)


@pytest.mark.parametrize(
    ("name", "old", "new", "reruns"),
    [
        ("analysis/model.py", "", "pass", True),
        ("data/value.txt", "67", "73", True),
        ("pyproject.toml", "emcee>=", "emcee>=1", True),
        ("pyproject.toml", "line-length = ", "line-length = 1", False),
    ],
)
def test_which_edits_rerun_cells(tmp_path, name, old, new, reruns):
    before = fingerprint(write_project(tmp_path))
    replace(tmp_path / name, old, new)
    assert (fingerprint(tmp_path) != before) == reruns


def test_compiled_files_rerun_no_cell(tmp_path):
    before = fingerprint(write_project(tmp_path))
    (tmp_path / "analysis" / "__pycache__").mkdir()
    (tmp_path / "analysis" / "__pycache__" / "model.nbi").touch()
    assert fingerprint(tmp_path) == before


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
    assert "def measurements(" in first.get_text() + first.find_next_sibling().get_text()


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


def test_pdf_columns_wrap_long_text_and_keep_values_whole():
    widths = column_widths([["Claim", "Ours"], ["many words " * 30, "67.21 ± 4.72"]])
    assert widths[1] == len("67.21 ± 4.72") + COLUMN_GAP
    assert sum(widths) == PAGE_WIDTH


def test_the_pdf_has_parts_and_settings_but_no_empty_page_of_references(toy_copy):
    folder = toy_copy / "book"
    replace(folder / "index.md", "```{bibliography}\n```\n", "")
    (folder / "references.md").write_text(FRONT + "# Emptied\n\n```{bibliography}\n```\n", "utf-8")
    parts = "parts:\n- caption: First\n  chapters:\n  - file: references\n  - file: toy\n"
    replace(folder / "_toc.yml", "chapters:\n  - file: toy\n", parts)
    result = build(toy_copy, "--builder", "latex")
    assert result.returncode == 0, result.stdout + result.stderr
    tex = (folder / "_build" / "latex" / "h0-chronometers.tex").read_text("utf-8")
    assert tex.index(r"\chapter{Overview}") < tex.index(r"\part{First}") < tex.index("{A toy}")
    assert "SCALE" in tex and "Checkbox" not in tex
    assert "Emptied" not in tex and "Journal" in tex
    assert "67.33\N{NO-BREAK SPACE}" in tex
