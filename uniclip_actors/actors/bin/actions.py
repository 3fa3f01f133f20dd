"""What the bin does: delete, prepare, execute and recover. Its actor runs one at a time."""

from collections.abc import Sequence
from hmac import compare_digest
from typing import Any

from msgspec.structs import replace

from uniclip_actors.actors.bin import manifests
from uniclip_actors.actors.bin.journal import Job, Journal, Phase
from uniclip_actors.actors.bin.manifests import blocked
from uniclip_actors.actors.bin.owners import Owners
from uniclip_actors.actors.bin.purge import Purges
from uniclip_actors.messages.errors import STORAGE_UNAVAILABLE, EngineError, Failure
from uniclip_actors.messages.mail.bin import Step
from uniclip_actors.messages.mail.targets import Scope, Targets
from uniclip_actors.messages.operations.bin import (
    PLAN_ALTERED,
    BinAction,
    BinOutcome,
    BinPlan,
    BinReceipt,
    BinTarget,
    Blocker,
    Obstacle,
)
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.tasks import Task, outcome_of

PLAN_MS = 86_400_000
"""Far shorter than a receipt is kept, so that no plan outlives the proof that it was used."""

Which = tuple[str, ...] | Scope

_ENTRY_CHANGED = Blocker(Obstacle.ENTRY_CHANGED)


