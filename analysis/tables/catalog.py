"""The tables that come with the package."""

import csv
import io
import re
from pathlib import Path

import numpy as np

from analysis.tables.reading import read_covariance
from analysis.tables.table import Table

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the folder inside the package; a checkout keeps it alongside.
DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent / "data"
NAMES = ("cc33", "cc-latest")


def from_csv(text: str, name: str) -> Table:
    """A table in the plain form in which the package writes it."""
    rows = csv.reader(io.StringIO(text, newline=""))
    columns = {cells[0]: cells[1:] for cells in zip(*rows, strict=True)}
    z, H, sigma = (np.array(columns.pop(key), dtype=float) for key in ("z", "H", "sigma"))
    return Table(z, H, sigma, columns=columns, name=name)


def bundled(name: str) -> Table:
    """The bundled table `name`, with its published correlations and no added systematics."""
    text = (DATA / f"{name}.csv").read_text(encoding="utf-8")
    table = from_csv(re.sub(r"(?m)^#.*\n", "", text), name)
    pairs = DATA / f"{name}-correlations.txt"
    return read_covariance(pairs, table).changed({"notes": ()}) if pairs.exists() else table
