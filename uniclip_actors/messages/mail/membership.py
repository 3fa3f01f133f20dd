"""Who may be talked to, and about what."""

from uniclip_actors.messages.base import Fact, Message


class Peer(Message, frozen=True):
    """Another device that the ledger knows."""

    name: str
    active: bool
    """A member, as opposed to one that was removed."""
    syncs: bool
    """Content may flow with it, once both are on the same epoch."""
    audience: bool
    """A copy made now is owed to it: it syncs, or will once the two have compared histories."""
    dial: bool
    """A link to it is wanted: it is a member, or has yet to hear of its removal."""


class Roster(Fact, frozen=True):
    """One verified read of the ledger. Every permission to dial, send or receive derives from it.

    The membership actor publishes the first from its constructor.
    """

    space_id: str
    device_name: str
    epoch: int
    content_key: bytes
    """Exported from the current MLS epoch."""
    peers: dict[str, Peer]
    decisions_waiting: int = 0
