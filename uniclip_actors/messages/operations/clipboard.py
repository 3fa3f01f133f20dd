"""Copying, pasting, restoring and resending."""

from enum import StrEnum
from typing import ClassVar

from uniclip_actors.messages.base import Message, Operation
from uniclip_actors.messages.errors import Category, Failure
from uniclip_actors.messages.values import CLIP_BYTES_MAX, Id, Snapshot

EMPTY_CLIP = Failure(
    "empty_clip", Category.INVALID_INPUT, "There is nothing to copy; give some content."
)
CLIP_TOO_LARGE = Failure(
    "clip_too_large",
    Category.INVALID_INPUT,
    f"A clip holds at most {CLIP_BYTES_MAX >> 20} MiB; send it as a file instead.",
)
UNKNOWN_TARGET = Failure(
    "unknown_target",
    Category.NOT_FOUND,
    "A target is not another member of this space; check the device list.",
)
CLIPBOARD_UNAVAILABLE = Failure(
    "clipboard_unavailable",
    Category.UNAVAILABLE,
    "The system clipboard did not respond; check that the desktop session is running.",
    retryable=True,
)
CLIPBOARD_MOVED_ON = Failure(
    "clipboard_moved_on",
    Category.CONFLICT,
    "The files are here, but something newer was copied meanwhile; restore them again.",
    retryable=True,
)


class DeliveryState(StrEnum):
    ACCEPTED = "accepted"
    """Durable on the receiver."""
    DUPLICATE = "duplicate"
    """The receiver already had the content."""
    PENDING = "pending"
    """On its way."""
    OFFLINE = "offline"
    """Owed: it goes when the device returns."""
    WAITING = "waiting"
    """Owed: the device is reachable, but membership is not settled between the two."""
    SUPERSEDED = "superseded"
    """A newer copy took its place before it could go."""
    DECLINED = "declined"
    """The receiver's settings keep it out."""
    CANCELLED = "cancelled"
    """The user at one end cancelled the transfer of its files."""
    FAILED = "failed"


class Delivery(Message, frozen=True):
    device: str
    state: DeliveryState


class Sent(Message, frozen=True):
    entry_id: str | None
    """None for a secret or a copy during a pause, which have no entry."""
    duplicate: bool
    """The content was already in history, and its entry moved up."""
    deliveries: tuple[Delivery, ...]


class Unavailable(StrEnum):
    """Why there is no content to give."""

    NOTHING_ACTIVE = "nothing_active"
    NOT_FOUND = "not_found"
    LOST = "lost"
    DAMAGED = "damaged"
    NOT_APPLICABLE = "not_applicable"
    """The entry has no such format, or came from another device and so cannot be resent."""


class Send(Operation[Sent], frozen=True):
    """Puts content on the clipboard, saves it and delivers it."""

    deadline_s: ClassVar[float] = 120.0

    snapshot: Snapshot
    targets: tuple[Id, ...] | None = None
    """None means every eligible member, and no targets keeps the clip on this device."""
    automatic: bool = False
    """Treat it as a copy in an application: the auto-sync switch and a pause apply to it."""
    wait_for_delivery: bool = True
    """Finish when reachable targets have answered, or after 5 s. Otherwise, once it is saved."""


class SendText(Operation[Sent], frozen=True):
    """`Send`, for plain text."""

    text: str
    targets: tuple[Id, ...] | None = None


class Paste(Operation[Snapshot | Unavailable], frozen=True):
    """Gives the content of the active clipboard, or of an entry."""

    entry_id: Id | None = None


class RestoreMode(StrEnum):
    ALL_FORMATS = "all_formats"
    PLAIN_TEXT = "plain_text"
    FILE_PATHS = "file_paths"


class Restore(Operation[Sent | Unavailable], frozen=True):
    """Puts an entry back on the clipboard, here and on the other members."""

    entry_id: Id
    mode: RestoreMode = RestoreMode.ALL_FORMATS


class Resend(Operation[Sent | Unavailable], frozen=True):
    """Delivers an entry that was copied on this device again, as a new copy."""

    entry_id: Id
    targets: tuple[Id, ...] | None = None


class ActiveClipboard(Message, frozen=True):
    entry_id: str
    activated_at_ms: int
    activated_by: str
    local: bool = False
    """The user kept it on this device, so a host must not pass it on."""


class QueryActiveClipboard(Operation[ActiveClipboard | None], frozen=True):
    pass


class QueryDeliveries(Operation[tuple[Delivery, ...]], frozen=True):
    entry_id: Id


ClipboardOperation = (
    Send | SendText | Paste | Restore | Resend | QueryActiveClipboard | QueryDeliveries
)
