"""Figures. They draw what they are given and fit nothing."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple, overload

from matplotlib.axes import Axes

from analysis.errors import InputError, choose
from analysis.posterior import Posterior
from analysis.report.figures import curves, posteriors, probes, simulations, style, subsets
from analysis.report.figures.style import Picture, styled
from analysis.report.layers import Layer, PosteriorReport, in_words, title
from analysis.report.printable import Printable
from analysis.report.reopened import OF_POSTERIORS, Saved
from analysis.report.run.overview import Overlay, Overview
from analysis.tables.table import Table

Subject = Table | Posterior | Printable | Mapping[str, Any]
BANDS = {
    "H": "The expansion rate H(z)",
    "q": "The deceleration q(z)",
    "Om": "Om(z), which is constant in flat ΛCDM",
    "w_total": "The equation of state of matter and dark energy together",
    "w": "The equation of state of dark energy",
    "D_M": "The transverse comoving distance",
    "D_H": "The Hubble distance c / H",
    "mu": "The distance modulus",
}
_OF_PROBES = {
    "bao": (probes.bao, "BAO distances"),
    "supernovae": (probes.hubble_diagram, "The Hubble diagram, in bins of redshift"),
}
_COLUMN_CHARACTERS = 58


class Drawing(NamedTuple):
    """A figure yet to be drawn.

    Attributes:
        draw: Makes the figure from the `arguments`. If the figure is a single panel of a given
            `height`, this takes the axes first, so that it can also draw on the user's own.
        heading: Stands above the legend, and names what all of its entries share.
    """

    caption: str
    draw: Callable[..., Any]
    arguments: tuple[Any, ...]
    height: float | None = None
    heading: str = ""

    @styled
    def picture(self) -> Picture:
        draw = partial(style.single_panel, self.height, self.draw) if self.height else self.draw
        figure: Picture = draw(*self.arguments)
        if self.heading:
            heading = textwrap.fill(self.heading, _COLUMN_CHARACTERS)
            figure.legends[0].set_title(style.plain(heading))
            style.clear_legend(figure)
        return figure


def drawings(subject: Subject, parameters: Sequence[str] = ()) -> dict[str, Drawing]:
    """The figures that go with a table or a result, by name, the main one first."""
    match subject:
        case Table():
            caption = "The measurements, with 1σ errors."
            return {"points": Drawing(caption, curves.draw_points, (subject,), height=2.5)}
        case Overview():
            return {
                f"{model}-{name}": drawing
                for model in subject.models
                for name, drawing in of_model(subject.overlay(model, parameters)).items()
            }
        case Printable(command="mrsa"):
            caption = "H0 over the subsets."
            return {"histograms": Drawing(caption, subsets.histograms, ({"": subject},))}
        case Printable(command="influence"):
            caption = "The shift in H0 on leaving rows out."
            return {"shifts": Drawing(caption, subsets.shifts, (subject,))}
        case Printable(command="simulate"):
            return _of_mocks(subject)
        case PosteriorReport() | Saved():
            found = overlaid(list(_layers(subject)), subject.data_title, parameters)
            if rows := subject.residuals:
                headline, height = next(iter(subject.layers)), curves.RESIDUALS_HEIGHT
                caption = f"Residuals about the fit of {headline}, with 1σ errors."
                found["residuals"] = Drawing(caption, curves.draw_residuals, (rows,), height)
            return found
    found = overlaid(list(_layers(subject)), "", parameters)
    main = "corner" if isinstance(subject, Posterior) else "H0"
    return dict(sorted(found.items(), key=lambda item: item[0] != main))


def _of_mocks(study: Printable) -> dict[str, Drawing]:
    caption = "How often each method's intervals held the true H0, with 1σ Monte Carlo errors."
    found = {
        "H0": Drawing("H0 from each mock.", simulations.recoveries, (study,)),
        "coverage": Drawing(caption, simulations.intervals_held, (study,)),
    }
    if not isinstance(study, Saved):  # The mocks themselves are not saved.
        found["mock"] = Drawing("The first mock beside the data.", simulations.first_mock, (study,))
    return found


def of_model(overlay: Overlay) -> dict[str, Drawing]:
    """One model's fits overlaid. Each combination of data has the same colour for every model."""
    model, fits, panels = overlay
    looks = style.dashed(style.looks(dict(zip(dict(fits), cycle(style.COLOURS), strict=False))))
    shown = [Layer.of(label, saved[model]) for label, saved in fits if saved]
    return overlaid(shown, in_words(model), panels, looks)


def _layers(subject: Any) -> Iterator[Layer]:
    if isinstance(subject, Posterior):
        model = subject.model.name if subject.model else ""
        yield Layer.of(title(subject.method, subject.method, model), subject)
    elif isinstance(subject, Mapping):
        for label, item in subject.items():
            own, words = [x for x in _layers(item) if not x.repeats], in_words(str(label))
            for layer in own:
                yield layer._replace(title=f"{words}: {layer.title}" if len(own) > 1 else words)
    elif isinstance(subject, PosteriorReport | Saved) and subject.command in OF_POSTERIORS:
        yield from subject.layers.values()
    else:
        raise InputError(f"cannot draw a {type(subject).__name__} as a posterior")


