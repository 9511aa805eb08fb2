"""The chapters' source, and what a chapter's helpers do."""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jupytext
import pytest
from jupytext.config import load_jupytext_config

from analysis import book
from bookkeeping.chapter import Chapter

PROJECT = Path(__file__).parents[2]
BOOK = PROJECT / "book"
CHAPTERS = sorted(
    path.relative_to(BOOK).with_suffix("").as_posix()
    for pattern in ("*.md", "[a-z]*/*.md")
    for path in BOOK.glob(pattern)
)
each_chapter = pytest.mark.parametrize("name", CHAPTERS)
RANDOM = re.compile(r"\b(simulate|mrsa|Emcee|MAF|paper_methods|default_rng)\(")


def as_saved(path):
    """The text that JupyterLab writes after opening the file as a notebook and running it."""
    config = load_jupytext_config(str(path))
    notebook = jupytext.read(path, config=config)
    notebook.metadata.setdefault("kernelspec", {"name": "python3", "language": "python"})
    for cell in notebook.cells:
        cell.metadata["user_expressions"] = []
    return jupytext.writes(notebook, fmt={"extension": ".md"}, config=config)


def settings_of(chapter):
    cells = [cell for cell in chapter.notebook.cells if cell.cell_type == "code"]
    tagged = [cell for cell in cells if "parameters" in cell.metadata.get("tags", [])]
    assert tagged in ([], cells[:1]), "settings belong in the first cell"
    return [name for cell in tagged for name in re.findall(r"^(\w+) =", cell.source, re.M)]


@each_chapter
def test_saving_without_edits_leaves_no_diff(name):
    path = BOOK / f"{name}.md"
    assert path.read_text("utf-8").startswith("---\n"), "copy another chapter's front matter"
    assert as_saved(path) == path.read_text("utf-8"), f"mend with jupytext --to md:myst {path}"


@each_chapter
def test_a_chapter_imports_only_documented_names(name):
    imports = re.findall(
        r"^(?:from|import) analysis\b.*", "\n".join(Chapter(BOOK, name).code), re.M
    )
    assert set(imports) <= {"import analysis as h0", "from analysis import book"}


@each_chapter
def test_every_setting_decides_whether_the_conclusions_show(name):
    chapter = Chapter(BOOK, name)
    code = "\n".join(chapter.code[1:])
    if "book.begin(" in code:
        tree = ast.parse(code)
        deciding = [
            node
            for node in ast.walk(tree)
            if isinstance(node, ast.keyword)
            and node.arg == "as_written"
            or isinstance(node, ast.Assign)
            and ast.unparse(node.targets[0]) == "settings"
        ]
        used = set(re.findall(r"\w+", " ".join(map(ast.unparse, deciding))))
        assert [setting for setting in settings_of(chapter) if setting not in used] == []


@each_chapter
def test_a_chapter_that_draws_random_numbers_names_its_seed(name):
    chapter = Chapter(BOOK, name)
    if RANDOM.search("\n".join(chapter.code)) and name != "versions":
        assert "SEED" in settings_of(chapter)


@each_chapter
def test_the_prose_uses_only_what_jupyterlab_can_show(name):
    text = (BOOK / f"{name}.md").read_text("utf-8")
    unknown = r"\{(?:glue\S*|doc|ref|numref|literalinclude|eval-rst)\}|^:name:"
    assert re.findall(unknown, text, re.M) == []


def test_every_chapter_is_in_the_contents():
    listed = re.findall(r"(?:file|root): (\S+)", (BOOK / "_toc.yml").read_text("utf-8"))
    assert sorted(listed) == CHAPTERS


def test_every_name_of_the_book_module_exists():
    assert [name for name in book.__all__ if getattr(book, name) is None] == []


def test_importing_changes_no_environment_and_needs_no_book_tools():
    code = (
        "import json, os, sys; before = dict(os.environ); from analysis import book; book.locate;"
        "print(json.dumps([os.environ == before, 'myst_nb' in sys.modules]))"
    )
    bare = {name: value for name, value in os.environ.items() if not name.startswith("H0_")}
    printed = subprocess.check_output([sys.executable, "-c", code], env=bare)
    assert json.loads(printed) == [True, False]


def test_a_path_may_start_at_the_top_of_the_checkout(monkeypatch):
    monkeypatch.chdir(BOOK / "paper")
    assert Path(book.locate("data/cc33.csv")).resolve() == PROJECT / "data" / "cc33.csv"
    assert (book.locate("cc33"), book.locate("missing.csv")) == ("cc33", "missing.csv")


def test_other_settings_remove_published_rows_and_columns():
    rows = [["Published", 1.0, 2.0], ["EMCEE", 3.0, 4.0]]
    page = book.Page({}, as_written=False)
    page.quote(both=book.TextTable(["Method", "Repeats below published", "Ours"], rows))
    assert (page.both.header, page.both.rows) == (["Method", "Ours"], [["EMCEE", 4.0]])


@pytest.mark.parametrize(("module", "name"), [("mcmc", "emcee"), ("gp", "gp"), ("maf", "maf")])
def test_a_page_explains_each_name_that_its_printed_code_takes_from_the_package(module, name):
    code = (PROJECT / "analysis" / "plain" / f"{module}.py").read_text("utf-8")
    imported = ", ".join(re.findall(r"^from analysis\S* import (.+)", code, re.M)).split(", ")
    attributes = re.findall(r"\b(?:table|model)(?:\.\w+)*?\.(\w+)\b(?!\.)", code)
    section = (BOOK / "paper" / f"{name}.md").read_text("utf-8").partition("## The code")[2]
    explained = re.findall(r"\w+", " ".join(re.findall(r"`(.+?)`", section.partition("{eval}")[0])))
    assert {*imported, *attributes} - {"max", *explained} == set()
