"""A table as files that read back to the same table.

The CSV holds z, H and the total error, so any program can use it. What else is known of a row is
in columns named `h0_…`, and so follows the row when the file is sorted or cut. A copy of the CSV
that has lost its correlations is refused, since it names their file.
"""

import csv
import io
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.support.text import spreadsheet_safe
from analysis.tables.catalog import from_csv
from analysis.tables.reading.measurements import MEGABYTES
from analysis.tables.systematics import Systematics
from analysis.tables.table import Table

ROW, ADDED, SYSTEMATICS, CORRELATION = "h0_row", "h0_added", "h0_systematics", "h0_correlation"
OWN = (ROW, ADDED, SYSTEMATICS, CORRELATION)
LOST_CORRELATIONS = (
    "Version 0.1.0 saved this table without the correlations of its errors, so its fits differ "
    "from those of its source. Fit the source, or give the total covariance."
)


def table_files(table: Table, stem: str = "data") -> dict[str, str]:
    """The names and texts of the files; `load` of `stem`.csv gives this table to the last bit."""
    columns = {key: list(map(repr, getattr(table, key).tolist())) for key in ("z", "H", "sigma")}
    for key, cells in table.columns.items():
        if key not in (*columns, *OWN):
            columns[_guarded(key)] = list(map(_guarded, cells))
    columns[ROW] = list(map(str, table.rows))
    if table.added.any():
        columns[ADDED] = ["yes" * added for added in table.added.tolist()]
    if shared := table.systematics:
        columns[SYSTEMATICS] = [f"{shared.scale} {H!r}" if H else "" for H in shared.H.tolist()]
    files, name = {}, f"{stem}-correlation.txt"
    if table.correlation is not None:
        columns[CORRELATION] = [f"{name}:{line + 1}" for line in range(len(table))]
        np.savetxt(matrix := io.StringIO(), table.correlation, fmt="%.17g")
        files[name] = matrix.getvalue()
    csv.writer(text := io.StringIO()).writerows([columns, *zip(*columns.values(), strict=True)])
    return {f"{stem}.csv": text.getvalue(), **files}


def read_unedited(path: Path) -> Table | None:
    """The cells exactly as `table_files` wrote them; None leaves the file to the general reader."""
    with suppress(OSError, ValueError, KeyError, csv.Error):
        if path.is_file() and path.stat().st_size < MEGABYTES * 10**6:
            table = from_csv(path.read_bytes().decode(), path.name)
            return table if ROW in table.columns else None
    return None


def restored(table: Table, path: Path) -> Table:
    """The table that was saved at `path`, given its rows and columns as they were read."""
    own = {key: table.columns.get(key, ("",) * len(table)) for key in OWN}
    fields: dict[str, Any] = {"added": np.array(own[ADDED]) != ""}
    columns = {key: cells for key, cells in table.columns.items() if key not in OWN}
    columns = {_unguarded(key): tuple(map(_unguarded, cells)) for key, cells in columns.items()}
    try:
        # A row that was typed in later takes the next free number.
        fields["rows"] = np.array([int(float(cell or 0)) for cell in own[ROW]])
        typed = fields["rows"] == 0
        fields["rows"][typed] = fields["rows"].max() + 1 + np.arange(typed.sum())
        if scales := {cell.split()[0] for cell in own[SYSTEMATICS] if cell}:
            H = [float(cell.split()[-1]) if cell else 0 for cell in own[SYSTEMATICS]]
            fields["systematics"] = Systematics(np.array(H), min(scales))
        correlation = _correlation(own[CORRELATION], path) if any(own[CORRELATION]) else None
    except (ValueError, IndexError) as error:
        raise InputError(f"{path}: cannot restore the saved table: {error}") from None
    numbers, notes = (table.z, table.H, table.sigma), record_beside(path).get("notes", ())
    table = Table(*numbers, correlation=correlation, columns=columns, name=table.name, notes=notes)
    return table.changed(fields)


def record_beside(path: Path) -> dict[str, Any]:
    """The JSON that was saved with a table's CSV, or nothing."""
    with suppress(OSError, ValueError, AttributeError):
        record = json.loads(path.with_suffix(".json").read_bytes())
        if path.suffix == ".csv" and {"z", "H", "sigma", "notes", "sha256"} <= record.keys():
            return record
    return {}


def _correlation(cells: tuple[str, ...], path: Path) -> Array:
    """Each cell is FILE:LINE, or empty for a row that is independent of the others."""
    (name,) = {cell.rpartition(":")[0] for cell in cells if cell}
    if not (file := path.with_name(name)).is_file():
        raise InputError(f"its errors are correlated, so it needs {name} in the same folder")
    listed = np.flatnonzero(cells)
    lines = [int(cells[i].rpartition(":")[2]) - 1 for i in listed]
    correlation = np.eye(len(cells))
    correlation[np.ix_(listed, listed)] = np.loadtxt(file, encoding="utf-8-sig")[
        np.ix_(lines, lines)
    ]
    return correlation


def _guarded(text: str) -> str:
    """Safe in a spreadsheet. A text's own leading apostrophe is doubled, to survive reading."""
    return "'" + text if text.startswith("'") else spreadsheet_safe(text)


def _unguarded(text: str) -> str:
    return text.removeprefix("'")
