"""Chapters as an editor meets them: in a real JupyterLab, on a copy of the book."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from bookkeeping.chapter import EVAL, read_record

pytestmark = pytest.mark.built

PROJECT = Path(__file__).parents[2]
PATIENCE = 90_000  # milliseconds
STALE = "[data-stale]"
SLOW_CELL = """
```{code-cell} ipython3
import time

from analysis.support.progress import progress_bar

with progress_bar("Waiting", 4) as bar:
    for _ in range(4):
        time.sleep(0.6)
        bar.update()
```
"""


class Lab:
    def __init__(self, root, address, tab):
        self.root, self.address, self.tab = root, address, tab

    def command(self, name):
        self.tab.evaluate("name => window.jupyterapp.commands.execute(name).then(() => 0)", name)

    def run_all(self, file):
        """Open a file as a double click would, run it and save it; gives the notebook's view."""
        self.tab.goto(self.address.replace("?", f"lab/tree/{file}?reset&"))
        self.tab.get_by_text("| Idle").wait_for(timeout=PATIENCE)
        self.command("notebook:run-all-cells")
        notebook = self.tab.locator(".jp-NotebookPanel:visible .jp-Notebook")
        # Until its value arrives, an expression shows as code.
        asked = EVAL.findall((self.root / file).read_text("utf-8"))
        pattern = re.compile(f"^({'|'.join(map(re.escape, asked))})$")
        waiting = notebook.locator(".myst code", has_text=pattern)
        expect(waiting).to_have_count(0, timeout=PATIENCE)
        expect(notebook.locator(STALE)).to_have_count(0, timeout=PATIENCE)
        self.command("docmanager:save")
        return notebook

    def run_cell(self, index):
        """Run one cell, of code or of text, counting from 0."""
        select = (
            "index => { window.jupyterapp.shell.currentWidget.content.activeCellIndex = index }"
        )
        self.tab.evaluate(select, index)
        self.command("notebook:run-cell")

    def edited(self, name, old, new):
        text = (self.root / "book" / "paper" / f"{name}.md").read_text("utf-8")
        assert old in text
        file = f"book/paper/{name}-{secrets.token_hex(2)}.md"
        (self.root / file).write_text(text.replace(old, new, 1), "utf-8")
        return file


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    root, home = tmp_path_factory.mktemp("checkout"), tmp_path_factory.mktemp("jupyter")
    shutil.copytree(PROJECT / "book", root / "book", ignore=shutil.ignore_patterns("_build"))
    (root / "benchmarks").mkdir()
    for name in ("README.md", "pyproject.toml", "benchmarks/results.json"):
        shutil.copy(PROJECT / name, root / name)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port, token = probe.getsockname()[1], secrets.token_hex()
    environment = os.environ | {
        "JUPYTER_CONFIG_PATH": str(PROJECT / ".jupyter"),
        "JUPYTER_CONFIG_DIR": str(home),
        "JUPYTER_DATA_DIR": str(home),
        "JUPYTER_PREFER_ENV_PATH": "1",
        "JUPYTER_TOKEN": token,
        "H0_CACHE_DIR": str(PROJECT / "book" / "_build" / "h0_cache"),
        "H0_PROGRESS": "1",
    }
    options = f"--no-browser --allow-root --ip=127.0.0.1 --port={port} --expose-app-in-browser"
    command = [sys.executable, "-m", "jupyterlab", *options.split()]
    with subprocess.Popen(command, cwd=root, env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not list(home.glob("runtime/jpserver-*.json")):
                time.sleep(0.2)
            with browser.new_page() as tab:
                yield Lab(root, f"http://127.0.0.1:{port}/?token={token}", tab)
        finally:
            server.terminate()


def prose(notebook):
    return " ".join(" ".join(notebook.locator(".myst").all_inner_texts()).split())


def test_a_chapter_reads_as_in_the_book_and_saves_unchanged(lab, page):
    notebook, built = lab.run_all("book/paper/gp.md"), page("paper/gp")
    figures = notebook.locator("figure:has(img)")
    expect(figures).to_have_count(2, timeout=PATIENCE)
    picture = figures.first.locator("img").bounding_box()
    caption = figures.first.locator("p").last.bounding_box()
    assert picture["height"] > 200 and picture["y"] + picture["height"] <= caption["y"] + 1
    expect(figures.first).to_contain_text("best-fit GP")
    expect(notebook.locator("figure:has(table)").first).to_contain_text("Published")
    text = prose(notebook)
    assert f"Marginalising gives {built.text('marginalised')}." in text
    assert "reproduces the paper" in text
    assert [raw for raw in ("{eval}", "page.", ":::", "{figure}") if raw in text] == []
    file = Path("book", "paper", "gp.md")
    assert (lab.root / file).read_bytes() == (PROJECT / file).read_bytes()


def test_another_table_is_named_and_the_papers_claims_are_hidden(lab, page):
    (lab.root / "mine.txt").write_text("0.1 70 5\n0.3 81.7 6.2\n0.6 99 9\n1 120 12\n1.5 160 20\n")
    notebook = lab.run_all(lab.edited("gp", 'SOURCE = "cc33"', 'SOURCE = "mine.txt"'))
    expect(notebook.locator("figure:has(img)")).to_have_count(2, timeout=PATIENCE)
    notes = " ".join(notebook.locator(".page-note").all_inner_texts())
    assert "mine.txt" in notes and "Caution" in notes and "settings have changed" in notes
    text = prose(notebook)
    assert "Marginalising gives" in text and page("paper/gp").text("best") not in text
    assert "reproduces" not in text and "Published" not in text
    assert re.findall(r"Paper.s (?:Figure|Table) \d", text) == []


def test_after_a_failed_cell_no_result_looks_current(lab):
    (lab.root / "going.txt").write_text(rows := "0.1 70 5\n0.3 82 6\n0.6 99 9\n1 120 12\n")
    notebook = lab.run_all(lab.edited("gp", 'SOURCE = "cc33"', 'SOURCE = "going.txt"'))
    figures = notebook.locator("figure:has(img):visible")
    expect(figures.first).to_be_visible(timeout=PATIENCE)
    assert not is_marked_stale(notebook)

    (lab.root / "going.txt").unlink()
    lab.command("notebook:run-all-cells")
    error = notebook.locator(".jp-OutputArea-output", has_text="InputError")
    expect(error).to_contain_text("going.txt", timeout=PATIENCE)
    assert "Traceback" not in error.inner_text()
    expect(notebook.locator(".myst :is(.finding, figure):visible")).to_have_count(0)
    assert is_marked_stale(notebook)

    (lab.root / "going.txt").write_text(rows)
    lab.command("notebook:run-all-cells")
    expect(figures.first).to_be_visible(timeout=PATIENCE)
    expect(notebook.locator(STALE)).to_have_count(0)


def test_running_only_the_mended_cell_leaves_the_later_results_marked(lab):
    data = lab.root / "mended.txt"
    data.write_text("0.1 70 5\n0.3 82 6\n0.6 99 9\n1 120 12\n")
    notebook = lab.run_all(lab.edited("gp", 'SOURCE = "cc33"', 'SOURCE = "mended.txt"'))
    before = prose(notebook)

    data.unlink()
    lab.run_cell(2)  # It loads the table. After it, text and code alternate.
    expect(notebook).to_contain_text("InputError")
    data.write_text("0.1 80 5\n0.3 92 6\n0.6 109 9\n1 130 12\n")
    lab.run_cell(2)
    expect(notebook).not_to_contain_text("InputError")
    assert is_marked_stale(notebook)

    # Nor is it enough to skip a cell, or to run the code without the text that quotes it.
    for cell in (6, 7, 4, 5, 6):
        lab.run_cell(cell)
        assert is_marked_stale(notebook)
    lab.run_cell(7)
    expect(notebook.locator(STALE)).to_have_count(0)
    assert prose(notebook) != before

    notebook.locator(".jp-CodeCell .cm-content").first.press_sequentially("0")
    expect(notebook.locator(STALE)).to_have_count(3)


def is_marked_stale(notebook):
    text = notebook.locator(".jp-MarkdownCell .myst").last
    return "out of date" in text.evaluate("text => getComputedStyle(text, '::before').content")


def test_a_page_quotes_another_chapter_as_the_reader_left_it(lab, page):
    other = lab.edited("data", 'SOURCE = "cc33"', 'SOURCE = "cc-latest"')
    front = (lab.root / other).read_text("utf-8").partition("# The data")[0]
    code = f'from analysis import book\n(data,) = book.chapters("{other[5:-3]}")'
    text = f"{front}```{{code-cell}} ipython3\n{code}\n```\n\nIt has {{eval}}`data.rows` rows.\n"
    (lab.root / "book" / "quoting.md").write_text(text + SLOW_CELL, "utf-8")
    notebook = lab.run_all("book/quoting.md")
    expect(notebook).to_contain_text("It has 37 rows.", timeout=PATIENCE)
    # Nor does a finished progress bar stay behind.
    assert "Waiting" not in " ".join(notebook.locator(".jp-OutputArea").all_inner_texts())
    expect(notebook.locator('[data-mime-type="application/vnd.jupyter.stderr"]')).to_have_count(0)


def test_opening_the_readme_writes_nothing_into_it(lab):
    lab.tab.goto(lab.address.replace("?", "lab/tree/README.md?reset&"))
    lab.tab.get_by_role("button", name="Select Kernel").click(timeout=PATIENCE)
    lab.tab.get_by_text("| Idle").wait_for(timeout=PATIENCE)
    lab.command("docmanager:save")
    assert (lab.root / "README.md").read_bytes() == (PROJECT / "README.md").read_bytes()


def test_the_python_reference_shows_its_entries(lab):
    notebook = lab.run_all("book/manual/api.md")
    expect(notebook.get_by_role("heading", name="read_bao")).to_have_count(1, timeout=PATIENCE)
    expect(notebook.get_by_role("heading", name=re.compile(r"^load\b"))).to_have_count(1)
    assert "Unknown" not in prose(notebook)
    cut = "blocks => blocks.filter(block => block.scrollWidth > block.clientWidth + 1).length"
    assert notebook.locator(".myst pre").evaluate_all(cut) == 0


def test_the_explorer_responds(lab):
    notebook = lab.run_all("book/manual/explorer.md")
    table = notebook.locator(".jupyter-widgets table")
    before = table.inner_text(timeout=PATIENCE)
    assert table.locator("td").first.evaluate("td => parseFloat(getComputedStyle(td).paddingRight)")
    assert "" not in [menu.input_value() for menu in notebook.locator("select").all()]
    notebook.get_by_label("Simon 2005").click()
    headline = notebook.get_by_role("status")
    expect(headline).to_contain_text("km/s/Mpc", timeout=PATIENCE)
    expect(headline).to_be_in_viewport()
    expect(table).not_to_have_text(before, use_inner_text=True, timeout=PATIENCE)


def test_the_text_asks_for_a_result_of_every_cell_that_quotes_some(html):
    """Otherwise JupyterLab would mark the rest of the chapter as out of date for ever."""
    for path in (html.parent / "values").rglob("*.json"):
        name = path.relative_to(html.parent / "values").with_suffix("").as_posix()
        values = read_record(html.parent, name)["values"]
        cells = {key: value["after"] for key, value in values.items() if key.startswith("page.")}
        asked = EVAL.findall((PROJECT / "book" / f"{name}.md").read_text("utf-8"))
        assert set(cells.values()) == {cells[key] for key in asked if key in cells}, name
