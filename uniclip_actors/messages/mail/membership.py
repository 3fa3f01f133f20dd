"""Who may be talked to, and about what."""

from uniclip_actors.messages.base import Address, Fact, Message, Notice
from uniclip_actors.messages.lineage import Signed
from uniclip_actors.messages.operations.admission import Refusal
from uniclip_actors.messages.operations.membership import Relation
from uniclip_actors.messages.wire.admission import Candidate, Commit, Prepared, Refused


class Peer(Message, frozen=True):
    """Another device that the ledger knows."""

    name: str
    active: bool
    """A member, as opposed to one that was removed or is on another branch only."""
    syncs: bool
    """Content may flow with it, once both are on the same epoch."""
    audience: bool
    """A copy made now is owed to it: it syncs, or will once the two have compared histories."""
    dial: bool
    """A link to it is wanted: it is a member, or has yet to hear of its removal."""
    relation: Relation = Relation.UNKNOWN


class Removal(Message, frozen=True):
    id: str
    author: str
    target: str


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
    active: bool = True
    """False once this device has accepted its own removal."""
    may_author: bool = True
    """False while a removal waits for the user, or this device is changing branch."""
    founder: str = ""
    removals: tuple[Removal, ...] = ()
    """Those applied on this branch, oldest first."""


class Entrance(Message, frozen=True):
    """The seed of a control generation that a join or a branch recovery staged."""

    events: tuple[Signed, ...]
    """Parents come before their children."""
    head: str
    group: bytes
    notes: tuple[Signed, ...] = ()


class Admit(Message, frozen=True):
    """Asks the ledger for a join's next step. The ledger's commit alone makes a member."""

    device: str
    join_id: str
    name: str = ""
    prepared: Prepared | None = None
    refusal: Refusal | None = None
    """The answer unless the ledger already holds this join, which it then never will."""


class Verdict(Notice, frozen=True):
    """Answers `Admit`."""

    device: str
    reply: Candidate | Commit | Refused


MEMBERSHIP: Address[Admit] = Address("membership anti-entropy")
