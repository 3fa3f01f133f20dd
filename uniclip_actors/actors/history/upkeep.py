"""Maintenance: reconciling rows with files, and applying retention once it is confirmed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec.structs import asdict

from uniclip_actors.actors.history import retention
from uniclip_actors.actors.history.archive import Archive
from uniclip_actors.actors.history.store import EXPIRED
from uniclip_actors.actors.history.targets import move
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import STORAGE_UNAVAILABLE, EngineError
from uniclip_actors.messages.mail.bin import BIN, PurgeDue
from uniclip_actors.messages.mail.clipboard import EntriesInUse
from uniclip_actors.messages.operations.history import MORE_WOULD_EXPIRE, UpkeepReport
from uniclip_actors.messages.operations.space import INVALID_SETTING
from uniclip_actors.messages.settings import HistorySettings
from uniclip_actors.runtime.failures import expected_failure

_FIRST_ROUND_S = 10.0
"""A round reads every row, so it stays out of the way of starting."""
_ROUND_S = 3600.0
_SWEEP_S = 1.0
_TOMBSTONE_DAYS = 90

_UNCONFIRMED = (
    "The retention settings would expire entries, so they wait to be confirmed"
    " (uniclip history retention)."
)


class RoundDue(Message, frozen=True):
    pass


class SweepDue(Message, frozen=True):
    pass


class Upkeep:
    def __init__(self, archive: Archive, in_use: Callable[[], list[EntriesInUse]]) -> None:
        self._archive = archive
        self._in_use = in_use
        self._wanted: HistorySettings | None = None
        self._sweep_is_due = False
        self._unswept_bytes = 0
        self._is_reconciled = True
        archive.actor.after(_FIRST_ROUND_S, RoundDue())

    @property
    def _confirmed(self) -> HistorySettings:
        saved = self._archive.store.note("retention")
        return decode(saved, HistorySettings) if saved else HistorySettings()

    @property
    def _rules(self) -> HistorySettings:
        """A looser limit holds at once, and a stricter one only when it has been confirmed."""
        return retention.looser(self._confirmed, self._wanted or self._confirmed)

    def take_settings(self, wanted: HistorySettings) -> None:
        if wanted != self._wanted:
            self._wanted = wanted
            with self._reporting_trouble():
                self._review()

    def preview(self, changes: dict[str, Any]) -> int:
        fields = asdict(self._wanted or self._confirmed)
        for key, value in changes.items():
            if key.startswith("history."):
                fields[key.removeprefix("history.")] = value
        try:
            return self._newly_expiring(msgspec.convert(fields, HistorySettings, strict=False))
        except msgspec.ValidationError as error:
            raise EngineError(INVALID_SETTING) from error

    def confirm(self, entries_max: int) -> int:
        if (count := self.preview({})) > entries_max:
            raise EngineError(MORE_WOULD_EXPIRE)
        self._put_in_force(self._wanted or self._confirmed)
        self._archive.concern("retention", None)
        self._sweep()
        return count

    def note_arrival(self, size: int) -> None:
        """Schedules a sweep, if what has arrived since the last may have broken a limit."""
        if rules := self._wanted:
            self._unswept_bytes += size
            if rules.max_entries or 0 < rules.max_size_mib << 20 < 100 * self._unswept_bytes:
                self._schedule_sweep()

    def _schedule_sweep(self) -> None:
        if not self._sweep_is_due:
            self._sweep_is_due = True
            self._archive.actor.after(_SWEEP_S, SweepDue())

    def sweep_if_due(self) -> None:
        if self._sweep_is_due:
            self._sweep_is_due = False
            with self._reporting_trouble():
                self._sweep()

    async def run_scheduled_round(self) -> None:
        self._archive.actor.after(_ROUND_S, RoundDue())
        with self._reporting_trouble():
            await self.run_round()

    async def run_round(self) -> UpkeepReport:
        archive = self._archive
        self._is_reconciled = False
        lost, strays = await self._reconcile()
        self._is_reconciled = True
        self._review()
        expired = self._sweep()
        cutoff_ms = archive.actor.ports.clock.now_ms() - _TOMBSTONE_DAYS * retention.DAY_MS
        stale = "FROM captures WHERE at_ms < ? AND number NOT IN (SELECT number FROM entries)"
        if archive.store.db.value(f"SELECT 1 {stale} LIMIT 1", cutoff_ms):
            with archive.store.transaction():
                archive.store.db.execute(f"DELETE {stale}", cutoff_ms)
        archive.concern("upkeep", None)
        return UpkeepReport(expired, lost, strays)

    @contextmanager
    def _reporting_trouble(self) -> Iterator[None]:
        """Disk trouble ends this attempt only. Status tells of it until a round succeeds."""
        try:
            yield
        except (EngineError, OSError) as error:
            failure = expected_failure(error) or STORAGE_UNAVAILABLE
            self._archive.concern("upkeep", f"History's upkeep failed. {failure.advice}")

    async def _reconcile(self) -> tuple[int, int]:
        """Removes files that a crash left without a row, and counts entries that lack a file."""
        archive = self._archive
        async with archive.checkpoints, archive.arrivals:
            contents, db = archive.contents, archive.store.db
            files = await archive.tasks.work(contents.names)
            listed = db.rows("SELECT name, number FROM blobs")
            strays = sorted(files - {name for name, _ in listed})
            await archive.tasks.work(lambda: contents.remove(strays))
        return len({number for name, number in listed if name not in files}), len(strays)

    def _review(self) -> None:
        """Puts the settings in force if that expires nothing. Otherwise they must be confirmed."""
        if (wanted := self._wanted) is None:
            return
        waits = wanted != self._rules and self._newly_expiring(wanted) > 0
        self._archive.concern("retention", _UNCONFIRMED if waits else None)
        self._put_in_force(self._rules if waits else wanted)

    def _put_in_force(self, rules: HistorySettings) -> None:
        if rules != self._confirmed:
            with self._archive.store.transaction():
                self._archive.store.set_note("retention", encode(asdict(rules)))

    def _newly_expiring(self, rules: HistorySettings) -> int:
        in_force = self._rules
        return 0 if rules == in_force else len(self._doomed(rules) - self._doomed(in_force))

    def _doomed(self, rules: HistorySettings) -> set[int]:
        store, now_ms = self._archive.store, self._archive.actor.ports.clock.now_ms()
        in_use = {
            store.number(entry_id)
            for each in self._in_use()
            for entry_id in (each.active or "", *each.owed)
        }
        expiring = retention.expiring(store, rules, now_ms) - in_use
        return expiring | retention.overdue(store, rules, now_ms)

    def _sweep(self) -> int:
        archive = self._archive
        if not (self._wanted and self._in_use() and self._is_reconciled):
            return 0  # What must be kept is not known.
        self._unswept_bytes = 0
        if doomed := sorted(self._doomed(self._rules)):
            move(archive, doomed, EXPIRED)
        if archive.store.db.value("SELECT 1 FROM entries WHERE binned_ms = ? LIMIT 1", EXPIRED):
            archive.actor.tell(BIN, PurgeDue())
        return len(doomed)
