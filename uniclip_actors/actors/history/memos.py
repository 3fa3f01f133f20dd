"""What clipboard sync leaves with each save, until it has made its own commit."""

from contextlib import suppress

from uniclip_actors.actors.history.archive import Archive
from uniclip_actors.actors.history.store import Row, Store
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.mail.history import MemosRead, ReadMemos, SaveClip


def mark(store: Store) -> str:
    """The latest change, spelled as an entry id is, so that another store's mark counts as 0."""
    return store.entry_id(store.change)


def keep(archive: Archive, row: Row, ask: SaveClip) -> None:
    store = archive.store
    sealed = archive.contents.seal(ask.memo, "memo", store.entry_id(row.number))
    store.db.execute("DELETE FROM memos WHERE change <= ?", store.number(ask.settled))
    memo = row.change, row.number, archive.space_id, sealed
    store.db.execute("INSERT INTO memos VALUES (?, ?, ?, ?)", *memo)


async def read(archive: Archive, ask: ReadMemos) -> None:
    found = []
    async with archive.arrivals:
        store = archive.store
        with suppress(EngineError):  # Sync must go on even if history is damaged.
            for number, sealed in store.db.rows(
                "SELECT number, memo FROM memos CROSS JOIN entries USING (number)"
                " WHERE memos.change > ? AND space = ? AND +binned_ms IS NULL"
                " ORDER BY memos.change",
                *(store.number(ask.after), archive.space_id),
            ):
                entry_id = store.entry_id(number)
                if memo := archive.contents.open(sealed, bytes, "memo", entry_id):
                    found.append((entry_id, memo))
        archive.actor.tell(ask.reply_to, MemosRead(ask.token, tuple(found), mark(store)))
