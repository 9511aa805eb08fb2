"""Fit the book to pdflatex: its parts, no folded code, Unicode, and table widths."""

import unicodedata

from docutils import nodes
from pylatexenc.latexencode import get_builtin_uni2latex_dict
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.config import Config

from .cells import notebook_elements
from .folding import UNFOLDED_TAGS
from .table_text import Rows, table_rows

# Measured in characters of table text.
PAGE_WIDTH = 115
COLUMN_GAP = 4
UNBROKEN_CELL = 16
UNBROKEN_ROWS = 15  # a longer table may run on to the next page

EXTRA_SYMBOLS = {
    "′": r"\ensuremath{^\prime}",  # an apostrophe would loop for ever in a code block
    "″": r"\ensuremath{^{\prime\prime}}",
    "−": r"\ensuremath{-}",
    "⁻": r"\ensuremath{^-}",
    "⅓": r"\ensuremath{\frac13}",
}


def raised_and_lowered() -> dict[str, str]:
    """Unicode's superscript and subscript letters and digits, such as ᵀ and ᵢ."""
    found = {}
    for symbol in map(chr, range(0x2B0, 0x2C7E)):
        kind, plain = unicodedata.decomposition(symbol), unicodedata.normalize("NFKC", symbol)
        for place in ("super", "sub"):
            if kind.startswith(f"<{place}>") and plain.isascii():
                found[symbol] = rf"\text{place}script{{{plain}}}"
    return found


def symbols() -> dict[str, str]:
    """The LaTeX for each character that pdflatex does not know."""
    mathematical = {
        chr(code): latex
        for code, latex in get_builtin_uni2latex_dict().items()
        if code > 0xFF and latex.startswith(r"\ensuremath")
    }
    return mathematical | raised_and_lowered() | EXTRA_SYMBOLS


def declare_symbols(app: Sphinx, config: Config) -> None:
    config.latex_elements["preamble"] += "".join(
        f"\\DeclareUnicodeCharacter{{{ord(symbol):04X}}}{{{latex}}}\n"
        for symbol, latex in symbols().items()
    )


def remove_code(app: Sphinx, page: nodes.document, docname: str) -> None:
    if app.builder.format != "latex":
        return
    for source in notebook_elements(page, "cell_code_source"):
        if UNFOLDED_TAGS.isdisjoint(source.parent.get("cell_metadata", {}).get("tags", [])):
            source.parent.remove(source)
    # On a page with no table to name, the opening cell shows nothing but a style for JupyterLab.
    for output in notebook_elements(page, "cell_code_output"):
        if not output.astext().strip() and not output.next_node(nodes.image):
            output.parent.remove(output)
    for cell in notebook_elements(page, "cell_code"):
        if not cell.children:
            cell.parent.remove(cell)


def gather_opening_page(app: Sphinx, book: nodes.document, docname: str) -> None:
    """Make the opening page one chapter: Sphinx would make a chapter of each of its sections."""
    if app.builder.format != "latex":
        return
    opening = next(book.findall(nodes.section))
    title, *rest = opening.children
    chapters = [node for node in rest if is_contents(node)]
    own = [node for node in rest if not is_contents(node)]
    overview = nodes.section("", nodes.title("", "Overview"), *own)
    opening[:] = [title, overview, *chapters]


def mark_parts(app: Sphinx, book: nodes.document, docname: str) -> None:
    """Head each part with its caption, and leave out the page that only holds the bibliography."""
    if app.builder.format != "latex":
        return
    parts = app.env.tocs[app.config.root_doc].findall(addnodes.toctree)
    captions = {part["includefiles"][0]: part["caption"] for part in parts}
    for page in list(book.findall(addnodes.start_of_file)):
        if caption := captions.get(page["docname"]):
            page.parent.insert(0, nodes.raw("", f"\\part{{{caption}}}", format="latex"))
        if page["docname"] == "references":  # LaTeX sets them last, under a heading of its own
            page.parent.remove(page)


def keep_values_whole(app: Sphinx, book: nodes.document, docname: str) -> None:
    if app.builder.format != "latex":
        return
    for quoted in book.findall(nodes.inline):
        if "value" in quoted["classes"]:
            quoted[:] = [nodes.Text(quoted.astext().replace(" ", "\N{NO-BREAK SPACE}"))]


def is_contents(node: nodes.Node) -> bool:
    return isinstance(node, nodes.compound) and "toctree-wrapper" in node["classes"]


def column_widths(rows: Rows) -> list[int]:
    """Room for every word and short value, with the rest of the page shared by longer text."""
    least, most = [], []
    for header, *body in zip(*rows, strict=True):
        words = [word for text in (header, *body) for word in text.split()]
        values = [text for text in body if len(text) <= UNBROKEN_CELL]
        least.append(COLUMN_GAP + max(map(len, words + values), default=0))
        most.append(COLUMN_GAP + max(map(len, (header, *body))))
    spare = max(PAGE_WIDTH - sum(least), 0)
    share = min(spare / max(sum(most) - sum(least), 1), 1)
    return [round(low + share * (high - low)) for low, high in zip(least, most, strict=True)]


def keep_with_caption(table: nodes.table) -> None:
    start, end = r"\par\medskip\noindent\begin{minipage}{\linewidth}", r"\end{minipage}\medskip"
    place = table.parent.index(table)
    table.parent.insert(place + 1, nodes.raw("", f"{end}\n", format="latex"))
    table.parent.insert(place, nodes.raw("", f"\n{start}", format="latex"))


def fit_tables(app: Sphinx, page: nodes.document, docname: str) -> None:
    if app.builder.format != "latex":
        return
    for table in list(page.findall(nodes.table)):
        widths = column_widths(rows := table_rows(table))
        for column, width in zip(table.findall(nodes.colspec), widths, strict=True):
            column["colwidth"] = width
        table["classes"].append("colwidths-given")
        if len(rows) > UNBROKEN_ROWS:
            table["classes"].append("longtable")
        else:
            keep_with_caption(table)
