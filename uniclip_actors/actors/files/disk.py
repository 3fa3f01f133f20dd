"""Which names the cache's file system can hold, and flushing many files to it at once."""

import ctypes
import os
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from uniclip_actors.actors.files.names import NameRules

_SINGLE_FLUSHES_MAX = 16


def probe_name_rules(folder: Path) -> NameRules:
    """Asks the file system, since any system can mount one that ignores case, or a FAT disk."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        Path(scratch, "Case").touch()
        folds = sys.platform == "darwin" or Path(scratch, "case").exists()
        try:
            Path(scratch, "why?").touch()
        except OSError:
            return NameRules(windows=True, folds=True)
        return NameRules(windows=False, folds=folds)


def flush_all(files: Iterable[str], folders: Sequence[str], count: int) -> None:
    if sys.platform == "linux" and count > _SINGLE_FLUSHES_MAX:
        descriptor = os.open(folders[0], os.O_RDONLY)
        try:
            if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
                raise OSError(ctypes.get_errno(), "syncfs failed")
        finally:
            os.close(descriptor)
        return
    posix = os.name == "posix"  # Windows flushes no folder, and only a file that may be written.
    for path in (*files, *folders) if posix else files:
        descriptor = os.open(path, os.O_RDONLY if posix else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