class Actions:
    def __init__(self, actor: Actor[Any], journal: Journal, owners: Owners, key: bytes) -> None:
        self._actor = actor
        self._journal = journal
        self._owners = owners
        self._key = key
        self._purges = Purges(journal, owners)

    async def delete(
        self, which: Which, *, forever: bool, retract_from: tuple[str, ...] = ()
    ) -> BinReceipt:
        targets, blockers = await self._find(which)
        action = BinAction.PURGE if forever else BinAction.DELETE
        receipt = self._receipt(self._actor.new_id(), action, targets)
        if blockers:
            return self._journal.finish(receipt, BinOutcome.REJECTED, *blockers)
        if not targets.entries:
            return replace(receipt, outcome=BinOutcome.SUCCESS)
        job = self._journal.save(Job(receipt, targets, purges=forever))
        return await self._run(job, self._delete(job, retract_from))

    async def clear(self, *, everything: bool) -> BinReceipt:
        receipt = await self.delete(Scope.ALL if everything else Scope.UNKEPT, forever=True)
        if everything and receipt.outcome is BinOutcome.SUCCESS:
            await self._owners.erase_set_aside("history", "clipboard", "files", "bin")
        return receipt

    async def delete_what_may_go(self, which: Which, *, forever: bool) -> bool:
        """For expiry and retraction, where one busy entry must not hold up the rest.

        Gives True if none is left to try again.
        """
        found = (await self._owners.find(which)).entry_ids
        free = set(found) - self._journal.guarded()
        is_complete = True
        while free:
            receipt = await self.delete(tuple(sorted(free)), forever=forever)
            if receipt.outcome not in (BinOutcome.REJECTED, BinOutcome.CONFLICT):
                break
            stuck = {blocker.entry_id for blocker in receipt.blockers}
            free, is_complete = (free - stuck if free & stuck else set()), False
        return is_complete

    async def prepare(self, action: BinAction, which: Which) -> BinPlan:
        targets, blockers = await self._find(which)
        blockers += _not_in_bin(targets)
        is_purge = action is BinAction.PURGE
        holdings = await self._owners.take(Step.SURVEY, targets) if is_purge else []
        manifest = manifests.manifest_of(holdings)
        # Those that do not exist stay in the plan, so that executing it is refused too.
        absent = () if isinstance(which, Scope) else _without(which, set(targets.entry_ids))
        plan = BinPlan(
            self._actor.new_id(),
            action,
            (*targets.entries, *(BinTarget(entry_id, 0) for entry_id in absent)),
            self._actor.ports.clock.now_ms(),
            manifest,
            manifests.digest_of(manifest),
            (*blockers, *manifests.in_use(holdings, targets)),
        )
        return replace(plan, seal=manifests.seal_of(plan, self._key))

    async def execute(self, plan: BinPlan) -> BinReceipt:
        journal = self._journal
        if not compare_digest(plan.seal, manifests.seal_of(plan, self._key)):
            raise EngineError(PLAN_ALTERED)
        if saved := journal.receipts(1, plan.operation_id):
            return saved[0]
        targets, blockers = await self._find(tuple(each.entry_id for each in plan.targets))
        receipt = self._receipt(plan.operation_id, plan.action, targets)
        if abs(receipt.at_ms - plan.prepared_at_ms) > PLAN_MS:
            return journal.finish(receipt, BinOutcome.REJECTED, Blocker(Obstacle.PLAN_EXPIRED))
        planned = {each.entry_id: each.stay for each in plan.targets}
        if changed := [
            each.entry_id for each in targets.entries if each.stay != planned[each.entry_id]
        ]:
            stale = blocked(Obstacle.ENTRY_CHANGED, changed)
            return journal.finish(receipt, BinOutcome.CONFLICT, *stale)
        if blockers := blockers + _not_in_bin(targets):
            return journal.finish(receipt, BinOutcome.REJECTED, *blockers)
        job = journal.save(Job(receipt, targets, purges=plan.action is BinAction.PURGE))
        steps = self._purges.begin(job, plan.digest) if job.purges else self._restore(job)
        return await self._run(job, steps)

    async def recover(self, *, accept_changes: bool = False) -> tuple[BinReceipt, ...]:
        jobs = list(self._journal.jobs.values())
        return tuple([await self._run(job, self._recover(job, accept_changes)) for job in jobs])

    async def _delete(self, job: Job, retract_from: tuple[str, ...]) -> BinReceipt:
        journal, owners = self._journal, self._owners
        if busy := manifests.in_use(await owners.take(Step.FENCE, job.targets), job.targets):
            return journal.finish(job.receipt, BinOutcome.REJECTED, *busy)
        if not (binned := await owners.move(job.targets, to_bin=True)):
            return journal.finish(job.receipt, BinOutcome.CONFLICT, _ENTRY_CHANGED)
        captures = await owners.captures(binned) if retract_from else ()
        receipt = replace(job.receipt, retracting_from=retract_from)
        return await self._complete(
            journal.save(
                replace(job, receipt=receipt, targets=binned, phase=Phase.APPLIED), captures
            )
        )

    async def _restore(self, job: Job) -> BinReceipt:
        if not (restored := await self._owners.move(job.targets, to_bin=False)):
            return self._journal.finish(job.receipt, BinOutcome.CONFLICT, _ENTRY_CHANGED)
        job = self._journal.save(replace(job, targets=restored, phase=Phase.APPLIED))
        return await self._complete(job)

    async def _complete(self, job: Job) -> BinReceipt:
        if job.purges:
            return await self._purges.begin(job)
        return self._journal.finish(job.receipt, BinOutcome.SUCCESS)

    async def _recover(self, job: Job, accept_changes: bool) -> BinReceipt:
        if job.phase is Phase.INTENT:
            interrupted = Blocker(Obstacle.INTERRUPTED)
            return self._journal.finish(job.receipt, BinOutcome.CONFLICT, interrupted)
        if job.phase is not Phase.APPLIED:
            return await self._purges.resume(job, accept_changes=accept_changes)
        targets = await self._owners.find(job.targets.entry_ids)
        if targets.entries != job.targets.entries:
            return self._journal.finish(job.receipt, BinOutcome.CONFLICT, _ENTRY_CHANGED)
        return await self._complete(replace(job, targets=targets))

    async def _run(self, job: Job, steps: Task[BinReceipt]) -> BinReceipt:
        """However the steps end, the fences come down. The journal and the bin keep the guard."""
        outcome = await outcome_of(steps)
        # With nothing counted as shared, this covers every fence that the steps may have put up.
        self._owners.announce(Step.RELEASE, replace(job.targets, shared_digests=()))
        if not isinstance(outcome, Failure):
            return outcome
        left = self._journal.jobs.get(job.id)
        if left and left.phase > Phase.INTENT and outcome != STORAGE_UNAVAILABLE:
            return left.receipt
        raise EngineError(outcome)

    async def _find(self, which: Which) -> tuple[Targets, list[Blocker]]:
        """A scope leaves out what another purge guards. For named entries, that is a blocker."""
        targets, guarded = await self._owners.find(which), self._journal.guarded()
        if isinstance(which, Scope):
            if guarded:
                targets = await self._owners.find(_without(targets.entry_ids, guarded))
            return targets, []
        missing = _without(which, guarded | set(targets.entry_ids))
        return targets, [
            *blocked(Obstacle.NOT_FOUND, missing),
            *blocked(Obstacle.BEING_PURGED, sorted(guarded.intersection(which))),
        ]

    def _receipt(self, operation_id: str, action: BinAction, targets: Targets) -> BinReceipt:
        now_ms, count = self._actor.ports.clock.now_ms(), len(targets.entries)
        return BinReceipt(operation_id, action, BinOutcome.PENDING_RECOVERY, now_ms, count)


def _not_in_bin(targets: Targets) -> list[Blocker]:
    return blocked(
        Obstacle.NOT_IN_BIN, (each.entry_id for each in targets.entries if not each.stay)
    )


def _without(entry_ids: Sequence[str], unwanted: set[str]) -> tuple[str, ...]:
    return tuple(each for each in dict.fromkeys(entry_ids) if each not in unwanted)
