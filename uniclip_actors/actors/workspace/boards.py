"""The boards as their user sees them: reading them, and turning wishes into changes."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import assert_never

from uniclip_actors.actors.workspace import names, rules
from uniclip_actors.actors.workspace.outbox import Outbox
from uniclip_actors.actors.workspace.render import text_of
from uniclip_actors.actors.workspace.scene import Scene
from uniclip_actors.matching import Query, fold
from uniclip_actors.messages.entries import PREVIEW_CHARACTERS_MAX
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.mail.history import HISTORY, ClipMissing, LoadClip
from uniclip_actors.messages.mail.workspace import WORKSPACE
from uniclip_actors.messages.operations import workspace as op
from uniclip_actors.messages.operations.workspace import Shelf, SnippetSummary
from uniclip_actors.messages.values import Snapshot
from uniclip_actors.messages.wire.workspace import Change, Collection, Item, Place

_HISTORY_WAIT_S = 20.0

_Searchable = list[tuple[str, SnippetSummary]]


class Boards:
    def __init__(self, scene: Scene, outbox: Outbox) -> None:
        self._scene = scene
        self._tasks = scene.tasks
        self._store = scene.store
        self._outbox = outbox
        self._searchable: tuple[str, _Searchable] = ("", [])

    async def perform(self, operation: op.BoardOperation) -> object:
        match operation:
            case op.AddSnippet(board, name, content):
                return await self._add(names.snippet_place(board, name), content)
            case op.KeepEntry(board=board, name=name, entry_id=entry_id):
                return await self._add(names.snippet_place(board, name), await self._load(entry_id))
            case op.RemoveSnippet(board, name):
                self._read(place := names.snippet_place(board, name), Shelf.CURRENT)
                return await self._outbox.submit(Change(place, None))
            case op.RemoveBoard(board):
                return await self._outbox.submit(Change(names.board_place(self.named(board)), None))
            case op.ReadSnippet(board, name, shelf):
                return self._read(names.snippet_place(board, name), shelf)
            case op.ListSnippets(board, shelf):
                if board is not None:
                    board = self.named(board) if shelf is Shelf.CURRENT else names.checked(board)
                snippets = self.snippets(shelf, board)
                return await self._tasks.work(lambda: tuple(x for _, x in _summaries(snippets)))
            case op.FindSnippets():
                return await self._find(operation)
            case op.ForgetFormerBoards():
                with self._store.transaction():
                    self._store.clear_former()
                self._store.scrub()
                return None
            case _:
                assert_never(operation)

    def named(self, board: str) -> str:
        """The name of a board that exists, if only in a draft."""
        place = names.board_place(board := names.checked(board))
        item = self._store.item(place)
        exists = bool(item and item.value)
        for change in self._drafted(Shelf.CURRENT):
            if change.place.board == board and (change.value or change.place == place):
                exists = change.value is not None
        if not exists:
            raise EngineError(op.NO_SUCH_BOARD)
        return board

    def snippets(self, shelf: Shelf, board: str | None = None) -> Iterator[Item | Change]:
        """A worker may consume the result. Drafts are the ones that come as a `Change`."""
        stored: Iterable[Item] = ()
        if shelf is Shelf.CURRENT:
            stored = self._store.live(Collection.SNIPPETS, board)
        elif shelf is Shelf.FORMER:
            stored = self._store.former()
        snippets = _overlaid(stored, self._drafted(shelf))
        return (each for each in snippets if board in (None, each.place.board))

    def _drafted(self, shelf: Shelf) -> list[Change]:
        if shelf is Shelf.FORMER or (shelf is Shelf.CURRENT and self._outbox.conflict):
            return []
        return self._outbox.changes

    async def _load(self, entry_id: str) -> Snapshot:
        token = self._tasks.new_token()
        self._scene.actor.tell(HISTORY, LoadClip(token, entry_id, WORKSPACE))
        (answer,) = await self._tasks.answers(token, [HISTORY.name], _HISTORY_WAIT_S)
        if isinstance(answer, ClipMissing):
            raise EngineError(op.NO_ENTRY_TO_KEEP)
        content: Snapshot = answer.clip.snapshot
        return content

    async def _add(self, place: Place, content: Snapshot) -> op.Edited:
        if fault := rules.snippet_fault(content):
            raise EngineError(fault)
        return await self._outbox.submit(Change(place, Snapshot(content.representations)))

    def _read(self, place: Place, shelf: Shelf) -> Snapshot:
        if shelf is Shelf.CURRENT:
            stored = filter(None, [self._store.item(place)])
            candidates = _overlaid(stored, self._drafted(shelf))
        else:
            candidates = self.snippets(shelf, place.board)
        for each in candidates:
            if each.place == place and isinstance(each.value, Snapshot):
                return each.value
        if shelf is Shelf.CURRENT:
            self.named(place.board)
        raise EngineError(op.NO_SUCH_SNIPPET)

    async def _find(self, find: op.FindSnippets) -> tuple[SnippetSummary, ...]:
        """Boards are small enough to scan, and are opened once however often the user types."""
        fingerprint = self._outbox.fingerprint()
        known_at, known = self._searchable
        snippets = None if known_at == fingerprint else self.snippets(Shelf.CURRENT)

        def search() -> tuple[_Searchable, tuple[SnippetSummary, ...]]:
            texts = known
            if snippets:
                texts = [
                    (fold(f"{x.board}\n{x.name}\n{text}"), x) for text, x in _summaries(snippets)
                ]
            query = Query(find.query)
            return texts, tuple(islice((x for text, x in texts if query.matches(text)), find.limit))

        texts, found = await self._tasks.work(search)
        self._searchable = fingerprint, texts
        return found


def _overlaid(stored: Iterable[Item], drafts: list[Change]) -> Iterator[Item | Change]:
    snippets: dict[Place, Item | Change] = {item.place: item for item in stored}
    for change in drafts:
        if change.place.collection is Collection.BOARDS:
            snippets = {at: x for at, x in snippets.items() if at.board != change.place.board}
        elif change.place.collection is Collection.SNIPPETS:
            snippets[change.place] = change
    live = (each for each in snippets.values() if each.value is not None)
    yield from sorted(live, key=lambda each: (each.place.board, each.place.name))


def _summaries(snippets: Iterable[Item | Change]) -> Iterator[tuple[str, SnippetSummary]]:
    """Each with its whole text."""
    for each in snippets:
        place, content = each.place, each.value
        assert isinstance(content, Snapshot)
        text = text_of(content) or content.representations[0].mime
        preview, draft = text[:PREVIEW_CHARACTERS_MAX], isinstance(each, Change)
        yield (
            text,
            SnippetSummary(place.board, place.name, content.kind, preview, content.size, draft),
        )
