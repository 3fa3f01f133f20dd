"""History's side of deleting: it answers the bin's questions, and takes part in each purge."""

from collections.abc import Sequence
from typing import assert_never

from uniclip_actors.actors.history.archive import Archive
from uniclip_actors.actors.history.store import EXPIRED, groups
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.mail.bin import BIN, Holdings, PurgeStep, Step
from uniclip_actors.messages.mail.clipboard import CLIPBOARD, ForgetEntries
from uniclip_actors.messages.mail.targets import (
    BarCaptures,
    BinQuestion,
    FindCaptures,
    FindShared,
    FindTargets,
    HistoryAnswered,
    MoveTargets,
    Scope,
    Targets,
)
from uniclip_actors.messages.operations.bin import BinTarget
from uniclip_actors.messages.values import Kind
from uniclip_actors.runtime.tasks import outcome_of
from uniclip_actors.storage.durable import flush_folder

_SCOPES = {
    Scope.BINNED: f"binned_ms > {EXPIRED}",
    Scope.DUE: f"binned_ms = {EXPIRED}",
    Scope.UNKEPT: f"binned_ms > {EXPIRED} OR binned_ms IS NULL AND NOT pinned AND NOT tagged",
    Scope.ALL: f"binned_ms > {EXPIRED} OR binned_ms IS NULL",
}
_TARGET = "SELECT number, CASE WHEN binned_ms IS NULL THEN 0 ELSE change END, kind FROM entries"


async def answer(archive: Archive, question: BinQuestion) -> None:
    value = await outcome_of(_answer(archive, question))
    archive.actor.tell(BIN, HistoryAnswered(question.token, value))


async def _answer(archive: Archive, question: BinQuestion) -> object:
    store = archive.store
    match question:
        case FindTargets(_, which):
            return _find(archive, which)
        case MoveTargets(_, expected, to_bin):
            return _move_if_unchanged(archive, expected, to_bin)
        case FindShared(_, targets):
            return _shared(archive, list(targets.files.values()), targets.numbers)
        case FindCaptures(_, numbers):
            wanted, rows = set(numbers), store.db.rows("SELECT id, number FROM captures")
            return tuple(capture_id for capture_id, number in rows if number in wanted)
        case BarCaptures(_, capture_ids):
            return _bar(archive, capture_ids)
        case _:
            assert_never(question)


def move(archive: Archive, numbers: Sequence[int], binned_ms: int | None) -> None:
    """Puts entries in the bin, or with None takes them out, in one commit."""
    store = archive.store
    with store.transaction():
        # Without OR FAIL, SQLite 3.15 copies each row's pages, to be able to undo that row alone.
        store.db.execute_many(
            "UPDATE OR FAIL entries SET binned_ms = ?, change = ? WHERE number = ?",
            [(binned_ms, store.next_change(), number) for number in numbers],
        )
    archive.announce(numbers)
    if binned_ms is not None:
        archive.actor.tell(CLIPBOARD, ForgetEntries(tuple(map(store.entry_id, numbers))))


def _find(archive: Archive, which: tuple[str, ...] | Scope) -> Targets:
    store = archive.store
    if isinstance(which, Scope):
        rows = sorted(store.db.rows(f"{_TARGET} WHERE {_SCOPES[which]}"))
    else:
        numbers = sorted(set(map(store.number, which)))
        rows = sorted(store.among(f"{_TARGET} WHERE number IN ({{}})", numbers))
    files = {
        store.entry_id(row.number): summary.capture.digest
        for row in store.rows_in_order([number for number, _, kind in rows if kind == Kind.FILE])
        if (summary := archive.entries.summary(row))
    }
    found = tuple(number for number, _, _ in rows)
    entries = tuple(BinTarget(store.entry_id(number), stay) for number, stay, _ in rows)
    return Targets(entries, found, files, _shared(archive, list(files.values()), found))


def _move_if_unchanged(
    archive: Archive, expected: tuple[BinTarget, ...], to_bin: bool
) -> Targets | None:
    found = _find(archive, tuple(each.entry_id for each in expected))
    if found.entries != expected:
        return None
    pairs = zip(found.numbers, found.entries, strict=True)
    if moving := [number for number, each in pairs if to_bin == (each.stay == 0)]:
        move(
            archive,
            moving,
            max(EXPIRED + 1, archive.actor.ports.clock.now_ms()) if to_bin else None,
        )
    return _find(archive, found.entry_ids)


def _shared(archive: Archive, digests: list[bytes], numbers: Sequence[int]) -> tuple[bytes, ...]:
    by_key, targets = {archive.entries.digest_key(each): each for each in digests}, set(numbers)
    rows = archive.store.among("SELECT digest, number FROM entries WHERE digest IN ({})", [*by_key])
    return tuple(sorted({by_key[key] for key, number in rows if number not in targets}))


def _bar(archive: Archive, capture_ids: tuple[str, ...]) -> dict[str, str]:
    store, now_ms = archive.store, archive.actor.ports.clock.now_ms()
    with store.transaction():
        sql = "INSERT OR IGNORE INTO captures VALUES (?, 0, ?)"
        store.db.execute_many(sql, [(each, now_ms) for each in capture_ids])
    found = store.among("SELECT number FROM captures WHERE id IN ({})", capture_ids)
    return {
        store.entry_id(row.number): summary.origin
        if (summary := archive.entries.summary(row))
        else ""
        for row in store.rows_in_order(sorted({number for (number,) in found}))
    }


async def take_step(archive: Archive, step: PurgeStep) -> None:
    """History needs no fence of its own: nothing but the bin can touch a binned entry."""
    outcome = await outcome_of(_take_step(archive, step))
    name = archive.actor.address.name
    if isinstance(outcome, Failure):
        archive.actor.tell(BIN, Holdings(step.token, name, failure=outcome))
    else:
        archive.actor.tell(BIN, Holdings(step.token, name, outcome))


async def _take_step(archive: Archive, step: PurgeStep) -> tuple[str, ...]:
    # By id, not by the step's numbers: they may be those of a store that was since set aside.
    numbers = list(map(archive.store.number, step.entry_ids))
    if step.step is Step.ERASE:
        async with archive.checkpoints:
            for group in groups(numbers):
                await _erase(archive, group)
            archive.store.db.scrub()
    store = archive.store
    rows = store.among("SELECT number FROM entries WHERE number IN ({})", numbers)
    blobs = store.among("SELECT name FROM blobs WHERE number IN ({})", numbers)
    return (
        *(f"entry {store.entry_id(number)}" for (number,) in rows),
        *(f"blob {name}" for (name,) in blobs),
    )


async def _erase(archive: Archive, numbers: Sequence[int]) -> None:
    """Files go before rows, so that a crash between them leaves the list of what is left."""
    store, contents = archive.store, archive.contents
    sql = "SELECT number FROM entries NOT INDEXED WHERE number IN ({}) AND binned_ms IS NOT NULL"
    binned = [number for (number,) in store.among(sql, numbers)]
    blobs = store.among("SELECT name FROM blobs WHERE number IN ({})", binned)

    def remove_files() -> None:
        contents.remove(name for (name,) in blobs)
        flush_folder(archive.actor.ports.disk, contents.folder)

    await (archive.tasks.work(remove_files) if blobs else archive.tasks.pause())
    if binned and store is archive.store:
        with store.transaction():
            store.set_note("change", store.change)  # The highest may be among these.
            for table in ("entries", "contents", "blobs", "tags", "memos"):
                store.among(f"DELETE FROM {table} WHERE number IN ({{}})", binned)
