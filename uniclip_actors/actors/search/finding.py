"""One search: candidates from the tail and the postings, newest first, confirmed one by one."""

from collections.abc import Iterator
from operator import attrgetter

from uniclip_actors.actors.search.documents import Document
from uniclip_actors.actors.search.index import Index
from uniclip_actors.actors.search.slices import Steps
from uniclip_actors.actors.search.tail import Fresh, Tail
from uniclip_actors.actors.search.terms import Condition, conditions
from uniclip_actors.matching import Query
from uniclip_actors.messages.operations.search import CountMatches, Hit, HitPage, SearchHistory

_TOP = 1 << 62
_position = attrgetter("position")


def find(index: Index, tail: Tail, search: SearchHistory) -> Steps[HitPage]:
    query = Query(search.query)
    before = _TOP if search.cursor is None else int(search.cursor)
    hits: list[Hit] = []
    cursor = None
    for document in _documents(index, tail, query, search, before):
        yield
        if document and (hit := document.hit(query)):
            if len(hits) == search.limit:
                return HitPage(tuple(hits), str(cursor))
            hits.append(hit)
            cursor = document.position
    return HitPage(tuple(hits), None)


def count(index: Index, tail: Tail, search: CountMatches) -> Steps[int]:
    query, total = Query(search.query), 0
    for document in _documents(index, tail, query, search, _TOP):
        yield
        if document and query.matches(document.folded):
            total += 1
    return total


def _documents(
    index: Index, tail: Tail, query: Query, search: SearchHistory | CountMatches, before: int
) -> Iterator[Document | None]:
    """The candidates that pass the filters. None is a pause, in which only the tail may change."""
    wanted, content = search.filter, search.content
    superseded = tail.entries.copy()
    fresh = [each for each in superseded.values() if not each.binned and each.position < before]
    fresh.sort(key=_position)
    stored = _candidates(index, conditions(query, wanted, content), index.positions(wanted, before))
    for document in _newest_first(index, fresh, stored, superseded):
        yield document if document and document.passes(wanted, content) else None


def _newest_first(
    index: Index, fresh: list[Fresh], stored: Iterator[int | None], superseded: dict[int, Fresh]
) -> Iterator[Document | None]:
    """None is a pause."""
    for position in stored:
        if position is None:
            yield None
            continue
        while fresh and fresh[-1].position >= position:
            yield (yield from fresh.pop().document())
        document = index.document(position)
        yield None if document and document.number in superseded else document
    while fresh:
        yield (yield from fresh.pop().document())


def _candidates(index: Index, wanted: list[Condition], positions: range) -> Iterator[int | None]:
    """Reads a segment only when the page has not been filled by the newer ones. None is a pause."""
    for segment, parts in index.postings.segments(positions).items():
        places = yield from index.postings.places(parts, wanted)
        for place in reversed(places.to_array()):
            if segment[place] in positions:
                yield segment[place]
