"""Which documents have which terms, in compressed bitmaps.

A segment is a stretch of history's positions. A term's tag is the start of its HMAC, under the key
of a protection group. The tag's first bits choose a shard, which is one row and one bitmap, and
each posting in it is the rest of the tag followed by the document's place in the segment. So a
write costs at most one row a shard, however many terms it has, and a look-up reads one row.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC
from pyroaring import BitMap

from uniclip_actors.actors.search.documents import Document
from uniclip_actors.actors.search.slices import Steps
from uniclip_actors.actors.search.terms import RUN_MAX, Condition, terms_of
from uniclip_actors.crypto.sealing import derive
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.storage.database import Database

_PLACE_BITS, _SHARD_BITS, _SLOT_BITS = 14, 11, 9
_PLACES, _SHARDS, _SLOTS = 1 << _PLACE_BITS, 1 << _SHARD_BITS, 1 << _SLOT_BITS
_TERMS_HELD_MAX = 80_000
"""A larger table would take milliseconds to grow."""
_ROWS_A_STEP = 4
_TERMS_A_STEP = 32


class Postings:
    """A part is what one protection group has of one segment."""

    def __init__(self, database: Database, naming_key: bytes, group: str) -> None:
        self._database = database
        self._naming_key = naming_key
        self._group = group
        self._macs: dict[str, HMAC] = {}

    def add(self, documents: Iterable[Document]) -> Steps[None]:
        segments = defaultdict(list)
        for document in documents:
            segments[document.position >> _PLACE_BITS].append(document)
        for segment, within in segments.items():
            shards = yield from self._invert(within)
            first = self._part(segment) * _SHARDS
            for shard in sorted(shards):
                yield
                self._write(first + shard, self._read(first + shard) | shards.pop(shard))

    def remove(self, positions: Iterable[int]) -> Steps[None]:
        """Sweeps whole segments, so that nothing depends on knowing the documents' terms."""
        segments: defaultdict[int, BitMap] = defaultdict(BitMap)
        for position in positions:
            segments[position >> _PLACE_BITS].add(position % _PLACES)
        for segment, places in segments.items():
            gone = BitMap()
            for slot in range(_SLOTS):
                yield
                gone |= places.shift(slot * _PLACES)
            for (part,) in self._database.rows("SELECT id FROM parts WHERE segment = ?", segment):
                yield from self._sweep(part, gone)

    def segments(self, positions: range) -> dict[range, list[tuple[int, str]]]:
        """The positions and parts of each segment that has any of `positions`, newest first."""
        found = defaultdict(list)
        for segment, part, group in self._database.rows(
            "SELECT segment, id, protection_group FROM parts WHERE segment BETWEEN ? AND ?"
            " ORDER BY segment DESC",
            positions.start >> _PLACE_BITS,
            positions.stop >> _PLACE_BITS,
        ):
            found[range(segment * _PLACES, (segment + 1) * _PLACES)].append((part, group))
        return found

    def places(self, parts: list[tuple[int, str]], conditions: list[Condition]) -> Steps[BitMap]:
        """The candidates of one segment. Each word is judged across all its groups."""
        candidates = BitMap(range(_PLACES))
        for condition in conditions:
            met = BitMap()
            for terms in condition:
                for part, group in parts:
                    met |= yield from self._narrow(candidates, part, group, terms)
            if not (candidates := met):
                break
        return candidates

    def _narrow(self, places: BitMap, part: int, group: str, terms: list[str]) -> Steps[BitMap]:
        for term in terms:
            yield
            shard, slot = divmod(self._tag(group, term), _SLOTS)
            postings = self._read(part * _SHARDS + shard) & places.shift(slot * _PLACES)
            if not (places := postings.shift(-slot * _PLACES)):
                break
        return places

    def _invert(self, documents: list[Document]) -> Steps[dict[int, BitMap]]:
        shards: defaultdict[int, BitMap] = defaultdict(BitMap)
        places: defaultdict[str, array[int]] = defaultdict(partial(array, "I"))
        for document in documents:
            place = document.position % _PLACES
            for terms in terms_of(document):
                for term in terms:
                    places[term].append(place)
                yield
                if len(places) > _TERMS_HELD_MAX:
                    yield from self._tag_all(places, shards)
        yield from self._tag_all(places, shards)
        return shards

    def _tag_all(self, places: "dict[str, array[int]]", shards: dict[int, BitMap]) -> Steps[None]:
        """Empties `places`. Whatever has a run of text also has the start of that run."""
        for length in range(RUN_MAX, 1, -1):
            for count, term in enumerate(list(places)):
                if count % (4 * _TERMS_A_STEP) == 0:
                    yield
                if len(term) == length:
                    places[term[:-1]] += places[term]
        while places:
            yield
            for _ in range(min(_TERMS_A_STEP, len(places))):
                term, held = places.popitem()
                shard, slot = divmod(self._tag(self._group, term), _SLOTS)
                if len(held) == 1:  # Most are, and this is quicker.
                    shards[shard].add(slot * _PLACES + held[0])
                else:
                    shards[shard] |= BitMap(held, optimize=False).shift(slot * _PLACES)

    def _tag(self, group: str, term: str) -> int:
        if group not in self._macs:
            self._macs[group] = HMAC(derive(self._naming_key, "search", group.encode()), SHA256())
        mac = self._macs[group].copy()
        mac.update(term.encode())
        return int.from_bytes(mac.finalize()[:4]) % (_SHARDS * _SLOTS)

    def _part(self, segment: int) -> int:
        key = segment, self._group
        self._database.execute("INSERT OR IGNORE INTO parts VALUES (NULL, ?, ?)", *key)
        sql = "SELECT id FROM parts WHERE segment = ? AND protection_group = ?"
        return int(self._database.value(sql, *key))

    def _sweep(self, part: int, gone: BitMap) -> Steps[None]:
        first, end = part * _SHARDS, (part + 1) * _SHARDS
        sql = "SELECT id, postings FROM shards WHERE id >= ? AND id < ? ORDER BY id LIMIT ?"
        while rows := self._database.rows(sql, first, end, _ROWS_A_STEP):
            yield
            for row, stored in rows:
                if (postings := _bitmap(stored)).intersect(gone):
                    self._write(row, postings - gone)
                first = row + 1

    def _read(self, row: int) -> BitMap:
        stored = self._database.value("SELECT postings FROM shards WHERE id = ?", row)
        return _bitmap(stored) if stored else BitMap()

    def _write(self, row: int, postings: BitMap) -> None:
        if postings:
            postings.run_optimize()
            self._database.execute("REPLACE INTO shards VALUES (?, ?)", row, postings.serialize())
        else:
            self._database.execute("DELETE FROM shards WHERE id = ?", row)


def _bitmap(stored: bytes) -> BitMap:
    try:
        return BitMap.deserialize(stored)
    except ValueError as error:
        raise ProtocolError("malformed bitmap") from error
