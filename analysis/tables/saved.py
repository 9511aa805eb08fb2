"""A table as files that read back to the same table.

The CSV holds z, H and the total error, so any program can use it. What else is known of a row is
in columns named `h0_…`, and so follows the row when the file is sorted or cut. A copy of the CSV
that has lost its correlations is refused, since it names their file.
"""

import csv
import io
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.support.text import spreadsheet_safe
from analysis.tables.budget import SCALES, Systematics, shared_modes
from analysis.tables.catalog import from_csv
from analysis.tables.reading.measurements import MEGABYTES
from analysis.tables.table import Table

ROW, ADDED, SYSTEMATICS, CORRELATION = "h0_row", "h0_added", "h0_systematics", "h0_correlation"
SURVEY_ERROR = "h0_survey_error"
OWN = (ROW, ADDED, SYSTEMATICS, CORRELATION, SURVEY_ERROR)
# Part of the format of data.json: the note about the systematics starts with these words.
_SYSTEMATICS_NOTE = "Added the systematics of Moresco"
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
    if table.survey_modes.any():
        columns[SURVEY_ERROR] = [repr(v) if v else "" for v in table.survey_modes[:, 0].tolist()]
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
    notes = record_beside(path).get("notes", ())
    try:
        survey = np.array([[float(cell or 0)] for cell in own[SURVEY_ERROR]])
        fields["survey_modes"] = fields["shared_modes"] = survey = survey[:, survey.any(axis=0)]
        # A row that was typed in later takes the next free number.
        fields["rows"] = np.array([int(float(cell or 0)) for cell in own[ROW]])
        typed = fields["rows"] == 0
        fields["rows"][typed] = fields["rows"].max() + 1 + np.arange(typed.sum())
        if scales := {cell.split()[0] for cell in own[SYSTEMATICS] if cell}:
            H = np.array([float(cell.split()[-1]) if cell else 0 for cell in own[SYSTEMATICS]])
            fields["systematics"] = Systematics(H, min(scales), systematics_note(notes))
            if min(scales) in SCALES:
                fields["shared_modes"] = shared_modes(table.z, H, survey)
        correlation = _correlation(own[CORRELATION], path) if any(own[CORRELATION]) else None
    except (ValueError, IndexError) as error:
        raise InputError(f"{path}: cannot restore the saved table: {error}") from None
    numbers = table.z, table.H, table.sigma
    table = Table(*numbers, correlation=correlation, columns=columns, name=table.name, notes=notes)
    return table.changed(fields)


def record_beside(path: Path) -> dict[str, Any]:
    """The JSON that was saved with a table's CSV, or nothing."""
    with suppress(OSError, ValueError, AttributeError):
        record = json.loads(path.with_suffix(".json").read_bytes())
        if path.suffix == ".csv" and {"z", "H", "sigma", "notes", "sha256"} <= record.keys():
            return record
    return {}


def systematics_note(notes: Sequence[str]) -> str:
    """The note about the systematics among those of a saved record, or an empty text."""
    return next((note for note in notes if note.startswith(_SYSTEMATICS_NOTE)), "")


def _correlation(cells: tuple[str, ...], path: Path) -> Array:
    """Each cell is FILE:LINE, or empty for a row that is independent of the others."""
    (name,) = {cell.rpartition(":")[0] for cell in cells if cell}
    if not (file := path.with_name(name)).is_file():
        raise InputError(f"its errors are correlated, so it needs {name} in the same folder")
    listed = np.flatnonzero(cells)
    lines = [int(cells[i].rpartition(":")[2]) - 1 for i in listed]
    correlation = np.eye(len(cells))
    saved = np.loadtxt(file, encoding="utf-8-sig")
    correlation[np.ix_(listed, listed)] = saved[np.ix_(lines, lines)]
    return correlation


def _guarded(text: str) -> str:
    """The text as a spreadsheet will not run it. A leading apostrophe is doubled, to keep it."""
    return "'" + text if text.startswith("'") else spreadsheet_safe(text)


def _unguarded(text: str) -> str:
    return text.removeprefix("'")
