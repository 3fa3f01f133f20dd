"""What a host's analytics sink is told. This file is the whole list."""

from collections import deque
from contextlib import suppress
from threading import Lock

from uniclip_actors.messages.base import Event
from uniclip_actors.messages.events.clipboard import ClipReceived, DeliveryChanged
from uniclip_actors.messages.events.engine import ActorFailed, OperationFinished, StateChanged
from uniclip_actors.runtime.capabilities import AnalyticsSink
from uniclip_actors.runtime.ports import Threads

_BACKLOG_MAX = 256


def _record_of(event: Event) -> tuple[str, dict[str, str]] | None:
    match event:
        case OperationFinished(_, operation, outcome, failure):
            code = failure.code if failure else ""
            return "operation_finished", {"operation": operation, "outcome": outcome, "code": code}
        case ClipReceived(kind=kind):
            return "clip_received", {"kind": kind}
        case DeliveryChanged(state=state):
            return "delivery_changed", {"state": state}
        case StateChanged(lifecycle):
            return "state_changed", {"state": lifecycle}
        case ActorFailed(actor, failure):
            return "actor_failed", {"actor": actor, "code": failure.code}
        case _:
            return None


class Analytics:
    """Feeds the sink from one worker. A slow sink loses records, and a failing one is ignored."""

    def __init__(self, sink: AnalyticsSink, threads: Threads) -> None:
        self._sink = sink
        self._threads = threads
        self._backlog: deque[tuple[str, dict[str, str]]] = deque(maxlen=_BACKLOG_MAX)
        self._feeding = Lock()

    def observe(self, event: Event) -> None:
        if record := _record_of(event):
            self._backlog.append(record)
            self._start()

    def _start(self, _: object = None) -> None:
        if self._backlog and self._feeding.acquire(blocking=False):
            self._threads.run(self._feed, self._start)

    def _feed(self) -> None:
        while self._backlog:
            name, fields = self._backlog.popleft()
            with suppress(Exception):
                self._sink.record(name, {**self._sink.platform, **fields})
        self._feeding.release()
