"""The error on H0 from a future survey, by fitting its points without their noise."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import cast

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError, choose
from analysis.estimators.exact.estimator import Exact
from analysis.estimators.lineup import methods
from analysis.likelihood.releases import Probes
from analysis.models.background import Background
from analysis.models.model import Model
from analysis.models.priors import PriorLike
from analysis.posterior import Posterior
from analysis.studies.comparison import fit_cases
from analysis.studies.judgement import fit_model
from analysis.studies.result import Result
from analysis.studies.study_setup import Setup
from analysis.tables.loading import load
from analysis.tables.systematics import with_systematics
from analysis.tables.table import MIN_ROWS, Table

# A larger number of points is averaged in this many bins, which changes the error by under 0.1%.
BINS = 100
WITH, WITHOUT = "with systematics", "statistical only"


class Forecast(Result[Posterior]):
    """The result of `forecast`: the posteriors `with systematics` and `statistical only`."""

    @property
    def error(self) -> float:
        """The expected error of H0, with the systematics unless there are none."""
        return self.results.get(WITH, self[WITHOUT]).H0.error


def forecast(
    count: int,
    precision: float,
    *,
    z_range: tuple[float, float] = (0.07, 2.0),
    systematics: str | float = "moresco2020",
    table: Table | None = None,
    probes: Probes = (),
    model: str | Model = "flat-lcdm",
    priors: Mapping[str, PriorLike] | None = None,
    seed: int = 0,
) -> Forecast:
    """The errors that a survey would give, if the model's best fit to today's data is true.

    Args:
        count: The number of new points.
        precision: Each point's statistical error as a fraction of H, such as 0.05.
        z_range: The redshifts between which they are spread evenly.
        systematics: `moresco2020`; a fraction, for one error of calibration that all rows share;
            or `none`. They apply to the new rows, and to those of `table`. If that has
            `moresco2020` in some rows only, those keep them.
        table: Measurements to fit with the new points. Without it these stand alone, and the
            true curve is fitted to `cc-latest`.
        probes: As for `fit`.
        model: As for `methods`.
        priors: As for `methods`.
        seed: Fixes the chains, for a model that `exact` declines.
    """
    if not (count >= (MIN_ROWS if table is None else 1) and count % 1 == 0 and 0 < precision < 1):
        raise InputError(
            f"a forecast takes a whole number of points, {MIN_ROWS} or more if they stand alone, "
            f"and a precision below 1, such as 0.05 for 5%; not {count} and {precision}"
        )
    if not 0 <= z_range[0] <= z_range[1] < np.inf:
        raise InputError(f"z_range must run from a low to a high redshift, not {z_range}")
    lineup = methods("exact", model=model, priors=priors)
    today = Setup.of(load("cc-latest") if table is None else table, lineup, probes, seed).likelihood
    cosmology = cast(Exact, lineup.estimators["exact"]).model
    if "error_scale" in today.priors:
        raise InputError("a forecast has no scatter from which to fit error_scale; give it a value")
    truth = cast(Background, fit_model(cosmology, today, seed)[1].best_background)

    def curve(z: Array) -> Array:
        return truth.H(z)[0]

    bins = min(int(count), BINS)
    z = np.linspace(*z_range, 2 * bins + 1)[1::2]
    rows = z, curve(z), precision * curve(z) * np.sqrt(bins / count)
    surveys = _surveys(table, rows, systematics, curve)
    cases = {label: (cosmology, today.with_table(t)) for label, t in surveys.items()}
    settings = {"count": int(count), "precision": precision, "z_range": z_range}
    settings |= {"systematics": systematics, "true_H0": truth["H0"].item(), "seed": seed}
    return Forecast.of(fit_cases(cases, seed), settings=settings)


def _surveys(
    table: Table | None,
    rows: tuple[Array, Array, Array],
    systematics: str | float,
    curve: Callable[[Array], Array],
) -> dict[str, Table]:
    """The new `rows` after those of `table`, with the systematics and without."""
    if table is None:
        plain = Table(*rows, name="forecast")
    else:
        earlier = table.without_systematics()
        plain = earlier.add(*rows).changed({"notes": earlier.notes})  # which would list every row
    if isinstance(systematics, str):
        if not choose({"moresco2020": True, "none": False}, systematics, "systematics"):
            return {WITHOUT: plain}
        affected = plain.z >= 0
        if table is not None and table.systematics:
            affected[: len(table)] = table.systematics.rows
        return {WITH: with_systematics(plain, affected), WITHOUT: plain}
    if not 0 < systematics < 1:
        raise InputError(f"a shared error is a fraction between 0 and 1, not {systematics}")
    shared = systematics * curve(plain.z)
    survey = plain.with_covariance(plain.covariance + np.outer(shared, shared))
    note = f"All rows share an error of {systematics:.1%}."
    return {WITH: survey.with_note(note), WITHOUT: plain}
