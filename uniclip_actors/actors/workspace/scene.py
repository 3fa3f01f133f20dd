"""What the parts of the workspace share: the actor, the store, and who is where."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from uniclip_actors.actors.workspace import terms
from uniclip_actors.actors.workspace.store import Store
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.network import Presence
from uniclip_actors.runtime.actor import Actor

T = TypeVar("T")


class Continue(Message, frozen=True):
    """A timer has rung or a worker has returned."""

    call: Callable[[], object]
    operation_id: str | None = None
    """The operation that an `EngineError` from the call fails."""


class Scene:
    def __init__(self, actor: Actor[Any], store: Store, me: str, roster: Roster) -> None:
        self.actor = actor
        self.store = store
        self.me = me
        self.roster = roster
        self.presence = Presence({}, {})
        self.workspace_id = terms.workspace_id(roster.space_id)

    @property
    def takeover(self) -> terms.Takeover | None:
        return terms.due_takeover(self.store.head, self.roster)

    @property
    def coordinator(self) -> str | None:
        return None if self.takeover else self.store.head.coordinator or None

    @property
    def coordinating(self) -> bool:
        return self.roster.active and self.coordinator == self.me

    @property
    def others(self) -> list[str]:
        return [device for device, peer in self.roster.peers.items() if peer.active]

    def later(self, delay_s: float, call: Callable[[], object]) -> Callable[[], None]:
        return self.actor.after(delay_s, Continue(call))

    def work(
        self, job: Callable[[], T], then: Callable[[T], object], operation_id: str | None = None
    ) -> None:
        """Runs `job` on a worker and `then` on the actor. Either can fail the operation."""
        failed = partial(self.actor.finish, operation_id) if operation_id else None
        self.actor.work(lambda: Continue(partial(then, job()), operation_id), failed)

    def answer(self, operation_id: str, job: Callable[[], object]) -> None:
        self.work(job, lambda result: self.actor.finish(operation_id, result), operation_id)
