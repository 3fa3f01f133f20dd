"""This device's edits, from the transaction that saves them to the revision that holds them.

The outbox is the part of the journal that the cached document lacks. So an edit leaves it only
when a document that holds the edit is saved, and is back if a takeover brings one that does not.
"""

from collections.abc import Callable, Iterable

from blake3 import blake3
from msgspec.structs import replace

from uniclip_actors.actors.workspace import rules, terms
from uniclip_actors.actors.workspace.replica import Replica
from uniclip_actors.actors.workspace.scene import Scene
from uniclip_actors.actors.workspace.store import Written
from uniclip_actors.messages.codec import encode
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.events.workspace import EditsReturned
from uniclip_actors.messages.operations.workspace import (
    CANNOT_RETRY,
    OUTBOX_FULL,
    OUTBOX_PAUSED,
    WORKSPACE_READ_ONLY,
    ConflictCause,
    Edited,
    EditState,
)
from uniclip_actors.messages.wire.workspace import Change, Declined, Mutation, Propose, Revision

DRAFTS_MAX = 1000
COMMIT_WAIT_S = 10.0

Report = Callable[[Edited], object]


class Outbox:
    def __init__(self, scene: Scene, replica: Replica) -> None:
        self.drafts: list[Written] = []
        self.conflict: ConflictCause | None = None
        self.stalled = False
        self._scene = scene
        self._store = scene.store
        self._replica = replica
        self._head = scene.store.head
        self._proposed: object = None
        self._declined_at: Revision | None = None
        self._waiting: list[tuple[Mutation, Report, Callable[[], None]]] = []
        self._load()

    @property
    def first(self) -> Mutation | None:
        """The mutation that may go to the coordinator now."""
        return self.drafts[0].mutation if self.drafts and not self.conflict else None

    @property
    def changes(self) -> list[Change]:
        """Those of all the drafts, oldest first."""
        return [change for draft in self.drafts for change in draft.mutation.changes]

    def add(
        self,
        batches: Iterable[tuple[Change, ...]],
        *,
        imported: bool = False,
        also: Callable[[], None] | None = None,
    ) -> Mutation:
        """Saves a mutation for each batch, in one transaction with `also`. Gives the last."""
        if not self._scene.roster.active:
            raise EngineError(WORKSPACE_READ_ONLY)
        if self.conflict:
            raise EngineError(OUTBOX_PAUSED)
        if len(self.drafts) >= DRAFTS_MAX:
            raise EngineError(OUTBOX_FULL)
        actor, store = self._scene.actor, self._store
        # The clock keeps a profile that was restored from a copy from using a sequence again.
        sequence = max(
            store.record("sequence", "", int) or 0, self._committed, actor.ports.clock.now_ms()
        )
        base = store.head.revision.number
        added = [
            Written(Mutation(actor.new_id(), sequence + count, base, changes, imported))
            for count, changes in enumerate(batches, 1)
        ]
        with store.transaction():
            for written in added:
                store.write(written)
            store.put_record("sequence", "", sequence + len(added))
            if also:
                also()
        self.drafts += added
        if len(self.drafts) == len(added):
            self._judge()
        return added[-1].mutation

    def submit(
        self, operation_id: str, change: Change, also: Callable[[], None] | None = None
    ) -> None:
        mutation = self.add([(change,)], also=also)
        self.follow(mutation, lambda edited: self._scene.actor.finish(operation_id, edited))

    def follow(self, mutation: Mutation, report: Report) -> None:
        """Reports once the mutation's fate is known, or is not about to be."""
        cancel = self._scene.later(COMMIT_WAIT_S, lambda: self._report(lambda x: x is mutation))
        self._waiting.append((mutation, report, cancel))

    def retry(self) -> Mutation | None:
        if not self.drafts:
            return None
        mutation, store = self.drafts[0].mutation, self._store
        if self.conflict:
            changes = mutation.changes
            if mutation.imported:
                base, me = mutation.base, self._scene.me
                changes = tuple(x for x in changes if not rules.clash(store, x, base, me))
            if self.conflict is ConflictCause.FULL or (
                self.conflict is ConflictCause.DELETED and not mutation.imported
            ):
                raise EngineError(CANNOT_RETRY)
            mutation = replace(mutation, base=store.head.revision.number, changes=changes)
            self._rewrite(replace(self.drafts[0], mutation=mutation, sent=False))
            self._judge()
        self._proposed = None
        return mutation

    def discard(self) -> None:
        self._report(lambda _: True)
        with self._store.transaction():
            self._store.drop_written(first=self._committed + 1)
        self._load()

    def prune(self) -> None:
        """Committed mutations are kept only while a takeover could still lose them."""
        oldest, safe = self._store.oldest_written(), self._replica.held_by_all()
        if oldest is not None and oldest <= safe:
            with self._store.transaction():
                self._store.drop_written(last=safe)

    def refresh(self) -> None:
        """Follows the cache."""
        before, self._head = self._head, self._store.head
        if before is self._head:
            return
        if terms.descends(self._head, before.revision):
            self.drafts = [x for x in self.drafts if x.mutation.sequence > self._committed]
            self._judge()
            return
        self._load()
        was = before.last_edit(self._scene.me).sequence
        if returned := [x.mutation.id for x in self.drafts if x.mutation.sequence <= was]:
            self._scene.actor.emit(EditsReturned(tuple(returned)))

    def declined(self, message: Declined) -> None:
        if self.drafts and self.drafts[0].mutation.sequence == message.sequence:
            self._declined_at = message.at

    def send(self, *, stalled_here: bool) -> None:
        """Proposes the first draft, once to each session of a coordinator that can take it."""
        scene, revision = self._scene, self._store.head.revision
        coordinator = scene.coordinator or ""
        heard = self._replica.heard.get(coordinator)
        self.stalled = heard.stalled if heard else stalled_here
        if self._declined_at and revision > self._declined_at:
            self._proposed = self._declined_at = None
        mutation = self.first
        if not (mutation and heard and heard.head.coordinator == coordinator) or self.stalled:
            self._proposed = None
        elif self._proposed != (attempt := (mutation, scene.presence.content.get(coordinator))):
            if not self.drafts[0].sent:
                self._rewrite(replace(self.drafts[0], sent=True))
            self._proposed, self._declined_at = attempt, None
            scene.actor.send(coordinator, Propose(mutation, revision))

    def fingerprint(self) -> str:
        """Every change of binding is a revision too."""
        drafts = [(draft.mutation.id, draft.mutation.base) for draft in self.drafts]
        return blake3(encode((self._store.head.lineage, drafts))).hexdigest(16)

    def report_settled(self) -> None:
        hopeless = self.conflict or self.stalled or not self.coordinator_is_near()
        self._report(lambda mutation: bool(hopeless) or mutation.sequence <= self._committed)

    def state_of(self, mutation: Mutation) -> EditState:
        if mutation.sequence <= self._committed:
            return EditState.COMMITTED
        if not self.drafts or self.drafts[0].mutation.id != mutation.id:
            return EditState.QUEUED
        if self.conflict:
            return EditState.CONFLICT
        if self.stalled:
            return EditState.RETRYING
        return EditState.UNCONFIRMED if self.drafts[0].sent else EditState.QUEUED

    @property
    def _committed(self) -> int:
        return self._store.head.last_edit(self._scene.me).sequence

    def _load(self) -> None:
        self.drafts = self._store.journal(after=self._committed)
        self._proposed = None
        self._judge()

    def _judge(self) -> None:
        self.conflict = None
        if self.drafts:
            verdict = rules.judge(self._store, self.drafts[0].mutation, self._scene.me, 0)
            self.conflict = verdict if isinstance(verdict, ConflictCause) else None

    def _rewrite(self, first: Written) -> None:
        with self._store.transaction():
            self._store.write(first)
        self.drafts[0] = first

    def coordinator_is_near(self) -> bool:
        scene = self._scene
        device = scene.takeover.successor if scene.takeover else scene.store.head.coordinator
        peer = scene.roster.peers.get(device)
        return device == scene.me or bool(peer and peer.audience and device in scene.presence.links)

    def _report(self, is_due: Callable[[Mutation], bool]) -> None:
        head, waiting, self._waiting = self._store.head, self._waiting, []
        last = head.last_edit(self._scene.me)
        for mutation, report, cancel in waiting:
            if not is_due(mutation):
                self._waiting.append((mutation, report, cancel))
                continue
            cancel()
            number = last.number if last.sequence == mutation.sequence else head.revision.number
            report(Edited(mutation.id, self.state_of(mutation), number))
