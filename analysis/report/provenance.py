"""The versions behind a result."""

import platform
from importlib.metadata import version

from analysis import __version__
from analysis.support.cache import LIBRARIES


def versions(*others: str) -> dict[str, str]:
    libraries = {name: version(name) for name in (*LIBRARIES, *others)}
    return {"h0-chronometers": __version__, "python": platform.python_version(), **libraries}
