"""When the register and the deliveries reach the disk, and how they are repaired if they did not.

History's commit is the deciding one for a clip. It keeps a memo of the clip's activation, from
which everything here can be worked out again. So a copy costs one flush, and this actor's own
commit can wait and serve many.
"""

from collections.abc import Callable
from typing import Any

from uniclip_actors.actors.clipboard.active import Active
from uniclip_actors.actors.clipboard.deliveries import Deliveries
from uniclip_actors.actors.clipboard.history_client import HistoryClient, Memo
from uniclip_actors.actors.clipboard.outbox import Outbox
from uniclip_actors.actors.clipboard.store import Parcel, Store
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.runtime.actor import Actor

COMMIT_DELAY_S = 1.0
RETRY_S = 10.0


class CommitDue(Message, frozen=True):
    pass


class Journal:
    def __init__(
        self,
        actor: Actor[Any],
        store: Store,
        history: HistoryClient,
        active: Active,
        outbox: Outbox,
        deliveries: Deliveries,
    ) -> None:
        self._actor = actor
        self._store = store
        self._history = history
        self._active = active
        self._outbox = outbox
        self._deliveries = deliveries
        self._cancel_timer: Callable[[], None] | None = None

    def repair(self, memos: list[tuple[str, Memo]]) -> None:
        """A receipt that was lost with the commit is asked for again, by offering the clip."""
        for entry_id, memo in memos:
            if memo.on_clipboard:
                self._active.advance(memo.activation, None)
                self._active.saved(memo.activation.capture.id, entry_id)
            if memo.owed:
                self._outbox.saved(Parcel(memo.activation, entry_id))

    def keep_up(self, *, repairable: bool) -> bool:
        """Follows each message. Tells whether it changed anything."""
        if not (self._active.changed or self._deliveries.changed):
            return False
        if not repairable:
            self.commit_if_possible()
        elif not self._cancel_timer:
            self._cancel_timer = self._actor.after(COMMIT_DELAY_S, CommitDue())
        self._active.announce()
        self._deliveries.announce()
        return True

    def catch_up(self) -> None:
        if self._cancel_timer:
            self.commit_if_possible()

    def commit_if_possible(self) -> None:
        """On a full disk, sync goes on from memory, and the commit is tried again."""
        try:
            self.commit()
        except EngineError as error:
            if not error.retryable:
                raise
            if not self._actor.ending:
                self._cancel_timer = self._actor.after(RETRY_S, CommitDue())

    def commit(self) -> None:
        if self._cancel_timer:
            self._cancel_timer()
            self._cancel_timer = None
        with self._store.database.transaction():
            self._store.put_register(self._active.lasting_register(), self._history.answered_mark)
            self._deliveries.store()
        self._deliveries.stored()
        self._history.settled_mark = self._history.answered_mark
