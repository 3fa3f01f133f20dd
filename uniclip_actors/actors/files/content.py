"""The bytes of one copy, wherever this device has them. All that reads them is for workers.

There are three places: the sealed copy, the clear cache, and the user's own files.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TypeVar

from uniclip_actors.actors.files.disk import probe_name_rules
from uniclip_actors.actors.files.layout import CHUNK_BYTES, Layout
from uniclip_actors.actors.files.names import NameRules
from uniclip_actors.actors.files.source import Source
from uniclip_actors.actors.files.tree import Tree, remove_tree
from uniclip_actors.crypto.sealing import Buffer, derive
from uniclip_actors.messages.errors import (
    DISK_FULL,
    INTERRUPTED,
    EngineError,
    Failure,
    ProtocolError,
)
from uniclip_actors.messages.manifest import Manifest, read_manifest
from uniclip_actors.messages.operations.files import FILES_CHANGED, FILES_LOST, NO_ROOM_FOR_FILES
from uniclip_actors.messages.uris import pasteable
from uniclip_actors.messages.values import Snapshot
from uniclip_actors.runtime.capabilities import CapabilityError, Files
from uniclip_actors.runtime.ports import Disk
from uniclip_actors.storage import blobs
from uniclip_actors.storage.blobs import Blobs

T = TypeVar("T")

PAUSED = ".paused"
"""Ends the name of a blob that holds some chunks of a copy, each after its number."""

_RESERVE_BYTES = 2 << 20
"""Left free, so that history can still be written."""
_BLOCK_BYTES = 4096
_SEALING_SPARE_BYTES_MAX = 1 << 30
_TITLE_LENGTH_MAX = 120
_UNREADABLE = (OSError, ProtocolError, CapabilityError)


@dataclass(repr=False)
class Places:
    disk: Disk
    files: Files
    cache: Path
    sealed: Blobs
    key: bytes
    ending: Callable[[], bool]

    @cached_property
    def name_rules(self) -> NameRules:
        self.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        return probe_name_rules(self.cache.parent)

    def name(self, digest: bytes) -> str:
        return derive(self.key, "copy of files", digest)[:12].hex()


class Content:
    def __init__(
        self,
        places: Places,
        digest: bytes,
        encoded: bytes,
        uris: tuple[str, ...] = (),
        source: Source | None = None,
    ) -> None:
        self.digest = digest
        self.encoded = encoded
        self.uris = uris
        """The user's own files, if it was copied on this device."""
        self.name = places.name(digest)
        self._places = places
        self._cached = places.cache / self.name
        self._paused = places.sealed.folder / (self.name + PAUSED)
        self._source = source

    @cached_property
    def manifest(self) -> Manifest:
        return self._source.manifest if self._source else read_manifest(self.encoded)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.manifest)

    @cached_property
    def title(self) -> str:
        first, *others = self.manifest.top_names
        return first[:_TITLE_LENGTH_MAX] + (f" and {len(others):,} more" if others else "")

    @cached_property
    def tree(self) -> Tree:
        places = self._places
        key = derive(places.key, "chunk digests")
        return Tree(places.disk, self._cached, self.layout, places.name_rules, key)

    def without_source(self) -> "Content":
        return Content(self._places, self.digest, self.encoded)

    def read(self, chunks: range) -> Iterator[memoryview]:
        """Gives each chunk in a reused buffer, going on from another place if one fails."""
        for place in (self._read_sealed, self._read_clear, self._read_source):
            with suppress(*_UNREADABLE):
                for data in place(chunks):
                    chunks = chunks[1:]
                    yield data
                return
        raise EngineError(FILES_CHANGED if self.uris else FILES_LOST)

    def find_pasteable(self, stopped: Callable[[], bool]) -> Snapshot | None:
        """Uses the user's files if they are unchanged, or the cache, or unseals into the cache."""
        with suppress(*_UNREADABLE):
            self._source = None
            self._unchanged_source()
            return pasteable(self.uris)
        if self._cached.is_dir() and self.tree.is_intact():
            return self.cached()
        if not self.is_sealed():
            return None
        self.begin(stopped)
        self.check_room(self.layout.size)
        try:
            for chunk, data in enumerate(_until(stopped, self._read_sealed(self.layout.chunks))):
                self.tree.write(chunk, data)
        except ProtocolError:
            return None
        self.tree.publish()
        return self.cached()

    def begin(self, stopped: Callable[[], bool]) -> bytearray:
        """Starts the files in the cache, and gives a 1 for each chunk that they already have."""
        self.tree.begin()
        written = bytearray(len(self.layout.chunks))
        for chunk, _ in _until(stopped, self.tree.salvage()):
            written[chunk] = 1
        for chunk, data in _until(stopped, self._read_paused()):
            self.tree.write(chunk, data)
            written[chunk] = 1
        self._paused.unlink(missing_ok=True)
        return written

    def put_away(self, stopped: Callable[[], bool]) -> None:
        """Takes the files out of the cache, whole or partial, once they are sealed."""
        if self._cached.is_dir():
            self.seal(stopped)
        elif not (self.is_sealed() or self._paused.exists()):
            chunks = _until(stopped, self.tree.salvage())
            numbered = ((chunk.to_bytes(4), data) for chunk, data in chunks)
            self.seal_from(chain.from_iterable(numbered), PAUSED)
        remove_tree(self._cached)

    def cached(self) -> Snapshot:
        return pasteable(path.as_uri() for path in self.tree.top_paths())

    def remove_cached(self) -> None:
        remove_tree(self._cached)
        self._paused.unlink(missing_ok=True)

    def check_room(self, size: int) -> None:
        """Before writing that much to the cache, where a small file still takes a whole block."""
        slack = sum(-item.size % _BLOCK_BYTES for item in self.manifest.items)
        _check_room(self._places.cache, size + slack, NO_ROOM_FOR_FILES)

    def may_be_here(self) -> bool:
        """False for a copy that was only ever announced, or whose transfer did not finish."""
        return bool(self.uris) or self.is_sealed() or self._cached.is_dir()

    def is_sealed(self) -> bool:
        return (self._places.sealed.folder / self.name).exists()

    def seal(self, stopped: Callable[[], bool]) -> None:
        if not self.is_sealed():
            self.seal_from(_until(stopped, self.read(self.layout.chunks)))

    def seal_from(self, chunks: Iterable[Buffer], suffix: str = "") -> None:
        size, sealed = self.layout.size, self._places.sealed
        # Nobody asked for this second copy, so it must not be what fills the disk.
        _check_room(sealed.folder, size + min(size, _SEALING_SPARE_BYTES_MAX), DISK_FULL)
        sealed.write(self.name + suffix, chunks)

    def _read_sealed(self, chunks: range) -> Iterator[memoryview]:
        first = chunks.start * CHUNK_BYTES // blobs.CHUNK_BYTES
        pieces, buffer = self._places.sealed.read(self.name, first), self.layout.new_buffer()
        try:
            for chunk in chunks:
                yield _filled(self.layout.fit(chunk, buffer), pieces)
        except ProtocolError:
            (self._places.sealed.folder / self.name).unlink(missing_ok=True)
            raise

    def _read_paused(self) -> Iterator[tuple[int, memoryview]]:
        pieces, buffer = self._places.sealed.read(self._paused.name), self.layout.new_buffer()
        with suppress(FileNotFoundError, ProtocolError):  # What is damaged is fetched again.
            for chunk in map(int.from_bytes, pieces):
                yield chunk, _filled(self.layout.fit(chunk, buffer), pieces)

    def _read_clear(self, chunks: range) -> Iterator[memoryview]:
        if not self._cached.is_dir():
            raise FileNotFoundError
        return self.tree.read(chunks)

    def _read_source(self, chunks: range) -> Iterator[memoryview]:
        files, read_into = self._unchanged_source().files, self._places.files.read_into
        buffer = self.layout.new_buffer()
        for chunk in chunks:
            data = self.layout.fit(chunk, buffer)
            for index, offset, piece in self.layout.pieces(chunk, data):
                read_into(files[index], offset, piece)
            yield data

    def _unchanged_source(self) -> Source:
        if source := self._source:
            return source
        places = self._places
        handles = [handle for uri in self.uris if (handle := places.files.from_uri(uri))]
        try:
            source = Source(places.files, handles, places.key, places.ending)
        except EngineError as error:
            raise FileNotFoundError from error
        if source.manifest.version != self.manifest.version:
            raise FileNotFoundError
        self._source = source
        return source


def _check_room(folder: Path, size: int, failure: Failure) -> None:
    if shutil.disk_usage(folder).free < size + _RESERVE_BYTES:
        raise EngineError(failure)


def _filled(data: memoryview, pieces: Iterator[bytes]) -> memoryview:
    rest = data
    while rest:
        if not 0 < len(piece := next(pieces, b"")) <= len(rest):
            raise ProtocolError("a sealed copy has the wrong size")
        rest[: len(piece)], rest = piece, rest[len(piece) :]
    return data


def _until(stopped: Callable[[], bool], chunks: Iterator[T]) -> Iterator[T]:
    for chunk in chunks:
        if stopped():
            raise EngineError(INTERRUPTED)
        yield chunk
