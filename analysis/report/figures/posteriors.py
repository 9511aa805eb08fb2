"""Posteriors of H0 and of the other parameters."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from analysis.posterior import Posterior
from analysis.report.figures import style
from analysis.report.figures.style import Picture, canvas, styled
from analysis.tables.published import published

_AXES = {"H0": style.H0_AXIS, "Om0": "Ωm", "Ode0": "ΩΛ", "w0": "w₀"}


@styled
def intervals(
    posteriors: Mapping[str, Posterior], paper: Mapping[str, list[float]] | None = None
) -> Picture:
    """H0 with 68% and 95% intervals beside Planck and SH0ES, and the `paper`'s value and error."""
    axes = (figure := canvas(1.3 + 0.45 * len(posteriors))).subplots()
    for (name, (value, error)), hatch in zip(
        published()["anchors"].items(), ("", "////"), strict=True
    ):
        look: dict[str, Any] = {
            "facecolor": "#F2F2F2" if hatch else "#D4D4D4",
            "edgecolor": "#BBBBBB",
            "lw": 0,
        }
        axes.axvspan(value - error, value + error, hatch=hatch, label=name, **look)
    for row, (label, posterior) in enumerate(posteriors.items()):
        H0, colour = posterior.H0, style.colour_of(posterior.method)
        axes.hlines([row, row], [H0.q025, H0.q16], [H0.q975, H0.q84], colour, lw=[1, 3.5])
        axes.plot(H0.median, row, "o", color=colour, ms=7, mec="white")
        if paper and label in paper:
            value, error = paper[label]
            legend = "Published, 68%" if label == next(iter(paper)) else None
            look = {"color": style.INK, "mfc": "white", "lw": 0.8, "capsize": 2}
            axes.errorbar(value, row + 0.3, xerr=error, fmt="o", label=legend, **look)
    axes.set_yticks(range(len(posteriors)), list(posteriors))
    axes.set(xlabel=style.H0_AXIS, ylim=(len(posteriors) - 0.4, -0.5))
    style.shared_legend(figure, axes)
    return figure


@styled
def triangle(posteriors: Mapping[str, Posterior]) -> Picture:
    """A corner plot of posteriors of one model, with 68% and 95% contours."""
    # corner imports ArviZ if it is there, which warns of its own future.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        from corner import corner

    first = next(iter(posteriors.values()))
    names = list(first.parameters)
    figure = Picture(figsize=(min(style.WIDTH, 2.5 * len(names)),) * 2)
    limits = np.quantile(first.samples, [0.0002, 0.9998], axis=0).T
    handles = []
    for (label, posterior), dashes in zip(
        posteriors.items(), cycle(["-", "--", ":"]), strict=False
    ):
        colour = style.colour_of(posterior.method)
        corner(
            posterior.samples,
            fig=figure,
            labels=[_AXES.get(name, name) for name in names],
            range=limits,
            levels=(0.68, 0.95),  # corner's defaults are other levels
            bins=36,
            smooth=0.7,
            color=colour,
            plot_datapoints=False,
            plot_density=False,
            no_fill_contours=True,
            hist_kwargs={"density": True, "linestyle": dashes},
            contour_kwargs={"linestyles": dashes, "linewidths": 1.2},
            quiet=True,
        )
        handles.append(Line2D([], [], color=colour, ls=dashes, label=label))
    figure.legend(handles=handles, loc="upper right")
    return figure
