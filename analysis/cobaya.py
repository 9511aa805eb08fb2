"""The chronometers as a cobaya likelihood, for fits with the CMB and other data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from cobaya.likelihood import Likelihood

from analysis import __version__
from analysis.tables.advice import advice
from analysis.tables.loading import load_from
from analysis.tables.published import bibtex

_described: dict[str, Any] = {}  # The options with which `get_desc` was last called.


class Chronometers(Likelihood):
    """ln L = -χ²/2, with H(z) from any cobaya theory. The options are those of `analysis.load`."""

    type = "CC"
    speed = 10_000  # evaluations a second, by which cobaya orders its steps

    source: str = "cc-latest"
    columns: str | Sequence[str] | None = None
    covariance: str | None = None
    add: str | Sequence[str] | None = None
    select: str | Sequence[str] = ()
    drop: str | Sequence[str] = ()
    systematics: str | None = None
    systematics_rows: str | Sequence[str] = ()
    systematics_scale: str = "fitted"

    @classmethod
    def get_desc(cls, info: dict[str, Any] | None = None) -> str:
        """The sentence that `cobaya-bib` offers for a paper."""
        # cobaya gives the options to this method alone, and calls `get_bibtex` straight after it.
        _described.clear()
        _described.update(info or {})
        source = _described.get("source", cls.source)
        return (
            f"Measurements of H(z) from cosmic chronometers ({source}), in the likelihood of "
            rf"h0-chronometers {__version__} \cite{{h0chronometers}}."
        )

    @classmethod
    def get_bibtex(cls) -> str:
        """The references for the table that was last described, or else for the default one."""
        table = load_from({"source": cls.source} | _described)
        systematics = ["moresco2020"] if table.systematics else []
        return bibtex({"h0chronometers", "niu2025", *systematics, *table.columns.get("arxiv", ())})

    def initialize(self) -> None:
        self.table = load_from(vars(self))
        for note in self.table.notes:
            self.log.info("%s", note)
        for remark in advice(self.table):
            self.log.warning("%s", remark)
        # Theories keep each redshift once, in rising order.
        self._z, self._row = np.unique(self.table.z, return_inverse=True)

    def get_requirements(self) -> dict[str, Any]:
        return {"Hubble": {"z": self._z}}

    def logp(self, **parameters: float) -> float:
        residuals = self.table.H - self.provider.get_Hubble(self._z)[self._row]
        return -float(residuals @ self.table.noise.precision @ residuals) / 2
