"""Handing a chapter's results to its prose, which asks for them with `{eval}`."""

from __future__ import annotations

import html
import inspect
import json
import os
import pkgutil
import subprocess
import sys
import textwrap
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from analysis.errors import InputError
from analysis.support.text import Number, TextTable, cell
from analysis.tables.advice import advice
from analysis.tables.catalog import NAMES
from analysis.tables.table import Table

CHANGED = "The settings have changed, so published values and our conclusions are hidden."
# JupyterLab cannot leave out prose, but an output can bring the style that hides it. The bold start
# of a caption is the number that the paper gave the item, so that is hidden too.
# It would also set a figure like a letter, repeat an output's first heading as a title, cut long
# lines of code and the tops of equations, and set a table's words flush right.
_STYLE = """<style>
.jp-Notebook:has(.page-changed) .myst .finding { display: none }
.jp-Notebook:has(.page-changed) .myst figure p > strong:first-child { display: none }
.jp-Notebook .myst figure img { height: auto !important; max-height: none !important }
.jp-Notebook .myst figure :is(img, :has(img)) { transform: none !important }
.jp-OutputArea .myst h1 { display: none }
.jp-Notebook .myst :is(pre, pre code) { white-space: pre-wrap !important; word-break: normal }
.jp-Notebook .myst .katex-display { padding: 0.3em 0 }
.jp-Notebook .h0-table :is(td, th):not(.number) { text-align: left }
.jp-Notebook .myst [title="Citation Not Found"] { color: inherit; font-style: italic }
.jp-Notebook .myst [title="Citation Not Found"] svg { display: none }
</style>"""


@dataclass(frozen=True)
class Quoted:
    """A value in a sentence."""

    value: str | Number

    def __repr__(self) -> str:
        return str(self.value)


class Page:
    """A chapter's results: `page.name` for its prose, and `page["name"]` for its code."""

    def __init__(self, values: dict[str, Any], *, as_written: bool) -> None:
        self._values, self.as_written = values, as_written
        self._marks = _mark_unread(values)

    def quote(self, **values: Any) -> None:
        """Name numbers, text, tables and figures. Floats get two decimals; `cell` gives others."""
        for name, value in values.items():
            if isinstance(value, TextTable):
                self._values[name] = value if self.as_written else _without_published(value)
            else:
                self._values[name] = value if hasattr(value, "_repr_png_") else cell(value)
        self._marks |= _mark_unread(values)

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_values", ()):
            raise AttributeError(f"nothing called {name} has been quoted yet")
        if mark := self._marks.pop(name, None):
            mark.update({"text/html": '<span class="h0-read"></span>'}, raw=True)
        return Quoted(self[name]) if isinstance(self[name], str | Number) else self[name]


def _mark_unread(names: Collection[str]) -> dict[str, Any]:
    """Leave a hidden output, which tells `staleness.js` that the text lacks these new results."""
    if not (names and _is_being_edited()):
        return {}
    from IPython.display import display

    mark = display({"text/html": '<span class="h0-unread"></span>'}, raw=True, display_id=True)
    return dict.fromkeys(names, mark)


def _is_being_edited() -> bool:
    """Whether this is a reader's notebook. A build runs every cell in order, or stops."""
    return "ipykernel" in sys.modules and "H0_BOOK_BUILD" not in os.environ


def _without_published(table: TextTable) -> TextTable:
    def is_published(item: object) -> bool:
        return isinstance(item, str) and "published" in item.lower()

    kept = [index for index, heading in enumerate(table.header) if not is_published(heading)]
    rows = [[row[i] for i in kept] for row in table.rows if not any(map(is_published, row))]
    return replace(table, header=[table.header[i] for i in kept], rows=rows)


def begin(table: Table | None = None, *, as_written: bool = True) -> Page:
    """Open a chapter: name its table with any cautions, and keep slow results in the book's cache.

    `as_written` says whether the settings are those that the text discusses. If not, passages of
    the class `finding` are hidden, as are rows and columns with "published" in their names.
    """
    from IPython.display import display  # `locate` must work without the book's tools

    os.environ.setdefault("H0_KEEP_RESULTS", "1")
    if folder := _book_folder():
        os.environ.setdefault("H0_CACHE_DIR", str(folder / "_build" / "h0_cache"))
    lines = []
    if table is not None:
        lines += [f"Data: {table.description}.", *table.notes]
        lines += [f"Caution: {caution}" for caution in advice(table)]
    notice = "".join(f'<p class="page-note">{html.escape(line)}</p>' for line in lines)
    if not as_written:
        lines.append(CHANGED)
        notice += f'<p class="page-note page-changed"><strong>{CHANGED}</strong></p>'
    if _is_being_edited():
        notice += f"<script>{Path(__file__).with_name('staleness.js').read_text('utf-8')}</script>"
    display({"text/html": _STYLE + notice, "text/plain": "\n".join(lines)}, raw=True)
    return Page({}, as_written=as_written)


def _book_folder() -> Path | None:
    """The book that holds the running notebook."""
    above = (Path.cwd(), *Path.cwd().parents)
    return next((f / "book" for f in above if (f / "book" / "_toc.yml").exists()), None)


def locate(source: str) -> str:
    """A bundled name, or a path from the top of the checkout or from beside the notebook."""
    folder = _book_folder()
    if source not in NAMES and folder and (folder.parent / source).is_file():
        return os.path.relpath(folder.parent / source)
    return source


def chapters(*names: str) -> list[Page]:
    """The numbers that other chapters quote. Any that has changed since it last ran runs now."""
    folder = _book_folder()
    if folder is None:
        raise InputError("this page quotes other chapters, so open it inside the book's folder")
    build = os.environ.get("H0_BOOK_BUILD")
    if build is None:  # a build has run them already
        command = [sys.executable, str(folder / "_ext" / "run_chapter.py"), "--quiet", *names]
        subprocess.run(command, check=True)
    pages = []
    for name in names:
        kept = json.loads(Path(build or folder / "_build", "values", f"{name}.json").read_bytes())
        values = {k: v if isinstance(v, str) else Number(**v) for k, v in kept["quoted"].items()}
        pages.append(Page(values, as_written=kept["as_written"]))
    return pages


def source(*names: str) -> object:
    """The code of functions named as in `"plain.gp:GP.fit"`, for a paragraph of its own."""
    from IPython.display import Markdown

    found = (inspect.getsource(pkgutil.resolve_name(f"analysis.{name}")) for name in names)
    code = "\n\n".join(map(textwrap.dedent, found))
    return Markdown(f"````python\n{code}````")
