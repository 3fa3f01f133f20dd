"""Reading entries' content back, for pasting, for search and for the host."""

from bisect import bisect
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate

from uniclip_actors.actors.history import previews
from uniclip_actors.actors.history.archive import Archive
from uniclip_actors.actors.history.content import Part, Parts, blob_names, is_text
from uniclip_actors.actors.history.host_files import write_file
from uniclip_actors.actors.history.store import LIVE_FILES, Row
from uniclip_actors.messages.errors import CANCELLED, EngineError, Failure
from uniclip_actors.messages.mail.history import (
    TEXT_BYTES_MAX,
    ChangesRead,
    ClipLoaded,
    ClipMissing,
    FileEntriesRead,
    FileEntry,
    LoadClip,
    ReadChanges,
    ReadFileEntries,
    Record,
)
from uniclip_actors.messages.operations.clipboard import Unavailable
from uniclip_actors.messages.operations.history import (
    EntryDetail,
    Exported,
    ExportEntry,
    ReadThumbnail,
    Thumbnail,
)
from uniclip_actors.messages.values import Clip, Kind, Snapshot
from uniclip_actors.runtime.tasks import outcome_of

_PAGE_BYTES_MAX = 8 << 20
_BINNED = "SELECT number FROM entries INDEXED BY by_stay WHERE binned_ms IS NOT NULL AND change > 0"


async def load(archive: Archive, ask: LoadClip) -> None:
    outcome = await outcome_of(_load(archive, ask))
    if isinstance(outcome, Failure):
        outcome = Unavailable.DAMAGED
    answer = ClipMissing(ask.token, outcome) if isinstance(outcome, Unavailable) else outcome
    archive.actor.tell(ask.reply_to, answer)


async def _load(archive: Archive, ask: LoadClip) -> ClipLoaded | Unavailable:
    entries, which = archive.entries, ask.which
    key = archive.store.number(which) if isinstance(which, str) else entries.digest_key(which)
    if not (row := archive.store.live(key)):
        async with archive.arrivals:  # Its save may still be on its way.
            if not (row := archive.store.live(key)):
                return Unavailable.NOT_FOUND
    summary, parts = entries.summary(row), entries.parts(row)
    if summary is None or parts is None:
        return Unavailable.DAMAGED
    if isinstance(content := await _content(archive, row, parts), Unavailable):
        return content
    clip = Clip(summary.capture, content)
    return ClipLoaded(ask.token, archive.store.entry_id(row.number), clip, summary.copied_here)


def detail(archive: Archive, entry_id: str) -> EntryDetail:
    entries = archive.entries
    row = entries.find(entry_id)
    summary, parts = entries.summary(row), entries.parts(row)
    if summary is None or parts is None:
        return EntryDetail(entries.entry(row), {}, row.device, Unavailable.DAMAGED)
    problem = Unavailable(row.problem) if row.problem else None
    if not archive.contents.exist(blob_names(parts)):
        problem = Unavailable.LOST
    formats = {part.mime: part.size for part in parts}
    return EntryDetail(entries.entry(row), formats, summary.origin, problem)


async def thumbnail(archive: Archive, id: str, ask: ReadThumbnail) -> Thumbnail | Unavailable:
    async with archive.decoding:
        _check_awaited(archive, id)
        formats = detail(archive, ask.entry_id).formats
        mime = next((mime for mime in formats if mime.startswith("image/")), "")
        if isinstance(data := await _format(archive, ask.entry_id, mime), Unavailable):
            return data
        return await archive.tasks.work(lambda: previews.thumbnail(data, ask.side))


async def export(archive: Archive, id: str, ask: ExportEntry) -> Exported | Unavailable:
    found = detail(archive, ask.entry_id)
    if found.entry.kind is Kind.FILE:
        return Unavailable.NOT_APPLICABLE
    mime = ask.mime or previews.main_format(list(found.formats))
    if isinstance(data := await _format(archive, ask.entry_id, mime), Unavailable):
        return data
    _check_awaited(archive, id)
    files = archive.actor.capabilities.files
    await archive.tasks.work(lambda: write_file(files, ask.destination, [data]))
    return Exported(1)


