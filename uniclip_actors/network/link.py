"""An established link, without I/O: messages in, records out, and the reverse."""

from collections.abc import Callable

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from uniclip_actors.crypto.noise import Transport
from uniclip_actors.crypto.sealing import derive
from uniclip_actors.messages.base import Wire
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.wire.channel import Right
from uniclip_actors.messages.wire.network import Stance
from uniclip_actors.network.frames import KINDS, FrameReader, Header, write_frame
from uniclip_actors.runtime.log import logger
from uniclip_actors.runtime.network import Buffer


class ContentSession:
    """The keys of one pair of stances on one link. They are never used again, so nonces count."""

    def __init__(self, content_key: bytes, binding: bytes, ours: bytes, theirs: bytes) -> None:
        """`ours` and `theirs` each name a device and its stance."""
        self._sending = AESGCM(derive(content_key, "content", binding + ours + theirs))
        self._receiving = AESGCM(derive(content_key, "content", binding + theirs + ours))
        self._sent = self._received = 0
        self.stream_key = derive(content_key, "stream", binding + b"".join(sorted((ours, theirs))))

    def seal(self, channel: int, body: bytes) -> bytes:
        self._sent += 1
        return self._sending.encrypt(self._sent.to_bytes(12), body, channel.to_bytes())

    def open(self, channel: int, sealed: Buffer) -> bytes:
        self._received += 1
        try:
            return self._receiving.decrypt(self._received.to_bytes(12), sealed, channel.to_bytes())
        except InvalidTag as error:
            raise ProtocolError("content does not authenticate") from error


class Link:
    def __init__(self, transport: Transport, binding: bytes, own_id: str, device: str) -> None:
        self.binding = binding
        self.device = device
        self.known = False
        """The device is in the roster."""
        self.missed = False
        """A frame was dropped because it was not."""
        self.content: ContentSession | None = None
        self._own_id = own_id
        self._cipher = transport.send
        self._reader = FrameReader(transport.receive)
        self._content_key: bytes | None = None
        self._ours = self._theirs = Stance(0, None)
        self._ever_allowed = False

    def allows(self, content_key: bytes | None) -> bool:
        """Whether the other end has been told just this."""
        return self._ours.number > 0 and content_key == self._content_key

    def take_stance(self, content_key: bytes | None) -> Stance:
        """Allows content under this key, or with None forbids it. The result must be sent next."""
        self._content_key = content_key
        self._ever_allowed |= content_key is not None
        tag = derive(content_key, "epoch tag", self.binding) if content_key else None
        self._ours = Stance(self._ours.number + 1, tag)
        self._agree()
        return self._ours

    def write(self, message: Wire) -> Buffer | None:
        """Gives None if the message's channel is not open to this device, or is too small."""
        kind = KINDS[type(message)]
        channel = kind.channel
        if not self._is_open(channel.right):
            return None
        body = encode(message)
        if len(body) > channel.bytes_max:
            # It may repeat what a member said, which must not be able to end every link.
            logger.error("{} is too long for its channel", type(message).__name__)
            return None
        if self.content and channel.right is Right.CONTENT:
            body = self.content.seal(channel.number, body)
        return write_frame(self._cipher, kind, self._theirs.number, body)

    def read(self, message: memoryview, charge: Callable[[int], None]) -> Wire | None:
        """Takes one record. `charge` hears each frame's size first, and may raise to refuse it."""

        def admit(header: Header) -> bool:
            charge(header.size)
            return self._admits(header)

        frame = self._reader.receive(message, admit)
        # A long frame is judged again, because the roster may have changed while it came.
        if frame is None or not self._admits(frame[0]):
            return None
        (kind, _, _), body = frame
        if self.content and kind.channel.right is Right.CONTENT:
            body = self.content.open(kind.channel.number, body)
        wire = decode(body, kind.type)
        if isinstance(wire, Stance):
            if wire.number != self._theirs.number + 1:
                raise ProtocolError("stance is out of order")
            self._theirs = wire
            self._agree()
        return wire

    def _is_open(self, right: Right) -> bool:
        if right is Right.CONTENT:
            return self.content is not None
        return self.known or right is Right.ANYONE

    def _admits(self, header: Header) -> bool:
        right = header.kind.channel.right
        if right is Right.CONTENT:
            if self._ever_allowed and header.stance < self._ours.number:
                return False  # It crossed our newer stance on the way.
            if self.content is None or header.stance != self._ours.number:
                raise ProtocolError("content outside a content session")
        elif not self._is_open(right):
            # A member that this device has yet to hear of cannot know that it is a stranger.
            self.missed = True
            return False
        return True

    def _agree(self) -> None:
        self.content = None
        if self._content_key and self._ours.epoch_tag == self._theirs.epoch_tag:
            self.content = ContentSession(
                self._content_key,
                self.binding,
                self._own_id.encode() + self._ours.number.to_bytes(4),
                self.device.encode() + self._theirs.number.to_bytes(4),
            )
