"""The purge protocol. Every actor whose mailbox type names `PurgeStep` takes part in each purge."""

from enum import Enum, auto

from uniclip_actors.messages.base import Address, Message, Notice
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.mail.targets import HistoryAnswered


class Step(Enum):
    SURVEY = auto()
    """Change nothing."""
    FENCE = auto()
    """Start no new work on these entries. Memory is enough: a restart brings the fence again."""
    ERASE = auto()
    """Destroy all that only these entries use, commit, and scrub the store once."""
    RELEASE = auto()
    """Drop the fence. The purge is over, or was refused."""


class PurgeStep(Notice, frozen=True):
    """Each participant does the step, which may be a repeat, and tells the bin its `Holdings`."""

    token: str
    step: Step
    entry_ids: tuple[str, ...]
    numbers: tuple[int, ...]
    """The same entries, as `Record` numbers them."""
    file_digests: tuple[bytes, ...] = ()
    """The content digests of those of kind `file`, where no other entry has the same."""
    shared_digests: tuple[bytes, ...] = ()
    """And where another has, so that the content must stay."""


class Holdings(Message, frozen=True):
    """What a participant has of the entries after a step. Names are opaque: never a user's."""

    token: str
    participant: str
    """The name in its address."""
    resources: tuple[str, ...] = ()
    """What an erasure would destroy. One that is no longer listed afterwards has its receipt."""
    retained: tuple[str, ...] = ()
    """What stays, because an entry outside the purge shares it."""
    busy: tuple[str, ...] = ()
    """What is in transfer or being written to the clipboard: entry ids, or file digests in hex."""
    failure: Failure | None = None


class PurgeDue(Message, frozen=True):
    """History has entries that expired, or that have been in the bin for long enough."""


BinMail = Holdings | PurgeDue | HistoryAnswered
BIN: Address[BinMail] = Address("bin")
