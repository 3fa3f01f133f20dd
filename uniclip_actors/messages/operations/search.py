"""Searching history, and looking after the index."""

from enum import StrEnum
from typing import Annotated, ClassVar

from msgspec import Meta

from uniclip_actors.messages.base import Message, Operation
from uniclip_actors.messages.entries import Cursor, Entry, EntryFilter, PageSize
from uniclip_actors.messages.errors import Category, Failure

QUERY_CHARACTERS_MAX = 1024

ALREADY_REBUILDING = Failure(
    "already_rebuilding",
    Category.CONFLICT,
    "The search index is being rebuilt already; its status shows the progress.",
)


class Hit(Entry, frozen=True):
    excerpt: str
    """The part of its text that holds the first match, which may lie far beyond the preview."""
    offset: int
    """How many characters come before the excerpt."""
    highlights: tuple[tuple[int, int], ...]
    """The start and end of each match in the excerpt, in characters."""


class HitPage(Message, frozen=True):
    """Newest first."""

    entries: tuple[Hit, ...]
    next: str | None


class SearchHistory(Operation[HitPage], frozen=True):
    """Sees every entry whose operation has finished, so during a rebuild it waits for the end."""

    deadline_s: ClassVar[float] = 600.0

    query: Annotated[str, Meta(max_length=QUERY_CHARACTERS_MAX)]
    """Any string is valid. An empty one matches every entry."""
    limit: PageSize = 50
    cursor: Cursor | None = None
    filter: EntryFilter = EntryFilter()


class RebuildReason(StrEnum):
    REQUESTED = "requested"
    OUTDATED = "outdated"
    """Another version made the index, or made it from another history."""
    DAMAGED = "damaged"
    INCOMPLETE = "incomplete"
    """The index was missing at start, or a rebuild was interrupted."""


class SearchStatus(Message, frozen=True):
    entries: int
    """How many a search can find."""
    size: int
    """Of the index, in bytes."""
    rebuilding: RebuildReason | None
    """None when the index is ready."""
    percent: int
    rebuilt_at_ms: int | None


class QuerySearchStatus(Operation[SearchStatus], frozen=True):
    pass


class RebuildSearchIndex(Operation[SearchStatus], frozen=True):
    """Makes the index again from history. If it is cancelled, the rebuild still goes on."""

    deadline_s: ClassVar[float] = 86_400.0


SearchOperation = SearchHistory | QuerySearchStatus | RebuildSearchIndex
