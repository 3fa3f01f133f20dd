"""Reusing what this device holds in another copy: a large file, or most of a folder.

A file of the same size is only a guess. The sender gives the hash of each chunk, which is far
quicker than giving its bytes, and a chunk is taken from the twin only if its hash is the same.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from blake3 import blake3

from uniclip_actors.actors.files.content import Content
from uniclip_actors.actors.files.layout import CHUNK_BYTES, chunk_count
from uniclip_actors.messages.errors import EngineError, ProtocolError

HASH_BYTES = 32


def chunk_hash(data: memoryview) -> bytes:
    return blake3(data).digest()


class Twin(NamedTuple):
    chunks: range
    """Those of the arriving copy that lie wholly inside the guess."""
    content: Content
    offset: int
    """Where the first of them would start in the other copy."""

    @classmethod
    def of(cls, start: int, end: int, content: Content, offset: int) -> "Twin":
        """Guesses that the bytes from `start` to `end` lie in `content`, from `offset` on."""
        chunks = range(chunk_count(start), end // CHUNK_BYTES)
        return cls(chunks, content, offset + chunks.start * CHUNK_BYTES - start)

    def read(self) -> Iterator[memoryview]:
        """Gives the twin's bytes for each of `chunks`, and ends early if they are gone."""
        first, shift = divmod(self.offset, CHUNK_BYTES)
        buffer, head = memoryview(bytearray(CHUNK_BYTES)), CHUNK_BYTES - shift
        theirs = self.content.read(range(first, first + len(self.chunks) + bool(shift)))
        with suppress(EngineError, ProtocolError):
            if not shift:
                yield from theirs
                return
            buffer[:head] = next(theirs)[shift:]
            for data in theirs:
                buffer[head:] = data[:shift]
                yield buffer
                buffer[: len(data) - shift] = data[shift:]


def unchanged_runs(arriving: Content, earlier: Content) -> Iterator[Twin]:
    """Runs of files that have the same paths and sizes in both copies."""
    old_files, start, end, shift = earlier.layout.files(), 0, 0, 0
    old = next(old_files, None)
    for file in arriving.layout.files():
        while old and old.path < file.path:  # A walk lists each folder in the order of its names.
            old = next(old_files, None)
        if old and (old.path, old.size) == (file.path, file.size):
            if (end, shift) != (file.start, old.start - file.start):
                yield Twin.of(start, end, earlier, start + shift)
                start, shift = file.start, old.start - file.start
            end = file.start + file.size
    yield Twin.of(start, end, earlier, start + shift)


def in_order(twins: Iterable[Twin]) -> Iterator[Twin]:
    """Leaves out those that are empty or overlap."""
    taken = 0
    for twin in sorted((each for each in twins if each.chunks), key=lambda each: each.chunks.start):
        if twin.chunks.start >= taken:
            taken = twin.chunks.stop
            yield twin
