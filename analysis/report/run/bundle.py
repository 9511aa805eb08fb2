"""The files that `run` writes beside its numbers: the table, the figures and the page."""

from __future__ import annotations

import json

from analysis.report.chains import file_stems
from analysis.report.folder import PAGE, Files
from analysis.report.layers import in_words
from analysis.report.run.overview import Overlay, Overview
from analysis.report.run.remembering import remembered
from analysis.report.web_page import Image, Section, render
from analysis.support.text import TextTable

_TWO_COLUMNS = 500  # The width of a journal's page in points.


def bundle(result: Overview, jobs: int | None = None) -> Files:
    """Every file of the folder, with the page first."""
    record, files = result.settings, dict(result.files)
    files["run.tex"] = result.grid().latex(_TWO_COLUMNS).encode()
    files["run.csv"] = TextTable.of_records(result.records()).csv().encode()
    tasks = {
        (model, kind): (result.overlay(model), kind, f"figures/{stem}")
        for model, stem in file_stems(result.models).items()
        for kind in record["figures"]
    }
    images: dict[str, list[Image]] = {}
    for (model, _), drawn in remembered("figures", _draw, tasks, jobs)[0].items():
        for root, caption in json.loads(drawn.pop("captions")).items():
            images.setdefault(model, []).append(Image.of(caption, drawn[f"{root}.png"], root))
        files |= drawn
    sections = [Section("Every model against every combination", tables=[result.summary()])]
    sections += [Section(in_words(model), images=own) for model, own in images.items()]
    notes = [
        *result.provenance(),
        f"To repeat this with seed {record['seed']}, put your own data files where "
        f"{record['input']} looks for them, and give that file to h0 run.",
        *(f"SHA-256 of {name}: {digest}." for name, digest in record["sha256"].items()),
    ]
    listed = ["run.tex", "run.csv", "run.json", "references.bib"]
    listed += [name for name in files if name.startswith("input/")]
    title = f"The analysis in {record['input'].removeprefix('input/')}"
    page = render(title, sections, cautions=result.warnings, notes=notes, files=listed)
    return {PAGE: page, **files}


def _draw(overlay: Overlay, kind: str, stem: str) -> Files:
    """A model's figures of one kind, such as `bao` and `bao-2`, and a file of their captions."""
    from analysis.report.figures import of_model

    files, captions = Files(), {}
    for name, drawing in of_model(overlay).items():
        if name.partition("-")[0] == kind:
            files |= drawing.picture().files(root := f"{stem}-{name}")
            captions[root] = drawing.caption
    return files | {"captions": json.dumps(captions).encode()}
