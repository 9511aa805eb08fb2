"""The tables with which the book takes joint fits apart."""

from __future__ import annotations

from collections.abc import Mapping

from analysis.posterior import Measured, Posterior
from analysis.studies.fitting import Fit
from analysis.support.text import TextTable

_CALIBRATIONS = {"H0": "H₀", "rd": "r_d", "M": "M"}
_FORMATS = {"r_d": ".1f", "M": ".3f"}


def calibrations(heading: str, fits: Mapping[str, Posterior | Mapping[str, Measured]]) -> TextTable:
    """H0, r_d and M from each posterior, or from values given by name."""
    rows = []
    for label, fit in fits.items():
        if isinstance(fit, Posterior):
            fit = {name: summary.measured for name, summary in fit.parameters.items()}
        rows.append([label, *map(fit.get, _CALIBRATIONS)])
    return TextTable([heading, *_CALIBRATIONS.values()], rows, formats=_FORMATS)


def tensions(heading: str, fits: Mapping[str, Fit]) -> TextTable:
    """Each fit's headline H0, and its distance from Planck and SH0ES."""
    apart = {label: fit.tension(fit.headline) for label, fit in fits.items()}
    rows = [[k, fit[fit.headline].H0.measured, *apart[k].values()] for k, fit in fits.items()]
    columns = [f"σ from {name}" for name in next(iter(apart.values()))]
    return TextTable([heading, "H₀", *columns], rows, formats=dict.fromkeys(columns, ".1f"))
