"""Conditions on rows, such as `z<1.5` or `author=Moresco`."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError, listing
from analysis.tables.reading.cells import number

_CONDITION = re.compile(r"\s*(.+?)\s*(<=|>=|!=|==|!~|<|>|=|~)\s*(.*?)\s*")
_RANGE = re.compile(r"\s*([-+.\d]+)\s*<(=?)([^<>=]+)(<=?[^<>=]+)")
_ORDERINGS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


def meets(condition: str, columns: Mapping[str, Sequence[str]]) -> Array:
    """The mask of rows that meet `condition`; at least one must."""
    parts = [condition]
    if bounds := _RANGE.fullmatch(condition):
        low, inclusive, name, upper = bounds.groups()
        parts = [f"{name}>{inclusive}{low}", name + upper]
    mask = np.array(True)
    for part in parts:
        parsed = _CONDITION.fullmatch(part)
        if not parsed or not parsed[3]:
            raise InputError(
                f"cannot read the condition {condition!r}; write a column, one of "
                "= != < <= > >= ~ !~ and a value, as in 'z<1.5' or 'reference~Simon'"
            )
        name = _column(parsed[1], columns)
        mask = mask & _compare(columns[name], parsed[2], parsed[3].strip("'\""), condition)
    if not mask.any():
        raise InputError(
            f"no row meets {condition!r}; {name} holds {listing(dict.fromkeys(columns[name]), 40)}"
        )
    return mask


def _column(name: str, columns: Mapping[str, Sequence[str]]) -> str:
    """The column of this name, or else the first whose name differs only in case."""
    for candidate in (name, *columns):
        if candidate in columns and candidate.casefold() == name.casefold():
            return candidate
    raise InputError(f"there is no column {name!r}; the columns are {listing(columns, 40)}")


def _compare(cells: Sequence[str], operator: str, value: str, condition: str) -> Array:
    numbers = np.array([number(cell) for cell in cells])
    if operator in _ORDERINGS:
        if np.isnan(number(value)) or np.isnan(numbers).all():
            raise InputError(f"{condition!r}: {operator} needs numbers on both sides")
        return _ORDERINGS[operator](numbers, number(value))
    texts = [cell.casefold() for cell in cells]
    # A comma separates alternatives, unless the text with its comma is there to be found.
    whole = value.casefold()
    choices = [choice.strip() for choice in whole.split(",") if choice.strip()]
    if any(whole in text for text in texts):
        choices = [whole]
    mask = np.zeros(len(cells), dtype=bool)
    for choice in choices:
        if "~" in operator:
            found = np.array([choice in text for text in texts])
        else:
            found = np.array([choice == text for text in texts])
            found |= np.isclose(numbers, number(choice), rtol=1e-12, atol=0)
        # A misspelt value would otherwise pass unnoticed in a list or under a negation.
        if not found.any():
            raise InputError(
                f"{condition!r}: no row has {choice!r}; "
                f"the column holds {listing(dict.fromkeys(cells), 40)}"
            )
        mask |= found
    return ~mask if operator.startswith("!") else mask
