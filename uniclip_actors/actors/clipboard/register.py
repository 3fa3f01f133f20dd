"""The active clipboard: a last-writer-wins register, ordered by `(at_ms, by)`."""

from enum import Enum, auto

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.wire.clipboard import Activation

SKEW_MS_MAX = 5 * 60_000

Stamp = tuple[int, str]


class Register(Message, frozen=True):
    """What is on the system clipboard, as far as the engine knows.

    With no activation it is something private or nothing at all: a secret, a copy made while
    paused, a clearing. The stamp still counts, so that no older clip takes its place.
    """

    stamp: Stamp = (0, "")
    activation: Activation | None = None
    entry_id: str | None = None
    """None until history has saved the clip."""
    deleted: bool = False
    """Its entry was deleted, so what the system clipboard may still hold is not served."""

    def is_older_than(self, stamp: Stamp, now_ms: int) -> bool:
        return stamp > self.stamp or is_in_future(self.stamp[0], now_ms)

    def holds(self, capture_id: str) -> bool:
        return self.activation is not None and self.activation.capture.id == capture_id


def is_in_future(at_ms: int, now_ms: int) -> bool:
    return at_ms > now_ms + SKEW_MS_MAX


def is_skewed(sent_at_ms: int, now_ms: int) -> bool:
    return abs(sent_at_ms - now_ms) > SKEW_MS_MAX


def next_stamp_ms(highest_ms: int, now_ms: int) -> int:
    """A local copy never loses to what it replaced, unless that came from a wrong clock."""
    return now_ms if is_in_future(highest_ms, now_ms) else max(now_ms, highest_ms + 1)


class Arrival(Enum):
    AS_STAMPED = auto()
    AS_IF_COPIED_HERE = auto()
    STORE_ONLY = auto()


def judge(activation: Activation, *, live: bool, skewed: bool, now_ms: int) -> Arrival:
    """A wrong clock must not stop sync, and must not put an old clip over a newer one."""
    if not skewed and not is_in_future(activation.at_ms, now_ms):
        return Arrival.AS_STAMPED
    return Arrival.AS_IF_COPIED_HERE if live else Arrival.STORE_ONLY
