"""Invitations and joins."""

from typing import Annotated, ClassVar

from msgspec import Meta

from uniclip_actors.messages.base import Message, Operation
from uniclip_actors.messages.values import DeviceName, Passphrase


class Invitation(Message, frozen=True):
    code: str
    """The short form, `XXXX-XXXX`."""
    invitation: str
    """The full form."""
    expires_at_ms: int


class IssueInvitation(Operation[Invitation], frozen=True):
    pass


class Joined(Message, frozen=True):
    space_id: str
    device_id: str


class JoinRefused(Message, frozen=True):
    reason: str
    advice: str
    addresses_tried: tuple[str, ...] = ()


class JoinSpace(Operation[Joined | JoinRefused], frozen=True):
    """Joins by a short code or a full invitation, and finishes when this device can sync."""

    deadline_s: ClassVar[float] = 60.0

    invitation: Annotated[str, Meta(max_length=4096)]
    device_name: DeviceName
    passphrase: Passphrase
    address: str | None = None
    """`HOST:PORT` of the sponsor, tried beside the invitation's own routes."""
    rendezvous: str | None = None
    """The URL of the server that resolves a short code."""