async def read_changes(archive: Archive, ask: ReadChanges) -> None:
    store = archive.store
    head = store.change
    sql = "SELECT number, change, kind, size FROM entries WHERE change > ? ORDER BY change LIMIT ?"
    changes = store.db.rows(sql, ask.after, ask.limit)
    texts = (0 if kind == Kind.IMAGE else min(size, TEXT_BYTES_MAX) for *_, kind, size in changes)
    page = changes[: bisect(list(accumulate(texts)), _PAGE_BYTES_MAX)]
    reached = head if len(page) == len(changes) < ask.limit else page[-1][1]
    records = await _records(archive, store.rows_in_order([row[0] for row in page], parts=True))
    archive.actor.tell(ask.reply_to, ChangesRead(ask.token, records, reached, archive.store.change))


def read_file_entries(archive: Archive, ask: ReadFileEntries) -> None:
    rows = archive.store.rows(LIVE_FILES)
    rows += archive.store.rows(f"kind = 'file' AND number IN ({_BINNED})")
    found = tuple(
        FileEntry(summary.capture.digest, kept=bool(row.pinned or row.tagged))
        for row in sorted(rows, key=lambda row: row.position)
        if (summary := archive.entries.summary(row))
    )
    archive.actor.tell(ask.reply_to, FileEntriesRead(ask.token, found))


def _check_awaited(archive: Archive, operation_id: str) -> None:
    if not archive.actor.is_awaited(operation_id):
        raise EngineError(CANCELLED)


async def _format(archive: Archive, entry_id: str, mime: str) -> bytes | Unavailable:
    row = archive.entries.find(entry_id)
    if (parts := archive.entries.parts(row)) is None:
        return Unavailable.DAMAGED
    if not (wanted := [part for part in parts if part.mime == mime]):
        return Unavailable.NOT_APPLICABLE
    content = await _content(archive, row, wanted)
    return content if isinstance(content, Unavailable) else content.representations[0].data


async def _content(archive: Archive, row: Row, parts: Sequence[Part]) -> Snapshot | Unavailable:
    contents = archive.contents
    if not blob_names(parts):
        return contents.read(parts)
    content = await archive.tasks.work(lambda: contents.read(parts))
    store = archive.store
    if not (now := store.live(row.number)):
        return Unavailable.NOT_FOUND
    if isinstance(content, Unavailable) and now.parts == row.parts:
        # The mark lets a later copy of the same content repair the entry. The reader has its
        # answer even if a full disk refuses the mark.
        with suppress(EngineError), store.transaction():
            sql = "UPDATE entries SET problem = ? WHERE number = ?"
            store.db.execute(sql, content.value, row.number)
    return content


async def _records(archive: Archive, rows: list[Row]) -> tuple[Record, ...]:
    """With their text, which is empty where it cannot be read."""
    entries, contents = archive.entries, archive.contents
    parts: dict[int, Parts] = {
        row.number: entries.parts(row) or () for row in rows if row.binned_ms is None
    }

    def read() -> dict[int, Snapshot]:
        texts = {number: contents.read(each, text_only=True) for number, each in parts.items()}
        return {n: text if isinstance(text, Snapshot) else Snapshot() for n, text in texts.items()}

    if any(part.blob and is_text(part.mime) for each in parts.values() for part in each):
        texts = await archive.tasks.work(read)
        # The text of an entry that was deleted meanwhile must not reach a store that purged it.
        sql = "SELECT number FROM entries WHERE number IN ({}) AND +binned_ms IS NULL"
        gone = set(parts) - {number for (number,) in archive.store.among(sql, list(parts))}
        rows = [row for row in rows if row.number not in gone]
    else:
        texts = read()
    return tuple(entries.record(row, texts.get(row.number)) for row in rows)
