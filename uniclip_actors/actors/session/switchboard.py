"""Every connection from its first byte, until it is a device's one link or is closed."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from uniclip_actors.actors.session.dialling import Dial
from uniclip_actors.actors.session.intake import Strangers
from uniclip_actors.actors.session.line import Line
from uniclip_actors.messages.base import Message, Wire
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.mail.space import Profile
from uniclip_actors.messages.wire.network import VERSION, Hello
from uniclip_actors.network.greeting import Greeting
from uniclip_actors.network.link import Link
from uniclip_actors.network.stream import STREAM_PREFIX
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.log import logger, redact
from uniclip_actors.runtime.network import DIAL_S_MAX, PATHS, Connection

GREETINGS_MAX = 64
GREETING_S_MAX = 5.0
STRANGERS_MAX = 16
STRANGER_IDLE_S_MAX = 60.0
_DIGEST_S = 0.005


class Overdue(Message, frozen=True):
    """It is time to see whether a connection has earned its keep."""

    connection: Connection


class Digested(Message, frozen=True):
    """The actors that a link had outrun may have caught up."""

    connection: Connection


class Listener(Protocol):
    """Who decides what a link may do, and hears what becomes of it."""

    def trusts(self, device: str) -> bool: ...
    def linked(self, line: Line) -> None: ...
    def unlinked(self, line: Line) -> None: ...
    def heard(self, line: Line, message: Wire) -> None: ...
    def incompatible(self, device: str) -> None: ...
    def dial_failed(self, dial: Dial) -> None: ...
    def stream_offered(self, connection: Connection, opening: memoryview) -> None: ...


@dataclass(slots=True)
class _Newcomer:
    dial: Dial | None
    greeting: Greeting | None
    """Made only once there is something to say, so a silent stranger costs nothing."""
    cancel_timer: Callable[[], None]


class Switchboard:
    def __init__(self, actor: Actor[Any], profile: Profile, listener: Listener) -> None:
        self.lines: dict[str, Line] = {}
        self.hello = Hello(VERSION, b"", 1)
        self._actor = actor
        self._now_s = actor.ports.clock.monotonic_s
        self._profile = profile
        self._listener = listener
        self._newcomers: dict[Connection, _Newcomer] = {}
        self._greeted: dict[Connection, Line] = {}
        self._strangers = Strangers()

    def opened(self, connection: Connection, dial: Dial | None) -> None:
        cancel = self._actor.after(GREETING_S_MAX, Overdue(connection))
        newcomer = self._newcomers[connection] = _Newcomer(dial, None, cancel)
        if dial:
            newcomer.greeting = self._greeting(dialled=True)
            connection.send(newcomer.greeting.opening())
            return
        callers = {each: each.host for each, new in self._newcomers.items() if not new.dial}
        if len(callers) > GREETINGS_MAX:
            self.close(_first_of_the_largest_crowd(callers))

    def readable(self, connection: Connection) -> None:
        line = self._greeted.get(connection)
        if (line and not line.unread) or connection in self._newcomers:
            if (records := connection.take()) is None:
                self.close(connection)
            else:
                self._read(connection, records)

    def digested(self, connection: Connection) -> None:
        if line := self._greeted.get(connection):
            unread, line.unread = line.unread, []
            self._read(connection, unread)
            self.readable(connection)

    def overdue(self, connection: Connection) -> None:
        line = self._greeted.get(connection)
        if line is None or not self._is_current(line):
            if line or connection in self._newcomers:
                self.close(connection)
        elif not self._listener.trusts(line.device):
            left_s = line.active_s + STRANGER_IDLE_S_MAX - self._now_s()
            if left_s > 0.001:
                line.set_timer(self._actor.after(left_s, Overdue(connection)))
            else:
                self.close(connection)

    def close(self, connection: Connection) -> None:
        connection.close()
        dial = None
        if newcomer := self._newcomers.pop(connection, None):
            newcomer.cancel_timer()
            dial = newcomer.dial
        if line := self._greeted.pop(connection, None):
            line.set_timer(None)
            if self._is_current(line):
                del self.lines[line.device]
                logger.info("link to {} ended", redact(line.device))
                self._listener.unlinked(line)
                return
            dial = line.dial
        if dial:
            self._listener.dial_failed(dial)

    def close_all(self) -> None:
        for connection in [*self._newcomers, *self._greeted]:
            self.close(connection)

    def _read(self, connection: Connection, records: list[memoryview]) -> None:
        try:
            for number, message in enumerate(records):
                if line := self._greeted.get(connection):
                    if line.outran_readers():
                        line.unread = records[number:]
                        self._actor.after(_DIGEST_S, Digested(connection))
                        return
                    self._hear(line, message)
                elif newcomer := self._newcomers.get(connection):
                    self._greet(connection, newcomer, message)
        except ProtocolError as error:
            logger.debug("closing a connection: {}", error)
            self.close(connection)

    def _hear(self, line: Line, message: memoryview) -> None:
        if wire := line.read(message):
            if not self._is_current(line):
                self._adopt(line)
            self._listener.heard(line, wire)

    def _greet(self, connection: Connection, newcomer: _Newcomer, message: memoryview) -> None:
        if newcomer.greeting is None and message[: len(STREAM_PREFIX)] == STREAM_PREFIX:
            self._listener.stream_offered(connection, message)
            self._newcomers.pop(connection).cancel_timer()
            return
        greeting = newcomer.greeting = newcomer.greeting or self._greeting(dialled=False)
        if answer := greeting.receive(message, newcomer.dial.device if newcomer.dial else None):
            connection.send(answer)
        if not (greeting.peer and greeting.handshake.transport):
            return
        device, hello = greeting.peer
        own_id = self._profile.device_id
        if hello.version != VERSION:
            self._listener.incompatible(device)
            raise ProtocolError("another version")
        if device == own_id:
            raise ProtocolError("this device dialled itself")
        link = Link(greeting.handshake.transport, greeting.handshake.hash, own_id, device)
        line = Line(self._actor, connection, link, hello, newcomer.dial, self._strangers)
        line.stranger = not self._listener.trusts(device)
        if line.stranger and not line.dial:
            self._strangers.admit(self._now_s())
        line.set_timer(self._newcomers.pop(connection).cancel_timer)
        self._greeted[connection] = line
        # Two devices often dial each other at once, and at several addresses. So the one with the
        # lower id chooses, and the other follows whichever link it hears from.
        if own_id < device:
            if not self._beats_current(line):
                raise ProtocolError("already linked")
            self._adopt(line)
        self._thin_out(line)

    def _beats_current(self, line: Line) -> bool:
        current = self.lines.get(line.device)
        if current is None or current.hello.session != line.hello.session:
            return True
        gain = PATHS.index(current.connection.path) - PATHS.index(line.connection.path)
        # A device that dials long after its link came up must have lost that link.
        stale = not line.dial and self._now_s() - current.since_s > DIAL_S_MAX
        return gain > 0 or (gain == 0 and stale)

    def _adopt(self, line: Line) -> None:
        replaced = self.lines.get(line.device)
        self.lines[line.device] = line
        if replaced:
            replaced.dial = None
            self.close(replaced.connection)
        line.connection.keep_alive()
        logger.info("linked to {} by {}", redact(line.device), line.connection.path)
        self._listener.linked(line)

    def _thin_out(self, newest: Line) -> None:
        """Bounds the links that no member needs: strangers', and one device's spare ones."""
        callers = [line for line in self._greeted.values() if not line.dial]
        spare = [line for line in callers if line.device == newest.device]
        if len(spare) > GREETINGS_MAX:
            self.close(next(line for line in spare if not self._is_current(line)).connection)
        strangers = sorted((line for line in callers if line.stranger), key=lambda x: x.active_s)
        if len(strangers) > STRANGERS_MAX:
            hosts = {line.connection: line.connection.host for line in strangers}
            self.close(_first_of_the_largest_crowd(hosts))

    def _is_current(self, line: Line) -> bool:
        return self.lines.get(line.device) is line

    def _greeting(self, *, dialled: bool) -> Greeting:
        random = self._actor.ports.random
        return Greeting(self._profile.link_key, self.hello, random, dialled=dialled)


T = TypeVar("T")


def _first_of_the_largest_crowd(hosts: Mapping[T, str]) -> T:
    """Whom to turn out, so that a flood from one host costs only that host its places."""
    ((crowded, _),) = Counter(hosts.values()).most_common(1)
    return next(each for each, host in hosts.items() if host == crowded)
