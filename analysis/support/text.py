"""The one table type. Its cells hold data, so it is written alike for a terminal, a web page,
Markdown, LaTeX and a spreadsheet."""

from __future__ import annotations

import csv
import html
import io
import math
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, starmap
from numbers import Integral, Real
from typing import Any

from analysis.support.latex import escape, with_symbols

LINE_WIDTH = 100
# A block of LaTeX fits the 345 pt by 550 pt of the article class, the smallest page in common use.
_PAGE_POINTS, _PAGE_LINES = 345, 33
_CHARACTER_POINTS, _GUTTER_POINTS, _LONGEST_LINE = 4.7, 8, 28
_TABULAR = (
    r"{\small\setlength{\tabcolsep}{4pt}\renewcommand{\arraystretch}{1.3}\noindent\begin{tabular}"
)
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_STYLE = (
    "<style>.h0-table{overflow-x:auto}.h0-table table{border-collapse:collapse;margin-left:0}"
    ".h0-table th,.h0-table td{padding:.2em .6em;text-align:left}"
    ".h0-table .number{text-align:right;white-space:nowrap}"
    ".h0-table .errors{display:inline-flex;flex-direction:column;vertical-align:middle;"
    "font-size:.75em;line-height:1.05;margin-left:.15em}</style>"
)


class Symbol(str):
    """Text with its own LaTeX, as in `Symbol("H0", "$H_0$")`."""

    latex: str

    def __new__(cls, text: str, latex: str = "") -> Symbol:
        symbol = super().__new__(cls, text)
        symbol.latex = latex
        return symbol


@dataclass(frozen=True)
class Number:
    """A value with no `errors`, one, or an upper and a lower one, and a format such as `+.2f`.

    With no format the digits suit the error: on a screen, two decimals at least.
    """

    value: float
    errors: tuple[float, ...] = ()
    spec: str | None = None

    def parts(self, fewest_decimals: int = 2) -> list[str]:
        """The value and its errors as text. Two errors that round alike are given once, and
        errors that round to zero are left out."""
        spec = self.spec
        if spec is None and isinstance(self.value, int):
            spec = ","
        elif spec is None:
            smallest = min((e for e in self.errors if 0 < e < math.inf), default=None)
            # Two significant digits, counted after rounding: 0.0996 is 0.10.
            decimals = 1 - int(f"{smallest:.1e}".partition("e")[2]) if smallest else 2
            spec = f"z.{max(decimals, fewest_decimals)}f"
        errors = list(dict.fromkeys(format(error, spec.lstrip("+")) for error in self.errors))
        is_zero = not re.search("[1-9a-z]", "".join(errors))
        return [format(self.value, spec), *([] if is_zero else errors)]

    def __str__(self) -> str:
        parts = self.parts()
        return ("{}", "{} ± {}", "{} +{} -{}")[len(parts) - 1].format(*parts).replace("-", "−")

    def html(self) -> str:
        if len(self.parts()) < 3:
            return str(self)
        value, plus, minus = str(self).split()
        return f'{value}<span class="errors"> <span>{plus}</span> <span>{minus}</span></span>'

    def latex(self) -> str:
        parts = self.parts(0)
        pattern = ("${}$", r"${} \pm {}$", "${}^{{+{}}}_{{-{}}}$")[len(parts) - 1]
        text = pattern.format(*parts).replace("%", r"\%").replace(",", "{,}")
        return re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}{}", text)


def cell(item: Any, spec: str | None = None) -> str | Number:
    """Text, a number, a `Measured` or a `Summary` as a cell. None and NaN leave it empty."""
    if isinstance(item, Number):
        number = item if item.spec else replace(item, spec=spec)
    elif hasattr(item, "q84"):
        number = Number(item.median, (item.q84 - item.median, item.median - item.q16), spec)
    elif hasattr(item, "error"):
        number = Number(item.value, (item.error,), spec)
    elif isinstance(item, Real) and not isinstance(item, bool):
        number = Number(int(item) if isinstance(item, Integral) else float(item), (), spec)
    else:
        return item if isinstance(item, str) else "" if item is None else str(item)
    return "" if math.isnan(number.value) else number


def spreadsheet_safe(text: str) -> str:
    """Text that a spreadsheet will never run as a formula."""
    risky = text.lstrip().startswith(("=", "+", "-", "@")) and not _SIGNED_NUMBER.fullmatch(text)
    return "'" + text if risky else text


def wrapped(text: str, first: str = "") -> str:
    """A paragraph for a terminal, hanging from `first`."""
    indent = " " * len(first)
    whole = text.replace(" = ", "\N{NBSP}=\N{NBSP}")  # an equation stays on one line
    lines = textwrap.fill(
        whole, LINE_WIDTH, initial_indent=first, subsequent_indent=indent, break_on_hyphens=False
    )
    return lines.replace("\N{NBSP}", " ")


def _latex(item: str | Number) -> str:
    if isinstance(item, Number):
        return item.latex()
    return item.latex if isinstance(item, Symbol) else escape(item)


