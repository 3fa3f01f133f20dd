"""Listings and counts. A page costs the same however long history is."""

from uniclip_actors.actors.history.entries import Entries
from uniclip_actors.actors.history.store import EXPIRED, Store, marks
from uniclip_actors.messages.entries import EntryFilter, EntryPage
from uniclip_actors.messages.operations.history import HistoryStatistics, Tally
from uniclip_actors.messages.values import Kind

_END = 1 << 62


def list_history(
    entries: Entries, wanted: EntryFilter, cursor: str | None, limit: int
) -> EntryPage:
    condition, parameters = _condition(entries, wanted)
    store, positions = entries.store, range(_END)
    if wanted.since_ms is not None or wanted.before_ms is not None:
        before_ms = _END if wanted.before_ms is None else wanted.before_ms
        positions = store.spans.positions(wanted.since_ms or 0, before_ms, store.change)
    found = store.db.rows(
        f"SELECT number, position FROM entries {_index(wanted)} WHERE {condition}"
        " AND position >= ? AND position < ? ORDER BY position DESC LIMIT ?",
        *(*parameters, positions.start, min(positions.stop, int(cursor or _END)), limit + 1),
    )
    return _page(entries, found, limit)


def list_bin(entries: Entries, cursor: str | None, limit: int) -> EntryPage:
    found = entries.store.db.rows(
        "SELECT number, change FROM entries INDEXED BY by_stay WHERE binned_ms IS NOT NULL"
        " AND binned_ms <> ? AND change < ? ORDER BY change DESC LIMIT ?",
        *(EXPIRED, int(cursor or _END), limit + 1),
    )
    return _page(entries, found, limit)


def tag_counts(entries: Entries) -> dict[str, int]:
    rows = entries.store.db.rows(
        "SELECT MIN(number), name, COUNT(*) FROM tags CROSS JOIN entries USING (number)"
        " WHERE binned_ms IS NULL GROUP BY key"
    )
    return dict(sorted((entries.tag_name(number, name), count) for number, name, count in rows))


def statistics(store: Store, utc_offset_s: int, disk: dict[str, int]) -> HistoryStatistics:
    live = "FROM entries NOT INDEXED WHERE binned_ms IS NULL"
    kinds = store.db.rows(f"SELECT kind, COUNT(*), SUM(size), SUM(pinned) {live} GROUP BY kind")
    day = "date(at_ms / 1000 + ?, 'unixepoch')"
    return HistoryStatistics(
        Tally(sum(row[1] for row in kinds), sum(row[2] for row in kinds)),
        {Kind(kind): Tally(count, size) for kind, count, size, _ in kinds},
        dict(store.db.rows(f"SELECT {day}, COUNT(*) {live} GROUP BY 1", utc_offset_s)),
        sum(row[3] for row in kinds),
        store.db.value("SELECT COUNT(*) FROM entries WHERE binned_ms > ?", EXPIRED),
        disk,
    )


def _page(entries: Entries, found: list[tuple[int, int]], limit: int) -> EntryPage:
    rows = entries.store.rows_in_order([number for number, _ in found[:limit]])
    cursor = str(found[limit - 1][1]) if len(found) > limit else None
    return EntryPage(tuple(map(entries.entry, rows)), cursor)


def _condition(entries: Entries, wanted: EntryFilter) -> tuple[str, list[object]]:
    terms: list[str] = ["binned_ms IS NULL"]
    parameters: list[object] = []
    tagged = "number IN (SELECT number FROM tags WHERE key IN ({}))"
    tags = [entries.tag_key(tag) for tag in wanted.tags]
    for term, values in (
        ("kind IN ({})", [kind.value for kind in wanted.kinds]),
        ("device IN ({})", wanted.devices),
        *([(tagged, [tag]) for tag in tags] if wanted.all_tags else [(tagged, tags)]),
        ("at_ms >= {}", [] if wanted.since_ms is None else [wanted.since_ms]),
        ("at_ms < {}", [] if wanted.before_ms is None else [wanted.before_ms]),
    ):
        if listed := list(values):
            terms.append(term.format(marks(listed)))
            parameters += listed
    # SQLite uses a partial index only for a query that repeats its condition word for word.
    if wanted.pinned is not None:
        terms.append(f"pinned = {int(wanted.pinned)}")
    if _only_rare_kinds(wanted):
        terms.append("kind <> 'text'")
    return " AND ".join(terms), parameters


def _index(wanted: EntryFilter) -> str:
    """The narrowest way in. SQLite has no statistics from which to choose it."""
    if wanted.tags:
        return "NOT INDEXED"
    if wanted.pinned:
        return "INDEXED BY by_pin"
    if _only_rare_kinds(wanted):
        return "INDEXED BY by_kind"
    return "INDEXED BY by_device" if len(wanted.devices) == 1 else "INDEXED BY by_position"


def _only_rare_kinds(wanted: EntryFilter) -> bool:
    return bool(wanted.kinds) and Kind.TEXT not in wanted.kinds
