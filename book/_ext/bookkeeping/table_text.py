"""Tables as rows of plain text."""

from docutils import nodes
from pylatexenc.latex2text import LatexNodes2Text

Rows = list[list[str]]

_LATEX = LatexNodes2Text(strict_latex_spaces=True)


def plain_text(node: nodes.Node) -> str:
    if isinstance(node, nodes.math):
        return _LATEX.latex_to_text(node.astext())
    if isinstance(node, nodes.raw):
        return " "
    if isinstance(node, nodes.Element):
        return node.child_text_separator.join(map(plain_text, node.children))
    return node.astext()


def table_rows(table: nodes.table) -> Rows:
    return [
        [" ".join(plain_text(entry).split()) for entry in row.children]
        for row in table.findall(nodes.row)
    ]
