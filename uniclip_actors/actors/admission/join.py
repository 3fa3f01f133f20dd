"""The joiner's saved state, and the pure steps that move it on.

Each state holds the message that is repeated until the next step. Bad input raises `ProtocolError`.
"""

from msgspec.structs import replace

from uniclip_actors.actors.admission.invitation import FullInvitation
from uniclip_actors.crypto import lineage, mls
from uniclip_actors.crypto.sodium import Random
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.lineage import Add, Found, Signed
from uniclip_actors.messages.mail.membership import Entrance
from uniclip_actors.messages.mail.network import Routes
from uniclip_actors.messages.mail.space import Activate, Profile
from uniclip_actors.messages.operations.admission import JoinStage
from uniclip_actors.messages.wire import admission as wire

HISTORY_BYTES_MAX = 64 << 20


class Join(Message, frozen=True):
    id: str
    """Also names the control generation that it makes."""
    invitation: FullInvitation
    address: str | None
    name: str
    stage: JoinStage
    outgoing: wire.ToSponsor
    credential: bytes = b""
    keyslot: bytes = b""
    space_id: str = ""
    events: tuple[Signed, ...] = ()
    helpers: dict[str, Routes] = {}  # noqa: RUF012 - msgspec copies the default.
    private: bytes = b""
    """The secrets of a key package, or the group that a rejoin or a Welcome led to."""
    secret: bytes = b""
    withdrawn: bool = False

    @property
    def replaceable(self) -> bool:
        return self.stage in (JoinStage.REQUESTED, JoinStage.SETTLING)

    @property
    def message(self) -> wire.ToSponsor:
        return wire.Withdraw(self.id) if self.withdrawn else self.outgoing

    def activation(self) -> Activate:
        head = lineage.id_of(self.events[-1].body)
        seed = encode(Entrance(self.events, head, self.private))
        return Activate(self.id, self.space_id, self.secret, seed, self.credential, self.keyslot)


def prepare(join: Join, candidate: wire.Candidate, profile: Profile, random: Random) -> Join:
    """Verifies a page, and after the last one prepares to enter. A repeat changes nothing."""
    known = join.events[: candidate.start]
    events = known + candidate.events
    if events == join.events[: len(events)]:
        return join
    if len(known) < candidate.start or sum(len(e.body) for e in events) > HISTORY_BYTES_MAX:
        raise ProtocolError("a history has a gap, or is too long")
    head = lineage.replay(
        lineage.replay(None, known, trusted=True) if known else None, candidate.events
    )
    space_id = decode(events[0].body, Found).space_id
    join = replace(join, space_id=space_id, events=events, helpers=candidate.helpers)
    if not candidate.last:
        return replace(join, outgoing=wire.Prepared(join.id, head.id, None))
    if join.invitation.sponsor not in head.members:
        raise ProtocolError("the sponsor is no member")
    entry: wire.KeyPackage | wire.OwnRejoin
    if candidate.group_info:
        group, node = lineage.rejoin(
            head,
            candidate.group_info,
            device=profile.device_id,
            signing_key=profile.signing_key,
            name=join.name,
            tenure=candidate.tenure,
            join_id=join.id,
            random=random,
        )
        entry, private = wire.OwnRejoin(node.signed), group.to_bytes()
    else:
        package, private = mls.new_key_package(
            profile.device_id.encode(), profile.signing_key, random
        )
        entry = wire.KeyPackage(package)
    prepared = wire.Prepared(join.id, head.id, entry)
    return replace(join, stage=JoinStage.PREPARED, outgoing=prepared, private=private)


def apply(join: Join, commit: wire.Commit, device: str) -> Join:
    """Checks that the commit is the one prepared for, and enters the group."""
    node = lineage.extend(lineage.replay(None, join.events, trusted=True), commit.event)
    match join.outgoing, node.event:
        case wire.Prepared(entry=wire.OwnRejoin(own)), _ if own == commit.event:
            group = join.private
        case wire.Prepared(entry=wire.KeyPackage()), Add() as add if (
            add.device == device and add.join_id == join.id
        ):
            welcomed = mls.join(add.welcome, join.private)
            lineage.check_group(welcomed, node)
            group = welcomed.to_bytes()
        case _:
            raise ProtocolError("a commit for another join")
    return replace(
        join,
        stage=JoinStage.APPLIED,
        outgoing=wire.Applied(join.id, join.space_id),
        events=(*join.events, commit.event),
        private=group,
        withdrawn=False,
    )


def activated(join: Join) -> Join:
    """The secrets now live in the control generation, so this record drops them."""
    return Join(
        join.id,
        join.invitation,
        join.address,
        join.name,
        JoinStage.SETTLING,
        wire.CompleteAck(join.id),
        space_id=join.space_id,
    )


def members(join: Join) -> list[str]:
    return list(lineage.replay(None, join.events, trusted=True).members)
