"""Never show a stale number.

jupyter-cache reruns a notebook only when its own cells change, so the cache is named after
everything else that the cells depend on.
"""

import hashlib
import shutil
import sys
import tomllib
from importlib.metadata import distributions
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment
from sphinx.errors import SphinxError
from sphinx.util.logging import getLogger

from .chapter import Chapter
from .execution import ChapterError, bring_up_to_date

INPUTS = ("analysis/**/*", "data/**/*", "benchmarks/results.json", "book/_ext/in_kernel.py")
NOT_SOURCES = {"__pycache__", ".ipynb_checkpoints", "results"}  # the last is the tutorial's


def input_files(project: Path) -> list[Path]:
    """The files that cells read, relative to the project."""
    files = (path for pattern in INPUTS for path in project.glob(pattern) if path.is_file())
    return sorted(
        name
        for name in (path.relative_to(project) for path in files)
        if not any(part == "__pycache__" or part.startswith(".") for part in name.parts)
    )


def fingerprint(project: Path) -> str:
    """A hash of the input files, the pins and the installed versions."""
    contents = [
        (name.as_posix(), hashlib.sha256((project / name).read_bytes()).hexdigest())
        for name in input_files(project)
    ]
    pins = tomllib.loads((project / "pyproject.toml").read_text("utf-8"))["project"]
    installed = sorted({f"{package.name} {package.version}" for package in distributions()})
    return hashlib.sha256(repr((contents, pins, installed, sys.version)).encode()).hexdigest()[:16]


def choose_execution_cache(app: Sphinx, config: Config) -> None:
    caches = app.outdir.parent / ".jupyter_cache"
    current = caches / fingerprint(app.srcdir.parent)
    for outdated in set(caches.glob("*/")) - {current}:
        shutil.rmtree(outdated)
    config.nb_execution_cache_path = str(current)


def execute_chapters(app: Sphinx, env: BuildEnvironment, pages: list[str]) -> None:
    """The longest start first, so that no core is left idle at the end."""
    ordered = dict.fromkeys([p for p in app.config.longest_chapters if p in pages] + sorted(pages))
    chapters = [Chapter(app.srcdir, page) for page in ordered]
    inputs = Path(app.config.nb_execution_cache_path).name
    try:
        for line in bring_up_to_date(chapters, app.outdir.parent, inputs):
            getLogger(__name__).info(line)
    except ChapterError as error:
        raise SphinxError(str(error)) from None


def sources(app: Sphinx) -> str:
    """A hash of everything that the rendered pages depend on."""
    tops = (top for top in app.srcdir.iterdir() if top.name != "_build")
    paths = (path.relative_to(app.srcdir) for top in tops for path in (top, *top.rglob("*")))
    files = sorted(
        p for p in paths if NOT_SOURCES.isdisjoint(p.parts) and (app.srcdir / p).is_file()
    )
    contents = [(file, (app.srcdir / file).read_bytes()) for file in files]
    pages = (file.with_suffix("").as_posix() for file in files if file.suffix == ".md")
    keys = [Chapter(app.srcdir, page).key("") for page in pages]
    state = contents, keys, app.config.nb_execution_cache_path, app.outdir, app.config.nitpicky
    return hashlib.sha256(repr(state).encode()).hexdigest()


def discard_rendered_pages(app: Sphinx, config: Config) -> None:
    """After any change, render every page: Sphinx does not know which quotes values from which."""
    build, current = app.outdir.parent, sources(app)
    stamp = build / ".rendered"
    unchanged = stamp.exists() and stamp.read_text() == current
    stamp.unlink(missing_ok=True)
    # Sphinx's own record hashes this machine's paths, so it is kept out of the published pages.
    record, aside = Path(app.outdir, ".buildinfo"), Path(build, ".buildinfo")
    if unchanged and aside.exists() and app.outdir.exists():
        aside.replace(record)

    def stamp_clean_build(app: Sphinx, error: Exception | None) -> None:
        if record.exists():
            record.replace(aside)
        if error is None and not app._warncount:
            stamp.write_text(current)

    app.connect("build-finished", stamp_clean_build)
    for rendered in {app.doctreedir, build / "jupyter_execute", app.outdir}:
        if not unchanged and build.name == "_build" and rendered.exists():
            shutil.rmtree(rendered)
            rendered.mkdir()
