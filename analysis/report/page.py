"""The fit and every study of one table, as one HTML page that needs no network."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, cast

from analysis.errors import InputError
from analysis.estimators.lineup import Methods
from analysis.likelihood.releases import Probes
from analysis.report.answer import FitReport, fit
from analysis.report.figures import drawings
from analysis.report.folder import PAGE, require_free, write_together
from analysis.report.printable import Report
from analysis.report.quantities import surveys
from analysis.report.rows import data_grid
from analysis.report.summaries import influence, mrsa, simulate
from analysis.report.web_page import Image, Section, render
from analysis.studies.fitting import require_count, require_table
from analysis.studies.goodness import Goodness
from analysis.studies.runner import Runner
from analysis.tables.table import Table


def write_report(
    table: Table,
    folder: str | PathLike[str],
    methods: Methods = "all",
    *,
    probes: Probes = (),
    draws: int = 200,
    seed: int = 0,
    runner: Runner | None = None,
) -> Path:
    """Run every study, with `draws` subsets or mocks each, and write `index.html` in `folder`.

    Where EMCEE agrees with `exact`, its chains on those tables would take most of the time to
    repeat exact's numbers. They are then run only if `methods` names it.
    """
    require_free(Path(folder), "report", [PAGE])
    require_count(draws)
    fitted = fit(require_table(table), methods, probes=probes, seed=seed)
    fitted = replace(fitted, results=fitted.ranked)
    studied, notes, estimators = fitted, fitted.provenance(), fitted.lineup.estimators
    # A flow fits many tables at once, but a chain has to be run again for each of them.
    slow = [k for k, c in fitted.checks.items() if c.agrees and not estimators[k].errs_alike]
    if fitted.lineup.optional and slow:
        studied = replace(fitted, results={k: fitted[k] for k in fitted.results if k not in slow})
        names = " and ".join(slow)
        notes.append(f"In the subsets and mocks exact stands for {names}; name it to run it.")
    subsets = partial(mrsa, table, studied, draws=draws, seed=seed, runner=runner)
    mocks = partial(simulate, table, studied, draws=draws, seed=seed, runner=runner)
    studies: dict[str, Callable[[], Report[Any]]] = {
        "The influence of each row": partial(influence, table, fitted, seed=seed, runner=runner),
        "Accuracy if ΛCDM is true": partial(mocks, truth="lcdm"),
        "Accuracy if dark energy evolves": partial(mocks, truth="evolving"),
        "Random subsets": subsets,
        "Subsets at low redshift": partial(subsets, region="low"),
        "Subsets at high redshift": partial(subsets, region="high"),
    }
    said = {*fitted.notes, *fitted.warnings}
    sections = [_fit_section(fitted), *(_section(*item, said) for item in studies.items())]
    goodness = cast(Goodness, fitted.goodness)
    by_survey = [surveys(goodness)] if len(goodness.by_survey) > 1 else []
    grids = [*by_survey, data_grid(table, goodness.pulls, goodness.outlying)]
    sections.append(Section("The data", tables=grids))

    notes.append(f"Seed {seed}. SHA-256 of the data: {table.digest}.")
    title = f"The Hubble constant from {fitted.data_name}"
    page = render(title, sections, opening=fitted.opening_html(), notes=notes)
    write_together(Path(folder), "report", {PAGE: page})
    return Path(folder, PAGE)


def _fit_section(fitted: FitReport) -> Section:
    images = _images(fitted, ["H0", "residuals", "H", "bao", "supernovae", "corner"])
    tables = [fitted.parameters(), *fitted.other_methods()]
    return Section("The fit", fitted.conclusions, fitted.lesser_warnings, images, tables)


def _section(title: str, study: Callable[[], Report[Any]], said: set[str]) -> Section:
    """Without the notes and warnings that the page has already `said`, to which it adds its own."""
    try:
        result = study()
    except InputError as error:  # a table can be fitted and yet be too small to study
        return Section(title, cautions=[f"Not run: {error}."])
    notes = [result.description, *(note for note in result.notes if note not in said)]
    cautions = [f"{warning}." for warning in result.warnings if warning not in said]
    said |= {*result.notes, *result.warnings}
    images = _images(result, list(drawings(result))[:2])
    table = replace(result.summary(), notes=notes)
    return Section(title, result.conclusions, cautions, images, [table])


def _images(result: Report[Any], names: Iterable[str]) -> list[Image]:
    found = drawings(result)
    return [Image.of(found[k].caption, found[k].picture().png()) for k in names if k in found]
