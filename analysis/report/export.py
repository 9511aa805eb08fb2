"""A result as files: tables, figures, chains and what is needed to repeat it."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.posterior import Posterior
from analysis.report.figures import standard_figures
from analysis.report.folder import write_together
from analysis.report.provenance import versions
from analysis.report.tables import data_grid, data_record
from analysis.studies.accuracy import Accuracy
from analysis.studies.fitting import Fit
from analysis.studies.leave_out import Influence
from analysis.studies.result import Result
from analysis.studies.sensitivity import Sensitivity
from analysis.support.text import TextTable
from analysis.tables.table import Table

_STEMS = {
    Table: "data",
    Fit: "fit",
    Sensitivity: "mrsa",
    Influence: "influence",
    Accuracy: "simulate",
}
_SYMBOLS = {"H0": "H_0", "Om0": r"\Omega_m", "Ode0": r"\Omega_\Lambda", "w0": "w_0", "wa": "w_a"}
_MAX_LISTED = 100_000


def save(
    subject: Table | Result[Any],
    folder: str | PathLike[str],
    *,
    options: Mapping[str, object] | None = None,
) -> list[Path]:
    """Write a table or a result into `folder`, and return the paths.

    This replaces an earlier result of the same kind, and refuses to replace anything else.
    `options` are recorded beside the settings, versions and data hash.
    """
    stem = _STEMS[type(subject)]
    if isinstance(subject, Table):
        grid, record = data_grid(subject), data_record(subject)
    else:
        grid, record = subject.grid(), subject.as_dict()
    texts = {
        f"{stem}.csv": (grid if isinstance(subject, Table) else _numbers(subject)).csv(),
        f"{stem}.tex": grid.latex(),
        f"{stem}.json": json.dumps(
            {**record, "options": options, "versions": versions()}, indent=1
        ),
    }
    if isinstance(subject, Fit):
        for label, posterior in subject.results.items():
            texts |= _getdist("chain-" + re.sub(r"[^\w-]", "-", label), posterior)
    if isinstance(subject, Sensitivity | Accuracy):
        values = np.column_stack([answer.values for answer in subject.results.values()])
        if len(values) <= _MAX_LISTED:
            texts[f"{stem}-H0.csv"] = TextTable(
                list(subject.results), values.astype(str).tolist()
            ).csv()
    files = {name: text.encode() for name, text in texts.items()}
    files |= {f"{stem}-{drawn.name}.png": drawn.figure.png() for drawn in standard_figures(subject)}
    write_together(Path(folder), stem, files)
    return [Path(folder, name) for name in files]


def _numbers(result: Result[Any]) -> TextTable:
    """One number to a cell, in full precision, so that a spreadsheet can compute with them."""
    if isinstance(result, Influence):
        return result.grid()

    def flatten(entry: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
        for key, value in entry.items():
            if isinstance(value, Mapping):
                yield from flatten(value, f"{prefix}{key}.")
            else:
                yield prefix + key, str(value)

    entries = {label: dict(flatten(entry)) for label, entry in result.as_dict()["results"].items()}
    keys = list(dict.fromkeys(key for entry in entries.values() for key in entry))
    rows = [[label, *(entry.get(key, "") for key in keys)] for label, entry in entries.items()]
    return TextTable(["method", *keys], rows)


def _getdist(root: str, posterior: Posterior) -> dict[str, str]:
    """Columns of weight, -ln L (not recorded, so zero) and the parameters."""
    samples: Array = posterior.samples
    text = io.StringIO()
    np.savetxt(text, np.column_stack([np.tile([1, 0], (len(samples), 1)), samples]), fmt="%.8g")
    names = (f"{name} {_SYMBOLS.get(name, name)}\n" for name in posterior.parameters)
    ranges = (f"{name} {low} {high}\n" for name, (low, high) in posterior.bounds.items())
    return {
        f"{root}.txt": text.getvalue(),
        f"{root}.paramnames": "".join(names),
        f"{root}.ranges": "".join(ranges),
    }
