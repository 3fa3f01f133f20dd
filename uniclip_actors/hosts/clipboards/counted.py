"""What macOS and Windows share: the system keeps the content, and counts its changes."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from uniclip_actors.messages.values import CLIP_BYTES_MAX, FORMATS_MAX, Representation, Snapshot
from uniclip_actors.runtime.capabilities import CapabilityError, ClipTooLargeError


class CountedClipboard(ABC):
    name: str
    reports_own_writes = False

    def __init__(self, poll_s: float | None) -> None:
        """With no `poll_s`, the subclass sets `_nudged` whenever the system reports a change."""
        self._poll_s = poll_s
        self._nudged = threading.Event()
        self._lock = threading.Lock()
        self._listener: Callable[[Snapshot | None], object] | None = None
        self._seen = 0
        self._written: Snapshot | None = None
        self._closed = False
        self._watcher = threading.Thread(target=self._watch, name="clipboard", daemon=True)
        self._watcher.start()

    def read(self) -> Snapshot:
        with self._lock:
            # Writing converts line ends and pictures, so reading back would give other bytes.
            if self._written is not None and self._is_ours():
                return self._written
            return self._load(secrets=True)

    def write(self, snapshot: Snapshot) -> None:
        with self._lock:
            self._written = None
            self._store(snapshot)
            self._written = snapshot

    def watch(self, changed: Callable[[Snapshot | None], object] | None) -> None:
        if not self._listener:
            self._seen = self._count()
        self._listener = changed
        self._nudged.set()

    def close(self) -> None:
        self._closed = True
        self._nudged.set()
        self._watcher.join(5)

    @abstractmethod
    def _count(self) -> int: ...

    @abstractmethod
    def _is_ours(self) -> bool:
        """Whether the last `_store` is still what the clipboard holds."""

    @abstractmethod
    def _load(self, *, secrets: bool) -> Snapshot: ...

    @abstractmethod
    def _store(self, snapshot: Snapshot) -> None: ...

    def _watch(self) -> None:
        while not self._closed:
            self._nudged.wait(self._poll_s if self._listener else None)
            self._nudged.clear()
            with self._lock:
                if self._listener is None or (count := self._count()) == self._seen:
                    continue
                self._seen = count
                if self._is_ours():
                    continue
                self._written = None
                try:
                    snapshot = self._load(secrets=False)
                except CapabilityError:
                    snapshot = None  # The engine's own `read` gets the reason.
            if (listener := self._listener) is not None:
                listener(snapshot)


def gather(formats: Iterable[tuple[str, bytes]]) -> tuple[Representation, ...]:
    """The first content of each type, within the limits of one clip."""
    found: dict[str, bytes] = {}
    for mime, data in formats:
        if data and len(found) < FORMATS_MAX:
            found.setdefault(mime, data)
            check_size(sum(map(len, found.values())))
    return tuple(Representation(mime, data) for mime, data in found.items())


def check_size(size: int) -> None:
    if size > CLIP_BYTES_MAX:
        raise ClipTooLargeError(f"The copy is over the limit of {CLIP_BYTES_MAX >> 20} MiB.")
