"""Frames: one message each, cut into Noise messages. The header is judged before the body."""

from collections.abc import Callable
from struct import Struct
from typing import NamedTuple, get_args

from uniclip_actors.crypto.noise import PAYLOAD_BYTES_MAX, TAG_BYTES, Cipher
from uniclip_actors.messages.base import Wire
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.wire import CHANNELS
from uniclip_actors.messages.wire.channel import Channel
from uniclip_actors.network.records import LENGTH_BYTES, record
from uniclip_actors.runtime.network import Buffer

_FIXED = Struct(">BIIB")  # Channel, stance, size of the body, length of the type's name.
RECORD_OVERHEAD_BYTES = LENGTH_BYTES + TAG_BYTES


class Kind(NamedTuple):
    """A type of message, and the channel that carries it."""

    type: type[Wire]
    name: bytes
    channel: Channel


KINDS = {
    each: Kind(each, each.__name__.encode(), channel)
    for channel in CHANNELS
    for each in get_args(channel.messages) or (channel.messages,)
}
_BY_NAME = {(kind.channel.number, kind.name): kind for kind in KINDS.values()}


class Header(NamedTuple):
    kind: Kind
    stance: int
    """For content: the number of the receiver's stance under which it was sealed."""
    size: int


def write_frame(cipher: Cipher, kind: Kind, stance: int, body: bytes) -> Buffer:
    header = _FIXED.pack(kind.channel.number, stance, len(body), len(kind.name)) + kind.name
    if len(header) + len(body) <= PAYLOAD_BYTES_MAX:
        return record(cipher.encrypt(header + body))
    first = record(cipher.encrypt(header))
    count = -(-len(body) // PAYLOAD_BYTES_MAX)
    records = memoryview(bytearray(len(first) + len(body) + count * RECORD_OVERHEAD_BYTES))
    records[: len(first)] = first
    seal_records(cipher, memoryview(body), records[len(first) :])
    return records


def seal_records(cipher: Cipher, data: memoryview, buffer: memoryview) -> int:
    """Writes `data` to `buffer` as records of Noise messages, and says how long they are."""
    end = 0
    for start in range(0, len(data), PAYLOAD_BYTES_MAX):
        payload = data[start : start + PAYLOAD_BYTES_MAX]
        size = cipher.encrypt_into(payload, buffer[end + LENGTH_BYTES :])
        buffer[end : end + LENGTH_BYTES] = size.to_bytes(LENGTH_BYTES)
        end += LENGTH_BYTES + size
    return end


class FrameReader:
    def __init__(self, cipher: Cipher) -> None:
        self._cipher = cipher
        self._header: Header | None = None
        self._body: memoryview | None = None
        self._received = 0

    def receive(
        self, message: memoryview, admit: Callable[[Header], bool]
    ) -> tuple[Header, Buffer] | None:
        """Gives a frame once it is whole. One that `admit` declines is read but never stored."""
        if (header := self._header) is None:
            header, body = _parse(self._cipher.decrypt(message))
            admitted = admit(header)
            if len(body) == header.size:
                return (header, body) if admitted else None
            if body:
                raise ProtocolError("frame has the wrong length")
            self._header, self._received = header, 0
            self._body = memoryview(bytearray(header.size)) if admitted else None
            return None
        if not 0 < len(message) - TAG_BYTES <= header.size - self._received:
            raise ProtocolError("frame has the wrong length")
        if self._body is None:
            self._received += len(self._cipher.decrypt(message))
        else:
            self._received += self._cipher.decrypt_into(message, self._body[self._received :])
        if self._received < header.size:
            return None
        whole, self._header, self._body = self._body, None, None
        return None if whole is None else (header, whole)


def _parse(plain: bytes) -> tuple[Header, bytes]:
    if len(plain) < _FIXED.size:
        raise ProtocolError("frame has no header")
    channel, stance, size, name_bytes = _FIXED.unpack_from(plain)
    body_start = _FIXED.size + name_bytes
    kind = _BY_NAME.get((channel, plain[_FIXED.size : body_start]))
    if kind is None:
        raise ProtocolError("unknown channel or type")
    if size > kind.channel.bytes_max + TAG_BYTES:
        raise ProtocolError("frame is too long for its channel")
    return Header(kind, stance, size), plain[body_start:]
