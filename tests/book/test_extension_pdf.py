"""What the extension does for LaTeX."""

import pytest
from bs4 import BeautifulSoup

from bookkeeping.pdf import COLUMN_GAP, PAGE_WIDTH, column_widths, symbols
from toy_book import FRONT, build, replace


def test_pdf_columns_wrap_long_text_and_keep_values_whole():
    widths = column_widths([["Claim", "Ours"], ["many words " * 30, "67.21 ± 4.72"]])
    assert widths[1] == len("67.21 ± 4.72") + COLUMN_GAP
    assert sum(widths) == PAGE_WIDTH


@pytest.mark.built
def test_pdflatex_knows_every_character_in_the_book(html):
    """One unknown character, even in a docstring that the reference prints, stops the PDF."""
    known = {*map(chr, range(256)), *"‘’“”–—…", *symbols()}
    for path in [*html.glob("*.html"), *html.glob("[a-z]*/*.html")]:
        page = BeautifulSoup(path.read_text("utf-8"), "html.parser")
        for folded in page.select("details"):
            folded.decompose()
        text = "".join(article.get_text() for article in page.select("article"))
        assert set(text) - known == set(), path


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