@dataclass(frozen=True, repr=False)
class TextTable:
    """Rows under a header. Each cell is whatever `cell` takes; `formats` is keyed by heading.

    A column whose heading is in `joined` stays beside the one before it when the table is split.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    notes: Sequence[str] = field(default=(), kw_only=True)
    formats: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    joined: Sequence[str] = field(default=(), kw_only=True)

    @classmethod
    def of_records(cls, records: Sequence[Mapping[str, object]]) -> TextTable:
        """From dictionaries that have the same keys, one for each row."""
        return cls(list(records[0]), [list(record.values()) for record in records])

    def cells(self) -> list[list[str | Number]]:
        specs = [self.formats.get(heading) for heading in self.header]
        return [[cell(*pair) for pair in zip(row, specs, strict=True)] for row in self.rows]

    def _columns(self) -> list[list[str | Number]]:
        """Each column, under its heading."""
        return [list(column) for column in zip(self.header, *self.cells(), strict=True)]

    def _numeric(self) -> list[bool]:
        return [any(isinstance(c, Number) for c in column) for column in self._columns()]

    def __repr__(self) -> str:
        columns = []
        for column, numeric in zip(self._columns(), self._numeric(), strict=True):
            heading, *texts = map(str, column)
            width, align = max(map(len, [heading, *texts])), str.rjust if numeric else str.ljust
            columns.append([align(text, width) for text in (heading, "-" * width, *texts)])
        body = ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]
        return "\n".join([*body, "", *map(wrapped, self.notes)]).rstrip()

    def html(self) -> str:
        kinds = [
            f' data-heading="{html.escape(heading)}"' + ' class="number"' * numeric
            for heading, numeric in zip(self.header, self._numeric(), strict=True)
        ]

        def row(cells: Sequence[str | Number], tag: str) -> str:
            texts = (c.html() if isinstance(c, Number) else html.escape(c) for c in cells)
            tagged = (f"<{tag}{k}>{text}</{tag}>" for k, text in zip(kinds, texts, strict=True))
            return f"<tr>{''.join(tagged)}</tr>"

        head, body = row(self.header, "th"), "".join(row(cells, "td") for cells in self.cells())
        table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        return f'{_STYLE}<div class="h0-table">{table}</div>{notes}'

    _repr_html_ = html

    def markdown(self) -> str:
        """A pipe table. Cells are taken as Markdown, but for pipes and HTML tags."""
        rule = ["---:" if numeric else "---" for numeric in self._numeric()]
        lines = [" | ".join(map(_markdown, line)) for line in (self.header, rule, *self.cells())]
        return "\n".join(f"| {line} |" for line in lines)

    def csv(self) -> str:
        """The data in full precision. Errors follow as `X error`, or as `X plus` and `X minus`.

        If X is itself an error, its own is headed `X uncertainty`.
        """
        columns: list[list[str]] = []
        for heading, *cells in self._columns():
            count = max((len(c.errors) for c in cells if isinstance(c, Number)), default=0)
            single = " uncertainty" if "error" in str(heading).lower() else " error"
            suffixes = ([""], ["", single], ["", " plus", " minus"])[count]
            for index, suffix in enumerate(suffixes):
                data = (_datum(c, index) for c in cells)
                columns.append([spreadsheet_safe(f"{heading}{suffix}"), *data])
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
        return text.getvalue()

    def latex(self, width: float = _PAGE_POINTS) -> str:
        """Tabulars that need no package. A table wider than `width` points, or longer than a page,
        is cut into blocks, each with the header and the first column. The notes become comments."""
        comments = [f"% {escape(note)}" for note in self.notes]
        return "\n".join([*comments, "\n\\medskip\n".join(self._tabulars(width)), ""])

    def _tabulars(self, width: float) -> Iterator[str]:
        columns, numeric = self._columns(), self._numeric()
        lengths = [max(map(_set_length, column)) for column in columns]
        points = [min(n, _LONGEST_LINE) * _CHARACTER_POINTS + _GUTTER_POINTS for n in lengths]
        paragraph = f"p{{{_LONGEST_LINE * _CHARACTER_POINTS:.0f}pt}}"
        kinds = [
            paragraph if length > _LONGEST_LINE else "r" if is_number else "l"
            for length, is_number in zip(lengths, numeric, strict=True)
        ]
        blocks = [[0]]
        starts = [i for i in range(1, len(columns)) if i == 1 or self.header[i] not in self.joined]
        for group in starmap(range, pairwise([*starts, len(columns)])):
            if len(blocks[-1]) > 1 and sum(points[i] for i in (*blocks[-1], *group)) > width:
                blocks.append([0])
            blocks[-1] += group
        for block in blocks:
            chosen = zip(*(columns[index] for index in block), strict=True)
            head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in chosen)
            head = with_symbols(head)
            lines_in_a_row = max(1, *(math.ceil(lengths[i] / _LONGEST_LINE) for i in block))
            step = max(1, _PAGE_LINES // lines_in_a_row)
            opening = _TABULAR + f"{{{''.join(kinds[index] for index in block)}}}"
            for start in range(0, max(len(body), 1), step):
                rows = [r"\hline", head, r"\hline", *body[start : start + step], r"\hline"]
                yield "\n".join([opening, *rows, r"\end{tabular}\par}"])


def _markdown(item: str | Number) -> str:
    return re.sub(r"\||<(?=[a-zA-Z/!?])", r"\\\g<0>", str(item)).replace("\n", " ")


def _datum(item: str | Number, index: int) -> str:
    """The value (index 0) or an error of a cell; a single error serves as both plus and minus."""
    if not isinstance(item, Number):
        return "" if index else spreadsheet_safe(item)
    numbers = (item.value, *item.errors, *item.errors)
    return str(numbers[index]) if index < len(numbers) else ""


def _set_length(item: str | Number) -> float:
    """About how many digits wide a cell is when typeset."""
    if isinstance(item, Number):
        value, *errors = map(_set_length, item.parts(0))
        # One error follows ± and its spaces; two are stacked, in smaller type, after their signs.
        return value + (max(errors) + 2.8 if len(errors) == 1 else max(errors, default=-1) + 1)
    narrow = sum(character in "fijlrt .,()[]" for character in item)
    wide = sum(c.isupper() or c in "mw%&+-" or not c.isascii() for c in item)
    return len(item) - 0.3 * narrow + 0.7 * wide
