"""What clipboard sync tells other actors, and what they may tell it."""

from uniclip_actors.messages.base import Address, Fact, Message
from uniclip_actors.messages.mail.files import CopyFiles, FilesDescribed, FilesPlaced, WithdrawFiles
from uniclip_actors.messages.mail.history import (
    CaptureChecked,
    ClipLoaded,
    ClipMissing,
    ClipNotSaved,
    ClipSaved,
    MemosRead,
)
from uniclip_actors.messages.mail.network import StreamFailed, StreamOpened


class EntriesInUse(Fact, frozen=True):
    """Entries that must not expire."""

    active: str | None
    owed: tuple[str, ...]


class SkewedClocks(Fact, frozen=True):
    devices: tuple[str, ...]


class ForgetEntries(Message, frozen=True):
    """These entries left history: stop serving them, and drop their deliveries."""

    entry_ids: tuple[str, ...]


ClipboardMail = (
    ForgetEntries
    | ClipSaved
    | ClipNotSaved
    | MemosRead
    | ClipLoaded
    | ClipMissing
    | CaptureChecked
    | StreamOpened
    | StreamFailed
    | CopyFiles
    | WithdrawFiles
    | FilesDescribed
    | FilesPlaced
)
CLIPBOARD: Address[ClipboardMail] = Address("clipboard sync")
