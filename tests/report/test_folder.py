import hashlib
import json
import shutil
from pathlib import Path

import pytest

from analysis.errors import InputError
from analysis.report.folder import write_together

FIRST, SECOND = {"a": b"1", "b": b"1", "c": b"1"}, {"a": b"2", "b": b"2", "d": b"2"}


def content(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def before_rename(monkeypatch, count, action):
    calls, rename = iter(range(100)), Path.replace

    def renaming(path, target):
        if next(calls) == count:
            action()
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", renaming)


@pytest.mark.parametrize("renames", range(5))
@pytest.mark.parametrize("earlier", [{}, FIRST])
def test_a_rerun_mends_a_folder_whose_run_was_killed(tmp_path, monkeypatch, earlier, renames):
    folder, killed = tmp_path / "out", tmp_path / "killed"
    write_together(folder, "fit", earlier)
    before_rename(monkeypatch, renames, lambda: shutil.copytree(folder, killed))
    write_together(folder, "fit", SECOND)
    assert list(killed.glob(".h0-partial-*"))
    write_together(killed, "fit", {"a": b"3", "c": b"3"})
    assert sorted(path.name for path in killed.iterdir()) == [".h0-fit.json", "a", "c"]
    assert content(killed) == {"a": b"3", "c": b"3"}


@pytest.mark.parametrize("renames", range(5))
def test_ctrl_c_leaves_one_whole_result(tmp_path, monkeypatch, renames):
    def interrupt():
        raise KeyboardInterrupt

    write_together(tmp_path, "fit", FIRST)
    before_rename(monkeypatch, renames, interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_together(tmp_path, "fit", SECOND)
    assert content(tmp_path) == (SECOND if renames else FIRST)


def test_a_folder_of_the_first_release_is_replaced_but_for_edited_files(tmp_path):
    digest = hashlib.sha256(b"1").hexdigest()
    (tmp_path / ".h0-fit.json").write_text(json.dumps(dict.fromkeys(FIRST, digest)))
    for name, text in {**FIRST, "c": b"edited"}.items():
        (tmp_path / name).write_bytes(text)
    (tmp_path / ".h0-partial-x1_y2z3w").mkdir()
    (running := tmp_path / ".h0-partial-mrsa-x1_y2z3w").mkdir()
    with pytest.raises(InputError, match="edited since"):
        write_together(tmp_path, "fit", FIRST)
    write_together(tmp_path, "fit", SECOND)
    assert content(tmp_path) == {**SECOND, "c": b"edited"}
    assert list(tmp_path.glob(".h0-partial-*")) == [running]
