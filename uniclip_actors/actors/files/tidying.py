"""What to seal and what to remove, decided from one look at history and the disk."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from uniclip_actors.actors.files.store import Stock
from uniclip_actors.messages.mail.history import FileEntry

UNLISTED_MS_MAX = 3_600_000
"""How long a copy may wait for its entry, which a crash can keep from ever coming."""


@dataclass(frozen=True, repr=False)
class Survey:
    stock: Sequence[Stock]
    entries: Sequence[FileEntry]
    """Oldest first."""
    cached: Collection[str]
    sealed: Collection[str]
    in_use: Collection[bytes]
    """Pasteable, or so until a moment ago, or on their way."""
    owed: Collection[bytes]
    quota_bytes: int
    now_ms: int


@dataclass(repr=False)
class Plan:
    erase: list[Stock] = field(default_factory=list)
    evict: list[Stock] = field(default_factory=list)
    """Their content goes, but the entry can still fetch it from a member or from its source."""
    uncache: list[Stock] = field(default_factory=list)
    seal: list[Stock] = field(default_factory=list)


def make_plan(survey: Survey) -> Plan:
    plan = Plan()
    ranks = {entry.digest: rank for rank, entry in enumerate(survey.entries)}
    kept = {*survey.owed, *(entry.digest for entry in survey.entries if entry.kept)}

    def held(copy: Stock) -> bool:
        return (
            copy.unsealed
            or copy.digest in survey.owed
            or copy.name in survey.cached
            or copy.name in survey.sealed
        )

    def oversize(copy: Stock) -> bool:
        return copy.size > survey.quota_bytes

    # One that could never fit must not push the others out before it goes itself.
    excess = sum(copy.size for copy in survey.stock if held(copy) and not oversize(copy))
    excess -= survey.quota_bytes
    for copy in sorted(survey.stock, key=lambda copy: ranks.get(copy.digest, -1)):
        idle = copy.digest not in survey.in_use
        spare = idle and copy.digest not in kept
        # One that history listed before is spared: a damaged history may yet be recovered.
        unlisted = not copy.listed and copy.digest not in ranks
        if spare and unlisted and abs(survey.now_ms - copy.added_ms) > UNLISTED_MS_MAX:
            plan.erase.append(copy)
        elif not held(copy):
            continue
        elif spare and (oversize(copy) or excess > 0):
            plan.evict.append(copy)
            excess -= 0 if oversize(copy) else copy.size
        elif copy.name not in survey.sealed:
            if copy.digest in kept or not oversize(copy):
                plan.seal.append(copy)
        elif idle and copy.name in survey.cached:
            plan.uncache.append(copy)
    return plan
