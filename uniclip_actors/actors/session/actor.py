"""The session supervisor."""

from typing import assert_never

from uniclip_actors.actors.session.aliases import SearchTick
from uniclip_actors.actors.session.dialling import Dial, RoundDue
from uniclip_actors.actors.session.directory import Directory, discovery_label
from uniclip_actors.actors.session.peers import Peers
from uniclip_actors.actors.session.store import Store
from uniclip_actors.actors.session.streams import Opening, OpeningOverdue
from uniclip_actors.actors.session.switchboard import Digested, Overdue
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.mail.engine import Request, Restarted
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.network import (
    NETWORK,
    NetworkMail,
    OfferAlias,
    OpenStream,
    Reach,
    ResolveAlias,
    StopReaching,
    ToPeer,
    WithdrawAlias,
)
from uniclip_actors.messages.mail.space import ActiveSpace, Profile, Space
from uniclip_actors.messages.operations.network import NOT_A_PEER, SetDeviceAddress
from uniclip_actors.messages.wire.network import VERSION, Hello
from uniclip_actors.network.addresses import join_address, split_address
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.cell import Cell
from uniclip_actors.runtime.config import DEFAULT_PORT
from uniclip_actors.runtime.network import (
    DialFailed,
    Discovered,
    NetworkChanged,
    Opened,
    Readable,
    Report,
)

Timer = RoundDue | Overdue | Digested | OpeningOverdue | SearchTick
Mail = NetworkMail | Report | Timer | Request[SetDeviceAddress] | ActiveSpace | Roster | Restarted


class SessionSupervisor(Actor[Mail]):
    address = NETWORK

    def __init__(self, cell: Cell, profile: Profile) -> None:
        super().__init__(cell)
        self._own_id = profile.device_id
        self._space: Space | None = None
        self._store = self.own(Store(self.ports.disk, profile))
        self._stack = self.own(self.ports.network.open(self.post))
        self._directory = Directory(self._store)
        self._peers = Peers(self, self._bus, profile, self._stack, self._directory)
        self._start_session()

    def receive(self, message: Mail) -> None:
        peers = self._peers
        match message:
            case ToPeer(device, wire):
                if line := peers.lines.get(device):
                    line.send(wire)
            case Readable(connection):
                if not peers.streams.readable(connection):
                    peers.switchboard.readable(connection)
            case Opened(connection, Opening() as opening):
                peers.streams.connected(connection, opening)
            case Opened(connection, dial):
                peers.switchboard.opened(connection, dial if isinstance(dial, Dial) else None)
            case DialFailed(purpose):
                if isinstance(purpose, Dial):
                    peers.dial_failed(purpose)
                elif isinstance(purpose, Opening):
                    peers.streams.fail(purpose)
            case Overdue(connection):
                peers.switchboard.overdue(connection)
            case Digested(connection):
                peers.switchboard.digested(connection)
            case RoundDue():
                peers.dialler.due(message)
            case OpenStream(device):
                peers.streams.request(message, peers.lines.get(device))
            case OpeningOverdue(opening):
                peers.streams.fail(opening)
            case Reach(device):
                peers.reached[device] = message
                peers.review()
                peers.dialler.hurry(device)
            case StopReaching(device):
                peers.reached.pop(device, None)
                peers.review()
            case OfferAlias():
                peers.aliases.offer(message)
            case WithdrawAlias(lookup_id):
                peers.aliases.withdraw(lookup_id)
            case ResolveAlias():
                peers.aliases.resolve(message, peers.lines.values())
            case SearchTick(search):
                peers.aliases.tick(search)
            case Discovered(label, addresses):
                if member := self._directory.discovered(label, addresses):
                    peers.dialler.hurry(member)
                peers.aliases.dial_around()
            case NetworkChanged():
                self._announce_routes()
                peers.dialler.hurry()
            case ActiveSpace(space):
                self._enter(space)
            case Roster():
                self._follow(message)
            case Restarted():
                peers.renew_all()
            case Request(operation_id, SetDeviceAddress(device, address)):
                self._set_address(device, address)
                self.finish(operation_id)
            case _:
                assert_never(message)

    def summary(self) -> str:
        lines = self._peers.lines.values()
        return f"{len(lines)} links, {sum(bool(line.content) for line in lines)} with content"

    def interrupt(self) -> None:
        self._peers.streams.end()

    def _start_session(self) -> None:
        port = self._stack.start(self.config, self._store.get("port", int, DEFAULT_PORT))
        if not self.config.listen and port != self._store.get("port", int, DEFAULT_PORT):
            self._store.note("port", port)
        self._peers.port = port
        self._peers.switchboard.hello = Hello(VERSION, self.ports.random(16), port)
        self._announce_routes()
        self._peers.review()

    def _announce_routes(self) -> None:
        self._peers.own_addresses = self._stack.addresses()
        self._peers.tell_whereabouts()
        space, salt = self._space, self.ports.random(8)
        self._stack.advertise(discovery_label(space.secret, self._own_id, salt) if space else None)

    def _enter(self, space: Space | None) -> None:
        before, self._space = self._space, space
        if before and space and before.generation == space.generation:
            return
        # A supervisor that restarts is told the roster and the space in either order.
        self._follow(None if before else self._peers.roster)
        self._announce_routes()

    def _follow(self, roster: Roster | None) -> None:
        if roster and self._space and roster.space_id != self._space.id:
            roster = None
        self._peers.roster = roster
        if self._space:
            self._directory.set_members(self._space.secret, list(roster.peers) if roster else [])
        self._peers.review()

    def _set_address(self, device: str, address: str | None) -> None:
        if not (self._peers.roster and device in self._peers.roster.peers):
            raise EngineError(NOT_A_PEER)
        self._directory.set_typed(device, address and join_address(*split_address(address)))
        self._peers.dialler.hurry(device)
