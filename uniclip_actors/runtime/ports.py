"""How actors reach the world. Each port has a real implementation and a simulated one."""

from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from uniclip_actors.runtime.network import Network

T = TypeVar("T")

Job = Callable[[], T | Coroutine[Any, Any, T]]
"""Slow work. One that uses a stream is a coroutine function, and awaits nothing else: on a real
worker its awaits simply block, and in the simulator they let other work run."""


class Clock(Protocol):
    def now_ms(self) -> int:
        """Unix time, which may be wrong and may jump."""

    def monotonic_s(self) -> float: ...

    def give_way(self, up_to_s: float = 0.0) -> None:
        """Lets any thread that is waiting for the GIL have it, between slices of long work.

        It stays away while other threads are busy, for `up_to_s` at most.
        """

    def pace(self) -> None:
        """Between chunks of a transfer: lets other work have the processor, at little cost."""

    def call_later(self, delay_s: float, call: Callable[[], None]) -> Callable[[], None]:
        """Returns a function that cancels the call."""

    def rest(self) -> None:
        """Gives up its thread, if no call is waiting."""


class Inbox(Protocol):
    def put(self, letter: Any) -> None: ...

    def close(self) -> None:
        """Lets its thread end, without waiting for that."""


class Threads(Protocol):
    def open_inbox(self, name: str, deliver: Callable[[Any], None]) -> Inbox:
        """Letters are delivered in order, one at a time, on one thread."""

    def run(self, job: Job[T], done: Callable[[T | Exception], None]) -> None:
        """Runs a job on a worker."""

    def rest(self) -> None:
        """Ends idle workers now, and busy ones when they finish."""

    def owns_current_thread(self) -> bool: ...

    def join(self, timeout_s: float) -> None:
        """Waits for every thread to end."""


class Disk(Protocol):
    flushes: bool
    """False only in the simulator, whose crashes lose nothing that was written."""

    def commit(self) -> AbstractContextManager[object]:
        """Surrounds each step that makes data durable. The simulator crashes and fills up here."""


@dataclass(frozen=True)
class Ports:
    clock: Clock
    threads: Threads
    disk: Disk
    network: Network
    random: Callable[[int], bytes]
    stretch: Callable[[bytes, bytes, Any, int], bytes]
    """`crypto.sodium.argon2id`."""
