"""A long list that stays packed in memory, and is opened a page at a time."""

import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Generic, TypeVar

T = TypeVar("T")

PAGE_LENGTH = 8192


class Pages(Generic[T]):
    """Indexing is quick while each thread goes through it in order."""

    def __init__(self, unpack: Callable[[bytes], list[T]], packed: Iterable[bytes] = ()) -> None:
        """Every page but the last holds `PAGE_LENGTH` values."""
        self.packed = list(packed)
        self.rest: list[T] = []
        """What follows the packed pages."""
        self._unpack = unpack
        self._latest: tuple[int, list[T]] = (-1, [])
        self._thread = threading.local()

    def append(self, value: T, pack: Callable[[list[T]], bytes]) -> None:
        self.rest.append(value)
        if len(self.rest) == PAGE_LENGTH:
            self.packed.append(pack(self.rest))
            self.rest = []

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(map(self.page, range(len(self.packed) + 1)))

    def __getitem__(self, index: int) -> T:
        number = index // PAGE_LENGTH
        held: tuple[int, list[T]] = getattr(self._thread, "held", self._latest)
        if held[0] != number:
            held = self._thread.held = number, self.page(number)
        return held[1][index % PAGE_LENGTH]

    def page(self, number: int) -> list[T]:
        if number == len(self.packed):
            return self.rest
        if (latest := self._latest)[0] != number:
            latest = self._latest = number, self._unpack(self.packed[number])
        return latest[1]
