"""Handing a chapter's results to its prose. Importing this also keeps slow results in the cache."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from IPython.display import Image, Markdown
from myst_nb import glue

from analysis.posterior import Measured
from analysis.report.figures.style import Picture
from analysis.support.text import TextTable

os.environ.setdefault("H0_KEEP_RESULTS", "1")


def _is_live() -> bool:
    """JupyterLab does not paste glued values into the text, so there a cell shows its own."""
    return "H0_BOOK_BUILD" not in os.environ


def show(name: str, item: Picture | TextTable, *, live: bool = True) -> None:
    """Offer a figure to `{glue:figure}`, or a table to `{glue:md}`; `live` shows it too."""
    shown = Markdown(item.markdown()) if isinstance(item, TextTable) else Image(item.png())
    glue(name, shown, display=live and _is_live())


def quote(**values: object) -> None:
    """Offer values to `{glue:text}`. Floats, and values with errors, get two decimals."""
    for name, value in values.items():
        text = cell(value)
        glue(name, text, display=False)
        if _is_live():
            print(f"{name}: {text}")


def cell(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float | Measured):
        return f"{value:.2f}".replace("-", "−")
    return str(value)


def grid(header: Sequence[str], rows: Iterable[Sequence[object]]) -> TextTable:
    """A table whose cells are formatted as by `quote`."""
    return TextTable(header, [[cell(value) for value in row] for row in rows])
