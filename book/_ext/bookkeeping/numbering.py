"""The paper's figures and tables keep its numbers; ours are A1, A2... through the book.

A caption that begins in bold, as in **Paper's Figure 2.**, already has its number.
"""

from collections.abc import Iterator

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment


def captions(page: nodes.Element) -> Iterator[tuple[str, nodes.Element]]:
    for node in page.findall(nodes.Element):
        if isinstance(node, nodes.caption) and isinstance(node.parent, nodes.figure):
            yield "Figure", node
        elif isinstance(node, nodes.title) and isinstance(node.parent, nodes.table):
            yield "Table", node


def count_and_name(app: Sphinx, page: nodes.document) -> None:
    """Also let other pages link to an item, as in [the band](gp.md#figure-band)."""
    about = app.env.metadata[app.env.docname]
    about["counts"] = counts = {"Figure": 0, "Table": 0}
    for kind, caption in captions(page):
        if not isinstance(caption.next_node(lambda node: bool(node.astext())), nodes.strong):
            counts[kind] += 1
            caption["place"] = app.env.docname, counts[kind]
        if item := caption.parent.get("item"):
            caption.parent["ids"].append(anchor := f"{kind.lower()}-{item}")
            about["myst_slugs"][anchor] = None, anchor, caption.astext()


def in_reading_order(env: BuildEnvironment, page: str) -> Iterator[str]:
    yield page
    for child in env.toctree_includes.get(page, []):
        yield from in_reading_order(env, child)


def number_captions(app: Sphinx, page: nodes.document, docname: str) -> None:
    order = list(in_reading_order(app.env, app.config.root_doc))
    for kind, caption in list(captions(page)):
        if "place" in caption:
            home, count = caption["place"]
            before = sum(app.env.metadata[p]["counts"][kind] for p in order[: order.index(home)])
            caption[:0] = [nodes.strong("", f"{kind} A{before + count}."), nodes.Text(" ")]
