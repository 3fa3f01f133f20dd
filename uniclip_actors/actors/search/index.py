"""The index on disk: sealed documents, and the postings that lead to them."""

import unicodedata
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from uniclip_actors.actors.search.documents import Document
from uniclip_actors.actors.search.slices import Steps
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.entries import EntryFilter
from uniclip_actors.messages.mail.space import Profile, Space
from uniclip_actors.runtime.ports import Ports
from uniclip_actors.storage.database import Database
from uniclip_actors.storage.vault import Vault

if TYPE_CHECKING:
    from uniclip_actors.actors.search.postings import Postings

VERSION = f"2 unicode {unicodedata.unidata_version}"
"""Changes with the tables, the terms, the extraction of text and the folding."""

_FILE = "search.db"
_PURPOSE = "search document"
_BLOCK_POSITIONS = 64
_ALL_TIME_MS = 1 << 62
_SCHEMA = """
CREATE TABLE state (id INTEGER PRIMARY KEY, state BLOB NOT NULL);
CREATE TABLE documents (position INTEGER PRIMARY KEY, number INTEGER UNIQUE, sealed BLOB NOT NULL);
CREATE TABLE blocks (id INTEGER PRIMARY KEY, earliest_ms INTEGER, latest_ms INTEGER);
CREATE TABLE parts (
    id INTEGER PRIMARY KEY, segment INTEGER, protection_group TEXT,
    UNIQUE (segment, protection_group)
);
CREATE TABLE shards (id INTEGER PRIMARY KEY, postings BLOB NOT NULL);
"""


class State(Message, frozen=True):
    version: str
    store: str
    """The history that it is derived from."""
    change: int
    """It has every change up to this one."""
    rebuilt_at_ms: int | None


class Index:
    """Damage raises `ProtocolError`, or the `EngineError` for it."""

    def __init__(self, ports: Ports, profile: Profile, space: Space) -> None:
        self._disk, self._profile = ports.disk, profile
        self._group = space.vault[-1].group
        self._vault = Vault(space.vault, ports.random)

    @cached_property
    def _database(self) -> Database:
        """Opened on use, so that a file which a full disk refused is tried again."""
        path = self._profile.data_folder / _FILE
        return Database(self._disk, path, self._profile.database_key, _SCHEMA)

    @cached_property
    def postings(self) -> "Postings":
        from uniclip_actors.actors.search.postings import Postings

        return Postings(self._database, self._profile.naming_key, self._group)

    def state(self) -> State | None:
        stored = self._database.value("SELECT state FROM state")
        return decode(stored, State) if stored else None

    def write(
        self, numbers: Iterable[int], documents: list[Document], state: State | None
    ) -> Steps[None]:
        """Removes what it has of `numbers`, and adds `documents`, in one transaction."""
        with self._database.transaction():
            vacated = []
            for number in numbers:
                yield
                if (position := self._position(number)) is not None:
                    vacated.append(position)
                    self._database.execute("DELETE FROM documents WHERE position = ?", position)
            yield from self.postings.remove(vacated)
            for document in documents:
                yield
                self._insert(document)
            yield from self.postings.add(documents)
            self._record_times(documents)
            self._forget_times({position // _BLOCK_POSITIONS for position in vacated})
            if state:
                self._database.execute("REPLACE INTO state VALUES (1, ?)", encode(state))

    def scrub(self) -> None:
        self._database.scrub()

    def document(self, position: int) -> Document | None:
        sealed = self._database.value("SELECT sealed FROM documents WHERE position = ?", position)
        if sealed is None:
            return None
        return decode(self._vault.open(sealed, _PURPOSE, str(position)), Document)

    def positions(self, wanted: EntryFilter, before: int) -> range:
        """A stretch that holds every entry in the filter's time. Clocks jump, so it may be wide."""
        if wanted.since_ms is None and wanted.before_ms is None:
            return range(before)
        ((first, last),) = self._database.rows(
            "SELECT min(id), max(id) FROM blocks WHERE latest_ms >= ? AND earliest_ms < ?",
            wanted.since_ms or 0,
            _ALL_TIME_MS if wanted.before_ms is None else wanted.before_ms,
        )
        if first is None:
            return range(0)
        return range(first * _BLOCK_POSITIONS, min(before, (last + 1) * _BLOCK_POSITIONS))

    def count(self, without: Iterable[int]) -> int:
        """How many documents it has, other than those with the given numbers."""
        total: int = self._database.value("SELECT count(*) FROM documents")
        return total - sum(self._position(number) is not None for number in without)

    def size(self) -> int:
        pages: int = self._database.value("PRAGMA page_count")
        return pages * int(self._database.value("PRAGMA page_size"))

    def close(self) -> None:
        vars(self).pop("postings", None)
        if database := vars(self).pop("_database", None):
            database.close()

    def destroy(self) -> None:
        """The next use finds an empty index."""
        self.close()
        # The log goes first: left behind by a crash, it would be read as part of the next file.
        for name in (f"{_FILE}-wal", _FILE):
            (self._profile.data_folder / name).unlink(missing_ok=True)

    def _position(self, number: int) -> int | None:
        sql = "SELECT position FROM documents WHERE number = ?"
        position: int | None = self._database.value(sql, number)
        return position

    def _insert(self, document: Document) -> None:
        sealed = self._vault.seal(encode(document), _PURPOSE, str(document.position))
        sql = "INSERT INTO documents VALUES (?, ?, ?)"
        self._database.execute(sql, document.position, document.number, sealed)

    def _record_times(self, documents: list[Document]) -> None:
        blocks: dict[int, list[int]] = {}
        for each in documents:
            blocks.setdefault(each.position // _BLOCK_POSITIONS, []).append(each.entry.at_ms)
        for block, times in blocks.items():
            sql = "SELECT earliest_ms, latest_ms FROM blocks WHERE id = ?"
            times += [time for row in self._database.rows(sql, block) for time in row]
            sql = "REPLACE INTO blocks VALUES (?, ?, ?)"
            self._database.execute(sql, block, min(times), max(times))

    def _forget_times(self, blocks: set[int]) -> None:
        self._database.execute_many(
            "DELETE FROM blocks WHERE id = ?1 AND NOT EXISTS"
            " (SELECT 1 FROM documents WHERE position >= ?1 * ?2 AND position < (?1 + 1) * ?2)",
            [(block, _BLOCK_POSITIONS) for block in blocks],
        )
