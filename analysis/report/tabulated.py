"""The numbers of a result as JSON, CSV and chain files, from which it can be opened again."""

from __future__ import annotations

import json
import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from analysis import __version__
from analysis.posterior import Band
from analysis.report.chains import chain_files
from analysis.report.layers import Layer, Points, PosteriorReport, curve
from analysis.report.printable import Report
from analysis.report.reopened import ADDED, FORMAT
from analysis.studies.accuracy import Accuracy
from analysis.studies.sensitivity import Sensitivity
from analysis.support.cache import LIBRARIES
from analysis.support.text import TextTable

_MAX_LISTED = 100_000


@cache
def versions(*others: str) -> Mapping[str, str]:
    libraries = {name: version(name) for name in (*LIBRARIES, *others)}
    return {"h0-chronometers": __version__, "python": platform.python_version(), **libraries}


def json_file(record: Mapping[str, Any]) -> bytes:
    return json.dumps({"format": FORMAT, **record, "versions": versions()}, indent=1).encode()


def number_files(result: Report[Any], **more: object) -> dict[str, bytes]:
    """The JSON, CSV and chain files of a result. `more` replaces or adds keys of the JSON."""
    stem, record, texts = result.command, result.as_dict(), {}
    tables = {stem: TextTable.of_records(result.records())}
    if isinstance(result, Sensitivity | Accuracy):
        columns = [answer.estimates.median for answer in result.results.values()]
        if len(columns[0]) <= _MAX_LISTED:
            rows = list(zip(*columns, strict=True))
            tables[f"{stem}-H0"] = TextTable(list(result.results), rows)
    if isinstance(result, PosteriorReport):
        shown = result.layers
        record["data_title"] = result.data_title
        record["titles"] = {label: layer.title for label, layer in shown.items()}
        if result.residuals:
            tables[f"{stem}-residuals"] = TextTable.of_records(result.residuals)
        tables[f"{stem}-bands"] = _bands(shown)
        tables[f"{stem}-points"] = _points(next(iter(shown.values())))
        texts = chain_files(result.results, stem)
    texts = {f"{name}.csv": table.csv() for name, table in tables.items()} | texts
    files = {name: text.encode() for name, text in texts.items()}
    return files | {f"{stem}.json": json_file(record | more)}


def _bands(shown: Mapping[str, Layer]) -> TextTable:
    rows = []
    for label, layer in shown.items():
        for quantity in layer.quantities:
            z, band, best = curve(layer.posterior, quantity)
            rows += [[label, quantity, *row] for row in zip(z, *band, best, strict=True)]
    return TextTable(["method", "quantity", "z", *Band._fields, "best_fit"], rows)


def _points(layer: Layer) -> TextTable:
    sets = list(layer.points)
    if table := layer.table:
        for name, rows in ((ADDED, table.added), ("chronometers", ~table.added)):
            sets.insert(0, Points(name, "H", table.z[rows], table.H[rows], table.sigma[rows]))
    listed = [[*points[:2], *row] for points in sets for row in zip(*points[2:], strict=True)]
    return TextTable(Points._fields, listed)
