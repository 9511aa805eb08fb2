"""Fitting every model to every combination of data, and measuring each against the baseline."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

from analysis.errors import InputError
from analysis.estimators.lineup import Lineup
from analysis.likelihood.joint import Likelihood
from analysis.posterior import Posterior
from analysis.report.chains import file_stems
from analysis.report.folder import PAGE, Files, require_free, write_together
from analysis.report.printable import finite
from analysis.report.ranking import ComparisonReport
from analysis.report.reopened import Saved
from analysis.report.run.bundle import bundle
from analysis.report.run.overview import Overview
from analysis.report.run.plan import Case, read_plan
from analysis.report.run.remembering import FAILED, remembered
from analysis.report.sentences import sentence
from analysis.report.tabulated import json_file, number_files
from analysis.studies.comparison import against_baseline, fit_cases
from analysis.studies.result import Result
from analysis.studies.runner import Runner
from analysis.tables.advice import advice
from analysis.tables.published import bibtex

_NO_CHANGE: dict[str, Any] = {"delta": None, "significance": None}
_NO_NUMBERS = _NO_CHANGE | dict.fromkeys(["log_evidence", "AIC", "BIC", "chi2", "H0"])


def run(
    file: str | PathLike[str], out: str | PathLike[str] | None = None, *, jobs: int | None = None
) -> Overview:
    """Fit the models in a TOML file to each of its combinations of data.

    Fits are kept in the cache, so a rerun repeats only those whose inputs have changed.

    Args:
        file: The plan of the analysis. Paths in it are relative to it.
        out: A folder for the table, the figures, the page and what is needed to repeat them.
        jobs: The number of processes; by default one for each core.
    """
    plan, jobs = read_plan(Path(file).expanduser()), Runner(jobs=jobs).jobs
    if out is not None:
        require_free(Path(out), "run", [PAGE, "run.json", "run.tex", "run.csv", "references.bib"])
    seed, baseline = plan.settings["seed"], plan.settings["baseline"]
    tasks = {(k, name): (c, seed) for k, row in plan.cases.items() for name, c in row.items()}
    files_of, fitted = remembered("fits", _fit, tasks, jobs)
    fits = {
        cell: files[FAILED].decode() if FAILED in files else Saved("compare", files)
        for cell, files in files_of.items()
    }
    if not any(isinstance(fit, Saved) for fit in fits.values()):
        raise InputError(f"every fit failed: {'; '.join(map(str, dict.fromkeys(fits.values())))}")
    rows = {k: ([(row[m], fits[k, m]) for m in row], baseline) for k, row in plan.cases.items()}
    compared, _ = remembered("comparisons", _compare, rows, jobs=1)

    results = {label: json.loads(found["entries"]) for label, found in compared.items()}
    files = {f"input/{name}": text for name, text in plan.sources.items()}
    likelihoods = {label: row[baseline].likelihood for label, row in plan.cases.items()}
    files["references.bib"] = _bibliography(likelihoods.values()).encode()
    of_label, of_model = file_stems(results), file_stems(name for _, name in fits)
    for (label, name), found in files_of.items():
        if FAILED not in found:
            folder = results[label][name]["folder"] = f"fits/{of_label[label]}/{of_model[name]}"
            files |= {f"{folder}/{path}": content for path, content in found.items()}
    remarks = {label: advice(data.table) for label, data in likelihoods.items() if data.table}
    record = {"results": results, "fitted": fitted, "advice": remarks, "files": list(files)}
    overview = Overview("run", files | {"run.json": json_file(plan.settings | record)})
    if out is not None:
        write_together(Path(out), "run", bundle(overview, jobs))
    return overview


def _fit(case: Case, seed: int) -> Files:
    """The files of a comparison of this one model."""
    model, likelihood, _ = case
    try:
        found = fit_cases({model.name: (model, likelihood)}, seed)
        result = ComparisonReport.of(against_baseline(found, model.name))
        entry = result.entry(model.name) | {
            "derived": {name: asdict(x) for name, x in result[model.name].derived.items()},
            "parameters": {name: model.labels.get(name) for name in model.parameters},
        }
        return number_files(result, results={model.name: finite(entry)})
    except Exception as error:  # A user's function may raise anything, and the other fits go on.
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        return {FAILED: (kind + str(error).removeprefix(f"{model.name}: ")).encode()}


def _compare(fits: Sequence[tuple[Case, Saved | str]], baseline: str) -> Files:
    """The entries of one combination, from each fit or the reason why it failed.

    They have no differences if the baseline's fit failed.
    """
    entries, posteriors = dict[str, dict[str, Any]](), dict[str, Posterior]()
    for (model, likelihood, _), saved in fits:
        name = model.name
        if isinstance(saved, str):
            entries[name] = _NO_NUMBERS | {"failed": saved}
            continue
        warnings = [text.removeprefix(f"{name}: ") for text in saved.warnings]
        entries[name] = saved.settings["results"][name] | _NO_CHANGE | {"warnings": warnings}
        priors, is_scaled = model.parameters | likelihood.priors, saved[name].measures_H0
        free = {key: prior for key, prior in priors.items() if key != "H0" or is_scaled}
        posteriors[name] = replace(saved[name], model=model, priors=free)
    if baseline in posteriors:
        reopened = Result(likelihood, Lineup({}), posteriors, [], {})
        result = ComparisonReport.of(against_baseline(reopened, baseline))
        for name in posteriors:
            entries[name] |= {key: result.entry(name)[key] for key in _NO_CHANGE}
            entries[name]["warnings"] += [sentence(f) for f in result.findings if f.label == name]
    return {"entries": json.dumps(entries).encode()}


def _bibliography(likelihoods: Iterable[Likelihood]) -> str:
    """The entries for the bundled data. Chronometers name their papers in the column `arxiv`."""
    wanted: set[str] = set()
    for likelihood in likelihoods:
        wanted.update(key for probe in likelihood.probes for key in probe.references)
        if table := likelihood.table:
            wanted.update(table.columns.get("arxiv", ()))
            wanted.update(["moresco2020"] if table.systematics else [])
    return bibtex(wanted)
