"""The host's own files, and those that it writes for the user."""

import os
import stat

import pytest

from uniclip_actors.hosts.files import LocalFiles
from uniclip_actors.hosts.private import replace_private_file

WRITERS = {
    "a setting": replace_private_file,
    "an export": lambda path, data: LocalFiles().write(str(path), [data]),
    "an output": lambda path, data: LocalFiles().replace(str(path.parent), path.name, data),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_file_is_private_and_its_content_and_then_its_name_are_flushed(
    write, tmp_path, monkeypatch
):
    path, flushed = tmp_path / "file", []
    monkeypatch.setattr(
        os, "fsync", lambda fd: flushed.append((os.fstat(fd).st_ino, path.exists()))
    )
    write(path, b"new")
    assert flushed == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o600)
    assert list(tmp_path.iterdir()) == [path]


def test_an_output_cannot_be_named_outside_its_folder(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    with pytest.raises(ValueError, match="Invalid name"):
        LocalFiles().replace(str(folder), "../escaped", b"new")
    assert list(tmp_path.rglob("*")) == [folder]
