"""Status and lifecycle. These alone are accepted while the engine is not running."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta

from uniclip_actors.messages.base import Message, Operation

Grace = Annotated[float, Meta(ge=0, le=20)]


class Lifecycle(StrEnum):
    RUNNING = "running"
    QUIESCING = "quiescing"
    QUIESCED = "quiesced"
    SUSPENDED = "suspended"
    SHUTTING_DOWN = "shutting_down"
    STOPPED = "stopped"


class Status(Message, frozen=True):
    state: Lifecycle
    locked: bool
    device_id: str | None
    space_id: str | None
    clipboard: str
    listening_port: int | None
    peers_online: int
    decisions_waiting: int
    concerns: tuple[str, ...]
    """Whatever keeps sync or history from working, in a sentence each."""
    skewed_clocks: tuple[str, ...]
    """Members whose clocks are over five minutes from this device's."""


class QueryStatus(Operation[Status], frozen=True):
    pass


class Quiesce(Operation[None], frozen=True):
    """Stops taking operations, gives those in flight `grace_s` to end, and cancels the rest."""

    grace_s: Grace = 5.0


class Suspend(Operation[None], frozen=True):
    """Quiesces, then closes every socket and store and ends all background work."""

    grace_s: Grace = 5.0


class Resume(Operation[None], frozen=True):
    pass


class Shutdown(Operation[None], frozen=True):
    """Suspends for good: closes the event stream and releases the profile."""

    grace_s: Grace = 5.0


EngineOperation = QueryStatus | Quiesce | Suspend | Resume | Shutdown
