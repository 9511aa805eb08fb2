"""Mock tables, and what the methods recover from them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import numpy as np

from analysis.arrays import Array
from analysis.posterior import Posterior
from analysis.report.figures import style
from analysis.report.figures.curves import draw_points, redshifts
from analysis.report.figures.style import Picture, canvas, styled
from analysis.studies.accuracy import Accuracy
from analysis.studies.mocks import Envelope
from analysis.tables.table import Table


@styled
def envelope(table: Table, mock: Table | None = None) -> Picture:
    """The table's errors, the lines that enclose them and, if given, a mock's errors."""
    axes, z = (figure := canvas(3.4)).subplots(), redshifts(table)
    lines = Envelope.of(table)
    for rows, face, label in (
        (~lines.outliers, style.INK, "Data"),
        (lines.outliers, "white", "Outlier"),
    ):
        axes.plot(table.z[rows], table.sigma[rows], "o", color=style.INK, mfc=face, label=label)
    middle = (lines.lower + lines.upper) / 2
    for line, dashes, label in (
        (lines.upper, "-.", "σ⁺"),
        (middle, "-", "σ₀"),
        (lines.lower, "--", "σ⁻"),
    ):
        axes.plot(z, line(z), dashes, color=style.GREY, label=label)
    if mock is not None:
        axes.plot(mock.z, mock.sigma, "^", color=style.MOCK, ms=6, label="Mock")
    axes.set(xlabel=style.Z_AXIS, ylabel="Error of H [km/s/Mpc]", ylim=(0, None))
    style.shared_legend(figure, axes, 6)
    return figure


@styled
def pointwise(posterior: Posterior, z: Array) -> Picture:
    """A reconstruction's median and 68% interval at the redshifts of a mock."""
    axes, fine = (figure := canvas(3.4)).subplots(), np.linspace(0, z.max(), 80)
    band, colour = posterior.reconstruct(z).H, style.colour_of(posterior.method)
    axes.plot(fine, posterior.reconstruct(fine).H.median, "--", color=colour, label="GP mean")
    draw_points(axes, Table(z, band.median, (band.q84 - band.q16) / 2), "At a mock's redshifts")
    axes.legend(loc="upper left")
    return figure


@styled
def first_mock(study: Accuracy) -> Picture:
    """The first mock beside the data, with the truth and, in the paper's recipe, its scatter."""
    axes, z = (figure := canvas()).subplots(), redshifts(study.table)
    if study.truth.scattered and study.settings["recipe"] != "realistic":
        draws = study.truth.scattered(np.tile(z, (4000, 1)), np.random.default_rng(0))
        axes.fill_between(z, *np.quantile(draws, [0.16, 0.84], axis=0), color="#DDDDDD", lw=0)
    axes.plot(z, study.truth.curve(z), "--", color=style.GREY, label="Truth")
    draw_points(axes, study.table, "Data")
    draw_points(axes, study.mocks.table(0), "Mock", style.MOCK, "^")
    axes.legend(loc="upper left")
    return figure


@styled
def recoveries(study: Accuracy, shown: int = 200) -> Picture:
    """H0 mock by mock, and the histogram of all mocks."""
    left, right = (figure := canvas(3.6)).subplots(1, 2, sharey=True, width_ratios=[4, 1])
    edges = np.histogram_bin_edges([found.values for found in study.results.values()], 24)
    for label, found in study.results.items():
        mark, values = style.mark_of(style.method_of(study, label)), found.values[:shown]
        left.plot(np.arange(1, len(values) + 1), values, ls="", alpha=0.8, label=label, **mark)
        counts = np.histogram(found.values, edges)[0]
        right.stairs(counts, edges, orientation="horizontal", color=mark["color"])
    for axes in (left, right):
        axes.axhline(study.truth.H0, color=style.INK, lw=1, label="Truth")
    left.set(xlabel="Mock", ylabel=style.H0_AXIS)
    right.set(xlabel="Mocks")
    style.shared_legend(figure, left, 6)
    return figure


@styled
def coverage(studies: Mapping[str, Accuracy], percent: Literal[68, 95] = 68) -> Picture:
    """A panel for each study: how often each method's interval held the truth."""
    labels = list(next(iter(studies.values())).results)
    figure = canvas(1.1 + 0.25 * len(labels))
    panels = figure.subplots(1, len(studies), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (title, study) in zip(panels, studies.items(), strict=True):
        axes.axvline(percent, color=style.GREY, lw=1)
        for row, label in enumerate(labels):
            value, error = study[label].coverage(percent)
            mark = style.mark_of(style.method_of(study, label))
            axes.errorbar(100 * value, row, xerr=100 * error, **mark)
        axes.set(title=title)
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].invert_yaxis()
    figure.supxlabel(f"Mocks whose {percent}% interval holds the truth [%]", fontsize=10)
    return figure


@styled
def forecast(counts: Array, errors: Mapping[str, Array], goals: Mapping[str, float]) -> Picture:
    """The error of H0 against the size of a survey, with horizontal `goals`."""
    axes = (figure := canvas()).subplots()
    for (label, error), dashes in zip(errors.items(), ["-", "--", "-.", ":"], strict=False):
        axes.plot(counts, error, dashes, color=style.COLOURS["exact"], label=label)
    for label, goal in goals.items():
        axes.axhline(goal, color=style.GREY, lw=0.8)
        axes.annotate(label, (counts[-1], goal), (0, -11), textcoords="offset points", ha="right")
    style.log_scale(axes, "xy")
    axes.set(xlabel="Number of points", ylabel="Error of H₀ [km/s/Mpc]")
    axes.legend(loc="lower left")
    return figure
