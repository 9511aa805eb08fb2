"""Each command as a call of the Python API. `h0 data` imports no estimator, and so no SciPy."""

from __future__ import annotations

import json
import os
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import analysis as h0
from analysis.errors import InputError
from analysis.report.folder import require_free
from analysis.report.tables import data_grid, data_record
from analysis.tables.advice import advice
from analysis.tables.loading import load_from
from analysis.tables.table import Table

if TYPE_CHECKING:
    from analysis.estimators.lineup import Lineup
    from analysis.likelihood.probe import Probe
    from analysis.studies.result import Result

_NEED_A_SOURCE = "columns covariance add select drop systematics_rows systematics_scale"


def run(options: Namespace) -> None:
    if options.out is not None:  # refuse before the work, not after it
        names = [f"{options.command}.{kind}" for kind in ("csv", "tex", "json")]
        require_free(Path(options.out), options.command, names)
    subject: Table | Result[Any] | Path
    if options.command == "data":
        subject = _table(options)
        _show(options, json.dumps(data_record(subject)) if options.json else data_grid(subject))
    elif options.command == "fit":
        subject = _fit(options)
    elif isinstance(subject := _study(options), Path):
        print(subject)
        return
    else:
        quiet = replace(subject, warnings=())
        _show(options, json.dumps(subject.as_dict()) if options.json else quiet)
        for warning in subject.warnings:
            _tell(f"warning: {warning}")
    if options.out is not None:
        written = h0.save(subject, options.out, options=vars(options))
        _tell(f"wrote {len(written)} files in {options.out}")


def _fit(options: Namespace) -> Result[Any]:
    """Prints the answer as soon as the quick methods have it."""
    from analysis.studies import answer
    from analysis.studies.fitting import fit_in_stages

    if options.jobs is not None or options.scheduler is not None:
        _tell("note: --jobs and --scheduler are for studies; a single fit does not use them")
    # The text holds the cautions, so someone who is watching it need not be told them twice.
    watched = sys.stdout.isatty() and not options.json
    table, first = _table(options, quiet=watched), None
    for fit in fit_in_stages(table, _lineup(options), probes=_probes(options)):
        if first is None and not options.json:
            _show(options, answer.opening(first := fit))
    _show(options, json.dumps(fit.as_dict()) if options.json else answer.closing(fit, first))
    for warning in answer.lesser_warnings(fit) if watched else fit.warnings:
        _tell(f"warning: {warning}")
    return fit


def _study(options: Namespace) -> Result[Any] | Path:
    from analysis.support.workers import connect

    if options.command == "forecast":
        return _forecast(options)
    table, probes, seed = _table(options), _probes(options), options.seed
    if options.command == "compare":
        models = ",".join(options.model)
        return h0.compare(table, models, probes=probes, priors=_priors(options), seed=seed)
    lineup = _lineup(options)
    with connect(options.scheduler or None) as client:
        runner = h0.Runner(jobs=options.jobs, scheduler=client)
        if options.command == "influence":
            return h0.influence(
                table, lineup, probes=probes, by=options.by, seed=seed, runner=runner
            )
        if options.command == "mrsa":
            return h0.mrsa(
                table,
                lineup,
                probes=probes,
                region=options.region,
                keep=options.keep,
                draws=options.draws,
                always=options.always,
                seed=seed,
                runner=runner,
            )
        if options.command == "simulate":
            return h0.simulate(
                table,
                lineup,
                probes=probes,
                real_probes=options.real_probes,
                truth=options.truth,
                recipe=options.recipe,
                draws=options.draws,
                seed=seed,
                runner=runner,
            )
        return h0.write_report(
            table, options.out, lineup, probes=probes, draws=options.draws, seed=seed, runner=runner
        )


def _forecast(options: Namespace) -> Result[Any]:
    for name in _NEED_A_SOURCE.split():
        if options.source is None and vars(options)[name]:
            raise InputError(f"--{name.replace('_', '-')} applies to a SOURCE, and none is given")
    return h0.forecast(
        options.points,
        options.precision,
        z_range=options.z_range,
        systematics=options.systematics or "moresco2020",
        table=None if options.source is None else _table(options),
        probes=_probes(options),
        model=options.model or "flat-lcdm",
        priors=_priors(options),
        seed=options.seed,
    )


def _table(options: Namespace, quiet: bool = False) -> Table:
    table = load_from(vars(options))
    for remark in [] if quiet else advice(table):
        _tell(f"note: {remark}")
    return table


def _probes(options: Namespace) -> list[str | Probe]:
    probes: list[str | Probe] = list(options.probes)
    for name, read, values, covariance in (
        ("bao", h0.read_bao, options.bao, options.bao_covariance),
        ("supernovae", h0.read_supernovae, options.supernovae, options.supernovae_covariance),
    ):
        if (values is None) != (covariance is None):
            raise InputError(f"--{name} and --{name}-covariance go together; give both")
        if values is not None:
            probes.append(read(values, covariance))
    return probes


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
    except BrokenPipeError:  # as after `| head`, which must not cost the files
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if options.out is None:
            raise


def _tell(message: str) -> None:
    print(f"h0: {message}", file=sys.stderr)
