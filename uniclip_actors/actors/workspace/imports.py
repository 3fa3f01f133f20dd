"""Adding many snippets at once: from a file, from the former boards, or from a backup."""

from collections import Counter
from hashlib import sha256

from uniclip_actors.actors.workspace import names, rules
from uniclip_actors.actors.workspace.boards import Boards
from uniclip_actors.actors.workspace.outbox import Outbox
from uniclip_actors.actors.workspace.scene import Scene
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import STORAGE_DAMAGED, EngineError, ProtocolError
from uniclip_actors.messages.mail.backup import SectionFound, SectionOffered, SectionRestored
from uniclip_actors.messages.mail.history import HISTORY
from uniclip_actors.messages.mail.workspace import WORKSPACE
from uniclip_actors.messages.operations import gist as gist_op
from uniclip_actors.messages.operations import workspace as op
from uniclip_actors.messages.operations.workspace import Shelf
from uniclip_actors.messages.values import Snapshot
from uniclip_actors.messages.wire.workspace import Change
from uniclip_actors.runtime.tasks import outcome_of

_Read = tuple[str, list[Change]]
"""A source's digest and its snippets."""


class Imports:
    def __init__(self, scene: Scene, outbox: Outbox, boards: Boards) -> None:
        self._scene = scene
        self._store = scene.store
        self._outbox = outbox
        self._boards = boards

    async def perform(self, operation: op.ImportOperation) -> object:
        if isinstance(operation, op.ReadImportBackup):
            if (data := self._backup(operation.sha256.lower())) is None:
                raise EngineError(op.NO_IMPORT_BACKUP)
            return data
        read = await self._read(operation.source)
        if isinstance(read, op.UnreadableSource):
            return read
        if isinstance(operation, op.ApplyImport):
            return await self._apply(operation, *read)
        return await self._preview(operation.source, *read)

    def offer_section(self, token: str) -> None:
        shelves = [(shelf, self._boards.snippets(shelf)) for shelf in (Shelf.CURRENT, Shelf.FORMER)]
        records = (encode((shelf, Change(x.place, x.value))) for shelf, on in shelves for x in on)
        self._scene.actor.tell(HISTORY, SectionOffered(token, WORKSPACE.name, records))

    async def restore_section(self, found: SectionFound) -> None:
        failure = await outcome_of(self._restore(found))
        self._scene.actor.tell(HISTORY, SectionRestored(found.token, failure))

    async def _restore(self, found: SectionFound) -> None:
        def read() -> list[tuple[Shelf, Change]]:
            try:
                records = [decode(record, tuple[Shelf, Change]) for record in found.records]
            except (ProtocolError, EngineError, OSError) as error:
                raise EngineError(gist_op.UNREADABLE_DOCUMENT) from error
            if not all(isinstance(x.value, Snapshot) and rules.is_valid(x) for _, x in records):
                raise EngineError(gist_op.UNREADABLE_DOCUMENT)
            return records

        records = await self._scene.tasks.work(read)
        former = {item.place for item in self._store.former()}
        with self._store.transaction():
            self._store.shelve(
                x for at, x in records if at is Shelf.FORMER and x.place not in former
            )
        current = {x.place: x for at, x in records if at is Shelf.CURRENT}
        new, _ = await self._sift(list(current.values()), include_deleted=False)
        drafted = {change.place for change in self._outbox.changes}
        if new := [change for change in new if change.place not in drafted]:
            self._outbox.add(new, imported=True)

    async def _read(self, source: op.ImportSource) -> _Read | op.UnreadableSource:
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

        return await self._scene.tasks.work(read)

    async def _preview(
        self, source: op.ImportSource, digest: str, snippets: list[Change]
    ) -> op.ImportPreview:
        new, left = await self._sift(snippets, source.include_deleted)
        boards = len({change.place.board for change in new})
        counts = left["same"], left["different"], left["deleted"]
        return op.ImportPreview(digest, len(new), boards, *counts)

    async def _apply(
        self, wish: op.ApplyImport, digest: str, snippets: list[Change]
    ) -> op.Imported:
        if digest != wish.sha256.lower():
            raise EngineError(op.SOURCE_CHANGED)
        new, _ = await self._sift(snippets, wish.source.include_deleted)
        if self._outbox.drafts:
            raise EngineError(op.OUTBOX_NOT_EMPTY)
        needs_backup = wish.source.data is not None and self._backup(digest) is None
        if not new:
            return op.Imported(0, op.EditState.COMMITTED, self._store.head.revision.number)

        def keep_backup() -> None:
            if needs_backup:
                self._store.put_record("import", digest, wish.source.data)

        # A file fits in one mutation. Only very large former boards take several.
        edited = await self._outbox.fate(self._outbox.add(new, imported=True, also=keep_backup))
        return op.Imported(len(new), edited.state, edited.revision)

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

    async def _sift(
        self, snippets: list[Change], include_deleted: bool
    ) -> tuple[list[Change], Counter[str | None]]:
        """Gives the snippets to add, and counts the others by the reason to leave them out."""
        store, head = self._store, None

        def reason(change: Change) -> str | None:
            item = store.item(change.place)
            if item and item.value is not None:
                return "same" if item.value == change.value else "different"
            last = item or store.item(names.board_place(change.place.board))
            return "deleted" if last and last.value is None and not include_deleted else None

        while store.head is not head:
            head = store.head
            reasons = await self._scene.sliced(map(reason, snippets))
        return [x for x, why in zip(snippets, reasons, strict=True) if not why], Counter(reasons)
