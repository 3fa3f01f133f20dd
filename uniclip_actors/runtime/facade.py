"""What a host calls, whether the engine is in its own process or behind the daemon's socket."""

from abc import ABC, abstractmethod
from typing import Self, TypeVar

from uniclip_actors.messages.base import Operation
from uniclip_actors.messages.inspection import Inspection
from uniclip_actors.runtime.desk import Desk, Events, Pending

R = TypeVar("R")

_STUCK_ENGINE_S = 5.0
"""The engine enforces deadlines. Waiting this much longer covers an engine that is itself stuck."""


class Facade(ABC):
    _desk: Desk

    @abstractmethod
    def submit(self, operation: Operation[R], *, deadline_s: float | None = None) -> Pending[R]:
        """Starts an operation. Raises `EngineError` at once if it is malformed or not taken."""

    @abstractmethod
    def inspect(self) -> Inspection:
        """Reads what the bus has recorded. It asks no actor, so it works when one is stuck."""

    @abstractmethod
    def close(self) -> None:
        """Shuts an embedded engine down, or disconnects from a daemon."""

    def execute(self, operation: Operation[R], *, deadline_s: float | None = None) -> R:
        """Runs an operation to its end, and gives its result or raises `EngineError`."""
        self._desk.may_wait()
        deadline_s = operation.deadline_s if deadline_s is None else deadline_s
        return self.submit(operation, deadline_s=deadline_s).wait(deadline_s + _STUCK_ENGINE_S)

    def events(self) -> Events:
        return self._desk.events()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
