"""Measurements and reconstructions against redshift."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from analysis.arrays import Array
from analysis.posterior import Band, Posterior
from analysis.report.figures import style
from analysis.report.figures.style import Picture, canvas, styled
from analysis.tables.table import Table


def draw_points(
    axes: Axes, table: Table, label: str | None = None, colour: str = style.INK, marker: str = "o"
) -> None:
    faint = min(0.55, 30 / len(table))
    axes.vlines(table.z, table.H - table.sigma, table.H + table.sigma, colour, lw=0.8, alpha=faint)
    axes.plot(
        table.z, table.H, marker, color=colour, ms=3.5, label=label, alpha=2 * min(faint, 0.5)
    )
    axes.set(xlabel=style.Z_AXIS, ylabel=style.H_AXIS)


def draw_band(
    axes: Axes, z: Array, band: Band, colour: str, label: str | None = None, *, outer: bool = True
) -> None:
    if outer:
        axes.fill_between(z, band.q025, band.q975, color=colour, alpha=0.12, lw=0)
    axes.fill_between(z, band.q16, band.q84, color=colour, alpha=0.25, lw=0)
    axes.plot(z, band.median, color=colour, label=label)


def redshifts(table: Table) -> Array:
    return np.linspace(0, 1.02 * table.z.max(), 80)


@styled
def measurements(table: Table, by: str | None = None) -> Picture:
    """The table, with one marker for each value of the column `by`."""
    axes = (figure := canvas()).subplots()
    if by is None:
        draw_points(axes, table)
        return figure
    axes.vlines(table.z, table.H - table.sigma, table.H + table.sigma, style.GREY, lw=0.8)
    names = np.array(table.columns[by])
    for name, marker in zip(dict.fromkeys(names), cycle("os^vDP*Xph<>"), strict=False):
        rows, face = names == name, "white" if marker in "svPp" else style.INK
        axes.plot(table.z[rows], table.H[rows], marker, mec=style.INK, mfc=face, ms=5.5, label=name)
    axes.set(xlabel=style.Z_AXIS, ylabel=style.H_AXIS)
    axes.legend(loc="upper left", ncols=2)
    return figure


@styled
def bands(table: Table, posteriors: Mapping[str, Posterior]) -> Picture:
    """H(z) over the data. One posterior gets 68% and 95% bands, several only 68%."""
    axes, z = (figure := canvas()).subplots(), redshifts(table)
    for label, posterior in posteriors.items():
        colour = style.colour_of(posterior.method)
        draw_band(axes, z, posterior.reconstruct(z).H, colour, label, outer=len(posteriors) == 1)
    draw_points(axes, table, "Data")
    axes.legend(loc="upper left")
    return figure


@styled
def derivatives(table: Table, posteriors: Mapping[str, Posterior]) -> Picture:
    """The 68% bands of H′(z) and of the deceleration parameter q(z)."""
    (left, right), z = (figure := canvas(3.2)).subplots(1, 2), redshifts(table)
    for label, posterior in posteriors.items():
        curves, colour = posterior.reconstruct(z), style.colour_of(posterior.method)
        draw_band(left, z, curves.slope, colour, label, outer=False)
        draw_band(right, z, curves.q, colour, outer=False)
    right.axhline(0, color=style.GREY, lw=0.8)
    left.set(xlabel=style.Z_AXIS, ylabel="H′(z) [km/s/Mpc]")
    right.set(xlabel=style.Z_AXIS, ylabel="Deceleration q(z)")
    style.shared_legend(figure, left, 5)
    return figure
