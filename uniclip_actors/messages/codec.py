"""The one codec: MessagePack for the wire, the daemon's socket and stored records.

Encoding is not canonical. Sign and hash the bytes received, never a re-encoding of them.
"""

from typing import Any, TypeVar, overload

import msgpack
import msgspec

from uniclip_actors.messages.errors import ProtocolError

T = TypeVar("T")

_BINARY = (bytes, bytearray, memoryview)
_UNPACKED_BYTES_MAX = 64 << 10
"""Unpacked before their shape is checked, bytes can take seventy times their size in memory."""


def encode(value: object) -> bytes:
    packed: bytes = msgpack.packb(msgspec.to_builtins(value, builtin_types=_BINARY))
    return packed


@overload
def decode(data: bytes | bytearray | memoryview, shape: type[T]) -> T: ...
@overload
def decode(data: bytes | bytearray | memoryview, shape: object) -> Any: ...
def decode(data: bytes | bytearray | memoryview, shape: Any) -> Any:
    """Reads a value of `shape`, a type or a union of messages. The caller bounds `data`."""
    try:
        if len(data) > _UNPACKED_BYTES_MAX:
            return msgspec.msgpack.decode(data, type=shape)
        return msgspec.convert(msgpack.unpackb(data), shape, builtin_types=_BINARY)
    except (ValueError, TypeError, RecursionError, msgspec.DecodeError) as error:
        raise ProtocolError("malformed message") from error
