"""Adding many snippets at once: from a file, from the former boards, or from a backup."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from typing import assert_never

from uniclip_actors.actors.workspace import names, rules
from uniclip_actors.actors.workspace.boards import Boards
from uniclip_actors.actors.workspace.outbox import Outbox
from uniclip_actors.actors.workspace.scene import Scene
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import STORAGE_DAMAGED, EngineError, Failure, ProtocolError
from uniclip_actors.messages.mail.backup import SectionFound, SectionOffered, SectionRestored
from uniclip_actors.messages.mail.history import HISTORY
from uniclip_actors.messages.mail.workspace import WORKSPACE
from uniclip_actors.messages.operations import gist as gist_op
from uniclip_actors.messages.operations import workspace as op
from uniclip_actors.messages.operations.workspace import Shelf
from uniclip_actors.messages.values import Snapshot
from uniclip_actors.messages.wire.workspace import MUTATION_BYTES_MAX, Change, Item, Place

_Read = tuple[str, list[Change]]
"""A source's digest and its snippets."""


class Imports:
    def __init__(self, scene: Scene, outbox: Outbox, boards: Boards) -> None:
        self._scene = scene
        self._store = scene.store
        self._outbox = outbox
        self._boards = boards

    def perform(self, operation_id: str, operation: op.ImportOperation) -> None:
        match operation:
            case op.PreviewImport(source):
                self._read(operation_id, source, lambda x: self._preview(operation_id, source, x))
            case op.ApplyImport(source):
                self._read(operation_id, source, lambda x: self._apply(operation_id, operation, x))
            case op.ReadImportBackup(digest):
                if (data := self._backup(digest.lower())) is None:
                    raise EngineError(op.NO_IMPORT_BACKUP)
                self._scene.actor.finish(operation_id, data)
            case _:
                assert_never(operation)

    def offer_section(self, token: str) -> None:
        shelves = [(shelf, self._boards.snippets(shelf)) for shelf in (Shelf.CURRENT, Shelf.FORMER)]
        records = (encode((shelf, Change(x.place, x.value))) for shelf, on in shelves for x in on)
        self._scene.actor.tell(HISTORY, SectionOffered(token, WORKSPACE.name, records))

    def restore_section(self, found: SectionFound) -> None:
        def answer(failure: Failure | None) -> None:
            self._scene.actor.tell(HISTORY, SectionRestored(found.token, failure))

        def read() -> list[tuple[Shelf, Change]] | None:
            try:
                records = [decode(record, tuple[Shelf, Change]) for record in found.records]
            except (ProtocolError, EngineError, OSError):
                return None
            sound = all(isinstance(x.value, Snapshot) and rules.is_valid(x) for _, x in records)
            return records if sound else None

        def restore(records: list[tuple[Shelf, Change]] | None) -> None:
            try:
                if records is None:
                    raise EngineError(gist_op.UNREADABLE_DOCUMENT)
                self._restore(records)
            except EngineError as error:
                answer(error.failure)
            else:
                answer(None)

        self._scene.work(read, restore)

    def _restore(self, records: list[tuple[Shelf, Change]]) -> None:
        former = {item.place for item in self._store.former()}
        with self._store.transaction():
            self._store.shelve(
                x for at, x in records if at is Shelf.FORMER and x.place not in former
            )
        drafted = {change.place for change in self._outbox.changes}
        current = {
            x.place: x for at, x in records if at is Shelf.CURRENT and x.place not in drafted
        }
        if new := self._sift(current.values(), include_deleted=False)[0]:
            self._outbox.add(_batches(new), imported=True)

    def _read(
        self, operation_id: str, source: op.ImportSource, then: Callable[[_Read], None]
    ) -> None:
        board = names.checked(source.board)
        former = self._store.former() if source.data is None else ()

        def read() -> _Read | op.UnreadableSource:
            from uniclip_actors.actors.workspace.snippet_file import UnreadableError, read_snippets

            if source.data is None:
                snippets = [Change(item.place, item.value) for item in former]
                return sha256(encode(snippets)).hexdigest(), snippets
            try:
                snippets = read_snippets(source.data, board, source.encoding)
            except UnreadableError as error:
                return op.UnreadableSource(str(error))
            return sha256(source.data).hexdigest(), snippets

        def done(outcome: _Read | op.UnreadableSource) -> None:
            if isinstance(outcome, op.UnreadableSource):
                self._scene.actor.finish(operation_id, outcome)
            else:
                then(outcome)

        self._scene.work(read, done, operation_id)

    def _preview(self, operation_id: str, source: op.ImportSource, read: _Read) -> None:
        digest, snippets = read
        new, left = self._sift(snippets, source.include_deleted)
        boards = len({change.place.board for change in new})
        counts = left["same"], left["different"], left["deleted"]
        self._scene.actor.finish(operation_id, op.ImportPreview(digest, len(new), boards, *counts))

    def _apply(self, operation_id: str, wish: op.ApplyImport, read: _Read) -> None:
        (digest, snippets), data = read, wish.source.data
        if digest != wish.sha256.lower():
            raise EngineError(op.SOURCE_CHANGED)
        if self._outbox.drafts:
            raise EngineError(op.OUTBOX_NOT_EMPTY)
        needs_backup = data is not None and self._backup(digest) is None
        new, _ = self._sift(snippets, wish.source.include_deleted)

        def keep_backup() -> None:
            if needs_backup:
                self._store.put_record("import", digest, data)

        def report(state: op.EditState, revision: int) -> None:
            self._scene.actor.finish(operation_id, op.Imported(len(new), state, revision))

        if new:
            # A file fits in one batch. Only very large former boards take several.
            mutation = self._outbox.add(_batches(new), imported=True, also=keep_backup)
            self._outbox.follow(mutation, lambda edited: report(edited.state, edited.revision))
        else:
            report(op.EditState.COMMITTED, self._store.head.revision.number)

    def _backup(self, digest: str) -> bytes | None:
        try:
            data: bytes | None = self._store.record("import", digest, bytes)
        except EngineError as error:
            if error.failure != STORAGE_DAMAGED:
                raise
            data = b""
        if data is not None and sha256(data).hexdigest() != digest:
            raise EngineError(op.IMPORT_BACKUP_MISMATCH)
        return data

    def _sift(
        self, snippets: Iterable[Change], include_deleted: bool
    ) -> tuple[list[Change], Counter[str]]:
        """Gives the snippets to add, and counts the others by the reason to leave them out."""
        new, left = [], Counter[str]()
        boards: dict[Place, Item | None] = {}
        for change in snippets:
            if (board := names.board_place(change.place.board)) not in boards:
                boards[board] = self._store.item(board)
            item = self._store.item(change.place)
            deleted = any(x.value is None for x in (item, boards[board]) if x)
            if item and item.value is not None:
                left["same" if item.value == change.value else "different"] += 1
            elif deleted and not include_deleted:
                left["deleted"] += 1
            else:
                new.append(change)
        return new, left


def _batches(changes: list[Change]) -> Iterator[tuple[Change, ...]]:
    batch: list[Change] = []
    size = 0
    for change in changes:
        size += rules.size_of(change)
        if size > MUTATION_BYTES_MAX or len(batch) == op.IMPORT_SNIPPETS_MAX:
            yield tuple(batch)
            batch, size = [], rules.size_of(change)
        batch.append(change)
    yield tuple(batch)
