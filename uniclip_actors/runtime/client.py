"""A connection to a daemon that makes one call at a time, on the caller's thread."""

import os
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from uniclip_actors.messages.base import Event, Operation
from uniclip_actors.messages.errors import STORAGE_UNAVAILABLE, EngineError, Failure, ProtocolError
from uniclip_actors.messages.socket import (
    DAEMON_FOREIGN,
    DAEMON_GONE,
    DAEMON_SILENT,
    DISPLAY_VARIABLES,
    NO_DAEMON,
    Announcement,
    Call,
    Hello,
    Reply,
    Stop,
    Subscribe,
    ToClient,
    Welcome,
)
from uniclip_actors.runtime import local

R = TypeVar("R")

ANSWER_S = 20.0
"""How long a daemon may take to greet, to stop, or to report a deadline that has passed."""


class Client:
    """It starts no thread and costs few imports. `RemoteEngine` is the full facade."""

    def __init__(self, path: Path) -> None:
        """Connects, whatever the daemon's version. Raises `NO_DAEMON` if there is none."""
        family = socket.AF_UNIX if local.UNIX_SOCKETS else socket.AF_INET
        self.channel = local.Channel(socket.socket(family))
        try:
            self.welcome = self._greet(path)
        except BaseException:
            self.close()
            raise

    def execute(
        self,
        operation: Operation[R],
        *,
        deadline_s: float | None = None,
        on_event: Callable[[Event], None] | None = None,
    ) -> R:
        """`on_event` hears every event that comes while the operation runs."""
        if on_event:
            self.ask(Subscribe(0), None)
        call = Call(0, operation, deadline_s)  # type: ignore[arg-type]
        wait_s = (deadline_s or operation.deadline_s) + ANSWER_S
        result: R = self.ask(call, operation.result_type(), wait_s, on_event)
        return result

    def ask(
        self,
        request: object,
        result_type: object,
        wait_s: float = ANSWER_S,
        on_event: Callable[[Event], None] | None = None,
    ) -> Any:
        frame = self._exchange(request, ToClient, wait_s)
        while isinstance(frame, Announcement):
            if on_event:
                on_event(self.event(frame))
            frame = self._exchange(None, ToClient, wait_s)
        assert isinstance(frame, Reply)
        if frame.failure:
            raise EngineError(frame.failure)
        return self.channel.convert(frame.result, result_type)

    def event(self, announcement: Announcement) -> Event:
        from uniclip_actors.messages.catalog import events

        shape = events()[announcement.event["type"]]
        event: Event = self.channel.convert(announcement.event, shape)
        return event

    def stop_daemon(self) -> None:
        """Returns when the daemon's process has closed its files, the profile's lease included."""
        try:
            self._exchange(Stop(), ToClient, ANSWER_S)
        except EngineError as error:
            if error.failure != DAEMON_GONE:
                raise

    def close(self) -> None:
        self.channel.socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _greet(self, path: Path) -> Welcome:
        tokens = self._connect(path)
        display = {name: os.environ.get(name, "") for name in DISPLAY_VARIABLES}
        usable = {name: value for name, value in display.items() if value.isprintable()}
        try:
            answer = self._exchange(Hello(usable, tokens.client_token), Welcome | Failure, ANSWER_S)
        except EngineError as error:
            # It was on its way out, and nothing has been asked of it yet.
            raise EngineError(
                NO_DAEMON if error.failure == DAEMON_GONE else error.failure
            ) from None
        if isinstance(answer, Failure):
            raise EngineError(answer)
        if answer.token != tokens.daemon_token:
            raise EngineError(NO_DAEMON)  # Another program has the port of a daemon that died.
        welcome: Welcome = answer
        return welcome

    def _connect(self, path: Path) -> local.Loopback:
        connection, tokens = self.channel.socket, local.Loopback(0, "", "")
        try:
            if local.UNIX_SOCKETS:
                local.at_socket_path(path, connection.connect)
            else:
                tokens = msgspec.json.decode(path.read_bytes(), type=local.Loopback)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection.connect(("127.0.0.1", tokens.port))
        except PermissionError as error:
            raise EngineError(
                STORAGE_UNAVAILABLE if local.is_mine(path) else DAEMON_FOREIGN
            ) from error
        except (OSError, msgspec.DecodeError) as error:
            raise EngineError(NO_DAEMON) from error
        if not local.is_same_user(connection):
            raise EngineError(DAEMON_FOREIGN)
        return tokens

    def _exchange(self, request: object | None, shape: object, wait_s: float) -> Any:
        try:
            self.channel.socket.settimeout(min(wait_s, 1e6))
            if request is not None:
                self.channel.send(request)
            return self.channel.receive(shape)
        except TimeoutError as error:
            raise EngineError(DAEMON_SILENT) from error
        except (OSError, ProtocolError) as error:
            raise EngineError(DAEMON_GONE) from error
