"""The workspace's document, the mutations that change it, and how members pass both on."""

from enum import IntEnum
from typing import Annotated

from msgspec import Meta

from uniclip_actors.messages.base import Message, Wire
from uniclip_actors.messages.operations.gist import GistId
from uniclip_actors.messages.operations.workspace import IMPORT_SNIPPETS_MAX, NAME_CHARACTERS_MAX
from uniclip_actors.messages.values import Id, Key, Milliseconds, Snapshot
from uniclip_actors.messages.wire.channel import Channel, Right

MUTATION_BYTES_MAX = 12 << 20
PAGE_ITEMS_MAX = 1000

Count = Annotated[int, Meta(ge=0, le=1 << 62)]
Name = Annotated[str, Meta(max_length=NAME_CHARACTERS_MAX)]
IdOrNone = Annotated[str, Meta(max_length=64)]


class Row(Message, frozen=True, tag=False, array_like=True, omit_defaults=False):
    """Encoded without field names, because a document has thousands."""


class Collection(IntEnum):
    BOARDS = 0
    SNIPPETS = 1
    TARGETS = 2


class Place(Row, frozen=True):
    """A board has no `name` here. A target has no `board`, and its name is in folded case."""

    collection: Collection
    board: Name
    name: Name


class Board(Message, frozen=True):
    deleted_at: Count = 0
    """The revision that last deleted a board of this name."""


class Target(Message, frozen=True):
    """A published output. Its folder is known only to the device that writes there."""

    name: Name
    board: Name
    device: Id | None


Value = Snapshot | Board | Target | None
"""None removes, and stays in the document as a tombstone."""


class Change(Row, frozen=True):
    place: Place
    value: Value


class Item(Row, frozen=True):
    place: Place
    value: Value
    number: Count
    """Of the revision that last changed it."""
    author: Id


class Mutation(Message, frozen=True):
    id: Id
    sequence: Count
    """Rises with each of its author's mutations."""
    base: Count
    changes: Annotated[tuple[Change, ...], Meta(max_length=IMPORT_SNIPPETS_MAX)]
    imported: bool = False
    """It may only add, even when it is retried."""
    inherited: bool = False
    """It repeats deletions by a removed device that a takeover lost, and never conflicts."""


class Revision(Row, frozen=True, order=True):
    term: Count
    """0 at first, and then the place in the ledger's list of the removal that began it."""
    number: Count


class Span(Row, frozen=True):
    """Revisions of one term that follow each other."""

    term: Count
    first: Count
    last: Count


class LastEdit(Row, frozen=True):
    """A member's newest committed mutation. Outboxes are ordered, so it stands for the earlier."""

    sequence: Count = 0
    number: Count = 0


class Binding(Message, frozen=True):
    gist_id: GistId
    key: Key


class Head(Message, frozen=True):
    """All of the document but its items."""

    coordinator: IdOrNone
    """Empty on a device that has lost track of the workspace, and waits for a member's copy."""
    lineage: Annotated[tuple[Span, ...], Meta(min_length=1, max_length=4096)] = (Span(0, 0, 0),)
    """Every revision that led to this one."""
    removal: IdOrNone = ""
    """Names the term."""
    settled: Annotated[tuple[Id, ...], Meta(max_length=4096)] = ()
    """The removals that the coordinator knew of."""
    mutation_id: IdOrNone = ""
    at_ms: Milliseconds = 0
    last_edits: Annotated[dict[Id, LastEdit], Meta(max_length=4096)] = {}  # noqa: RUF012 - copied.
    size: Count = 0
    binding: Binding | None = None
    gist_lost: bool = False
    """A takeover left the gist, and its token, with the removed coordinator."""

    @property
    def revision(self) -> Revision:
        return Revision(self.lineage[-1].term, self.lineage[-1].last)

    def last_edit(self, device: str) -> LastEdit:
        return self.last_edits.get(device, LastEdit())


class Holding(Wire, frozen=True):
    """Says what the sender holds, as a session opens and after each change."""

    head: Head
    stalled: bool = False
    """The sender coordinates, but cannot write at present."""


class Bookmark(Row, frozen=True):
    """A point in the sender's items, which it reads in order of revision."""

    number: Count
    row: Count = 0


class AskItems(Wire, frozen=True):
    pull: Count
    start: Bookmark


class Items(Wire, frozen=True):
    pull: Count
    head: Head
    items: Annotated[tuple[Item, ...], Meta(max_length=PAGE_ITEMS_MAX)]
    next: Bookmark | None


class Propose(Wire, frozen=True):
    """Success has no answer of its own: the author finds its edit in the next head."""

    mutation: Mutation
    seen: Revision


class Declined(Wire, frozen=True):
    """The author will find the conflict for itself, once it holds this revision."""

    sequence: Count
    at: Revision


WorkspaceWire = Holding | AskItems | Items | Propose | Declined
CHANNELS = (
    Channel(50, Right.CONTENT, 1 << 20, Holding | AskItems | Declined),
    Channel(51, Right.CONTENT, MUTATION_BYTES_MAX + (64 << 10), Items | Propose),
)
