"""Saving clips, reading them back, and following history's changes."""

from uniclip_actors.messages.base import Address, Fact, Message, Notice
from uniclip_actors.messages.entries import Entry
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.mail.backup import SectionOffered, SectionRestored
from uniclip_actors.messages.mail.targets import BinQuestion
from uniclip_actors.messages.operations.clipboard import Unavailable
from uniclip_actors.messages.values import Clip, Snapshot

TEXT_BYTES_MAX = 2 << 20
"""How much of each text format a `Record` carries."""


class ClipSaved(Message, frozen=True):
    """The entry is durable, and any later search will see it."""

    token: str
    entry_id: str
    duplicate: bool
    mark: str
    """Stands for this save and all before it."""


class ClipNotSaved(Message, frozen=True):
    token: str
    failure: Failure


class SaveClip(Message, frozen=True):
    """Adds an entry, or moves up the one with the same digest. Entries keep the order of asking.

    Repeating a capture that is already saved changes nothing. One whose entry was deleted or
    retracted is refused with `ENTRY_DELETED`.
    """

    token: str
    clip: Clip
    reply_to: Address[ClipSaved | ClipNotSaved]
    memo: bytes = b""
    """Kept in the same commit, for the asker to repair its own records from."""
    settled: str = ""
    """A mark, up to which the asker needs no memo any more."""


class MemosRead(Message, frozen=True):
    token: str
    memos: tuple[tuple[str, bytes], ...]
    """Each with the id of its entry, oldest first."""
    mark: str


class ReadMemos(Message, frozen=True):
    """Gives those of this space. It is answered after the saves that were asked for before it."""

    token: str
    after: str
    reply_to: Address[MemosRead]


class ClipLoaded(Message, frozen=True):
    token: str
    entry_id: str
    clip: Clip
    """With the entry's latest capture."""
    copied_here: bool
    """Any of its captures was made on this device."""


class ClipMissing(Message, frozen=True):
    token: str
    reason: Unavailable


class LoadClip(Message, frozen=True):
    token: str
    which: str | bytes
    """An entry id, or a content digest."""
    reply_to: Address[ClipLoaded | ClipMissing]


class CaptureChecked(Message, frozen=True):
    token: str
    refused: bool
    """It was deleted or retracted, so a save would be refused."""


class CheckCapture(Message, frozen=True):
    token: str
    capture_id: str
    reply_to: Address[CaptureChecked]


class Record(Message, frozen=True):
    """The present state of an entry, for a store that is derived from history."""

    entry: Entry
    number: int
    """Small, fixed for the entry's life, and never used again in this store."""
    position: int
    """History is in falling order of this. It rises when the entry moves up."""
    change: int
    """The number of its latest change. Each is higher than all before it in this store."""
    binned: bool = False
    text: Snapshot | None = None
    """Its `text/*` formats and `FILES`, or None if they were not asked for or it is binned."""


class HistoryOpened(Fact, frozen=True):
    """If `store` is not the one that a follower knows, all that it derived is void."""

    store: str


class EntriesChanged(Notice, frozen=True):
    """Entries were saved, moved up, pinned, tagged, binned or restored. Only new ones have text.

    It is published after the commit and before any answer. A follower whose last change is not
    `after` has missed some, and catches up with `ReadChanges`. Purges come as `PurgeStep`.
    """

    after: int
    records: tuple[Record, ...]


class ChangesRead(Message, frozen=True):
    token: str
    records: tuple[Record, ...]
    """In order of change, with text."""
    reached: int
    """The follower now has every change up to this one."""
    head: int
    """The latest change. Until `reached` equals it, there is more to read."""


class ReadChanges(Message, frozen=True):
    """Asks for a page of the entries whose latest change is past `after`. From 0, that is all."""

    token: str
    after: int
    reply_to: Address[ChangesRead]
    limit: int = 200


class FileEntry(Message, frozen=True):
    digest: bytes
    kept: bool
    """It is pinned or tagged."""


class FileEntriesRead(Message, frozen=True):
    token: str
    entries: tuple[FileEntry, ...]
    """Oldest first."""


class ReadFileEntries(Message, frozen=True):
    """Asks for every entry of kind `file`, those in the bin included."""

    token: str
    reply_to: Address[FileEntriesRead]


HistoryMail = (
    SaveClip
    | ReadMemos
    | LoadClip
    | CheckCapture
    | ReadChanges
    | ReadFileEntries
    | BinQuestion
    | SectionOffered
    | SectionRestored
)
HISTORY: Address[HistoryMail] = Address("history")
