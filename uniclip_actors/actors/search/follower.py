"""Keeps the index and its tail level with history: changes, purges and rebuilds."""

from typing import Any

from uniclip_actors.actors.search.index import VERSION, Index, State
from uniclip_actors.actors.search.slices import Jobs, Steps
from uniclip_actors.actors.search.tail import Tail
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import (
    NEWER_FORMAT,
    STORAGE_DAMAGED,
    EngineError,
    Failure,
    ProtocolError,
)
from uniclip_actors.messages.events.search import SearchIndexProgress
from uniclip_actors.messages.mail.bin import BIN, Holdings, PurgeStep, Step
from uniclip_actors.messages.mail.engine import Concerns
from uniclip_actors.messages.mail.history import HISTORY, ChangesRead, EntriesChanged, ReadChanges
from uniclip_actors.messages.mail.search import SEARCH
from uniclip_actors.messages.mail.space import Profile, Space
from uniclip_actors.messages.operations.search import RebuildReason, SearchStatus
from uniclip_actors.runtime.actor import Actor

_QUIET_S = 1.0
_RETRY_S = 10.0
_PAGE_RECORDS = 32
"""History reads a page in one go, while a copy may be waiting to be saved."""
_BACKLOG_MAX = 1000
"""Catching up with more changes than this at start is shown as a rebuild."""
_CONCERN = "The search index is being rebuilt; searches wait for it."


class WriteDue(Message, frozen=True):
    change: int | None
    """Write only if this is still the latest change. None retries a write that failed."""


def is_damage(error: Exception) -> bool:
    if isinstance(error, EngineError):
        return error.failure in (STORAGE_DAMAGED, NEWER_FORMAT)
    return isinstance(error, ProtocolError)


class Follower:
    def __init__(self, actor: Actor[Any], profile: Profile, space: Space) -> None:
        self._actor = actor
        self.index = Index(actor.ports, profile, space)
        self.tail = Tail()
        self.writes = Jobs()
        self.behind = True
        self.stalled: Failure | None = None
        """Why the last write failed, until it is tried again."""
        self.rebuilding: RebuildReason | None = None
        self.percent = 100
        self._store: str | None = None
        self._change = 0
        """The index and the tail together have every change up to this one."""
        self._asked: str | None = None
        self._opening = True
        self._waiting_for_quiet = False
        self._erasures: list[PurgeStep] = []
        self._rebuilt_at_ms: int | None = None

    def close(self) -> None:
        self.writes.close()
        self.index.close()

    def follow(self, store: str) -> None:
        """History has started, and has forgotten any question that it had."""
        known, self._store = self._store, store
        self.behind, self._asked = True, None
        if known is None and (state := self.index.state()):
            known = state.store if state.version == VERSION else ""
            self._change, self._rebuilt_at_ms = state.change, state.rebuilt_at_ms
        if known not in (None, store):
            self.rebuild(RebuildReason.OUTDATED)

    def take_notice(self, notice: EntriesChanged) -> None:
        whole = all(record.binned or record.text is not None for record in notice.records)
        if self.behind or self.tail.full or notice.after != self._change or not whole:
            self.behind = True
            return
        self.tail.take(notice.records)
        self._change = max((record.change for record in notice.records), default=self._change)

    def take_page(self, page: ChangesRead) -> None:
        if page.token != self._asked:
            return
        if page.head < self._change:  # History was put back from an older copy.
            self.rebuild(RebuildReason.OUTDATED)
            return
        if self._opening and not self.rebuilding and page.head - page.reached > _BACKLOG_MAX:
            self._announce(RebuildReason.INCOMPLETE, 0)
        self.tail.take(page.records)
        self._change, self._asked, self._opening = page.reached, None, False
        self.behind = page.reached < page.head
        if self.rebuilding:
            self._announce(self.rebuilding, 99 * page.reached // max(page.head, 1))

    def take_purge_step(self, step: PurgeStep) -> None:
        """There is nothing to fence: history gives out no text of an entry in the bin."""
        if step.step is Step.ERASE:
            self._erasures.append(step)
            return
        # A document that is already deleted may still be in the log, so each is always listed.
        held = tuple(f"document {number}" for number in step.numbers)
        self._actor.tell(BIN, Holdings(step.token, SEARCH.name, held))

    def write_due(self, due: WriteDue) -> None:
        if due.change is None:
            self.stalled = None
            return
        self._waiting_for_quiet = False
        if due.change == self._change and not self.writes:
            self.writes.append(self._write_tail())

    def advance(self) -> None:
        """Asks for, queues or schedules whatever is needed next."""
        if self._store is None:
            return
        if self.behind and not self._asked and not self.tail.full:
            self._asked = self._actor.new_id()
            self._actor.tell(HISTORY, ReadChanges(self._asked, self._change, SEARCH, _PAGE_RECORDS))
        if self.writes:
            return
        if self._erasures:
            self.writes.append(self._erase(self._erasures[0]))
        elif self.stalled:
            return
        elif self.tail.full or (self.rebuilding and not self.behind):
            self.writes.append(self._write_tail())
        elif not self._waiting_for_quiet and self.tail.ripe:
            self._waiting_for_quiet = True
            self._actor.after(_QUIET_S, WriteDue(self._change))

    def stall(self, failure: Failure) -> None:
        """The disk refused a write. The tail goes on serving searches while it has room."""
        self.writes.close()
        self.stalled = failure
        self._actor.after(_RETRY_S, WriteDue(None))
        while self._erasures:
            token = self._erasures.pop().token
            self._actor.tell(BIN, Holdings(token, SEARCH.name, failure=failure))

    def rebuild(self, reason: RebuildReason) -> None:
        self.writes.close()
        self.index.destroy()
        self.tail = Tail()
        self._change, self.behind, self._asked = 0, True, None
        self._announce(reason, 0)

    def status(self) -> SearchStatus:
        fresh = self.tail.entries
        entries = self.index.count(without=fresh) + sum(not each.binned for each in fresh.values())
        size = self.index.size()
        return SearchStatus(entries, size, self.rebuilding, self.percent, self._rebuilt_at_ms)

    def _announce(self, rebuilding: RebuildReason | None, percent: int) -> None:
        if rebuilding != self.rebuilding:
            self._actor.publish(Concerns((_CONCERN,) if rebuilding else ()))
        if percent != self.percent:
            self._actor.emit(SearchIndexProgress(percent))
        self.rebuilding, self.percent = rebuilding, percent

    def _write_tail(self) -> Steps[None]:
        assert self._store is not None
        ends_rebuild = self.rebuilding and not self.behind
        rebuilt_at_ms = self._actor.ports.clock.now_ms() if ends_rebuild else self._rebuilt_at_ms
        state = State(VERSION, self._store, self._change, rebuilt_at_ms)
        batch, documents = self.tail.entries.copy(), []
        for fresh in batch.values():
            yield
            if not fresh.binned:
                documents.append((yield from fresh.document()))
        yield from self.index.write(batch, documents, state)
        self.tail.written(batch.values())
        self._rebuilt_at_ms = rebuilt_at_ms
        if ends_rebuild:
            self._announce(None, 100)

    def _erase(self, step: PurgeStep) -> Steps[None]:
        yield from self.index.write(step.numbers, [], None)
        self.index.scrub()
        for number in step.numbers:
            self.tail.drop(number)
        self._erasures.remove(step)
        self._actor.tell(BIN, Holdings(step.token, SEARCH.name))
