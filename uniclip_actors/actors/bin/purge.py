"""A purge, from its fence to its receipt. Every step may be repeated, and none goes back."""

from msgspec.structs import replace

from uniclip_actors.actors.bin import manifests
from uniclip_actors.actors.bin.journal import Job, Journal, Phase
from uniclip_actors.actors.bin.owners import Owners
from uniclip_actors.messages.errors import INTERNAL, EngineError
from uniclip_actors.messages.mail.bin import Step
from uniclip_actors.messages.operations.bin import BinOutcome, BinReceipt, Blocker, Obstacle

_MANIFEST_CHANGED = Blocker(Obstacle.MANIFEST_CHANGED)


class Purges:
    def __init__(self, journal: Journal, owners: Owners) -> None:
        self._journal = journal
        self._owners = owners

    async def begin(self, job: Job, digest: bytes | None = None) -> BinReceipt:
        """Grants and runs the purge of binned entries. A plan's `digest` must still hold."""
        journal, restarts = self._journal, self._owners.restarts
        holdings = await self._owners.take(Step.FENCE, job.targets)
        manifest = manifests.manifest_of(holdings)
        if busy := manifests.in_use(holdings, job.targets):
            return journal.finish(job.receipt, BinOutcome.REJECTED, *busy)
        if digest is not None and digest != manifests.digest_of(manifest):
            return journal.finish(job.receipt, BinOutcome.CONFLICT, _MANIFEST_CHANGED)
        job = journal.save(replace(job, phase=Phase.QUIESCED, manifest=manifest))
        return await self._erase(job, restarts)

    async def resume(self, job: Job, *, accept_changes: bool) -> BinReceipt:
        if job.phase is Phase.RELEASED:
            return self._succeed(job)
        restarts = self._owners.restarts
        job = await self._sparing_shared(job)
        holdings = await self._owners.take(Step.FENCE, job.targets)
        manifest = manifests.manifest_of(holdings)
        if busy := manifests.in_use(holdings, job.targets):
            return self._hold(job, BinOutcome.PENDING_RECOVERY, *busy)
        if not manifests.is_within(manifest, job.manifest):
            if not accept_changes:
                return self._hold(job, BinOutcome.PENDING_RECOVERY, _MANIFEST_CHANGED)
            job = self._journal.save(replace(job, manifest=manifest))
        return await self._erase(job, restarts)

    async def _erase(self, job: Job, restarts: int) -> BinReceipt:
        job = self._advance(await self._sparing_shared(job), Phase.ERASING)
        if restarts != self._owners.restarts:
            raise EngineError(INTERNAL)  # A participant has forgotten its fence.
        left = manifests.manifest_of(await self._owners.take(Step.ERASE, job.targets))
        receipt = replace(job.receipt, erased=manifests.erased(job.manifest, left))
        job = replace(job, receipt=receipt)
        if any(share.resources for share in left):
            return self._hold(job, BinOutcome.PARTIAL_FAILURE)
        # A damaged history had other entries than these. The other stores may have had the same.
        holders = ("clipboard", "files", "bin") if job.targets.files else ("clipboard",)
        await self._owners.erase_set_aside(*holders)
        job = self._advance(job, Phase.CONVERGING)
        await self._owners.take(Step.RELEASE, job.targets)
        if job.targets.files:
            targets = replace(job.targets, files={}, shared_digests=())
            job = self._advance(replace(job, targets=targets, manifest=()), Phase.RELEASED)
        return self._succeed(job)

    def _succeed(self, job: Job) -> BinReceipt:
        if job.phase is Phase.RELEASED:
            self._journal.db.scrub()
        return self._journal.finish(job.receipt, BinOutcome.SUCCESS)

    async def _sparing_shared(self, job: Job) -> Job:
        """The same files may have been copied again since. That only ever narrows the purge."""
        if not job.targets.files:
            return job
        shared = {*job.targets.shared_digests, *await self._owners.shared_digests(job.targets)}
        return replace(job, targets=replace(job.targets, shared_digests=tuple(sorted(shared))))

    def _advance(self, job: Job, phase: Phase) -> Job:
        return self._journal.save(replace(job, phase=phase)) if phase > job.phase else job

    def _hold(self, job: Job, outcome: BinOutcome, *blockers: Blocker) -> BinReceipt:
        receipt = replace(job.receipt, outcome=outcome, blockers=blockers)
        return self._journal.save(replace(job, receipt=receipt)).receipt
