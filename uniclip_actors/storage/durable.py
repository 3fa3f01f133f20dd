"""Files that are whole or absent, whenever the power fails."""

import os
from collections.abc import Iterable
from pathlib import Path

from uniclip_actors.runtime.ports import Disk

PARTIAL_SUFFIX = ".partial"


def make_folder(disk: Disk, path: Path) -> None:
    """Makes a folder that only this user can open."""
    if not path.is_dir():
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        flush_folder(disk, path.parent)


def replace_file(disk: Disk, path: Path, chunks: Iterable[bytes]) -> None:
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines(chunks)
            file.flush()
            if disk.flushes:
                os.fsync(file.fileno())
        with disk.commit():
            partial.replace(path)
            flush_folder(disk, path.parent)
    except Exception:
        partial.unlink(missing_ok=True)
        raise


def flush_folder(disk: Disk, path: Path) -> None:
    if disk.flushes and os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
