"""What the bus has recorded, as the console shows it. It holds types and times, never fields."""

from uniclip_actors.messages.base import Message


class ActorView(Message, frozen=True, tag=False, omit_defaults=False):
    name: str
    state: str
    """`running`, `stopping`, `stopped` or `failed`."""
    summary: str
    mailbox: int
    restarts: int
    handled: int
    handler_s: float
    """Time in handlers, in all."""
    handling: str | None
    """The type of the message that it is busy with."""
    handling_s: float
    failure: str | None
    """The code of its last failure."""
    children: tuple["ActorView", ...] = ()


class Hop(Message, frozen=True, tag=False):
    """One handled message. Times are seconds on the engine's monotonic clock."""

    message: str
    sender: str
    receiver: str
    operation: str | None
    sent_s: float
    started_s: float
    ended_s: float


class LinkView(Message, frozen=True, tag=False):
    peer: str
    """A redacted id."""
    path: str
    carries_content: bool


class StageView(Message, frozen=True, tag=False):
    name: str
    count: int
    total_s: float
    longest_s: float


class Inspection(Message, frozen=True):
    at_s: float
    tree: ActorView
    hops: tuple[Hop, ...]
    links: tuple[LinkView, ...]
    stages: tuple[StageView, ...]
