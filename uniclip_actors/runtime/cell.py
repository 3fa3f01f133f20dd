"""One life of an actor: its inbox, timers, workers and resources, from start to stop or failure.

pykka gives the thread and the inbox. This adds what supervision needs.
"""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import INTERNAL, EngineError, Failure
from uniclip_actors.messages.inspection import Hop
from uniclip_actors.messages.mail.engine import (
    ENGINE,
    ChildEnded,
    ChildStarted,
    Finished,
    Request,
    Submitted,
)
from uniclip_actors.messages.mail.network import FromPeer, ToPeer
from uniclip_actors.runtime.bus import Bus, Letter
from uniclip_actors.runtime.capabilities import HostCapabilities
from uniclip_actors.runtime.config import EngineConfig
from uniclip_actors.runtime.failures import expected_failure
from uniclip_actors.runtime.log import describe, logger
from uniclip_actors.runtime.ports import Job, Ports


@dataclass(frozen=True, repr=False)
class Environment:
    """What all the actors of one engine share."""

    bus: Bus
    ports: Ports
    config: EngineConfig
    capabilities: HostCapabilities


class Behaviour(Protocol):
    def receive(self, message: Any) -> None: ...
    def summary(self) -> str: ...
    def is_saving(self) -> bool: ...
    def interrupt(self) -> None: ...
    def survive(self, failure: Failure) -> bool: ...


class Start(Message, frozen=True):
    build: Callable[["Cell"], Behaviour]


class Stop(Message, frozen=True):
    pass


class Kill(Message, frozen=True):
    """Makes an actor fail as a bug would, to test supervision."""


class Fail(Message, frozen=True):
    failure: Failure


class WorkReturned(Message, frozen=True):
    outcome: Message | Exception | None
    failed: Callable[[Failure], None] | None


_SUPERVISION = (Stop, Kill, Fail, WorkReturned)


