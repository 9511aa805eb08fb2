"""BAO distances and the Hubble diagram, with their residuals about the first layer's best fit."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.interpolate import CubicSpline

from analysis.arrays import Array
from analysis.posterior import Posterior
from analysis.report.figures import style
from analysis.report.figures.style import Looks, Picture, canvas, plain, styled
from analysis.report.layers import Layer, Points, curve, in_words

# Each quantity's symbol, and the power of z by which it is divided to fit on one panel.
_BAO = {
    "DM/rd": (r"D_\mathrm{M}", 0.5),
    "DV/rd": (r"D_\mathrm{V}", 0.5),
    "DH/rd": (r"z D_\mathrm{H}", -0.5),
    "F_AP": (r"F_\mathrm{AP}", None),
}
_MARGIN = 1.25  # The curves go this factor in z beyond the points.


def _best_fit(posterior: Posterior, quantity: str, z: Array) -> Array:
    """On the saved grid, a spline in ln z is within 1e-6 of the curve."""
    found = curve(posterior, quantity)
    return CubicSpline(np.log(found.z), found.best)(np.log(z))


def _draw(
    panels: tuple[Axes, Axes],
    shown: Sequence[Layer],
    looks: Looks,
    quantity: str,
    power: float | None,
) -> None:
    """One quantity over z to this `power`, and its residuals: in percent, or else in magnitudes."""
    upper, lower = panels
    sets, first = shown[0].points, shown[0].posterior
    every = np.concatenate([points.z for points in sets])
    reach = min(curve(layer.posterior, quantity).z[-1] for layer in shown)
    z = np.geomspace(every.min() / _MARGIN, min(every.max() * _MARGIN, reach), 60)

    def residual(values: Array, z: Array) -> Array:
        best = _best_fit(first, quantity, z)
        return 100 * (values / best - 1) if quantity in _BAO else values - best

    for layer in shown:
        found, look = curve(layer.posterior, quantity), looks[layer.title]
        curves = [found.band.q16, found.best, found.band.q84]
        low, best, high = CubicSpline(np.log(found.z), curves, axis=1)(np.log(z))
        line = {"color": look["color"], "ls": look["ls"], "lw": 0.9, "label": plain(layer.title)}
        lower.fill_between(z, residual(low, z), residual(high, z), fc=look["color"], alpha=0.16)
        lower.plot(z, residual(best, z), **line)
        if power is not None:
            upper.plot(z, best / z**power, **line)
    if quantity in _BAO and power is not None:
        end = z[-1], best[-1] / z[-1] ** power
        upper.annotate(f"${_BAO[quantity][0]}$", end, (5, -2), textcoords="offset points", size=8)
    markers = dict(zip(dict.fromkeys(p.data_set for p in sets), cycle("os^vD"), strict=False))
    for name, _, at, value, error in (p for p in sets if p.quantity == quantity):
        mark: dict[str, Any] = {"fmt": markers[name], "color": style.INK, "ms": 2.5, "lw": 0.6}
        middle, label = residual(value, at), plain(in_words(name))
        lower.errorbar(at, middle, residual(value + error, at) - middle, label=label, **mark)
        if power is not None:
            upper.errorbar(at, value / at**power, error / at**power, **mark)


@styled
def bao(shown: Sequence[Layer], looks: Looks) -> Picture:
    """The distances on one panel, as DESI draws them, and a panel of residuals for each."""
    names = [name for name in _BAO if any(p.quantity == name for p in shown[0].points)]
    figure = canvas(2.4 + 0.7 * len(names))
    upper, *lowers = figure.subplots(
        1 + len(names), sharex=True, height_ratios=[2.4] + [1] * len(names)
    )
    for name, lower in zip(names, lowers, strict=True):
        symbol, power = _BAO[name]
        _draw((upper, lower), shown, looks, name, power)
        lower.set(ylabel=rf"$\Delta {symbol.removeprefix('z ')}$ [%]")
    upper.margins(x=0.11)
    upper.set(ylabel=r"Distance / ($r_\mathrm{d}\sqrt{z}$)")
    lowers[-1].set(xlabel=style.Z_AXIS)
    figure.align_ylabels()
    style.legend_above(figure, *lowers)
    return figure


@styled
def hubble_diagram(shown: Sequence[Layer], looks: Looks) -> Picture:
    """A sample's magnitudes or distance moduli. Errors that bins share are in each error bar."""
    upper, lower = (figure := canvas(3.3)).subplots(2, sharex=True, height_ratios=[3, 2])
    points: Points = shown[0].points[0]
    _draw((upper, lower), shown, looks, points.quantity, 0)
    upper.set(ylabel="Magnitude $m$" if points.quantity == "m" else r"Distance modulus $\mu$")
    lower.set(xlabel=style.Z_AXIS, ylabel="Residual [mag]")
    style.log_scale(lower, "x")
    figure.align_ylabels()
    style.legend_above(figure, lower)
    return figure
