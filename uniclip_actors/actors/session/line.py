"""A link on its connection, with the bounds on what it may bring in."""

from collections import deque
from collections.abc import Callable
from typing import Any

from uniclip_actors.actors.session.dialling import Dial
from uniclip_actors.messages.base import Wire
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.wire.network import Hello
from uniclip_actors.network.allowance import Allowance
from uniclip_actors.network.link import ContentSession, Link
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.network import Connection
from uniclip_actors.runtime.recorder import Gauges

_FRAME_COST_BYTES = 16 << 10
"""What a frame counts for beyond its size, so that one limit bounds both bytes and frames."""
_STRANGER_BURST_BYTES = 8 << 20
_STRANGER_BYTES_PER_S = 512 << 10
_UNDIGESTED_BYTES_MAX = 16 << 20


class Line:
    def __init__(
        self,
        actor: Actor[Any],
        connection: Connection,
        link: Link,
        hello: Hello,
        dial: Dial | None,
        *,
        stranger: bool,
    ) -> None:
        self.connection = connection
        self.link = link
        self.device = link.device
        self.hello = hello
        self.dial = dial
        """None if the other end dialled."""
        self.stranger = stranger
        self.generation = 0
        self.content: tuple[ContentSession, int] | None = None
        """The content session that other actors have been told of, and its generation."""
        self.unread: list[memoryview] = []
        """Records that wait until the actors have caught up. Meanwhile no more are taken."""
        self._now_s = actor.ports.clock.monotonic_s
        self.since_s = self.active_s = self._now_s()
        self._allowance = Allowance(burst=_STRANGER_BURST_BYTES, per_s=_STRANGER_BYTES_PER_S)
        self._cancel_timer: Callable[[], None] | None = None
        self._frame_cost = 0
        self._undigested: deque[tuple[Gauges, int, int]] = deque()
        self._undigested_bytes = 0

    def send(self, message: Wire) -> None:
        if records := self.link.write(message):
            self.connection.send(records)

    def read(self, message: memoryview) -> Wire | None:
        return self.link.read(message, self._charge)

    def set_timer(self, cancel: Callable[[], None] | None) -> None:
        if self._cancel_timer:
            self._cancel_timer()
        self._cancel_timer = cancel

    def passed_on(self, reader: Gauges) -> None:
        """The last frame now waits in an actor's mailbox, which has no bound of its own."""
        self._undigested.append((reader, reader.posted, self._frame_cost))
        self._undigested_bytes += self._frame_cost

    def outran_readers(self) -> bool:
        while self._undigested:
            reader, place, cost = self._undigested[0]
            if reader.taken < place <= reader.posted:
                break
            self._undigested.popleft()
            self._undigested_bytes -= cost
        return self._undigested_bytes > _UNDIGESTED_BYTES_MAX

    def _charge(self, size: int) -> None:
        self._frame_cost = size + _FRAME_COST_BYTES
        if self.stranger:
            self.active_s = self._now_s()
            if not self._allowance.spend(self._frame_cost, self.active_s):
                raise ProtocolError("a stranger has used up its allowance")
