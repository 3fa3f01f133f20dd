"""The cached document, this device's own mutations, and what outlives a space."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from uniclip_actors.actors.workspace import terms
from uniclip_actors.actors.workspace.rules import size_of
from uniclip_actors.crypto.sealing import derive
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import STORAGE_DAMAGED, EngineError, ProtocolError
from uniclip_actors.messages.wire.workspace import (
    PAGE_ITEMS_MAX,
    Bookmark,
    Change,
    Collection,
    Head,
    Item,
    Mutation,
    Place,
    Value,
)
from uniclip_actors.storage.database import Database
from uniclip_actors.storage.vault import Vault

# With NOT NULL in a table that is written in bulk, each row would cost an encrypted undo journal.
SCHEMA = """
CREATE TABLE records (kind TEXT, name TEXT, value BLOB NOT NULL, PRIMARY KEY (kind, name));
CREATE TABLE items (
    collection INTEGER, board TEXT, name TEXT, number INTEGER, author TEXT, value BLOB,
    PRIMARY KEY (collection, board, name)
);
CREATE INDEX items_by_number ON items (number);
CREATE TABLE journal (sequence INTEGER PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE former (board TEXT, name TEXT, value BLOB, PRIMARY KEY (board, name));
"""

_PAGE_BYTES = 512 << 10

SealedItem = tuple[int, str, str, int, str, bytes | None]
"""A row of `items`."""


class Written(Message, frozen=True):
    """One of this device's mutations. It is a draft for as long as the document lacks it."""

    mutation: Mutation
    sent: bool = False
    returned: bool = False


class Store:
    """Methods that write belong inside `transaction`, but for the two that move the head."""

    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        database.checkpoint_each_commit()
        self._vault = vault
        self.transaction = database.transaction
        self.scrub = database.scrub
        self.head: Head = self.record("head", "", Head) or Head(coordinator="")

    def record(self, kind: str, name: str, shape: object) -> Any:
        sql = "SELECT value FROM records WHERE kind = ? AND name = ?"
        return self._open(self._database.value(sql, kind, name), shape, kind, name)

    def records(self, kind: str, shape: object) -> dict[str, Any]:
        rows = self._database.rows("SELECT name, value FROM records WHERE kind = ?", kind)
        return {name: self._open(value, shape, kind, name) for name, value in rows}

    def put_record(self, kind: str, name: str, value: object) -> None:
        sealed = self._seal(value, kind, name)
        self._database.execute(
            "INSERT OR REPLACE INTO records VALUES (?, ?, ?)", kind, name, sealed
        )

    def drop_records(self, kind: str) -> None:
        self._database.execute("DELETE FROM records WHERE kind = ?", kind)

    def keep_key(self, key: bytes) -> None:
        """Every key stays, so that the audit can open old downloads."""
        self.put_record("key", key_id(key), key)

    def item(self, place: Place) -> Item | None:
        where = "collection = ? AND board = ? AND name = ?"
        return next(self._items(where, int(place.collection), place.board, place.name), None)

    def live(self, collection: Collection, board: str | None = None) -> Iterator[Item]:
        where = "collection = ? AND value IS NOT NULL"
        if board is None:
            return self._items(f"{where} ORDER BY board, name", int(collection))
        return self._items(f"{where} AND board = ? ORDER BY name", int(collection), board)

    def since(self, number: int) -> Iterator[Item]:
        return self._items("number > ?", number)

    def boards_changed_since(self, number: int) -> list[str]:
        sql = "SELECT DISTINCT board FROM items INDEXED BY items_by_number WHERE number > ?"
        return [board for (board,) in self._database.rows(sql, number)]

    def page(self, start: Bookmark) -> tuple[tuple[Item, ...], Bookmark | None]:
        """An item that changes between two pages moves to the end, so a reader misses none."""
        rows = self._database.rows(
            "SELECT number, rowid FROM items WHERE number >= ? AND (number > ? OR rowid >= ?) "
            "ORDER BY number, rowid LIMIT ?",
            *(start.number, start.number, start.row, PAGE_ITEMS_MAX + 1),
        )
        items: list[Item] = []
        size = 0
        for number, row in rows:
            if len(items) == PAGE_ITEMS_MAX or size > _PAGE_BYTES:
                return tuple(items), Bookmark(number, row)
            items.extend(self._items("rowid = ?", row))
            size += size_of(items[-1])
        return tuple(items), None

    def sealed(self, item: Item) -> SealedItem:
        at, value = item.place, self._seal_value(item)
        return int(at.collection), at.board, at.name, item.number, item.author, value

    def install(self, head: Head, items: Iterable[SealedItem]) -> None:
        """Moves on to a revision that descends from the present one."""
        with self.transaction():
            self._put(head, items)
        self.head = head

    def replace_document(
        self, head: Head, items: Iterable[SealedItem], me: str, inherited: list[Mutation]
    ) -> None:
        """Takes a whole document from another line of descent. What it lacks is not lost."""
        shared = terms.last_shared(self.head, head)
        committed = self.head.last_edit(me).sequence
        with self.transaction():
            self.shelve(x for x in self.since(shared) if x.place.collection is Collection.SNIPPETS)
            self.clear_document()
            self._put(head, items)
            for written in self.journal(after=head.last_edit(me).sequence):
                # Numbers past the shared one now stand for revisions that the author never saw.
                mutation = replace(written.mutation, base=min(written.mutation.base, shared))
                returned = written.returned or mutation.sequence <= committed
                self.write(Written(mutation, returned=returned))
            self.append(inherited)
        self.head = head

    def clear_document(self) -> None:
        self._database.execute("DELETE FROM items")

    def journal(self, after: int) -> list[Written]:
        sql = "SELECT sequence, value FROM journal WHERE sequence > ? ORDER BY sequence"
        rows = self._database.rows(sql, after)
        return [self._open(value, Written, "journal", sequence) for sequence, value in rows]

    def write(self, written: Written) -> None:
        sequence = written.mutation.sequence
        sealed = self._seal(written, "journal", sequence)
        self._database.execute("INSERT OR REPLACE INTO journal VALUES (?, ?)", sequence, sealed)

    def append(self, mutations: list[Mutation]) -> None:
        for mutation in mutations:
            self.write(Written(mutation))
            self.put_record("sequence", "", mutation.sequence)

    def oldest_written(self) -> int | None:
        sequence: int | None = self._database.value("SELECT min(sequence) FROM journal")
        return sequence

    def drop_written(self, first: int = 0, last: int = 1 << 62) -> None:
        self._database.execute("DELETE FROM journal WHERE sequence BETWEEN ? AND ?", first, last)

    def shelve(self, snippets: Iterable[Item | Change]) -> None:
        rows = [
            (x.place.board, x.place.name, self._seal_value(x))
            for x in snippets
            if x.value is not None
        ]
        self._database.execute_many("INSERT OR REPLACE INTO former VALUES (?, ?, ?)", rows)

    def former(self) -> Iterator[Item]:
        sql = "SELECT ?, board, name, 0, '', value FROM former ORDER BY board, name"
        return self._opened(self._database.rows(sql, int(Collection.SNIPPETS)))

    def clear_former(self) -> None:
        self._database.execute("DELETE FROM former")

    def _put(self, head: Head, rows: Iterable[SealedItem]) -> None:
        self._database.execute_many("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?)", rows)
        self.put_record("head", "", head)
        if head.binding:
            self.keep_key(head.binding.key)

    def _items(self, where: str, *parameters: object) -> Iterator[Item]:
        return self._opened(self._database.rows(f"SELECT * FROM items WHERE {where}", *parameters))

    def _opened(self, rows: list[Any]) -> Iterator[Item]:
        """Opens each row as it is asked for, which a worker may do."""
        for collection, board, name, number, author, sealed in rows:
            value = self._open(sealed, Value, "item", f"{board}\0{name}")
            yield Item(Place(Collection(collection), board, name), value, number, author)

    def _seal_value(self, entry: Item | Change) -> bytes | None:
        place, value = entry.place, entry.value
        return None if value is None else self._seal(value, "item", f"{place.board}\0{place.name}")

    def _seal(self, value: object, kind: str, name: object) -> bytes:
        return self._vault.seal(encode(value), f"workspace {kind}", str(name))

    def _open(self, sealed: bytes | None, shape: object, kind: str, name: object) -> Any:
        try:
            return sealed and decode(
                self._vault.open(sealed, f"workspace {kind}", str(name)), shape
            )
        except ProtocolError as error:
            raise EngineError(STORAGE_DAMAGED) from error


def key_id(key: bytes) -> str:
    return derive(key, "workspace key id")[:8].hex()
