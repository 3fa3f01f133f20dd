"""Members tell each other where each of them listens, and which servers they use."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from uniclip_actors.actors.session.calling import Caller
from uniclip_actors.actors.session.directory import Directory
from uniclip_actors.actors.session.line import Line
from uniclip_actors.actors.session.servers import Servers
from uniclip_actors.messages.mail.network import OwnRoutes
from uniclip_actors.messages.wire.network import WHEREABOUTS_MAX, Whereabouts
from uniclip_actors.runtime.actor import Actor


class Gossip:
    """It travels as content, so a removed or paused device hears none of it."""

    def __init__(
        self, actor: Actor[Any], own_id: str, directory: Directory, servers: Servers, caller: Caller
    ) -> None:
        self.own_addresses: tuple[str, ...] = ()
        self._actor = actor
        self._own_id = own_id
        self._directory = directory
        self._servers = servers
        self._caller = caller
        self._basis: object = None

    def tell(self, lines: Iterable[Line]) -> None:
        members = self._directory.worth_telling()
        self._publish_routes(members)
        others = dict(islice(members.items(), WHEREABOUTS_MAX - 1))
        whereabouts = Whereabouts(others | {self._own_id: self.own_addresses})
        servers = self._servers.shared()
        for line in lines:
            line.send(whereabouts)
            if servers.notes:
                line.send(servers)

    def _publish_routes(self, members: dict[str, tuple[str, ...]]) -> None:
        own = self._caller.routes_to(self._own_id, self.own_addresses)
        if (own, members) != self._basis:
            self._basis = own, members
            others = {each: self._caller.routes_to(each, members[each]) for each in members}
            self._actor.publish(OwnRoutes(own, others))
