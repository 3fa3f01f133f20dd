"""The ledger: every verified event, as a tree, and where this device and its peers stand in it.

Pending removals, conflicts and relations are not stored. They follow from the tree (`survey`), so
they cannot depend on the order in which evidence arrived.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from msgspec import structs

from uniclip_actors.crypto import lineage, mls
from uniclip_actors.crypto.lineage import Node
from uniclip_actors.crypto.sodium import Random, signing_public
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.lineage import Decision, Found, Naming, Note, Signed, Ticket
from uniclip_actors.messages.mail.membership import Entrance
from uniclip_actors.messages.mail.space import Founding, Profile


class Recovery(Message, frozen=True):
    """This device's move to another branch."""

    conflict: str
    branch: str
    tip: str
    """As far as the user saw that branch."""
    generation: str
    server: str = ""
    ticket: Ticket | None = None
    event: Signed | None = None
    group: bytes = b""
    granted: bool = False


class Grant(Message, frozen=True):
    """Another device's move to this branch."""

    ticket: Ticket
    spent_on: str | None = None


class Bookmarks(Message, frozen=True):
    """What the ledger holds beside signed records."""

    heads: dict[str, str] = {}  # noqa: RUF012 - msgspec copies the default.
    """Where each peer last said that it stands."""
    invalid: tuple[str, ...] = ()
    dismissals_heard: tuple[str, ...] = ()
    dismissal: Signed | None = None
    """This device's removal, while it lacks the events before it."""
    dismissers: tuple[str, ...] = ()
    recovery: Recovery | None = None
    grants: dict[str, Grant] = {}  # noqa: RUF012
    evidence: dict[str, int] = {}  # noqa: RUF012
    """The size of the events kept beside the history, by the member that stood on them, or ""."""


class SignedNote(NamedTuple):
    signed: Signed
    note: Note


class Suffix(NamedTuple):
    """Verified pages from one peer, which change nothing until they reach its tip."""

    pages: tuple[tuple[Signed, ...], ...]
    end: Node


@dataclass(frozen=True, repr=False)
class Ledger:
    profile: Profile
    nodes: dict[str, Node]
    """Parents come before their children."""
    head: Node
    group: mls.Group | None
    """None once this device has accepted its own removal."""
    marks: Bookmarks = field(default_factory=Bookmarks)
    notes: dict[str, SignedNote] = field(default_factory=dict)
    suffixes: dict[str, Suffix] = field(default_factory=dict)

    @property
    def me(self) -> str:
        return self.profile.device_id

    def marked(self, **changes: Any) -> "Ledger":
        return replace(self, marks=structs.replace(self.marks, **changes))

    def moved_to(self, node: Node, group: mls.Group | None) -> "Ledger":
        nodes = self.nodes if node.id in self.nodes else self.nodes | {node.id: node}
        return replace(self, nodes=nodes, head=node, group=group)

    def sign(self, record: Message) -> Signed:
        return lineage.sign(self.profile.signing_key, record)

    def noted(self, signed: Signed) -> "Ledger":
        """Keeps a verified note, unless it holds a later one on the same subject."""
        note: Note = decode(signed.body, Note)
        key = f"{note.author}/{note.subject if isinstance(note, Decision) else ''}"
        if key in self.notes and _age(self.notes[key].note) >= _age(note):
            return self
        return replace(self, notes=self.notes | {key: SignedNote(signed, note)})

    def decision(self, author: str, subject: str) -> Decision | None:
        found = self.notes.get(f"{author}/{subject}")
        return found.note if found and isinstance(found.note, Decision) else None

    def answer(self, subject: str) -> str | None:
        """What this device's user chose."""
        decision = self.decision(self.me, subject)
        return decision.option if decision else None

    def decided(self, subject: str, option: str) -> "Ledger":
        earlier = self.decision(self.me, subject)
        serial = earlier.serial + 1 if earlier else 0
        return self.noted(self.sign(Decision(self.me, subject, serial, option)))

    def naming(self, device: str) -> Naming | None:
        found = self.notes.get(f"{device}/")
        return found.note if found and isinstance(found.note, Naming) else None

    def name(self, device: str, at: Node) -> str:
        member, naming = at.members[device], self.naming(device)
        return naming.name if naming and naming.tenure >= member.tenure else member.name

    def next_tenure(self, device: str, parent: Node) -> int:
        held = (node.members[device] for node in self.nodes.values() if device in node.members)
        return min(
            max((member.tenure + 1 for member in held), default=0), lineage.tenure_max(parent)
        )


def germinate(seed: bytes, profile: Profile, space_id: str, random: Random) -> Ledger:
    """The first ledger of a control generation."""
    start: Founding | Entrance = decode(seed, Founding | Entrance)
    if isinstance(start, Founding):
        me, key = profile.device_id, profile.signing_key
        found = Found(space_id, me, signing_public(key), start.device_name)
        root = lineage.extend(None, lineage.sign(key, found))
        group = mls.create_group(root.id.encode(), me.encode(), key, random)
        return Ledger(profile, {root.id: root}, root, group)
    nodes = grow(start.events)
    ledger = Ledger(profile, nodes, nodes[start.head], mls.Group.from_bytes(start.group))
    for signed in start.notes:
        ledger = ledger.noted(signed)
    return ledger


def grow(events: tuple[Signed, ...]) -> dict[str, Node]:
    """Rebuilds a tree that this device verified and sealed."""
    nodes: dict[str, Node] = {}
    for signed in events:
        parent = lineage.parent_of(signed)
        if parent is None and nodes:
            raise ProtocolError("a second root")
        node = lineage.extend(nodes.get(parent or ""), signed, trusted=True)
        nodes[node.id] = node
    return nodes


def _age(note: Note) -> tuple[int, int]:
    return note.tenure if isinstance(note, Naming) else 0, note.serial
