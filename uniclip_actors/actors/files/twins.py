"""Reusing a large file that this device holds in another copy, under any name.

A file of the same size is only a guess. The sender gives the hash of each chunk, which is far
quicker than giving its bytes, and a chunk is taken from the twin only if its hash is the same.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from blake3 import blake3

from uniclip_actors.actors.files.content import Content
from uniclip_actors.actors.files.layout import CHUNK_BYTES
from uniclip_actors.messages.errors import EngineError, ProtocolError

HASH_BYTES = 32


def chunk_hash(data: memoryview) -> bytes:
    return blake3(data).digest()


class Twin(NamedTuple):
    chunks: range
    """Those of the arriving copy that lie wholly inside the file."""
    content: Content
    offset: int
    """Where the first of them would start in the other copy."""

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
