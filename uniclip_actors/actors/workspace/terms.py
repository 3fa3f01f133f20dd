"""Who coordinates, and how one revision descends from another."""

from typing import NamedTuple

from blake3 import blake3
from msgspec.structs import replace

from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.wire.workspace import Head, Revision, Span


class Takeover(NamedTuple):
    successor: str
    term: int
    removal: str


def workspace_id(space_id: str) -> str:
    return blake3(f"workspace\0{space_id}".encode()).hexdigest(16)


def due_takeover(head: Head, roster: Roster) -> Takeover | None:
    """If the head's coordinator has been removed: its remover, or the remover's, and so on."""
    takeover, holder, settled = None, head.coordinator, set(head.settled)
    for term, removal in enumerate(roster.removals, 1):
        if removal.target == holder and removal.id not in settled:
            holder = removal.author
            takeover = Takeover(holder, term, removal.id)
    return takeover


def belongs(head: Head, roster: Roster, me: str) -> bool:
    """Whether its term and its coordinator exist on this branch of the membership."""
    names = ["", *(removal.id for removal in roster.removals)]
    term = head.revision.term
    peer = roster.peers.get(head.coordinator)
    known = head.coordinator == me or (peer and peer.active) or due_takeover(head, roster)
    return bool(known) and names[term : term + 1] == [head.removal]


def should_adopt(offered: Head, own: Head, roster: Roster, me: str) -> bool:
    """A removed coordinator's revisions are refused, by all but its successor.

    A member that had not even heard of that coordinator takes one, and so learns whom to wait for.
    """
    if (own.coordinator and offered.revision <= own.revision) or not belongs(offered, roster, me):
        return False
    due = due_takeover(offered, roster)
    own_due = due_takeover(own, roster)
    return not (due and own_due) or me in (due.successor, own_due.successor)


def descends(head: Head, revision: Revision) -> bool:
    return any(
        span.term == revision.term and span.first <= revision.number <= span.last
        for span in head.lineage
    )


def last_shared(one: Head, other: Head) -> int:
    """The number of the newest revision that led to both."""
    shared = 0
    for ours, theirs in zip(one.lineage, other.lineage, strict=False):
        if (ours.term, ours.first) != (theirs.term, theirs.first):
            break
        shared = min(ours.last, theirs.last)
        if ours.last != theirs.last:
            break
    return shared


def extended(head: Head, revision: Revision) -> Head:
    *earlier, latest = head.lineage
    if revision == Revision(latest.term, latest.last + 1):
        return replace(head, lineage=(*earlier, replace(latest, last=revision.number)))
    span = Span(revision.term, revision.number, revision.number)
    return replace(head, lineage=(*head.lineage, span))
