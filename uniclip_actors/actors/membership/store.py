"""The ledger on disk. One transaction saves all that differs between two ledgers."""

from collections.abc import Iterator

from uniclip_actors.actors.membership.ledger import Bookmarks, Ledger, Suffix, grow
from uniclip_actors.crypto import lineage, mls
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import STORAGE_DAMAGED, EngineError, ProtocolError
from uniclip_actors.messages.lineage import Records, Signed
from uniclip_actors.messages.mail.space import Profile, Space
from uniclip_actors.runtime.ports import Ports
from uniclip_actors.storage.database import Database
from uniclip_actors.storage.vault import Vault

_SCHEMA = """
CREATE TABLE records (
    number INTEGER PRIMARY KEY, kind TEXT NOT NULL, key TEXT NOT NULL, sealed BLOB NOT NULL,
    UNIQUE (kind, key)
);
CREATE TABLE ledger (revision INTEGER NOT NULL);
INSERT INTO ledger VALUES (0);
"""

_Change = tuple[str, str, object]
"""A kind, a key and a value, which is None to delete."""


class Store:
    def __init__(self, ports: Ports, profile: Profile, space: Space) -> None:
        path = space.control_folder / "membership.db"
        self._database = Database(ports.disk, path, profile.database_key, _SCHEMA)
        self._database.checkpoint_each_commit()
        self._vault = Vault(space.vault, ports.random)
        self._profile = profile
        self._generation = space.generation
        self._revision: int = self._database.value("SELECT revision FROM ledger")

    def load(self) -> Ledger | None:
        try:
            return self._read() if self._revision else None
        except (ProtocolError, KeyError) as error:
            raise EngineError(STORAGE_DAMAGED) from error

    def save(self, before: Ledger | None, after: Ledger) -> None:
        if not (changes := list(_changes(before, after))):
            return
        database = self._database
        with database.transaction():
            if database.value("SELECT revision FROM ledger") != self._revision:
                raise EngineError(STORAGE_DAMAGED)
            database.execute("UPDATE ledger SET revision = revision + 1")
            for kind, key, value in changes:
                database.execute("DELETE FROM records WHERE kind = ? AND key = ?", kind, key)
                if value is not None:
                    sealed = self._vault.seal(encode(value), kind, f"{self._generation}/{key}")
                    database.execute(
                        "INSERT INTO records VALUES (NULL, ?, ?, ?)", kind, key, sealed
                    )
        self._revision += 1

    def close(self) -> None:
        self._database.close()

    def _read(self) -> Ledger:
        nodes = grow(tuple(decode(data, Signed) for data in self._records("event").values()))
        state = self._records("state")
        head, group = decode(state["head"], tuple[str, bytes])
        suffixes: dict[str, Suffix] = {}
        for key, data in self._records("page").items():
            device, page = key.partition("/")[0], decode(data, Records)
            pages, end = suffixes.get(device) or ((), nodes[lineage.parent_of(page[0]) or ""])
            suffixes[device] = Suffix((*pages, page), lineage.replay(end, page, trusted=True))
        ledger = Ledger(
            self._profile,
            nodes,
            nodes[head],
            mls.Group.from_bytes(group) if group else None,
            decode(state["marks"], Bookmarks),
            suffixes=suffixes,
        )
        for data in self._records("note").values():
            ledger = ledger.noted(decode(data, Signed))
        return ledger

    def _records(self, kind: str) -> dict[str, bytes]:
        rows = self._database.rows(
            "SELECT key, sealed FROM records WHERE kind = ? ORDER BY number", kind
        )
        return {k: self._vault.open(sealed, kind, f"{self._generation}/{k}") for k, sealed in rows}


def _changes(before: Ledger | None, after: Ledger) -> Iterator[_Change]:
    if not before or before.group is not after.group:
        yield "state", "head", (after.head.id, after.group.to_bytes() if after.group else b"")
    if not before or before.marks != after.marks:
        yield "state", "marks", after.marks
    if not before or before.nodes is not after.nodes:
        for key, node in after.nodes.items():
            if not (before and key in before.nodes):
                yield "event", key, node.signed
    for key, note in after.notes.items():
        if not (before and before.notes.get(key) is note):
            yield "note", key, note.signed
    old, new = _pages(before) if before else {}, _pages(after)
    yield from (("page", key, None) for key in old if key not in new)
    yield from (("page", key, page) for key, page in new.items() if old.get(key) is not page)


def _pages(ledger: Ledger) -> dict[str, tuple[Signed, ...]]:
    return {
        f"{device}/{number}": page
        for device, suffix in ledger.suffixes.items()
        for number, page in enumerate(suffix.pages)
    }
