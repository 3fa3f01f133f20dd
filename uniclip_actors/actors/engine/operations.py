"""The operations in flight. Each has a deadline, and ends exactly once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import CANCELLED, DEADLINE_EXCEEDED, Failure
from uniclip_actors.messages.events.engine import OperationFinished, Outcome
from uniclip_actors.messages.mail.engine import ENGINE, Abandoned, Request, Submitted, Withdrawn
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.bus import Bus
from uniclip_actors.runtime.desk import Desk
from uniclip_actors.runtime.log import logger, redact


@dataclass
class _Open:
    name: str
    cancel_deadline: Callable[[], None]
    owner: str | None = None


class Operations:
    def __init__(self, engine: Actor[Any], desk: Desk, bus: Bus) -> None:
        self._engine = engine
        self._desk = desk
        self._bus = bus
        self._open: dict[str, _Open] = {}
        self.held: dict[str, Message] = {}
        """Those that no owner has been given yet, in order of arrival."""

    def __len__(self) -> int:
        return len(self._open)

    def __iter__(self) -> Iterator[str]:
        return iter(self._open)

    def accept(self, submitted: Submitted) -> None:
        cancel = self._engine.after(
            submitted.deadline_s, Withdrawn(submitted.id, DEADLINE_EXCEEDED)
        )
        self._open[submitted.id] = _Open(type(submitted.operation).__name__, cancel)

    def hold(self, operation_id: str, operation: Message) -> bool:
        """Tells whether the operation is still open."""
        if entry := self._open.get(operation_id):
            entry.owner = None
            self.held[operation_id] = operation
        return entry is not None

    def assign(self, operation_id: str, owner: str) -> None:
        request = Request(operation_id, self.held.pop(operation_id))
        self._open[operation_id].owner = owner
        self._bus.awaited.add(operation_id)
        self._bus.post(owner, request, ENGINE.name, operation_id)

    def owned_by(self, owner: str) -> list[str]:
        return [id for id, entry in self._open.items() if entry.owner == owner]

    def withdraw(self, operation_id: str, failure: Failure, *, by_host: bool = False) -> None:
        if (entry := self._open.get(operation_id)) and entry.owner:
            self._engine.publish(Abandoned(operation_id, by_host))
        self.end(operation_id, failure)

    def end(self, operation_id: str, result: object) -> None:
        if not (entry := self._open.pop(operation_id, None)):
            return
        entry.cancel_deadline()
        self._bus.awaited.discard(operation_id)
        self.held.pop(operation_id, None)
        failure, outcome = None, Outcome.SUCCEEDED
        if isinstance(result, Failure):
            failure, outcome = result, Outcome.CANCELLED if result == CANCELLED else Outcome.FAILED
            logger.info("{} {} ended: {}", entry.name, redact(operation_id), failure.code)
        self._desk.emit(OperationFinished(operation_id, entry.name, outcome, failure))
        self._desk.resolve(operation_id, result)
