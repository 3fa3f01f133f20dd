"""Listens on the daemon's socket, and lets the same user in."""

import hmac
import os
import select
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from uniclip_actors.compat.switch import PhoneSwitch
from uniclip_actors.hosts.clipboards import HostClipboard
from uniclip_actors.hosts.daemon.session import Session
from uniclip_actors.hosts.private import replace_private_file
from uniclip_actors.messages.errors import Category, EngineError, Failure, ProtocolError
from uniclip_actors.messages.socket import DAEMON_FOREIGN, TOO_MANY_CLIENTS, Hello, Welcome
from uniclip_actors.runtime import local
from uniclip_actors.runtime.facade import Facade
from uniclip_actors.version import VERSION

CLIENTS_MAX = 64
GREETING_S = 5.0
FLUSH_S = 1.0

SOCKET_UNAVAILABLE = Failure(
    "socket_unavailable",
    Category.UNAVAILABLE,
    "The daemon's socket cannot be made in the profile's folder; keep that on a local disk.",
)


class Server:
    def __init__(
        self, path: Path, engine: Facade, clipboard: HostClipboard, phones: PhoneSwitch
    ) -> None:
        """The caller's engine holds the profile's lease, so any socket at `path` is a dead one."""
        self._path = path
        self._engine = engine
        self._clipboard = clipboard
        self._phones = phones
        self._sessions: set[Session] = set()
        self._lock = threading.Lock()
        # Past the limit, a few more are let in, to be told so.
        self._connections = threading.Semaphore(2 * CLIENTS_MAX)
        self._tokens = local.Loopback(0, "", "")
        self._woken, self.waker = socket.socketpair()
        """A byte written to `waker` ends `serve`."""
        self.waker.setblocking(False)
        try:
            self._listener = self._listen_unix() if local.UNIX_SOCKETS else self._listen_loopback()
        except OSError as error:
            raise EngineError(SOCKET_UNAVAILABLE) from error

    def serve(self) -> None:
        """Returns after `stop`, and takes no more clients."""
        with self._listener, self._woken:
            while self._woken not in select.select([self._listener, self._woken], [], [])[0]:
                try:
                    connection, _ = self._listener.accept()
                except OSError:
                    time.sleep(0.1)  # Out of file descriptors, and the client is still waiting.
                    continue
                if self._connections.acquire(blocking=False):
                    threading.Thread(
                        target=self._attend, args=(connection,), name="client", daemon=True
                    ).start()
                else:
                    connection.close()

    def stop(self) -> None:
        """Any thread may call it."""
        with suppress(OSError):
            self.waker.send(b"\0")

    def flush(self) -> None:
        """Gives clients the failures with which the engine's shutdown ended their calls."""
        deadline_s = time.monotonic() + FLUSH_S
        for session in list(self._sessions):
            session.flush(max(0.0, deadline_s - time.monotonic()))
        self.waker.close()

    def _listen_unix(self) -> socket.socket:
        listener = socket.socket(socket.AF_UNIX)
        self._path.unlink(missing_ok=True)
        local.at_socket_path(self._path, listener.bind)
        self._path.chmod(0o600)
        listener.listen(2 * CLIENTS_MAX)
        return listener

    def _listen_loopback(self) -> socket.socket:
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = listener.getsockname()[1]
        self._tokens = local.Loopback(port, os.urandom(32).hex(), os.urandom(32).hex())
        replace_private_file(self._path, msgspec.json.encode(self._tokens))
        return listener

    def _attend(self, connection: socket.socket) -> None:
        channel = local.Channel(connection)
        try:
            with connection, suppress(OSError, ProtocolError):
                self._converse(channel)
        finally:
            self._connections.release()

    def _converse(self, channel: local.Channel) -> None:
        channel.socket.settimeout(GREETING_S)
        frame = channel.read_frame(local.GREETING_BYTES_MAX)
        channel.json = frame.startswith(b"{")
        hello: Hello = channel.decode(frame, Hello)
        has_token = hmac.compare_digest(hello.token.encode(), self._tokens.client_token.encode())
        if not (has_token and local.is_same_user(channel.socket)):
            channel.send(DAEMON_FOREIGN)
            return
        with self._lock:
            if len(self._sessions) >= CLIENTS_MAX:
                channel.send(TOO_MANY_CLIENTS)
                return
            session = Session(channel, self._engine, self._phones, self.stop)
            self._sessions.add(session)
        try:
            self._clipboard.offer_display(hello.display or {})
            problem = self._clipboard.problem
            channel.send(Welcome(VERSION, os.getpid(), problem, self._tokens.daemon_token))
            channel.socket.settimeout(None)
            session.serve()
        finally:
            self._sessions.discard(session)
            session.flush(FLUSH_S)
