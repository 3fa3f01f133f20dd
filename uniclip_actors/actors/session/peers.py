"""What each link may do, given the roster, and what other actors are told of it."""

from typing import Any

from uniclip_actors.actors.session.aliases import Aliases
from uniclip_actors.actors.session.calling import Caller
from uniclip_actors.actors.session.dialling import Dial, Dialler
from uniclip_actors.actors.session.directory import Directory
from uniclip_actors.actors.session.gossip import Gossip
from uniclip_actors.actors.session.line import Line
from uniclip_actors.actors.session.recovery import Evidence
from uniclip_actors.actors.session.servers import Servers
from uniclip_actors.actors.session.store import Store
from uniclip_actors.actors.session.streams import Streams
from uniclip_actors.actors.session.switchboard import Overdue, Switchboard
from uniclip_actors.messages.base import Message, Wire
from uniclip_actors.messages.mail.membership import Peer, Roster
from uniclip_actors.messages.mail.network import (
    FromPeer,
    LinkInfo,
    Presence,
    Reach,
    Routes,
    Unreached,
)
from uniclip_actors.messages.mail.space import Profile
from uniclip_actors.messages.wire.network import (
    VERSION,
    AliasAnswer,
    AskAlias,
    Hello,
    Renew,
    ServerNotes,
    Stance,
    Whereabouts,
)
from uniclip_actors.network.addresses import join_address
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.bus import Bus
from uniclip_actors.runtime.network import DIAL_S_MAX, PATHS, Connection, Stack

_CALL_S_MAX = 20.0
"""Time enough to try a direct WebRTC link, and each way through a relay."""


class RebuildWanted(Message, frozen=True):
    evidence: Evidence
    """It names the generation of the session."""


class ServersLearned(Message, frozen=True):
    pass


