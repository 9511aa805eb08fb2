"""Rows of text under a header, written for a terminal, a notebook, LaTeX or a spreadsheet."""

from __future__ import annotations

import csv
import html
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

_LATEX = {
    **{symbol: "\\" + symbol for symbol in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"},
    **{
        "±": r"$\pm$",
        "−": "$-$",
        "–": "--",
        "χ": r"$\chi$",
        "²": "$^2$",
        "σ": r"$\sigma$",
        "\n": " ",
    },
}
_SIGNED_NUMBER = re.compile(r"[+-][\d.]+(e[+-]?\d+)?")


def _inert(cell: str) -> str:
    """A cell that a spreadsheet will read as a number or as text, never as a formula."""
    cell = cell.replace("−", "-")
    risky = cell.lstrip().startswith(("=", "+", "-", "@")) and not _SIGNED_NUMBER.fullmatch(cell)
    return "'" + cell if risky else cell


@dataclass(frozen=True, repr=False)
class TextTable:
    """A table for people to read. Every format escapes its cells."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = field(default=(), kw_only=True)

    def __repr__(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        body = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([*body, "", *self.notes]).rstrip()

    def html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        body = "".join(row(cells, "td") for cells in self.rows)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        return f"<table><thead>{row(self.header, 'th')}</thead><tbody>{body}</tbody></table>{notes}"

    _repr_html_ = html

    def markdown(self) -> str:
        """A pipe table. Cells are taken as Markdown, so this is for the book's own text."""
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in r) + " |" for r in lines)

    def csv(self) -> str:
        text = io.StringIO()
        lines = (map(_inert, line) for line in (self.header, *self.rows))
        csv.writer(text, lineterminator="\n").writerows(lines)
        return text.getvalue()

    def latex(self) -> str:
        def row(cells: Sequence[str]) -> str:
            return " & ".join(c.translate(str.maketrans(_LATEX)) for c in cells) + r" \\"

        opening = rf"\begin{{tabular}}{{{'l' * len(self.header)}}}"
        body = [r"\hline", row(self.header), r"\hline", *map(row, self.rows), r"\hline"]
        return "\n".join([opening, *body, r"\end{tabular}", ""])
