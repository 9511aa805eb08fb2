"""Which edits run cells again, and that builds repeat exactly."""

import pytest

from bookkeeping.chapter import Chapter, read_record
from bookkeeping.freshness import fingerprint
from toy_book import article, build, build_strictly, contents, replace, site, write_project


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
