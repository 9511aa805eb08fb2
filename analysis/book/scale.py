"""The ways to set the scale of the expansion history, and the probes' published results."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from analysis.estimators.exact.estimator import Exact
from analysis.models.builtin import find_model
from analysis.posterior import Measured, Posterior, Summary
from analysis.report.answer import fit
from analysis.report.figures import style
from analysis.report.figures.posteriors import draw_contours
from analysis.report.figures.style import Picture, canvas, styled
from analysis.support.text import Number, TextTable, cell
from analysis.tables.published import published

# The chronometers' fit keeps the pink that it has in other chapters. The rest are no method's.
_COLOURS = (style.COLOURS["exact"], "#999933", "#222222", "#8C510A")
_UNBOUNDED = (-np.inf, np.inf)
_NAMES = {"H0": "H₀", "Om0": "Ωm", "hrd": "h r_d", "w0": "w₀", "wa": "wₐ", "delta_chi2": "Δχ²"}


@styled
def calibrations(shape: Posterior, fits: Mapping[str, Mapping[str, Posterior]]) -> Picture:
    """H0 and r_d under each calibration, on the band that the uncalibrated `shape` allows.

    `fits` holds, for each calibration, a posterior for each model. The upper panel shows the first
    model, and the lower panel shows H0 in all of them.
    """
    figure = canvas(4.1)
    plane, intervals = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    for row, (name, models) in enumerate(fits.items()):
        colour, first = _COLOURS[row % len(_COLOURS)], next(iter(models.values()))
        draws, line = {**first.draws, **first.computed}, {"color": colour, "ls": "-"}
        draw_contours(plane, draws["H0"], draws["rd"], line, (_UNBOUNDED, _UNBOUNDED))
        plane.plot([], [], label=name, **line)
        for index, posterior in enumerate(models.values()):
            H0, y = posterior.H0, row + 0.3 * (index - (len(models) - 1) / 2)
            intervals.hlines([y, y], [H0.q025, H0.q16], [H0.q975, H0.q84], colour, lw=[0.8, 2.2])
            intervals.plot(H0.median, y, "o", ms=4, color=colour, mfc="white" if index else colour)
    for index, model in enumerate(models):
        face = "white" if index else style.GREY
        intervals.plot([], [], "o", ms=4, color=style.GREY, mfc=face, label=model)
    shown = [posterior.H0 for models in fits.values() for posterior in models.values()]
    H0_axis = np.linspace(min(H0.q025 for H0 in shown) - 1, max(H0.q975 for H0 in shown) + 2)
    hrd = shape.derived["hrd"]
    lower, upper = 100 * hrd.q025 / H0_axis, 100 * hrd.q975 / H0_axis
    band = plane.fill_between(H0_axis, lower, upper, color=style.PALE, label="No calibration")
    band.set_zorder(-np.inf)  # behind the contours
    plane.set(ylabel="$r_d$ [Mpc]", ylim=(lower.min(), upper.max()), xlim=H0_axis[[0, -1]])
    plane.legend(loc="upper right")
    intervals.set_yticks(range(len(fits)), fits)
    intervals.set(xlabel=style.H0_AXIS, ylim=(len(fits) - 0.5, -0.5))
    intervals.legend(loc="lower left")
    return figure


def beside_published_fits() -> TextTable:
    """Each result that a collaboration published for a bundled probe, beside our fit of it."""

    def fitted(probes: str, model: str) -> Posterior:
        return fit(None, Exact(find_model(model)), probes=probes)["exact"]

    rows: list[list[object]] = []
    for entry in published()["fits"]:
        probes, model = entry["probes"], entry["model"]
        posterior = fitted(probes, model)
        for name, (value, *errors) in entry["values"].items():
            if name == "delta_chi2":
                baseline = fitted(probes, "flat-lcdm").diagnostics["chi2"]
                ours = cell(posterior.diagnostics["chi2"] - baseline, ".1f")
                theirs = Number(value, (), ".1f")
            else:
                summary = posterior.parameters.get(name) or Summary.of_samples(
                    posterior.computed[name]
                )
                theirs = Number(value, tuple(errors), f".{_decimals(value, *errors)}f")
                ours = cell(Measured(summary.mean, summary.sd), theirs.spec)
            label = probes.replace(",", ", ")
            rows.append([label, model, _NAMES[name], theirs, ours, entry["source"]])
    return TextTable(["Probes", "Model", "Quantity", "Published", "Ours", "arXiv"], rows)


def _decimals(*values: float) -> int:
    """The decimal places with which these values were published."""
    return max(len(str(value).partition(".")[2]) for value in values)
