"""Single rows that the rest of the data contradict, such as those with a mistyped value."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.estimators.base import Estimator
from analysis.estimators.exact.estimator import Exact
from analysis.likelihood.chronometers import NAME
from analysis.likelihood.joint import Likelihood
from analysis.models.builtin import FLAT_LCDM
from analysis.posterior import Posterior
from analysis.studies.findings import Outliers
from analysis.studies.goodness import UNLIKELY, Goodness, leave_one_out
from analysis.studies.runner import fit_one

_MOST_OUTLIERS = 5  # Each costs a refit. With more, the errors or the model are at fault.


def find_outliers(
    label: str, estimator: Estimator, likelihood: Likelihood, posterior: Posterior, name: str
) -> Iterator[Outliers]:
    """A finding, if dropping a few rows of the data set `name` leaves none that stands out.

    Rows are dropped one at a time, the worst first. A gross outlier drags the fit so far that sound
    rows stand out too, so the data are fitted again after each.
    """
    if posterior.model and estimator.errs_alike:  # A flow would have to be trained for each refit.
        estimator = Exact(posterior.model)
    data = next(data for data in likelihood.data_sets if data.name == name)
    size, dropped = len(data.values), dict[int, float]()
    limit = -ndtri(UNLIKELY / (2 * size))  # Sound data have a larger pull with that chance.
    most = min(max(2, size // 10), _MOST_OUTLIERS, size // 3)
    kept, rest = np.ones(size, bool), likelihood
    with suppress(InputError):  # The rest cannot be fitted, or a compressed sample has no rows.
        while np.abs(pulls := _pulls(rest, posterior, name)).max() > limit:
            if len(dropped) == most:
                return
            worst = np.abs(pulls).argmax()
            dropped[row := np.flatnonzero(kept)[worst]], kept[row] = pulls[worst], False
            posterior = fit_one(estimator, rest := _keeping(likelihood, name, kept))
        if dropped:
            rows = likelihood.chronometers.rows if name == NAME else np.arange(1, size + 1)
            found = {
                int(rows[i]): (data.z[i] if len(data.z) else None, x)
                for i, x in sorted(dropped.items())
            }
            yield Outliers(label, name, found, posterior.parameters.get("H0"))


def _pulls(likelihood: Likelihood, posterior: Posterior, name: str) -> Array:
    if name == NAME or posterior.background is None:
        return Goodness.of(likelihood, posterior).pulls
    data = next(data for data in likelihood.probes if data.name == name)
    predicted = data.prediction(posterior.background)
    mean = predicted.mean(axis=0)
    covariance_root = (predicted - mean).T / len(predicted) ** 0.5
    return leave_one_out(data.noise, data.values - mean, covariance_root)


def _keeping(likelihood: Likelihood, name: str, kept: Array) -> Likelihood:
    if name == NAME:
        return likelihood.with_table(likelihood.chronometers.keep(kept))
    probes = (data.keep(kept) if data.name == name else data for data in likelihood.probes)
    return replace(likelihood, probes=tuple(probes))


def fit_or_blame_rows(estimator: Estimator, likelihood: Likelihood) -> Posterior:
    """The fit. If outlying rows are the reason why it is refused, the refusal names them."""
    try:
        return fit_one(estimator, likelihood)
    except InputError as refusal:
        reason = str(refusal)
        with suppress(InputError):  # The refusal has another cause, so it stands as it is.
            table = likelihood.chronometers
            if (outlying := np.isin(table.rows, _gross_outliers(Likelihood(table)))).any():
                rest = fit_one(estimator, likelihood.with_table(table.keep(~outlying)))
                values = ", ".join(f"{H:g}" for H in table.H[outlying])
                reason = (
                    f"{table.name} cannot be fitted because of {table.describe_rows(outlying)}, "
                    f"where H = {values} lies far from the other rows. Look for a typing error "
                    f"there. With --drop row={','.join(map(str, table.rows[outlying]))}, the "
                    f"other rows give H0 = {rest.H0}"
                )
        refusal.args = (reason,)
        raise


def _gross_outliers(chronometers: Likelihood) -> list[int]:
    """The numbers of the outlying rows, by a fit that no limit on H0 can stop."""
    wide = Exact(FLAT_LCDM.with_priors({"H0": "uniform:0,100000"}))
    found = find_outliers("", wide, chronometers, fit_one(wide, chronometers), NAME)
    return [row for finding in found for row in finding.rows]
