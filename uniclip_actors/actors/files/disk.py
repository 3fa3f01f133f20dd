"""Which names the cache's file system can hold, and flushing many files to it at once."""

import ctypes
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

from uniclip_actors.actors.files.names import NameRules
from uniclip_actors.storage.durable import flush

_SINGLE_FLUSHES_MAX = 16
_EARLY_FLUSH_FILES = 1400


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


class Flusher:
    """Makes many files durable at once. On Linux it starts while they are still being written."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unflushed = 0
        self._early: threading.Thread | None = None
        self._error: OSError | None = None

    @property
    def has_begun(self) -> bool:
        return self._early is not None

    def wrote(self, count: int) -> None:
        self._unflushed += count
        idle = not (self._early and self._early.is_alive())
        if sys.platform == "linux" and idle and self._unflushed >= _EARLY_FLUSH_FILES:
            self._unflushed = 0
            self._early = threading.Thread(target=self._flush_disk, name="flush", daemon=True)
            self._early.start()

    def finish(self, files: Iterable[str], folders: Iterable[str], count: int) -> None:
        if sys.platform == "linux" and count > _SINGLE_FLUSHES_MAX:
            self._flush_disk()
        else:
            posix = os.name == "posix"  # Windows flushes no folder, and only a writable file.
            for path in chain(files, folders) if posix else files:
                _with_open(path, os.O_RDONLY if posix else os.O_RDWR, os.fsync)
            if sys.platform == "darwin":  # One flush of the drive's cache covers all before it.
                _with_open(str(self._folder), os.O_RDONLY, flush)
        if self._early:
            self._early.join()
        if self._error:
            raise self._error

    def _flush_disk(self) -> None:
        """Keeps its error, since the system may report one only once."""
        try:
            _with_open(str(self._folder), os.O_RDONLY, _syncfs)
        except OSError as error:
            self._error = error


def _syncfs(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
        raise OSError(ctypes.get_errno(), "syncfs failed")


def _with_open(path: str, flags: int, use: Callable[[int], None]) -> None:
    descriptor = os.open(path, flags)
    try:
        use(descriptor)
    finally:
        os.close(descriptor)
