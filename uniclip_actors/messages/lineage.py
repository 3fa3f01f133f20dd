"""The signed history of a space, and the signed notes beside it."""

from typing import Annotated

from msgspec import Meta

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.values import DeviceName, Id, Key

PAGE_RECORDS_MAX = 256
PAGE_BYTES_MAX = 256 << 10

Count = Annotated[int, Meta(ge=0, le=1 << 31)]
MlsMessage = Annotated[bytes, Meta(max_length=128 << 10)]


class Signed(Message, frozen=True, tag=False, array_like=True):
    """An encoded record with its author's signature."""

    body: Annotated[bytes, Meta(max_length=192 << 10)]
    signature: Annotated[bytes, Meta(min_length=64, max_length=64)]


Records = Annotated[tuple[Signed, ...], Meta(max_length=PAGE_RECORDS_MAX)]


class Found(Message, frozen=True):
    """The root of a history, which has no parent and no commit."""

    space_id: Id
    author: Id
    signing_key: Key
    name: DeviceName


class Step(Message, frozen=True):
    """An event. It carries exactly one MLS commit, made by its author."""

    parent: Id
    author: Id
    commit: MlsMessage


class Add(Step, frozen=True):
    device: Id
    signing_key: Key
    name: DeviceName
    tenure: Count
    """Rises each time that a device enters a branch, so its latest place can be told."""
    join_id: Id
    welcome: MlsMessage
    """Kept here so that any member can complete the join."""


class Remove(Step, frozen=True):
    device: Id
    admission: Id
    """The event that admitted it, since a device admitted again is another member."""


class Rejoin(Step, frozen=True):
    """A member enters by an external commit, coming from another branch or another space."""

    name: DeviceName
    tenure: Count
    join_id: Id


HistoryEvent = Found | Add | Remove | Rejoin


class Naming(Message, frozen=True):
    author: Id
    tenure: Count
    serial: Count
    name: DeviceName


class Decision(Message, frozen=True):
    author: Id
    subject: Id
    """A removal's event id, or a conflict's id."""
    serial: Count
    option: Annotated[str, Meta(max_length=16)]


Note = Naming | Decision


class Ticket(Message, frozen=True):
    """What a branch recovery is bound to. The member that issued it judges its expiry."""

    conflict: Id
    branch: Id
    recipient: Id
    expires_at_ms: int
    nonce: Id


class Package(Message, frozen=True):
    """A member's signed word that a ticket was spent on a rejoin, which its branch now holds."""

    ticket: Ticket
    event: Id
