"""How other owners add a section to a backup, and take it back.

Every actor whose mailbox type names `BackupWanted` has a section, named by its address. History
writes and reads the file.
"""

from collections.abc import Iterable, Iterator

from uniclip_actors.messages.base import Message, Notice
from uniclip_actors.messages.errors import Failure


class BackupWanted(Notice, frozen=True):
    """Each contributor tells history a `SectionOffered`."""

    token: str
    file_digests: tuple[bytes, ...]
    """The content digests of the backup's entries of kind `file`."""


class SectionOffered(Message, frozen=True):
    token: str
    owner: str
    records: Iterable[bytes]
    """Consumed once, on a worker: a list, or a generator that reads files but no database."""


class SectionFound(Notice, frozen=True):
    """The actor named `owner` merges the records in, and tells history `SectionRestored`.

    The whole file has been verified, and history restored. Restoring twice must add nothing.
    """

    token: str
    owner: str
    records: Iterator[bytes]
    """Reads from the file, so consume it on a worker."""


class SectionRestored(Message, frozen=True):
    token: str
    failure: Failure | None = None
