"""Sending files, and following and cancelling their transfers."""

from enum import StrEnum
from typing import Annotated, ClassVar

from msgspec import Meta

from uniclip_actors.messages.base import Message, Operation
from uniclip_actors.messages.errors import Category, Failure
from uniclip_actors.messages.manifest import COPY_BYTES_MAX, DEPTH_MAX, ITEMS_MAX
from uniclip_actors.messages.operations.clipboard import Delivery
from uniclip_actors.messages.values import Id

FILES_UNREADABLE = Failure(
    "files_unreadable",
    Category.NOT_FOUND,
    "Nothing that was chosen is a readable file or folder; check the paths and their permissions.",
)
TOO_MANY_FILES = Failure(
    "too_many_files",
    Category.INVALID_INPUT,
    f"A copy holds at most {ITEMS_MAX:,} files and folders, {DEPTH_MAX} deep; send it in parts.",
)
FILES_TOO_LARGE = Failure(
    "files_too_large",
    Category.INVALID_INPUT,
    f"The files of one copy hold at most {COPY_BYTES_MAX >> 30:,} GiB; send them in parts.",
)
FILES_CHANGED = Failure(
    "files_changed",
    Category.CONFLICT,
    "A file changed or vanished on the sending device before it was read; send it again.",
)
FILES_LOST = Failure(
    "files_lost",
    Category.NOT_FOUND,
    "No reachable device still has these files; bring their sender online, or send them again.",
)
FILES_WITHHELD = Failure(
    "files_withheld",
    Category.UNAUTHORIZED,
    "File sync between the two devices is switched off; switch it on and send again.",
)
FILES_MALFORMED = Failure(
    "files_malformed",
    Category.INVALID_INPUT,
    "The list of files is damaged; send them again.",
)
NO_ROOM_FOR_FILES = Failure(
    "no_room_for_files",
    Category.UNAVAILABLE,
    "The receiving device has too little disk space; free some and send again.",
    retryable=True,
)
FILES_NOT_WRITTEN = Failure(
    "files_not_written",
    Category.UNAVAILABLE,
    "The receiving device could not write the files; check its cache folder and their nesting.",
    retryable=True,
)
TRANSFER_BROKEN = Failure(
    "transfer_broken",
    Category.UNAVAILABLE,
    "The connection for the files kept breaking; check the network and send again.",
    retryable=True,
)
TRANSFER_ABANDONED = Failure(
    "transfer_abandoned",
    Category.UNAVAILABLE,
    "The other device left the space, or stayed away for a week; send the files again.",
)
TRANSFER_CANCELLED = Failure(
    "transfer_cancelled",
    Category.INVALID_STATE,
    "The transfer was cancelled; send the files again if you still want them.",
)
UNKNOWN_TRANSFER = Failure(
    "unknown_transfer",
    Category.NOT_FOUND,
    "There is no such transfer; check the list of transfers.",
)


class SkipReason(StrEnum):
    LINK_LEAVES_FOLDER = "link_leaves_folder"
    SPECIAL = "special"
    """A device, a pipe or a socket."""
    UNREADABLE = "unreadable"


class Skipped(Message, frozen=True):
    path: str
    reason: SkipReason


class Renamed(Message, frozen=True):
    path: str
    """As it was sent, from the top of the copy."""
    name: str
    """What it is called on this device."""


class TransferState(StrEnum):
    WAITING = "waiting"
    """No device at the other end is reachable. It goes on by itself when one is."""
    SENDING = "sending"
    RECEIVING = "receiving"
    COMMITTING = "committing"
    CANCELLING = "cancelling"
    FAILING = "failing"
    COMPLETED = "completed"
    CANCELLED = "cancelled"
    FAILED = "failed"

    @property
    def ended(self) -> bool:
        return self in (self.COMPLETED, self.CANCELLED, self.FAILED)


class Transfer(Message, frozen=True):
    id: str
    incoming: bool
    device: str
    title: str
    """The first name, and how many more there are."""
    state: TransferState
    bytes_done: int
    bytes_total: int
    started_at_ms: int
    failure: Failure | None = None
    renamed: tuple[Renamed, ...] = ()
    """Names that this device cannot hold, or holds only once."""


class FilesSent(Message, frozen=True):
    entry_id: str
    deliveries: tuple[Delivery, ...]
    skipped: tuple[Skipped, ...]
    failures: dict[str, Failure]
    """Why, for each device whose transfer failed."""


class SendFiles(Operation[FilesSent], frozen=True):
    """Copies files and folders, and finishes when every reachable target has answered.

    The others are owed the files, of which this device then has a durable copy.
    """

    deadline_s: ClassVar[float] = 7 * 24 * 3600.0

    handles: Annotated[tuple[str, ...], Meta(min_length=1, max_length=ITEMS_MAX)]
    targets: tuple[Id, ...] | None = None
    temporary: bool = False
    """The host will delete them when this finishes, so the engine first takes its own copy."""


class ListTransfers(Operation[tuple[Transfer, ...]], frozen=True):
    """Those under way and the latest that ended, newest first."""


class CancelOutcome(StrEnum):
    CANCELLED = "cancelled"
    TOO_LATE = "too_late"
    """The files have arrived."""
    SUPERSEDED = "superseded"
    """It had failed already."""


class CancelTransfer(Operation[CancelOutcome], frozen=True):
    """Stops a transfer at both ends, and finishes when its partial files are gone from this one."""

    transfer_id: Id


FilesOperation = SendFiles | ListTransfers | CancelTransfer
