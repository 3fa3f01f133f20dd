"""The facade over a daemon's socket."""

import threading
from contextlib import suppress
from itertools import count
from typing import Any, TypeVar

from uniclip_actors.messages.base import Message, Operation
from uniclip_actors.messages.errors import (
    INVALID_OPERATION,
    WOULD_DEADLOCK,
    EngineError,
    ProtocolError,
)
from uniclip_actors.messages.inspection import Inspection
from uniclip_actors.messages.socket import (
    DAEMON_GONE,
    VERSION_MISMATCH,
    Announcement,
    Call,
    Cancel,
    Inspect,
    Reply,
    Subscribe,
    ToClient,
)
from uniclip_actors.runtime.client import ANSWER_S, Client
from uniclip_actors.runtime.desk import Desk, Events, Pending
from uniclip_actors.runtime.facade import Facade
from uniclip_actors.version import VERSION

R = TypeVar("R")


class RemoteEngine(Facade):
    """Closing it cancels its operations and leaves the daemon running.

    A `Pending`'s id is this connection's own number for the call, not the engine's operation id.
    """

    def __init__(self, client: Client) -> None:
        if client.welcome.version != VERSION:
            client.close()
            raise EngineError(VERSION_MISMATCH)
        client.channel.socket.settimeout(None)
        self._client = client
        self._desk = Desk(self._withdraw, self._may_wait)
        self._ids = count(1)
        self._result_types: dict[int, object] = {}
        self._sending = threading.Lock()
        self._reader = threading.Thread(target=self._read, name="daemon-client", daemon=True)
        self._reader.start()

    def submit(self, operation: Operation[R], *, deadline_s: float | None = None) -> Pending[R]:
        if not isinstance(operation, Operation) or (deadline_s is not None and deadline_s <= 0):
            raise EngineError(INVALID_OPERATION)
        call = Call(next(self._ids), operation, deadline_s)  # type: ignore[arg-type]
        return self._ask(call, operation.result_type())

    def inspect(self) -> Inspection:
        inspection: Inspection = self._ask(Inspect(next(self._ids)), Inspection).wait(ANSWER_S)
        return inspection

    def events(self) -> Events:
        reader = super().events()
        with suppress(EngineError):  # With the daemon gone, the reader is closed already.
            self._ask(Subscribe(next(self._ids)), None).wait(ANSWER_S)
        return reader

    def close(self) -> None:
        self._client.channel.interrupt()
        if threading.current_thread() is not self._reader:
            self._reader.join()

    def _ask(self, request: Call | Inspect | Subscribe, result_type: object) -> Pending[Any]:
        pending = self._desk.open(str(request.id))
        self._result_types[request.id] = result_type
        try:
            self._send(request)
        except (EngineError, TypeError, ValueError, OverflowError) as error:
            failure = error.failure if isinstance(error, EngineError) else INVALID_OPERATION
            self._finish(Reply(request.id, failure=failure))
            raise EngineError(failure) from None
        return pending

    def _withdraw(self, call_id: str) -> None:
        self._send(Cancel(int(call_id)))

    def _send(self, request: Message) -> None:
        # If the connection has broken, the reader ends every call.
        with self._sending, suppress(OSError):
            self._client.channel.send(request)

    def _may_wait(self) -> None:
        if threading.current_thread() is self._reader:
            raise EngineError(WOULD_DEADLOCK)

    def _read(self) -> None:
        try:
            with suppress(OSError, ProtocolError):
                while True:
                    self._take(self._client.channel.receive(ToClient))
        finally:
            self._desk.close(DAEMON_GONE)
            self._client.close()

    def _take(self, frame: ToClient) -> None:
        if isinstance(frame, Announcement):
            self._desk.emit(self._client.event(frame))
        else:
            self._finish(frame)

    def _finish(self, reply: Reply) -> None:
        result_type = self._result_types.pop(reply.id)
        outcome = reply.failure or self._client.channel.convert(reply.result, result_type)
        self._desk.resolve(str(reply.id), outcome)
