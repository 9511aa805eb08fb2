"""Run chapters on all cores, answering `{eval}` as JupyterLab does.

MyST-NB fills `{eval}` only when it caches nothing, and runs one chapter at a time. Here it finds
every notebook cached, and the values lie beside them in `_build/values`.
"""

import ast
import json
import os
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

from joblib import cpu_count
from jupyter_cache import get_cache
from jupyter_cache.base import CacheBundleIn
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode

from in_kernel import DATA

from .chapter import Chapter, Record, read_record, record_path

MAX_KERNELS = 4  # each needs up to a gigabyte
CACHED_NOTEBOOKS = 200
CELL_SECONDS = 3600
_STATE = "(page.as_written, list(page._values)) if 'page' in dir() else (True, [])"


class ChapterError(Exception):
    """A cell or an expression failed."""


class Run(NamedTuple):
    notebook: NotebookNode
    record: Record


def kernel_environment(build: Path, kernels: int) -> dict[str, str]:
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    # Apart from the notebooks' cache, so that trained flows and chains outlive a change of prose.
    defaults = {"H0_CACHE_DIR": str(build / "h0_cache")}
    return (defaults | os.environ) | {
        "H0_BOOK_BUILD": str(build),
        "H0_PROGRESS": "0",
        # The kernels already fill the cores. Threads that compete for them slow PyTorch tenfold.
        "OMP_NUM_THREADS": "1",
        "LOKY_MAX_CPU_COUNT": str(cpu_count() // kernels),
        "PYTHONPATH": os.pathsep.join(paths),
        # A backend chosen for the desktop would leave figures without an image.
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    }


def evaluate(client: Any, expressions: Iterable[str]) -> dict[str, Any]:
    request = client.kc.execute("", silent=True, user_expressions={e: e for e in expressions})
    answers = client.wait_for_reply(request)["content"]["user_expressions"]
    for expression, answer in answers.items():
        if answer["status"] != "ok":
            raise ChapterError(f"{{eval}}`{expression}`: {answer['ename']}: {answer['evalue']}")
    return answers


def answer_prose(client: Any, record: Record, asked: list[str], position: int) -> None:
    """Also keep all that was newly quoted, so that the prose can use it without another run."""
    state = evaluate(client, [_STATE])[_STATE]["data"]["text/plain"]
    record["as_written"], names = ast.literal_eval(state)
    fresh = [f"page.{name}" for name in names if f"page.{name}" not in record["values"]]
    # Figures are slow to draw, so each is asked for once.
    drawn = {e for e, answer in record["values"].items() if "image/png" in answer["data"]}
    for expression, answer in evaluate(
        client, [e for e in fresh + asked if e not in drawn]
    ).items():
        kept = record["values"].setdefault(expression, answer | {"after": position})
        if kept["data"]["text/plain"] != answer["data"]["text/plain"]:
            raise ChapterError(f"{expression} has two values on this page; give each a name")


def execute(chapter: Chapter, environment: dict[str, str]) -> Run:
    notebook, started = deepcopy(chapter.notebook), time.perf_counter()
    record: Record = {"values": {}, "as_written": True}
    # The user may have another kernel named python3.
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"
    client: Any = NotebookClient(
        notebook,
        timeout=CELL_SECONDS,
        record_timing=False,
        store_widget_state=False,
        extra_arguments=["--IPKernelApp.log_level=CRITICAL", "--ext=in_kernel"],
    )
    cells = [(i, cell) for i, cell in enumerate(notebook.cells) if cell.cell_type == "code"]
    try:
        if chapter.expressions[0]:
            raise ChapterError(f"{chapter.expressions[0][0]} is quoted before the first cell")
        if cells:
            with client.setup_kernel(cwd=str(chapter.path.parent), env=environment):
                about = client.wait_for_reply(client.kc.kernel_info())["content"]
                notebook.metadata.language_info = about["language_info"]
                for position, (index, cell) in enumerate(cells, start=1):
                    client.execute_cell(cell, index, execution_count=position)
                    answer_prose(client, record, chapter.expressions[position], position)
                # On Run All, JupyterLab asks only after the last cell.
                asked = [e for earlier in chapter.expressions[:-1] for e in earlier]
                answer_prose(client, record, asked, len(cells))
    except (CellExecutionError, ChapterError) as error:
        raise ChapterError(f"{chapter.name} failed:\n{error}") from None
    for _, cell in cells:
        for output in cell.outputs:
            output.get("data", {}).pop(DATA, None)  # MyST-NB would warn of it
    record["quoted"] = {
        expression.removeprefix("page."): answer["data"][DATA]["value"]
        for expression, answer in record["values"].items()
        if expression.startswith("page.") and "value" in answer["data"].get(DATA, {})
    }
    return Run(notebook, record | {"seconds": time.perf_counter() - started})


def notebook_cache(build: Path, inputs: str) -> Any:
    cache = get_cache(build / ".jupyter_cache" / inputs)
    cache.change_cache_limit(CACHED_NOTEBOOKS)
    return cache


def is_current(chapter: Chapter, build: Path, inputs: str, cache: Any) -> bool:
    try:
        cache.match_cache_notebook(chapter.notebook)
        return chapter.is_answered_by(read_record(build, chapter.name), inputs)
    except (KeyError, FileNotFoundError, json.JSONDecodeError):
        return False


def bring_up_to_date(chapters: list[Chapter], build: Path, inputs: str) -> Iterator[str]:
    """Run those that need it, in order, but each after any that it quotes. Yields a log."""
    cache = notebook_cache(build, inputs)
    quoted = [other for chapter in chapters for other in chapter.quoted]
    if quoted:
        first = [chapter for chapter in chapters if not chapter.quoted] + quoted
        yield from bring_up_to_date(list({c.name: c for c in first}.values()), build, inputs)
    stale = [chapter for chapter in chapters if not is_current(chapter, build, inputs, cache)]
    kernels = max(min(sum(bool(chapter.code) for chapter in stale), cpu_count(), MAX_KERNELS), 1)
    environment, failures = kernel_environment(build, kernels), []
    with ThreadPoolExecutor(kernels) as pool:
        running = {pool.submit(execute, chapter, environment): chapter for chapter in stale}
        try:
            for future in as_completed(running):
                chapter = running[future]
                try:
                    notebook, record = future.result()
                except ChapterError as error:
                    failures.append(str(error))  # the others go on, and are kept
                    continue
                bundle = CacheBundleIn(notebook, str(chapter.path))
                cache.cache_notebook_bundle(bundle, check_validity=False, overwrite=True)
                path = record_path(build, chapter.name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(record | {"key": chapter.key(inputs)}), "utf-8")
                if chapter.code:
                    yield f"{chapter.name}: executed in {record['seconds']:.0f} s"
        finally:
            pool.shutdown(cancel_futures=True)
    if failures:
        raise ChapterError("\n\n".join(failures))
