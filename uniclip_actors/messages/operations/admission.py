"""Invitations and joins."""

from enum import StrEnum
from typing import Annotated, ClassVar

from msgspec import Meta

from uniclip_actors.messages.base import Message, Operation
from uniclip_actors.messages.values import DeviceName, Passphrase

INVITATION_LIFETIME_S = 300
INVITATION_CHARACTERS_MAX = 8192
InvitationText = Annotated[str, Meta(max_length=INVITATION_CHARACTERS_MAX)]


class Invitation(Message, frozen=True):
    code: str
    """The short form, `XXXX-XXXX`."""
    invitation: str
    """The full form, which is also a link and the content of the QR code."""
    expires_at_ms: int


class IssueInvitation(Operation[Invitation], frozen=True):
    lifetime_s: Annotated[int, Meta(ge=1, le=86_400)] = INVITATION_LIFETIME_S


class RevokeInvitations(Operation[int], frozen=True):
    """Ends an invitation in both its forms, and gives the number that were still pending."""

    invitation: InvitationText | None = None
    """Either form. With none, every pending invitation ends."""


class Refusal(StrEnum):
    """Why a join ended without a new member."""

    MISTYPED = "mistyped"
    INCOMPATIBLE = "incompatible"
    OWN_INVITATION = "own_invitation"
    CODE_UNKNOWN = "code_unknown"
    ANSWER_LOST = "answer_lost"
    NOBODY_FOUND = "nobody_found"
    UNREACHABLE = "unreachable"
    UNKNOWN = "unknown"
    USED = "used"
    EXPIRED = "expired"
    REVOKED = "revoked"
    WRONG_PASSPHRASE = "wrong_passphrase"
    TOO_MANY_ATTEMPTS = "too_many_attempts"
    SPONSOR_UNDECIDED = "sponsor_undecided"
    SPONSOR_LEFT = "sponsor_left"
    SPACE_FULL = "space_full"
    JOIN_IN_PROGRESS = "join_in_progress"
    DECISION_WAITING = "decision_waiting"
    INTERRUPTED = "interrupted"
    CANCELLED = "cancelled"
    INVALID = "invalid"


class Joined(Message, frozen=True):
    space_id: str
    device_id: str
    already_member: bool = False


class JoinRefused(Message, frozen=True):
    reason: Refusal
    advice: str
    addresses_tried: tuple[str, ...] = ()


class JoinSpace(Operation[Joined | JoinRefused], frozen=True):
    """Joins by a short code or a full invitation, and finishes when this device can sync."""

    deadline_s: ClassVar[float] = 60.0

    invitation: InvitationText
    device_name: DeviceName
    passphrase: Passphrase
    address: str | None = None
    """`HOST:PORT` of the sponsor, tried beside the invitation's own routes."""
    rendezvous: str | None = None
    """The URL of the server that resolves a short code."""


class JoinStage(StrEnum):
    NONE = "none"
    CONNECTING = "connecting"
    REQUESTED = "requested"
    PREPARED = "prepared"
    """The sponsor may have committed, so only it can say whether the join can be cancelled."""
    APPLIED = "applied"
    ACTIVATING = "activating"
    SETTLING = "settling"
    """This device already takes part, and the sponsor has yet to confirm that it knows."""


class QueryJoin(Operation[JoinStage], frozen=True):
    pass


class Cancellation(StrEnum):
    CANCELLED = "cancelled"
    NO_JOIN = "no_join"
    TOO_LATE = "too_late"
    UNCONFIRMED = "unconfirmed"
    """The sponsor is out of reach. The join is cancelled, or completed, when it returns."""


class CancelJoin(Operation[Cancellation], frozen=True):
    force: bool = False
    """Gives up without the sponsor's word. It may then list a device that never arrives."""
