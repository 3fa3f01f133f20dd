"""The bus carries every message between actors."""

from collections.abc import Iterable
from threading import RLock
from typing import Any, NamedTuple, TypeVar

from uniclip_actors.messages.base import Address, Fact, Message, Notice
from uniclip_actors.runtime.ports import Clock, Inbox
from uniclip_actors.runtime.recorder import Gauges, Recorder

M = TypeVar("M", bound=Message)
F = TypeVar("F", bound=Fact)

HOST = "host"


class Letter(NamedTuple):
    message: Message
    sender: str
    operation: str | None
    """The operation whose handling led to this message."""
    sent_s: float


class Bus:
    def __init__(self, clock: Clock) -> None:
        self.recorder = Recorder(clock)
        self.lock = RLock()
        """Held while several actors start, so that none can tell another too early."""
        self.awaited: set[str] = set()
        """The operations that an owner was given and that have not ended. The root writes it."""
        self._clock = clock
        self._inboxes: dict[str, Inbox] = {}
        self._readers: dict[type, list[str]] = {}
        self._facts: dict[tuple[type, str], Fact] = {}

    def declare(self, name: str, topics: Iterable[type]) -> None:
        self.recorder.gauges[name] = Gauges()
        for topic in topics:
            self._readers.setdefault(topic, []).append(name)

    def readers(self, topic: type) -> list[str]:
        return self._readers.get(topic, [])

    def attach(self, name: str, inbox: Inbox, first: Message) -> None:
        """Routes an address to an inbox, which gets `first` and then the facts that it reads."""
        with self.lock:
            gauges = self.recorder.gauges[name]
            gauges.posted = gauges.taken = 0
            self._inboxes[name] = inbox
            self.post(name, first, name, None)
            for (topic, publisher), fact in self._facts.items():
                if name in self.readers(topic):
                    self.post(name, fact, publisher, None)

    def detach(self, name: str, inbox: Inbox, *, forget_facts: bool) -> None:
        with self.lock:
            if self._inboxes.get(name) is not inbox:
                return
            del self._inboxes[name]
            gauges = self.recorder.gauges[name]
            gauges.taken = gauges.posted
            if forget_facts:
                self.forget_facts(name)

    def forget_facts(self, publisher: str) -> None:
        with self.lock:
            self._facts = {key: fact for key, fact in self._facts.items() if key[1] != publisher}

    def tell(self, address: Address[M], message: M) -> None:
        """Tells an actor from outside the actor tree."""
        self.post(address.name, message, HOST, None)

    def post(
        self,
        name: str,
        message: Message,
        sender: str,
        operation: str | None,
        only: Inbox | None = None,
    ) -> None:
        """Never raises. A message for an actor that is not running, or not on `only`, is lost."""
        with self.lock:
            inbox = self._inboxes.get(name)
            if inbox is not None and (only is None or only is inbox):
                self.recorder.gauges[name].posted += 1
                inbox.put(Letter(message, sender, operation, self._clock.monotonic_s()))

    def publish(self, notice: Notice, sender: str, operation: str | None) -> None:
        with self.lock:
            if isinstance(notice, Fact):
                self._facts[type(notice), sender] = notice
            for name in self.readers(notice.topic):
                self.post(name, notice, sender, operation)

    def facts(self, topic: type[F]) -> list[F]:
        """The latest from each publisher."""
        with self.lock:
            found: list[Any] = [fact for key, fact in self._facts.items() if key[0] is topic]
        return found