def overlaid(
    shown: Sequence[Layer],
    heading: str,
    parameters: Sequence[str],
    looks: style.Looks | None = None,
) -> dict[str, Drawing]:
    """Every figure that some of these layers can give. Each keeps its colour throughout."""
    looks = style.line_looks({layer.title: layer.posterior for layer in shown}, looks)

    def having(quantity: str) -> dict[str, Posterior]:
        return {layer.title: layer.posterior for layer in shown if quantity in layer.quantities}

    found = {}
    if scaled := {x.title: x.posterior for x in shown if x.posterior.measures_H0}:
        caption = "H0, with 68% (thick) and 95% intervals."
        height = posteriors.intervals_height(len(scaled))
        found["H0"] = Drawing(caption, posteriors.draw_intervals, (scaled, False, looks), height)
    drawn = {layer.title: layer.posterior for layer in shown if len(layer.posterior.samples)}
    if names := posteriors.panel_names(drawn, parameters):
        others = {k: None for p in drawn.values() for k in p.parameters if k not in names}
        caption = "68% and 95% contours." + (f" Not shown: {', '.join(others)}." if others else "")
        found["corner"] = Drawing(caption, posteriors.triangle, (drawn, names, looks))
    tables = [layer.table for layer in shown if layer.table is not None]
    for quantity, name in BANDS.items():
        if banded := having(quantity):
            caption = f"{name}, with {'68% and 95%' if len(banded) == 1 else '68%'} bands."
            on_table = (max(tables, key=len, default=None), banded, quantity, looks)
            found[quantity] = Drawing(caption, curves.draw_bands, on_table, curves.BANDS_HEIGHT)
    if banded := having("mu"):
        caption = "The comoving distance, the Hubble distance and the distance modulus (68% bands)."
        found["distances"] = Drawing(caption, curves.distances, (banded, looks))
    found |= _of_probes(shown, looks)
    return {name: drawing._replace(heading=heading) for name, drawing in found.items()}


def _of_probes(shown: Sequence[Layer], looks: style.Looks) -> dict[str, Drawing]:
    """A figure for each set of BAO and each supernova sample, with the fits that used it."""
    found = {}
    for kind, (draw, caption) in _OF_PROBES.items():
        groups: dict[tuple[bytes, ...], list[Layer]] = {}
        for layer in shown:
            own = [points for points in layer.points if points.kind == kind]
            if own and own[0].quantity in layer.quantities:
                same_data = tuple(points.value.tobytes() for points in own)
                groups.setdefault(same_data, []).append(layer._replace(points=own))
        for count, group in enumerate(groups.values(), start=1):
            first = group[0].title
            text = f"{caption}, with 68% bands. Residuals are about the best fit ({first})."
            found[kind if count == 1 else f"{kind}-{count}"] = Drawing(text, draw, (group, looks))
    return found


@overload
def plot(
    subject: Subject, name: str | None = None, *, parameters: str | Sequence[str] = ()
) -> Picture: ...
@overload
def plot(subject: Subject, name: str | None = None, *, ax: Axes) -> Axes: ...
def plot(
    subject: Subject,
    name: str | None = None,
    *,
    parameters: str | Sequence[str] = (),
    ax: Axes | None = None,
) -> Picture | Axes:
    """A matplotlib figure of a table, a posterior or the result of any study.

    Args:
        subject: What to draw. To overlay results or posteriors, give a dictionary of them by label.
        name: For posteriors: `H0` (the default), `corner`, `bao`, `supernovae`, `distances`, or
            the bands `H`, `q`, `Om`, `w_total`, `w`, `D_M`, `D_H` and `mu`. A fit also has
            `residuals`. For the result of `run`, put the model first, as in `cpl-corner`.
        parameters: The parameters or derived quantities to show in `corner`, in order.
        ax: Your own axes, to draw a figure of one panel on in your own style. They are returned.
    """
    chosen = parameters.replace(",", " ").split() if isinstance(parameters, str) else parameters
    choices = drawings(subject, chosen)
    if not choices:
        raise InputError("this result holds nothing that can be drawn")
    for parameter in chosen:
        corners = (d.arguments[1] for d in choices.values() if d.draw is posteriors.triangle)
        if not any(parameter in names for names in corners):
            raise InputError(f"no posterior here has a quantity {parameter} that varies")
    drawing = choose(choices, name or ("corner" if chosen else next(iter(choices))), "figure")
    if chosen and drawing.draw is not posteriors.triangle:
        raise InputError("parameters are chosen only for the figure corner")
    if ax is None:
        return drawing.picture()
    if drawing.height is None:
        raise InputError("this figure takes no axes; draw on those of the figure that is returned")
    drawing.draw(ax, *drawing.arguments)
    return ax
