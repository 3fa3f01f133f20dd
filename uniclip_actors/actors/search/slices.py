"""Long work as generators, run a moment at a time, so that it never holds the GIL for long."""

from collections import deque
from collections.abc import Generator
from typing import TypeVar

from uniclip_actors.runtime.ports import Clock

T = TypeVar("T")

Steps = Generator[None, None, T]
"""Yields wherever it may be paused, which is at least every few hundred microseconds."""

_STEPS_MAX = 400
"""The simulator's clock stands still within a slice, so this is what ends one there."""


def run_slice(steps: Steps[None], clock: Clock, length_s: float) -> bool:
    """Tells whether the work has ended."""
    until_s = clock.monotonic_s() + length_s
    for count, _ in enumerate(steps):
        if count >= _STEPS_MAX or clock.monotonic_s() >= until_s:
            return False
    return True


class Jobs(deque[Steps[None]]):
    """Work that is done in order. Only the first can have begun."""

    def close(self) -> None:
        """Ends every job, and so rolls back a transaction that is open."""
        while self:
            self.pop().close()
