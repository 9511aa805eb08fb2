"""Saving a result as tables, figures, chains and a page, and opening it again."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from analysis.errors import InputError, choose
from analysis.report.chains import chain_prefix
from analysis.report.folder import PAGE, Files, inside, write_together
from analysis.report.printable import Printable, Report
from analysis.report.reopened import FORMAT, Saved
from analysis.report.rows import data_grid, data_record
from analysis.report.run.bundle import bundle
from analysis.report.run.overview import Overview
from analysis.report.tabulated import json_file, number_files
from analysis.report.web_page import Image, Section, render
from analysis.support.text import TextTable
from analysis.tables.loading import load
from analysis.tables.saved import table_files
from analysis.tables.table import Table

# Where a folder holds several results, `open` prefers them in this order.
_COMMANDS = ("run", "fit", "compare", "forecast", "mrsa", "influence", "simulate", "data")
_IN_DISTANCES = ("D_M", "D_H", "mu")  # These are saved as the panels of one figure.


def save(
    subject: Table | Printable,
    folder: str | PathLike[str],
    *,
    options: Mapping[str, object] | None = None,
) -> list[Path]:
    """Write a table or a result into `folder`, and return the paths, with the one to read first.

    This replaces an earlier result of the same kind, and refuses to replace anything else.
    `options` are recorded beside the settings, versions and data hash.
    """
    match subject:
        case Saved():
            files = dict(subject.files)
        case Overview():
            files = bundle(subject)
        case Report():
            files = number_files(subject, options=options)
            files[f"{subject.command}.tex"] = subject.grid().latex().encode()
            files = _illustrated(subject, files, subject.grid(warnings=False), subject.warnings)
        case Table():
            files = {name: text.encode() for name, text in table_files(subject).items()}
            files["data.json"] = json_file(data_record(subject) | {"options": options})
            files["data.tex"] = data_grid(subject).latex().encode()
            files = _illustrated(subject, files, data_grid(subject))
        case _:
            kind = type(subject).__name__
            raise InputError(f"save takes a table or a whole result, not a {kind}")
    write_together(Path(folder), _command(subject), files)
    return [Path(folder, name) for name in files]


def _command(subject: Table | Printable) -> str:
    return "data" if isinstance(subject, Table) else subject.command


def _illustrated(
    subject: Table | Printable, files: Files, grid: TextTable, cautions: Sequence[str] = ()
) -> Files:
    """The `files`, with the subject's figures and a page that shows them beside the `grid`."""
    from analysis.report.figures import drawings

    stem, images = _command(subject), []
    for name, drawing in drawings(subject).items():
        if name not in _IN_DISTANCES:
            files |= drawing.picture().files(root := f"{stem}-{name}")
            images.append(Image.of(drawing.caption, files[f"{root}.png"], root, embed=False))
    sections = [Section("Table", tables=[grid]), Section("Figures", images=images)]
    page = render(f"h0 {stem}", sections, cautions=cautions, files=sorted(files))
    # The page's name puts it at the top of a listing.
    return {f"about-{stem}.html": page, **files}


def open(folder: str | PathLike[str], command: str | None = None) -> Any:
    """The result that `save` or `--out` wrote, in this or any earlier release.

    Nothing is refitted and no stored code is run. The result can be indexed, printed, plotted and
    saved as before. Its posteriors have their draws and bands, but not the model's function.

    Args:
        folder: Where it was saved.
        command: Which result to open if the folder holds several, such as `mrsa`. By default it is
            the first of `run`, `fit`, `compare`, `forecast`, `mrsa`, `influence`, `simulate` and
            `data` that is there.
    """
    folder = Path(folder).expanduser()
    present = {name: path for name in _COMMANDS if (path := folder / f"{name}.json").is_file()}
    if not present:
        page = "; the page that report wrote opens in a browser" * (folder / PAGE).exists()
        raise InputError(f"{folder} holds no saved result, such as fit.json or run.json{page}")
    path = choose(present, command or next(iter(present)), f"result in {folder}")
    try:
        return _read(folder, path.stem, json.loads(path.read_bytes()))
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} or a file that goes with it is damaged: {error!r}") from error


def _read(folder: Path, command: str, record: Mapping[str, Any]) -> Table | Saved | Overview:
    if record.get("format", 0) > FORMAT:
        raise InputError(
            f"{folder} was saved by a later release, in format {record['format']}; upgrade h0"
        )
    if command == "data":
        return load(folder / "data.csv")
    result: Saved | Overview
    if command == "run":
        names = ["run.json", *record["files"]]
        result = Overview(command, {name: inside(folder, name).read_bytes() for name in names})
    else:
        patterns = [f"{command}[.-]*", f"about-{command}.html", f"{chain_prefix(command)}*"]
        paths = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
        result = Saved(command, {path.name: path.read_bytes() for path in paths if path.is_file()})
    _ = result.results  # Damage is found now, while the cause can be named.
    return result
