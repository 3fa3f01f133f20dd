"""Files that are whole or absent, whenever the power fails."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from uniclip_actors.runtime.ports import Disk

PARTIAL_SUFFIX = ".partial"

_WRITE_BEHIND_BYTES = 32 << 20


def make_folder(disk: Disk, path: Path) -> None:
    """Makes a folder that only this user can open."""
    if not path.is_dir():
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        flush_folder(disk, path.parent)


def replace_file(disk: Disk, path: Path, chunks: Iterable[bytes]) -> None:
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            unhurried = 0
            for chunk in chunks:
                unhurried += file.write(chunk)
                if disk.flushes and unhurried >= _WRITE_BEHIND_BYTES // 4:
                    unhurried = 0
                    write_behind(file.fileno(), file.tell())
            file.flush()
            if disk.flushes:
                flush(file.fileno())
        with disk.commit():
            partial.replace(path)
            flush_folder(disk, path.parent)
    except Exception:
        partial.unlink(missing_ok=True)
        raise


def write_behind(descriptor: int, end: int) -> None:
    """Starts a large file's latest bytes towards the disk, and frees the pages that have arrived.

    The last flush is then short, nobody's commit waits behind it, and the same few pages serve the
    whole file, which costs far less than finding fresh ones.
    """
    if sys.platform == "linux":
        start = max(0, end - _WRITE_BEHIND_BYTES)
        os.posix_fadvise(descriptor, start, end - start, os.POSIX_FADV_DONTNEED)


def flush(descriptor: int) -> None:
    """On macOS `fsync` stops at the drive's cache, so a row could outlast a file that it names."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # Some file systems lack it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def flush_folder(disk: Disk, path: Path) -> None:
    if disk.flushes and os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            flush(descriptor)
        finally:
            os.close(descriptor)
