"""Verifies a space's signed history, which is the only source of membership."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, assert_never

from blake3 import blake3

from uniclip_actors.crypto import mls, sodium
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.lineage import (
    PAGE_BYTES_MAX,
    PAGE_RECORDS_MAX,
    Add,
    Found,
    HistoryEvent,
    Rejoin,
    Remove,
    Signed,
)

HISTORY_BYTES_MAX = 32 << 20
"""A history of this size takes removals alone."""
_EVENT_BYTES_MIN = 8 << 10
"""What any event counts as, since each keeps its members in memory."""
_DOMAIN = b"uniclip membership record\0"


class Member(NamedTuple):
    signing_key: bytes
    name: str
    admission: str
    """The id of the event that admitted it."""
    tenure: int


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Node:
    """A verified event, with the members that it leaves."""

    id: str
    signed: Signed
    event: HistoryEvent
    parent: "Node | None"
    epoch: int
    members: dict[str, Member]
    size: int
    """Of the history that ends in it."""

    @property
    def is_full(self) -> bool:
        return self.size >= HISTORY_BYTES_MAX

    def ancestry(self) -> Iterator["Node"]:
        """This node, its parent, and so on to the root."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def path(self) -> list["Node"]:
        """From the root to this node, so that a node's index is its epoch."""
        return list(self.ancestry())[::-1]

    def follows(self, other: "Node") -> bool:
        """Whether it is `other`, or descends from it."""
        return next(each for each in self.ancestry() if each.epoch <= other.epoch).id == other.id


def sign(signing_key: bytes, record: Message) -> Signed:
    body = encode(record)
    return Signed(body, sodium.sign(signing_key, _DOMAIN + body))


def verify(public_key: bytes, signed: Signed) -> None:
    sodium.verify(public_key, _DOMAIN + signed.body, signed.signature)


def id_of(data: bytes) -> str:
    return blake3(data, derive_key_context="uniclip membership id").hexdigest(32)


def parent_of(signed: Signed) -> str | None:
    event: HistoryEvent = decode(signed.body, HistoryEvent)
    return None if isinstance(event, Found) else event.parent


def removal(signed: Signed) -> Remove:
    return decode(signed.body, Remove)


def extend(parent: Node | None, signed: Signed, *, trusted: bool = False) -> Node:
    """Judges an event and its author at its exact parent, or raises `ProtocolError`.

    `trusted` skips the signature, for an event that this device verified before sealing it.
    """
    event: HistoryEvent = decode(signed.body, HistoryEvent)
    event_id = id_of(signed.body)
    if isinstance(event, Found):
        _require(parent is None, "a second root")
        author = Member(event.signing_key, event.name, event_id, 0)
        members = {event.author: author}
    else:
        if parent is None or parent.id != event.parent or event.author not in parent.members:
            raise ProtocolError("an event is out of order, or its author is no member")
        _require(isinstance(event, Remove) or event.tenure <= tenure_max(parent), "a wild tenure")
        _require(isinstance(event, Remove) or not parent.is_full, "a history is too long")
        author = parent.members[event.author]
        members = _members_after(dict(parent.members), event, event_id)
    if not trusted:
        verify(author.signing_key, signed)
    epoch, size = (parent.epoch + 1, parent.size) if parent else (0, 0)
    return Node(event_id, signed, event, parent, epoch, members, size + size_of(signed))


def size_of(event: Signed) -> int:
    return max(len(event.body), _EVENT_BYTES_MIN)


def tenure_max(parent: Node) -> int:
    """Grows with the history, so that nobody can use up another device's numbers."""
    return parent.epoch + (1 << 16)


def replay(parent: Node | None, events: Iterable[Signed], *, trusted: bool = False) -> Node:
    for signed in events:
        parent = extend(parent, signed, trusted=trusted)
    if parent is None:
        raise ProtocolError("an empty history")
    return parent


def page(nodes: Iterable[Node]) -> tuple[Signed, ...]:
    """As many of the first events as one message may hold."""
    events: list[Signed] = []
    size = 0
    for node in nodes:
        size += len(node.signed.body) + len(node.signed.signature)
        if size > PAGE_BYTES_MAX or len(events) == PAGE_RECORDS_MAX:
            break
        events.append(node.signed)
    return tuple(events)


def follow(group: mls.Group, node: Node) -> mls.Group | None:
    """Applies another's event, whose commit must do just what it says. None if it removes us."""
    event = node.event
    if node.parent is None or isinstance(event, Found):
        raise ProtocolError("the root has no commit")
    author = _leaf(node.parent, event.author)
    match event:
        case Add():
            expected = mls.Change(author, added=(_leaf(node, event.device),))
        case Remove():
            expected = mls.Change(author, removed=(_leaf(node.parent, event.device),))
        case Rejoin():
            expected = mls.Change(author, rejoined=(author,))
        case _:
            assert_never(event)
    following, change = group.process(event.commit)
    _require(change == expected, "a commit differs from its event")
    _require(bool(following) or isinstance(event, Remove), "another holds this device's keys")
    return following


def check_group(group: mls.Group, node: Node) -> None:
    """Anyone can make a Welcome or a GroupInfo, so a group entered by one must match a history."""
    _require(
        group.group_id == node.path()[0].id.encode()
        and group.epoch == node.epoch
        and set(group.members) == {_leaf(node, device) for device in node.members},
        "a group differs from its history",
    )


def rejoin(
    head: Node,
    group_info: bytes,
    *,
    device: str,
    signing_key: bytes,
    name: str,
    tenure: int,
    join_id: str,
    random: sodium.Random,
) -> tuple[mls.Group, Node]:
    """Enters the branch that ends in `head`, in which `device` is still a member."""
    group, commit = mls.rejoin(group_info, device.encode(), signing_key, random)
    node = extend(head, sign(signing_key, Rejoin(head.id, device, commit, name, tenure, join_id)))
    check_group(group, node)
    return group, node


def _members_after(
    members: dict[str, Member], event: Add | Remove | Rejoin, event_id: str
) -> dict[str, Member]:
    match event:
        case Add():
            has_room = len(members) < mls.MEMBERS_MAX
            _require(event.device not in members and has_room, "a needless add")
            members[event.device] = Member(event.signing_key, event.name, event_id, event.tenure)
        case Remove():
            removed = members.pop(event.device, None)
            _require(event.device != event.author, "a member removes itself")
            _require(bool(removed and removed.admission == event.admission), "no such member")
        case Rejoin():
            before = members[event.author]
            _require(event.tenure > before.tenure, "a stale rejoin")
            members[event.author] = before._replace(name=event.name, tenure=event.tenure)
        case _:
            assert_never(event)
    return members


def _leaf(node: Node, device: str) -> mls.Member:
    return mls.Member(device.encode(), node.members[device].signing_key)


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise ProtocolError(fault)
