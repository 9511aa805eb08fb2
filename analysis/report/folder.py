"""Writing a set of files into a folder that may also hold the user's own."""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from analysis.errors import InputError

Files = dict[str, bytes]  # The contents of files, by their paths within a folder.
PAGE = "index.html"
_STAGING = ".h0-partial-"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def inside(folder: Path, name: str) -> Path:
    """The path of a name from a saved record, which must not lead out of the folder."""
    if Path(name).anchor or ".." in Path(name).parts:
        raise InputError(f"the record in {folder} names {name}, which is outside that folder")
    return folder / name


def _record(folder: Path, stem: str) -> Path:
    return folder / f".h0-{stem}.json"


def _unedited(folder: Path, stem: str) -> dict[str, str]:
    """The files of the last run that are still as it wrote them, with their digests.

    The record gives each name a digest, or two while one run's files are replacing another's.
    """
    with suppress(OSError, ValueError, TypeError):
        recorded = json.loads(_record(folder, stem).read_bytes())
        present = (name for name in recorded if inside(folder, name).is_file())
        found = {name: digest((folder / name).read_bytes()) for name in present}
        return {name: now for name, now in found.items() if now in recorded[name]}
    return {}


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def require_free(folder: Path, stem: str, names: Iterable[str]) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    there = [name for name in names if (folder / name).exists() or (folder / name).is_symlink()]
    ours = _unedited(folder, stem) if there else {}
    for name in there:
        if name not in ours:
            raise InputError(
                f"{folder / name} was not written by h0, or has been edited since; "
                "move it, or choose another folder"
            )


def write_together(folder: Path, stem: str, files: Mapping[str, bytes]) -> None:
    """Replace the last run of this `stem`. Nothing appears until every file is on the disk."""
    old, record = _unedited(folder, stem), _record(folder, stem)
    # A file that is already as it should be is no conflict. That lets `run` read its input here.
    others = (name for name in files if name not in old)
    require_free(folder, stem, [k for k in others if not _holds(folder / k, files[k])])
    new = {name: digest(content) for name, content in files.items()}
    either = {name: [old.get(name), new.get(name)] for name in old | new}
    folder.mkdir(parents=True, exist_ok=True)
    for abandoned in folder.glob(f"{_STAGING}*"):
        # Another command may be writing here now. Version 0.1.0 named no command.
        if abandoned.name.removeprefix(_STAGING).rpartition("-")[0] in (stem, ""):
            shutil.rmtree(abandoned, ignore_errors=True)

    with TemporaryDirectory(prefix=f"{_STAGING}{stem}-", dir=folder) as temporary:
        staging = Path(temporary)
        for name, content in files.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_bytes(content)
        (staging / ".either").write_text(json.dumps(either))
        (staging / ".new").write_text(json.dumps(new, indent=1))
        # From here on, a kill at any point leaves only files that the record knows.
        (staging / ".either").replace(record)

        def move_in() -> None:
            for name in old.keys() - new.keys():
                (folder / name).unlink(missing_ok=True)
                for emptied in Path(name).parents[:-1]:
                    with suppress(OSError):
                        (folder / emptied).rmdir()
            for name, target in (*((name, folder / name) for name in new), (".new", record)):
                if (staging / name).exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    (staging / name).replace(target)

        try:
            move_in()
        except KeyboardInterrupt:
            move_in()  # a moment's work, which spares the user a mixture of two results
            raise
