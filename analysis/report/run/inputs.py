"""The models and data sets that the file of an analysis names, and the user's files behind them."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from analysis.errors import InputError, choose
from analysis.likelihood.dataset import DataSet
from analysis.likelihood.reading.bao_file import read_bao
from analysis.likelihood.reading.supernova_file import read_supernovae
from analysis.likelihood.releases import BUNDLED, probe
from analysis.models.builtin import run_file
from analysis.report.folder import digest
from analysis.support.cache import fingerprint
from analysis.tables.catalog import NAMES
from analysis.tables.loading import load
from analysis.tables.table import Table

# What a key's value may be, in words, and the test of it.
TEXT, TEXTS = "text in quotes", "text or a list of texts"
TABLE, COUNT = "a table", "0, 1, 2 or more"
_NUMBER, _SWITCH, _RANGE = "a number", "true or false", "two redshifts, as in [0.6, 3]"
_TESTS = {
    TEXT: lambda x: type(x) is str,
    TEXTS: lambda x: type(x) in (str, list) and all(type(item) is str for item in x),
    TABLE: lambda x: type(x) is dict,
    COUNT: lambda x: type(x) is int and x >= 0,
    _NUMBER: lambda x: type(x) in (int, float),
    _SWITCH: lambda x: type(x) is bool,
    _RANGE: lambda x: type(x) is list and [type(z) in (int, float) for z in x] == [True, True],
}
_KINDS = {
    "table": dict.fromkeys(("covariance", "systematics", "systematics_scale"), TEXT)
    | dict.fromkeys(("columns", "add", "select", "drop", "systematics_rows"), TEXTS),
    "bao": {"covariance": TEXT, "fiducial_rd": _NUMBER, "z": _RANGE},
    "supernovae": {"covariance": TEXT, "systematics": TEXT, "calibrators": _SWITCH, "z": _RANGE},
    "probe": {"z": _RANGE},
}


@contextmanager
def at(key: str) -> Iterator[None]:
    """Name the key in any refusal."""
    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(f"{key}: {error}") from None


def check(table: Mapping[str, Any], allowed: Mapping[str, str]) -> None:
    for key, value in table.items():
        if not _TESTS[choose(allowed, key, "key")](value):
            raise InputError(f"{key} must be {allowed[key]}, not {value!r}")


@dataclass
class Inputs:
    """Reads what a file names, and keeps what is needed to repeat that.

    Attributes:
        folder: The folder of the TOML file, to which its paths are relative.
        sets: Its table of that name.
        loaded: Each data set that was read, with a hash of all that determines its likelihood.
        sources: The user's Python files, by their paths relative to a copy of the TOML file.
        moved: The new reference to each Python file whose copy cannot have the same path.
        hashes: The SHA-256 of each data file, and of the numbers in each bundled data set.
    """

    folder: Path
    sets: Mapping[str, Any]
    loaded: dict[str, tuple[Table | DataSet, object]] = field(default_factory=dict)
    sources: dict[str, bytes] = field(default_factory=dict)
    moved: dict[str, str] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)

    def data(self, name: str) -> tuple[Table | DataSet, object]:
        """Each is read once, however many combinations use it."""
        if name in self.loaded:
            return self.loaded[name]
        if name in self.sets:
            with at(f"sets.{name}"):
                data, origin = self._read(self.sets[name])
            data = data.changed(name=name) if isinstance(data, DataSet) else data
        else:
            if not Path(name).suffix and not (self.folder / name).is_file():
                choose(dict.fromkeys([*NAMES, *BUNDLED, *self.sets]), name, "data set")
            is_probe = name in BUNDLED or ".py:" in name
            data, origin = self._read({"probe" if is_probe else "table": name})
        return self.loaded.setdefault(name, (data, fingerprint(data.name, origin)))

    def _read(self, given: Any) -> tuple[Table | DataSet, object]:
        kinds = [kind for kind in _KINDS if isinstance(given, dict) and kind in given]
        if len(kinds) != 1:
            raise InputError(f"give it exactly one of the keys {', '.join(_KINDS)}")
        check(given, {(kind := kinds[0]): TEXT, **_KINDS[kind]})
        options, contents = dict(given), list[object]()

        def located(name: Any) -> Any:
            if isinstance(name, list):
                return list(map(located, name))
            self.hashes[name] = digest((path := self._file(name)).read_bytes())
            contents.append(self.hashes[name])
            return path

        source, z = options.pop(kind), options.pop("z", None)
        of_files = ["covariance", "systematics" if kind == "supernovae" else "add"]
        options |= {key: located(options[key]) for key in of_files if key in options}
        if kind == "table":
            self.hashes |= {source: load(source).digest} if source in NAMES else {}
            table = load(source if source in NAMES else located(source), **options)
            return table, (given, contents, table.digest)
        data: DataSet
        if kind != "probe":
            data = (read_bao if kind == "bao" else read_supernovae)(located(source), **options)
        elif ".py:" in source:
            reference, contents = self.python(source)
            file, _, name = reference.rpartition(":")
            found = {k: x for k, x in run_file(file).items() if isinstance(x, DataSet)}
            data = choose(found, name, f"h0.DataSet in {file}")
        else:
            data = probe(source)
            self.hashes[source] = digest(data.values.tobytes())
        data = data.between(*z) if z else data
        return data, (given, contents, data.values, data.z, data.noise)

    def _file(self, name: str) -> Path:
        if not (path := self.folder / Path(name).expanduser()).is_file():
            raise InputError(f"there is no file {path}")
        return path

    def python(self, reference: str) -> tuple[str, list[object]]:
        """`FILE.py:NAME` with the file's full path, and the sources on which it depends."""
        given, _, name = reference.rpartition(":")
        if not given:
            return reference, []
        path, place = self._file(given), Path(given).parent
        if place.is_absolute() or {"..", "~"} & {*place.parts}:
            place = Path(f"outside-{digest(bytes(place))[:6]}")
            self.moved[reference] = f"{(place / path.name).as_posix()}:{name}"
        files = sorted(_with_imports(path, path.parent, set()))
        found = {(place / f.relative_to(path.parent)).as_posix(): f.read_bytes() for f in files}
        self.sources |= found
        return f"{path}:{name}", list(found.values())


def _with_imports(file: Path, folder: Path, found: set[Path]) -> set[Path]:
    """A Python file, with the modules and packages in `folder` that it imports, however deeply."""
    found.add(file)
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except SyntaxError:  # Running the file will report it.
        return found
    names = [a.name for node in nodes if isinstance(node, ast.Import) for a in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    for name in {name.partition(".")[0] for name in names} - {"analysis"}:
        for module in {*folder.glob(f"{name}.py"), *folder.glob(f"{name}/**/*.py")} - found:
            _with_imports(module, folder, found)
    return found
