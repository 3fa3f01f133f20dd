"""Which entries the retention settings let go."""

from collections.abc import Iterable

from msgspec.structs import astuple

from uniclip_actors.actors.history.store import EXPIRED, Store
from uniclip_actors.messages.settings import HistorySettings

DAY_MS = 86_400_000

_UNKEPT = "FROM entries NOT INDEXED WHERE binned_ms IS NULL AND NOT pinned AND NOT tagged"


def expiring(store: Store, rules: HistorySettings, now_ms: int) -> set[int]:
    """The entries in history that break any rule. Pinned and tagged ones count towards none."""
    found: set[int] = set()
    for days, condition in (
        (rules.keep_days, "1"),
        (rules.keep_text_days, "kind IN ('text', 'rich_text')"),
        (rules.keep_image_days, "kind = 'image'"),
        (rules.keep_file_days, "kind = 'file'"),
    ):
        if days:
            sql = f"SELECT number {_UNKEPT} AND {condition} AND at_ms < ?"
            found |= _numbers(store, sql, now_ms - days * DAY_MS)
    if rules.max_entries:
        sql = f"SELECT number {_UNKEPT} ORDER BY position DESC LIMIT -1 OFFSET ?"
        found |= _numbers(store, sql, rules.max_entries)
    clips, budget = f"{_UNKEPT} AND kind <> 'file'", rules.max_size_mib << 20
    if 0 < budget < store.db.value(f"SELECT TOTAL(size) {clips}"):
        rows = store.db.rows(f"SELECT number, size {clips} ORDER BY position DESC")
        found |= over_budget((row for row in rows if row[0] not in found), budget)
    return found


def overdue(store: Store, rules: HistorySettings, now_ms: int) -> set[int]:
    """The entries that have been in the bin for long enough."""
    if not rules.bin_days:
        return set()
    sql = "SELECT number FROM entries WHERE binned_ms > ? AND binned_ms < ?"
    return _numbers(store, sql, EXPIRED, now_ms - rules.bin_days * DAY_MS)


def over_budget(newest_first: Iterable[tuple[int, int]], budget: int) -> set[int]:
    """Evicts oldest first. An entry larger than the whole budget goes alone, not with all else."""
    evicted, used = set(), 0
    for number, size in newest_first:
        if size > budget or (used := used + size) > budget:
            evicted.add(number)
    return evicted


def looser(first: HistorySettings, second: HistorySettings) -> HistorySettings:
    """Each limit from whichever keeps more."""
    pairs = zip(astuple(first), astuple(second), strict=True)
    return HistorySettings(*(max(pair) if all(pair) else 0 for pair in pairs))


def _numbers(store: Store, sql: str, *parameters: object) -> set[int]:
    return {number for (number,) in store.db.rows(sql, *parameters)}
