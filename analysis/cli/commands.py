"""Each command as a call of the Python API."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import analysis as h0
from analysis.errors import InputError
from analysis.estimators.lineup import Lineup
from analysis.report.folder import require_free
from analysis.report.tables import data_grid, data_record
from analysis.support.workers import connect
from analysis.tables.advice import advice
from analysis.tables.table import Table

_DATA_OPTIONS = "columns covariance select drop systematics systematics_rows systematics_scale"
_STUDY_OPTIONS = {
    "mrsa": "region keep draws always seed",
    "influence": "by seed",
    "simulate": "truth recipe draws seed",
    "report": "draws seed",
}


def run(options: Namespace) -> None:
    if options.out is not None:
        names = [f"{options.command}.{kind}" for kind in ("csv", "tex", "json")]
        require_free(Path(options.out), options.command, names)
    subject = table = h0.load(options.source, **_pick(options, _DATA_OPTIONS))
    for remark in advice(table):
        _tell(f"note: {remark}")

    if options.command == "data":
        print(json.dumps(data_record(table)) if options.json else data_grid(table))
    elif options.command == "report":
        print(_study(options, table))
        return
    else:
        subject = (
            h0.fit(table, _lineup(options)) if options.command == "fit" else _study(options, table)
        )
        print(json.dumps(subject.as_dict()) if options.json else replace(subject, warnings=()))
        for warning in subject.warnings:
            _tell(f"warning: {warning}")
    if options.out is not None:
        written = h0.save(subject, options.out, options=vars(options))
        _tell(f"wrote {len(written)} files in {options.out}")


def _study(options: Namespace, table: Table) -> Any:
    lineup, settings = _lineup(options), _pick(options, _STUDY_OPTIONS[options.command])
    with connect(options.scheduler) if options.scheduler else nullcontext() as client:
        runner = h0.Runner(jobs=options.jobs, scheduler=client)
        if options.command == "report":
            return h0.write_report(table, options.out, lineup, runner=runner, **settings)
        return getattr(h0, options.command)(table, lineup, runner=runner, **settings)


def _lineup(options: Namespace) -> Lineup:
    priors: dict[str, str] = {}
    for text in options.prior:
        name, equals, prior = map(str.strip, text.partition("="))
        if not equals:
            raise InputError(f"cannot read --prior {text}: write it like H0=uniform:40,100")
        if name in priors:
            raise InputError(f"{name} has two priors")
        priors[name] = prior
    return h0.methods(options.method, priors=priors, **_pick(options, "model kernel mean seed"))


def _pick(options: Namespace, names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names.split()}


def _tell(message: str) -> None:
    print(f"h0: {message}", file=sys.stderr)
