"""The chronometers and the bands of curves, against redshift."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from analysis.arrays import Array
from analysis.models.derived import LABELS
from analysis.posterior import Posterior
from analysis.report.figures import style
from analysis.report.figures.style import Looks, Picture, canvas, plain, styled
from analysis.report.layers import STEPS, curve
from analysis.studies.goodness import Goodness
from analysis.tables.table import Table

BANDS_HEIGHT, RESIDUALS_HEIGHT = 2.6, 2.2  # inches
_CROWD = 30  # With more points than this, each is drawn fainter.
_AXES = {name: f"${symbol}$" for name, symbol in LABELS.items()} | {
    "H": style.H_AXIS,
    "slope": f"${LABELS['slope']}$ {style.UNIT}",
    "D_M": r"$D_\mathrm{M}$ [Mpc]",
    "D_H": r"$D_\mathrm{H}$ [Mpc]",
    "mu": r"$\mu$ [mag]",
}


def redshifts(table: Table) -> Array:
    return np.linspace(0, table.z.max(), STEPS)


def draw_points(
    axes: Axes, table: Table, label: str | None = None, colour: str = style.INK, marker: str = "o"
) -> None:
    """With error bars. Rows that were added to the table stand out."""
    z, H, sigma = np.array([table.z, table.H, table.sigma])[:, ~table.added]
    faint = np.clip(_CROWD / len(table), 0.06, 0.5)
    axes.vlines(z, H - sigma, H + sigma, colour, lw=0.6, alpha=faint)
    axes.plot(z, H, marker, color=colour, ms=2.5, mew=0, label=label, alpha=2 * faint)
    if table.added.any():
        z, H, sigma = np.array([table.z, table.H, table.sigma])[:, table.added]
        look: dict[str, Any] = {"color": style.INK, "mfc": style.MOCK, "lw": 0.6, "mew": 0.4}
        axes.errorbar(z, H, sigma, fmt="*", ms=3 + 6 / len(z) ** 0.5, label="Added", **look)
    axes.set(xlabel=style.Z_AXIS, ylabel=style.H_AXIS)


@styled
def measurements(table: Table, by: str | None = None) -> Picture:
    """The table, with one marker for each value of the column `by`."""
    if by is None:
        return style.single_panel(2.5, draw_points, table)
    names = np.array(table.columns[by])
    groups = list(dict.fromkeys(names.tolist()))
    axes = (figure := canvas(2.4 + 0.07 * len(groups))).subplots()
    axes.vlines(table.z, table.H - table.sigma, table.H + table.sigma, style.GREY, lw=0.6)
    for name, marker in zip(groups, cycle("os^vDP*Xph<>"), strict=False):
        z, H = table.z[names == name], table.H[names == name]
        face = "white" if marker in "svPp" else style.INK
        axes.plot(z, H, marker, mec=style.INK, mfc=face, ms=4, label=plain(name))
    axes.set(xlabel=style.Z_AXIS, ylabel=style.H_AXIS)
    style.legend_above(figure, axes)
    return figure


def draw_bands(
    axes: Axes,
    table: Table | None,
    posteriors: Mapping[str, Posterior],
    quantity: str = "H",
    looks: Looks | None = None,
) -> None:
    """H(z) over the data, or another curve. One posterior gets 68% and 95% bands, several 68%."""
    for label, look in style.line_looks(posteriors, looks).items():
        (z, band, _), colour = curve(posteriors[label], quantity), look["color"]
        if len(posteriors) == 1:
            axes.fill_between(z, band.q025, band.q975, color=colour, alpha=0.12, lw=0)
        axes.fill_between(z, band.q16, band.q84, color=colour, alpha=0.22, lw=0)
        axes.plot(z, band.median, ls=look["ls"], color=colour, label=plain(label))
    if quantity == "H" and table is not None:
        draw_points(axes, table, "Chronometers")
    if quantity == "q" or quantity.startswith("w"):  # The line marks no acceleration, or Λ.
        axes.axhline(level := 0 if quantity == "q" else -1, color=style.GREY, lw=0.6)
        axes.update_datalim([(0, level - 0.1), (0, level + 0.1)])  # Never magnify rounding errors.
        axes.autoscale_view()
    axes.set(xlabel=style.Z_AXIS, ylabel=_AXES[quantity])


bands = partial(style.single_panel, BANDS_HEIGHT, draw_bands)


@styled
def distances(posteriors: Mapping[str, Posterior], looks: Looks) -> Picture:
    """The bands of D_M, D_H and μ, one above the other."""
    panels = (figure := canvas(4.4)).subplots(3, sharex=True)
    for axes, quantity in zip(panels, ("D_M", "D_H", "mu"), strict=True):
        draw_bands(axes, None, posteriors, quantity, looks)
        axes.label_outer()
    figure.align_ylabels()
    style.legend_above(figure, panels[0])
    return figure


def draw_residuals(axes: Axes, rows: Sequence[Mapping[str, Any]]) -> None:
    """From the records of a `Goodness`. Outlying rows are ringed, and marked with their numbers."""
    z, residual, sigma = np.array([(row["z"], row["residual"], row["sigma"]) for row in rows]).T
    axes.axhline(0, color=style.GREY, lw=0.6)
    draw_points(axes, Table(z, 1 + 0 * z, sigma).with_values(residual), "Chronometers")
    for row in (row for row in rows if str(row["outlying"]) == "True"):
        point = row["z"], row["residual"]
        axes.plot(*point, "o", ms=8, mfc="none", mec=style.ALARM, mew=1, label="Outlying")
        axes.annotate(str(row["row"]), point, (6, -2), textcoords="offset points", size=8)
    axes.set(ylabel=f"Measured − fitted $H$\n{style.UNIT}")


def residuals(goodness: Goodness) -> Picture:
    """Each row about the fitted curve."""
    return style.single_panel(RESIDUALS_HEIGHT, draw_residuals, goodness.records())
