"""What two session supervisors say to each other."""

from typing import Annotated, Literal

from msgspec import Meta

from uniclip_actors.messages.base import Message, Wire
from uniclip_actors.messages.mail.network import Addresses
from uniclip_actors.messages.operations.network import Token
from uniclip_actors.messages.values import Id, Key, Milliseconds
from uniclip_actors.messages.wire.channel import Channel, Right

VERSION = 1
ALIAS_BYTES_MAX = 4096
SERVER_NOTES_MAX = 64
WHEREABOUTS_MAX = 256


class Hello(Message, frozen=True):
    """Travels inside the handshake. Every version must be able to read it."""

    version: int
    session: Annotated[bytes, Meta(max_length=16)]
    """Random, so that a restart shows."""
    port: Annotated[int, Meta(ge=1, le=65535)]


class Stance(Wire, frozen=True):
    """Whether the sender allows content on this link. It replaces the one before."""

    number: Annotated[int, Meta(ge=1, lt=1 << 32)]
    epoch_tag: Key | None
    """Equal at both ends only on the same epoch. None allows no content."""


class Renew(Wire, frozen=True):
    """The sender lost messages from this link, so the link starts a new generation."""


class AskAlias(Wire, frozen=True):
    proof: Key
    """The lookup id, keyed to this link, so that whoever is asked cannot use it elsewhere."""


class AliasAnswer(Wire, frozen=True):
    proof: Key
    sealed: Annotated[bytes, Meta(max_length=ALIAS_BYTES_MAX)] | None


class Whereabouts(Wire, frozen=True):
    """Where members listen, the sender among them."""

    members: Annotated[dict[Id, Addresses], Meta(max_length=WHEREABOUTS_MAX)]


class ServerNote(Message, frozen=True):
    """The choice of a rendezvous, the token of one, or a relay."""

    kind: Literal["rendezvous", "token", "relay"]
    url: Annotated[str, Meta(max_length=512)]
    at_ms: Milliseconds = 0
    token: Token | None = None
    username: Token | None = None
    removed: bool = False


class ServerNotes(Wire, frozen=True):
    notes: Annotated[tuple[ServerNote, ...], Meta(max_length=SERVER_NOTES_MAX)]


CHANNELS = (
    Channel(0, Right.ANYONE, 256, Stance | Renew),
    Channel(1, Right.ANYONE, ALIAS_BYTES_MAX + 256, AskAlias | AliasAnswer),
    Channel(2, Right.CONTENT, 2 << 20, Whereabouts | ServerNotes),
)
