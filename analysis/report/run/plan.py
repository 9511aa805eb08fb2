"""Reading the TOML file of an analysis. Each mistake is refused here, with the key at fault."""

from __future__ import annotations

import tomllib
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from analysis.errors import InputError, choose
from analysis.likelihood.dataset import DataSet
from analysis.likelihood.joint import Likelihood
from analysis.likelihood.overlap import check_combination, check_priors
from analysis.likelihood.releases import load_probes
from analysis.models.builtin import FLAT_LCDM, find_model
from analysis.models.model import Model
from analysis.models.priors import as_prior
from analysis.report.run.inputs import COUNT, TABLE, TEXT, TEXTS, Inputs, at, check
from analysis.tables.table import Table

_USUAL_FIGURES = ["corner", "H", "bao", "supernovae", "distances"]
_OTHER_FIGURES = ["H0", "q", "Om", "w_total", "w", "D_M", "D_H", "mu"]
_MOST_OVERLAID = 10  # A figure has no more colours than this.
_DERIVED = ("q0", "z_t", "age", "Ok0")
_KEYS = dict.fromkeys(("models", "parameters", "figures", "overlay"), TEXTS)
_KEYS |= {"baseline": TEXT, "seed": COUNT} | dict.fromkeys(("priors", "data", "sets"), TABLE)


class Case(NamedTuple):
    """One fit. Its `origins` are the contents of the files and the options behind it."""

    model: Model
    likelihood: Likelihood
    origins: tuple[object, ...]

    @property
    def cache_key(self) -> object:
        """Everything that can change the fit. The model's values also show a file that it reads."""
        try:
            values = self.model.known_at(np.linspace(0, self.likelihood.z_max)).cache_key
        except Exception:  # The fit will meet the same error, and report it.
            values = uuid.uuid4().hex
        return values, self.origins, self.likelihood.all_priors


class Plan(NamedTuple):
    """What a file asks for.

    Attributes:
        cases: The fits, by the label of their data and then by the name of their model.
        settings: Its other keys, with the hashes of the data and notes on what it leaves unused.
        sources: A copy of the file and of the user's Python files, by their relative paths.
    """

    cases: Mapping[str, Mapping[str, Case]]
    settings: dict[str, Any]
    sources: Mapping[str, bytes]


def read_plan(file: Path) -> Plan:
    with at(str(file)):
        try:
            given = tomllib.loads(text := file.read_text("utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeError) as error:
            raise InputError(f"this is not valid TOML: {error}") from None
        check(given, _KEYS)
        inputs = Inputs(file.parent, given.get("sets", {}))
        cases, baseline = _cases(given, inputs)
        settings = {"baseline": baseline, "seed": given.get("seed", 0), **_choices(given, cases)}
    notes = [f"No combination uses the set {k}." for k in inputs.sets if k not in inputs.loaded]
    if len(shown := settings["overlay"]) < len(cases):
        notes.append(f"The figures show {len(shown)} of the combinations; overlay chooses them.")
    for reference, copy in inputs.moved.items():
        text = text.replace(reference, copy)
    settings |= {"input": f"input/{file.name}", "sha256": inputs.hashes, "notes": notes}
    return Plan(cases, settings, inputs.sources | {file.name: text.encode()})


def _cases(given: Mapping[str, Any], inputs: Inputs) -> tuple[dict[str, dict[str, Case]], str]:
    """The fits, and the name of the baseline.

    There are three levels of priors, each of which overrides the one before: those that are
    `common` to all fits, a model's `own`, and the `local` ones of a combination of data.
    """
    models: dict[str, tuple[Model, object]] = {}
    names: dict[str, str] = {}  # A model is known by its own name, and as the file writes it.
    with at("models"):
        for text in _listed(given.get("models", FLAT_LCDM.name)) or [""]:
            reference, sources = inputs.python(text)
            if (model := find_model(reference)).name in models:
                raise InputError(f"two of them are called {model.name}")
            models[model.name] = model, sources
            names |= {text: model.name, model.name: model.name}
    with at("baseline"):
        default = FLAT_LCDM.name if FLAT_LCDM.name in models else next(iter(models))
        baseline = choose(names, given.get("baseline", default), "model")
    common = {k: x for k, x in given.get("priors", {}).items() if not isinstance(x, dict)}
    own = dict.fromkeys(models, common)
    for key, value in given.get("priors", {}).items():
        with at(f"priors.{key}"):
            if key in common:
                as_prior(value)  # Each prior is tried here, so that a refusal names its key.
                for model in (model for model, _ in models.values() if key in model.all_priors):
                    model.with_priors({key: value})
            else:
                models[name := choose(names, key, "model")][0].with_priors(value)
                own[name] = common | value
    if not given.get("data"):
        raise InputError('data: give a table [data] with lines such as "CC" = "cc-latest"')
    of_models = {name for model, _ in models.values() for name in model.all_priors}
    cases: dict[str, dict[str, Case]] = {}
    for label, wanted in given["data"].items():
        with at(f'data."{label}"'):
            wanted = wanted if isinstance(wanted, dict) else {"use": wanted}
            check(wanted, {"use": TEXTS, "priors": TABLE})
            parts = [inputs.data(name) for name in _listed(wanted.get("use", []))]
            local = wanted.get("priors", {})
            data, origins = _joined([part for part, _ in parts]), [origin for _, origin in parts]
            priors = {k: x for k, x in common.items() if k in _parameters_of(data)} | local
            data = data.with_priors({k: x for k, x in priors.items() if k not in of_models})
            for name, (model, origin) in models.items():
                priors = {k: x for k, x in (own[name] | local).items() if k in model.all_priors}
                case = Case(model.with_priors(priors), data, (origin, *origins))
                check_priors(case.model.all_priors | data.priors, data.probes)
                cases.setdefault(label, {})[name] = case
    return cases, baseline


def _joined(parts: list[Table | DataSet]) -> Likelihood:
    tables = [part for part in parts if isinstance(part, Table)]
    if len(tables) > 1:
        raise InputError("it has two tables of H(z); join them with the key add of a set")
    probes = load_probes([part for part in parts if isinstance(part, DataSet)])
    check_combination(table := next(iter(tables), None), probes)
    return Likelihood(table, probes)


def _choices(given: Mapping[str, Any], cases: Mapping[str, Mapping[str, Case]]) -> dict[str, Any]:
    """What the figures are to show. Every name must belong to some fit, as must every prior."""
    fits = [case for row in cases.values() for case in row.values()]
    known = {k: None for model, data, _ in fits for k in (*model.all_priors, *_parameters_of(data))}
    for name, prior in given.get("priors", {}).items():
        if not isinstance(prior, dict):
            with at(f"priors.{name}"):
                choose(known, name, "parameter")
    chosen = {}
    for key, what, names, usual in (
        ("parameters", "quantity", [*known, *_DERIVED], []),
        ("figures", "figure", _USUAL_FIGURES + _OTHER_FIGURES, _USUAL_FIGURES),
        ("overlay", "combination", [*cases], [*cases][:_MOST_OVERLAID]),
    ):
        with at(key):
            listed = _listed(given.get(key, usual))
            chosen[key] = [choose({k: k for k in names}, name, what) for name in listed]
    return chosen


def _parameters_of(likelihood: Likelihood) -> list[str]:
    scale = [] if likelihood.table is None else ["error_scale"]
    return [*likelihood.all_priors, *likelihood.derived, *scale]


def _listed(given: str | list[str]) -> list[str]:
    return given if isinstance(given, list) else [*filter(None, map(str.strip, given.split(",")))]
