"""A page of the book as a notebook, and the values that its prose asked of its kernel."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import jupytext
from nbformat import NotebookNode

EVAL = re.compile(r"(?<!`)\{eval\}`([^`]+)`")
# An example of the syntax is shown inside a fenced block of Markdown.
_EXAMPLE = re.compile(r"^(`{3,})markdown\n.*?^\1$", re.M | re.S)
_QUOTING = re.compile(r"book\.chapters\((.*?)\)", re.S)
_STRING = re.compile(r"""["']([^"'\n]+)["']""")

Record = dict[str, Any]


@dataclass
class Chapter:
    """`settings` is code that runs at the end of the first cell."""

    book: Path
    name: str
    settings: str = ""

    @property
    def path(self) -> Path:
        return self.book / f"{self.name}.md"

    @cached_property
    def notebook(self) -> NotebookNode:
        notebook = jupytext.reads(self.path.read_text("utf-8"), "md:myst")
        if self.settings:
            first = next(cell for cell in notebook.cells if cell.cell_type == "code")
            first.source += f"\n{self.settings}"
        return notebook

    @cached_property
    def code(self) -> list[str]:
        return [cell.source for cell in self.notebook.cells if cell.cell_type == "code"]

    @cached_property
    def expressions(self) -> list[list[str]]:
        """What the prose asks for before the first code cell, after it, after the second..."""
        asked: list[list[str]] = [[]]
        for cell in self.notebook.cells:
            if cell.cell_type == "code":
                asked.append([])
            else:
                asked[-1] += map(one_line, EVAL.findall(_EXAMPLE.sub("", cell.source)))
        return asked

    @cached_property
    def quoted(self) -> list["Chapter"]:
        """The chapters whose numbers this one quotes."""
        calls = " ".join(_QUOTING.findall("\n".join(self.code)))
        return [Chapter(self.book, name) for name in _STRING.findall(calls)]

    def key(self, inputs: str) -> str:
        """A hash of the code, of the files that the settings name, and of quoted chapters."""
        named = _STRING.findall("".join(self.code[:1]))
        paths = [folder / name for folder in (self.book.parent, self.path.parent) for name in named]
        files = [path.read_bytes() for path in paths if path.is_file()]
        state = inputs, self.code, files, [other.key(inputs) for other in self.quoted]
        return hashlib.sha256(repr(state).encode()).hexdigest()

    def is_answered_by(self, record: Record, inputs: str) -> bool:
        return record["key"] == self.key(inputs) and all(
            expression in record["values"] and record["values"][expression]["after"] <= position
            for position, asked in enumerate(self.expressions)
            for expression in asked
        )


def one_line(expression: str) -> str:
    return expression.replace("\n", " ").strip()


def record_path(build: Path, name: str) -> Path:
    return build / "values" / f"{name}.json"


def read_record(build: Path, name: str) -> Record:
    return json.loads(record_path(build, name).read_bytes())
