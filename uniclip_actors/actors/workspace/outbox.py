"""This device's edits, from the transaction that saves them to the revision that holds them.

The outbox is the part of the journal that the cached document lacks. So an edit leaves it only
when a document that holds the edit is saved, and is back if a takeover brings one that does not.
"""

from collections.abc import Callable
from dataclasses import dataclass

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
    OUTBOX_CHANGED,
    OUTBOX_FULL,
    OUTBOX_PAUSED,
    WORKSPACE_READ_ONLY,
    ConflictCause,
    Edited,
    EditState,
)
from uniclip_actors.messages.wire.workspace import (
    Change,
    Declined,
    Head,
    Mutation,
    Propose,
    Revision,
)

DRAFTS_MAX = 1000
COMMIT_WAIT_S = 10.0


@dataclass
class _Verdict:
    mutation: Mutation
    head: Head
    conflict: ConflictCause | None
    """Until this verdict is `reached`, that of the last one on the same mutation."""
    reached: bool = False


class Outbox:
    def __init__(self, scene: Scene, replica: Replica) -> None:
        self.drafts: list[Written] = []
        self.stalled = False
        self._scene = scene
        self._store = scene.store
        self._replica = replica
        self._head = scene.store.head
        self._proposed: object = None
        self._declined_at: Revision | None = None
        self._verdict: _Verdict | None = None
        self._discards = 0
        self._load()
        self.judge()

    @property
    def conflict(self) -> ConflictCause | None:
        return verdict.conflict if (verdict := self._verdict_on_first()) else None

    @property
    def first(self) -> Mutation | None:
        """The mutation that may go to the coordinator now."""
        verdict = self._verdict_on_first()
        return verdict.mutation if verdict and verdict.reached and not verdict.conflict else None

    @property
    def changes(self) -> list[Change]:
        """Those of all the drafts, oldest first."""
        return [
            x for each in self.drafts for x in rules.changes_in_force(self._store, each.mutation)
        ]

    def add(
        self,
        changes: list[Change],
        *,
        imported: bool = False,
        also: Callable[[], None] | None = None,
    ) -> Mutation:
        """Saves them in one transaction with `also`. Gives the last mutation that they take."""
        if not self._scene.roster.active:
            raise EngineError(WORKSPACE_READ_ONLY)
        if self.conflict:
            raise EngineError(OUTBOX_PAUSED)
        if len(self.drafts) >= DRAFTS_MAX:
            raise EngineError(OUTBOX_FULL)
        added = self._scene.mutations(changes, self._store.head.revision.number, imported=imported)
        with self._store.transaction():
            self._store.append(added)
            if also:
                also()
        self.drafts += map(Written, added)
        return added[-1]

    async def submit(self, change: Change) -> Edited:
        return await self.fate(self.add([change]))

    async def fate(self, mutation: Mutation) -> Edited:
        """Returns once it is known, or is not about to be."""
        discards = self._discards

        def is_settled() -> bool:
            hopeless = self.conflict or self.stalled or not self.coordinator_is_near()
            return (
                bool(hopeless) or discards != self._discards or mutation.sequence <= self._committed
            )

        await self._scene.until(is_settled, COMMIT_WAIT_S)
        head = self._store.head
        last = head.last_edit(self._scene.me)
        number = last.number if last.sequence == mutation.sequence else head.revision.number
        return Edited(mutation.id, self.state_of(mutation), number)

    async def retry(self) -> Edited | None:
        if not self.drafts:
            return None
        first, store, conflict = self.drafts[0], self._store, self.conflict
        mutation, head = first.mutation, store.head
        if conflict is ConflictCause.FULL or (
            conflict is ConflictCause.DELETED and not mutation.imported
        ):
            raise EngineError(CANNOT_RETRY)
        if conflict:
            changes = mutation.changes
            if mutation.imported:
                base, me = mutation.base, self._scene.me
                clashes = await self._scene.sliced(rules.clash(store, x, base, me) for x in changes)
                changes = tuple(x for x, clash in zip(changes, clashes, strict=True) if not clash)
                if store.head is not head or first not in self.drafts[:1]:
                    return await self.retry()
            mutation = replace(mutation, base=head.revision.number, changes=changes)
            self._rewrite(replace(first, mutation=mutation, sent=False))
        self._proposed = None
        return await self.fate(mutation)

    def discard(self, fingerprint: str) -> None:
        """Inherited deletions are not the user's edits, so they stay."""
        if fingerprint != self.fingerprint():
            raise EngineError(OUTBOX_CHANGED)
        self._discards += 1
        self._scene.wake_satisfied()  # Later, a newer edit's commit would pass for theirs.
        with self._store.transaction():
            self._store.drop_written(first=self._committed + 1)
            for draft in self.drafts:
                if draft.mutation.inherited:
                    self._store.write(draft)
        self._load()

    def judge(self) -> None:
        """Finds out whether the first draft conflicts, unless that is known or under way."""
        known = self._verdict_on_first()
        if not self.drafts:
            self._verdict = None
        elif not known or known.head is not self._store.head:
            self._verdict = _Verdict(self.drafts[0].mutation, self._store.head, self.conflict)
            self._scene.tasks.start(self._reach(self._verdict))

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
        else:
            self._load()
            was = before.last_edit(self._scene.me).sequence
            if returned := [x.mutation.id for x in self.drafts if x.mutation.sequence <= was]:
                self._scene.actor.emit(EditsReturned(tuple(returned)))
        self.judge()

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

    def coordinator_is_near(self) -> bool:
        scene = self._scene
        device = scene.takeover.successor if scene.takeover else scene.store.head.coordinator
        peer = scene.roster.peers.get(device)
        return device == scene.me or bool(peer and peer.audience and device in scene.presence.links)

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

    def _verdict_on_first(self) -> _Verdict | None:
        verdict = self._verdict
        return (
            verdict
            if verdict and self.drafts and verdict.mutation is self.drafts[0].mutation
            else None
        )

    async def _reach(self, verdict: _Verdict) -> None:
        outcome = await self._scene.judge(verdict.mutation, self._scene.me)
        verdict.conflict = outcome if isinstance(outcome, ConflictCause) else None
        verdict.reached = True

    def _rewrite(self, first: Written) -> None:
        with self._store.transaction():
            self._store.write(first)
        self.drafts[0] = first
