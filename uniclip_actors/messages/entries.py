"""What listing and search share: an entry's summary, a filter and a page."""

from typing import Annotated

from msgspec import Meta

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.values import Id, Kind, Milliseconds

PREVIEW_CHARACTERS_MAX = 200
TAGS_MAX = 32

Tag = Annotated[str, Meta(min_length=1, max_length=64)]
PageSize = Annotated[int, Meta(ge=1, le=1000)]
Cursor = Annotated[str, Meta(pattern="^[0-9]{1,18}$")]
"""Where the page before ended. New copies and deletions do not shift what follows it."""


class Entry(Message, frozen=True):
    id: str
    kind: Kind
    preview: str
    """The start of its text, exactly as copied, or else a description."""
    pinned: bool
    tags: tuple[str, ...]
    device: str
    """Where it was last copied."""
    at_ms: int
    """When it last arrived here, by this device's clock."""
    size: int
    """In bytes: of all its formats, or of the files that it stands for."""


class EntryFilter(Message, frozen=True):
    """An entry passes if it meets every field that is set, and any one value in each list."""

    kinds: Annotated[tuple[Kind, ...], Meta(max_length=len(Kind))] = ()
    devices: Annotated[tuple[Id, ...], Meta(max_length=256)] = ()
    tags: Annotated[tuple[Tag, ...], Meta(max_length=TAGS_MAX)] = ()
    pinned: bool | None = None
    since_ms: Milliseconds | None = None
    before_ms: Milliseconds | None = None
    all_tags: bool = False
    """It must have every one of `tags`."""


class EntryPage(Message, frozen=True):
    """Newest first."""

    entries: tuple[Entry, ...]
    next: str | None
