"""The line's socket and its thread."""

import asyncio
import shutil
import socket
import ssl
import threading
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from aiohttp import web

from uniclip_actors.compat.certificate import authority_of
from uniclip_actors.compat.config import TLS_KEY, LineConfig, Phone, certificate_path
from uniclip_actors.compat.line import SILENCE_S, Line
from uniclip_actors.compat.protocol import CHUNK_BYTES
from uniclip_actors.compat.worker import Worker
from uniclip_actors.messages.errors import Category, EngineError, Failure
from uniclip_actors.messages.operations.network import PORT_IN_USE
from uniclip_actors.messages.operations.space import DeriveKey
from uniclip_actors.network.tcp import listen_on
from uniclip_actors.runtime.facade import Facade
from uniclip_actors.runtime.folders import Folders

CONNECTIONS_MAX = 64
"""Anyone on the network can connect, and must not use up the daemon's file descriptors."""
CONNECTIONS_PER_HOST_MAX = 16
HANDSHAKE_S = 10.0

PHONE_PORT_IN_USE = Failure(
    "phone_port_in_use",
    Category.CONFLICT,
    "Another program has the phone line's port; choose one with `uniclip phone enable --listen`.",
)
PHONE_ADDRESS_UNAVAILABLE = Failure(
    "phone_address_unavailable",
    Category.UNAVAILABLE,
    "This machine cannot listen on the phone line's address; choose one with "
    "`uniclip phone enable --listen`.",
)
PHONE_CERTIFICATE_UNREADABLE = Failure(
    "phone_certificate_unreadable",
    Category.INVALID_STATE,
    "The phone line's certificate is unreadable; `uniclip phone enable` makes a new one.",
)


class Endpoint(NamedTuple):
    listen: tuple[str, int]
    certificate: Path | None = None
    """None for plain HTTP."""
    authority: bytes = b""

    @classmethod
    def read(cls, folders: Folders, config: LineConfig) -> "Endpoint":
        if config.plain_http:
            return cls(config.listen)
        try:
            path = certificate_path(folders)
            return cls(config.listen, path, authority_of(path))
        except (OSError, ValueError) as error:
            raise EngineError(PHONE_CERTIFICATE_UNREADABLE) from error


class Listener:
    """Its methods are for other threads, and return when they have taken effect."""

    def __init__(self, endpoint: Endpoint, engine: Facade, spool: Path) -> None:
        self.endpoint = endpoint
        self._engine = engine
        self._tls: ssl.SSLContext | None = None
        self._socket = _bind(*endpoint.listen)
        self._spool = spool
        self._worker = Worker()
        self._line = Line(engine, spool, self._worker, endpoint.authority)
        self._hosts: dict[socket.socket, str] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="phones", daemon=True)
        self._thread.start()
        self._run(self._start())

    def admit(self, phones: tuple[Phone, ...]) -> None:
        self._run(self._line.admit(phones))

    def close(self) -> None:
        self._run(self._stop())
        self._worker.shutdown()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        shutil.rmtree(self._spool, ignore_errors=True)

    def _run(self, coroutine: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(coroutine))
        task.add_done_callback(self._tasks.discard)

    async def _start(self) -> None:
        self._server = web.Server(
            self._line.handle,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=SILENCE_S,
            read_bufsize=CHUNK_BYTES // 2,
        )
        self._spawn(self._line.follow_engine())
        self._spawn(self._accept())

    async def _stop(self) -> None:
        await self._line.admit(())
        for connection in self._server.connections:
            if connection.transport:
                connection.transport.abort()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._socket.close()

    async def _accept(self) -> None:
        while True:
            try:
                connection, (host, *_) = await self._loop.sock_accept(self._socket)
            except OSError:
                await asyncio.sleep(0.1)  # Out of file descriptors, and the client still waits.
                continue
            self._hosts = {each: at for each, at in self._hosts.items() if each.fileno() >= 0}
            hosts = list(self._hosts.values())
            if len(hosts) < CONNECTIONS_MAX and hosts.count(host) < CONNECTIONS_PER_HOST_MAX:
                self._hosts[connection] = host
                self._spawn(self._attend(connection))
            else:
                connection.close()

    async def _attend(self, connection: socket.socket) -> None:
        try:
            tls = await self._open_tls()
        except (EngineError, OSError, asyncio.CancelledError):
            connection.close()
            return
        with suppress(OSError):
            await self._loop.connect_accepted_socket(
                self._server,
                connection,
                ssl=tls,
                ssl_handshake_timeout=HANDSHAKE_S if tls else None,
            )

    async def _open_tls(self) -> ssl.SSLContext | None:
        """The key opens only while the engine is unlocked, and then stays open."""
        if self.endpoint.certificate and not self._tls:
            password = await self._engine.submit(DeriveKey(TLS_KEY))
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.endpoint.certificate, password=password.hex())
            self._tls = context
        return self._tls


def _bind(host: str, port: int) -> socket.socket:
    try:
        listener = listen_on(host, port)
    except EngineError as error:
        in_use = error.failure == PORT_IN_USE
        raise EngineError(PHONE_PORT_IN_USE if in_use else PHONE_ADDRESS_UNAVAILABLE) from error
    # asyncio does this only for sockets that it made. Accepted sockets inherit it.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
