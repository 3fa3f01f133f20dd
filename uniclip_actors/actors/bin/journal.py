"""The bin's store: one row for each operation, which ends as its receipt, and owed retractions."""

from enum import IntEnum
from typing import Any

from msgspec.structs import replace

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.mail.space import Profile, Space
from uniclip_actors.messages.mail.targets import Targets
from uniclip_actors.messages.operations.bin import BinOutcome, BinReceipt, Blocker, Share
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.storage.damage import RenewableDatabase
from uniclip_actors.storage.vault import Vault

RECEIPT_MS = 30 * 86_400_000
_LARGE_JOB = 1000

_SCHEMA = """
CREATE TABLE journal (id TEXT NOT NULL UNIQUE, at_ms INTEGER NOT NULL, receipt BLOB, job BLOB);
CREATE INDEX unfinished ON journal (at_ms) WHERE job IS NOT NULL;
CREATE INDEX by_age ON journal (at_ms);
CREATE TABLE retractions (device TEXT, capture TEXT, PRIMARY KEY (device, capture)) WITHOUT ROWID
"""


class Phase(IntEnum):
    INTENT = 1
    APPLIED = 2
    """History has confirmed the move."""
    QUIESCED = 3
    """Every participant is fenced and idle, and the purge is granted."""
    ERASING = 4
    CONVERGING = 5
    """Every resource has its receipt, and the fences are coming down."""
    RELEASED = 6
    """Only the job's own earlier rows still hold the digests of its files."""


class Job(Message, frozen=True):
    """An operation that is not done."""

    receipt: BinReceipt
    """What to say of it so far."""
    targets: Targets
    purges: bool
    phase: Phase = Phase.INTENT
    manifest: tuple[Share, ...] = ()

    @property
    def id(self) -> str:
        return self.receipt.operation_id


class Journal:
    def __init__(self, actor: Actor[Any], profile: Profile, space: Space) -> None:
        self._vault = Vault(space.vault, actor.ports.random)
        # Entries are history's, so one whose purge is forgotten is still in the bin.
        disk, path = actor.ports.disk, profile.data_folder / "bin.db"
        self.db = actor.own(
            RenewableDatabase(disk, path, profile.database_key, _SCHEMA, actor.fail)
        )
        rows = self.db.rows("SELECT id, job FROM journal WHERE job IS NOT NULL ORDER BY at_ms")
        try:
            self.jobs = {id: decode(self._vault.open(job, "bin job", id), Job) for id, job in rows}
        except ProtocolError as error:
            raise self.db.condemn() from error

    def guarded(self) -> set[str]:
        """The entries of unfinished purges."""
        purges = (job for job in self.jobs.values() if job.purges and job.phase > Phase.INTENT)
        return {entry_id for job in purges for entry_id in job.targets.entry_ids}

    def receipts(self, limit: int, operation_id: str | None = None) -> tuple[BinReceipt, ...]:
        condition, values = ("WHERE id = ?", [operation_id]) if operation_id else ("", [])
        sql = f"SELECT receipt FROM journal {condition} ORDER BY rowid DESC LIMIT ?"
        return tuple(decode(each, BinReceipt) for (each,) in self.db.rows(sql, *values, limit))

    def save(self, job: Job, capture_ids: tuple[str, ...] = ()) -> Job:
        """In the same commit, the captures become owed to the members that the receipt names."""
        with self.db.transaction():
            self._put(job.receipt, self._vault.seal(encode(job), "bin job", job.id))
            owed = ((to, each) for to in job.receipt.retracting_from for each in capture_ids)
            self.db.execute_many("INSERT OR IGNORE INTO retractions VALUES (?, ?)", owed)
        self.jobs[job.id] = job
        return job

    def finish(self, receipt: BinReceipt, outcome: BinOutcome, *blockers: Blocker) -> BinReceipt:
        receipt = replace(receipt, outcome=outcome, blockers=blockers)
        with self.db.transaction():
            self._put(receipt, None)
            sql = "DELETE FROM journal WHERE at_ms < ? AND +job IS NULL"
            self.db.execute(sql, receipt.at_ms - RECEIPT_MS)
        if self.jobs.pop(receipt.operation_id, None) and receipt.entries > _LARGE_JOB:
            self.db.checkpoint()  # The job took much room.
        return receipt

    def _put(self, receipt: BinReceipt, job: bytes | None) -> None:
        row = (receipt.operation_id, receipt.at_ms, encode(receipt), job)
        self.db.execute("REPLACE INTO journal VALUES (?, ?, ?, ?)", *row)
