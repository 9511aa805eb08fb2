"""Loaded by each kernel of a build, so that tables, figures and numbers come with their data."""

from dataclasses import asdict
from typing import Any

from IPython.core.formatters import BaseFormatter

DATA = "application/vnd.h0+json"


class DataFormatter(BaseFormatter):
    format_type: Any = DATA
    print_method: Any = "_repr_h0_"
    _return_type: Any = dict


def printed_errors(cell: Any) -> int:
    """An upper and a lower error that round alike are printed as one."""
    return 0 if isinstance(cell, str) else len(cell.parts()) - 1


def table_data(table: Any) -> dict[str, Any]:
    body = table.cells()
    numeric = [
        any(hasattr(cell, "errors") for cell in column)
        for column in zip(table.header, *body, strict=True)
    ]
    cells = [
        [
            {"text": str(cell), "errors": printed_errors(cell), "numeric": is_numeric}
            for cell, is_numeric in zip(row, numeric, strict=True)
        ]
        for row in (table.header, *body)
    ]
    notes = list(table.notes)
    return {"rows": cells, "notes": notes, "csv": table.csv(), "markdown": table.markdown()}


def figure_data(picture: Any) -> dict[str, Any] | None:
    draw = getattr(picture, "drawn_by", None)
    if draw is None:
        return None
    return {
        "module": draw.__module__,
        "line": draw.__code__.co_firstlineno,
        "controls": picture.controls,
    }


def quoted_data(quoted: Any) -> dict[str, Any]:
    return {"value": quoted.value if isinstance(quoted.value, str) else asdict(quoted.value)}


def load_ipython_extension(shell: Any) -> None:
    formatter = DataFormatter(parent=shell.display_formatter)
    formatter.for_type_by_name("analysis.support.text", "TextTable", table_data)
    formatter.for_type_by_name("analysis.report.figures.style", "Picture", figure_data)
    formatter.for_type_by_name("analysis.book.notebook", "Quoted", quoted_data)
    shell.display_formatter.formatters[DATA] = formatter
