"""The one writer: it turns proposals into revisions, one at a time."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from uniclip_actors.actors.workspace import arrival, rules, terms
from uniclip_actors.actors.workspace.authority import Authority, Commit, OwnStore
from uniclip_actors.actors.workspace.outbox import Outbox
from uniclip_actors.actors.workspace.replica import Replica
from uniclip_actors.actors.workspace.scene import Scene
from uniclip_actors.messages.errors import EngineError, Failure
from uniclip_actors.messages.operations.workspace import NOT_COORDINATOR, ConflictCause
from uniclip_actors.messages.wire.workspace import (
    Declined,
    Head,
    LastEdit,
    Mutation,
    Propose,
    Revision,
)

TAKEOVER_WAIT_S_MIN = 3.0
"""For links to form."""
TAKEOVER_WAIT_S_MAX = 30.0
"""For linked members to accept the removal, and then say what they hold."""


class Order(NamedTuple):
    """A change to the head alone, such as a handover."""

    change: Callable[[Head], Head]
    done: Callable[[Failure | None], None]


class Coordinator:
    def __init__(self, scene: Scene, replica: Replica, outbox: Outbox, gist: Authority) -> None:
        self._scene = scene
        self._store = scene.store
        self._replica = replica
        self._outbox = outbox
        self._gist = gist
        self._floor = arrival.floor(scene.store, scene.roster.space_id)
        self._proposals: dict[str, Propose] = {}
        self._orders: list[Order] = []
        self._writing = False
        self._takeover_since_s: float | None = None

    @property
    def problem(self) -> Failure | None:
        return self._authority(self._store.head).problem if self._scene.coordinating else None

    def propose(self, device: str, proposal: Propose) -> None:
        if rules.is_valid_mutation(proposal.mutation):
            self._proposals[device] = proposal

    def order(self, order: Order) -> None:
        if not self._scene.coordinating:
            raise EngineError(NOT_COORDINATOR)
        self._orders.append(order)

    def step(self) -> bool:
        """Starts at most one commit, and says whether there may be more to do."""
        scene, head = self._scene, self._store.head
        if self._writing or self._replica.behind:
            return False
        if not scene.coordinating:
            self._proposals.clear()
            while self._orders:
                self._orders.pop().done(NOT_COORDINATOR)
            return self._take_over()
        if self._orders:
            self._carry_out(self._orders[0])
        elif self.problem:
            self._proposals.clear()  # Their authors send them again, unless they discard them.
            return False
        elif head.binding and head.settled != self._removals():
            self._commit(Commit(self._next_head(), []))
        elif self._proposals:
            device = next(iter(self._proposals))
            self._consider(device, self._proposals[device])
        elif mutation := self._outbox.first:
            return self._apply(scene.me, mutation)
        else:
            return False
        return True

    def _consider(self, device: str, proposal: Propose) -> None:
        """A proposal stays until the head shows it, in case the authority commits another."""
        head, mutation = self._store.head, proposal.mutation
        if device not in self._scene.others or mutation.sequence <= head.last_edit(device).sequence:
            del self._proposals[device]
            return
        informed = terms.descends(head, proposal.seen) and mutation.base <= proposal.seen.number
        if not (informed and self._apply(device, mutation)):
            del self._proposals[device]
            self._scene.actor.send(device, Declined(mutation.sequence, head.revision))

    def _apply(self, author: str, mutation: Mutation) -> bool:
        head = self._next_head()
        number = head.revision.number
        effect = rules.judge(self._store, mutation, author, number)
        if isinstance(effect, ConflictCause):
            return False
        head = replace(
            head,
            mutation_id=mutation.id,
            last_edits=head.last_edits | {author: LastEdit(mutation.sequence, number)},
            size=head.size + effect.growth,
        )
        self._commit(Commit(head, effect.items))
        return True

    def _carry_out(self, order: Order) -> None:
        head = order.change(self._next_head())

        def ended(outcome: Commit | Failure) -> None:
            if isinstance(outcome, Failure) or outcome.head == head:
                self._orders.remove(order)
                order.done(outcome if isinstance(outcome, Failure) else None)

        self._commit(Commit(head, []), ended)

    def _take_over(self) -> bool:
        scene, takeover = self._scene, self._scene.takeover
        if not (takeover and takeover.successor == scene.me and scene.roster.active):
            self._takeover_since_s = None
            return False
        now_s = scene.actor.ports.clock.monotonic_s()
        if self._takeover_since_s is None:
            self._takeover_since_s = now_s
            for wait_s in (TAKEOVER_WAIT_S_MIN, TAKEOVER_WAIT_S_MAX):
                scene.later(wait_s + 0.1, lambda: None)
        unheard = [device for device in scene.others if device not in self._replica.heard]
        linked = any(device in scene.presence.links for device in unheard)
        wait_s = TAKEOVER_WAIT_S_MAX if linked else TAKEOVER_WAIT_S_MIN if unheard else 0
        if now_s - self._takeover_since_s < wait_s:
            return False
        head = self._next_head(takeover.term)
        head = replace(
            head,
            coordinator=scene.me,
            removal=takeover.removal,
            binding=None,
            gist_lost=head.gist_lost or head.binding is not None,
        )
        self._commit(Commit(head, []))
        return True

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

    def _commit(
        self, commit: Commit, ended: Callable[[Commit | Failure], None] | None = None
    ) -> None:
        parent = self._store.head

        def done(outcome: Commit | Failure) -> None:
            self._writing = False
            if self._store.head is not parent:
                return  # A newer term came while the authority was writing.
            if isinstance(outcome, Commit):
                self._store.install(*outcome)
                self._outbox.refresh()
            if ended:
                ended(outcome)

        self._writing = True
        self._authority(commit.head).commit(commit, done)

    def _authority(self, head: Head) -> Authority:
        return self._gist if head.binding else OwnStore()

    def _removals(self) -> tuple[str, ...]:
        return tuple(removal.id for removal in self._scene.roster.removals)
