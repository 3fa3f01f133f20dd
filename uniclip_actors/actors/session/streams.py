"""Matches the two ends' requests for a stream with a connection, and grants it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from uniclip_actors.actors.session.line import Line
from uniclip_actors.crypto.noise import Handshake
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.mail.network import OpenStream, StreamFailed, StreamOpened
from uniclip_actors.network.records import record
from uniclip_actors.network.stream import NoiseStream, stream_handshake, stream_opening
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.network import Connection

OPENING_S_MAX = 15.0
_UNCLAIMED_MAX = 32
_OPENING_BYTES_MAX = 512


@dataclass(slots=True, eq=False, repr=False)
class Opening:
    """A stream that has its request, its connection or both, and is not granted yet."""

    device: str
    id: str
    key: bytes
    request: OpenStream | None = None
    connection: Connection | None = None
    handshake: Handshake | None = None
    cancel_timer: Callable[[], None] = lambda: None


class OpeningOverdue(Message, frozen=True):
    opening: Opening


class Streams:
    """The end that dialled the link dials its streams too, because that way is known to work."""

    def __init__(self, actor: Actor[Any]) -> None:
        self._actor = actor
        self._openings: dict[tuple[str, str], Opening] = {}
        self._dialled: dict[Connection, Opening] = {}
        self._granted: dict[str, list[NoiseStream]] = {}

    def request(self, request: OpenStream, line: Line | None) -> None:
        opening = self._openings.get((request.device, request.id))
        if line is None or line.link.content is None or (opening and opening.request):
            self._actor.tell(request.reply_to, StreamFailed(request.id))
            return
        opening = opening or self._begin(line.device, request.id, line.link.content.stream_key)
        opening.request = request
        if line.dial:
            line.connection.branch(opening)
        else:
            self._answer(opening)

    def connected(self, connection: Connection, opening: Opening) -> None:
        if not self._is_current(opening):
            connection.close()
            return
        opening.connection = connection
        opening.handshake = stream_handshake(opening.key, self._actor.ports.random, dialled=True)
        self._dialled[connection] = opening
        first = opening.handshake.write(opening.id.encode())
        connection.send(record(stream_opening(opening.key) + first))

    def readable(self, connection: Connection) -> bool:
        """Reads the answer to a dial. Gives False for a connection that is no such stream."""
        opening = self._dialled.get(connection)
        if not (opening and opening.handshake):
            return False
        answer, *early = connection.take() or [memoryview(b"")]
        try:
            opening.handshake.read(bytes(answer))
        except ProtocolError:
            self.fail(opening)
        else:
            self._grant(opening, b"".join(map(record, early)))
        return True

    def offered(self, connection: Connection, first: memoryview, lines: Iterable[Line]) -> None:
        """Raises `ProtocolError` unless a content session's key opens the first record."""
        for line in lines:
            if line.link.content is None or line.dial or len(first) > _OPENING_BYTES_MAX:
                continue
            key = line.link.content.stream_key
            if first[: len(prefix := stream_opening(key))] == prefix:
                handshake = stream_handshake(key, self._actor.ports.random, dialled=False)
                stream_id = handshake.read(bytes(first[len(prefix) :])).decode(errors="replace")
                opening = self._await_request(line.device, stream_id, key)
                opening.connection, opening.handshake = connection, handshake
                self._answer(opening)
                return
        raise ProtocolError("a stream outside a content session")

    def fail(self, opening: Opening) -> None:
        if self._is_current(opening):
            self._forget(opening)
            if opening.connection:
                opening.connection.close()
            if opening.request:
                self._actor.tell(opening.request.reply_to, StreamFailed(opening.id))

    def end(self, device: str | None = None) -> None:
        """Closes one device's streams, or all."""
        for opening in list(self._openings.values()):
            if device in (None, opening.device):
                self.fail(opening)
        for each in [device] if device else list(self._granted):
            for stream in self._granted.pop(each, ()):
                stream.close()

    def _await_request(self, device: str, stream_id: str, key: bytes) -> Opening:
        opening = self._openings.get((device, stream_id))
        unclaimed = sum(o.device == device and not o.request for o in self._openings.values())
        if opening.connection if opening else unclaimed >= _UNCLAIMED_MAX:
            raise ProtocolError("a repeated stream, or too many")
        return opening or self._begin(device, stream_id, key)

    def _begin(self, device: str, stream_id: str, key: bytes) -> Opening:
        opening = self._openings[device, stream_id] = Opening(device, stream_id, key)
        opening.cancel_timer = self._actor.after(OPENING_S_MAX, OpeningOverdue(opening))
        return opening

    def _answer(self, opening: Opening) -> None:
        if opening.request and opening.connection and opening.handshake:
            opening.connection.send(record(opening.handshake.write()))
            self._grant(opening, b"")

    def _grant(self, opening: Opening, early: bytes) -> None:
        assert opening.request and opening.connection and opening.handshake
        assert opening.handshake.transport
        self._forget(opening)
        stream = NoiseStream(opening.connection.into_pipe(), opening.handshake.transport, early)
        others = (each for each in self._granted.get(opening.device, ()) if not each.closed)
        self._granted[opening.device] = [*others, stream]
        self._actor.tell(opening.request.reply_to, StreamOpened(opening.id, stream))

    def _forget(self, opening: Opening) -> None:
        opening.cancel_timer()
        del self._openings[opening.device, opening.id]
        if opening.connection:
            self._dialled.pop(opening.connection, None)

    def _is_current(self, opening: Opening) -> bool:
        return self._openings.get((opening.device, opening.id)) is opening
