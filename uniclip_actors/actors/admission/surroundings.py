"""The facts that both sides of a join read."""

from dataclasses import dataclass, field

from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.network import OwnRoutes, Presence, Routes
from uniclip_actors.messages.mail.space import Profile, Space


@dataclass(repr=False)
class Surroundings:
    profile: Profile
    space: Space | None = None
    roster: Roster | None = None
    """That of `space`, once its membership actor has started."""
    presence: Presence = field(default_factory=lambda: Presence({}, {}))
    routes: OwnRoutes = field(default_factory=lambda: OwnRoutes(Routes()))
    network_failure: Failure | None = None

    def is_member(self, device: str) -> bool:
        peer = self.roster.peers.get(device) if self.roster else None
        return bool(peer and peer.active)

    def runs(self, generation: str) -> bool:
        return bool(self.space and self.space.generation == generation)
