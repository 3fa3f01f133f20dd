"""A TCP connection. The supervisor's thread writes to it, and the loop's thread reads."""

import asyncio
import errno
import socket
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Lock, RLock

from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations.network import CANNOT_LISTEN, PORT_IN_USE
from uniclip_actors.network.loop import Loop
from uniclip_actors.network.pulse import Pulse
from uniclip_actors.network.records import HEARTBEAT, Inflow
from uniclip_actors.runtime.network import Buffer, Readable, Report

STRANGER_BACKLOG_BYTES_MAX = 4 << 20
MEMBER_BACKLOG_BYTES_MAX = 128 << 20
STALL_S_MAX = 120.0
"""A dead peer ends its streams with its link. This is for one that lives and does nothing."""

# Below the size at which malloc maps fresh pages, which costs more than reading a short clip.
_READ_BYTES = 120 << 10


class TcpConnection:
    path = "tcp"

    def __init__(
        self,
        sock: socket.socket,
        host: str,
        loop: Loop,
        pulse: Pulse,
        report: Callable[[Report], None],
        dial_again: Callable[[object], None],
        closed: Callable[["TcpConnection"], None],
    ) -> None:
        self.host = host
        self.heard_s = 0.0
        self.branch = dial_again
        self._socket = sock
        self._loop = loop
        self._pulse = pulse
        self._closed = closed
        self._inflow = Inflow(lambda: report(Readable(self)))
        self._lock = RLock()
        self._backlog: deque[memoryview] = deque()
        self._backlog_bytes = 0
        self._backlog_bytes_max = STRANGER_BACKLOG_BYTES_MAX
        self._open = True
        self._paused = False
        sock.setblocking(False)
        with suppress(OSError):  # Some systems refuse this once the other end has gone.
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        loop.asyncio.add_reader(sock, self._read)

    def send(self, records: Buffer) -> None:
        with self._lock:
            if not self._open:
                return
            sent = 0 if self._backlog else self._write(records)
            if sent == len(records):
                return
            if not self._backlog:
                self._loop.soon(self._await_room)
            self._backlog.append(memoryview(records)[sent:])
            self._backlog_bytes += len(records) - sent
            if self._backlog_bytes > self._backlog_bytes_max:
                self.close()

    def take(self) -> list[memoryview] | None:
        with self._lock:
            if self._paused:
                self._paused = False
                self._loop.soon(self._resume)
            return self._inflow.take()

    def keep_alive(self) -> None:
        self._loop.soon(self._pulse.add, self)

    def trust(self) -> None:
        self._inflow.widen()
        self._backlog_bytes_max = MEMBER_BACKLOG_BYTES_MAX

    def beat(self) -> None:
        if self._paused:
            self.heard_s = time.monotonic()  # The silence is ours.
        if not self._backlog:
            self.send(HEARTBEAT)

    def into_pipe(self) -> "TcpPipe":
        with self._lock:
            # The loop closes its own descriptor, and so never watches one that was reused.
            pipe = TcpPipe(self._socket.dup() if self._open else None, self._inflow.unread())
            self.close()
        return pipe

    def close(self) -> None:
        with self._lock:
            if self._open:
                self._open = False
                self._backlog.clear()
                self._loop.soon(self._release)
                self._inflow.end()

    def _write(self, data: Buffer) -> int:
        try:
            return self._socket.send(data)
        except BlockingIOError:
            return 0
        except OSError:
            return len(data)  # The reader finds the error too, after what has arrived.

    def _read(self) -> None:
        with self._lock:
            if not self._open:
                return
            try:
                data = self._socket.recv(min(_READ_BYTES, self._inflow.room))
            except BlockingIOError:
                return
            except OSError:
                data = b""
            if not data:
                self.close()
                return
            self.heard_s = time.monotonic()
            self._inflow.feed(data)
            if self._inflow.room <= 0:
                self._paused = True
                self._loop.asyncio.remove_reader(self._socket)

    def _resume(self) -> None:
        if self._open:
            self._loop.asyncio.add_reader(self._socket, self._read)

    def _await_room(self) -> None:
        if self._open:
            self._loop.asyncio.add_writer(self._socket, self._flush)

    def _flush(self) -> None:
        with self._lock:
            while self._backlog:
                sent = self._write(self._backlog[0])
                self._backlog_bytes -= sent
                if sent < len(self._backlog[0]):
                    self._backlog[0] = self._backlog[0][sent:]
                    return
                self._backlog.popleft()
            self._loop.asyncio.remove_writer(self._socket)

    def _release(self) -> None:
        self._loop.asyncio.remove_reader(self._socket)
        self._loop.asyncio.remove_writer(self._socket)
        self._socket.close()
        self._pulse.discard(self)
        self._closed(self)


class TcpPipe:
    def __init__(self, sock: socket.socket | None, unread: bytes) -> None:
        self._socket = sock
        self._unread = memoryview(unread)
        self._lock = Lock()
        self._users = 0
        if sock:
            sock.settimeout(STALL_S_MAX)

    async def send(self, data: Buffer) -> None:
        with self._in_use() as sock:
            sock.sendall(data)

    async def receive_into(self, buffer: memoryview) -> int:
        if size := min(len(buffer), len(self._unread)):
            buffer[:size], self._unread = self._unread[:size], self._unread[size:]
            return size
        with self._in_use() as sock:
            if size := sock.recv_into(buffer):
                return size
        raise ConnectionResetError("the stream has ended")

    def close(self) -> None:
        with self._lock:
            sock, self._socket = self._socket, None
            if sock:
                with suppress(OSError):
                    sock.shutdown(socket.SHUT_RDWR)  # This wakes a worker that waits on it.
                if not self._users:
                    sock.close()

    @contextmanager
    def _in_use(self) -> Iterator[socket.socket]:
        """Keeps the descriptor from being closed, and perhaps reused, under a system call."""
        with self._lock:
            if (sock := self._socket) is None:
                raise ConnectionAbortedError("the stream is closed")
            self._users += 1
        try:
            yield sock
        finally:
            with self._lock:
                self._users -= 1
                if self._socket is None and not self._users:
                    sock.close()


async def connect(host: str, port: int) -> socket.socket:
    loop = asyncio.get_running_loop()
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
    except socket.gaierror:
        from aiohappyeyeballs import start_connection

        named = await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        return await start_connection(named, happy_eyeballs_delay=0.1)
    family, *_, address = found[0]
    sock = socket.socket(family)
    try:
        sock.setblocking(False)
        await loop.sock_connect(sock, address)
    except BaseException:
        sock.close()
        raise
    return sock


def listen_on(host: str, port: int) -> socket.socket:
    ipv6 = ":" in host
    try:
        listener = socket.create_server(
            (host, port),
            family=socket.AF_INET6 if ipv6 else socket.AF_INET,
            backlog=512,
            dualstack_ipv6=host == "::" and socket.has_dualstack_ipv6(),
        )
    except (OSError, OverflowError, TypeError) as error:
        taken = getattr(error, "errno", None) == errno.EADDRINUSE
        raise EngineError(PORT_IN_USE if taken else CANNOT_LISTEN) from error
    listener.setblocking(False)
    return listener


def reserve(host: str, port: int) -> socket.socket:
    """Keeps others from listening on a port, while connections to it are still refused."""
    with listen_on(host, port) as listener:
        family, address = listener.family, listener.getsockname()
    holder = socket.socket(family)
    with suppress(OSError):  # Whoever has just taken it is reported when the session starts.
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(address)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
    return holder
