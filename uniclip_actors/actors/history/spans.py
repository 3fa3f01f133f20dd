"""Where in history a stretch of time lies, so that a listing by time need not scan it all.

History is ordered by arrival, and clocks jump, so times are not sorted. An index on them would cost
every save a page. Instead the earliest and latest time of each block of positions is kept in
memory, from the first listing by time on.
"""

from uniclip_actors.storage.database import Database

_BLOCK_POSITIONS = 256


class Spans:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._blocks: dict[int, tuple[int, int]] = {}
        self._change = 0

    def positions(self, since_ms: int, before_ms: int, change: int) -> range:
        """Holds every entry of that time, and perhaps others. `change` is the store's latest."""
        if change != self._change:
            self._take_in_changes()
            self._change = change
        blocks = [
            block
            for block, (earliest_ms, latest_ms) in self._blocks.items()
            if latest_ms >= since_ms and earliest_ms < before_ms
        ]
        if not blocks:
            return range(0)
        return range(min(blocks) * _BLOCK_POSITIONS, (max(blocks) + 1) * _BLOCK_POSITIONS)

    def _take_in_changes(self) -> None:
        for block, *times_ms in self._db.rows(
            "SELECT position / ?, MIN(at_ms), MAX(at_ms) FROM entries INDEXED BY by_change"
            " WHERE change > ? GROUP BY 1",
            *(_BLOCK_POSITIONS, self._change),
        ):
            times_ms += self._blocks.get(block, ())
            self._blocks[block] = min(times_ms), max(times_ms)
