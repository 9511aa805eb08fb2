"""Clocks for calls and for whole processes."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeVar
from unittest.mock import patch

Answer = TypeVar("Answer")


def timed(work: Callable[[], Answer], repeats: int = 1) -> tuple[float, Answer]:
    """The shortest time in seconds, and the answer."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), answer


@contextmanager
def empty_cache(variable: str = "H0_CACHE_DIR") -> Iterator[None]:
    with TemporaryDirectory() as folder, patch.dict(os.environ, {variable: folder}):
        yield


class Cost(NamedTuple):
    """Wall time, the peak memory of the largest process, and what was printed."""

    seconds: float
    gigabytes: float
    output: str


# A child's peak memory starts from its parent's, so a small process stands in between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


_THREADS = ("LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def process_cost(command: Sequence[str], *, one_core: bool = False) -> Cost:
    environment = {**os.environ, **dict.fromkeys(_THREADS if one_core else (), "1")}
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *command], capture_output=True, text=True, env=environment
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    output, _, last = done.stdout.rstrip().rpartition("\n")
    seconds, memory = last.split()
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(round(float(seconds), 2), round(float(memory) * unit / 1e9, 2), output)


def command_cost(arguments: str, *, one_core: bool = False) -> Cost:
    """Of `h0` in a new process."""
    program = str(Path(sys.executable).with_name("h0"))
    return process_cost([program, *shlex.split(arguments)], one_core=one_core)


def duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}" if seconds < 1000 * size else f"{seconds:.0f} s"
    return f"{seconds * 1e6:.3g} µs"
