"""The format of a backup. Its calls are for workers.

    file:    magic | salt (16) | sealed nothing, which tests the passphrase | sealed chunk...
    chunks:  one stream, cut every MiB so that sizes show nothing; the last one is shorter
    stream:  items of  type (1) | length (4) | data.  A section's name, then its records

Each chunk is bound to its place, so a file that was cut, extended or shuffled does not open.
"""

import struct
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import count

from uniclip_actors.actors.history.host_files import SourceFile
from uniclip_actors.crypto.sealing import OVERHEAD_BYTES, seal, unseal
from uniclip_actors.crypto.sodium import Cost
from uniclip_actors.messages.errors import EngineError, ProtocolError
from uniclip_actors.messages.operations.history import (
    BACKUP_DAMAGED,
    NOT_A_BACKUP,
    WRONG_BACKUP_PASSPHRASE,
)
from uniclip_actors.messages.values import CLIP_BYTES_MAX
from uniclip_actors.runtime.ports import Ports

_MAGIC = b"UniClip backup 1"
_COST = Cost(memory_kib=64 << 10, passes=4)
_SALT_BYTES = 16
_HEADER_BYTES = len(_MAGIC) + _SALT_BYTES + OVERHEAD_BYTES
_CHUNK_BYTES = 1 << 20
_ITEM = struct.Struct(">?I")
_ITEM_BYTES_MAX = CLIP_BYTES_MAX + (16 << 20)

Section = tuple[str, Iterable[bytes]]


def sealed_backup(ports: Ports, passphrase: str, sections: Iterable[Section]) -> Iterator[bytes]:
    salt = ports.random(_SALT_BYTES)
    key = _key(ports, passphrase, salt)
    yield _MAGIC + salt + seal(key, b"", _MAGIC, ports.random)
    for index, chunk in enumerate(_chunks(_stream(sections))):
        yield seal(key, chunk, index.to_bytes(8), ports.random)


class BackupReader:
    def __init__(
        self, ports: Ports, file: SourceFile, passphrase: str, go_on: Callable[[], None]
    ) -> None:
        """Verifies the whole file. `go_on` is called for each chunk, and may raise to stop."""
        header = bytes(file.read(0, _HEADER_BYTES))
        if not header.startswith(_MAGIC):
            raise EngineError(NOT_A_BACKUP)
        if len(header) < _HEADER_BYTES:
            raise EngineError(BACKUP_DAMAGED)
        self._file = file
        self._go_on = go_on
        self._key = _key(ports, passphrase, header[len(_MAGIC) : -OVERHEAD_BYTES])
        try:
            unseal(self._key, header[-OVERHEAD_BYTES:], _MAGIC)
        except ProtocolError as error:
            raise EngineError(WRONG_BACKUP_PASSPHRASE) from error
        self._cached = (-1, b"")
        self._starts = {
            self._read(start, size).decode(errors="replace"): start + size
            for is_name, start, size in self._items(0)
            if is_name
        }
        self.sections = list(self._starts)

    def records(self, section: str) -> Iterator[bytes]:
        if section in self._starts:
            for is_name, start, size in self._items(self._starts[section]):
                if is_name:
                    return
                yield self._read(start, size)

    def _items(self, offset: int) -> Iterator[tuple[bool, int, int]]:
        """Opens every chunk on its way, even one that holds the start of no item."""
        while head := self._read(offset, _ITEM.size):
            if len(head) < _ITEM.size:
                raise EngineError(BACKUP_DAMAGED)
            is_name, size = _ITEM.unpack(head)
            if size > _ITEM_BYTES_MAX:
                raise EngineError(BACKUP_DAMAGED)
            offset += _ITEM.size
            yield is_name, offset, size
            for index in range(self._cached[0] + 1, (offset + size) // _CHUNK_BYTES):
                self._chunk(index)
            offset += size

    def _read(self, offset: int, size: int) -> bytes:
        first, start = divmod(offset, _CHUNK_BYTES)
        pieces = []
        for index in count(first):
            chunk = self._chunk(index)
            pieces.append(piece := chunk[start : start + size])
            start, size = 0, size - len(piece)
            if not size or len(chunk) < _CHUNK_BYTES:
                break
        return b"".join(pieces)

    def _chunk(self, index: int) -> bytes:
        if self._cached[0] != index:
            self._go_on()
            size = _CHUNK_BYTES + OVERHEAD_BYTES
            sealed = self._file.read(_HEADER_BYTES + index * size, size)
            try:
                self._cached = (index, unseal(self._key, sealed, index.to_bytes(8)))
            except ProtocolError as error:
                raise EngineError(BACKUP_DAMAGED) from error
        return self._cached[1]


def _key(ports: Ports, passphrase: str, salt: bytes) -> bytes:
    return ports.stretch(unicodedata.normalize("NFC", passphrase).encode(), salt, _COST, 32)


def _stream(sections: Iterable[Section]) -> Iterator[bytes]:
    for name, records in sections:
        yield _ITEM.pack(True, len(name.encode())) + name.encode()
        for record in records:
            yield _ITEM.pack(False, len(record))
            yield record


def _chunks(pieces: Iterable[bytes]) -> Iterator[bytearray]:
    chunk = bytearray()
    for piece in pieces:
        rest = memoryview(piece)
        while len(rest) >= (room := _CHUNK_BYTES - len(chunk)):
            chunk += rest[:room]
            yield chunk
            chunk, rest = bytearray(), rest[room:]
        chunk += rest
    yield chunk
