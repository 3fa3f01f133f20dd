"""A link on its connection, with the bounds on what it may bring in."""

from collections.abc import Callable
from typing import Any

from uniclip_actors.actors.session.dialling import Dial
from uniclip_actors.actors.session.intake import FRAME_COST_BYTES, Strangers, Undigested
from uniclip_actors.messages.base import Wire
from uniclip_actors.messages.wire.network import Hello
from uniclip_actors.network.link import ContentSession, Link
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.network import Connection
from uniclip_actors.runtime.recorder import Gauges


class Line:
    def __init__(
        self,
        actor: Actor[Any],
        connection: Connection,
        link: Link,
        hello: Hello,
        dial: Dial | None,
        strangers: Strangers,
    ) -> None:
        self.connection = connection
        self.link = link
        self.device = link.device
        self.hello = hello
        self.dial = dial
        """None if the other end dialled."""
        self.stranger = True
        self.generation = 0
        self.content: tuple[ContentSession, int] | None = None
        """The content session that other actors have been told of, and its generation."""
        self.unread: list[memoryview] = []
        """Records that wait until the actors have caught up. Meanwhile no more are taken."""
        self._now_s = actor.ports.clock.monotonic_s
        self.since_s = self.active_s = self._now_s()
        self._strangers = strangers
        self._cancel_timer: Callable[[], None] | None = None
        self._frame_cost = 0
        self._own_undigested = Undigested()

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
        self._undigested().add(reader, self._frame_cost)

    def outran_readers(self) -> bool:
        return self._undigested().is_full()

    def _undigested(self) -> Undigested:
        return self._strangers.undigested if self.stranger else self._own_undigested

    def _charge(self, size: int) -> None:
        self._frame_cost = size + FRAME_COST_BYTES
        if self.stranger:
            self.active_s = self._now_s()
            self._strangers.charge(self.connection.host, self._frame_cost, self.active_s)
