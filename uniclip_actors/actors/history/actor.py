"""The history actor."""

from pathlib import Path
from typing import assert_never

from uniclip_actors.actors.history import marking, memos, queries, reading, saving, targets
from uniclip_actors.actors.history.archive import BLOBS, DATABASE, Archive
from uniclip_actors.actors.history.backup import Backups
from uniclip_actors.actors.history.upkeep import RoundDue, SweepDue, Upkeep
from uniclip_actors.messages.errors import STORAGE_DAMAGED, EngineError
from uniclip_actors.messages.mail.backup import BackupWanted, SectionOffered, SectionRestored
from uniclip_actors.messages.mail.bin import PurgeStep
from uniclip_actors.messages.mail.clipboard import EntriesInUse
from uniclip_actors.messages.mail.engine import Request, Restarted
from uniclip_actors.messages.mail.history import (
    HISTORY,
    ChangesRead,
    CheckCapture,
    HistoryMail,
    LoadClip,
    ReadChanges,
    ReadFileEntries,
    ReadMemos,
    SaveClip,
)
from uniclip_actors.messages.mail.space import CurrentSettings, Profile, Space
from uniclip_actors.messages.mail.targets import (
    BarCaptures,
    FindCaptures,
    FindShared,
    FindTargets,
    MoveTargets,
)
from uniclip_actors.messages.operations import history as op
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.cell import Cell
from uniclip_actors.runtime.tasks import Wake

Mail = (
    Request[op.HistoryOperation]
    | HistoryMail
    | PurgeStep
    | CurrentSettings
    | Restarted
    | RoundDue
    | SweepDue
    | Wake
)


class History(Actor[Mail]):
    address = HISTORY

    def __init__(self, cell: Cell, profile: Profile, space: Space) -> None:
        super().__init__(cell)
        self._archive = self.own(Archive(self, profile, space))
        self._tasks = self._archive.tasks
        self._upkeep = Upkeep(self._archive, lambda: self._bus.facts(EntriesInUse))
        self._backups = Backups(self._archive, self._bus.readers(BackupWanted))
        self._saves = 0

    def receive(self, message: Mail) -> None:
        try:
            self._handle(message)
        except EngineError as error:
            if error.failure != STORAGE_DAMAGED:
                raise
            # A restart would only meet the same page again, and keep new copies waiting.
            self._archive.store.db.is_damaged = True
            if isinstance(message, Request):
                self.finish(message.id, error.failure)
            elif isinstance(message, ReadChanges):
                head = self._archive.store.change
                self.tell(message.reply_to, ChangesRead(message.token, (), head, head))
        self._archive.report_damage()

    def _handle(self, message: Mail) -> None:
        archive, tasks = self._archive, self._tasks
        match message:
            case SaveClip():
                tasks.start(self._save(message))
            case Wake():
                tasks.wake(message)
            case Request(id, operation):
                self._perform(id, operation)
            case LoadClip():
                tasks.start(reading.load(archive, message))
            case CheckCapture():
                saving.check(archive, message)
            case ReadMemos():
                tasks.start(memos.read(archive, message))
            case ReadChanges():
                tasks.start(reading.read_changes(archive, message))
            case ReadFileEntries():
                reading.read_file_entries(archive, message)
            case FindTargets() | MoveTargets() | FindShared() | FindCaptures() | BarCaptures():
                tasks.start(targets.answer(archive, message))
            case PurgeStep():
                tasks.start(targets.take_step(archive, message))
            case SectionOffered(token) | SectionRestored(token):
                tasks.answered(token, message)
            case CurrentSettings(settings):
                self._upkeep.take_settings(settings.history)
            case RoundDue():
                tasks.start(self._upkeep.run_scheduled_round())
            case SweepDue():
                self._upkeep.sweep_if_due()
            case Restarted(actor):
                tasks.restarted(actor)
            case _:
                assert_never(message)

    def summary(self) -> str:
        return f"change {self._archive.store.change}"

    def is_saving(self) -> bool:
        return self._saves > 0

    async def _save(self, ask: SaveClip) -> None:
        self._saves += 1
        try:
            await saving.save(self._archive, ask)
        finally:
            self._saves -= 1
        self._upkeep.note_arrival(ask.clip.snapshot.size)

    def _perform(self, id: str, operation: op.HistoryOperation) -> None:
        archive, tasks = self._archive, self._tasks
        match operation:
            case op.ListHistory(limit, cursor, wanted):
                self._upkeep.sweep_if_due()
                self.finish(id, queries.list_history(archive.entries, wanted, cursor, limit))
            case op.ListBin(limit, cursor):
                self.finish(id, queries.list_bin(archive.entries, cursor, limit))
            case op.QueryEntry(entry_id):
                self.finish(id, reading.detail(archive, entry_id))
            case op.ReadThumbnail():
                tasks.serve(id, reading.thumbnail(archive, id, operation))
            case op.ExportEntry():
                tasks.serve(id, reading.export(archive, id, operation))
            case op.PinEntry() | op.TagEntry():
                self.finish(id, marking.mark(archive, operation))
            case op.RenameTag():
                self.finish(id, marking.rename_tag(archive, operation))
            case op.ListTags():
                self.finish(id, queries.tag_counts(archive.entries))
            case op.QueryHistoryStatistics(utc_offset_s):
                tasks.serve(id, self._statistics(utc_offset_s))
            case op.PreviewRetention(changes):
                self.finish(id, self._upkeep.preview(changes))
            case op.ConfirmRetention(entries):
                self.finish(id, self._upkeep.confirm(entries))
            case op.RunUpkeep():
                tasks.serve(id, self._upkeep.run_round())
            case op.CreateBackup() | op.RestoreBackup() | op.ExportHistory():
                self._backups.serve(id, operation)
            case _:
                assert_never(operation)

    async def _statistics(self, utc_offset_s: int) -> op.HistoryStatistics:
        data, cache = self._archive.profile.data_folder, self._archive.profile.cache_folder

        def measure() -> dict[str, int]:
            history = _bytes_in(data, f"{DATABASE}*") + _bytes_in(data, f"{BLOBS}/*")
            cached = _bytes_in(cache, "**/*")
            return {"history": history, "cache": cached, "total": cached + _bytes_in(data, "**/*")}

        disk = await self._tasks.work(measure)
        return queries.statistics(self._archive.store, utc_offset_s, disk)


def _bytes_in(folder: Path, pattern: str) -> int:
    total = 0
    for path in folder.glob(pattern):
        try:
            total += 0 if path.is_dir() else path.lstat().st_size
        except FileNotFoundError:
            continue
    return total