class Cell:
    def __init__(self, environment: Environment, name: str, build: Callable[["Cell"], Behaviour]):
        self.environment = environment
        self.name = name
        self.resources = ExitStack()
        self.operation: str | None = None
        self.ending = False
        self.wanted: tuple[type[Message], ...] | None = None
        """While set, other mail is put off."""
        self._put_off: deque[Letter] = deque()
        self._bus = environment.bus
        self._clock = environment.ports.clock
        self._gauges = self._bus.recorder.gauges[name]
        self._actor: Behaviour | None = None
        self._failure: Failure | None = None
        self._jobs = 0
        self._timers: dict[int, Callable[[], None]] = {}
        self._timer_numbers = count()
        self._should_stop = False
        self._ended = False
        with self._bus.lock:
            self._inbox = environment.ports.threads.open_inbox(name, self._deliver)
            self._bus.attach(name, self._inbox, Start(build))

    def post(self, message: Message, operation: str | None = None) -> None:
        """Reaches this life of the actor only, from any thread."""
        self._bus.post(self.name, message, self.name, operation, only=self._inbox)

    def after(self, delay_s: float, message: Message) -> Callable[[], None]:
        number = next(self._timer_numbers)

        def ring() -> None:
            self._timers.pop(number, None)
            self.post(message)

        def cancel() -> None:
            self._timers.pop(number, None)
            cancel_call()

        self._timers[number] = cancel_call = self._clock.call_later(delay_s, ring)
        return cancel

    def work(self, job: Job[Message | None], failed: Callable[[Failure], None] | None) -> None:
        operation = self.operation
        self._jobs += 1
        self.environment.ports.threads.run(
            job, lambda outcome: self.post(WorkReturned(outcome, failed), operation)
        )

    @property
    def failed(self) -> bool:
        return self._failure is not None

    def disown(self) -> None:
        """Cuts a stuck actor off. Once its own thread is free, that closes its resources."""
        self._ended = self.ending = True
        self.post(Stop())
        self._gauges.state = "stopped"
        self._bus.detach(self.name, self._inbox, forget_facts=True)
        self._inbox.close()

    def _deliver(self, letter: Letter) -> None:
        if self.wanted and not isinstance(letter.message, (*self.wanted, *_SUPERVISION)):
            self._put_off.append(letter)
            return
        self._take(letter)
        while self._put_off and not self.wanted:
            self._take(self._put_off.popleft())

    def _take(self, letter: Letter) -> None:
        if self._ended:
            # If it was disowned, its stores are still open, and its next life cannot have them.
            self._quietly(self.resources.close)
            self._actor = None
            return
        gauges, message = self._gauges, letter.message
        self.operation = letter.operation
        gauges.taken += 1
        gauges.handling_since_s = started_s = self._clock.monotonic_s()
        gauges.handling = label = label_of(message)
        try:
            self._handle(message)
            if self._actor and gauges.taken >= gauges.posted and not self.ending:
                gauges.summary = self._actor.summary()
        except Exception as error:
            self._recover(message, error)
        if self._should_stop and not (self.ending or (self._actor and self._actor.is_saving())):
            self._begin_end()
        ended_s = self._clock.monotonic_s()
        gauges.handling = None
        gauges.handled += 1
        gauges.handler_s += ended_s - started_s
        self._bus.recorder.hops.append(
            Hop(label, letter.sender, self.name, self.operation, letter.sent_s, started_s, ended_s)
        )
        if self.ending and not self._jobs and not self._ended:
            self._end()

    def _handle(self, message: Message) -> None:
        if isinstance(message, WorkReturned):
            self._jobs -= 1
        if self.ending:
            return
        match message:
            case Start(build):
                self._actor = build(self)
                self._gauges.state = "running"
                if self.name != ENGINE.name:
                    self._bus.post(ENGINE.name, ChildStarted(self.name), self.name, None)
            case Stop():
                self._should_stop = True
            case Fail(reason):
                raise EngineError(reason)
            case Kill():
                raise RuntimeError("killed")
            case WorkReturned(Exception() as error, failed):
                if not (failed and (failure := expected_failure(error))):
                    raise error
                failed(failure)
            case WorkReturned(outcome):
                if outcome is not None and self._actor:
                    self._actor.receive(outcome)
            case Request() if message.id not in self._bus.awaited:
                pass  # Its host has been told that it was cancelled, or ran out of time.
            case _ if self._actor:
                self._actor.receive(message)

    def _recover(self, message: Message, error: Exception) -> None:
        failure = expected_failure(error)
        if failure and isinstance(message, Request):
            self._bus.post(ENGINE.name, Finished(message.id, failure), self.name, message.id)
            return
        self._gauges.fault = f"{self.name} failed on {label_of(message)}: {describe(error)}"
        logger.error("{}", self._gauges.fault)
        failure = failure or INTERNAL
        self._gauges.failure = failure.code
        if not (self.ending or (self._actor and self._actor.survive(failure))):
            self._failure = failure
            self._begin_end()

    def _begin_end(self) -> None:
        self.ending = True
        self._gauges.state = "stopping"
        for cancel in list(self._timers.values()):
            cancel()
        if self._actor:
            self._quietly(self._actor.interrupt)

    def _end(self) -> None:
        self._ended = True
        self._quietly(self.resources.close)
        self._actor = None
        self._gauges.state = "failed" if self._failure else "stopped"
        self._gauges.summary = ""
        self._bus.detach(self.name, self._inbox, forget_facts=not self._failure)
        self._bus.post(ENGINE.name, ChildEnded(self.name, self._failure), self.name, None)
        self._inbox.close()

    def _quietly(self, clean_up: Callable[[], None]) -> None:
        try:
            clean_up()
        except Exception as error:
            logger.error("{} failed while ending: {}", self.name, describe(error))


def label_of(message: Message) -> str:
    """The most telling type name: that of the operation, wire message or result inside."""
    match message:
        case Request(_, inner) | WorkReturned(Message() as inner):
            return type(inner).__name__.lstrip("_")
        case FromPeer(_, inner) | ToPeer(_, inner) | Submitted(_, inner):
            return f"{type(message).__name__}:{type(inner).__name__}"
        case _:
            return type(message).__name__.lstrip("_")
