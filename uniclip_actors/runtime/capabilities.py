"""What a host supplies. The engine calls these from workers, so they may block."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, NoReturn, Protocol

from uniclip_actors.messages.values import Snapshot
from uniclip_actors.runtime.memory import MemoryClipboard


class CapabilityError(Exception):
    """A capability is unavailable, denied or failed. Its text never leaves the engine."""


class ClipTooLargeError(CapabilityError):
    """The clipboard holds more than `CLIP_BYTES_MAX`."""


class Clipboard(Protocol):
    @property
    def name(self) -> str:
        """Shown in status: `x11`, `memory` and so on."""

    @property
    def reports_own_writes(self) -> bool:
        """The change feed cannot tell `write` from a copy, so the engine reads its writes back."""

    def read(self) -> Snapshot: ...

    def write(self, snapshot: Snapshot) -> None:
        """Returns once a paste would give `snapshot`. An empty one clears the clipboard."""

    def watch(self, changed: Callable[[Snapshot | None], object] | None) -> None:
        """Sets the one listener, or with None removes it. Returns at once.

        The listener takes the new content, or None to have the engine `read` it, and may be
        called from any thread. A secret is reported with no representations. What the clipboard
        held before the call is not a change. A clipboard with no change feed does nothing here.
        If the listener returns True, the copy is private, and the clipboard must not keep it.
        """


class SecureStorage(Protocol):
    def get(self, name: str) -> bytes | None:
        """Returns None only for a name that is absent. A closed or denied store raises."""

    def set(self, name: str, value: bytes) -> None: ...

    def delete(self, name: str) -> None: ...


def gist_secret_name(device_id: str) -> str:
    """Where `SecureStorage` has a device's GitHub token. Its unlock key is under the id alone."""
    return f"{device_id}.gist"


class FileInfo(NamedTuple):
    handle: str
    """Means something only to the host. The engine stores the handles that a user chose."""
    name: str
    kind: Literal["file", "executable", "folder", "link", "special", "unreadable"]
    size: int
    modified_ns: int
    version: bytes
    """Differs between any two files, and whenever a file's content does."""
    target: str = ""
    """Where a link points, with `/` between names."""

    def __repr__(self) -> str:
        return "<FileInfo>"


class FileChangedError(CapabilityError):
    """A file is no longer the version that was described."""


class Files(Protocol):
    """The user's files. Calls raise OSError, as the system's own would, or `CapabilityError`."""

    def describe(self, handle: str) -> FileInfo:
        """Follows a link, since the user chose it."""

    def children(self, folder: FileInfo) -> Iterable[FileInfo]:
        """In any order. Follows no link."""

    def read_into(self, file: FileInfo, offset: int, buffer: memoryview) -> None:
        """Fills the buffer from that very version of the file, or raises `FileChangedError`."""

    def write(self, handle: str, chunks: Iterable[bytes]) -> None:
        """Makes a private file, durable and whole or not at all. It replaces nothing."""

    def replace(self, folder: str, name: str, data: bytes) -> None:
        """Puts a private file in a folder, in one step, in place of any that has the name."""

    def from_uri(self, uri: str) -> str | None:
        """Gives a handle, or None for a URI that names no file of this host."""

    def to_uri(self, handle: str) -> str: ...


class NoFiles:
    """For a host that grants none. It still receives files, into the engine's own cache."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise CapabilityError("This host gives no access to files.")

    describe = children = read_into = write = replace = to_uri = _refuse

    def from_uri(self, uri: str) -> None:
        return None


class AnalyticsSink(Protocol):
    platform: dict[str, str]
    """Fixed facts, added to every record. Any identity is the host's to add and to keep."""

    def record(self, name: str, fields: dict[str, str]) -> None: ...


@dataclass(frozen=True, repr=False)
class HostCapabilities:
    data_folder: Path
    """Private and lasting. Each profile gets a folder inside it."""
    cache_folder: Path
    clipboard: Clipboard = field(default_factory=MemoryClipboard)
    files: Files = field(default_factory=NoFiles)
    secure_storage: SecureStorage | None = None
    """Without it, the engine starts locked."""
    analytics: AnalyticsSink | None = None
    dispatcher: Callable[[Callable[[], None]], object] | None = None
    """Runs a call on the thread that starts the engine, for toolkits that need their main thread.

    Reading and writing the clipboard and secure storage then go through it.
    """
