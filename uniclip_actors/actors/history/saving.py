"""Saving a clip: its blobs first, and then one commit."""

from contextlib import suppress

from uniclip_actors.actors.history import memos
from uniclip_actors.actors.history.archive import Archive
from uniclip_actors.actors.history.content import Parts, Summary, blob_names, text_of
from uniclip_actors.actors.history.entries import recaptured
from uniclip_actors.actors.history.previews import describe
from uniclip_actors.actors.history.store import Row
from uniclip_actors.messages.errors import STORAGE_DAMAGED, EngineError, Failure
from uniclip_actors.messages.mail.history import (
    CaptureChecked,
    CheckCapture,
    ClipNotSaved,
    ClipSaved,
    EntriesChanged,
    SaveClip,
)
from uniclip_actors.messages.operations.history import ENTRY_DELETED
from uniclip_actors.messages.values import Clip
from uniclip_actors.runtime.tasks import outcome_of


async def save(archive: Archive, ask: SaveClip) -> None:
    async with archive.arrivals:
        outcome = await outcome_of(_save(archive, ask))
        if outcome == STORAGE_DAMAGED:
            archive.start_anew()
            outcome = await outcome_of(_save(archive, ask))
    answer = ClipNotSaved(ask.token, outcome) if isinstance(outcome, Failure) else outcome
    archive.actor.tell(ask.reply_to, answer)


def check(archive: Archive, ask: CheckCapture) -> None:
    store, refused = archive.store, False
    with suppress(EngineError):  # Sync must go on even if history is damaged.
        refused = (number := store.captured(ask.capture_id)) is not None and not store.live(number)
    archive.actor.tell(ask.reply_to, CaptureChecked(ask.token, refused))


async def _save(archive: Archive, ask: SaveClip) -> ClipSaved | Failure:
    token, clip = ask.token, ask.clip
    entries, contents, snapshot = archive.entries, archive.contents, clip.snapshot
    if answer := _answer_for_repeat(archive, token, clip):
        return answer
    digest = entries.digest_key(clip.capture.digest)
    twin = archive.store.live(digest)
    parts = intact_parts(archive, twin)
    if twin and parts and (earlier := entries.summary(twin)):
        return _commit(archive, ask, twin, parts, earlier.preview, twin.size)
    parts = contents.lay_out(snapshot)
    if not blob_names(parts):
        return _commit(archive, ask, twin, parts, *describe(snapshot))

    def prepare() -> tuple[str, int]:
        contents.write_blobs(snapshot, parts)
        return describe(snapshot)

    async def write() -> ClipSaved | Failure:
        preview, size = await archive.tasks.work(prepare)
        # Meanwhile the capture may have been retracted, or its twin deleted.
        return _answer_for_repeat(archive, token, clip) or _commit(
            archive, ask, archive.store.live(digest), parts, preview, size
        )

    outcome = await outcome_of(write())
    if isinstance(outcome, Failure):
        await archive.tasks.work(lambda: contents.remove(blob_names(parts)))
    elif twin and outcome.duplicate:
        await outcome_of(drop_old_blobs(archive, twin.number, parts))
    return outcome


async def drop_old_blobs(archive: Archive, number: int, parts: Parts) -> None:
    """Clears up after a repair."""
    store, contents = archive.store, archive.contents
    listed = {name for (name,) in store.db.rows("SELECT name FROM blobs WHERE number = ?", number)}
    if old := sorted(listed.difference(blob_names(parts))):
        await archive.tasks.work(lambda: contents.remove(old))
        with store.transaction():
            store.among("DELETE FROM blobs WHERE name IN ({}) AND number = ?", old, number)


def intact_parts(archive: Archive, row: Row | None) -> Parts | None:
    """Gives None for an entry that is missing or broken, and so needs its content written."""
    parts = archive.entries.parts(row) if row and not row.problem else None
    return parts if parts and archive.contents.exist(blob_names(parts)) else None


def _answer_for_repeat(archive: Archive, token: str, clip: Clip) -> ClipSaved | Failure | None:
    store = archive.store
    if (number := store.captured(clip.capture.id)) is None:
        return None
    if not (row := store.live(number)):
        return ENTRY_DELETED
    if (summary := archive.entries.summary(row)) and summary.capture.digest != clip.capture.digest:
        return ENTRY_DELETED  # A member used the id again, to have that entry taken for its clip.
    if not intact_parts(archive, row):
        return None
    return ClipSaved(token, store.entry_id(number), True, memos.mark(store))


def _commit(
    archive: Archive,
    ask: SaveClip,
    twin: Row | None,
    parts: Parts,
    preview: str,
    size: int,
) -> ClipSaved:
    entries, capture, snapshot = archive.entries, ask.clip.capture, ask.clip.snapshot
    copied_here = capture.origin == archive.profile.device_id
    summary = Summary(preview, capture, capture.origin, copied_here)
    now_ms = archive.actor.ports.clock.now_ms()
    with archive.store.transaction():
        if twin:
            row = entries.move_up(twin, capture, now_ms)
            entries.fill(twin.number, recaptured(entries.summary(twin), summary), parts)
        else:
            row = entries.add(summary, parts, snapshot.kind, size, now_ms)
        memos.keep(archive, row, ask)
    record = entries.record(row, None if twin else text_of(snapshot), preview)
    archive.actor.publish(EntriesChanged(row.change - 1, (record,)))
    return ClipSaved(ask.token, record.entry.id, twin is not None, memos.mark(archive.store))
