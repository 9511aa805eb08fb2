"""Results read back from the files that `save` wrote. Only JSON and text are read, never code.

The JSON names its `format`. Releases 0.1 and 0.2 named none, and each later format has only added
files, columns and keys, so one reader serves them all and returns whatever the folder holds.
"""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError, choose
from analysis.posterior import Band, Measured, Posterior, Summary
from analysis.report import quantities
from analysis.report.layers import Curve, Layer, Points, SavedPosterior, in_words, title
from analysis.report.printable import Printable
from analysis.support.text import TextTable, cell, spreadsheet_safe
from analysis.tables.catalog import NAMES
from analysis.tables.loading import load
from analysis.tables.table import Table

FORMAT = 3  # Releases 0.1 and 0.2 count as formats 1 and 2.
OF_POSTERIORS = ("fit", "compare", "forecast")
ADDED = "added rows"  # The name in the file of points for rows that were added to the table.

_SUMMARY = {field.name for field in fields(Summary)}
_CHANGES = {"chi2": "Δχ²", "AIC": "ΔAIC", "BIC": "ΔBIC", "log_evidence": "Δ ln Z"}


class SavedScores(SimpleNamespace):
    """One method's saved answer in `mrsa`, `influence` or `simulate`, with the same attributes."""

    def coverage(self, percent: int) -> Measured:
        return getattr(self, f"coverage{percent}")


@dataclass(frozen=True, eq=False, repr=False)
class Stored(Printable):
    """The result of a `command`, held as its `files`."""

    command: str
    files: Mapping[str, bytes]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Everything in the JSON file, which includes the study's own options."""
        return json.loads(self.files[f"{self.command}.json"])

    @property
    def warnings(self) -> list[str]:
        return self.settings["warnings"]

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return self.settings | {"warnings": self.warnings}


