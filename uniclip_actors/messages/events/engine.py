from enum import StrEnum

from uniclip_actors.messages.base import Event
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.operations.engine import Lifecycle


class Outcome(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class OperationFinished(Event, frozen=True):
    """Comes exactly once for each operation that was accepted."""

    operation_id: str
    operation: str
    outcome: Outcome
    failure: Failure | None = None


class StateChanged(Event, frozen=True):
    state: Lifecycle


class ActorFailed(Event, frozen=True):
    """Part of the engine failed, and will be restarted."""

    actor: str
    failure: Failure


class RefreshRequired(Event, frozen=True):
    """This reader fell behind and missed events, so it should query what it shows again."""
