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
    busy: Collection[bytes]
    """A worker has them, or a paused transfer."""
    in_use: Collection[bytes]
    """Busy, pasteable, or pasteable until a moment ago."""
    owed: Collection[bytes]
    altered: Collection[bytes]
    """They can never be sealed, since an application has changed their only copy."""
    quota_bytes: int
    now_ms: int

    def holds(self, copy: Stock) -> bool:
        """Or will, once it is sealed."""
        on_disk = copy.name in self.cached or copy.name in self.sealed
        return on_disk or copy.unsealed or copy.digest in self.owed


@dataclass(repr=False)
class Plan:
    """Mostly by the names of copies."""

    listed: list[str] = field(default_factory=list)
    erase: list[str] = field(default_factory=list)
    evict: list[str] = field(default_factory=list)
    """Their content goes, but the entry can still fetch it from a member or from its source."""
    uncache: list[str] = field(default_factory=list)
    stray_seals: list[str] = field(default_factory=list)
    seal: list[Stock] = field(default_factory=list)


def make_plan(survey: Survey) -> Plan:
    plan = Plan(uncache=_strays(survey, survey.cached), stray_seals=_strays(survey, survey.sealed))
    ranks = {entry.digest: rank for rank, entry in enumerate(survey.entries)}
    kept = {*survey.owed, *(entry.digest for entry in survey.entries if entry.kept)}
    # One that could never fit must not push the others out before it goes itself.
    fitting = [copy for copy in survey.stock if copy.size <= survey.quota_bytes]
    excess = sum(copy.size for copy in fitting if survey.holds(copy)) - survey.quota_bytes

    for copy in sorted(survey.stock, key=lambda copy: ranks.get(copy.digest, -1)):
        fits, idle = copy.size <= survey.quota_bytes, copy.digest not in survey.in_use
        spare, sealed = idle and copy.digest not in kept, copy.name in survey.sealed
        # One that history ever listed waits for a purge: a damaged history may yet be recovered.
        orphan = not copy.listed and copy.digest not in ranks
        if not copy.listed and not orphan:
            plan.listed.append(copy.name)
        if spare and orphan and abs(survey.now_ms - copy.added_ms) > UNLISTED_MS_MAX:
            plan.erase.append(copy.name)
        elif not survey.holds(copy):
            continue
        elif spare and (excess > 0 or not fits):
            plan.evict.append(copy.name)
            excess -= copy.size if fits else 0
        elif idle and copy.name in survey.cached and (sealed or copy.digest in survey.altered):
            plan.uncache.append(copy.name)
        elif not sealed and (fits or copy.digest in kept):
            plan.seal.append(copy)
    return plan


def _strays(survey: Survey, found: Collection[str]) -> list[str]:
    """The names in a folder that no copy has, or that only a crash can have left half made."""
    known = {copy.name: copy.digest for copy in survey.stock}
    return [
        name
        for name in sorted({each.partition(".")[0] for each in found} - {""})
        if name not in known or (known[name] not in survey.busy and name not in found)
    ]
