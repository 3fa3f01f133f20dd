"""Between clipboard sync, which delivers manifests, and file transfer, which moves the files."""

from uniclip_actors.messages.base import Address, Fact, Message, Notice
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.mail.history import FileEntriesRead
from uniclip_actors.messages.mail.network import StreamFailed, StreamOpened
from uniclip_actors.messages.operations.clipboard import DeliveryState, Sent
from uniclip_actors.messages.values import Clip, Snapshot


class FilesDescribed(Message, frozen=True):
    token: str
    snapshot: Snapshot | Failure | None
    """The manifest, as a clip. None if the list names something other than files of this host."""


class DescribeFiles(Message, frozen=True):
    token: str
    uri_list: bytes
    reply_to: Address[FilesDescribed]


class FilesPlaced(Message, frozen=True):
    token: str
    pasteable: Snapshot | Failure | None
    """A `text/uri-list` of whole, durable files. None if they are too large to fetch unasked."""


class PlaceFiles(Message, frozen=True):
    """Makes the files of a manifest pasteable here, from wherever they can be had."""

    token: str
    clip: Clip
    reply_to: Address[FilesPlaced]
    offered_by: str | None = None
    """None if this device's user asked for them."""
    explicit: bool = False
    """It is an explicit send, so it is fetched whatever its size."""


class FilesCopied(Message, frozen=True):
    token: str
    sent: Sent | Failure


class CopyFiles(Message, frozen=True):
    """An explicit send. The answer comes once it is saved, and `FilesDelivered` follow."""

    token: str
    snapshot: Snapshot
    pasteable: Snapshot | None
    """None to have them placed, as for a restore."""
    targets: tuple[str, ...] | None
    reply_to: Address[FilesCopied]


class WithdrawFiles(Message, frozen=True):
    """Cancels what is owed of these files to this device."""

    digest: bytes
    device: str


class FilesDelivered(Notice, frozen=True):
    """An explicit send is no longer owed. It precedes the `FilesInUse` that reflects that."""

    digest: bytes
    device: str
    capture_id: str
    state: DeliveryState


class Owed(Message, frozen=True):
    digest: bytes
    device: str
    capture_id: str


class FilesInUse(Fact, frozen=True):
    pasteable: bytes | None
    """The digest of the active clipboard, if it holds files."""
    owed: tuple[Owed, ...]
    """Explicit sends that have yet to be delivered."""


FilesMail = DescribeFiles | PlaceFiles | FilesCopied | FileEntriesRead | StreamOpened | StreamFailed
FILE_TRANSFER: Address[FilesMail] = Address("file transfer")
