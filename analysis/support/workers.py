"""Running tasks in other processes: on this machine, or on a Dask cluster."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice, starmap
from typing import Any

from analysis.errors import InputError

_CONNECT_SECONDS = 5
_TASKS_IN_FLIGHT = 256  # bounds memory


def on_cores(
    jobs: int | None, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]
) -> Iterator[Any]:
    """Results in order, from `jobs` processes or from one for each core."""
    from joblib import Parallel, delayed

    workers = Parallel(jobs or -1, return_as="generator", max_nbytes=None)
    with warnings.catch_warnings():
        # joblib mistakes a worker's import of PyTorch for a leak, and replaces the worker.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        yield from workers(starmap(delayed(function), tasks))


def connect(scheduler: Any) -> AbstractContextManager[Any]:
    """A client for an address; a client that the user made stays theirs to close."""
    if not isinstance(scheduler, str):
        return nullcontext(scheduler)
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install distributed") from None
    try:
        return Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None


def on_cluster(
    scheduler: Any, function: Callable[..., Any], tasks: Iterator[tuple[Any, ...]]
) -> Iterator[Any]:
    """Results as they finish. Dask reruns the tasks of a worker that dies."""
    with connect(scheduler) as client:
        from distributed import as_completed

        def submit(count: int) -> list[Any]:
            return [client.submit(function, *task, pure=False) for task in islice(tasks, count)]

        if not client.nthreads():
            print("Waiting for a worker to join the cluster.", file=sys.stderr)
        pending = as_completed(submit(_TASKS_IN_FLIGHT), loop=client.loop)
        for future in pending:
            yield future.result()
            pending.update(submit(1))
