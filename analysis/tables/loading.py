"""From a name or a file to the table that is fitted."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike

from analysis.errors import InputError, choose
from analysis.tables.catalog import NAMES, bundled
from analysis.tables.reading import read_covariance, read_table
from analysis.tables.systematics import with_systematics
from analysis.tables.table import Table

SYSTEMATICS = {"none": False, "moresco2020": True}
Conditions = str | Sequence[str]


def load(
    source: str | PathLike[str],
    *,
    columns: str | Sequence[str] | None = None,
    covariance: str | PathLike[str] | None = None,
    select: Conditions = (),
    drop: Conditions = (),
    systematics: str | None = None,
    systematics_rows: Conditions = (),
    systematics_scale: str = "fitted",
) -> Table:
    """Read a table, apply its covariance, choose rows and add systematics, in that order.

    Args:
        source: A file, or the bundled `cc33` (the paper's Table 1) or `cc-latest`.
        columns: Roles of a file's columns if they are ambiguous, as in `"z=1,H=3,sigma=4"`.
        covariance: A file with the total covariance, a correlation matrix or `z_i z_j rho` lines.
        select: Keep only rows that meet all these conditions, such as `"z<1.5"`.
        drop: Leave out rows that meet any of these conditions, such as `"author=Simon"`.
        systematics: `moresco2020` or `none`. Only `cc-latest` has them by default.
        systematics_rows: Conditions on the rows that get the systematics. By default these are
            Moresco's own rows in a bundled table, and all rows in a file.
        systematics_scale: `fitted`, or `measured` to match the literature.
    """
    is_bundled = isinstance(source, str) and source in NAMES
    if is_bundled and columns:
        raise InputError(f"{source} is bundled, so its columns cannot be named")
    table = bundled(str(source)) if is_bundled else read_table(source, columns=columns)
    if covariance is not None:
        table = read_covariance(covariance, table)
    # Every condition refers to the table as read, so `row` means the same in each.
    kept = table.matching(*_listed(select))
    for condition in _listed(drop):
        kept &= ~table.matching(condition)
    default_rows = ["author=Moresco"] if is_bundled else []
    rows = table.matching(*(_listed(systematics_rows) or default_rows))[kept]
    reasons = [f"to keep {c}" for c in _listed(select)] + [f"with {c}" for c in _listed(drop)]
    table = table.keep(kept, " and ".join(reasons))

    if systematics is None:
        systematics = "moresco2020" if source == "cc-latest" and covariance is None else "none"
    if choose(SYSTEMATICS, systematics, "systematics"):
        return with_systematics(table, rows, scale=systematics_scale)
    if systematics_rows or systematics_scale != "fitted":
        raise InputError("rows or a scale for the systematics also need systematics moresco2020")
    return table


def _listed(conditions: Conditions) -> Sequence[str]:
    return [conditions] if isinstance(conditions, str) else conditions
