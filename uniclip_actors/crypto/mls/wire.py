"""The encoding of MLS structures (RFC 9420, section 2.1), with bounds on all that is read."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, TypeVar

from msgspec import Struct

from uniclip_actors.messages.errors import ProtocolError

T = TypeVar("T")

VERSION = b"\x00\x01"
MESSAGE_BYTES_MAX = 1 << 20
_EXTENSIONS_MAX = 16


class WireFormat(IntEnum):
    PUBLIC_MESSAGE = 1
    WELCOME = 3
    GROUP_INFO = 4
    KEY_PACKAGE = 5


class Value(Struct, frozen=True):
    """An MLS structure. Many hold secrets, so none shows its fields."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def __rich_repr__(self) -> list[Any]:
        return []


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ProtocolError(f"MLS: {fault}")


def vector(data: bytes) -> bytes:
    size = len(data)
    if size < 0x40:
        return size.to_bytes(1) + data
    if size < 0x4000:
        return (0x4000 | size).to_bytes(2) + data
    return (0x8000_0000 | size).to_bytes(4) + data


def optional(data: bytes | None) -> bytes:
    return b"\x00" if data is None else b"\x01" + data


def header(wire_format: WireFormat) -> bytes:
    """What precedes a structure to make it an MLSMessage."""
    return VERSION + wire_format.to_bytes(2)


class Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.position = 0

    def take(self, size: int) -> bytes:
        start = self.position
        self.position += size
        require(self.position <= len(self._data), "truncated message")
        return self._data[start : self.position]

    def since(self, start: int) -> bytes:
        """The bytes as received, which are what signatures and hashes cover."""
        return self._data[start : self.position]

    def expect(self, value: bytes, fault: str) -> None:
        require(self.take(len(value)) == value, fault)

    def integer(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def length(self) -> int:
        first = self.take(1)[0]
        if first < 0x40:
            return first
        require(first < 0xC0, "bad length prefix")
        more, least = (1, 0x40) if first < 0x80 else (3, 0x4000)
        size = (first & 0x3F) << 8 * more | self.integer(more)
        require(size >= least, "length prefix is not minimal")
        return size

    def vector(self) -> bytes:
        return self.take(self.length())

    def key(self) -> bytes:
        """A key, hash, secret or tag: in these suites each has 32 bytes."""
        self.expect(b"\x20", "key or hash of the wrong length")
        return self.take(32)

    def optional(self, read: Callable[["Reader"], T]) -> T | None:
        present = self.integer(1)
        require(present <= 1, "bad optional value")
        return read(self) if present else None

    def items(self, read: Callable[["Reader"], T], limit: int) -> tuple[T, ...]:
        body = self.vector()
        reader = Reader(body)
        items: list[T] = []
        while reader.position < len(body):
            require(len(items) < limit, "list is too long")
            items.append(read(reader))
        return tuple(items)

    def extensions(self) -> dict[int, bytes]:
        pairs = self.items(lambda reader: (reader.integer(2), reader.vector()), _EXTENSIONS_MAX)
        extensions = dict(pairs)
        require(len(extensions) == len(pairs), "repeated extension")
        return extensions


def parse(data: bytes, read: Callable[[Reader], T], wire_format: WireFormat | None = None) -> T:
    """Reads all of `data`: an MLSMessage if `wire_format` is given, else a bare structure."""
    require(len(data) <= MESSAGE_BYTES_MAX, "message is too large")
    reader = Reader(data)
    if wire_format is not None:
        reader.expect(header(wire_format), "wrong version or kind of message")
    value = read(reader)
    require(reader.position == len(data), "trailing bytes")
    return value
