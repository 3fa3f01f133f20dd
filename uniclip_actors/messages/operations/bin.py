"""Deleting entries, restoring them from the bin, and purging them."""

from enum import StrEnum
from typing import Annotated, ClassVar

from msgspec import Meta

from uniclip_actors.messages.base import Message, Operation
from uniclip_actors.messages.entries import PageSize
from uniclip_actors.messages.errors import Category, Failure
from uniclip_actors.messages.values import Id

_DEADLINE_S = 300.0

PLAN_ALTERED = Failure(
    "plan_altered",
    Category.INVALID_INPUT,
    "This plan is not one that the bin prepared, so nothing was done; prepare a new one.",
)
BEING_DELETED = Failure(
    "being_deleted",
    Category.CONFLICT,
    "That entry is being deleted; if it is still in history afterwards, try again.",
    retryable=True,
)

EntryIds = Annotated[tuple[Id, ...], Meta(min_length=1, max_length=100_000)]


class BinAction(StrEnum):
    DELETE = "delete"
    RESTORE = "restore"
    PURGE = "purge"


class BinOutcome(StrEnum):
    SUCCESS = "success"
    REJECTED = "rejected"
    """Something blocked it, and nothing was changed."""
    CONFLICT = "conflict"
    """The entries are not as the plan saw them, or a crash came before it was confirmed."""
    PENDING_RECOVERY = "pending_recovery"
    """A purge is granted but unfinished. It guards its entries, and is tried again."""
    PARTIAL_FAILURE = "partial_failure"
    """The same, where a participant could not erase everything."""


class Obstacle(StrEnum):
    NOT_FOUND = "not_found"
    NOT_IN_BIN = "not_in_bin"
    IN_USE = "in_use"
    """In transfer, or being written to the clipboard."""
    BEING_PURGED = "being_purged"
    ENTRY_CHANGED = "entry_changed"
    MANIFEST_CHANGED = "manifest_changed"
    PLAN_EXPIRED = "plan_expired"
    INTERRUPTED = "interrupted"


class Blocker(Message, frozen=True):
    obstacle: Obstacle
    entry_id: str | None = None


class BinTarget(Message, frozen=True):
    entry_id: Id
    stay: int
    """Identifies one stay in the bin. It is 0 for an entry in history."""


class Share(Message, frozen=True):
    """One participant's part of a purge's manifest."""

    owner: str
    resources: tuple[str, ...]
    retained: tuple[str, ...]
    """What stays, because a surviving entry shares it."""


class BinPlan(Message, frozen=True):
    operation_id: Id
    action: BinAction
    targets: tuple[BinTarget, ...]
    prepared_at_ms: int
    manifest: tuple[Share, ...]
    digest: bytes
    """SHA-256 of the manifest."""
    blockers: tuple[Blocker, ...]
    """For display. Executing checks again."""
    seal: bytes = b""
    """Binds the operation id to all the rest."""


class BinReceipt(Message, frozen=True):
    operation_id: str
    action: BinAction
    outcome: BinOutcome
    at_ms: int
    entries: int
    blockers: tuple[Blocker, ...] = ()
    erased: dict[str, int] = {}  # noqa: RUF012 - msgspec copies the default.
    """How many resources each participant has confirmed to be gone."""
    retracting_from: tuple[str, ...] = ()
    """The members that are told to delete the entries, now or when they return."""


class DeleteEntries(Operation[BinReceipt], frozen=True):
    """Moves entries to the bin, all or none."""

    deadline_s: ClassVar[float] = _DEADLINE_S

    entry_ids: EntryIds
    forever: bool = False
    """Purge them too."""
    everywhere: bool = False
    """Retract them from every member."""


class ClearHistory(Operation[BinReceipt], frozen=True):
    """Purges the bin, and every entry that is neither pinned nor tagged."""

    deadline_s: ClassVar[float] = _DEADLINE_S

    everything: bool = False
    """Those too."""


class PrepareRestore(Operation[BinPlan], frozen=True):
    entry_ids: EntryIds


class PreparePurge(Operation[BinPlan], frozen=True):
    deadline_s: ClassVar[float] = _DEADLINE_S

    entry_ids: EntryIds | None = None
    """None means all that are in the bin."""


class ExecutePlan(Operation[BinReceipt], frozen=True):
    """Works once, within a day of preparing. A repeat does nothing, and gives the same receipt."""

    deadline_s: ClassVar[float] = _DEADLINE_S

    plan: BinPlan


class ListBinReceipts(Operation[tuple[BinReceipt, ...]], frozen=True):
    """Newest first. Finished ones are kept for 30 days."""

    limit: PageSize = 50
    operation_id: Id | None = None


class ReconcileBin(Operation[tuple[BinReceipt, ...]], frozen=True):
    """Resumes every unfinished purge now, and gives their receipts."""

    deadline_s: ClassVar[float] = _DEADLINE_S

    accept_changes: bool = False
    """Grant anew a purge whose entries have gained resources since its manifest was frozen."""


BinOperation = (
    DeleteEntries
    | ClearHistory
    | PrepareRestore
    | PreparePurge
    | ExecutePlan
    | ListBinReceipts
    | ReconcileBin
)
