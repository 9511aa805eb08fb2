"""A data table as it was read."""

from __future__ import annotations

from typing import Any

from analysis.studies.result import describe
from analysis.support.text import TextTable
from analysis.tables.advice import advice
from analysis.tables.table import Table


def data_grid(table: Table) -> TextTable:
    numbers = {key: [f"{x:.10g}" for x in getattr(table, key)] for key in ("z", "H", "sigma")}
    columns = numbers | {
        key: list(cells) for key, cells in table.columns.items() if key not in numbers
    }
    notes = [describe(table), *table.notes]
    return TextTable(list(columns), list(zip(*columns.values(), strict=True)), notes=notes)


def data_record(table: Table) -> dict[str, Any]:
    """What `h0 data --json` prints."""
    numbers = {key: getattr(table, key).tolist() for key in ("z", "H", "sigma")}
    return {**numbers, "notes": table.notes, "advice": advice(table), "sha256": table.digest}
