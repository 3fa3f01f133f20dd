"""Runs the service on a port."""

import asyncio
import logging
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from ssl import SSLContext

from aiohttp import web
from aiohttp.typedefs import Handler

from uniclip_actors.rendezvous.exchange import Exchange, RedisExchange
from uniclip_actors.rendezvous.service import LISTENERS_MAX, REQUEST_S_MAX, Service

# aiohttp would log each malformed request, with its client's address.
_SILENT = logging.Logger("rendezvous", logging.CRITICAL + 1)


@asynccontextmanager
async def serving(
    listener: socket.socket,
    *,
    token: str | None = None,
    redis_url: str | None = None,
    tls: SSLContext | None = None,
    behind_proxy: bool = False,
) -> AsyncIterator[None]:
    """Raises OSError if Redis does not answer."""
    allow_many_sockets()
    loop = asyncio.get_running_loop()
    mute: dict[object, asyncio.TimerHandle] = {}

    def accept() -> web.RequestHandler:
        """aiohttp alone would wait for ever for a connection's first request."""
        assert runner.server
        connection = runner.server()
        mute[connection] = loop.call_later(REQUEST_S_MAX, hang_up, connection)
        return connection

    def hang_up(connection: web.RequestHandler) -> None:
        del mute[connection]
        connection.force_close()

    @web.middleware
    async def notice_request(request: web.Request, handler: Handler) -> web.StreamResponse:
        if timer := mute.pop(request.protocol, None):
            timer.cancel()
        return await handler(request)

    async with AsyncExitStack() as cleanup:
        exchange = RedisExchange(redis_url) if redis_url else Exchange()
        cleanup.push_async_callback(exchange.close)
        application = await Service(exchange, token, behind_proxy=behind_proxy).application()
        application.middlewares.append(notice_request)
        await exchange.check()
        runner = web.AppRunner(
            application,
            access_log=None,
            logger=_SILENT,
            keepalive_timeout=15.0,
            lingering_time=1.0,
            shutdown_timeout=0.1,
            auto_decompress=False,
        )
        await runner.setup()
        cleanup.push_async_callback(runner.cleanup)
        server = await loop.create_server(accept, sock=listener, ssl=tls, backlog=1024)
        cleanup.callback(server.close)
        yield


def allow_many_sockets() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 2 * LISTENERS_MAX if hard < 0 else min(hard, 2 * LISTENERS_MAX)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
