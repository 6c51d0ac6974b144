import os
import stat

import pytest

from mem_universe import disk
from mem_universe.errors import Unavailable


def test_a_file_is_synced_before_its_rename_and_each_changed_folder_after(tmp_path, monkeypatch):
    steps, fsync, replace = [], os.fsync, os.replace
    monkeypatch.setattr(os, "fsync", lambda descriptor: (steps.append(os.fstat(descriptor).st_ino), fsync(descriptor)))
    monkeypatch.setattr(os, "replace", lambda *names: (steps.append("rename"), replace(*names)))
    file = tmp_path / "new/file"

    disk.write_file(file, b"text", 0o600)

    assert steps[:2] == [file.stat().st_ino, "rename"]
    assert set(steps[2:]) == {file.parent.stat().st_ino, tmp_path.stat().st_ino}
    assert (file.read_bytes(), stat.S_IMODE(file.stat().st_mode)) == (b"text", 0o600)


@pytest.mark.parametrize("failing", ["write", "fsync", "replace"])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, failing):
    def fail(*_):
        raise OSError("No space left on device")

    disk.write_file(tmp_path / "file", b"old")
    with monkeypatch.context() as full, pytest.raises(OSError, match="No space"):
        full.setattr(os, failing, fail)
        disk.write_file(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_state_file_shows_what_another_writer_saved(tmp_path):
    reader, writer = disk.StateFile(tmp_path / "state/a.json"), disk.StateFile(tmp_path / "state/a.json")
    assert reader.read() == {}
    for value in (1, 2):
        writer.write(value=value)
        assert reader.read() == {"value": value, "format": 1}


@pytest.mark.parametrize(
    ("content", "advice"), [("{", "Restore it"), ("[1]", "Restore it"), ('{"format": 2}', "Upgrade")]
)
def test_a_state_file_that_cannot_be_used_is_named(tmp_path, content, advice):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(Unavailable, match=rf"a\.json.*{advice}"):
        disk.StateFile(tmp_path / "a.json").read()
