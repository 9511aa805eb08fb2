"""Offer each chapter as a notebook that reads whole in any viewer.

Its numbers are written into the text. Its figures and tables become cells with their outputs.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from sphinx.application import Sphinx

from in_kernel import DATA

from .chapter import EVAL, Chapter, one_line, read_record
from .execution import notebook_cache
from .references import cited
from .values import plain_value

NOTE = (
    "*The text of this copy holds the numbers of the book's build, and rerunning changes only the "
    "figures and tables. For text that follows your edits, open `book/{name}.md` in JupyterLab.*"
)
_EXHIBIT = re.compile(r"^:::\{(?:figure|table)\} ?(.*)\n((?s:.*?))^:::$", re.M)
_MARKUP = re.compile(r"^(:{3,}.*|:(alt|class): .*|\([\w-]+\)=)$\n?", re.M)
_CITATION = re.compile(r"\{cite:([tp])\}`([^`]+)`")
_PAGE_LINK = re.compile(r"\[([^\]]+)\]\([\w./-]+\.md(#[\w-]+)?\)")


def plain_markdown(app: Sphinx, text: str, values: dict[str, Any]) -> str:
    def value(asked: re.Match[str]) -> str:
        if one_line(asked[1]) not in values:  # an example of the syntax
            return asked[0]
        forms = values[one_line(asked[1])]["data"]
        return forms.get("text/markdown") or plain_value(forms)

    text = _PAGE_LINK.sub(r"\1", _MARKUP.sub("", text))
    text = _CITATION.sub(lambda found: cited(app, found[2], bracketed=found[1] == "p"), text)
    return EVAL.sub(value, text).strip()


def prose_cells(app: Sphinx, text: str, values: dict[str, Any]) -> Iterator[nbformat.NotebookNode]:
    def markdown(part: str) -> list[nbformat.NotebookNode]:
        plain = plain_markdown(app, part, values)
        return [new_markdown_cell(plain)] if plain else []

    start = 0
    for exhibit in _EXHIBIT.finditer(text):
        body = _MARKUP.sub("", exhibit[2]).strip()
        yield from markdown(f"{text[start : exhibit.start()]}\n\n{exhibit[1]}")
        if (asked := EVAL.match(body)) and asked[1] in values:
            answer = values[asked[1]]
            forms = {kind: form for kind, form in answer["data"].items() if kind != DATA}
            output = new_output("display_data", forms, metadata=answer["metadata"])
            yield new_code_cell(asked[1], outputs=[output])
            body = body[asked.end() :]
        yield from markdown(body)
        start = exhibit.end()
    yield from markdown(text[start:])


def offer_notebook(
    app: Sphinx, docname: str, template: str, context: dict[str, Any], page: nodes.document | None
) -> None:
    chapter, build = Chapter(app.srcdir, docname), app.outdir.parent
    if docname not in app.env.all_docs or not chapter.code:
        return
    cache = notebook_cache(build, Path(app.config.nb_execution_cache_path).name)
    _, executed = cache.merge_match_into_notebook(chapter.notebook)
    values = read_record(build, docname)["values"]
    cells: list[nbformat.NotebookNode] = []
    for cell in executed.cells:
        cells += [cell] if cell.cell_type == "code" else prose_cells(app, cell.source, values)
    if any(chapter.expressions):
        cells.insert(1, new_markdown_cell(NOTE.format(name=docname)))
    for index, cell in enumerate(cells):
        cell.id = f"cell-{index}"  # random by default, which would make builds differ
        # A widget is nothing without its kernel.
        for output in list(cell.get("outputs", [])):
            if any("widget" in kind for kind in output.get("data", {})):
                cell.outputs.remove(output)
    text = nbformat.writes(
        new_notebook(cells=cells, metadata={"kernelspec": executed.metadata.kernelspec})
    )
    download = app.outdir / "_sources" / f"{docname}.ipynb"
    download.parent.mkdir(parents=True, exist_ok=True)
    download.write_text(text, "utf-8")
    # From file://, a page may load a script but neither read nor download a file: see book.js.
    script = f"saveFile({json.dumps(download.name)}, {json.dumps(text)});\n"
    download.with_suffix(".ipynb.js").write_text(script, "utf-8")
    context["ipynb_source"] = f"{docname}.ipynb"
