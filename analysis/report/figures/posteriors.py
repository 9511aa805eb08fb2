"""Posteriors of H0 and of the other parameters."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from itertools import combinations, combinations_with_replacement

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.mathtext import MathTextParser
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D
from scipy.ndimage import gaussian_filter

from analysis.arrays import Array
from analysis.posterior import Posterior
from analysis.report.figures import style
from analysis.report.figures.style import Looks, Picture, plain, styled
from analysis.support.latex import symbol_of
from analysis.tables.published import published

Bounds = tuple[float, float]

_SHOWN = (0.0005, 0.9995)  # The quantiles between which a density is drawn.
_FREE = (-np.inf, np.inf)
_UNITS = {"H0": style.UNIT, "rd": "[Mpc]", "hrd": "[Mpc]", "age": "[Gyr]"}
_LABEL_INCHES = 1.5  # A panel narrower than this has its unit on a second line.
# The margin leaves room for the ticks and one line of a label. The gap parts the panels.
_MARGIN_INCHES, _LINE_INCHES, _GAP_INCHES = 0.66, 0.12, 0.05
# A density is smoothed over this many bins, which is a fifth of its σ and widens it by 2%.
_BINS_PER_SIGMA, _SMOOTHING, _MOST_BINS = 9, 1.8, 160
_CONTOUR_SMOOTHING = 3.0  # A contour can take more, since its level is corrected for it.
_THIN = 0.5  # Past this correlation, smoothing along the axes would round a thin contour off.


def draw_anchors(axes: Axes) -> None:
    """Vertical bands for the H0 of Planck and of SH0ES."""
    anchors = published()["anchors"].items()
    for (name, (value, error)), hatch in zip(anchors, ("", "////"), strict=True):
        face = "#F2F2F2" if hatch else "#D4D4D4"
        axes.axvspan(
            value - error, value + error, hatch=hatch, fc=face, ec="#BBB", lw=0, label=name
        )


def draw_intervals(
    axes: Axes,
    posteriors: Mapping[str, Posterior],
    by_method: bool = False,
    looks: Looks | None = None,
) -> None:
    """68% and 95% intervals of H0 beside Planck and SH0ES, coloured by result or by method."""
    draw_anchors(axes)
    colouring = {label: p.method if by_method else label for label, p in posteriors.items()}
    looks = looks or style.looks({colouring[label]: p.method for label, p in posteriors.items()})
    for row, (label, posterior) in enumerate(posteriors.items()):
        H0, colour = posterior.H0, looks[colouring[label]]["color"]
        axes.hlines([row, row], [H0.q025, H0.q16], [H0.q975, H0.q84], colour, lw=[0.8, 2.6])
        axes.plot(H0.median, row, "o", color=colour, ms=5, mec="white")
    axes.set_yticks(range(len(posteriors)), map(plain, posteriors))
    axes.set(xlabel=style.H0_AXIS, ylim=(len(posteriors) - 0.4, -0.5))


def intervals_height(count: int) -> float:
    return 0.95 + 0.23 * count


def intervals(posteriors: Mapping[str, Posterior], by_method: bool = False) -> Picture:
    height = intervals_height(len(posteriors))
    return style.single_panel(height, draw_intervals, posteriors, by_method)


def _columns(posterior: Posterior, names: Sequence[str]) -> dict[str, Array]:
    """The draws of those of the quantities that vary in this posterior; NaN where one has none."""
    draws = dict(zip(posterior.parameters, posterior.samples.T, strict=True))
    if not draws.keys() >= set(names):
        varies = {k for k, found in posterior.derived.items() if found.error > 1e-6}
        draws = {k: x for k, x in posterior.derived_samples.items() if k in varies} | draws
    return {name: draws[name] for name in names if name in draws}


def panel_names(posteriors: Mapping[str, Posterior], chosen: Sequence[str] = ()) -> list[str]:
    """Those of the `chosen` quantities that exist, or else as many as leave no panel empty."""
    if chosen:
        found = {name for p in posteriors.values() for name in _columns(p, chosen)}
        return [name for name in dict.fromkeys(chosen) if name in found]
    # Without a scale, BAO measure h r_d in place of H0.
    scaled = any(posterior.measures_H0 for posterior in posteriors.values())
    sets = [[*p.parameters, *([] if scaled else _columns(p, ["hrd"]))] for p in posteriors.values()]
    sets.sort(key=len, reverse=True)
    names: list[str] = []
    for name in dict.fromkeys(name for own in sets for name in own):
        if all(any({name, other} <= {*own} for own in sets) for other in names):
            names.append(name)
    return names


@styled
def triangle(
    posteriors: Mapping[str, Posterior], names: Sequence[str] = (), looks: Looks | None = None
) -> Picture:
    """68% and 95% contours. Each posterior appears in every panel whose quantities it has."""
    count = len(names := names or panel_names(posteriors))
    side = style.COLUMN if count < 4 else style.PAGE
    is_narrow = side / count < _LABEL_INCHES
    given = {k: text for p in posteriors.values() for k, text in p.labels.items()}
    labels = {k: _axis_label(k, given.get(k), "\n" if is_narrow else " ") for k in names}
    # The margins are fixed, because laying out so many panels would take longer than a fit.
    margin = _MARGIN_INCHES + _LINE_INCHES * any("\n" in label for label in labels.values())
    figure, step = Picture(figsize=(side, side)), (side - margin) / count
    panels = {}
    for column, row in combinations_with_replacement(range(count), 2):
        corner = margin + step * np.array([column, count - 1 - row])
        box = np.append(corner, [step - _GAP_INCHES] * 2) / side
        panels[names[column], names[row]] = figure.add_axes(tuple(box))
    for label, look in style.line_looks(posteriors, looks).items():
        posterior, line = posteriors[label], {"color": look["color"], "ls": look["ls"]}
        columns, bounds = _columns(posterior, names), dict.fromkeys(names, _FREE)
        bounds |= posterior.bounds
        for name, values in columns.items():
            values = values[np.isfinite(values)]
            counts, edges = np.histogram(values, *_binning(values, bounds[name]))
            density = gaussian_filter(counts.astype(float), _SMOOTHING)
            middles = (edges[1:] + edges[:-1]) / 2
            panels[name, name].plot(middles, density / density.max(), label=plain(label), **line)
        for x, y in combinations(columns, 2):
            draw_contours(panels[x, y], columns[x], columns[y], line, (bounds[x], bounds[y]))
    limits = {name: tuple(panels[name, name].dataLim.intervalx) for name in names}
    for (x, y), axes in panels.items():
        is_bottom, is_left = y == names[-1], x == names[0] != y
        axes.set(xlim=limits[x], ylim=(0, 1.08) if x == y else limits[y])
        axes.set(xlabel=labels[x] if is_bottom else "", ylabel=labels[y] if is_left else "")
        # Ticks are slow to make, so only the outer panels have them.
        for axis, is_outer in ((axes.xaxis, is_bottom), (axes.yaxis, is_left)):
            low, high = axis.get_view_interval()
            ticks = MaxNLocator(4).tick_values(low, high) if is_outer else []
            axis.set_ticks([t for t in ticks if abs(2 * t - low - high) < 0.88 * (high - low)])
        axes.tick_params("x", labelrotation=90 if is_narrow else 0, pad=1.5)
        if not axes.has_data():  # No one posterior has both of these quantities.
            axes.spines[:].set_visible(False)
    figure.align_labels()
    entries = style.legend_entries(*(panels[name, name] for name in names))
    ordered = [plain(label) for label in posteriors if plain(label) in entries]
    figure.legend([entries[label] for label in ordered], ordered, loc="upper right")
    style.clear_legend(figure)
    return figure


def draw_contours(
    axes: Axes, x: Array, y: Array, line: Mapping[str, str], bounds: tuple[Bounds, Bounds]
) -> None:
    """Filled contours that hold 95% and 68% of the draws, drawn by `corner`.

    Their shape is that of a smoothed histogram, in which a thin degeneracy is first sheared level.
    """
    # corner imports ArviZ if that is installed, which warns of its own future.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        from corner import hist2d

    x, y = np.array([x, y])[:, np.isfinite(x + y)]
    correlation = np.corrcoef(x, y)[0, 1]
    slope = correlation * y.std() / x.std() if abs(correlation) > _THIN else 0
    sheared = x, y - slope * x
    limits = bounds[0], _FREE if slope else bounds[1]
    bins, extents = zip(*map(_binning, sheared, limits), strict=True)
    # Smoothing multiplies a Gaussian's variance by v. A contour that holds the share p of the draws
    # then holds 1 - (1 - p)^(1/v) of the smoothed histogram.
    variance = 1 + (_CONTOUR_SMOOTHING / _BINS_PER_SIGMA) ** 2
    placing = {
        "transform": Affine2D.from_values(1, slope, 0, 1, 0, 0) + axes.transData,
        "zorder": -np.std(sheared, axis=1).prod(),  # The smaller contours are drawn on top.
    }
    hist2d(
        *sheared,
        ax=axes,
        bins=bins,
        range=extents,
        smooth=_CONTOUR_SMOOTHING,
        levels=1 - np.array([0.32, 0.05]) ** (1 / variance),
        color=line["color"],
        plot_datapoints=False,
        plot_density=False,
        no_fill_contours=True,  # This is its name for not painting over earlier contours in white.
        fill_contours=True,
        contourf_kwargs={"colors": [to_rgba(line["color"], a) for a in (0, 0.2, 0.55)], **placing},
        contour_kwargs={"linestyles": line["ls"], "linewidths": 0.7, **placing},
        quiet=True,
    )
    axes.autoscale()  # corner has set the limits to those of the sheared histogram.


def _binning(values: Array, bounds: Bounds) -> tuple[int, tuple[float, float]]:
    """The number and range of bins. They end at a prior's edge, where smoothing reflects."""
    ordered, half = np.sort(values), len(values) // 2
    sigma = (ordered[half : 2 * half] - ordered[:half]).min() / 1.349  # From the densest half.
    low, high = np.quantile(ordered, _SHOWN) + np.array([-0.5, 0.5]) * sigma
    low, high = max(low, bounds[0]), min(high, bounds[1])
    return min(_MOST_BINS, round(_BINS_PER_SIGMA * (high - low) / sigma)), (low, high)


def _axis_label(name: str, label: str | None, before_unit: str) -> str:
    text = f"${symbol_of(name, label)}$"
    try:
        MathTextParser("path").parse(text)
    except ValueError:  # Matplotlib knows only part of LaTeX.
        text = f"${symbol_of(name)}$"
    return text + before_unit + _UNITS[name] if name in _UNITS else text
