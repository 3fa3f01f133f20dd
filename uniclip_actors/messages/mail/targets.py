"""How the bin has history find and move entries. History's commit is the one that decides."""

from enum import Enum, auto

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.operations.bin import BinTarget


class Scope(Enum):
    BINNED = auto()
    DUE = auto()
    """Expired, or in the bin for long enough."""
    UNKEPT = auto()
    """Binned, or neither pinned nor tagged."""
    ALL = auto()


class Targets(Message, frozen=True):
    """Entries that exist, with all that a purge needs to know once they do not."""

    entries: tuple[BinTarget, ...] = ()
    numbers: tuple[int, ...] = ()
    files: dict[str, bytes] = {}  # noqa: RUF012 - msgspec copies the default.
    """The content digest of each entry of kind `file`."""
    shared_digests: tuple[bytes, ...] = ()

    @property
    def entry_ids(self) -> tuple[str, ...]:
        return tuple(each.entry_id for each in self.entries)


class FindTargets(Message, frozen=True):
    """Answered with `Targets`."""

    token: str
    which: tuple[str, ...] | Scope


class MoveTargets(Message, frozen=True):
    """Bins or restores all, and is answered with them as they now are, or None if any changed."""

    token: str
    entries: tuple[BinTarget, ...]
    to_bin: bool


class FindShared(Message, frozen=True):
    """Answered with the targets' file digests that some other entry has by now."""

    token: str
    targets: Targets


class FindCaptures(Message, frozen=True):
    """Answered with the id of every capture of these entries."""

    token: str
    numbers: tuple[int, ...]


class BarCaptures(Message, frozen=True):
    """Refuses those that have yet to arrive. Answered with the others' origins, by entry id."""

    token: str
    capture_ids: tuple[str, ...]


class HistoryAnswered(Message, frozen=True):
    token: str
    value: object | Failure


BinQuestion = FindTargets | MoveTargets | FindShared | FindCaptures | BarCaptures
