"""A transfer's timeline has one start, any progress, one end, and nothing after that."""

from uniclip_actors.messages.base import Event
from uniclip_actors.messages.operations.files import Skipped, Transfer


class TransferStarted(Event, frozen=True):
    transfer: Transfer


class TransferProgressed(Event, frozen=True):
    transfer: Transfer


class TransferEnded(Event, frozen=True):
    transfer: Transfer


class FilesAnnounced(Event, frozen=True):
    """A copy is too large to fetch unasked. Restoring or pasting its entry fetches it."""

    device: str
    title: str
    size: int


class FilesSkipped(Event, frozen=True):
    """These were left out of a copy made on this device."""

    skipped: tuple[Skipped, ...]
