"""The whole comparison for one table, as one HTML page that needs no network."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Template

from analysis.errors import InputError
from analysis.estimators.lineup import Lineup, Methods, as_lineup
from analysis.report.figures import standard_figures
from analysis.report.folder import require_free, write_together
from analysis.report.provenance import versions
from analysis.report.tables import data_grid
from analysis.studies.accuracy import simulate
from analysis.studies.fitting import fit, require_count
from analysis.studies.leave_out import influence
from analysis.studies.result import Result
from analysis.studies.runner import Runner
from analysis.studies.sensitivity import mrsa
from analysis.tables.advice import advice
from analysis.tables.table import Table

PAGE = "index.html"


def write_report(
    table: Table,
    folder: str | PathLike[str],
    methods: Methods = "all",
    *,
    draws: int = 200,
    seed: int = 0,
    runner: Runner | None = None,
) -> Path:
    """Run every study, with `draws` subsets or mocks each, and write `index.html` in `folder`."""
    require_free(Path(folder), "report", [PAGE])
    require_count(draws)
    chosen = as_lineup(methods, seed)
    fitted = fit(table, chosen)
    lineup = Lineup({label: chosen.estimators[label] for label in fitted.results}, optional=True)
    subsets = partial(mrsa, table, lineup, draws=draws, seed=seed, runner=runner)
    mocks = partial(simulate, table, lineup, draws=draws, seed=seed, runner=runner)
    studies: dict[str, Callable[[], Result[Any]]] = {
        "The Hubble constant": lambda: fitted,
        "Random subsets": subsets,
        "Subsets at low redshift": partial(subsets, region="low"),
        "Subsets at high redshift": partial(subsets, region="high"),
        "The influence of each row": partial(influence, table, lineup, seed=seed, runner=runner),
        "Accuracy if ΛCDM is true": partial(mocks, truth="lcdm"),
        "Accuracy if the GP's curve is true": partial(mocks, truth="gp"),
    }
    sections = []
    for title, study in studies.items():
        try:
            sections.append(_section(title, study()))
        except InputError as error:  # a table can be fitted and yet be too small to study
            sections.append({"title": title, "refusal": str(error)})
    sections.append(_section("The data", table))

    source = Path(__file__).with_name("page.html").read_text("utf-8")
    html = Template(source, autoescape=True).render(
        table=table, advice=advice(table), sections=sections, seed=seed, versions=versions()
    )
    write_together(Path(folder), "report", {PAGE: html.encode()})
    return Path(folder, PAGE)


def _section(title: str, subject: Table | Result[Any]) -> dict[str, Any]:
    grid = data_grid(subject) if isinstance(subject, Table) else subject.grid()
    figures = [(d.caption, b64encode(d.figure.png()).decode()) for d in standard_figures(subject)]
    return {"title": title, "table": grid.html(), "figures": figures}
