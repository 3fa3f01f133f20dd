"""A copy travels as one run of bytes, cut into chunks: a chunk of small files is their batch."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from uniclip_actors.messages.manifest import TOP, ItemKind, Manifest

CHUNK_BYTES = 1 << 20
LARGE_BYTES_MIN = 4 * CHUNK_BYTES


class File(NamedTuple):
    path: tuple[str, ...]
    size: int
    start: int
    """Its offset in the copy."""


def chunk_count(size: int) -> int:
    return -(-size // CHUNK_BYTES)


def bytes_in(chunks: range, size: int) -> int:
    return min(chunks.stop * CHUNK_BYTES, size) - min(chunks.start * CHUNK_BYTES, size)


class Layout:
    def __init__(self, manifest: Manifest) -> None:
        self.items = manifest.items
        self._starts = array("q", accumulate((item.size for item in self.items), initial=0))
        self.size = self._starts[-1]
        self.chunks = range(chunk_count(self.size))

    def new_buffer(self) -> memoryview:
        return memoryview(bytearray(min(self.size, CHUNK_BYTES)))

    def fit(self, chunk: int, buffer: memoryview) -> memoryview:
        """The part of the buffer that this chunk fills."""
        return buffer[: self.size - chunk * CHUNK_BYTES]

    def pieces(self, chunk: int, data: memoryview) -> Iterator[tuple[int, int, memoryview]]:
        """For each file in a chunk: its index, an offset in it, and its part of `data`."""
        starts, base, taken = self._starts, chunk * CHUNK_BYTES, 0
        index = bisect_right(starts, base) - 1
        while taken < len(data):
            if (end := starts[index + 1] - base) > taken:
                yield index, base + taken - starts[index], data[taken:end]
                taken = end
            index += 1

    def files(self, size_min: int = 1) -> Iterator[File]:
        folders: dict[int, tuple[str, ...]] = {TOP: ()}
        for index, item in enumerate(self.items):
            if item.size >= size_min:
                yield File((*folders[item.parent], item.name), item.size, self._starts[index])
            elif item.kind is ItemKind.FOLDER:
                folders[index] = (*folders[item.parent], item.name)

    @cached_property
    def large_files(self) -> list[File]:
        return list(self.files(LARGE_BYTES_MIN))

    def split_files(self) -> list[int]:
        """The indexes of the files that lie in more than one chunk."""
        starts = self._starts
        return [
            index
            for index in range(len(starts) - 1)
            if starts[index] // CHUNK_BYTES < (starts[index + 1] - 1) // CHUNK_BYTES
        ]
