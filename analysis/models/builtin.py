"""The models that have names, and finding one in a user's file."""

from __future__ import annotations

import math
import runpy
import sys
from pathlib import Path

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError, choose
from analysis.models.model import Model
from analysis.models.priors import Uniform


def flat_lcdm(z: Array, Om0: Array) -> Array:
    return np.sqrt(1 + Om0 * ((1 + z) ** 3 - 1))


def curved_lcdm(z: Array, Om0: Array, Ode0: Array) -> Array:
    return np.sqrt(Om0 * (1 + z) ** 3 + curvature(Om0, Ode0) * (1 + z) ** 2 + Ode0)


def curvature(Om0: Array, Ode0: Array) -> Array:
    return 1 - Om0 - Ode0


def flat_cpl(z: Array, Om0: Array, w0: Array | float, wa: Array | float = 0.0) -> Array:
    """Dark energy with w(z) = w0 + wa z / (1 + z); wa = 0 is wCDM."""
    dark_energy = np.exp(3 * (1 + w0 + wa) * np.log1p(z) - 3 * wa * (z / (1 + z)))
    return np.sqrt(Om0 * (1 + z) ** 3 + (1 - Om0) * dark_energy)


_MATTER = {"Om0": Uniform(0, 1)}
FLAT_LCDM = Model("flat-lcdm", flat_lcdm, _MATTER, holds_to=math.inf)
LCDM = Model(
    "lcdm", curved_lcdm, {**_MATTER, "Ode0": Uniform(0, 1)}, curvature=curvature, holds_to=math.inf
)
WCDM = Model("wcdm", flat_cpl, {**_MATTER, "w0": Uniform(-3, 0)}, holds_to=math.inf)
CPL = Model("cpl", flat_cpl, {**WCDM.priors, "wa": Uniform(-3, 3)}, holds_to=math.inf)
MODELS = {model.name: model for model in (FLAT_LCDM, LCDM, WCDM, CPL)}


def find_model(given: str | Model) -> Model:
    """A built-in model by name, or with `FILE.py:NAME` the `Model` called NAME in that file."""
    if isinstance(given, Model):
        return given
    if given.endswith(".py"):
        raise InputError(f"name the model in the file too, as in {given}:my_model")
    file, _, name = given.rpartition(":")
    if not file:
        return choose(MODELS, given, "model")
    path = Path(file).expanduser()
    sys.path.append(str(path.resolve().parent))  # a script may import its neighbours
    try:
        found = runpy.run_path(str(path))
    except Exception as error:
        raise InputError(f"{file}: {type(error).__name__}: {error}") from error
    models = {key: value for key, value in found.items() if isinstance(value, Model)}
    if not models:
        raise InputError(
            f'{file} defines no model; add a line like {name} = h0.Model("mine", E, priors)'
        )
    return choose(models, name, f"h0.Model in {file}")
