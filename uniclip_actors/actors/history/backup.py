"""Backups and whole exports, made on a worker from a frozen copy of the store, and restores."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple, TypeVar

import msgspec

from uniclip_actors.actors.history.archive import Archive
from uniclip_actors.actors.history.backup_file import BackupReader, sealed_backup
from uniclip_actors.actors.history.content import Contents, Parts, Summary, blob_names
from uniclip_actors.actors.history.entries import Entries
from uniclip_actors.actors.history.host_files import SourceFile, write_file
from uniclip_actors.actors.history.saving import drop_old_blobs, intact_parts
from uniclip_actors.actors.history.store import LIVE_FILES, Store, groups
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.entries import Entry
from uniclip_actors.messages.errors import CANCELLED, EngineError, Failure, ProtocolError
from uniclip_actors.messages.mail.backup import BackupWanted, SectionFound
from uniclip_actors.messages.operations import history as op
from uniclip_actors.messages.operations.space import check_new_passphrase
from uniclip_actors.messages.values import Kind, Snapshot
from uniclip_actors.runtime.tasks import Task, Turns, outcome_of

T = TypeVar("T")

_SECTION = "history"
_FROZEN = "history.frozen"
_PAGE = 200
_BATCH_BYTES = 4 << 20
_OFFER_S = 60.0


class _Saved(Message, frozen=True, tag=False, array_like=True):
    """An entry, as a backup holds it."""

    entry: Entry
    summary: Summary
    snapshot: Snapshot


class _Staged(NamedTuple):
    """An entry whose blobs are written, and whose row is not."""

    entry: Entry
    summary: Summary
    parts: Parts


class Backups:
    def __init__(self, archive: Archive, contributors: Sequence[str]) -> None:
        self._archive = archive
        self._actor = archive.actor
        self._tasks = archive.tasks
        self._contributors = contributors
        self._turns = Turns(archive.actor, archive.tasks)
        self._running = ""
        self._frozen = archive.path.with_name(_FROZEN)
        self._discard_frozen()

    def serve(self, id: str, ask: op.CreateBackup | op.ExportHistory | op.RestoreBackup) -> None:
        async def perform() -> object:
            async with self._turns:
                self._running = id
                outcome = await outcome_of(self._perform(ask))
                self._discard_frozen()
            return outcome

        self._tasks.serve(id, perform())

    def _go_on(self) -> None:
        if self._actor.ending or not self._actor.is_awaited(self._running):
            raise EngineError(CANCELLED)

    def _perform(self, ask: op.CreateBackup | op.ExportHistory | op.RestoreBackup) -> Task[object]:
        if isinstance(ask, op.CreateBackup):
            return self._create(ask)
        return self._export(ask) if isinstance(ask, op.ExportHistory) else self._restore(ask)

    async def _create(self, ask: op.CreateBackup) -> op.Exported:
        check_new_passphrase(ask.passphrase)
        ports, files = self._actor.ports, self._actor.capabilities.files
        await self._freeze()
        digests = await self._with_frozen(_file_digests)
        self._actor.publish(BackupWanted(token := self._tasks.new_token(), digests))
        offers = await self._tasks.answers(token, self._contributors, _OFFER_S)

        def write(saved: Iterable[_Saved]) -> None:
            sections = [(_SECTION, map(encode, saved)), *((o.owner, o.records) for o in offers)]
            chunks = sealed_backup(ports, ask.passphrase, sections)
            write_file(files, ask.destination, self._while_wanted(chunks))
            BackupReader(ports, SourceFile(files, ask.destination), ask.passphrase, self._go_on)

        return await self._write_out(write)

    def _while_wanted(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self._go_on()
            yield item

    async def _export(self, ask: op.ExportHistory) -> op.Exported:
        files = self._actor.capabilities.files
        await self._freeze()
        return await self._write_out(
            lambda saved: write_file(files, ask.destination, map(_json_line, saved))
        )

    async def _freeze(self) -> None:
        """Copies the database. New commits stay in the log meanwhile, so saves need not wait."""
        archive = self._archive
        async with archive.checkpoints:
            db = archive.store.db
            db.checkpoint()
            db.execute("PRAGMA wal_autocheckpoint = 0")
            outcome = await outcome_of(
                self._tasks.work(lambda: shutil.copyfile(archive.path, self._frozen))
            )
            archive.store.db.execute("PRAGMA wal_autocheckpoint = 1000")
        if isinstance(outcome, Failure):
            raise EngineError(outcome)

    def _discard_frozen(self) -> None:
        for path in (self._frozen, self._frozen.with_name(f"{_FROZEN}-wal")):
            path.unlink(missing_ok=True)

    async def _with_frozen(self, use: Callable[[Entries], T]) -> T:
        profile, contents = self._archive.profile, self._archive.contents

        def job() -> T:
            with closing(Store(self._actor.ports, self._frozen, profile.database_key)) as store:
                return use(Entries(store, contents, profile.naming_key))

        return await self._tasks.work(job)

    async def _write_out(self, write: Callable[[Iterable[_Saved]], None]) -> op.Exported:
        counts = {True: 0, False: 0}

        def readable(entries: Entries) -> Iterator[_Saved]:
            for saved in self._while_wanted(_oldest_first(entries)):
                counts[saved is not None] += 1
                if saved:
                    yield saved

        await self._with_frozen(lambda entries: write(readable(entries)))
        return op.Exported(counts[True], counts[False])

    async def _restore(self, ask: op.RestoreBackup) -> op.BackupRestored:
        archive, ports, files = self._archive, self._actor.ports, self._actor.capabilities.files
        reader = await self._tasks.work(
            lambda: BackupReader(ports, SourceFile(files, ask.source), ask.passphrase, self._go_on)
        )
        records, added, total = reader.records(_SECTION), 0, 0
        while True:
            async with archive.arrivals:
                batch = await self._tasks.work(lambda: _stage(archive.contents, records))
                if not batch:
                    break
                added += await _merge(archive, batch)
                total += len(batch)
        for owner in self._contributors:
            if owner in reader.sections:
                token = self._tasks.new_token()
                self._actor.publish(SectionFound(token, owner, reader.records(owner)))
                (restored,) = await self._tasks.answers(token, [owner], ask.deadline_s)
                if restored.failure:
                    raise EngineError(restored.failure)
        return op.BackupRestored(added, total - added)


def _file_digests(entries: Entries) -> tuple[bytes, ...]:
    rows = entries.store.rows(LIVE_FILES)
    return tuple(dict.fromkeys(each.capture.digest for each in map(entries.summary, rows) if each))


def _oldest_first(entries: Entries) -> Iterator[_Saved | None]:
    """Gives None for an entry that cannot be read."""
    live = "SELECT number FROM entries WHERE binned_ms IS NULL ORDER BY position"
    for group in groups([number for (number,) in entries.store.db.rows(live)]):
        rows = entries.store.rows_in_order(group, parts=True)
        yield from [None] * (len(group) - len(rows))
        for row in rows:
            summary, parts = entries.summary(row), entries.parts(row)
            content = entries.contents.read(parts) if parts else None
            if summary and isinstance(content, Snapshot):
                yield _Saved(entries.entry(row, summary.preview), summary, content)
            else:
                yield None


def _json_line(saved: _Saved) -> bytes:
    formats = []
    for each in saved.snapshot.representations:
        try:
            text = each.data.decode() if each.mime.startswith("text/") else None
        except UnicodeDecodeError:
            text = None
        formats.append({"mime": each.mime} | ({"text": text} if text else {"base64": each.data}))
    if saved.entry.kind is Kind.FILE:
        formats = []
    return msgspec.json.encode({**msgspec.structs.asdict(saved.entry), "formats": formats}) + b"\n"


def _stage(contents: Contents, records: Iterator[bytes]) -> list[_Staged]:
    batch, size = [], 0
    for record in records:
        try:
            saved = decode(record, _Saved)
        except ProtocolError as error:
            raise EngineError(op.BACKUP_DAMAGED) from error
        parts = contents.lay_out(saved.snapshot)
        contents.write_blobs(saved.snapshot, parts)
        batch.append(_Staged(saved.entry, saved.summary, parts))
        if (size := size + len(record)) > _BATCH_BYTES or len(batch) == _PAGE:
            break
    return batch


async def _merge(archive: Archive, batch: list[_Staged]) -> int:
    """Commits a batch, and gives how many of its entries were new."""
    entries, store = archive.entries, archive.store
    added, changed, unused, repaired = 0, [], [], []
    with store.transaction():
        for entry, summary, parts in batch:
            if not (row := store.live(entries.digest_key(summary.capture.digest))):
                row = entries.add(summary, parts, entry.kind, entry.size, entry.at_ms)
                changed.append(row.number)
                added += 1
            elif intact_parts(archive, row):
                unused += blob_names(parts)
            else:
                entries.move_up(row, summary.capture, entry.at_ms)
                entries.fill(row.number, summary, parts)
                repaired.append((row.number, parts))
                changed.append(row.number)
            if entry.pinned or entry.tags:
                entries.mark(row, entry.pinned or bool(row.pinned), entry.tags)
                changed.append(row.number)
    archive.announce(list(dict.fromkeys(changed)))
    await archive.tasks.work(lambda: archive.contents.remove(unused))
    for number, parts in repaired:
        await drop_old_blobs(archive, number, parts)
    return added
