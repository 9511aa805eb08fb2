"""The look that all figures share. They are drawn at the width of a journal's column, at which
their labels can also be read on a phone."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping
from functools import wraps
from itertools import cycle
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from analysis.posterior import Posterior
from analysis.studies.result import Result

COLUMN, PAGE = 3.35, 7.0  # inches: one column and two in ApJ, A&A, MNRAS and Physical Review
INK, GREY, PALE, MOCK, ALARM = "#222222", "#888888", "#DDDDDD", "#E69F00", "#CC3311"
UNIT = r"[km s$^{-1}$ Mpc$^{-1}$]"
H0_AXIS, H_AXIS, Z_AXIS = f"$H_0$ {UNIT}", f"$H(z)$ {UNIT}", "Redshift $z$"
DASHES = ("-", "--", "-.", ":")

# From the palettes of Okabe and Ito and of Tol, which colour-blind readers can tell apart.
COLOURS = {
    "exact": "#CC6699",
    "gp": "#332288",
    "maf": "#009E73",
    "gp-opt": "#D55E00",
    "emcee": "#3399DD",
}
_MARKERS = {"exact": "v", "gp": "D", "maf": "^", "gp-opt": "s", "emcee": "o"}
_LOOKS = {method: (COLOURS[method], _MARKERS[method]) for method in COLOURS}
_PLAIN = {"plain-emcee": "emcee", "plain-gp": "gp-opt", "plain-maf": "maf"}
_SPARE = [("#999933", "<"), ("#444444", "P"), ("#882255", ">"), ("#E69F00", "X"), ("#88CCEE", "h")]
_SCREEN_PIXELS_PER_INCH = 160
_LINE = 0.14  # The height in inches of a line of a legend.
_STYLE = Path(__file__).with_name("journal.mplstyle")

Looks = Mapping[str, dict[str, Any]]  # The colour, marker and dashes of each label.
Arguments = ParamSpec("Arguments")
Drawn = TypeVar("Drawn")


def styled(draw: Callable[Arguments, Drawn]) -> Callable[Arguments, Drawn]:
    """Draw in this style, whatever the user's own settings, and leave those as they were."""

    @wraps(draw)
    def inside_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Drawn:
        with style.context(["default", _STYLE]):
            drawn = draw(*args, **kwargs)
        if isinstance(drawn, Picture) and drawn.drawn_by is None:
            drawn.drawn_by = draw
        return drawn

    return inside_style


class Picture(Figure):
    """A matplotlib figure that keeps its style when saved, and shows without pyplot."""

    drawn_by: Any = None  # the function that holds its drawing code
    controls = ""  # HTML that the book's web page shows above it
    savefig = styled(Figure.savefig)

    def png(self) -> bytes:
        return self._saved("png", Software=None)

    def files(self, root: str) -> dict[str, bytes]:
        """It as PNG and as PDF."""
        png = self.png()
        self.set_layout_engine("none")  # It is laid out now, which is half the work.
        return {f"{root}.png": png, f"{root}.pdf": self._saved("pdf", CreationDate=None)}

    def _saved(self, kind: str, **metadata: None) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format=kind, metadata=metadata)
        return file.getvalue()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """At the width in CSS pixels at which its labels match the text of a page."""
        return self.png(), {"width": round(self.get_figwidth() * _SCREEN_PIXELS_PER_INCH)}


def canvas(height: float = 2.5, width: float = COLUMN) -> Picture:
    return Picture(figsize=(width, height), layout="constrained")


@styled
def single_panel(height: float, draw: Callable[..., None], *arguments: Any, **more: Any) -> Picture:
    """A figure on whose one pair of axes `draw` is called, with any legend above them."""
    axes = (figure := canvas(height)).subplots()
    draw(axes, *arguments, **more)
    legend_above(figure, axes)
    figure.drawn_by = draw
    return figure


def plain(text: str) -> str:
    """A user's text, which matplotlib must neither read as mathematics nor hide from a legend."""
    return text.replace("$", r"\$").replace("_", " _", text.startswith("_"))


def looks(methods: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """A colour and marker for each label: its method's own, unless an earlier label took that."""
    methods = {label: _PLAIN.get(method, method) for label, method in methods.items()}
    unused = [look for method, look in _LOOKS.items() if method not in methods.values()]
    own, spare = dict(_LOOKS), cycle([*_SPARE, *unused])
    chosen = {label: own.pop(m) if m in own else next(spare) for label, m in methods.items()}
    return {label: {"color": look[0], "marker": look[1]} for label, look in chosen.items()}


def line_looks(posteriors: Mapping[str, Posterior], given: Looks | None = None) -> Looks:
    """The looks of these posteriors, with dashes, unless they are `given` among those of others."""
    if given:
        return {label: given[label] for label in posteriors}
    return dashed(looks({label: posterior.method for label, posterior in posteriors.items()}))


def dashed(plain: Looks) -> Looks:
    return {k: plain[k] | {"ls": dashes} for k, dashes in zip(plain, cycle(DASHES), strict=False)}


def looks_of(result: Any) -> dict[str, dict[str, Any]]:
    """For the methods of a study. A saved study knows them only by their labels."""
    estimators = result.lineup.estimators if isinstance(result, Result) else {}
    return looks({k: estimators[k].name if estimators else k for k in result.results})


def legend_entries(*panels: Axes) -> dict[str, Any]:
    """The handle of each label that these panels have."""
    pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in panels)
    return {label: handle for entries in pairs for handle, label in entries}


def legend_above(figure: Figure, *panels: Axes) -> None:
    """The panels' entries, where they hide nothing, in as many columns as fit."""
    if not (entries := legend_entries(*panels)):
        return
    # An inch holds about 17 characters, and a handle is as wide as 7.
    columns = max(1, int(17 * figure.get_figwidth() / (7 + max(map(len, entries)))))
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns)
    # A figure's own height allows for two lines of its legend.
    figure.set_figheight(figure.get_figheight() + _LINE * max(0, len(entries) / columns - 2))


def clear_legend(figure: Figure) -> None:
    """In a figure with fixed margins, add enough height for the legend to hide no panel."""
    if figure.get_layout_engine():
        return
    legend, height = figure.legends[0].get_window_extent(), figure.bbox.height
    boxes = {axes: axes.get_position() for axes in figure.axes}
    under = [axes.bbox.y1 - legend.y0 for axes in boxes if axes.bbox.x1 > legend.x0]
    shrink = height / (height + max(0, *under))
    figure.set_figheight(figure.get_figheight() / shrink)
    for axes, box in boxes.items():
        axes.set_position((box.x0, box.y0 * shrink, box.width, box.height * shrink))


def log_scale(axes: Axes, which: str) -> None:
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        if name in which:
            axes.set(**{f"{name}scale": "log"})
            axis.set_major_formatter("{x:,.7g}")
            axis.set_minor_formatter(NullFormatter())
