"""A survey, as other actors and hosts see it."""

from itertools import chain

from uniclip_actors.actors.membership.survey import Survey
from uniclip_actors.crypto.lineage import Node
from uniclip_actors.crypto.sealing import derive
from uniclip_actors.messages.mail.membership import Peer, Removal, Roster
from uniclip_actors.messages.mail.network import Presence
from uniclip_actors.messages.operations.membership import (
    NOT_A_MEMBER,
    Device,
    MembershipDiagnostics,
    MemberState,
    Relation,
)

_PAUSED = "Sync with some devices is paused until a removal is decided."
_RECOVERING = "This device joins the other group as soon as one of its members can be reached."
_DIVERGED = "Some members disagree about who belongs, so nothing syncs with them; see the devices."


def roster(survey: Survey, space_id: str, paused: frozenset[str]) -> Roster:
    ledger, group = survey.ledger, survey.ledger.group
    # A removed device has no epoch, so its key is one that no peer shares.
    unshared = derive(ledger.profile.signing_key, "no epoch")
    return Roster(
        space_id,
        name(survey, ledger.me),
        survey.head.epoch,
        group.export("uniclip content", b"", 32) if group else unshared,
        {
            device: _peer(survey, device, paused=not paused.isdisjoint((device, ledger.me)))
            for device in _known(survey)
            if device != ledger.me
        },
        survey.decisions_waiting,
        active=bool(group),
        may_author=survey.may_author,
        founder=survey.path[0].event.author,
        removals=tuple(Removal(node.id, e.author, e.device) for node, e in survey.applied),
    )


def concerns(survey: Survey, roster: Roster) -> tuple[str, ...]:
    split = (Relation.DIVERGED, Relation.INVALID)
    sentences = {
        NOT_A_MEMBER.advice: not roster.active,
        _PAUSED: bool(survey.paused),
        _RECOVERING: survey.ledger.marks.recovery is not None,
        _DIVERGED: any(peer.active and peer.relation in split for peer in roster.peers.values()),
    }
    return tuple(sentence for sentence, holds in sentences.items() if holds)


def devices(survey: Survey, presence: Presence) -> tuple[Device, ...]:
    me = survey.ledger.me

    def describe(device: str) -> Device:
        link, local = presence.links.get(device), device == me
        active = bool(survey.ledger.group) if local else device in survey.head.members
        relation = Relation.CONSISTENT if local else survey.relation(device)
        return Device(
            device,
            name(survey, device),
            local or link is not None,
            MemberState.ACTIVE if active else MemberState.REMOVED,
            Relation.INCOMPATIBLE if device in presence.incompatible else relation,
            link.path if link else None,
            local,
            device in survey.paused,
        )

    return tuple(map(describe, dict.fromkeys((me, *survey.head.members, *survey.removed))))


def diagnostics(survey: Survey) -> MembershipDiagnostics:
    turns = [fork.ours for fork in survey.conflicts if fork.ours]
    return MembershipDiagnostics(
        max(turns, key=lambda node: node.epoch, default=survey.path[0]).id,
        survey.head.id,
        survey.head.epoch,
        len(survey.head.members),
        len(survey.pending),
        len(survey.conflicts),
        len(survey.ledger.suffixes),
        survey.ledger.marks.recovery is not None,
    )


def name(survey: Survey, device: str) -> str:
    """The name that a device has, or had when it was last a member of any branch."""
    places = chain([survey.head], reversed(survey.ledger.nodes.values()))
    at = next((node for node in places if device in node.members), None)
    return survey.ledger.name(device, at) if at else "a device unknown here"


def owed_dismissal(survey: Survey, device: str) -> Node | None:
    """The removal that a device has yet to hear of, if it would know this device."""
    removal, ledger = survey.removed.get(device), survey.ledger
    if not (removal and ledger.group) or removal.id in ledger.marks.dismissals_heard:
        return None
    return removal if ledger.me in removal.members and device not in survey.foreign else None


def yet_to_apply(survey: Survey, event: Node) -> tuple[str, ...]:
    others = (device for device in survey.head.members if device != survey.ledger.me)
    return tuple(device for device in others if not survey.places[device].follows(event))


def _known(survey: Survey) -> dict[str, None]:
    return dict.fromkeys((*survey.head.members, *survey.removed, *survey.foreign))


def _peer(survey: Survey, device: str, *, paused: bool) -> Peer:
    ledger, relation = survey.ledger, survey.relation(device)
    active = bool(ledger.group) and device in survey.head.members
    audience = active and not paused and relation not in (Relation.DIVERGED, Relation.INVALID)
    level = relation is Relation.CONSISTENT and ledger.marks.heads[device] == survey.head.id
    # A member of another branch may be the only one that can serve a recovery.
    consulted = device in survey.foreign and bool(survey.decisions_waiting or ledger.marks.recovery)
    dial = active or consulted or owed_dismissal(survey, device) is not None
    return Peer(name(survey, device), active, audience and level, audience, dial, relation)
