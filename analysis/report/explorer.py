"""Controls that refit a table as they are changed."""

from __future__ import annotations

import html
from functools import partial
from typing import Any

import ipywidgets as widgets
import numpy as np

from analysis.errors import InputError
from analysis.estimators.fast.gp.prior import KERNELS
from analysis.estimators.lineup import methods
from analysis.models.builtin import MODELS
from analysis.report.figures import curves
from analysis.studies.fitting import Fit, fit
from analysis.tables.systematics import with_systematics
from analysis.tables.table import Table


class Explorer:
    """Tick rows or the groups in column `by`; `widget` shows the exact fit and the GP."""

    def __init__(self, table: Table, by: str | None = None) -> None:
        self.table, self._paused = table, False
        box = partial(widgets.Checkbox, value=True, indent=False, layout={"width": "12em"})
        self.rows = [box(description=f"z = {z:g}") for z in table.z]
        self._names = np.array(table.columns[by] if by else ())
        self.groups = {name: box(description=name) for name in dict.fromkeys(self._names.tolist())}
        self.model = widgets.Dropdown(options=list(MODELS), description="Model")
        self.kernel = widgets.Dropdown(options=list(KERNELS), description="Kernel")
        self._systematics_rows = {"none": None, "all rows": np.ones(len(table), bool)}
        if "Moresco" in table.columns.get("author", ()):
            self._systematics_rows["Moresco's rows"] = table.matching("author=Moresco")
        self.systematics = widgets.Dropdown(
            options=list(self._systematics_rows), description="Systematics"
        )
        self.image, self.summary = widgets.Image(layout={"max_width": "750px"}), widgets.HTML()

        menus = [self.model, self.kernel, self.systematics]
        for control in (*self.rows, *menus):
            control.observe(self._refresh, "value")
        for name, group in self.groups.items():
            group.observe(partial(self._tick_group, name), "value")
        line = partial(widgets.HBox, layout={"flex_flow": "row wrap"})
        points = widgets.Accordion([line(self.rows)], titles=["Single points"])
        controls = [line(menus), line(list(self.groups.values())), points]
        self.widget = widgets.VBox([*controls, self.image, self.summary])
        self._refresh()

    def fit(self) -> Fit:
        """The fit for the controls as they stand."""
        kept = np.array([row.value for row in self.rows])
        table, rows = self.table.take(kept), self._systematics_rows[self.systematics.value]
        if rows is not None:
            table = with_systematics(table, rows[kept])
        return fit(table, methods("exact,gp", model=self.model.value, kernel=self.kernel.value))

    def _tick_group(self, name: str, change: Any) -> None:
        self._paused = True  # one refit for the group, not one for each row
        for index in np.flatnonzero(self._names == name):
            self.rows[index].value = change.new
        self._paused = False
        self._refresh()

    def _refresh(self, _: Any = None) -> None:
        if self._paused:
            return
        try:
            result = self.fit()
        except InputError as error:
            self.image.layout.display, self.summary.value = "none", html.escape(str(error))
            return
        self.image.value = curves.bands(result.table, result.results).png()
        self.image.layout.display, self.summary.value = None, result.grid().html()
