"""A join: an OPAQUE login, then eight steps that alternate from the joiner to the sponsor."""

from typing import Annotated

from msgspec import Meta

from uniclip_actors.messages.base import Message, Wire
from uniclip_actors.messages.lineage import Count, MlsMessage, Records, Signed
from uniclip_actors.messages.mail.network import Routes
from uniclip_actors.messages.operations.admission import Refusal
from uniclip_actors.messages.values import DeviceName, Id, Key
from uniclip_actors.messages.wire.channel import Channel, Right

HELPERS_MAX = 8
_Opaque = Annotated[bytes, Meta(max_length=512)]


class JoinMessage(Wire, frozen=True):
    join_id: Id


class Login(JoinMessage, frozen=True):
    invitation_id: Key
    request: _Opaque


class Challenge(JoinMessage, frozen=True):
    response: _Opaque
    attempts_left: Count


class JoinRequest(JoinMessage, frozen=True):
    proof: _Opaque
    name: DeviceName


class Candidate(JoinMessage, frozen=True):
    """A page of the sponsor's history. The last page is the head to prepare on."""

    start: Count
    events: Records
    last: bool
    group_info: MlsMessage = b""
    """Present if the joiner is still a member here, and so must rejoin instead of being added."""
    tenure: Count = 0
    helpers: Annotated[dict[Id, Routes], Meta(max_length=HELPERS_MAX)] = {}  # noqa: RUF012


class KeyPackage(Message, frozen=True):
    data: Annotated[bytes, Meta(max_length=4096)]


class OwnRejoin(Message, frozen=True):
    event: Signed


class Prepared(JoinMessage, frozen=True):
    """Says how far the joiner has verified. Short of the sponsor's head, it gets the next page."""

    head: Id
    entry: KeyPackage | OwnRejoin | None


class Commit(JoinMessage, frozen=True):
    event: Signed


class Applied(JoinMessage, frozen=True):
    space_id: Id
    """The receiver may have moved to another space, whose secret would not fit this history."""


class Complete(JoinMessage, frozen=True):
    secret: Key


class CompleteAck(JoinMessage, frozen=True):
    pass


class Settled(JoinMessage, frozen=True):
    pass


class Withdraw(JoinMessage, frozen=True):
    """Answered by `Refused`, or by `Commit` if it is too late."""


class Refused(JoinMessage, frozen=True):
    reason: Refusal


ToSponsor = Login | JoinRequest | Prepared | Applied | CompleteAck | Withdraw
ToJoiner = Challenge | Candidate | Commit | Complete | Settled | Refused
CHANNELS = (
    Channel(10, Right.ANYONE, 64 << 10, ToSponsor),
    Channel(11, Right.ANYONE, 512 << 10, ToJoiner),
)
