"""What the parts of the workspace share: the actor, its tasks, the store, and who is where."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from uniclip_actors.actors.workspace import rules, terms
from uniclip_actors.actors.workspace.store import Store
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.network import Presence
from uniclip_actors.messages.operations.workspace import ConflictCause
from uniclip_actors.messages.wire.workspace import Change, Mutation
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.tasks import Tasks, Wake

T = TypeVar("T")

SLICE_ITEMS = 200


class Scene:
    def __init__(
        self, actor: Actor[Any], tasks: Tasks, store: Store, me: str, roster: Roster
    ) -> None:
        self.actor = actor
        self.tasks = tasks
        self.store = store
        self.me = me
        self.roster = roster
        self.presence = Presence({}, {})
        self.workspace_id = terms.workspace_id(roster.space_id)
        self._awaited: dict[str, Callable[[], object]] = {}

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

    def mutations(self, changes: list[Change], base: int, **kind: bool) -> list[Mutation]:
        """This device's next, for the store to append. `kind` sets their flags."""
        store, actor = self.store, self.actor
        last = max(
            store.record("sequence", "", int) or 0,
            store.head.last_edit(self.me).sequence,
            actor.ports.clock.now_ms(),  # A profile restored from a copy must not reuse one.
        )
        return [
            Mutation(actor.new_id(), last + count, base, batch, **kind)
            for count, batch in enumerate(rules.batches(changes), 1)
        ]

    async def until(self, condition: Callable[[], object], timeout_s: float) -> None:
        """Returns once the workspace has settled in a state that meets it, or time is up."""
        self._awaited[token := self.tasks.new_token()] = condition
        await self.tasks.sleep(timeout_s, token)
        del self._awaited[token]

    def wake_satisfied(self) -> bool:
        """Says whether any task went on."""
        tokens = [token for token, condition in self._awaited.items() if condition()]
        for token in tokens:
            self.tasks.wake(Wake(token))
        return bool(tokens)

    async def sliced(self, lazy: Iterable[T]) -> list[T]:
        """Lets other mail and threads in, if there is much. So the head may have moved after it."""
        done = []
        for each in lazy:
            done.append(each)
            if len(done) % SLICE_ITEMS == 0:
                self.actor.ports.clock.give_way()
                await self.tasks.pause()
        return done

    async def judge(self, mutation: Mutation, author: str) -> rules.Effect | ConflictCause:
        """What the mutation would do, or why it cannot. Void if the head moves meanwhile."""
        store = self.store
        changes = await self.sliced(rules.changes_in_force(store, mutation))
        causes = await self.sliced(rules.clash(store, x, mutation.base, author) for x in changes)
        for cause in (ConflictCause.DELETED, ConflictCause.CHANGED):
            if cause in causes and not mutation.inherited:
                return cause
        changes = await self.sliced(rules.expand(store, changes))
        growth = sum(await self.sliced(rules.growth(store, change) for change in changes))
        return (
            rules.Effect(changes, growth) if rules.fits(store.head, growth) else ConflictCause.FULL
        )
