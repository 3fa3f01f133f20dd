"""The Noise XX handshake that opens a link, and proves which device is at each end."""

from uniclip_actors.crypto import noise
from uniclip_actors.crypto.identity import device_id
from uniclip_actors.crypto.sodium import Random
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.wire.network import Hello
from uniclip_actors.network.records import record

LINK_PREFIX = b"uniclip link"
_RECORD_BYTES_MAX = 512


class Greeting:
    def __init__(self, link_key: bytes, hello: Hello, random: Random, *, dialled: bool) -> None:
        self.handshake = noise.Handshake(
            noise.XX, initiator=dialled, random=random, prologue=LINK_PREFIX, static=link_key
        )
        self.peer: tuple[str, Hello] | None = None
        self._hello = hello
        self._awaits_opening = not dialled

    def opening(self) -> bytes:
        return record(LINK_PREFIX + self.handshake.write())

    def receive(self, message: memoryview, expected: str | None) -> bytes:
        """Gives the answer, if one is due. A wrong device is not told who dialled it."""
        if len(message) > _RECORD_BYTES_MAX:
            raise ProtocolError("handshake message is too long")
        if self._awaits_opening:
            self._awaits_opening = False
            if message[: len(LINK_PREFIX)] != LINK_PREFIX:
                raise ProtocolError("not a link")
            self.handshake.read(bytes(message[len(LINK_PREFIX) :]))
        else:
            hello = decode(self.handshake.read(bytes(message)), Hello)
            device = device_id(self.handshake.remote_static)
            if expected not in (None, device):
                raise ProtocolError("another device answered")
            self.peer = device, hello
        if not self.handshake.writes_next:
            return b""
        return record(self.handshake.write(encode(self._hello)))
