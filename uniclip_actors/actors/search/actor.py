"""Takes searches and history's changes, and shares its time out between them."""

from dataclasses import dataclass
from typing import assert_never

from uniclip_actors.actors.search.finding import count, find
from uniclip_actors.actors.search.follower import Follower, WriteDue, is_damage
from uniclip_actors.actors.search.slices import Steps, run_slice
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import EngineError, Failure, ProtocolError
from uniclip_actors.messages.mail.bin import PurgeStep
from uniclip_actors.messages.mail.engine import Abandoned, Concerns, Request
from uniclip_actors.messages.mail.history import ChangesRead, EntriesChanged, HistoryOpened
from uniclip_actors.messages.mail.search import SEARCH
from uniclip_actors.messages.mail.space import Profile, Space
from uniclip_actors.messages.operations.search import (
    ALREADY_REBUILDING,
    CountMatches,
    QuerySearchStatus,
    RebuildReason,
    RebuildSearchIndex,
    SearchHistory,
    SearchOperation,
)
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.cell import Cell
from uniclip_actors.runtime.failures import expected_failure

_SEARCH_SLICE_S = 0.002
_WRITE_SLICE_S = 0.0005
_PATIENCE_S = 0.005


class _Resume(Message, frozen=True):
    pass


@dataclass(repr=False)
class _Search:
    operation: SearchHistory | CountMatches
    steps: Steps[None] | None = None
    """None until it has begun."""


Mail = (
    Request[SearchOperation]
    | HistoryOpened
    | EntriesChanged
    | ChangesRead
    | PurgeStep
    | Abandoned
    | WriteDue
    | _Resume
)


class Search(Actor[Mail]):
    """Searches take turns. A write goes on only while no search is under way."""

    address = SEARCH

    def __init__(self, cell: Cell, profile: Profile, space: Space) -> None:
        super().__init__(cell)
        self.publish(Concerns(()))
        self._follower = self.own(Follower(self, profile, space))
        self._searches: dict[str, _Search] = {}
        self._rebuild_id: str | None = None
        self._paused = False

    def receive(self, message: Mail) -> None:
        try:
            self._handle(message)
            if not self._paused or isinstance(message, Request):
                self._work()
        except (EngineError, ProtocolError) as error:
            if not is_damage(error):
                raise
            self._rebuild(RebuildReason.DAMAGED)
            if isinstance(message, Request) and isinstance(message.operation, QuerySearchStatus):
                self._handle(message)
        self._plan()

    def summary(self) -> str:
        follower = self._follower
        state = f"rebuilding, {follower.percent}%" if follower.rebuilding else "ready"
        return f"{state}, {len(follower.tail.entries)} changes in memory"

    @property
    def _hurried(self) -> bool:
        """A search waits, or copies are coming faster than they are written."""
        follower = self._follower
        return bool(self._searches) or (follower.tail.full and not follower.rebuilding)

    def _handle(self, message: Mail) -> None:
        match message:
            case EntriesChanged():
                self._follower.take_notice(message)
            case _Resume():
                self._paused = False
                self.ports.clock.give_way(0.0 if self._hurried else _PATIENCE_S)
            case Request(operation_id, operation):
                self._begin(operation_id, operation)
            case ChangesRead():
                self._follower.take_page(message)
            case HistoryOpened(store):
                self._restart_searches()
                self._follower.follow(store)
            case PurgeStep():
                self._follower.take_purge_step(message)
            case WriteDue():
                self._follower.write_due(message)
            case Abandoned(operation_id):
                self._searches.pop(operation_id, None)
            case _:
                assert_never(message)

    def _begin(self, operation_id: str, operation: SearchOperation) -> None:
        match operation:
            case SearchHistory() | CountMatches():
                self._searches[operation_id] = _Search(operation)
            case QuerySearchStatus():
                self.finish(operation_id, self._follower.status())
            case RebuildSearchIndex() if self._follower.rebuilding:
                self.finish(operation_id, ALREADY_REBUILDING)
            case RebuildSearchIndex():
                self._rebuild_id = operation_id
                self._rebuild(RebuildReason.REQUESTED)
            case _:
                assert_never(operation)

    def _rebuild(self, reason: RebuildReason) -> None:
        self._restart_searches()
        self._follower.rebuild(reason)

    def _restart_searches(self) -> None:
        for search in self._searches.values():
            search.steps = None

    def _next_search(self) -> str | None:
        level = not self._follower.behind
        return next((key for key, each in self._searches.items() if each.steps or level), None)

    def _work(self) -> None:
        if operation_id := self._next_search():
            self._search_a_moment(operation_id)
        elif self._follower.writes:
            self._write_a_moment()

    def _search_a_moment(self, operation_id: str) -> None:
        search = self._searches[operation_id] = self._searches.pop(operation_id)
        search.steps = search.steps or self._answer(operation_id, search.operation)
        if ended := self._run(search.steps, _SEARCH_SLICE_S):
            del self._searches[operation_id]
            if isinstance(ended, Failure):
                self.finish(operation_id, ended)

    def _answer(self, operation_id: str, operation: SearchHistory | CountMatches) -> Steps[None]:
        index, tail = self._follower.index, self._follower.tail
        if isinstance(operation, CountMatches):
            self.finish(operation_id, (yield from count(index, tail, operation)))
        else:
            self.finish(operation_id, (yield from find(index, tail, operation)))

    def _write_a_moment(self) -> None:
        ended = self._run(self._follower.writes[0], _WRITE_SLICE_S)
        if isinstance(ended, Failure):
            self._follower.stall(ended)
        elif ended:
            self._follower.writes.popleft()

    def _run(self, steps: Steps[None], length_s: float) -> bool | Failure:
        """Tells whether the work has ended, or how the disk refused it."""
        try:
            return run_slice(steps, self.ports.clock, length_s)
        except (EngineError, OSError) as error:
            if is_damage(error) or not (failure := expected_failure(error)):
                raise
            return failure

    def _plan(self) -> None:
        follower = self._follower
        follower.advance()
        if self._rebuild_id and (follower.stalled or not follower.rebuilding):
            self.finish(self._rebuild_id, follower.stalled or follower.status())
            self._rebuild_id = None
        if follower.stalled and follower.behind and follower.tail.full:
            while self._searches:  # They could not see every entry.
                self.finish(self._searches.popitem()[0], follower.stalled)
        if not self._paused and (follower.writes or self._next_search()):
            self._paused = True
            self.post(_Resume())
