"""Entries as values: what joins a store's rows to their sealed content. It does no slow work."""

import unicodedata
from collections.abc import Iterable

from msgspec.structs import replace

from uniclip_actors.actors.history.content import Contents, Parts, Summary, blob_names
from uniclip_actors.actors.history.store import Row, Store
from uniclip_actors.crypto.sealing import derive
from uniclip_actors.matching import fold_tag
from uniclip_actors.messages.entries import TAGS_MAX, Entry
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.mail.history import Record
from uniclip_actors.messages.operations.history import INVALID_TAG, UNKNOWN_ENTRY
from uniclip_actors.messages.values import Capture, Kind, Snapshot

_KINDS = {kind.value: kind for kind in Kind}
_KEY_BYTES = 16


class Entries:
    def __init__(self, store: Store, contents: Contents, naming_key: bytes) -> None:
        self.store = store
        self.contents = contents
        self._naming_key = naming_key

    def digest_key(self, digest: bytes) -> bytes:
        """What stands for a digest on disk, where nobody may test a guess at a clip."""
        return derive(self._naming_key, "history digest", digest)[:_KEY_BYTES]

    def tag_key(self, tag: str) -> bytes:
        return derive(self._naming_key, "history tag", fold_tag(tag).encode())[:_KEY_BYTES]

    def find(self, entry_id: str) -> Row:
        if row := self.store.live(self.store.number(entry_id)):
            return row
        raise EngineError(UNKNOWN_ENTRY)

    def summary(self, row: Row) -> Summary | None:
        return self.contents.open(row.summary, Summary, "summary", self.store.entry_id(row.number))

    def parts(self, row: Row) -> Parts | None:
        return self.contents.open(row.parts, Parts, "parts", self.store.entry_id(row.number))

    def entry(self, row: Row, preview: str | None = None) -> Entry:
        if preview is None:
            preview = summary.preview if (summary := self.summary(row)) else "[damaged]"
        return Entry(
            self.store.entry_id(row.number),
            _KINDS[row.kind],
            preview,
            bool(row.pinned),
            self.tags(row.number) if row.tagged else (),
            row.device,
            row.at_ms,
            row.size,
        )

    def record(self, row: Row, text: Snapshot | None = None, preview: str | None = None) -> Record:
        binned = row.binned_ms is not None
        return Record(self.entry(row, preview), row.number, row.position, row.change, binned, text)

    def tags(self, number: int) -> tuple[str, ...]:
        rows = self.store.db.rows("SELECT name FROM tags WHERE number = ?", number)
        return tuple(sorted(self.tag_name(number, sealed) for (sealed,) in rows))

    def tag_name(self, number: int, sealed: bytes) -> str:
        return self.contents.open(sealed, str, "tag", self.store.entry_id(number)) or "[damaged]"

    # What follows writes, and so belongs in a transaction.

    def add(self, summary: Summary, parts: Parts, kind: Kind, size: int, at_ms: int) -> Row:
        number, capture = self.store.next_change(), summary.capture
        self.store.db.execute(
            "INSERT INTO entries (number, position, change, digest, kind, device, at_ms, size)"
            " VALUES (?1, ?1, ?1, ?2, ?3, ?4, ?5, ?6)",
            *(number, self.digest_key(capture.digest), kind.value, capture.origin, at_ms, size),
        )
        self.fill(number, summary, parts)
        self.note_capture(capture.id, number, at_ms)
        fields = (kind.value, capture.origin, at_ms, size)
        return Row(number, number, number, *fields, 0, 0, None, None, b"", None)

    def move_up(self, row: Row, capture: Capture, at_ms: int) -> Row:
        change = self.store.next_change()
        self.store.db.execute(
            "UPDATE entries SET position = ?1, change = ?1, device = ?2, at_ms = ?3, problem = NULL"
            " WHERE number = ?4",
            *(change, capture.origin, at_ms, row.number),
        )
        self.note_capture(capture.id, row.number, at_ms)
        return row._replace(position=change, change=change, device=capture.origin, at_ms=at_ms)

    def fill(self, number: int, summary: Summary, parts: Parts) -> None:
        entry_id = self.store.entry_id(number)
        self.store.db.execute(
            "INSERT OR REPLACE INTO contents VALUES (?, ?, ?)",
            number,
            self.contents.seal(summary, "summary", entry_id),
            self.contents.seal(parts, "parts", entry_id),
        )
        # The blobs of an earlier, broken filling stay listed, so that a purge removes them too.
        for name in blob_names(parts):
            self.store.db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", number, name)

    def note_capture(self, capture_id: str, number: int, at_ms: int) -> None:
        sql = "INSERT OR REPLACE INTO captures VALUES (?, ?, ?)"
        self.store.db.execute(sql, capture_id, number, at_ms)

    def mark(
        self, row: Row, pinned: bool, add: Iterable[str] = (), remove: Iterable[str] = ()
    ) -> Row:
        """Sets an entry's pin, and changes its tags."""
        db, number = self.store.db, row.number
        for tag in remove:
            db.execute("DELETE FROM tags WHERE number = ? AND key = ?", number, self.tag_key(tag))
        for typed in add:
            if not (tag := unicodedata.normalize("NFC", typed).strip()):
                raise EngineError(INVALID_TAG)
            name = self.contents.seal(tag, "tag", self.store.entry_id(number))
            db.execute("INSERT OR IGNORE INTO tags VALUES (?,?,?)", number, self.tag_key(tag), name)
        count = db.value("SELECT COUNT(*) FROM tags WHERE number = ?", number)
        if count > TAGS_MAX:
            raise EngineError(INVALID_TAG)
        # A binned entry's change number identifies its stay, so it must not move.
        change = self.store.next_change() if row.binned_ms is None else row.change
        row = row._replace(change=change, pinned=int(pinned), tagged=int(count > 0))
        db.execute(
            "UPDATE entries SET change = ?, pinned = ?, tagged = ? WHERE number = ?",
            *(row.change, row.pinned, row.tagged, number),
        )
        return row


def recaptured(earlier: Summary | None, latest: Summary) -> Summary:
    """The summary of an entry whose content was copied again."""
    if earlier is None:
        return latest
    copied_here = earlier.copied_here or latest.copied_here
    return replace(latest, origin=earlier.origin, copied_here=copied_here)
