"""One thread and a virtual clock, on which every node runs in an order that the seed decides."""

import heapq
from collections import deque
from collections.abc import Callable, Coroutine, Generator
from contextlib import suppress
from itertools import count
from random import Random
from types import CoroutineType
from typing import Any, TypeVar

from uniclip_actors.runtime.cell import Cell
from uniclip_actors.runtime.ports import Job

T = TypeVar("T")

EPOCH_MS = 1_800_000_000_000
_HOP_S = 0.0002
_JOB_S = 0.002


class Crash(BaseException):
    """Unwinds the handler of a process that has just died, past every `except Exception`."""


class Scheduler:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.now_s = 0.0
        self._due: list[tuple[float, int, Callable[[], object]]] = []
        self._numbers = count()

    def call_later(self, delay_s: float, call: Callable[[], object]) -> None:
        due_s = self.now_s + delay_s if delay_s > 0 else self.now_s
        heapq.heappush(self._due, (due_s, next(self._numbers), call))

    def step(self, until_s: float) -> bool:
        """Makes the next call. If none is due by `until_s`, moves there and gives False."""
        if not self._due or self._due[0][0] > until_s:
            self.now_s = max(self.now_s, until_s)
            return False
        self.now_s, _, call = heapq.heappop(self._due)
        try:  # noqa: SIM105 - every step passes here, and suppress() costs more.
            call()
        except Crash:
            pass
        return True


class Pause:
    """Awaited by a simulated stream. `register` gets the function that wakes the job."""

    def __init__(self, register: Callable[[Callable[[], None]], object]) -> None:
        self.register = register

    def __await__(self) -> Generator["Pause", None, None]:
        yield self


class Process:
    """The clock and the threads of one run of a node. Once it is dead, none of its calls run."""

    def __init__(self, scheduler: Scheduler, observe: Callable[[str, Any], None]) -> None:
        """`observe` sees each letter, with its receiver's name, before it is delivered."""
        self.scheduler = scheduler
        self.observe = observe
        self.alive = True
        self.skew_ms = 0
        self._cells: list[Cell] = []

    def now_ms(self) -> int:
        return EPOCH_MS + int(self.scheduler.now_s * 1000) + self.skew_ms

    def monotonic_s(self) -> float:
        return self.scheduler.now_s

    def call_later(self, delay_s: float, call: Callable[[], None]) -> Callable[[], None]:
        calls = [call]
        self.scheduler.call_later(delay_s, lambda: self.alive and calls and calls.pop()())
        return calls.clear

    def open_inbox(self, name: str, deliver: Callable[[Any], None]) -> "_Inbox":
        self._cells.append(deliver.__self__)  # type: ignore[attr-defined]
        return _Inbox(self, name, deliver)

    def close_files(self) -> None:
        """Does for a dead process what the system would."""
        while self._cells:
            with suppress(Exception):
                self._cells.pop().resources.close()

    def run(self, job: Job[T], done: Callable[[T | Exception], None]) -> None:
        async def perform() -> T:
            result: Any = job()
            outcome: T = await result if isinstance(result, CoroutineType) else result
            return outcome

        self.call_later(self.scheduler.random.random() * _JOB_S, lambda: self._go(perform(), done))

    def give_way(self, up_to_s: float = 0.0) -> None:
        pass

    def pace(self) -> None:
        pass

    def rest(self) -> None:
        pass

    def owns_current_thread(self) -> bool:
        return False

    def join(self, timeout_s: float) -> None:
        pass

    def _go(self, task: Coroutine[Pause, None, T], done: Callable[[T | Exception], None]) -> None:
        def wake() -> None:
            self.call_later(0, lambda: self._go(task, done))

        try:
            pause = task.send(None)
        except StopIteration as returned:
            done(returned.value)
        except Exception as error:
            done(error)
        else:
            pause.register(wake)


class _Inbox:
    def __init__(self, process: Process, name: str, deliver: Callable[[Any], None]) -> None:
        self._process = process
        self._name = name
        self._deliver = deliver
        self._letters: deque[Any] = deque()

    def put(self, letter: Any) -> None:
        self._letters.append(letter)
        scheduler = self._process.scheduler
        scheduler.call_later(scheduler.random.random() * _HOP_S, self._take)

    def close(self) -> None:
        self._letters.clear()

    def _take(self) -> None:
        if self._process.alive and self._letters:
            letter = self._letters.popleft()
            self._process.observe(self._name, letter)
            self._deliver(letter)
