"""What the index keeps of an entry, to confirm a candidate and to show it."""

from msgspec.structs import astuple

from uniclip_actors.actors.search.extraction import extract
from uniclip_actors.actors.search.slices import Steps
from uniclip_actors.actors.search.traits import fold_extension
from uniclip_actors.matching import Query, fold_each, fold_tag, unfold
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.entries import PREVIEW_CHARACTERS_MAX, Entry, EntryFilter
from uniclip_actors.messages.mail.history import Record
from uniclip_actors.messages.operations.search import ContentFilter, Hit, Trait
from uniclip_actors.messages.values import Snapshot

PIECE_CHARACTERS = 512
_LEAD_CHARACTERS = 40
"""How much of an excerpt comes before its first match."""


class Document(Message, frozen=True, tag=False, array_like=True):
    entry: Entry
    number: int
    position: int
    text: str
    traits: tuple[Trait, ...]
    extensions: tuple[str, ...]
    pieces: tuple[str, ...]
    """Each piece of the text, folded. ASCII needs none, as it folds at once."""
    in_place: bool
    """Each character folds to one, so a place in the folded text is the same in the text."""

    @property
    def folded(self) -> str:
        return "".join(self.pieces) if self.pieces else self.text.lower()

    def passes(self, wanted: EntryFilter, content: ContentFilter) -> bool:
        entry = self.entry
        if wanted.tags:
            held = {*map(fold_tag, entry.tags)}
            if not (all if wanted.all_tags else any)(fold_tag(tag) in held for tag in wanted.tags):
                return False
        if content.traits and {*content.traits}.isdisjoint(self.traits):
            return False
        if content.extensions and {*map(fold_extension, content.extensions)}.isdisjoint(
            self.extensions
        ):
            return False
        return (
            (not wanted.kinds or entry.kind in wanted.kinds)
            and (not wanted.devices or entry.device in wanted.devices)
            and wanted.pinned in (None, entry.pinned)
            and (wanted.since_ms is None or entry.at_ms >= wanted.since_ms)
            and (wanted.before_ms is None or entry.at_ms < wanted.before_ms)
        )

    def hit(self, query: Query) -> Hit | None:
        folded = self.folded
        if not query.matches(folded):
            return None
        offset = 0
        if len(self.text) > PREVIEW_CHARACTERS_MAX and (first := query.first(folded)):
            offset = max(0, self._unfolded(first[0]) - _LEAD_CHARACTERS)
        shown = slice(offset, offset + PREVIEW_CHARACTERS_MAX)
        excerpt = self.text[shown]
        spans = query.spans(folded[shown]) if self.in_place else query.highlights(excerpt)
        return Hit(*astuple(self.entry), excerpt, offset, spans, self.traits)  # type: ignore[call-arg]

    def _unfolded(self, at: int) -> int:
        """The place in the text of a place in the folded text."""
        for index, piece in enumerate(() if self.in_place else self.pieces):
            if at < len(piece):
                start = index * PIECE_CHARACTERS
                ((within, _),) = unfold(self.text[start : start + PIECE_CHARACTERS], [(at, at + 1)])
                return start + within
            at -= len(piece)
        return at


def make_document(record: Record) -> Steps[Document]:
    text, traits, extensions = yield from extract(record.text or Snapshot())
    text = text or record.entry.preview
    pieces, in_place = [], True
    if not text.isascii():
        for start in range(0, len(text), PIECE_CHARACTERS):
            yield
            characters = fold_each(text[start : start + PIECE_CHARACTERS])
            pieces.append("".join(characters))
            in_place &= len(pieces[-1]) == len(characters) and all(characters)
    where = record.entry, record.number, record.position
    return Document(*where, text, traits, extensions, tuple(pieces), in_place)
