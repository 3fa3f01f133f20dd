"""The host's side of an engine: operations in flight, and readers of events."""

import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Generic, Self, TypeVar

from uniclip_actors.messages.base import Event
from uniclip_actors.messages.errors import (
    BUSY,
    DEADLINE_EXCEEDED,
    NOT_RUNNING,
    EngineError,
    Failure,
)
from uniclip_actors.messages.events.engine import RefreshRequired

R = TypeVar("R")

OPERATIONS_MAX = 4096
EVENTS_MAX = 1024


class Pending(Generic[R]):
    """An operation in flight. Wait for it, await it or cancel it."""

    def __init__(self, id: str, withdraw: Callable[[str], None], may_wait: Callable[[], None]):
        self.id = id
        self.future: Future[R] = Future()
        """For callbacks, which run on the engine's thread and so must be quick."""
        self.future.set_running_or_notify_cancel()  # Only the engine may end it.
        self._withdraw = withdraw
        self._may_wait = may_wait

    def wait(self, timeout_s: float | None = None) -> R:
        """Gives the result or raises `EngineError`. A time-out here leaves the operation going."""
        if not self.future.done():
            self._may_wait()
        try:
            return self.future.result(timeout_s)
        except TimeoutError:
            raise EngineError(DEADLINE_EXCEEDED) from None

    def cancel(self) -> None:
        """Ends the operation as cancelled, unless it has ended already."""
        self._withdraw(self.id)

    def __await__(self) -> Generator[Any, None, R]:
        import asyncio

        try:
            return (yield from asyncio.wrap_future(self.future).__await__())
        except asyncio.CancelledError:
            self.cancel()
            raise


class Events:
    """One reader's events from now on, for `for` or `async for`. It ends when the engine stops."""

    def __init__(self, leave: Callable[["Events"], None], may_wait: Callable[[], None]) -> None:
        self._queue: deque[Event] = deque()
        self._changed = threading.Condition()
        self._wake: Callable[[], object] | None = None
        self._closed = False
        self._leave = leave
        self._may_wait = may_wait

    def get(self, timeout_s: float | None = None) -> Event | None:
        """Gives None after the time-out, and at the end of the stream."""
        if timeout_s != 0 and not self._queue and not self._closed:
            self._may_wait()
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed, timeout_s)
            return self._queue.popleft() if self._queue else None

    def put(self, event: Event) -> None:
        with self._changed:
            if len(self._queue) >= EVENTS_MAX:
                self._queue = deque([RefreshRequired()])
            self._queue.append(event)
            self._notify()

    def close(self) -> None:
        self._leave(self)
        with self._changed:
            self._closed = True
            self._notify()

    def _notify(self) -> None:
        self._changed.notify_all()
        wake, self._wake = self._wake, None
        if wake:
            with suppress(RuntimeError):  # The reader's event loop has closed.
                wake()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        if (event := self.get()) is None:
            raise StopIteration
        return event

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        import asyncio

        loop, arrived = asyncio.get_running_loop(), asyncio.Event()
        while True:
            with self._changed:
                if self._queue:
                    return self._queue.popleft()
                if self._closed:
                    raise StopAsyncIteration
                arrived.clear()
                self._wake = lambda: loop.call_soon_threadsafe(arrived.set)
            await arrived.wait()


class Desk:
    """Matches results to those who wait for them, and fans events out. Any thread may call it."""

    def __init__(self, withdraw: Callable[[str], None], may_wait: Callable[[], None]) -> None:
        """`may_wait` raises if the calling thread would deadlock by waiting."""
        self._withdraw = withdraw
        self.may_wait = may_wait
        self._lock = threading.Lock()
        self._pending: dict[str, Pending[Any]] = {}
        self._readers: tuple[Events, ...] = ()
        self.closed = False
        self._why_closed = NOT_RUNNING
        self.observers: list[Callable[[Event], None]] = []
        """Called with each event on the engine's thread, so they must be quick."""

    def open(self, operation_id: str) -> Pending[Any]:
        with self._lock:
            if self.closed:
                raise EngineError(self._why_closed)
            if len(self._pending) >= OPERATIONS_MAX:
                raise EngineError(BUSY)
            pending: Pending[Any] = Pending(operation_id, self._withdraw, self.may_wait)
            self._pending[operation_id] = pending
            return pending

    def resolve(self, operation_id: str, result: object) -> None:
        with self._lock:
            pending = self._pending.pop(operation_id, None)
        if pending and isinstance(result, Failure):
            pending.future.set_exception(EngineError(result))
        elif pending:
            pending.future.set_result(result)

    def events(self) -> Events:
        reader = Events(self._leave, self.may_wait)
        with self._lock:
            self._readers += (reader,)
            closed = self.closed
        if closed:
            reader.close()
        return reader

    def emit(self, event: Event) -> None:
        for observer in self.observers:
            observer(event)
        for reader in self._readers:
            reader.put(event)

    def close(self, failure: Failure = NOT_RUNNING) -> None:
        with self._lock:
            self.closed, self._why_closed = True, failure
        for operation_id in list(self._pending):
            self.resolve(operation_id, failure)
        for reader in self._readers:
            reader.close()

    def _leave(self, reader: Events) -> None:
        with self._lock:
            self._readers = tuple(each for each in self._readers if each is not reader)
