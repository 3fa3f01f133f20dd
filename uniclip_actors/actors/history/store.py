"""History's database. Reads and writes by single entry are here, and listings in `queries`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from uniclip_actors.actors.history.spans import Spans
from uniclip_actors.messages.errors import STORAGE_DAMAGED, EngineError
from uniclip_actors.runtime.ports import Ports
from uniclip_actors.storage.database import Database

EXPIRED = 0
"""The `binned_ms` of an entry that retention has taken: it waits for its purge, unlisted."""

LIVE_FILES = "kind = 'file' AND kind <> 'text' AND binned_ms IS NULL"
"""SQLite uses the partial index `by_kind` only for a query that repeats its condition."""

# One counter gives an entry its number, its position and each change. Every index costs each save
# a page, so those for rare values are partial. A capture outlives its entry, to refuse a repeat.
_SCHEMA = """
CREATE TABLE entries (
    number INTEGER PRIMARY KEY, position INTEGER NOT NULL, change INTEGER NOT NULL,
    digest BLOB NOT NULL, kind TEXT NOT NULL, device TEXT NOT NULL, at_ms INTEGER NOT NULL,
    size INTEGER NOT NULL, pinned INTEGER NOT NULL DEFAULT 0, tagged INTEGER NOT NULL DEFAULT 0,
    binned_ms INTEGER, problem TEXT);
CREATE INDEX by_position ON entries (position, at_ms, binned_ms) WHERE binned_ms IS NULL;
CREATE INDEX by_device ON entries (device, position) WHERE binned_ms IS NULL;
CREATE INDEX by_change ON entries (change);
CREATE INDEX by_digest ON entries (digest);
CREATE INDEX by_kind ON entries (kind, position) WHERE kind <> 'text' AND binned_ms IS NULL;
CREATE INDEX by_pin ON entries (position) WHERE pinned = 1 AND binned_ms IS NULL;
CREATE INDEX by_stay ON entries (change) WHERE binned_ms IS NOT NULL;
CREATE TABLE contents (number INTEGER PRIMARY KEY, summary BLOB NOT NULL, parts BLOB NOT NULL);
CREATE TABLE blobs (number INTEGER, name TEXT, PRIMARY KEY (number, name)) WITHOUT ROWID;
CREATE TABLE tags (number INTEGER, key BLOB, name BLOB, PRIMARY KEY (number, key)) WITHOUT ROWID;
CREATE INDEX by_tag ON tags (key);
CREATE TABLE captures (id TEXT PRIMARY KEY, number INTEGER, at_ms INTEGER) WITHOUT ROWID;
CREATE TABLE memos (
    change INTEGER PRIMARY KEY, number INTEGER, space TEXT NOT NULL, memo BLOB NOT NULL);
CREATE TABLE notes (name TEXT PRIMARY KEY, value) WITHOUT ROWID
"""

_PARAMETERS_MAX = 500


class Row(NamedTuple):
    number: int
    position: int
    change: int
    kind: str
    device: str
    at_ms: int
    size: int
    pinned: int
    tagged: int
    binned_ms: int | None
    problem: str | None
    summary: bytes
    """Sealed."""
    parts: bytes | None
    """Sealed, and None unless asked for."""

    def __repr__(self) -> str:
        return "<Row>"


class Store:
    def __init__(self, ports: Ports, path: Path, key: bytes) -> None:
        self.db = Database(ports.disk, path, key, _SCHEMA)
        self.spans = Spans(self.db)
        try:
            if not self.note("store"):
                with self.db.transaction():
                    self.set_note("store", ports.random(3).hex())
            self.id: str = self.note("store")
            newest = self.db.value("SELECT MAX(change) FROM entries")
            self.change: int = max(newest or 0, self.note("change") or 0)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        change = self.change
        try:
            with self.db.transaction():
                yield
        except BaseException:
            self.change = change
            raise

    def next_change(self) -> int:
        self.change += 1
        return self.change

    def entry_id(self, number: int) -> str:
        """An id spells out its entry's number, so it needs no index and stays short."""
        return f"{self.id}{number:04x}"

    def number(self, entry_id: str) -> int:
        """Gives 0, which no entry has, for an id that is not this store's."""
        try:
            number = int(entry_id[len(self.id) :], 16)
        except ValueError:
            return 0
        return number if 0 < number <= self.change and self.entry_id(number) == entry_id else 0

    def note(self, name: str) -> Any:
        return self.db.value("SELECT value FROM notes WHERE name = ?", name)

    def set_note(self, name: str, value: object) -> None:
        self.db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, value)

    def rows(self, condition: str, *parameters: object, parts: bool = False) -> list[Row]:
        columns = (
            "number, position, change, kind, device, at_ms, size, pinned, tagged, binned_ms,"
            f" problem, summary, {'parts' if parts else 'NULL'}"
        )
        sql = f"SELECT {columns} FROM entries CROSS JOIN contents USING (number) WHERE {condition}"
        return list(map(Row._make, self.db.rows(sql, *parameters)))

    def rows_in_order(self, numbers: Sequence[int], *, parts: bool = False) -> list[Row]:
        """Leaves out those on a damaged page, so that one such page costs only its own entries."""
        found = {row.number: row for group in groups(numbers) for row in self._read(group, parts)}
        return [found[number] for number in numbers if number in found]

    def _read(self, numbers: Sequence[int], parts: bool) -> list[Row]:
        try:
            return self.rows(f"number IN ({marks(numbers)})", *numbers, parts=parts)
        except EngineError as error:
            if error.failure != STORAGE_DAMAGED:
                raise
        half = len(numbers) // 2
        return self._read(numbers[:half], parts) + self._read(numbers[half:], parts) if half else []

    def live(self, which: int | bytes) -> Row | None:
        """The entry in history that has this number, or this keyed digest."""
        column = "number" if isinstance(which, int) else "digest"
        rows = self.rows(f"{column} = ? AND +binned_ms IS NULL", which, parts=True)
        return max(rows, key=lambda row: row.position, default=None)

    def captured(self, capture_id: str) -> int | None:
        """The number of the entry that a capture made, which may be gone, or 0 if it is barred."""
        number: int | None = self.db.value("SELECT number FROM captures WHERE id = ?", capture_id)
        return number

    def among(self, sql: str, values: Sequence[object], *parameters: object) -> list[Any]:
        """Runs `sql`, whose `{}` stands for the values, however many they are."""
        return [
            row
            for group in groups(values)
            for row in self.db.rows(sql.format(marks(group)), *group, *parameters)
        ]


def marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))


def groups(values: Sequence[Any]) -> Iterator[Sequence[Any]]:
    for start in range(0, len(values), _PARAMETERS_MAX):
        yield values[start : start + _PARAMETERS_MAX]
