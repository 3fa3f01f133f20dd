"""The session supervisor."""

from typing import assert_never

from uniclip_actors.actors.session import diagnosis
from uniclip_actors.actors.session.aliases import SearchTick
from uniclip_actors.actors.session.calling import CallDue
from uniclip_actors.actors.session.dialling import Dial, RoundDue
from uniclip_actors.actors.session.directory import Directory, discovery_label
from uniclip_actors.actors.session.peers import Peers, RebuildWanted, ServersLearned
from uniclip_actors.actors.session.rebuilding import BuildDue, Builder
from uniclip_actors.actors.session.servers import Servers
from uniclip_actors.actors.session.store import Store
from uniclip_actors.actors.session.streams import Opening, OpeningOverdue
from uniclip_actors.actors.session.switchboard import Digested, Overdue
from uniclip_actors.messages.errors import EngineError, Failure
from uniclip_actors.messages.mail import network as mail
from uniclip_actors.messages.mail.engine import Concerns, Request, Restarted
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.space import (
    SPACE,
    ActiveSpace,
    AdoptSettings,
    CurrentSettings,
    Profile,
    Space,
)
from uniclip_actors.messages.operations import network as op
from uniclip_actors.network.addresses import join_address, split_address
from uniclip_actors.runtime import network as port
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.cell import Cell

Timer = RoundDue | CallDue | Overdue | Digested | OpeningOverdue | SearchTick
Upkeep = BuildDue | RebuildWanted | ServersLearned
Facts = ActiveSpace | Roster | CurrentSettings | Restarted
Mail = mail.NetworkMail | port.Report | Timer | Upkeep | Facts | Request[op.NetworkOperation]


