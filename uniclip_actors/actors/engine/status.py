"""Status, put together from the facts that actors have published."""

from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.mail.clipboard import SkewedClocks
from uniclip_actors.messages.mail.engine import Concerns
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.network import Presence
from uniclip_actors.messages.mail.space import Profile, Session
from uniclip_actors.messages.operations.engine import Lifecycle, Status
from uniclip_actors.runtime.bus import Bus
from uniclip_actors.storage.damage import damage_reports


def status(
    bus: Bus,
    state: Lifecycle,
    session: Session | None,
    clipboard: str,
    failing: dict[str, Failure],
    profile: Profile | None,
) -> Status:
    session = session or Session(locked=True, device_id=None, space_id=None)
    rosters, presences = bus.facts(Roster), bus.facts(Presence)
    members = {id for roster in rosters for id, peer in roster.peers.items() if peer.active}
    return Status(
        state=state,
        locked=session.locked,
        device_id=session.device_id,
        space_id=session.space_id,
        clipboard=clipboard,
        listening_port=next((presence.listening_port for presence in presences), None),
        peers_online=sum(id in members for presence in presences for id in presence.links),
        decisions_waiting=sum(roster.decisions_waiting for roster in rosters),
        concerns=(
            *(f"The {name} actor keeps failing. {each.advice}" for name, each in failing.items()),
            *(damage_reports(profile.data_folder) if profile else ()),
            *(sentence for concerns in bus.facts(Concerns) for sentence in concerns.sentences),
        ),
        skewed_clocks=tuple(id for skewed in bus.facts(SkewedClocks) for id in skewed.devices),
    )
