"""Posteriors as the chain files that GetDist reads."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Mapping

import numpy as np

from analysis.arrays import Array
from analysis.posterior import Posterior
from analysis.support.latex import symbol_of

_LONGEST_LABEL = 50  # At four bytes a character, a file's name then stays within 255 bytes.
_MOST = 0.5  # A derived quantity is left out unless more than this share of the draws has it.


def file_stems(labels: Iterable[str], *, tidy: bool = True) -> dict[str, str]:
    """A different name for each label, which is safe on any disk.

    Unless it is `tidy`, it has a hyphen for every other character, as chains have always had.
    """
    stems: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        # GetDist would take root_1 for a second chain of root, and some disks ignore case.
        stem = wanted = re.sub(r"[^\w-]|_(?=\d+$)", "-", label[:_LONGEST_LABEL])
        if tidy:
            stem = wanted = "-".join(filter(None, stem.split("-"))) or "unnamed"
        copies = 1
        while stem.casefold() in map(str.casefold, stems.values()):
            stem = f"{wanted}-{(copies := copies + 1)}"
        stems[label] = stem
    return stems


def chain_prefix(command: str) -> str:
    return "chain-" if command == "fit" else f"{command}-chain-"


def chain_files(posteriors: Mapping[str, Posterior], command: str) -> dict[str, str]:
    """The names and texts of the files, with a root of its own for each label."""
    files: dict[str, str] = {}
    for label, stem in file_stems(posteriors, tidy=False).items():
        posterior, root = posteriors[label], chain_prefix(command) + stem
        columns = dict(zip(posterior.parameters, posterior.samples.T, strict=True))
        derived = {f"{k}*": x for k, x in posterior.derived_samples.items() if k not in columns}
        # GetDist has no missing values, and any number in their place would spoil its summary. A
        # quantity that some draws lack therefore gets a chain of its own, of those that have it.
        columns |= {name: x for name, x in derived.items() if np.isfinite(x).all()}
        files |= _chain(root, label, posterior, columns)
        for name, values in derived.items():
            if _MOST < np.isfinite(values).mean() < 1:
                own_root = f"{root}-with-{name.removesuffix('*')}"
                files |= _chain(own_root, label, posterior, columns | {name: values})
    return files


def _chain(
    root: str, label: str, posterior: Posterior, columns: Mapping[str, Array]
) -> dict[str, str]:
    """The weight, -ln posterior and the `columns`, of which the derived ones are starred."""
    ones = np.ones(len(posterior.samples))
    # GetDist reads a column of zeros as "not recorded", which a user's own estimator may be.
    cost = 0 * ones if posterior.log_posterior is None else -posterior.log_posterior
    draws = np.column_stack([ones, cost, *columns.values()])
    np.savetxt(rows := io.StringIO(), draws[np.isfinite(draws[:, 2:]).all(axis=1)], "%.10g")
    symbols = {key: symbol_of(key.rstrip("*"), posterior.labels.get(key)) for key in columns}
    bounds = {k: [x if np.isfinite(x) else "N" for x in b] for k, b in posterior.bounds.items()}
    return {
        f"{root}.txt": rows.getvalue(),
        f"{root}.paramnames": "".join(f"{name} {symbol}\n" for name, symbol in symbols.items()),
        f"{root}.ranges": "".join(f"{name} {low} {high}\n" for name, (low, high) in bounds.items()),
        f"{root}.properties.ini": f"label = {' '.join(label.split())}\n",
    }
