"""What a host supplies. The engine calls these from workers, so they may block."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from uniclip_actors.messages.values import Snapshot
from uniclip_actors.runtime.memory import MemoryClipboard


class CapabilityError(Exception):
    """A capability is unavailable, denied or failed. Its text never leaves the engine."""


class ClipTooLargeError(CapabilityError):
    """The clipboard holds more than `CLIP_BYTES_MAX`."""


class Clipboard(Protocol):
    name: str
    """Shown in status: `x11`, `memory` and so on."""
    reports_own_writes: bool
    """The change feed cannot tell `write` from a copy, so the engine reads back what it wrote."""

    def read(self) -> Snapshot: ...

    def write(self, snapshot: Snapshot) -> None:
        """Returns once a paste would give `snapshot`. An empty one clears the clipboard."""

    def watch(self, changed: Callable[[Snapshot | None], None] | None) -> None:
        """Sets the one listener, or with None removes it. Returns at once.

        The listener takes the new content, or None to have the engine `read` it, and may be
        called from any thread. A secret is reported with no representations. What the clipboard
        held before the call is not a change. A clipboard with no change feed does nothing here.
        """


class SecureStorage(Protocol):
    def get(self, name: str) -> bytes | None:
        """Returns None only for a name that is absent. A closed or denied store raises."""

    def set(self, name: str, value: bytes) -> None: ...

    def delete(self, name: str) -> None: ...


@dataclass(frozen=True, repr=False)
class HostCapabilities:
    data_folder: Path
    """Private and lasting. Each profile gets a folder inside it."""
    cache_folder: Path
    clipboard: Clipboard = field(default_factory=MemoryClipboard)
    secure_storage: SecureStorage | None = None
    """Without it, the engine starts locked."""
    dispatcher: Callable[[Callable[[], None]], object] | None = None
    """Runs a call on the thread that starts the engine, for toolkits that need their main thread.

    Reading and writing the clipboard and secure storage then go through it.
    """
