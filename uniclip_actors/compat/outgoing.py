"""Shows the active clipboard as a document and its file."""

import asyncio
import mimetypes
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from uniclip_actors.compat import groups
from uniclip_actors.compat.protocol import (
    CHUNK_BYTES,
    FILE_BYTES_MAX,
    INLINE_UNITS_MAX,
    ClipType,
    Document,
    content_hash,
    file_hash,
    text_document,
)
from uniclip_actors.compat.worker import Worker
from uniclip_actors.hosts.files import path_of
from uniclip_actors.messages.operations.clipboard import (
    ActiveClipboard,
    Paste,
    QueryActiveClipboard,
    Unavailable,
)
from uniclip_actors.messages.operations.history import QueryEntry
from uniclip_actors.messages.uris import read_uris
from uniclip_actors.messages.values import PNG, TEXT, URI_LIST, Kind, Snapshot
from uniclip_actors.runtime.facade import Facade

FETCH_S = 600.0
"""Files that have been sealed are first unsealed."""


def _slices(data: bytes) -> Generator[bytes, None, None]:
    return (data[at : at + CHUNK_BYTES] for at in range(0, len(data), CHUNK_BYTES))


@dataclass(frozen=True, repr=False)
class Offer:
    document: Document
    read: Callable[[], Generator[bytes, None, None]]
    """The document's file."""
    length: int | None = None


NOTHING = Offer(text_document("", ""), partial(_slices, b""))


class Outgoing:
    """Phones poll, so the offer is worked out once for each copy."""

    def __init__(self, engine: Facade, worker: Worker) -> None:
        self._engine = engine
        self._worker = worker
        self._making = asyncio.Lock()
        self._made: tuple[ActiveClipboard, Offer] | None = None
        self._names: dict[str | None, str | None] = {}

    async def offer(self, *, files_allowed: bool) -> Offer:
        async with self._making:
            # A secret has no entry, and so is never active.
            active = await self._engine.submit(QueryActiveClipboard())
            if active is None or active.local:
                return NOTHING
            if not self._made or self._made[0] != active:
                self._made = active, await self._make(active.entry_id, files_allowed)
            return self._made[1]

    def forget(self, unless: ActiveClipboard | None = None) -> None:
        if self._made and self._made[0] != unless:
            self._made = None

    def keep_name(self, entry_id: str | None, name: str | None) -> None:
        """A picture's hash covers its name, so under another its phone would pull it back."""
        self._names = {entry_id: name}
        self.forget()

    async def _make(self, entry_id: str, files_allowed: bool) -> Offer:
        entry = (await self._engine.submit(QueryEntry(entry_id))).entry
        # Only the entry's kind says so: any other clip could list any path of this machine.
        is_files = entry.kind is Kind.FILE
        if is_files and not (files_allowed and entry.size <= FILE_BYTES_MAX):
            return NOTHING
        snapshot = await self._engine.submit(Paste(entry_id), deadline_s=FETCH_S)
        if isinstance(snapshot, Unavailable):
            return NOTHING
        stem = f"clipboard_{entry_id[:12]}"
        if not is_files:
            job = partial(_clip, snapshot, stem, self._names.get(entry_id))
            return job() if snapshot.size <= INLINE_UNITS_MAX else await self._worker.do(job)
        paths = [Path(path_of(uri)) for uri in read_uris(snapshot.get(URI_LIST) or b"")]
        return await self._worker.finish(_files(paths, stem))


def _clip(snapshot: Snapshot, stem: str, name: str | None) -> Offer:
    """Phones show no rich text, so they get the plain text or the picture."""
    if (data := snapshot.get(TEXT)) is not None:
        text = data.decode(errors="replace")
        data = text.encode()
        return Offer(text_document(text, f"{stem}.txt"), partial(_slices, data), len(data))
    pictures = [each for each in snapshot.representations if each.mime.startswith("image/")]
    if not pictures:
        return NOTHING
    picture = min(pictures, key=lambda each: each.mime != PNG)
    name, size = name or stem + (mimetypes.guess_extension(picture.mime) or ""), len(picture.data)
    digest = file_hash(name, content_hash(picture.data))
    document = Document(ClipType.IMAGE, digest, name, True, name, size)
    return Offer(document, partial(_slices, picture.data), size)


def _files(paths: list[Path], stem: str) -> Generator[bytes, None, Offer]:
    names = "\n".join(groups.shown_names(paths))
    if len(paths) == 1 and paths[0].is_file():
        size, content = yield from groups.measure(groups.read_file(paths[0]))
        document = Document(ClipType.FILE, file_hash(names, content), names, True, names, size)
        return Offer(document, partial(groups.read_file, paths[0]), size)
    digest, size = yield from groups.describe(paths)
    document = Document(ClipType.GROUP, digest, names, True, f"{stem}.zip", size)
    return Offer(document, partial(groups.pack, paths))
