"""The records of copies and of transfers. Their names and paths are sealed."""

from collections.abc import Iterable
from typing import NamedTuple

from uniclip_actors.actors.files.layout import File
from uniclip_actors.crypto.sealing import derive
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.operations.files import Transfer
from uniclip_actors.storage.database import Database
from uniclip_actors.storage.vault import Vault

SCHEMA = """
CREATE TABLE copies (
    name TEXT PRIMARY KEY,
    digest BLOB NOT NULL,
    size INTEGER NOT NULL,
    added_ms INTEGER NOT NULL,
    unsealed INTEGER NOT NULL,
    listed INTEGER NOT NULL DEFAULT 0,
    tag BLOB NOT NULL,
    record BLOB NOT NULL,
    manifest BLOB NOT NULL
);
CREATE TABLE large_files (
    copy TEXT NOT NULL REFERENCES copies ON DELETE CASCADE,
    tag BLOB NOT NULL,
    size INTEGER NOT NULL,
    start INTEGER NOT NULL
);
CREATE INDEX large_files_by_size ON large_files (size);
CREATE INDEX large_files_by_copy ON large_files (copy);
CREATE TABLE transfers (id TEXT PRIMARY KEY, record BLOB NOT NULL)
"""


class Copy(Message, frozen=True):
    """What is needed of a copy without decoding its manifest."""

    digest: bytes
    version: bytes
    size: int
    title: str
    uris: tuple[str, ...]


class Stock(NamedTuple):
    name: str
    digest: bytes
    size: int
    added_ms: int
    unsealed: bool
    """A sealed copy is still to be made from the user's files."""
    listed: bool
    """History was seen to have an entry for it."""


class Timeline(Message, frozen=True):
    transfer: Transfer
    digest: bytes
    cause: str
    """The capture that led to it."""
    owed: bool = False
    """It is an explicit send from this device, which ends when its delivery does."""


class Store:
    def __init__(self, database: Database, vault: Vault, naming_key: bytes) -> None:
        self._naming_key = naming_key
        self._database = database
        self._vault = vault

    def copy(self, name: str) -> Copy | None:
        record = self._database.value("SELECT record FROM copies WHERE name = ?", name)
        return record and decode(self._vault.open(record, "copy", name), Copy)

    def manifest(self, name: str) -> bytes:
        sealed = self._database.value("SELECT manifest FROM copies WHERE name = ?", name)
        return self._vault.open(sealed, "manifest", name)

    def save_copy(
        self,
        name: str,
        copy: Copy,
        manifest: bytes,
        large: Iterable[File],
        now_ms: int,
        seal: bool,
    ) -> None:
        record = self._vault.seal(encode(copy), "copy", name)
        with self._database.transaction():
            self._database.execute(
                "INSERT OR REPLACE INTO copies VALUES (?, ?, ?, ?, ?, 0, ?, ?, ?)",
                *(name, copy.digest, copy.size, now_ms, seal, self._tag(copy.title), record),
                self._vault.seal(manifest, "manifest", name),
            )
            rows = [(name, self._tag(file.path[-1]), file.size, file.start) for file in large]
            self._database.execute_many("INSERT INTO large_files VALUES (?, ?, ?, ?)", rows)

    def likeliest_twin(self, file: File, *, outside: str) -> tuple[str, int] | None:
        """A copy that has a file of that size, and the file's offset in it."""
        rows = self._database.rows(
            "SELECT copy, start FROM large_files WHERE size = ? AND copy <> ?"
            " ORDER BY tag = ? DESC, rowid DESC LIMIT 1",
            *(file.size, outside, self._tag(file.path[-1])),
        )
        return rows[0] if rows else None

    def namesakes(self, title: str, *, outside: str) -> list[str]:
        """The latest few copies that have this title, newest first."""
        rows = self._database.rows(
            "SELECT name FROM copies WHERE tag = ? AND name <> ? ORDER BY rowid DESC LIMIT 8",
            *(self._tag(title), outside),
        )
        return [name for (name,) in rows]

    def stock(self) -> list[Stock]:
        rows = self._database.rows(
            "SELECT name, digest, size, added_ms, unsealed, listed FROM copies ORDER BY rowid"
        )
        return [Stock(*row) for row in rows]

    def mark(self, listed: Iterable[str] = (), settled: Iterable[str] = ()) -> None:
        with self._database.transaction():
            for change, names in (("listed = 1", listed), ("unsealed = 0", settled)):
                self._database.execute_many(
                    f"UPDATE copies SET {change} WHERE name = ?", [(name,) for name in names]
                )

    def timelines(self) -> list[Timeline]:
        """Oldest first."""
        rows = self._database.rows("SELECT id, record FROM transfers ORDER BY rowid")
        return [decode(self._vault.open(record, "transfer", id), Timeline) for id, record in rows]

    def save_timeline(self, timeline: Timeline, dropped: Iterable[str]) -> None:
        id = timeline.transfer.id
        record = self._vault.seal(encode(timeline), "transfer", id)
        with self._database.transaction():
            self._database.execute("INSERT OR REPLACE INTO transfers VALUES (?, ?)", id, record)
            self._delete_timelines(dropped)

    def erase(self, names: Iterable[str], transfer_ids: Iterable[str]) -> None:
        with self._database.transaction():
            self._database.execute_many(
                "DELETE FROM copies WHERE name = ?", [(name,) for name in names]
            )
            self._delete_timelines(transfer_ids)
        self._database.scrub()

    def _tag(self, name: str) -> bytes:
        return derive(self._naming_key, "file name", name.encode())[:8]

    def _delete_timelines(self, ids: Iterable[str]) -> None:
        self._database.execute_many("DELETE FROM transfers WHERE id = ?", [(id,) for id in ids])
