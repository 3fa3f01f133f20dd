"""What a mutation may hold, when it conflicts, and what it does to the document.

The coordinator and the author judge by the same rules, so a conflict needs no record: it follows
from the outbox and the cached document.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from uniclip_actors.actors.workspace.names import (
    RESERVED,
    board_place,
    is_name,
    output_name_fault,
    target_place,
)
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.operations.workspace import (
    BAD_SNIPPET,
    IMPORT_SNIPPETS_MAX,
    SNIPPET_BYTES_MAX,
    SNIPPET_TOO_LARGE,
    ConflictCause,
)
from uniclip_actors.messages.values import Kind, Snapshot
from uniclip_actors.messages.wire.workspace import (
    MUTATION_BYTES_MAX,
    Board,
    Change,
    Collection,
    Head,
    Item,
    Mutation,
    Place,
    Target,
)

DOCUMENT_BYTES_MAX = 128 << 20
GIST_DOCUMENT_BYTES_MAX = 6 << 20
"""Sealed and in base64, this stays below the size that GitHub serves over HTTP."""

_ITEM_BYTES = 128
_FORMAT_BYTES = 48


class Document(Protocol):
    head: Head

    def item(self, place: Place) -> Item | None: ...

    def live(self, collection: Collection, board: str | None = None) -> Iterable[Item]: ...

    def since(self, number: int) -> Iterable[Item]: ...


class Effect(NamedTuple):
    changes: list[Change]
    growth: int


class Commit(NamedTuple):
    head: Head
    items: list[Item]
    """Those that changed since the revision in the coordinator's store."""


def size_of(entry: Change | Item) -> int:
    """No less than its encoding takes."""
    size = _ITEM_BYTES + len(f"{entry.place.board}{entry.place.name}".encode())
    match entry.value:
        case Snapshot(formats):
            return size + sum(_FORMAT_BYTES + len(x.mime.encode()) + len(x.data) for x in formats)
        case Target(name, board):
            return size + _ITEM_BYTES + len(f"{name}{board}".encode())
        case _:
            return size


def snippet_fault(content: Snapshot) -> Failure | None:
    if content.kind in (Kind.FILE, Kind.OTHER) or content.secret or not content.size:
        return BAD_SNIPPET
    return SNIPPET_TOO_LARGE if content.size > SNIPPET_BYTES_MAX else None


def is_valid(entry: Change | Item) -> bool:
    place = entry.place
    match place.collection, entry.value:
        case Collection.BOARDS, Board() | None:
            return is_name(place.board) and not place.name
        case Collection.SNIPPETS, (Snapshot() | None) as content:
            sound = content is None or not (snippet_fault(content) or content.source)
            return sound and is_name(place.board) and is_name(place.name)
        case Collection.TARGETS, Target(name, board):
            return not output_name_fault(name) and place == target_place(name) and is_name(board)
        case Collection.TARGETS, None:
            return not place.board and is_name(place.name) and place.name not in RESERVED
        case _:
            return False


def is_well_formed(mutation: Mutation) -> bool:
    """Boards are made by adding to them, and removed by a mutation that does nothing else."""
    changes = mutation.changes
    if mutation.inherited and any(change.value is not None for change in changes):
        return False
    if any(change.place.collection is Collection.BOARDS for change in changes):
        return len(changes) == 1 and changes[0].value is None
    return len({change.place for change in changes}) == len(changes)


def batches(changes: list[Change]) -> Iterator[tuple[Change, ...]]:
    """The fewest well-formed mutations that can hold the changes. Boards are removed last."""
    boards = [change for change in changes if change.place.collection is Collection.BOARDS]
    batch: list[Change] = []
    size = 0
    for change in changes:
        if change.place.collection is Collection.BOARDS:
            continue
        size += size_of(change)
        if size > MUTATION_BYTES_MAX or len(batch) == IMPORT_SNIPPETS_MAX:
            yield tuple(batch)
            batch, size = [], size_of(change)
        batch.append(change)
    if batch:
        yield tuple(batch)
    yield from zip(boards)


def changes_in_force(document: Document, mutation: Mutation) -> Iterable[Change]:
    """An inherited deletion gives way to whatever has been written there since."""

    def is_untouched(change: Change) -> bool:
        item, place = document.item(change.place), change.place
        refilled = place.collection is Collection.BOARDS and any(_contents(document, place.board))
        return bool(item and item.value and item.number <= mutation.base and not refilled)

    return filter(is_untouched, mutation.changes) if mutation.inherited else mutation.changes


def growth(document: Document, change: Change) -> int:
    replaced = document.item(change.place)
    return size_of(change) - (size_of(replaced) if replaced else 0)


def fits(head: Head, growth: int) -> bool:
    limit = GIST_DOCUMENT_BYTES_MAX if head.binding else DOCUMENT_BYTES_MAX
    return growth <= 0 or head.size + growth <= limit


def clash(document: Document, change: Change, base: int, author: str) -> ConflictCause | None:
    """Whether another member has changed what `change` touches, since `base`."""

    def is_news(item: Item) -> bool:
        return item.number > base and item.author != author

    name = _board_written_to(change)
    if name and (board := document.item(board_place(name))) and is_news(board):
        deleted_at = board.value.deleted_at if isinstance(board.value, Board) else board.number
        if deleted_at > base:
            return ConflictCause.DELETED
    if (item := document.item(change.place)) and is_news(item):
        revives = item.value is None and change.value is not None
        return ConflictCause.DELETED if revives else ConflictCause.CHANGED
    if change.place.collection is Collection.BOARDS:
        filled = (_board_written_to(x) for x in document.since(base) if is_news(x))
        if change.place.board in filled:
            return ConflictCause.CHANGED
    return None


def expand(document: Document, changes: list[Change]) -> Iterator[Change]:
    """Adds the making of new boards, and the removal of what is on a removed one."""
    for name in dict.fromkeys(filter(None, map(_board_written_to, changes))):
        board = document.item(board_place(name))
        if not board or board.value is None:
            yield Change(board_place(name), Board(deleted_at=board.number if board else 0))
    for change in changes:
        if change.place.collection is Collection.BOARDS:
            yield from (Change(x.place, None) for x in _contents(document, change.place.board))
        yield change


def _board_written_to(entry: Change | Item) -> str | None:
    if isinstance(entry.value, Target):
        return entry.value.board
    return None if entry.value is None else entry.place.board


def _contents(document: Document, board: str) -> Iterator[Item]:
    yield from document.live(Collection.SNIPPETS, board)
    for item in document.live(Collection.TARGETS):
        if isinstance(item.value, Target) and item.value.board == board:
            yield item
