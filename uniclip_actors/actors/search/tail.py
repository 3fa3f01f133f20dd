"""The latest changes, held in memory until there are enough to be worth a write.

History's feed brings them again after a crash, so a copy never waits for the index's disk.
"""

from collections.abc import Iterable

from uniclip_actors.actors.search.documents import Document, make_document
from uniclip_actors.actors.search.slices import Steps
from uniclip_actors.messages.mail.history import Record

_RIPE_ENTRIES, _RIPE_BYTES = 64, 128 << 10
_FULL_ENTRIES, _FULL_BYTES = 4096, 4 << 20


class Fresh:
    """An entry's present state. It takes the place of any stored document with its number."""

    def __init__(self, record: Record) -> None:
        self.number = record.number
        self.position = record.position
        self.binned = record.binned
        self.size = record.text.size if record.text else 0
        self._content: Record | Document = record

    def document(self) -> Steps[Document]:
        """Made when it is first needed, and not while the clip is on its way to being pasted."""
        if isinstance(self._content, Record):
            self._content = yield from make_document(self._content)
        return self._content


class Tail:
    def __init__(self) -> None:
        self.entries: dict[int, Fresh] = {}
        self._size = 0

    @property
    def ripe(self) -> bool:
        """It should be written at the next quiet moment."""
        return (
            len(self.entries) >= _RIPE_ENTRIES
            or self._size >= _RIPE_BYTES
            or any(fresh.binned for fresh in self.entries.values())
        )

    @property
    def full(self) -> bool:
        """It must be written before it takes more."""
        return len(self.entries) >= _FULL_ENTRIES or self._size >= _FULL_BYTES

    def take(self, records: Iterable[Record]) -> None:
        for record in records:
            self.drop(record.number)
            self.entries[record.number] = fresh = Fresh(record)
            self._size += fresh.size

    def drop(self, number: int) -> None:
        if fresh := self.entries.pop(number, None):
            self._size -= fresh.size

    def written(self, batch: Iterable[Fresh]) -> None:
        """Keeps what has changed again since the write began."""
        for fresh in batch:
            if self.entries.get(fresh.number) is fresh:
                self.drop(fresh.number)