class SessionSupervisor(Actor[Mail]):
    address = mail.NETWORK

    def __init__(self, cell: Cell, profile: Profile) -> None:
        super().__init__(cell)
        self._profile = profile
        self._space: Space | None = None
        self._told_of_space = False
        self._rendezvous_problem: Failure | None = None
        self._diagnoses: dict[str, op.DiagnoseNetwork] = {}
        store = Store(self, profile)
        self._stack = self.own(self.ports.network.open(self.post))
        self._directory = Directory(store)
        self._servers = Servers(store, self.ports.clock)
        self._peers = Peers(
            self, self._bus, profile, self._stack, store, self._directory, self._servers
        )
        self._builder = Builder(self, self._stack, store, self._peers, self._announce)
        self._builder.build()

    def receive(self, message: Mail) -> None:
        peers = self._peers
        match message:
            # The path of a clip comes first.
            case mail.ToPeer(device, wire):
                if line := peers.lines.get(device):
                    line.send(wire)
            case port.Readable(connection):
                if not peers.streams.readable(connection):
                    peers.switchboard.readable(connection)
            case Digested(connection):
                peers.switchboard.digested(connection)

            case port.Opened(connection, Opening() as opening):
                peers.streams.connected(connection, opening)
            case port.Opened(connection, dial):
                peers.opened(connection, dial if isinstance(dial, Dial) else None)
            case port.DialFailed(purpose):
                if isinstance(purpose, Dial):
                    peers.dial_failed(purpose)
                elif isinstance(purpose, Opening):
                    peers.streams.fail(purpose)
            case Overdue(connection):
                peers.switchboard.overdue(connection)
            case RoundDue():
                peers.dialler.due(message)
            case CallDue(device):
                peers.call(device)
            case mail.OpenStream(device):
                peers.streams.request(message, peers.lines.get(device))
            case OpeningOverdue(opening):
                peers.streams.fail(opening)
            case mail.Reach():
                peers.reach(message)
            case mail.StopReaching(device):
                peers.stop_reaching(device)
            case port.Discovered(label, addresses):
                if member := self._directory.discovered(label, addresses):
                    peers.dialler.hurry(member)
                peers.aliases.dial_around()

            case mail.OfferAlias():
                peers.aliases.offer(message)
                self._attend()
            case mail.WithdrawAlias(lookup_id):
                peers.aliases.withdraw(lookup_id)
                self._attend()
            case port.AliasAsked(lookup_id, reply):
                reply(peers.aliases.spend(lookup_id))
                self._attend()
            case mail.ResolveAlias():
                peers.aliases.resolve(message, peers.lines.values())
            case port.LookedUp(lookup_id, sealed):
                peers.aliases.found(lookup_id, sealed)
            case SearchTick(search):
                peers.aliases.tick(search)

            case port.NetworkChanged():
                self._network_changed()
            case RebuildWanted(evidence):
                if evidence is peers.evidence:
                    self._rebuild()
            case BuildDue():
                self._builder.build()
            case port.Attending(problem):
                self._attended(problem)
            case ServersLearned():
                self._servers_changed()
            case CurrentSettings(settings):
                self._follow_setting(settings.network.rendezvous)
            case ActiveSpace(space):
                self._enter(space)
            case Roster():
                self._follow(message)
            case Restarted():
                peers.renew_all()
            case port.Examined(operation_id, checks):
                self._diagnosed(operation_id, checks)
            case Request(operation_id, operation):
                self._perform(operation_id, operation)
            case _:
                assert_never(message)

    def summary(self) -> str:
        if self._peers.port is None:
            return "no session"
        lines = self._peers.lines.values()
        return f"{len(lines)} links, {sum(bool(line.content) for line in lines)} with content"

    def interrupt(self) -> None:
        self._peers.streams.end()

    def _perform(self, operation_id: str, operation: op.NetworkOperation) -> None:
        match operation:
            case op.SetDeviceAddress(device, address):
                if device not in self._peers.members():
                    raise EngineError(op.NOT_A_PEER)
                self._directory.set_typed(device, address and join_address(*split_address(address)))
                self._peers.dialler.hurry(device)
                self.finish(operation_id)
            case op.QueryServers():
                self.finish(operation_id, self._servers.view())
            case op.SetRelay() | op.RemoveRelay() | op.SetRendezvousToken():
                self._servers.change(operation)
                self._servers_changed()
                self.finish(operation_id, self._servers.view())
            case op.RecoverNetwork():
                self._rebuild(operation_id)
            case op.DiagnoseNetwork(device):
                plan = diagnosis.plan_examination(self._peers, self._servers, device)
                self._diagnoses[operation_id] = operation
                self._stack.examine(plan, operation_id)
            case _:
                assert_never(operation)

    def _diagnosed(self, operation_id: str, tried: tuple[op.Check, ...]) -> None:
        if operation := self._diagnoses.pop(operation_id, None):
            discovered = self._directory.count_nearby() if self.config.discovery else None
            own = diagnosis.own_checks(self._peers, self._builder.failure, discovered)
            links = diagnosis.link_checks(self._peers, operation.device)
            checks = sorted((*own, *tried, *links), key=lambda check: check.device or "")
            self.finish(operation_id, tuple(checks))

    def _rebuild(self, operation_id: str | None = None) -> None:
        while self._diagnoses:
            self.finish(self._diagnoses.popitem()[0], op.NETWORK_REBUILT)
        self._builder.rebuild(operation_id)

    def _network_changed(self) -> None:
        if self._peers.port is None:
            self._rebuild()  # The address to listen on may be back.
        else:
            self._announce()
            self._peers.network_changed()

    def _announce(self) -> None:
        """Tells the LAN, the rendezvous and every member where this device is."""
        self._peers.gossip.own_addresses = self._stack.addresses()
        self._peers.gossip.tell(self._peers.lines.values())
        if self._space:
            own_id = self._profile.device_id
            self._stack.advertise(discovery_label(self._space.secret, own_id, self.ports.random))
        elif self._told_of_space:
            self._stack.advertise(None)
        self.publish(mail.SessionState(self._builder.failure))
        self._attend()
        self._publish_concerns()

    def _attend(self) -> None:
        attendance, aliases = None, self._peers.aliases
        door = self._peers.caller.routes_to(self._profile.device_id).door
        if (server := self._servers.rendezvous) and door and self._peers.port:
            attendance = port.Attendance(
                server,
                self._servers.relays,
                door,
                self._profile.link_key,
                aliases.offered(),
                aliases.inviting_until_ms,
            )
        self._stack.attend(attendance)

    def _attended(self, problem: Failure | None) -> None:
        self._rendezvous_problem = problem
        self._publish_concerns()
        if problem is None:
            self._peers.hurry()

    def _publish_concerns(self) -> None:
        problems = self._builder.failure, self._servers.rendezvous and self._rendezvous_problem
        self.publish(Concerns(tuple(problem.advice for problem in problems if problem)))

    def _follow_setting(self, url: str) -> None:
        before = self._servers.rendezvous
        self._servers.follow_setting(url)
        if self._servers.rendezvous != before or self._servers.setting_due() is not None:
            self._servers_changed()

    def _servers_changed(self) -> None:
        if (url := self._servers.setting_due()) is not None:
            self.tell(SPACE, AdoptSettings({"network.rendezvous": url}))
        self._peers.gossip.tell(self._peers.lines.values())
        self._peers.hurry()
        self._attend()
        self._publish_concerns()

    def _enter(self, space: Space | None) -> None:
        before, self._space, self._told_of_space = self._space, space, True
        if before and space and before.generation == space.generation:
            return
        self._peers.caller.secret = space.secret if space else None
        # A supervisor that restarts is told the roster and the space in either order.
        self._follow(None if before else self._peers.roster)
        self._announce()

    def _follow(self, roster: Roster | None) -> None:
        if roster and self._space and roster.space_id != self._space.id:
            roster = None
        self._peers.roster = roster
        if roster:
            self._servers.enter(roster)
        if self._space:
            self._directory.set_members(self._space.secret, self._peers.members())
        self._peers.review()