class Saved(Stored):
    """The result of any command but `run`. Index it by label, as before it was saved."""

    def __getitem__(self, label: str) -> Any:
        return choose(self.results, label, "result")

    @property
    def cache_key(self) -> object:
        """The JSON changes whenever any of the numbers do."""
        return self.files[f"{self.command}.json"]

    @cached_property
    def results(self) -> dict[str, Any]:
        read = self._posterior if self.command in OF_POSTERIORS else self._scores
        return {label: read(label, entry) for label, entry in self.settings["results"].items()}

    @property
    def headline(self) -> str | None:
        return self.settings.get("headline", {}).get("method")

    @property
    def data_title(self) -> str:
        data, probes = self.settings["data"], self.settings.get("probes", [])
        names = [*([data["name"]] if data else []), *(in_words(name) for name in probes)]
        return self.settings.get("data_title") or " + ".join(names)

    @property
    def layers(self) -> dict[str, Layer]:
        found = {}
        for label in sorted(self.results, key=lambda label: label != self.headline):
            # Earlier formats name the model only at the start of its assumptions.
            model, is_named, _ = self[label].assumptions.partition(" with H0=")
            words = title(label, self[label].method, model if is_named else "")
            found[label] = Layer.of(self.settings.get("titles", {}).get(label, words), self[label])
        return found

    def records(self, suffix: str = "") -> list[dict[str, Any]]:
        """The rows of the command's CSV file, or of the one whose name has this suffix."""
        text = self.files.get(f"{self.command}{suffix}.csv", b"").decode()
        rows = csv.DictReader(io.StringIO(text, newline=""))
        return [{key: _value(key, text) for key, text in row.items()} for row in rows]

    @property
    def residuals(self) -> list[dict[str, Any]]:
        return self.records("-residuals")

    def _groups(self, suffix: str, *keys: str) -> dict[tuple[str, ...], dict[str, Array]]:
        """The numeric columns of a CSV file, for each set of rows that share these keys."""
        groups: dict[tuple[str, ...], list[dict[str, Any]]] = {}
        for row in self.records(suffix):
            groups.setdefault(tuple(map(row.pop, keys)), []).append(row)
        return {
            name: {key: np.array([row[key] for row in rows], float) for key in rows[0]}
            for name, rows in groups.items()
        }

    @cached_property
    def _bands(self) -> dict[tuple[str, ...], dict[str, Array]]:
        return self._groups("-bands", "method", "quantity")

    @cached_property
    def _points(self) -> list[Points]:
        groups = self._groups("-points", "data_set", "quantity")
        return [Points(name, what, **columns) for (name, what), columns in groups.items()]

    @cached_property
    def table(self) -> Table | None:
        """The chronometers' values and errors, without correlations, if the folder has them."""
        data = self.settings["data"]
        if parts := [points for points in self._points if points.quantity == "H"]:
            z, H, sigma = np.hstack([points[2:] for points in parts])
            added = np.hstack([np.full(len(p.z), p.data_set == ADDED) for p in parts])
            return Table(z, H, sigma, name=data["name"]).changed({"added": added})
        if rows := self.residuals:
            z, H, sigma = np.array([(row["z"], row["H"], row["sigma"]) for row in rows]).T
            return Table(z, H, sigma, name=data["name"])
        is_bundled = data and data["name"] in NAMES and load(data["name"]).digest == data["sha256"]
        return load(data["name"]) if is_bundled else None

    def _lines(self, name: str) -> list[str]:
        return self.files.get(name, b"").decode().splitlines()

    def _chain_root(self, label: str) -> str:
        """A chain names its label in a file of properties, except in the first format."""
        wanted = [f"label = {' '.join(label.split())}"]
        roots = (name.removesuffix(".properties.ini") for name in self.files)
        named = (root for root in roots if self._lines(f"{root}.properties.ini") == wanted)
        return min(named, key=len, default="chain-" + re.sub(r"[^\w-]", "-", label))

    def _posterior(self, label: str, entry: Mapping[str, Any]) -> SavedPosterior:
        root = self._chain_root(label)
        symbols = dict(line.partition(" ")[::2] for line in self._lines(f"{root}.paramnames"))
        rows = self._lines(f"{root}.txt")
        chain = np.loadtxt(rows, ndmin=2) if rows else np.empty((0, 2 + len(symbols)))
        columns = dict(zip(symbols, chain.T[2:], strict=True))
        names = [name for name in symbols if not name.endswith("*")]
        derived = {name[:-1]: x for name, x in columns.items() if name.endswith("*")}
        # The second format wrote 0 for a draw that has no transition or no age.
        derived |= {k: np.where(x, x, np.nan) for k, x in derived.items() if k in ("z_t", "age")}
        saved = {k: x for k, x in summaries(entry).items() if k != "H0_before"}
        ranges = map(str.split, self._lines(f"{root}.ranges"))
        stored = {
            quantity: Curve(x["z"], Band(*(x[k] for k in Band._fields)), x.get("best_fit", x["z"]))
            for (owner, quantity), x in self._bands.items()
            if owner == spreadsheet_safe(label)
        }
        return SavedPosterior(
            entry.get("fitted_by", label),
            self.settings["assumptions"][label],
            {name: saved.get(name) or Summary.of_samples(columns[name]) for name in names or saved},
            chain[:, 2 : 2 + len(names)],
            entry.get("diagnostics", {}),
            _no_curves,
            bounds={k: (_limit(low, -np.inf), _limit(high, np.inf)) for k, low, high in ranges},
            log_posterior=-chain[:, 1] if chain[:, 1].any() else None,
            **{key: entry.get(key, {}) for key in ("best_fit", "probe_chi2", "prior_chi2")},
            at_prior=tuple(filter(None, entry.get("at_prior", "").split(", "))),
            labels={name.rstrip("*"): symbol for name, symbol in symbols.items()},
            z_max=max((saved.z[-1] for saved in stored.values()), default=Posterior.z_max),
            stored=stored,
            summaries=summaries(entry.get("derived", {})),
            derived_draws=derived,
            table=self.table,
            points=[points for points in self._points if points.quantity != "H"],
        )

    def _scores(self, label: str, entry: Mapping[str, Any]) -> SavedScores:
        found: dict[str, Any] = {key: np.nan if x is None else x for key, x in entry.items()}
        for key, error in found.pop("errors", {}).items():
            found[key] = Measured(found[key], np.nan if error is None else error)
        if "percentiles" in found:
            found["percentiles"] = {float(k): x for k, x in entry["percentiles"].items()}
        if "shift" in found:
            found["shift"] = np.array(entry["shift"], float)
        values = np.array([row[spreadsheet_safe(label)] for row in self.records("-H0")], float)
        return SavedScores(**found, values=values[np.isfinite(values)])

    def summary(self) -> TextTable:
        if self.command not in OF_POSTERIORS:
            return TextTable.of_records(self.records())
        table = quantities.in_full(self.results)
        differences = quantities.side_by_side(self.settings["results"], changes)
        return replace(table, rows=[*table.rows, *differences.rows])

    def provenance(self) -> list[str]:
        record = self.settings
        data = [f"Data: {self.data_title}.", *(record["data"] or {}).get("notes", ())]
        models = [f"{label}: {text}." for label, text in record["assumptions"].items()]
        return [*data, *record.get("notes", ()), *models]


def summaries(entry: Mapping[str, Any]) -> dict[str, Summary]:
    """Those of a JSON object's values that summarise a quantity."""
    found = ((k, x) for k, x in entry.items() if isinstance(x, dict) and x.keys() == _SUMMARY)
    return {name: Summary(**numbers) for name, numbers in found}


def changes(entry: Mapping[str, Any]) -> dict[str, object]:
    """The cells that measure a model against the baseline of a comparison, if it has them."""
    delta = entry.get("delta") or {}
    cells = {text: cell(delta[key], "+z.2f") for key, text in _CHANGES.items() if key in delta}
    if "significance" in entry:
        cells["Significance [σ]"] = cell(entry["significance"], "z.1f") or "–"
    return dict(cells)


def _value(key: str, text: str) -> Any:
    """A cell of a CSV file as a number, if it is one. The first format wrote typeset signs."""
    if key in ("method", "data_set"):
        return text
    try:
        number = float(text.replace("−", "-")) if text else None
    except ValueError:
        return text
    return int(text) if text.isdecimal() else number


def _limit(text: str, otherwise: float) -> float:
    return otherwise if text == "N" else float(text)


def _no_curves(z: Array) -> NoReturn:
    raise InputError(
        "a saved result holds bands, but not the function behind them; use its band method, or "
        "fit again"
    )
