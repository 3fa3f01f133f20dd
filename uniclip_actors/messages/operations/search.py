"""Searching history, and looking after the index."""

from enum import StrEnum
from typing import Annotated, ClassVar

from msgspec import Meta

from uniclip_actors.messages.base import Message, Operation
from uniclip_actors.messages.entries import Cursor, Entry, EntryFilter, PageSize
from uniclip_actors.messages.errors import Category, Failure

QUERY_CHARACTERS_MAX = 1024
EXTENSIONS_MAX = 32
EXTENSION_CHARACTERS_MAX = 32

ALREADY_REBUILDING = Failure(
    "already_rebuilding",
    Category.CONFLICT,
    "The search index is being rebuilt already; its status shows the progress.",
)


class Trait(StrEnum):
    """What an entry looks like. The index works these out, and they keep no entry from expiring."""

    LINK = "link"
    """Its text is nothing but web addresses."""
    CODE = "code"
    """A third of its first lines look like source code. This is a guess."""
    FOLDER = "folder"
    """It is a copy of files that holds a folder."""


Extension = Annotated[str, Meta(min_length=1, max_length=EXTENSION_CHARACTERS_MAX)]


class ContentFilter(Message, frozen=True):
    """An entry passes if it has any one value of each list that is set."""

    traits: Annotated[tuple[Trait, ...], Meta(max_length=len(Trait))] = ()
    extensions: Annotated[tuple[Extension, ...], Meta(max_length=EXTENSIONS_MAX)] = ()
    """Of a copied file at any depth, such as `pdf` or `.tar.gz`. Case does not matter."""


class Hit(Entry, frozen=True):
    excerpt: str
    """The part of its text that holds the first match, which may lie far beyond the preview."""
    offset: int
    """How many characters come before the excerpt."""
    highlights: tuple[tuple[int, int], ...]
    """The start and end of each match in the excerpt, in characters."""
    traits: tuple[Trait, ...]


class HitPage(Message, frozen=True):
    """Newest first."""

    entries: tuple[Hit, ...]
    next: str | None


QueryText = Annotated[str, Meta(max_length=QUERY_CHARACTERS_MAX)]


class SearchHistory(Operation[HitPage], frozen=True):
    """Sees every entry whose operation has finished, so during a rebuild it waits for the end."""

    deadline_s: ClassVar[float] = 600.0

    query: QueryText
    """Any string is valid. An empty one matches every entry."""
    limit: PageSize = 50
    cursor: Cursor | None = None
    filter: EntryFilter = EntryFilter()
    content: ContentFilter = ContentFilter()


class CountMatches(Operation[int], frozen=True):
    """Counts the entries on all the pages of a search. It reads each, so it takes as long."""

    deadline_s: ClassVar[float] = SearchHistory.deadline_s

    query: QueryText
    filter: EntryFilter = EntryFilter()
    content: ContentFilter = ContentFilter()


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


SearchOperation = SearchHistory | CountMatches | QuerySearchStatus | RebuildSearchIndex
