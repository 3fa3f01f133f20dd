"""Pins and tags."""

from uniclip_actors.actors.history.archive import Archive
from uniclip_actors.messages.entries import Entry
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations.history import UNKNOWN_TAG, PinEntry, RenameTag, TagEntry


def mark(archive: Archive, ask: PinEntry | TagEntry) -> Entry:
    entries = archive.entries
    row = entries.find(ask.entry_id)
    with archive.store.transaction():
        if isinstance(ask, PinEntry):
            row = entries.mark(row, ask.pinned)
        else:
            row = entries.mark(row, bool(row.pinned), ask.add, ask.remove)
    archive.announce([row.number])
    return entries.entry(row)


def rename_tag(archive: Archive, ask: RenameTag) -> int:
    entries, store = archive.entries, archive.store
    rows = store.rows("number IN (SELECT number FROM tags WHERE key = ?)", entries.tag_key(ask.tag))
    if not rows:
        raise EngineError(UNKNOWN_TAG)
    with store.transaction():
        for row in rows:
            entries.mark(row, bool(row.pinned), [ask.to] if ask.to else [], [ask.tag])
    live = [row.number for row in rows if row.binned_ms is None]
    archive.announce(live)
    return len(live)
