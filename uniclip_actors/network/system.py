"""The real network port."""

import asyncio
import errno
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.mail.network import ADDRESSES_MAX
from uniclip_actors.messages.operations.network import CANNOT_LISTEN, PORT_IN_USE
from uniclip_actors.network.addresses import join_address, split_address
from uniclip_actors.network.interfaces import Watcher, local_hosts
from uniclip_actors.network.loop import Loop
from uniclip_actors.network.pulse import Pulse
from uniclip_actors.network.tcp import TcpConnection
from uniclip_actors.runtime.config import DEFAULT_PORT, EngineConfig
from uniclip_actors.runtime.network import DIAL_S_MAX, DialFailed, NetworkChanged, Opened, Report

_CONNECTIONS_MAX = 400
"""Far above what the supervisor keeps, so it counts only when a flood outruns that actor."""
_ACCEPT_PAUSE_S = 0.05


class SystemNetwork:
    def check_listen(self, config: EngineConfig) -> None:
        if config.listen:
            _listen(*config.listen).close()

    def open(self, report: Callable[[Report], None]) -> "SystemStack":
        return SystemStack(report)


class SystemStack:
    """Its public methods run on the supervisor's thread, and the others on the loop's."""

    def __init__(self, report: Callable[[Report], None]) -> None:
        self._report = report
        self._loop = Loop()
        self._pulse = Pulse(self._loop, self._changed)
        self._watcher: Watcher | None = None
        self._listener: socket.socket | None = None
        self._connections: set[TcpConnection] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._loop.soon(self._watch)

    def start(self, config: EngineConfig, usual_port: int) -> int:
        listener = _listen(*config.listen) if config.listen else _listen_anywhere(usual_port)
        self._listener = listener
        self._loop.soon(self._accept_from, listener)
        return int(listener.getsockname()[1])

    def stop(self) -> None:
        listener, self._listener = self._listener, None
        # Waiting frees the port for the session that follows.
        asyncio.run_coroutine_threadsafe(self._stop(listener), self._loop.asyncio).result()

    def addresses(self) -> tuple[str, ...]:
        if self._listener is None:
            return ()
        host, port = self._listener.getsockname()[:2]
        hosts = [host]
        if host in ("0.0.0.0", "::"):
            hosts = [each for each in local_hosts() if host == "::" or ":" not in each]
        return tuple(join_address(each, port) for each in hosts[:ADDRESSES_MAX] or ["127.0.0.1"])

    def dial(self, address: str, purpose: object) -> None:
        self._run(self._dial, address, purpose)

    def advertise(self, label: str | None) -> None:
        pass

    def close(self) -> None:
        self.stop()
        if self._watcher:
            self._loop.soon(self._watcher.close)
        self._loop.close()

    def _run(self, job: Callable[..., Coroutine[Any, Any, None]], *arguments: object) -> None:
        """Starts a task that ends with the session."""

        def spawn() -> None:
            task = self._loop.spawn(job(*arguments))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

        self._loop.soon(spawn)

    def _watch(self) -> None:
        self._watcher = Watcher(self._loop, self._changed)

    def _changed(self) -> None:
        self._report(NetworkChanged())

    async def _stop(self, listener: socket.socket | None) -> None:
        if listener:
            self._loop.asyncio.remove_reader(listener)
            listener.close()
        for task in self._tasks:
            task.cancel()
        for connection in self._connections:
            connection.close()

    def _accept_from(self, listener: socket.socket) -> None:
        if listener is self._listener:
            self._loop.asyncio.add_reader(listener, self._accept, listener)

    def _accept(self, listener: socket.socket) -> None:
        try:
            if len(self._connections) >= _CONNECTIONS_MAX:
                raise OSError(errno.EMFILE, "too many connections")
            sock, (host, port, *rest) = listener.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError:
            self._loop.asyncio.remove_reader(listener)
            self._loop.asyncio.call_later(_ACCEPT_PAUSE_S, self._accept_from, listener)
            return
        self._adopt(sock, _host(host, *rest), port, None)

    async def _dial(self, address: str, purpose: object) -> None:
        with suppress(OSError, UnicodeError, EngineError):
            async with asyncio.timeout(DIAL_S_MAX):
                sock = await _connect(*split_address(address))
            host, port, *rest = sock.getpeername()
            self._adopt(sock, _host(host, *rest), port, purpose)
            return
        self._report(DialFailed(purpose))

    def _adopt(self, sock: socket.socket, host: str, port: int, purpose: object) -> None:
        dial_again = partial(self.dial, join_address(host, port))
        connection = TcpConnection(
            sock, host, self._loop, self._pulse, self._report, dial_again, self._connections.discard
        )
        self._connections.add(connection)
        self._report(Opened(connection, purpose))


def _host(host: str, _flow: int = 0, scope: int = 0) -> str:
    return f"{host}%{scope}" if scope else host.removeprefix("::ffff:")


async def _connect(host: str, port: int) -> socket.socket:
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


def _listen(host: str, port: int) -> socket.socket:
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


def _listen_anywhere(usual_port: int) -> socket.socket:
    host = "::" if socket.has_dualstack_ipv6() else "0.0.0.0"
    for port in (usual_port, DEFAULT_PORT):
        with suppress(EngineError):
            return _listen(host, port)
    return _listen(host, 0)
