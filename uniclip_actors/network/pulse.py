"""Signs of life. They stay on the network's thread, so an idle link wakes no actor."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol

from uniclip_actors.network.loop import Loop
from uniclip_actors.runtime.network import SILENCE_S_MAX

_BEAT_S = 1.5
_SLEEP_S_MIN = 10.0


class Living(Protocol):
    heard_s: float

    def beat(self) -> None: ...

    def close(self) -> None: ...


class Pulse:
    """One timer for all connections. Only the loop's thread may call it."""

    def __init__(self, loop: Loop, woke: Callable[[], None]) -> None:
        self._loop = loop.asyncio
        self._woke = woke
        self._living: set[Living] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._beat_due_s = self._wall_s = 0.0

    def add(self, connection: Living) -> None:
        connection.heard_s = time.monotonic()
        self._living.add(connection)
        if self._timer is None:
            self._wall_s = time.time()
            self._timer = self._loop.call_later(_BEAT_S, self._tick)

    def discard(self, connection: Living) -> None:
        self._living.discard(connection)

    def _tick(self) -> None:
        now_s, self._timer = time.monotonic(), None
        # The monotonic clock stands still while a machine sleeps, and the wall clock does not.
        before_s, self._wall_s = self._wall_s, time.time()
        if self._wall_s - before_s > _SLEEP_S_MIN:
            self._woke()
        if beat := now_s >= self._beat_due_s:
            self._beat_due_s = now_s + _BEAT_S
        next_s = self._beat_due_s
        for connection in list(self._living):
            if now_s >= connection.heard_s + SILENCE_S_MAX:
                self._living.discard(connection)
                connection.close()
                continue
            if beat:
                connection.beat()
            next_s = min(next_s, connection.heard_s + SILENCE_S_MAX)
        if self._living:
            self._timer = self._loop.call_at(next_s, self._tick)
