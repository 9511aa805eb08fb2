"""The two ways to set up: ./run with pip, and environment.yml with conda."""

import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

PROJECT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
ENVIRONMENT = yaml.safe_load((PROJECT / "environment.yml").read_text(encoding="utf-8"))
CONDA_NAMES = {"matplotlib": "matplotlib-base", "torch": "pytorch-cpu"}

# Stands in for Python, with a pip that only notes its calls and dies when told to.
FAKE_PYTHON = """#!/bin/sh
case "$1 $2" in
    "-m venv") rm -rf "$4" && mkdir -p "$4/bin" && cp "$0" "$4/bin/python" ;;
    "-m pip")
        echo "$@" >>"pip-$3"
        [ ! -e interrupt ] && [ ! -e "no-$3" ] ;;
    *) exec "$REAL_PYTHON" "$@" ;;
esac
"""

needs_shell = pytest.mark.skipif(os.name != "posix", reason="./run is a shell script")


def test_conda_pins_the_same_releases_as_pip() -> None:
    *from_conda, pip_section = ENVIRONMENT["dependencies"]
    *from_pip, _ = pip_section["pip"]
    pins = dict(pin.replace("==", "=").split("=") for pin in from_conda + from_pip if pin != "pip")
    expected = {"python": PYPROJECT["requires-python"].removeprefix(">=")}
    for requirement in PYPROJECT["dependencies"]:
        name, version = requirement.split(">=")
        expected[CONDA_NAMES.get(name, name)] = version
    assert pins == expected


def test_conda_installs_the_same_extras_as_run() -> None:
    project = ENVIRONMENT["dependencies"][-1]["pip"][-1]
    extras = project.removeprefix("-e .[").removesuffix("]")
    assert f"extras={extras} " in (PROJECT / "run").read_text(encoding="utf-8")
    assert set(extras.split(",")) <= set(PYPROJECT["optional-dependencies"])


@dataclass(frozen=True)
class Checkout:
    root: Path

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        pythons = {"PYTHON": str(self.root / "python"), "REAL_PYTHON": sys.executable}
        return subprocess.run(
            [self.root / "run", *command], env=os.environ | pythons, capture_output=True, text=True
        )

    def edit_pyproject(self, old: str, new: str) -> None:
        path = self.root / "pyproject.toml"
        path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")

    @property
    def installs(self) -> int:
        return len((self.root / "pip-install").read_text().splitlines())


@pytest.fixture
def checkout(tmp_path: Path) -> Checkout:
    root = tmp_path / "my checkout"
    root.mkdir()
    for name in ("run", "pyproject.toml"):
        shutil.copy(PROJECT / name, root)
    (root / "python").write_text(FAKE_PYTHON)
    (root / "python").chmod(0o755)
    return Checkout(root)


@needs_shell
def test_run_sets_up_once_and_passes_the_command_on(checkout: Checkout) -> None:
    assert checkout.run("printf", "%s;", "a b", "c").stdout == "a b;c;"
    assert checkout.run("sh", "-c", "exit 7").returncode == 7
    assert checkout.installs == 1


@needs_shell
def test_run_sets_up_again_for_new_pins_but_not_for_tool_settings(checkout: Checkout) -> None:
    checkout.run("true")
    checkout.edit_pyproject("line-length = ", "line-length = 1")
    checkout.run("true")
    assert checkout.installs == 1
    checkout.edit_pyproject("emcee>=", "emcee>=1")
    checkout.run("true")
    assert checkout.installs == 2


@needs_shell
def test_run_starts_afresh_after_an_interrupted_set_up(checkout: Checkout) -> None:
    (checkout.root / "interrupt").touch()
    interrupted = checkout.run("echo", "ran")
    assert interrupted.returncode != 0
    assert interrupted.stdout == ""

    (checkout.root / "interrupt").unlink()
    leftover = checkout.root / ".venv" / "half-installed"
    leftover.touch()
    assert checkout.run("echo", "ran").stdout == "ran\n"
    assert not leftover.exists()


@needs_shell
def test_run_sets_up_again_in_a_moved_checkout(checkout: Checkout) -> None:
    checkout.run("true")
    moved = Checkout(checkout.root.rename(checkout.root.with_name("elsewhere")))
    moved.run("true")
    assert moved.installs == 2


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere PyPI's PyTorch has no CUDA")
@pytest.mark.parametrize("answers", [True, False])
def test_run_prefers_the_cpu_build_and_goes_on_without_it(checkout: Checkout, answers) -> None:
    if not answers:
        (checkout.root / "no-download").touch()
    finished = checkout.run("echo", "ran")
    assert finished.stdout == "ran\n"
    assert ("out of reach" in finished.stderr) != answers
    (download,) = (checkout.root / "pip-download").read_text().splitlines()
    assert "--retries 0" in download and "/whl/cpu" in download and "-d .venv/wheels" in download
    assert "-f .venv/wheels" in (checkout.root / "pip-install").read_text()
