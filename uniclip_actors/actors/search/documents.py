"""What the index keeps of an entry, to confirm a candidate and to show it."""

from msgspec.structs import astuple

from uniclip_actors.actors.search.extraction import extract
from uniclip_actors.actors.search.slices import Steps
from uniclip_actors.matching import Query, fold, fold_tag, unfold
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.entries import PREVIEW_CHARACTERS_MAX, Entry, EntryFilter
from uniclip_actors.messages.mail.history import Record
from uniclip_actors.messages.operations.search import Hit

PIECE_CHARACTERS = 512
_LEAD_CHARACTERS = 40
"""How much of an excerpt comes before its first match."""


class Document(Message, frozen=True, tag=False, array_like=True):
    entry: Entry
    number: int
    position: int
    text: str
    pieces: tuple[str, ...] = ()
    """Each piece of the text, folded. ASCII needs none, as it folds at once and in place."""

    @property
    def folded(self) -> str:
        return "".join(self.pieces) if self.pieces else self.text.lower()

    def hit(self, query: Query, wanted: EntryFilter) -> Hit | None:
        folded = self.folded
        if not (query.matches(folded) and _passes(self.entry, wanted)):
            return None
        offset = 0
        if len(self.text) > PREVIEW_CHARACTERS_MAX and (first := query.first(folded)):
            offset = max(0, self._unfolded(first[0]) - _LEAD_CHARACTERS)
        excerpt = self.text[offset : offset + PREVIEW_CHARACTERS_MAX]
        return Hit(*astuple(self.entry), excerpt, offset, query.highlights(excerpt))  # type: ignore[call-arg]

    def _unfolded(self, at: int) -> int:
        """The place in the text of a place in the folded text."""
        for index, piece in enumerate(self.pieces):
            if at < len(piece):
                start = index * PIECE_CHARACTERS
                ((within, _),) = unfold(self.text[start : start + PIECE_CHARACTERS], [(at, at + 1)])
                return start + within
            at -= len(piece)
        return at


def make_document(record: Record) -> Steps[Document]:
    text = (record.text and (yield from extract(record.text))) or record.entry.preview
    pieces = []
    if not text.isascii():
        for start in range(0, len(text), PIECE_CHARACTERS):
            yield
            pieces.append(fold(text[start : start + PIECE_CHARACTERS]))
    return Document(record.entry, record.number, record.position, text, tuple(pieces))


def _passes(entry: Entry, wanted: EntryFilter) -> bool:
    if wanted.tags and {*map(fold_tag, wanted.tags)}.isdisjoint(map(fold_tag, entry.tags)):
        return False
    return (
        (not wanted.kinds or entry.kind in wanted.kinds)
        and (not wanted.devices or entry.device in wanted.devices)
        and wanted.pinned in (None, entry.pinned)
        and (wanted.since_ms is None or entry.at_ms >= wanted.since_ms)
        and (wanted.before_ms is None or entry.at_ms < wanted.before_ms)
    )
