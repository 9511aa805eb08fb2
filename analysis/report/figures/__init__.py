"""Figures. They draw what they are given and fit nothing."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from analysis.posterior import Posterior
from analysis.report.figures import curves, flows, mocks, posteriors, subsets
from analysis.report.figures.style import Picture
from analysis.studies.accuracy import Accuracy
from analysis.studies.fitting import Fit
from analysis.studies.leave_out import Influence
from analysis.studies.result import Result
from analysis.studies.sensitivity import Sensitivity
from analysis.tables.table import Table

__all__ = ["curves", "flows", "mocks", "plot", "posteriors", "subsets"]


class Captioned(NamedTuple):
    name: str
    caption: str
    figure: Picture


def standard_figures(subject: Table | Result[Any]) -> Iterator[Captioned]:
    """The figures that go with a table or a result, the main one first."""
    if isinstance(subject, Table):
        yield Captioned("points", "The measurements, with 1σ errors.", curves.measurements(subject))
    elif isinstance(subject, Fit):
        table, found = subject.table, subject.results
        yield Captioned("H0", "H0, with 68% and 95% intervals.", posteriors.intervals(found))
        yield Captioned("H", "The reconstructed H(z).", curves.bands(table, found))
        yield Captioned("q", "The slope and the deceleration.", curves.derivatives(table, found))
        names = max((list(posterior.parameters) for posterior in found.values()), key=len)
        alike = {label: p for label, p in found.items() if list(p.parameters) == names}
        if len(names) > 1:
            yield Captioned("corner", "68% and 95% contours.", posteriors.triangle(alike))
    elif isinstance(subject, Sensitivity):
        yield Captioned("histograms", "H0 over the subsets.", subsets.histograms({"": subject}))
    elif isinstance(subject, Influence):
        yield Captioned("shifts", "The shift in H0 on leaving rows out.", subsets.shifts(subject))
    elif isinstance(subject, Accuracy):
        yield Captioned("H0", "H0 from each mock.", mocks.recoveries(subject))
        yield Captioned("mock", "The first mock beside the data.", mocks.first_mock(subject))
    else:
        raise TypeError(f"cannot draw a {type(subject).__name__}")


def plot(subject: Table | Posterior | Result[Any], name: str | None = None) -> Picture:
    """A matplotlib figure of a table, a posterior or the result of any study.

    The result of `fit` has several, chosen by `name`: `H0`, `H`, `q` and `corner`.
    """
    if isinstance(subject, Posterior):
        return posteriors.triangle({subject.method: subject})
    for drawn in standard_figures(subject):
        if name in (None, drawn.name):
            return drawn.figure
    raise ValueError(f"this result has no figure called {name!r}")
