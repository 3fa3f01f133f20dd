"""The clipboard of a machine with no display."""

from collections.abc import Callable

from uniclip_actors.messages.values import Snapshot


class MemoryClipboard:
    name = "memory"
    reports_own_writes = False

    def __init__(self) -> None:
        self._snapshot = Snapshot()
        self._changed: Callable[[Snapshot | None], object] | None = None

    def read(self) -> Snapshot:
        return self._snapshot

    def write(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def watch(self, changed: Callable[[Snapshot | None], object] | None) -> None:
        self._changed = changed

    def copy(self, snapshot: Snapshot) -> None:
        """Copies as an application would, so that the engine hears of it."""
        self._snapshot = snapshot
        if changed := self._changed:
            changed(Snapshot(secret=True) if snapshot.secret else snapshot)

    def close(self) -> None:
        self._snapshot = Snapshot()
