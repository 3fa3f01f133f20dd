"""Records: a two-byte length and that many bytes. An empty one is a sign of life."""

from collections.abc import Callable
from threading import Lock

from uniclip_actors.runtime.network import Buffer

LENGTH_BYTES = 2
HEARTBEAT = bytes(LENGTH_BYTES)

_STRANGER_BYTES_MAX = 64 << 10
_MEMBER_BYTES_MAX = 4 << 20


def record(data: Buffer) -> bytes:
    return len(data).to_bytes(LENGTH_BYTES) + data


class Inflow:
    """The bounded queue of records between a transport and the session supervisor."""

    def __init__(self, readable: Callable[[], None]) -> None:
        self._readable = readable
        self._lock = Lock()
        self._partial = b""
        self._records: list[memoryview] = []
        self._waiting_bytes = 0
        self._bytes_max = _STRANGER_BYTES_MAX
        self._ended = False

    @property
    def room(self) -> int:
        return self._bytes_max - self._waiting_bytes

    def widen(self) -> None:
        self._bytes_max = _MEMBER_BYTES_MAX

    def feed(self, data: bytes) -> None:
        with self._lock:
            was_empty = not self._records
            view = memoryview(self._partial + data)
            start = 0
            while start + LENGTH_BYTES <= len(view):
                size = view[start] << 8 | view[start + 1]
                end = start + LENGTH_BYTES + size
                if end > len(view):
                    break
                if size:
                    self._records.append(view[end - size : end])
                start = end
            self._partial = bytes(view[start:])
            if self._records:
                self._waiting_bytes += len(data)
            news = was_empty and self._records
        if news:
            self._readable()

    def end(self) -> None:
        with self._lock:
            news = not (self._ended or self._records)
            self._ended = True
        if news:
            self._readable()

    def take(self) -> list[memoryview] | None:
        with self._lock:
            records, self._records, self._waiting_bytes = self._records, [], 0
            ended = self._ended
        if ended and not records:
            return None
        if ended:
            self._readable()
        return records

    def unread(self) -> bytes:
        """All that was not taken, as it came."""
        with self._lock:
            return b"".join(map(record, self._records)) + self._partial
