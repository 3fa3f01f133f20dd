"""The bin actor."""

from collections.abc import Callable
from functools import partial
from typing import assert_never

from uniclip_actors.actors.bin.actions import Actions
from uniclip_actors.actors.bin.journal import Journal
from uniclip_actors.actors.bin.owners import Owners
from uniclip_actors.actors.bin.retractions import RepeatDue, Retractions
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import DISK_FULL, STORAGE_UNAVAILABLE, EngineError
from uniclip_actors.messages.mail.bin import BIN, BinMail, Holdings, PurgeDue, PurgeStep
from uniclip_actors.messages.mail.engine import Abandoned, Concerns, Request, Restarted
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.network import FromPeer, Presence
from uniclip_actors.messages.mail.space import CurrentSettings, Profile, Space
from uniclip_actors.messages.mail.targets import HistoryAnswered, Scope
from uniclip_actors.messages.operations import bin as op
from uniclip_actors.messages.wire.bin import BinWire, Retract, Retracted
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.cell import Cell
from uniclip_actors.runtime.tasks import Task, Tasks, Turns, Wake, outcome_of

_RETRY_S_MIN = 1.0
_RETRY_S_MAX = 300.0
_EXPIRY_GAP_S = 120.0
"""A purge scrubs every store, so under a tight limit many copies' expiries share one."""

_UNFINISHED = "A purge is unfinished, and is being tried again (uniclip bin reconcile)."


class _RetryDue(Message, frozen=True):
    pass


Mail = (
    Request[op.BinOperation]
    | FromPeer[BinWire]
    | BinMail
    | Roster
    | Presence
    | CurrentSettings
    | Abandoned
    | Restarted
    | RepeatDue
    | _RetryDue
    | Wake
)


class Bin(Actor[Mail]):
    address = BIN

    def __init__(self, cell: Cell, profile: Profile, space: Space) -> None:
        super().__init__(cell)
        self._journal = Journal(self, profile, space)
        self._tasks = self.own(Tasks(self))
        self._turns = Turns(self, self._tasks)
        self._owners = Owners(self, self._tasks, self._bus.readers(PurgeStep), profile.data_folder)
        self._actions = Actions(self, self._journal, self._owners, profile.naming_key)
        self._retractions = Retractions(self, self._journal.db)
        self._queued: set[str] = set()
        self._retry_s = _RETRY_S_MIN
        self._cancel_retry: Callable[[], None] = lambda: None
        self._expiry_is_due = False
        self._next_expiry_s = 0.0
        self._queue("recovery", self._actions.recover)

    def receive(self, message: Mail) -> None:
        try:
            self._handle(message)
        except EngineError as error:
            # What a full disk refused here is a retraction's bookkeeping, which a repeat redoes.
            if error.failure != DISK_FULL or isinstance(message, Request):
                raise

    def summary(self) -> str:
        return f"{len(self._queued)} waiting, {len(self._journal.jobs)} unfinished"

    def _handle(self, message: Mail) -> None:
        match message:
            case Request(id, operation):
                self._queue(id, partial(self._perform, operation), partial(self.finish, id))
            case Holdings(token) | HistoryAnswered(token):
                self._tasks.answered(token, message)
            case Wake():
                self._tasks.wake(message)
            case PurgeDue():
                self._expiry_is_due = True
                self._queue("expiry", self._purge_expired)
            case _RetryDue():
                self._queue("recovery", self._retry)
            case FromPeer(device, inner):
                self._hear(device, inner)
            case RepeatDue():
                self._retractions.send(repeating=True)
            case Roster():
                self._retractions.follow_roster(message)
            case Presence():
                self._retractions.follow_presence(message)
            case CurrentSettings(settings):
                self._retractions.follow_switch(settings.sync.enabled)
            case Abandoned():
                self._queued.discard(message.operation_id)
            case Restarted(actor):
                self._owners.restarted(actor)
                if self._journal.jobs:
                    self._queue("recovery", self._retry)
            case _:
                assert_never(message)

    def _queue(
        self,
        name: str,
        action: Callable[[], Task[object]],
        then: Callable[[object], None] = lambda _: None,
    ) -> None:
        """Runs the action in its turn, unless one of that name is waiting or it is withdrawn."""

        async def run() -> None:
            async with self._turns:
                if name not in self._queued:
                    return
                self._queued.remove(name)
                then(outcome := await outcome_of(action()))
                if outcome == STORAGE_UNAVAILABLE:
                    # Nobody knows what reached the disk. A restart reopens it and reconciles.
                    raise EngineError(STORAGE_UNAVAILABLE)
                self._look_ahead()

        if name not in self._queued:
            self._queued.add(name)
            self._tasks.start(run())

    def _look_ahead(self) -> None:
        self.publish(Concerns((_UNFINISHED,) if self._journal.guarded() else ()))
        self._cancel_retry()
        if self._journal.jobs:
            self._cancel_retry = self.after(self._retry_s, _RetryDue())
            self._retry_s = min(2 * self._retry_s, _RETRY_S_MAX)
            return
        self._retry_s = _RETRY_S_MIN
        if self._expiry_is_due:
            wait_s = self._next_expiry_s - self.ports.clock.monotonic_s()
            self._cancel_retry = self.after(max(wait_s, _RETRY_S_MIN), _RetryDue())

    async def _perform(self, operation: op.BinOperation) -> object:
        actions = self._actions
        match operation:
            case op.DeleteEntries(entry_ids, forever, everywhere):
                members = self._retractions.members if everywhere else ()
                receipt = await actions.delete(entry_ids, forever=forever, retract_from=members)
                self._retractions.send()
                return receipt
            case op.ClearHistory(everything):
                return await actions.clear(everything=everything)
            case op.PrepareRestore(entry_ids):
                return await actions.prepare(op.BinAction.RESTORE, entry_ids)
            case op.PreparePurge(entry_ids):
                return await actions.prepare(op.BinAction.PURGE, entry_ids or Scope.BINNED)
            case op.ExecutePlan(plan):
                return await actions.execute(plan)
            case op.ReconcileBin(accept_changes):
                return await actions.recover(accept_changes=accept_changes)
            case op.ListBinReceipts(limit, operation_id):
                return self._journal.receipts(limit, operation_id)
            case _:
                assert_never(operation)

    async def _retry(self) -> None:
        await self._actions.recover()
        await self._purge_expired()

    async def _purge_expired(self) -> None:
        now_s = self.ports.clock.monotonic_s()
        if self._expiry_is_due and now_s >= self._next_expiry_s:
            self._expiry_is_due, self._next_expiry_s = False, now_s + _EXPIRY_GAP_S
            complete = await outcome_of(self._actions.delete_what_may_go(Scope.DUE, forever=True))
            self._expiry_is_due |= complete is not True

    def _hear(self, device: str, message: BinWire) -> None:
        match message:
            case Retract(capture_ids):
                if self._retractions.enabled:
                    self._queue(f"retraction {device}", partial(self._retract, device, capture_ids))
            case Retracted(capture_ids):
                self._retractions.acknowledged(device, capture_ids)
            case _:
                assert_never(message)

    async def _retract(self, device: str, capture_ids: tuple[str, ...]) -> None:
        """Only the device that an entry first came from may destroy it."""
        origins = await self._owners.bar(capture_ids)
        its_own = tuple(entry_id for entry_id, origin in origins.items() if origin == device)
        others = tuple(entry_id for entry_id, origin in origins.items() if origin != device)
        purged = await self._actions.delete_what_may_go(its_own, forever=True)
        if await self._actions.delete_what_may_go(others, forever=False) and purged:
            self.send(device, Retracted(capture_ids))
