"""The lines of a text file, with comments set apart and table markup removed."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from os import PathLike
from pathlib import Path

from analysis.errors import InputError
from analysis.tables.reading.cells import MEASUREMENT, number

File = str | PathLike[str]
MAX_LINES = 20_000
MEND = "mend the line, or put # before it to leave it out"
# A hash starts no comment in quotes, in a spreadsheet's error value, in `field#a` or in `Ref #3`.
_IN_CELL = r"#(?=N/A|(?:VALUE|REF|NUM|DIV/0)!|NAME\?)|(?<=[^\W\d])#(?! )|(?<=[^\W\d][ .])#(?=\d)"
_BEFORE_HASH = re.compile(rf'(?:[^"#]++|"[^"]*+"|"|{_IN_CELL})*+')
_COMMENT_LINE = re.compile(r"%+|//+|!+")
# A line of only these characters draws a border, or is an empty row of a spreadsheet.
_RULE = re.compile(r"""[\s,;|&"'+:=_*`\u2500-\u257f-]*""")
_LATEX_RULE = re.compile(
    r"\\(?:hline|toprule|midrule|bottomrule|tableline|startdata|enddata)\b"
    r"|\\(?:cline|noalign|end)\{[^}]*\}"
)
_LATEX_ROW_END = re.compile(r"\\\\(?:\[-?[\d.]+\w\w\])?")
_LATEX_SPACE = re.compile(r"\\[,; ]")
# Spreadsheets quote a cell that has line breaks, and a whole row that was pasted into one cell.
_BROKEN_CELL = re.compile(r'(?<![^,;\t\n])"[^"\n]++(?:\n[^"\n]*+){1,9}"(?![^,;\t\n])')
_BREAK = "\0"  # This marks a line break in a cell, so that later lines keep their numbers.
_QUOTED_ROW = re.compile(r'"([^"]*+)"[,;\s]*')


@dataclass(frozen=True)
class Line:
    """One line of the file `path`, split into its content and its comment; `whole` is both.

    Once the separator is known, a row has its `cells`, and a header has its names there.
    """

    path: str
    number: int
    text: str
    comment: str
    whole: str = ""
    cells: list[str] = field(default_factory=list, compare=False)

    def cut(self, cells: list[str]) -> "Line":
        """The same line with these cells."""
        return Line(self.path, self.number, self.text, self.comment, self.whole, cells)

    def cell(self, index: int) -> str:
        """The cell in a column, empty if the row ends before it."""
        return self.cells[index] if index < len(self.cells) else ""

    def value(self, index: int, what: str) -> float:
        """The number in a column, refusing a cell that has none; `what` names it."""
        cell = self.cell(index)
        if math.isnan(value := number(cell)):
            cause = f"is {cell[:40]!r}, not a finite number" if cell else "is missing"
            raise self.error(f"{what} {cause}; {MEND}")
        return value

    def error(self, cause: str) -> InputError:
        """An error that points at this line."""
        if "\ufffd" in self.text:
            cause += "; the line is not valid UTF-8, so save the file in that encoding"
        return InputError(f"{self.path}, line {self.number}: {cause}")


def read_lines(path: File, *, megabytes: int) -> list[Line]:
    """The first `MAX_LINES` lines with content or a comment, in a file of at most `megabytes`."""
    try:
        with Path(path).expanduser().open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(megabytes * 10**6 + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the file: {error.strerror}") from None
    if "\0" in text:
        raise InputError(
            f"{path}: not UTF-8 text; save a spreadsheet, binary or UTF-16 file as CSV in UTF-8"
        )
    if len(text) > megabytes * 10**6:
        raise InputError(f"{path}: too large; the limit is {megabytes} MB")
    text = _BROKEN_CELL.sub(_on_one_line, text) if '"' in text else text
    return list(islice(_lines(text, str(path)), MAX_LINES))


def _lines(text: str, path: str) -> Iterator[Line]:
    """Each line that is not blank, with the number that an editor would show for it."""
    breaks = 0
    # Unlike str.split, this costs nothing for the lines that the caller never asks for.
    for index, found in enumerate(re.finditer("^.*", text, re.M), start=1):
        place, breaks = index + breaks, breaks + found[0].count(_BREAK)
        raw = found[0].replace(_BREAK, " ")
        content, comment = _separate(quoted[1] if (quoted := _QUOTED_ROW.fullmatch(raw)) else raw)
        # LaTeX ends a row with two backslashes, wherever the line ends.
        for row in _LATEX_ROW_END.split(content) if "&" in content else [content]:
            row = _plain(row)
            if row or comment:
                yield Line(path, place, row, comment, _plain(raw) if row and comment else "")
                comment = ""


def _on_one_line(cell: re.Match[str]) -> str:
    # Two ditto marks also look like a quoted cell, but with rows between them.
    return cell[0] if MEASUREMENT.search(cell[0]) else cell[0].replace("\n", _BREAK)


def _separate(raw: str) -> tuple[str, str]:
    """The content of a line, and its comment."""
    if marker := _COMMENT_LINE.match(raw.lstrip()):
        return "", _plain(raw.lstrip()[marker.end() :]).strip()
    content = _BEFORE_HASH.match(raw) if "#" in raw else None
    end = content.end() if content else len(raw)
    if "%" in raw and (marker := re.search(r"(?<=\\\\)\s*%|\s%\s|\s//\s", raw[:end])):
        end = marker.start()
    return raw[:end], _plain(raw[end:].lstrip(" #%")).strip()


def _plain(text: str) -> str:
    """Text with one spelling of each sign; empty if it only draws a rule."""
    if not text.isascii():
        text = re.sub("[\u2212\u2013\u2014]", "-", re.sub("[\xa0\u2009\u202f]", " ", text))
        text = re.sub("[\u200b\ufeff]", "", text).replace("\u2502", "|")
    if "\\" in text:
        text = _LATEX_SPACE.sub(" ", _LATEX_RULE.sub("", text)).replace("\\pm", "±")
    if _RULE.fullmatch(text):
        return ""
    return re.sub(r"\+/?-", "±", text).replace("$", "").rstrip(",; \t")
