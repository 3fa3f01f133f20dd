"""An in-memory host whose every part can be made to fail."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from uniclip_actors.messages.values import TEXT, Snapshot
from uniclip_actors.runtime.capabilities import CapabilityError
from uniclip_actors.runtime.memory import MemoryClipboard
from uniclip_actors.testing.scheduler import Crash


class SimulatedClipboard(MemoryClipboard):
    def __init__(self) -> None:
        super().__init__()
        self.failing = False
        self.writes = 0
        self.texts_held: set[bytes | None] = set()
        self._quirk: Callable[[Snapshot], Snapshot] | None = None

    def mangle(self, quirk: Callable[[Snapshot], Snapshot]) -> None:
        """Makes it a system that converts what is written, and announces each write twice."""
        self._quirk = quirk
        self.reports_own_writes = True

    def write(self, snapshot: Snapshot) -> None:
        if self.failing:
            raise CapabilityError
        self.writes += 1
        if self._quirk:
            self.copy(self._quirk(snapshot))
            self.copy(self.read())
        else:
            self.texts_held.add(snapshot.get(TEXT))
            super().write(snapshot)

    def copy(self, snapshot: Snapshot) -> None:
        self.texts_held.add(snapshot.get(TEXT))
        super().copy(snapshot)


class MemorySecureStorage:
    def __init__(self) -> None:
        self.closed = False
        self.entries: dict[str, bytes] = {}

    def get(self, name: str) -> bytes | None:
        return self._open().get(name)

    def set(self, name: str, value: bytes) -> None:
        self._open()[name] = value

    def delete(self, name: str) -> None:
        self._open().pop(name, None)

    def _open(self) -> dict[str, bytes]:
        if self.closed:
            raise CapabilityError
        return self.entries


class SimulatedDisk:
    """Counts commits. Each has two points at which a crash can come: just before, just after."""

    flushes = False

    def __init__(self, crash: Callable[[], None]) -> None:
        self.full = False
        self.points = 0
        self.crash_at: int | None = None
        self._crash = crash

    @contextmanager
    def commit(self) -> Iterator[None]:
        if self.full:
            raise OSError(errno.ENOSPC, "simulated")
        self._pass_point()
        yield
        self._pass_point()

    def _pass_point(self) -> None:
        self.points += 1
        if self.points == self.crash_at:
            self._crash()
            raise Crash
