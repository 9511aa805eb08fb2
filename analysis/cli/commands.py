"""Each command as a call of the Python API. `h0 data` imports no estimator, and so no SciPy."""

from __future__ import annotations

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import analysis as h0
from analysis.cli.options import PROBES
from analysis.errors import InputError, choose
from analysis.report.folder import PAGE, require_free
from analysis.report.rows import data_grid, data_record
from analysis.tables.advice import advice
from analysis.tables.loading import load_from
from analysis.tables.table import Table

if TYPE_CHECKING:  # These import SciPy.
    from analysis.estimators.lineup import Lineup
    from analysis.likelihood.dataset import DataSet
    from analysis.report.printable import Printable

_NEED_A_SOURCE = "columns covariance add select drop systematics_rows systematics_scale"


def run(options: Namespace) -> None:
    if options.command == "run":
        _whole_analysis(options)
    elif options.command == "report":
        print(_study(h0.write_report, options, folder=options.out))
    elif options.out is None:
        _answer(options)
    else:  # An unusable folder is refused before the work starts.
        names = [f"{options.command}.{kind}" for kind in ("csv", "tex", "json")]
        require_free(Path(options.out), options.command, names)
        written = h0.save(_answer(options), options.out, options=vars(options))
        _tell(f"wrote {len(written)} files; start with {written[0]}")


def _answer(options: Namespace) -> Table | Printable:
    """Do the work of a command that `--out` can save, and print its result."""
    if options.command == "data":
        table = cast(Table, _table(options))
        _show(options, json.dumps(data_record(table)) if options.json else data_grid(table))
        return table
    if options.command == "fit":
        return _fit(options)
    _print(options, result := _study(getattr(h0, options.command), options))
    return result


def _print(options: Namespace, result: Any) -> None:
    _show(options, json.dumps(result.as_dict()) if options.json else result.grid(warnings=False))
    for warning in result.warnings:
        _tell(f"warning: {warning}")


def _whole_analysis(options: Namespace) -> None:
    _print(options, result := h0.run(options.file, options.out, jobs=options.jobs))
    total = len(result.models) * len(result.settings["results"])
    _tell(f"made {result.settings['fitted']} of the {total} fits; any others were in the cache")
    if options.out is not None:
        _tell(f"start with {Path(options.out, PAGE)}; the table for LaTeX is run.tex")


def _fit(options: Namespace) -> Printable:
    """Prints the answer as soon as the quick methods have it."""
    from analysis.report.answer import FitReport
    from analysis.studies.fitting import fit_in_stages

    if options.jobs is not None or options.scheduler is not None:
        _tell("note: --jobs and --scheduler are for studies; a single fit does not use them")
    # The text holds the cautions, so someone who is watching it need not be told them twice.
    watched = sys.stdout.isatty() and not options.json
    table = _table(options, quiet=watched)
    stages = fit_in_stages(table, _lineup(options), probes=_probes(options))
    for stage, fit in enumerate(map(FitReport.of, stages)):
        if stage == 0 and not options.json:
            _show(options, fit.opening())
    _show(options, json.dumps(fit.as_dict()) if options.json else fit.closing())
    for warning in fit.lesser_warnings if watched else fit.warnings:
        _tell(f"warning: {warning}")
    return fit


def _study(study: Callable[..., Any], options: Namespace, **given: object) -> Any:
    """Call it with each option that is set and has the name of one of its arguments."""
    from analysis.support.workers import connect

    given |= {name: value for name, value in vars(options).items() if value is not None}
    given |= {"table": _table(options), "probes": _probes(options), "priors": _priors(options)}
    wanted = signature(study).parameters
    if "count" in wanted:
        given["count"] = options.points
    if "models" in wanted:
        given["models"] = ",".join(options.model)
    with connect(vars(options).get("scheduler") or None) as client:
        if "methods" in wanted:
            given["methods"] = _lineup(options)
            given["runner"] = h0.Runner(jobs=options.jobs, scheduler=client)
        return study(**{name: given[name] for name in wanted if name in given})


def _table(options: Namespace, quiet: bool = False) -> Table | None:
    if options.source is None:
        _refuse_any(options, _NEED_A_SOURCE.split(), "a SOURCE")
        if options.command != "forecast":  # That also applies the systematics to its new points.
            _refuse_any(options, ["systematics"], "a SOURCE")
        return None
    if set(options.source.split(",")) <= set(PROBES.split()) and not Path(options.source).exists():
        raise InputError(f"SOURCE is for chronometers; give probes as --with {options.source}")
    table = load_from(vars(options))
    for remark in [] if quiet else advice(table):
        _tell(f"note: {remark}")
    return table


def _refuse_any(options: Namespace, names: list[str], needed: str) -> None:
    for name in filter(vars(options).get, names):
        raise InputError(f"--{name.replace('_', '-')} applies to {needed}, but none is given")


def _probes(options: Namespace) -> list[DataSet]:
    from analysis.likelihood.releases import load_probes

    given = list(options.probes)
    extras = _for_each_bao(options, "bao_covariance"), _for_each_bao(options, "bao_fiducial_rd")
    for file, covariance, fiducial_rd in zip(options.bao, *extras, strict=True):
        given.append(h0.read_bao(file, covariance, fiducial_rd=fiducial_rd))
    keys = {key: f"supernovae_{key}" for key in ("covariance", "systematics", "calibrators")}
    if options.supernovae is None:
        _refuse_any(options, list(keys.values()), "--supernovae")
    else:
        keywords = {key: vars(options)[name] for key, name in keys.items()}
        given.append(h0.read_supernovae(options.supernovae, **keywords))
    probes = {probe.name: probe for probe in load_probes(given)}
    for name, low, high in options.probe_z:
        probes[name] = choose(probes, name, "probe of this fit").between(low, high)
    return list(probes.values())


def _for_each_bao(options: Namespace, name: str) -> list[Any]:
    """An option's value for each --bao file. If every file has one, they are taken in order."""
    given, count = vars(options)[name], len(options.bao)
    if len(given) == count:
        return [value for _, value in given]
    if -1 in (by_file := dict(given)) or len(by_file) < len(given):
        raise InputError(f"put each --{name.replace('_', '-')} after the --bao that it belongs to")
    return [by_file.get(index) for index in range(count)]


def _priors(options: Namespace) -> dict[str, str]:
    priors: dict[str, str] = {}
    for text in options.prior:
        name, equals, prior = map(str.strip, text.partition("="))
        if not equals:
            raise InputError(f"cannot read --prior {text}: write it like H0=uniform:40,100")
        if name in priors:
            raise InputError(f"{name} has two priors")
        priors[name] = prior
    return priors


def _lineup(options: Namespace) -> Lineup:
    return h0.methods(
        "all" if options.method is None else options.method,
        model=options.model,
        priors=_priors(options),
        kernel=options.kernel,
        mean=options.mean,
        seed=options.seed,
    )


def _show(options: Namespace, text: object) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # A closed pipe, as after `| head`, must not prevent the files.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if options.out is None:
            raise


def _tell(message: str) -> None:
    print(f"h0: {message}", file=sys.stderr)
