import os
import sys

import pytest

from uniclip_actors.runtime.system import SystemDisk
from uniclip_actors.storage.durable import replace_file


def test_on_macos_a_file_and_its_folder_are_flushed_past_the_drives_cache(tmp_path, monkeypatch):
    fcntl, flushed = pytest.importorskip("fcntl"), []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        patch.setattr(
            fcntl, "fcntl", lambda file, how: flushed.append((os.fstat(file).st_ino, how))
        )
        replace_file(SystemDisk(), tmp_path / "file", [b"whole"])
    assert flushed == [(path.stat().st_ino, 51) for path in (tmp_path / "file", tmp_path)]
