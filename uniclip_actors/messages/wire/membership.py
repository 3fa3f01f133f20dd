"""Anti-entropy of the signed history, its notes, and branch recovery."""

from typing import Annotated

from msgspec import Meta

from uniclip_actors.messages.base import Wire
from uniclip_actors.messages.lineage import Count, MlsMessage, Records, Signed, Ticket
from uniclip_actors.messages.values import Id, Key
from uniclip_actors.messages.wire.channel import Channel, Right

TIPS_MAX = 16


class Heads(Wire, frozen=True):
    """Where the sender stands, and the tips of the other branches that it knows of."""

    tag: Key
    """Proves the space's secret on this link, so that no other space gets an answer."""
    head: Id
    tips: Annotated[tuple[Id, ...], Meta(max_length=TIPS_MAX)] = ()
    fresh: bool = False
    """The sender knows nothing of what was said before on this link."""
    ask: Count = 0
    """A number, which the receiver echoes with its own heads."""
    echo: Count = 0


class Want(Wire, frozen=True):
    """Asks for the events that lead to `tip`, after the latest that the sender has."""

    tip: Id
    have: Annotated[tuple[Id, ...], Meta(max_length=64)]


class Page(Wire, frozen=True):
    tip: Id
    events: Records


class Dismissal(Wire, frozen=True):
    """All that a removed device gets: the event that removed it."""

    event: Signed


class DismissalHeard(Wire, frozen=True):
    event: Id


class Notes(Wire, frozen=True):
    """Members' names, and the sender's own decisions."""

    notes: Records


class RecoveryWanted(Wire, frozen=True):
    conflict: Id
    branch: Id


class RecoveryOffer(Wire, frozen=True):
    ticket: Ticket
    head: Id
    group_info: MlsMessage


class RecoveryCommit(Wire, frozen=True):
    ticket: Ticket
    event: Signed


class RecoveryPackage(Wire, frozen=True):
    package: Signed


GossipWire = Heads | Want | Page | Dismissal | DismissalHeard | Notes
RecoveryWire = RecoveryWanted | RecoveryOffer | RecoveryCommit | RecoveryPackage
CHANNELS = (
    # A device that is not yet known proves its own admission on this one.
    Channel(12, Right.ANYONE, 288 << 10, GossipWire),
    Channel(13, Right.KNOWN, 256 << 10, RecoveryWire),
)
