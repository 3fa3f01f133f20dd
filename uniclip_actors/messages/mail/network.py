"""Talking to other devices, through the session supervisor."""

from typing import Generic, Protocol, TypeVar

from uniclip_actors.messages.base import Address, Fact, Message, Notice, Wire

W_co = TypeVar("W_co", bound=Wire, covariant=True)


class LinkInfo(Message, frozen=True):
    generation: int
    path: str
    """`tcp`, `webrtc` or `relay`."""
    binding: bytes
    """The Noise handshake hash, which is the same at both ends."""


class Presence(Fact, frozen=True):
    """Who is linked. Messages to a device arrive in order, or its generation here changes.

    It is published before the first message of a generation.
    """

    links: dict[str, LinkInfo]
    """Members and strangers, by the device id that their link key proves."""
    content: dict[str, int]
    """The generation of each content session. One exists while both ends allow content with the
    other on the same epoch, and starts anew when an actor at either end restarts. Content
    channels and streams work only inside one, sealed under the epoch's key."""
    listening_port: int | None = None


class ToPeer(Message, frozen=True):
    """Sends on the message's channel, or drops it if that is not open to the device."""

    device: str
    message: Wire


class FromPeer(Notice, Generic[W_co], frozen=True):
    """Reaches the actor whose mailbox type names `FromPeer[ThatMessage]`."""

    device: str
    message: W_co

    @property
    def topic(self) -> type:
        return type(self.message)


class Stream(Protocol):
    """An encrypted bulk connection, for one worker. Its calls raise OSError once it is broken."""

    async def send(self, data: bytes | bytearray | memoryview) -> None: ...

    async def receive_into(self, buffer: memoryview) -> None:
        """Fills the whole buffer."""

    def close(self) -> None:
        """Lets what was sent arrive. Another thread may call it, to interrupt the worker."""


class StreamOpened(Message, frozen=True):
    id: str
    stream: Stream


class StreamFailed(Message, frozen=True):
    id: str


class OpenStream(Message, frozen=True):
    """Both ends ask, with an id that they agreed on, in either order. Each gets one answer.

    The stream is closed when its content session ends.
    """

    device: str
    id: str
    reply_to: Address[StreamOpened | StreamFailed]


NetworkMail = ToPeer | OpenStream
NETWORK: Address[NetworkMail] = Address("session supervisor")
