"""Browsing and organising history, its upkeep, and backups."""

from typing import Annotated, Any, ClassVar

from msgspec import Meta

from uniclip_actors.messages.base import Message, Operation
from uniclip_actors.messages.entries import (
    TAGS_MAX,
    Cursor,
    Entry,
    EntryFilter,
    EntryPage,
    PageSize,
    Tag,
)
from uniclip_actors.messages.errors import Category, Failure
from uniclip_actors.messages.operations.clipboard import Unavailable
from uniclip_actors.messages.values import Id, Kind, Mime, Passphrase

_DAY_S = 86_400.0

UNKNOWN_ENTRY = Failure(
    "unknown_entry",
    Category.NOT_FOUND,
    "History has no entry with that id; list history, or look in the bin.",
)
ENTRY_DELETED = Failure(
    "entry_deleted", Category.CONFLICT, "That copy was deleted here, so it is not saved again."
)
INVALID_TAG = Failure(
    "invalid_tag",
    Category.INVALID_INPUT,
    f"A tag needs a visible character, and an entry holds at most {TAGS_MAX}; nothing was changed.",
)
UNKNOWN_TAG = Failure(
    "unknown_tag", Category.NOT_FOUND, "No entry has that tag; list the tags to see them."
)
MORE_WOULD_EXPIRE = Failure(
    "more_would_expire",
    Category.CONFLICT,
    "More entries would expire than were confirmed; nothing expired, so check and confirm again.",
)
DESTINATION_EXISTS = Failure(
    "destination_exists",
    Category.CONFLICT,
    "A file with that name exists and was left untouched; choose another name.",
)
DESTINATION_UNWRITABLE = Failure(
    "destination_unwritable",
    Category.INVALID_INPUT,
    "The file cannot be made; check that its folder exists and that you may write there.",
)
BACKUP_UNREADABLE = Failure(
    "backup_unreadable",
    Category.INVALID_INPUT,
    "The backup cannot be read; check that the file exists and that you may read it.",
)
NOT_A_BACKUP = Failure(
    "not_a_backup",
    Category.INVALID_INPUT,
    "That file is not a backup that this version reads; choose another, or upgrade.",
)
WRONG_BACKUP_PASSPHRASE = Failure(
    "wrong_backup_passphrase",
    Category.UNAUTHORIZED,
    "That passphrase does not open the backup; give the one that it was made with.",
)
BACKUP_DAMAGED = Failure(
    "backup_damaged",
    Category.INVALID_INPUT,
    "The backup is cut short or damaged; use another copy, or make a new one.",
)

Handle = Annotated[str, Meta(min_length=1, max_length=32_768)]


class ListHistory(Operation[EntryPage], frozen=True):
    limit: PageSize = 50
    cursor: Cursor | None = None
    filter: EntryFilter = EntryFilter()


class ListBin(Operation[EntryPage], frozen=True):
    """Lists deleted entries, the latest deletion first."""

    limit: PageSize = 50
    cursor: Cursor | None = None


class EntryDetail(Message, frozen=True):
    entry: Entry
    formats: dict[str, int]
    """The size of each, by MIME type."""
    origin: str
    """The device where it was first copied."""
    problem: Unavailable | None
    """Its content was found to be lost or damaged. Copying it again repairs it."""


class QueryEntry(Operation[EntryDetail], frozen=True):
    entry_id: Id


class Thumbnail(Message, frozen=True):
    png: bytes
    width: int
    height: int
    """Both are the full image's."""


class ReadThumbnail(Operation[Thumbnail | Unavailable], frozen=True):
    """Makes a picture that fits a square. None is stored, so none outlives its entry."""

    entry_id: Id
    side: Annotated[int, Meta(ge=1, le=2048)] = 128


class PinEntry(Operation[Entry], frozen=True):
    entry_id: Id
    pinned: bool = True


class TagEntry(Operation[Entry], frozen=True):
    """Tags that differ only in case are the same tag."""

    entry_id: Id
    add: Annotated[tuple[Tag, ...], Meta(max_length=TAGS_MAX)] = ()
    remove: Annotated[tuple[Tag, ...], Meta(max_length=TAGS_MAX)] = ()


class ListTags(Operation[dict[str, int]], frozen=True):
    """Gives the number of entries that have each tag."""


class RenameTag(Operation[int], frozen=True):
    """Renames a tag on every entry, merges it into another, or with None removes it."""

    tag: Tag
    to: Tag | None


class Tally(Message, frozen=True):
    entries: int
    size: int


class HistoryStatistics(Message, frozen=True):
    total: Tally
    kinds: dict[Kind, Tally]
    days: dict[str, int]
    """Entries by the date of their latest arrival, as `YYYY-MM-DD`."""
    pinned: int
    binned: int
    disk: dict[str, int]
    """Bytes that the profile takes: `history`, `cache` and `total`."""


class QueryHistoryStatistics(Operation[HistoryStatistics], frozen=True):
    utc_offset_s: Annotated[int, Meta(ge=-86_400, le=86_400)] = 0


class Exported(Message, frozen=True):
    entries: int
    unreadable: int = 0
    """Entries left out, because their content is lost or damaged."""


class ExportEntry(Operation[Exported | Unavailable], frozen=True):
    """Writes one format of an entry to a new file: by default its text, or else its picture."""

    entry_id: Id
    destination: Handle
    mime: Mime | None = None


class ExportHistory(Operation[Exported], frozen=True):
    """Writes every entry to a new file in the clear, oldest first, as a line of JSON each."""

    deadline_s: ClassVar[float] = _DAY_S

    destination: Handle


class PreviewRetention(Operation[int], frozen=True):
    """Counts the entries that would expire, with these changes made to the `history.` settings."""

    changes: Annotated[dict[str, Any], Meta(max_length=256)] = {}  # noqa: RUF012 - msgspec copies.


class ConfirmRetention(Operation[int], frozen=True):
    """Lets the present settings take effect, if they expire at most so many. Gives the number."""

    entries: Annotated[int, Meta(ge=0)]


class UpkeepReport(Message, frozen=True):
    expired: int
    lost: int
    """Entries whose content is missing from the disk."""
    strays: int
    """Files that belonged to no entry, and were removed."""


class RunUpkeep(Operation[UpkeepReport], frozen=True):
    """Runs a round of maintenance now."""

    deadline_s: ClassVar[float] = 300.0


class CreateBackup(Operation[Exported], frozen=True):
    """Writes a new file, sealed under its own passphrase, and verifies it by reading it back."""

    deadline_s: ClassVar[float] = _DAY_S

    destination: Handle
    passphrase: Passphrase


class BackupRestored(Message, frozen=True):
    added: int
    present: int
    """Entries that history already had. They gain the backup's pins and tags."""


class RestoreBackup(Operation[BackupRestored], frozen=True):
    """Verifies a whole backup, and then merges it into this profile."""

    deadline_s: ClassVar[float] = _DAY_S

    source: Handle
    passphrase: Passphrase


HistoryOperation = (
    ListHistory
    | ListBin
    | QueryEntry
    | ReadThumbnail
    | PinEntry
    | TagEntry
    | ListTags
    | RenameTag
    | QueryHistoryStatistics
    | ExportEntry
    | ExportHistory
    | PreviewRetention
    | ConfirmRetention
    | RunUpkeep
    | CreateBackup
    | RestoreBackup
)
