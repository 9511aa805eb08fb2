"""Work whose product is a set of files. It is spread over the cores and kept in the cache."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache as once
from itertools import starmap
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from analysis.report.folder import Files
from analysis.support import cache
from analysis.support.progress import progress_bar
from analysis.support.threads import one_thread
from analysis.support.workers import on_cores

Name = TypeVar("Name")
FAILED = "failed"  # The one file of a task that failed. It is not kept, so a rerun tries again.
_WORTH_WORKERS = 3  # Fewer tasks than this are done before a second process would have started.


@once
def _code() -> str:
    """The files hold words and figures, so the code that makes those counts too."""
    paths = sorted(Path(__file__).parents[1].rglob("*"))
    sources = [path.read_bytes() for path in paths if path.suffix in (".py", ".mplstyle")]
    return cache.fingerprint(cache.code_fingerprint(), sources)


def remembered(
    what: str, work: Callable[..., Files], tasks: Mapping[Name, Any], jobs: int | None
) -> tuple[dict[Name, Files], int]:
    """The files that `work` makes of each task's arguments, and how many had to be made afresh."""
    keys = {name: cache.fingerprint(_code(), what, task) for name, task in tasks.items()}
    stored = ((key, cache.load(key)) for key in keys.values())
    done = {key: {k: x.tobytes() for k, x in found.items()} for key, found in stored if found}
    missing = [*{k: (work, k, tasks[name]) for name, k in keys.items() if k not in done}.values()]
    alone = jobs == 1 or len(missing) < _WORTH_WORKERS
    with progress_bar(what, len(missing)) as bar:
        for key, files in starmap(_do, missing) if alone else on_cores(jobs, _do, missing):
            done[key] = files
            bar.update()
    return {name: done[key] for name, key in keys.items()}, len(missing)


def _do(work: Callable[..., Files], key: str, task: tuple[Any, ...]) -> tuple[str, Files]:
    with one_thread():
        files = work(*task)
    if FAILED not in files:
        cache.store(key, {name: np.frombuffer(data, np.uint8) for name, data in files.items()})
    return key, files
