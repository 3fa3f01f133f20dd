"""An entry's content on disk: small formats in its row, large ones in blobs, all of it sealed."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import STORAGE_UNAVAILABLE, EngineError, ProtocolError
from uniclip_actors.messages.mail.history import TEXT_BYTES_MAX
from uniclip_actors.messages.operations.clipboard import Unavailable
from uniclip_actors.messages.values import FILES, Capture, Representation, Snapshot
from uniclip_actors.runtime.ports import Ports
from uniclip_actors.storage.blobs import Blobs
from uniclip_actors.storage.vault import Vault

T = TypeVar("T")

INLINE_BYTES_MAX = 64 << 10
"""Of all the formats in one row together."""


class Summary(Message, frozen=True, tag=False, array_like=True):
    preview: str
    capture: Capture
    """The latest."""
    origin: str
    """The device of the first."""
    copied_here: bool


class Part(Message, frozen=True, tag=False, array_like=True):
    mime: str
    size: int
    data: bytes
    blob: str | None = None
    """Where the bytes are, if they are not in `data`."""


Parts = tuple[Part, ...]


def blob_names(parts: Iterable[Part]) -> list[str]:
    return [part.blob for part in parts if part.blob]


def is_text(mime: str) -> bool:
    return mime.startswith("text/") or mime == FILES


class Contents:
    """Workers may share one. Calls that meet a blob are slow, and belong on one."""

    def __init__(self, ports: Ports, folder: Path, vault: Vault) -> None:
        self.folder = folder
        self._blobs = Blobs(ports.disk, folder, vault)
        self._vault = vault
        self._random = ports.random

    def seal(self, value: object, purpose: str, entry_id: str) -> bytes:
        return self._vault.seal(encode(value), purpose, entry_id)

    def open(self, sealed: bytes | None, shape: type[T], purpose: str, entry_id: str) -> T | None:
        """Gives None if it is damaged."""
        try:
            return decode(self._vault.open(sealed or b"", purpose, entry_id), shape)
        except ProtocolError:
            return None

    def lay_out(self, snapshot: Snapshot) -> Parts:
        """Decides which formats stay in the row: the smallest, for as long as they fit."""
        formats = snapshot.representations
        parts, room = {}, INLINE_BYTES_MAX
        for index, each in sorted(enumerate(formats), key=lambda pair: len(pair[1].data)):
            room -= len(each.data)
            blob = None if room >= 0 else self._random(16).hex()
            parts[index] = Part(each.mime, len(each.data), b"" if blob else each.data, blob)
        return tuple(parts[index] for index in range(len(formats)))

    def write_blobs(self, snapshot: Snapshot, parts: Parts) -> None:
        for each, part in zip(snapshot.representations, parts, strict=True):
            if part.blob:
                self._blobs.write(part.blob, [each.data])

    def read(self, parts: Sequence[Part], *, text_only: bool = False) -> Snapshot | Unavailable:
        """With `text_only`, gives what a `Record` carries."""
        try:
            return Snapshot(
                tuple(
                    Representation(part.mime, self._read(part, text_only and part.mime != FILES))
                    for part in parts
                    if not text_only or is_text(part.mime)
                )
            )
        except FileNotFoundError:
            return Unavailable.LOST
        except ProtocolError:
            return Unavailable.DAMAGED

    def names(self) -> set[str]:
        try:
            return {path.name for path in self.folder.iterdir()}
        except FileNotFoundError as error:
            raise EngineError(STORAGE_UNAVAILABLE) from error

    def exist(self, names: Iterable[str]) -> bool:
        return all((self.folder / name).is_file() for name in names)

    def remove(self, names: Iterable[str]) -> None:
        """Removes regular files only: whatever else has taken a blob's name is not ours."""
        for name in names:
            path = self.folder / name
            if path.is_file() and not path.is_symlink():
                path.unlink(missing_ok=True)

    def _read(self, part: Part, start_only: bool) -> bytes:
        if not part.blob:
            return part.data
        chunks = self._blobs.read(part.blob)
        return b"".join(_first_bytes(chunks, TEXT_BYTES_MAX) if start_only else chunks)


def text_of(snapshot: Snapshot) -> Snapshot:
    """What a `Record` carries of a clip that is at hand."""
    return Snapshot(
        tuple(
            each if each.mime == FILES else Representation(each.mime, each.data[:TEXT_BYTES_MAX])
            for each in snapshot.representations
            if is_text(each.mime)
        )
    )


def _first_bytes(chunks: Iterator[bytes], size: int) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk[:size]
        if (size := size - len(chunk)) <= 0:
            return
