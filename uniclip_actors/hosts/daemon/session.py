"""One client of the daemon's socket."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, assert_never

import msgspec

from uniclip_actors.compat.switch import PhoneSwitch
from uniclip_actors.messages.base import Message, Operation
from uniclip_actors.messages.catalog import operations
from uniclip_actors.messages.errors import BUSY, INVALID_OPERATION, EngineError, ProtocolError
from uniclip_actors.messages.operations.engine import Shutdown
from uniclip_actors.messages.socket import (
    Announcement,
    Call,
    Cancel,
    Inspect,
    ReloadPhones,
    Reply,
    Stop,
    Subscribe,
    ToDaemon,
)
from uniclip_actors.runtime.desk import Events, Pending
from uniclip_actors.runtime.facade import Facade
from uniclip_actors.runtime.local import Channel

CALLS_MAX = 1024
"""In flight for one client. A call counts until its reply is written."""


class Session:
    """Replies and events are written by threads of their own, so a slow client slows nobody."""

    def __init__(
        self, channel: Channel, engine: Facade, phones: PhoneSwitch, stop_daemon: Callable[[], None]
    ) -> None:
        self._channel = channel
        self._engine = engine
        self._phones = phones
        self._stop_daemon = stop_daemon
        self._calls: dict[int, Pending[Any]] = {}
        self._finished: SimpleQueue[tuple[int, Future[Any], bool] | None] = SimpleQueue()
        self._events: Events | None = None
        self._sending = threading.Lock()
        self._replier = threading.Thread(target=self._send_replies, name="replies", daemon=True)
        self._announcer = threading.Thread(target=self._send_events, name="events", daemon=True)
        self._replier.start()

    def serve(self) -> None:
        """Returns when the client has gone, and cancels what it had asked for."""
        try:
            with suppress(OSError, ProtocolError):
                while True:
                    self._take(self._channel.receive(ToDaemon))
        finally:
            self._channel.interrupt()
            for pending in list(self._calls.values()):
                pending.cancel()

    def flush(self, timeout_s: float) -> None:
        """Writes the replies and events that are ready, and no later ones."""
        self._finished.put(None)
        if self._events:
            self._events.close()
        for writer in (self._replier, self._announcer):
            if writer.is_alive():
                writer.join(timeout_s)

    def _take(self, request: ToDaemon) -> None:
        match request:
            case Call():
                try:
                    self._submit(request)
                except EngineError as error:
                    self._send(Reply(request.id, failure=error.failure))
            case Cancel():
                if pending := self._calls.get(request.id):
                    pending.cancel()
            case Subscribe():
                if self._events is None:
                    self._events = self._engine.events()
                    self._announcer.start()
                self._send(Reply(request.id))
            case Inspect():
                self._send(Reply(request.id, self._engine.inspect()))
            case ReloadPhones():
                self._send(Reply(request.id, failure=self._phones.reload()))
            case Stop():
                self._stop_daemon()
            case _:
                assert_never(request)

    def _submit(self, call: Call) -> None:
        if call.id in self._calls:
            raise ProtocolError("a call id was used twice")
        if len(self._calls) >= CALLS_MAX:
            raise EngineError(BUSY)
        operation = self._read_operation(call.operation)
        pending = self._engine.submit(operation, deadline_s=call.deadline_s)
        # The callback lives as long as the result, and must not keep the call's content with it.
        call_id, is_last = call.id, isinstance(operation, Shutdown)
        self._calls[call_id] = pending
        pending.future.add_done_callback(lambda done: self._finished.put((call_id, done, is_last)))

    def _read_operation(self, fields: dict[str, Any]) -> Operation[Any]:
        shape = operations().get(str(fields.get("type")))
        # A misspelt `targets` would otherwise mean every device.
        if shape is None or not fields.keys() <= {"type", *shape.__struct_encode_fields__}:
            raise EngineError(INVALID_OPERATION)
        try:
            operation: Operation[Any] = self._channel.convert(fields, shape)
        except ProtocolError as error:
            raise EngineError(INVALID_OPERATION) from error
        return operation

    def _send_replies(self) -> None:
        while finished := self._finished.get():
            self._reply(*finished)
            del finished  # Or a client that idles would keep its last clip in memory.

    def _reply(self, call_id: int, done: Future[Any], is_last: bool) -> None:
        del self._calls[call_id]
        try:
            self._send(Reply(call_id, done.result()))
        except EngineError as error:
            self._send(Reply(call_id, failure=error.failure))
        if is_last:
            self._stop_daemon()

    def _send_events(self) -> None:
        for event in self._events or ():
            self._send(Announcement(event))  # type: ignore[arg-type]

    def _send(self, frame: Message) -> None:
        with self._sending:
            try:
                self._channel.send(frame)
            except OSError:
                self._channel.interrupt()
            except (TypeError, ValueError, OverflowError, msgspec.EncodeError):
                self._channel.interrupt()  # Or the client would wait for this frame for ever.
                raise
