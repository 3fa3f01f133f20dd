"""The real clock, threads and disk. None of them keeps a thread that it does not need."""

import heapq
import os
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from queue import Empty, SimpleQueue
from types import CoroutineType
from typing import Any, TypeVar

import pykka

from uniclip_actors.runtime.heap import release_free_memory
from uniclip_actors.runtime.ports import Job

T = TypeVar("T")

WORKER_IDLE_S = 20.0
_BUSY_S = 0.000_02
_STAY_AWAY_S = 0.001
_PACE_STEP_S = 0.002
_PACE_S_MAX = 0.012
_PACE_SHARE = 0.2
"""The most of its time that a transfer gives up, in a process that is always busy."""


class SystemThreads:
    """pykka threads for actors, and a pool of workers that grows and shrinks with the work.

    All are daemon threads: Python waits for any other before it runs its exit handlers, and it is
    an exit handler that shuts a forgotten engine down.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[SimpleQueue[Callable[[], None] | None]] = []
        self._threads: list[threading.Thread] = []
        self._resting = False

    def open_inbox(self, name: str, deliver: Callable[[Any], None]) -> "_PykkaInbox":
        return _PykkaInbox(_Mailbox.start(name, deliver, self._enlist))

    def run(self, job: Job[T], done: Callable[[T | Exception], None]) -> None:
        self.spawn(lambda: done(_outcome(job)))

    def spawn(self, task: Callable[[], None]) -> None:
        with self._lock:
            self._resting = False
            if self._idle:
                self._idle.pop().put(task)  # The most recent one has the warmest caches.
                return
        tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        tasks.put(task)
        threading.Thread(target=self._serve, args=(tasks,), name="worker", daemon=True).start()

    def rest(self) -> None:
        with self._lock:
            self._resting = True
            while self._idle:
                self._idle.pop().put(None)

    def owns_current_thread(self) -> bool:
        return threading.current_thread() in self._threads

    def join(self, timeout_s: float) -> None:
        deadline_s = time.monotonic() + timeout_s
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join(max(0.0, deadline_s - time.monotonic()))

    def _enlist(self) -> None:
        with self._lock:
            alive = [thread for thread in self._threads if thread.is_alive()]
            self._threads = [*alive, threading.current_thread()]

    def _serve(self, tasks: SimpleQueue[Callable[[], None] | None]) -> None:
        self._enlist()
        task = tasks.get()
        while task:
            task()
            task = None  # An idle worker must not keep a clip or a key alive.
            with self._lock:
                if self._resting:
                    return
                self._idle.append(tasks)
            try:
                task = tasks.get(timeout=WORKER_IDLE_S)
            except Empty:
                release_free_memory()
                with self._lock:
                    if tasks in self._idle:
                        self._idle.remove(tasks)
                        return
                task = tasks.get()


def _outcome(job: Job[T]) -> T | Exception:
    try:
        result: Any = job()
        if isinstance(result, CoroutineType):
            result.send(None)
            raise RuntimeError("a job awaited something other than a stream")
    except StopIteration as returned:
        result = returned.value
    except Exception as error:
        return error
    outcome: T = result
    return outcome


class _Mailbox(pykka.ThreadingActor):
    use_daemon_thread = True

    def __init__(self, name: str, deliver: Callable[[Any], None], enlist: Callable[[], None]):
        super().__init__()
        self._name = name
        self._deliver = deliver
        self._enlist = enlist

    @staticmethod
    def _create_actor_inbox() -> Any:
        return SimpleQueue()  # Written in C, so a hop costs a fraction of what Queue's does.

    def on_start(self) -> None:
        threading.current_thread().name = self._name
        self._enlist()
        # The registry is the whole process's. A host that uses pykka too would stop these actors
        # with its own `stop_all`, and the engine could then never answer or shut down.
        pykka.ActorRegistry.unregister(self.actor_ref)

    def on_receive(self, message: list[Any]) -> None:
        # pykka holds on to a message until the next one comes. Emptying the wrapper frees a clip.
        self._deliver(message.pop())


class _PykkaInbox:
    def __init__(self, reference: "pykka.ActorRef[Any]") -> None:
        self._reference = reference

    def put(self, letter: Any) -> None:
        try:  # noqa: SIM105 - every message passes here, and suppress() costs more.
            self._reference.tell([letter])
        except pykka.ActorDeadError:
            pass

    def close(self) -> None:
        self._reference.stop(block=False)


def _others_cpu_s() -> float:
    return time.process_time() - time.thread_time()


class _Pace(threading.local):
    others_s = 0.0
    paid_s = 0.0
    """The time up to which this thread has given up its share."""


class SystemClock:
    def __init__(self, threads: SystemThreads) -> None:
        self._threads = threads
        self._changed = threading.Condition()
        self._due: list[tuple[float, int]] = []
        self._calls: dict[int, Callable[[], None]] = {}
        self._numbers = count()
        self._ticking = False
        self._paces = _Pace()

    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def monotonic_s(self) -> float:
        return time.monotonic()

    def give_way(self, up_to_s: float = 0.0) -> None:
        until_s, others_s = time.monotonic() + up_to_s, _others_cpu_s()
        time.sleep(0.000_001)  # With no time at all, this thread could take the GIL back first.
        # A paste lets go of the GIL at each system call, and would wait a slice to get it back.
        while time.monotonic() < until_s and _others_cpu_s() - others_s > _BUSY_S:
            others_s = _others_cpu_s()
            time.sleep(_STAY_AWAY_S)

    def pace(self) -> None:
        # Not a lower priority: a starved thread that held the GIL would stall the whole engine.
        if hasattr(os, "sched_yield"):
            os.sched_yield()
        pace = self._paces
        pace.paid_s = max(pace.paid_s, time.monotonic() - _PACE_S_MAX / _PACE_SHARE)
        while True:
            before_s, pace.others_s = pace.others_s, _others_cpu_s()
            if pace.others_s - before_s < _BUSY_S or pace.paid_s > time.monotonic():
                return
            pace.paid_s += _PACE_STEP_S / _PACE_SHARE
            time.sleep(_PACE_STEP_S)

    def call_later(self, delay_s: float, call: Callable[[], None]) -> Callable[[], None]:
        number = next(self._numbers)
        with self._changed:
            self._calls[number] = call
            heapq.heappush(self._due, (time.monotonic() + delay_s, number))
            if not self._ticking:
                self._ticking = True
                self._threads.spawn(self._tick)
            elif self._due[0][1] == number:
                self._changed.notify()

        def cancel() -> None:
            self._calls.pop(number, None)

        return cancel

    def rest(self) -> None:
        with self._changed:
            self._changed.notify()

    def _tick(self) -> None:
        while call := self._next_call():
            call()

    def _next_call(self) -> Callable[[], None] | None:
        with self._changed:
            while self._due:
                at_s, number = self._due[0]
                if number in self._calls and (wait_s := at_s - time.monotonic()) > 0:
                    self._changed.wait(min(wait_s, threading.TIMEOUT_MAX))
                    continue
                heapq.heappop(self._due)
                if call := self._calls.pop(number, None):
                    return call
            self._ticking = False
            return None


class SystemDisk:
    flushes = True

    def commit(self) -> AbstractContextManager[object]:
        return nullcontext()
