"""A store's write-ahead log, seen as a file: https://sqlite.org/fileformat2.html#walformat."""

import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from time import monotonic

from uniclip_actors.storage.layout import log_of, witness_of

PAGE_BYTES = 4096

_MAGIC_AND_VERSION = (0x377F0682, 3007000)
_HEADER = struct.Struct(">4I8s8x")
"""Magic, version, page size, checkpoint number, salt, checksum."""
_FRAME = struct.Struct(f">2I8s8x{PAGE_BYTES}x")
"""Page number, the store's pages if this ends a commit, salt, checksum, page."""
_NOTE_GAP_S = 1.0


def log_of_pages(pages: Iterable[tuple[int, bytes]], page_count: int) -> Iterator[bytes]:
    """A log that replaces these pages, each in a commit of its own."""
    header = _HEADER.pack(*_MAGIC_AND_VERSION, PAGE_BYTES, 0, salt := os.urandom(8))[:-8]
    checksum = _checksum(bytes(8), header)
    yield header + checksum
    for number, page in pages:
        place = struct.pack(">2I", number, page_count)
        checksum = _checksum(checksum, place + page)
        yield place + salt + checksum + page


def _checksum(before: bytes, data: bytes) -> bytes:
    first, second = struct.unpack(">2I", before)
    for even, odd in struct.iter_unpack("<2I", data):
        first = (first + even + second) & 0xFFFFFFFF
        second = (second + odd + first) & 0xFFFFFFFF
    return struct.pack(">2I", first, second)


class LogWatch:
    """Notices lost commits. SQLite takes any harm to a log for a write that was cut off.

    While a store has commits in its log, its witness holds a length that the log has reached. That
    note is never flushed, since one that is lost only says less.
    """

    def __init__(self, store: Path) -> None:
        self._log = log_of(store)
        self._witness = witness_of(store)
        self._next_note_s = 0.0
        self.noted_bytes = 0
        """At a store's opening, this is 0 unless its last user crashed."""
        with suppress(FileNotFoundError):
            self.noted_bytes = int.from_bytes(self._witness.read_bytes())

    def committed(self) -> None:
        if (now_s := monotonic()) >= self._next_note_s:
            with suppress(OSError), self._witness.open("r+b") as file:
                self._next_note_s = now_s + _NOTE_GAP_S
                if (length := self._log.stat().st_size) != self.noted_bytes:
                    self.noted_bytes = length
                    file.write(length.to_bytes(8))

    def forget(self) -> None:
        """Comes before the log is emptied."""
        if self.noted_bytes:
            with suppress(OSError):
                os.truncate(self._witness, 0)
        self.noted_bytes, self._next_note_s = 0, 0.0

    def has_lost_commits(self, frames_recovered: int) -> bool:
        """A crash can tear the last commit alone, since each is flushed before the next begins."""
        log = self._log.read_bytes()
        if len(log) < max(self.noted_bytes, _HEADER.size):
            return True
        *_, salt = _HEADER.unpack_from(log)
        starts = range(_HEADER.size, len(log) - _FRAME.size + 1, _FRAME.size)
        dropped = (_FRAME.unpack_from(log, start) for start in starts[frames_recovered:])
        return sum(bool(ends) and its_salt == salt for _, ends, its_salt in dropped) > 1
