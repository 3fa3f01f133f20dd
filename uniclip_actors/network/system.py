"""The real network port."""

import asyncio
import errno
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.mail.network import ADDRESSES_MAX
from uniclip_actors.network.addresses import join_address, split_address
from uniclip_actors.network.interfaces import Watcher, local_hosts
from uniclip_actors.network.loop import Loop, Tasks, preload
from uniclip_actors.network.pulse import Pulse
from uniclip_actors.network.tcp import TcpConnection, connect, listen_on, reserve
from uniclip_actors.runtime.config import DEFAULT_PORT, EngineConfig
from uniclip_actors.runtime.network import (
    DIAL_S_MAX,
    Attendance,
    Callee,
    DialFailed,
    Examination,
    Examined,
    NetworkChanged,
    Opened,
    Report,
)

if TYPE_CHECKING:
    from uniclip_actors.network.wide_area import WideArea

_CONNECTIONS_MAX = 400
"""Far above what the supervisor keeps, so it counts only when a flood outruns that actor."""
_ACCEPT_PAUSE_S = 0.05
_DISCOVERY_DELAY_S = 0.1
"""Keeps zeroconf out of start-up, and from being set up twice when labels come close together."""


class SystemNetwork:
    def __init__(self, config: EngineConfig) -> None:
        """Raises `EngineError` if the config names an address that cannot be listened on.

        A new or locked device does not listen yet, so until it does, its port is kept for it.
        """
        self._reserved = reserve(*config.listen) if config.listen else None

    def release_port(self) -> None:
        if self._reserved:
            self._reserved.close()

    def open(self, report: Callable[[Report], None]) -> "SystemStack":
        self.release_port()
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
        self._discovers = False
        self._tasks = Tasks(self._loop)
        self._discovery = Tasks(self._loop)
        self._wide_area: WideArea | None = None
        self._attendance: Attendance | None = None
        self._loop.soon(self._watch)

    def start(self, config: EngineConfig, usual_port: int) -> int:
        listener = listen_on(*config.listen) if config.listen else _listen_anywhere(usual_port)
        self._listener, self._discovers = listener, config.discovery
        self._loop.soon(self._accept_from, listener)
        return int(listener.getsockname()[1])

    def stop(self) -> None:
        listener, self._listener, self._attendance = self._listener, None, None
        # Waiting frees the port for the session that follows.
        asyncio.run_coroutine_threadsafe(self._stop(listener), self._loop.asyncio).result()

    def addresses(self) -> tuple[str, ...]:
        hosts, port = self._listening_on()
        return tuple(join_address(host, port) for host in hosts)

    def dial(self, address: str, purpose: object) -> None:
        if self._listener:
            self._run(self._dial, address, purpose)
        else:
            self._report(DialFailed(purpose))

    def advertise(self, label: str | None) -> None:
        if self._listener and self._discovers:
            self._loop.soon(self._discovery.cancel)
            hosts, port = self._listening_on(link_local=True)
            self._run(self._discover, label, hosts, port, among=self._discovery)

    def attend(self, attendance: Attendance | None) -> None:
        if attendance != self._attendance:
            self._attendance = attendance
            self._run(self._afar, lambda wide_area: wide_area.attend(self._attendance))

    def call(self, callee: Callee, purpose: object) -> None:
        self._run(self._afar, lambda wide_area: wide_area.call(callee, purpose))

    def look_up(self, rendezvous: str, lookup_id: bytes) -> None:
        self._run(self._afar, lambda wide_area: wide_area.look_up(rendezvous, lookup_id))

    def examine(self, plan: Examination, id: str) -> None:
        self._run(self._examine, plan, id)

    def close(self) -> None:
        self.stop()
        if self._watcher:
            self._loop.soon(self._watcher.close)
        self._loop.close()

    def _listening_on(self, *, link_local: bool = False) -> tuple[list[str], int]:
        if self._listener is None:
            return [], 0
        host, port = self._listener.getsockname()[:2]
        if host not in ("0.0.0.0", "::"):
            return [host], port
        hosts = [x for x in local_hosts(link_local=link_local) if host == "::" or ":" not in x]
        return hosts[:ADDRESSES_MAX] or ["127.0.0.1"], port

    def _run(
        self,
        job: Callable[..., Coroutine[Any, Any, None]],
        *arguments: object,
        among: Tasks | None = None,
    ) -> None:
        """Starts a task that ends with the session."""
        self._loop.soon(lambda: (among or self._tasks).spawn(job(*arguments)))

    async def _discover(self, label: str | None, hosts: list[str], port: int) -> None:
        if label:  # A device with none is joining, and its user waits for this.
            await asyncio.sleep(_DISCOVERY_DELAY_S)
        from uniclip_actors.network.discovery import discover

        await discover(label, hosts, port, self._report)

    async def _afar(self, use: Callable[["WideArea"], None]) -> None:
        if self._wide_area is None:
            await preload("uniclip_actors.network.wide_area")
        from uniclip_actors.network.wide_area import WideArea

        self._wide_area = self._wide_area or WideArea(self._loop, self._pulse, self._report)
        use(self._wide_area)

    async def _examine(self, plan: Examination, id: str) -> None:
        await preload("uniclip_actors.network.diagnosis")
        from uniclip_actors.network.diagnosis import examine

        self._report(Examined(id, await examine(plan)))

    def _watch(self) -> None:
        self._watcher = Watcher(self._loop, self._changed)

    def _changed(self) -> None:
        if self._wide_area:
            self._wide_area.start_afresh()
        self._report(NetworkChanged())

    async def _stop(self, listener: socket.socket | None) -> None:
        if listener:
            self._loop.asyncio.remove_reader(listener)
            listener.close()
        self._tasks.cancel()
        self._discovery.cancel()
        if self._wide_area:
            self._wide_area.close()
            self._wide_area = None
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
        sock = None
        try:
            async with asyncio.timeout(DIAL_S_MAX):
                sock = await connect(*split_address(address))
            host, port, *rest = sock.getpeername()
        except (OSError, UnicodeError, EngineError):
            if sock:
                sock.close()
            self._report(DialFailed(purpose))
        else:
            self._adopt(sock, _host(host, *rest), port, purpose)

    def _adopt(self, sock: socket.socket, host: str, port: int, purpose: object) -> None:
        dial_again = partial(self.dial, join_address(host, port))
        connection = TcpConnection(
            sock, host, self._loop, self._pulse, self._report, dial_again, self._connections.discard
        )
        self._connections.add(connection)
        self._report(Opened(connection, purpose))


def _host(host: str, _flow: int = 0, scope: int = 0) -> str:
    return f"{host}%{scope}" if scope else host.removeprefix("::ffff:")


def _listen_anywhere(usual_port: int) -> socket.socket:
    host = "::" if socket.has_dualstack_ipv6() else "0.0.0.0"
    for port in (usual_port, DEFAULT_PORT):
        with suppress(EngineError):
            return listen_on(host, port)
    return listen_on(host, 0)