class Peers:
    def __init__(
        self,
        actor: Actor[Any],
        bus: Bus,
        profile: Profile,
        stack: Stack,
        store: Store,
        directory: Directory,
        servers: Servers,
    ) -> None:
        self.switchboard = Switchboard(actor, profile, self)
        self.lines = self.switchboard.lines
        self.dialler = Dialler(actor, stack, self)
        self.streams = Streams(actor)
        self.aliases = Aliases(actor, stack, store, directory)
        self.caller = Caller(actor, stack, servers)
        self.gossip = Gossip(actor, profile.device_id, directory, servers, self.caller)
        self.evidence = Evidence()
        self.roster: Roster | None = None
        self.reached: dict[str, Reach] = {}
        self.port: int | None = None
        """None while there is no session."""
        self._actor = actor
        self._bus = bus
        self._directory = directory
        self._servers = servers
        self._now_s = actor.ports.clock.monotonic_s
        self.mismatched: set[str] = set()
        """The devices that answered with another version of the protocol."""
        self._sought_s: dict[str, float] = {}
        self._presence: Presence | None = None
        # Counting on from the time keeps a restarted supervisor from repeating a generation.
        self._generation = actor.ports.clock.now_ms() * 1000

    def begin_session(self, port: int) -> None:
        self.port, self.evidence = port, Evidence()
        self.switchboard.hello = Hello(VERSION, self._actor.ports.random(16), port)
        self.dialler.forgive()
        self.review()

    def end_session(self) -> None:
        self.port = None
        self.switchboard.close_all()
        self._settle()

    def network_changed(self) -> None:
        self.evidence.network_changed(self._now_s())
        self.hurry()

    def hurry(self) -> None:
        """There is a new way to try, so nobody waits for their turn."""
        self.caller.end_pauses()
        self.dialler.hurry()

    def reach(self, reach: Reach) -> None:
        self.reached[reach.device] = reach
        self._sought_s.setdefault(reach.device, self._now_s())
        self.review()
        self.dialler.hurry(reach.device)

    def stop_reaching(self, device: str) -> None:
        self.reached.pop(device, None)
        self._sought_s.pop(device, None)
        self.review()

    def opened(self, connection: Connection, dial: Dial | None) -> None:
        current = self.lines.get(dial.device or "") if dial else None
        outdone = current and PATHS.index(current.connection.path) <= PATHS.index(connection.path)
        if self.port is None or outdone:
            connection.close()
        else:
            self.switchboard.opened(connection, dial)

    def call(self, device: str) -> None:
        if self.dialler.pursues(device):
            path = self.lines[device].connection.path if device in self.lines else None
            self.caller.call(device, self._given_routes(device), path)

    def review(self) -> None:
        """Brings every link into line with the roster and with whom admission wants reached."""
        for line in list(self.lines.values()):
            self._review(line)
        self._settle()

    def renew_all(self) -> None:
        """An actor has lost its mail, so both ends must repeat what is unfinished."""
        for line in self.lines.values():
            self._renew(line)
            line.send(line.link.take_stance(self._content_key(line.device)))
        self._settle()

    def trusts(self, device: str) -> bool:
        """A removed device may still use members' channels, but only on a stranger's allowance."""
        peer = self._peer(device)
        return device in self.reached or bool(peer and peer.active)

    def linked(self, line: Line) -> None:
        self.mismatched.discard(line.device)
        self.streams.end(line.device)
        line.generation = self._next_generation()
        self.evidence.linked(line.device, dialled=bool(line.dial))
        if line.dial:
            self._bus.recorder.add_stage("connect", self._now_s() - line.dial.started_s)
        self._review(line)
        self._settle()
        self.aliases.linked(line)

    def unlinked(self, line: Line) -> None:
        self.streams.end(line.device)
        if line.device in self.reached:
            self._sought_s[line.device] = self._now_s()
        if line.link.known:
            self.evidence.lost(line.device, self._now_s())
        if self._now_s() - line.since_s > DIAL_S_MAX:
            self.dialler.forgive(line.device)
        self._settle()

    def heard(self, line: Line, message: Wire) -> None:
        match message:
            case Stance():
                self._settle()
            case Renew():
                line.generation = self._next_generation()
                self._settle()
            case AskAlias():
                self.aliases.asked(line, message)
            case AliasAnswer():
                self.aliases.answered(line, message)
            case Whereabouts(members):
                news = self._directory.learn(line.device, members)
                for device in news:
                    self.dialler.hurry(device)
                if line.device in news:
                    self.gossip.tell(x for x in self.lines.values() if x is not line)
            case ServerNotes(notes):
                if self._servers.learn(notes):
                    self._actor.post(ServersLearned())
            case _:
                self._actor.publish(FromPeer(line.device, message))
                for reader in self._bus.readers(type(message)):
                    line.passed_on(self._bus.recorder.gauges[reader])

    def incompatible(self, device: str) -> None:
        if self.trusts(device):
            self.mismatched.add(device)
            self._settle()

    def dial_failed(self, dial: Dial) -> None:
        if dial.device:
            self.dialler.failed(dial)
        else:
            self.aliases.dial_failed(dial)

    def stream_offered(self, connection: Connection, opening: memoryview) -> None:
        self.streams.offered(connection, opening, self.lines.values())

    def addresses_of(self, device: str) -> list[str]:
        reach = self.reached.get(device)
        given = (
            (reach.address, *reach.routes.addresses, *self._directory.link_local()) if reach else ()
        )
        return [*filter(None, given), *self._directory.addresses_of(device)]

    def dialling(self, device: str) -> None:
        self.caller.call_soon(device, self._given_routes(device))

    def round_failed(self, device: str, tried: tuple[str, ...]) -> None:
        if device in self.lines:
            return  # The round only sought a better path.
        if reach := self.reached.get(device):
            server = [reach.routes.rendezvous] if reach.routes.rendezvous else []
            if self._now_s() - self._sought_s[device] >= (_CALL_S_MAX if server else DIAL_S_MAX):
                self._actor.publish(Unreached(device, (*tried, *server)))
        if self.evidence.round_failed(device, self._now_s()):
            self._actor.post(RebuildWanted(self.evidence))

    def _given_routes(self, device: str) -> Routes | None:
        return self.reached[device].routes if device in self.reached else None

    def _review(self, line: Line) -> None:
        link, connection = line.link, line.connection
        link.known = self._peer(line.device) is not None
        line.stranger = not self.trusts(line.device)
        if line.stranger:
            self._actor.post(Overdue(connection))
        else:
            line.set_timer(None)
            connection.trust()
            if line.dial and line.dial.address:
                self._directory.worked(line.device, line.dial.address)
            elif connection.host:
                self._directory.worked(line.device, join_address(connection.host, line.hello.port))
        if not link.allows(content_key := self._content_key(line.device)):
            line.send(link.take_stance(content_key))
        if link.known and link.missed:
            self._renew(line)

    def _renew(self, line: Line) -> None:
        line.link.missed = False
        line.generation = self._next_generation()
        line.send(Renew())

    def _settle(self) -> None:
        """Publishes what has changed, and dials whoever lacks the best kind of link."""
        fresh = []
        for line in self.lines.values():
            session = line.link.content
            if session is not (line.content[0] if line.content else None):
                self.streams.end(line.device)
                line.content = (session, self._next_generation()) if session else None
                fresh.append(line)
        presence = Presence(
            links={
                device: LinkInfo(line.generation, line.connection.path, line.link.binding)
                for device, line in self.lines.items()
            },
            content={device: x.content[1] for device, x in self.lines.items() if x.content},
            listening_port=self.port,
            incompatible=tuple(sorted(self.mismatched)),
        )
        if presence != self._presence:
            self._presence = presence
            self._actor.publish(presence)
        if fresh:
            self.gossip.tell(fresh)
        best = {device for device, x in self.lines.items() if x.connection.path == PATHS[0]}
        wanted = (*self.members(), *self.reached) if self.port else ()
        self.dialler.pursue(device for device in wanted if device not in best)

    def members(self) -> list[str]:
        peers = self.roster.peers if self.roster else {}
        return [device for device, peer in peers.items() if peer.dial]

    def _peer(self, device: str) -> Peer | None:
        return self.roster.peers.get(device) if self.roster else None

    def _content_key(self, device: str) -> bytes | None:
        peer = self._peer(device)
        return self.roster.content_key if self.roster and peer and peer.syncs else None

    def _next_generation(self) -> int:
        self._generation += 1
        return self._generation
