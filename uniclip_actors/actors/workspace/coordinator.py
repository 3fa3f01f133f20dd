"""The one writer: it turns proposals into revisions, one at a time."""

from collections.abc import Callable

from msgspec.structs import replace

from uniclip_actors.actors.workspace import arrival, rules, terms
from uniclip_actors.actors.workspace.gist import GistAuthority
from uniclip_actors.actors.workspace.outbox import Outbox
from uniclip_actors.actors.workspace.replica import Replica
from uniclip_actors.actors.workspace.rules import Commit
from uniclip_actors.actors.workspace.scene import Scene
from uniclip_actors.messages.errors import EngineError, Failure
from uniclip_actors.messages.operations.workspace import NOT_COORDINATOR, ConflictCause
from uniclip_actors.messages.wire.workspace import (
    Declined,
    Head,
    Item,
    LastEdit,
    Mutation,
    Propose,
    Revision,
)
from uniclip_actors.runtime.tasks import Task, Turns

TAKEOVER_WAIT_S_MIN = 3.0
"""For links to form."""
TAKEOVER_WAIT_S_MAX = 30.0
"""For linked members to accept the removal, and then say what they hold."""
_CATCH_UP_S = 30.0


class Coordinator:
    def __init__(self, scene: Scene, replica: Replica, outbox: Outbox, gist: GistAuthority) -> None:
        self._scene = scene
        self._store = scene.store
        self._replica = replica
        self._outbox = outbox
        self._gist = gist
        self._floor = arrival.floor(scene.store, scene.roster.space_id)
        self._proposals: dict[str, Propose] = {}
        self._turns = Turns(scene.actor, scene.tasks)
        self._takeover_since_s: float | None = None

    @property
    def problem(self) -> Failure | None:
        """Why this coordinator can commit nothing at present."""
        return self._gist.problem if self._store.head.binding and self._scene.coordinating else None

    def propose(self, device: str, proposal: Propose) -> None:
        self._proposals[device] = proposal

    async def amend(self, change: Callable[[Head], Head]) -> None:
        """Commits a change to the head alone, such as a handover."""
        async with self._turns:
            head = None
            while self._store.head != head:
                if self._replica.behind:
                    await self._scene.until(lambda: not self._replica.behind, _CATCH_UP_S)
                if self._replica.behind or not self._scene.coordinating:
                    raise EngineError(NOT_COORDINATOR)
                head = change(self._next_head())
                if failure := await self._commit(Commit(head, [])):
                    raise EngineError(failure)

    def step(self) -> bool:
        """Starts at most one commit, and says whether there may be more to do at once."""
        if self._turns.taken or self._replica.behind or not (job := self._next_job()):
            return False

        async def in_turn() -> None:
            async with self._turns:
                await job

        self._scene.tasks.start(in_turn())
        return not self._turns.taken

    def _next_job(self) -> Task[object] | None:
        scene, head = self._scene, self._store.head
        if not scene.coordinating or self.problem:
            self._proposals.clear()  # Their authors send them again, unless they discard them.
            return self._take_over()
        if head.binding and head.settled != self._removals():
            return self._commit(Commit(self._next_head(), []))
        if self._proposals:
            return self._consider(*next(iter(self._proposals.items())))
        if mutation := self._outbox.first:
            return self._apply(scene.me, mutation)
        return None

    async def _consider(self, device: str, proposal: Propose) -> None:
        """A proposal stays until the head shows it, in case the gist commits another."""
        scene, head, mutation = self._scene, self._store.head, proposal.mutation
        if (
            device in scene.others
            and mutation.sequence > head.last_edit(device).sequence
            and rules.is_well_formed(mutation)
            and all(await scene.sliced(map(rules.is_valid, mutation.changes)))
        ):
            if self._store.head is not head:
                return
            informed = terms.descends(head, proposal.seen) and mutation.base <= proposal.seen.number
            if informed and not await self._apply(device, mutation):
                return
            scene.actor.send(device, Declined(mutation.sequence, head.revision))
        if self._proposals[device] is proposal:
            del self._proposals[device]

    async def _apply(self, author: str, mutation: Mutation) -> ConflictCause | None:
        parent = self._store.head
        effect = await self._scene.judge(mutation, author)
        if self._store.head is not parent or not self._scene.coordinating:
            return None
        if isinstance(effect, ConflictCause):
            return effect
        head = self._next_head()
        number = head.revision.number
        head = replace(
            head,
            mutation_id=mutation.id,
            last_edits=head.last_edits | {author: LastEdit(mutation.sequence, number)},
            size=head.size + effect.growth,
        )
        await self._commit(
            Commit(head, [Item(x.place, x.value, number, author) for x in effect.changes])
        )
        return None

    def _take_over(self) -> Task[object] | None:
        scene, takeover = self._scene, self._scene.takeover
        if not (takeover and takeover.successor == scene.me and scene.roster.active):
            self._takeover_since_s = None
            return None
        now_s = scene.actor.ports.clock.monotonic_s()
        if self._takeover_since_s is None:
            self._takeover_since_s = now_s
            for wait_s in (TAKEOVER_WAIT_S_MIN, TAKEOVER_WAIT_S_MAX):
                scene.tasks.start(scene.tasks.sleep(wait_s + 0.1))  # Waking brings another step.
        unheard = [device for device in scene.others if device not in self._replica.heard]
        linked = any(device in scene.presence.links for device in unheard)
        wait_s = TAKEOVER_WAIT_S_MAX if linked else TAKEOVER_WAIT_S_MIN if unheard else 0
        if now_s - self._takeover_since_s < wait_s:
            return None
        head = self._next_head(takeover.term)
        head = replace(
            head,
            coordinator=scene.me,
            removal=takeover.removal,
            binding=None,
            gist_lost=head.gist_lost or head.binding is not None,
        )
        return self._commit(Commit(head, []))

    def _next_head(self, term: int | None = None) -> Head:
        actor, head, removals = self._scene.actor, self._store.head, self._removals()
        number = max(head.revision.number, self._floor) + 1
        binding = head.binding
        if binding and head.settled != removals:
            binding = replace(binding, key=actor.ports.random(32))
        return replace(
            terms.extended(head, Revision(term or head.revision.term, number)),
            settled=removals,
            binding=binding,
            mutation_id=actor.new_id(),
            at_ms=actor.ports.clock.now_ms(),
        )

    async def _commit(self, commit: Commit) -> Failure | None:
        """Without a gist, saving the revision here is itself the commit."""
        store, parent = self._store, self._store.head
        outcome = await self._gist.commit(commit) if commit.head.binding else commit
        if isinstance(outcome, Failure):
            return outcome
        rows = await self._scene.sliced(map(store.sealed, outcome.items))
        if store.head is parent:  # Else a newer term has come meanwhile.
            store.install(outcome.head, rows)
            self._outbox.refresh()
        return None

    def _removals(self) -> tuple[str, ...]:
        return tuple(removal.id for removal in self._scene.roster.removals)
