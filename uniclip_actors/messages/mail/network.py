"""Talking to other devices, through the session supervisor."""

from typing import Annotated, Generic, Protocol, TypeVar

from msgspec import Meta

from uniclip_actors.messages.base import Address, Fact, Message, Notice, Wire
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.values import Key

ADDRESSES_MAX = 16
INVITATIONS_MAX = 64
"""Past this many, the oldest is forgotten, and so ends."""
HostPort = Annotated[str, Meta(min_length=3, max_length=262)]
Addresses = Annotated[tuple[HostPort, ...], Meta(max_length=ADDRESSES_MAX)]
Url = Annotated[str, Meta(min_length=1, max_length=512)]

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
    incompatible: tuple[str, ...] = ()
    """Devices that answered with another version of the protocol, and so have no link."""


class SessionState(Fact, frozen=True):
    failure: Failure | None
    """Why there is no network session, and so no link can be made."""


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


class Routes(Message, frozen=True, tag=False, array_like=True):
    """How a stranger can reach a device. An invitation carries it whole."""

    addresses: Addresses = ()
    rendezvous: Url | None = None
    door: Key | None = None
    """Names the device at that rendezvous, and seals what is sent to it there."""


class OwnRoutes(Fact, frozen=True):
    routes: Routes
    members: dict[str, Routes] = {}  # noqa: RUF012 - msgspec copies the default.
    """Where the other members were last reachable."""


class Reach(Message, frozen=True):
    """Dials a device that is not in the roster, and redials it until `StopReaching`.

    Success shows in `Presence`. Repeating it is harmless, and replaces the routes.
    """

    device: str
    routes: Routes
    address: str | None = None
    """One that the user typed, as `HOST:PORT` or `HOST`."""


class StopReaching(Message, frozen=True):
    device: str


class Unreached(Notice, frozen=True):
    """A round of dialling for a `Reach` failed, after every way had its time. Another follows."""

    device: str
    tried: tuple[str, ...]


class OfferAlias(Message, frozen=True):
    """Gives `sealed` to the first who asks for `lookup_id`, on the LAN or at the rendezvous.

    The supervisor saves only which are spent, so they are offered again when it restarts.
    """

    lookup_id: bytes
    """32 bytes."""
    sealed: bytes
    """At most 4 KiB. Empty once the invitation is used, to say that its joiner may still call."""
    expires_at_ms: int


class WithdrawAlias(Message, frozen=True):
    lookup_id: bytes


class ResolveAlias(Message, frozen=True):
    """Asks the devices on the LAN, a typed address and a rendezvous server, all at once.

    Within ten seconds, the answer is one `AliasResolved` or one `AliasNotFound`.
    """

    lookup_id: bytes
    key: bytes
    """Opens the right answer, which is sealed to the lookup id. Any other is ignored."""
    address: str | None = None
    rendezvous: str | None = None


class AliasResolved(Notice, frozen=True):
    lookup_id: bytes
    opened: bytes


class AliasNotFound(Notice, frozen=True):
    lookup_id: bytes
    tried: tuple[str, ...]
    """Every address and server. With none, nothing was discovered: suggest typing an address."""
    answered: bool
    """Someone was reached and does not know the code: it is mistyped, used or expired."""


NetworkMail = ToPeer | OpenStream | Reach | StopReaching | OfferAlias | WithdrawAlias | ResolveAlias
NETWORK: Address[NetworkMail] = Address("session supervisor")
