"""Compiling the few loops that NumPy cannot express."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function as Numba compiles it on its first call. The code is kept for later runs."""
    from numba import njit

    dispatcher = njit(function, fastmath={"contract", "reassoc", "nsz"}, error_model="numpy")
    with suppress(RuntimeError):  # Where no folder is writable, each run compiles afresh.
        dispatcher.enable_caching()
    return dispatcher
