"""Link each figure to the cell that made it, to the function that drew it, and to its full size."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from .cells import notebook_elements


def mark_making_cells(app: Sphinx, page: nodes.document) -> None:
    # The anchor is inside the fold, which browsers open to reach it.
    for cell in notebook_elements(page, "cell_code"):
        for source in notebook_elements(cell, "cell_code_source"):
            source["ids"] = [f"cell-{cell['exec_count']}"]
    drawn = (figure.get("drawn_by") for figure in page.findall(nodes.figure))
    app.env.metadata[app.env.docname]["drawing_modules"] = {by["module"] for by in drawn if by}


def link_figures(app: Sphinx, page: nodes.document, docname: str) -> None:
    if app.builder.format != "html":
        return
    for figure in page.findall(nodes.figure):
        links = nodes.paragraph("", "Code for this figure: ", classes=["figure-code"])
        links += nodes.reference("", "the cell", refid=f"cell-{figure['made_in']}")
        if by := figure["drawn_by"]:
            address = app.builder.get_relative_uri(docname, f"_code/{by['module']}")
            drawing = nodes.reference("", "the drawing", refuri=f"{address}#line-{by['line']}")
            links += [nodes.Text(" and "), drawing]
        figure.parent.insert(figure.parent.index(figure) + 1, links)


def drawing_pages(app: Sphinx) -> Iterator[tuple[str, dict[str, Any], str]]:
    modules = set().union(*(app.env.metadata[p]["drawing_modules"] for p in app.env.all_docs))
    builder: Any = app.builder
    for module in sorted(modules):
        spec: Any = find_spec(module)
        source = Path(spec.origin).read_text("utf-8")
        code = builder.highlighter.highlight_block(source, "python", linespans="line")
        title = f"{module.replace('.', '/')}.py"
        yield f"_code/{module}", {"title": title, "body": f"<h1>{title}</h1>{code}"}, "page.html"
