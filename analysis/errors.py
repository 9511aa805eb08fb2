"""The exceptions that users are meant to see."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

Option = TypeVar("Option")


class InputError(ValueError):
    """A table, file or setting cannot be used; the message says why and what to do."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback, as the command shows only the message."""
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}"]


class OutOfReach(InputError):
    """The input is sound, but one method cannot answer for it; another may."""


def choose(options: Mapping[str, Option], name: str, what: str) -> Option:
    """Look up a name that a user gave, listing the choices if it is not one of them."""
    if name not in options:
        raise InputError(f"unknown {what}: {name!r}; choose from {', '.join(options)}")
    return options[name]


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Items joined by commas for a message, with only a count of those beyond `limit`."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - limit} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + rest
