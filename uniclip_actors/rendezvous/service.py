"""The server's routes."""

import asyncio
import os
import time
from contextlib import suppress
from hmac import compare_digest

from aiohttp import WSCloseCode, WSMsgType, web

from uniclip_actors.messages import rendezvous as protocol
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.rendezvous import Listen, Reply, Ring
from uniclip_actors.network.allowance import Allowance
from uniclip_actors.rendezvous.exchange import Exchange
from uniclip_actors.rendezvous.limits import Places, Rates, client_of

LISTENERS_MAX = 20_000
LISTENERS_PER_CLIENT_MAX = 256
REQUEST_S_MAX = 5.0
_RINGS_WAITING_MAX = 16
_INSTANCE_BYTES = 16


class Service:
    def __init__(self, exchange: Exchange, token: str | None, *, behind_proxy: bool) -> None:
        self._exchange = exchange
        self._token = token
        self._behind_proxy = behind_proxy
        self._rates = Rates()
        self._listeners = Places(each_max=LISTENERS_PER_CLIENT_MAX, total_max=LISTENERS_MAX)
        self._calls = Places(each_max=64, total_max=2048)
        self._instance = os.urandom(_INSTANCE_BYTES)
        """Starts the id of each call made here, so that the reply finds its way back."""
        self._replies: dict[bytes, asyncio.Future[bytes]] = {}

    async def application(self) -> web.Application:
        await self._exchange.subscribe(b"reply" + self._instance, self._replied)
        application = web.Application(client_max_size=protocol.BODY_BYTES_MAX)
        application.router.add_get(protocol.HEALTH_PATH, self._health)
        application.router.add_get(protocol.LISTEN_PATH, self._listen)
        application.router.add_post(protocol.CALL_PATH + "{name:[0-9a-f]{64}}", self._call)
        return application

    async def _health(self, request: web.Request) -> web.Response:
        self._admit(request)
        try:
            await self._exchange.check()
        except OSError:
            raise web.HTTPServiceUnavailable from None
        return web.json_response({"status": "ok"})

    async def _call(self, request: web.Request) -> web.Response:
        """Needs no token, which a joiner lacks: only token holders can listen, under names that
        cannot be guessed."""
        client = self._admit(request)
        if (size := request.content_length or 0) > protocol.BODY_BYTES_MAX:
            raise web.HTTPRequestEntityTooLarge(protocol.BODY_BYTES_MAX, size)
        with self._calls.take(client):
            try:
                body = await asyncio.wait_for(request.read(), REQUEST_S_MAX)
            except (OSError, web.RequestPayloadError):
                raise web.HTTPBadRequest from None
            if reply := await self._ring(bytes.fromhex(request.match_info["name"]), body):
                return web.Response(body=reply)
        raise web.HTTPGone

    async def _ring(self, name: bytes, body: bytes) -> bytes:
        call = self._instance + os.urandom(32 - _INSTANCE_BYTES)
        reply = self._replies[call] = asyncio.Future[bytes]()
        try:
            if not await self._exchange.publish(b"ring" + name, encode(Ring(call, name, body))):
                return b""
            return await asyncio.wait_for(reply, protocol.REPLY_S_MAX)
        except TimeoutError:
            return b""
        except OSError:
            raise web.HTTPServiceUnavailable from None
        finally:
            del self._replies[call]

    def _replied(self, data: bytes) -> None:
        with suppress(ProtocolError):
            reply = decode(data, Reply)
            if (waiting := self._replies.get(reply.call)) and not waiting.done():
                waiting.set_result(reply.body)

    async def _listen(self, request: web.Request) -> web.WebSocketResponse:
        client = self._admit(request)
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if self._token and not compare_digest(given, f"Bearer {self._token}".encode()):
            raise web.HTTPUnauthorized(headers={"WWW-Authenticate": "Bearer"})
        with self._listeners.take(client):
            socket = web.WebSocketResponse(
                heartbeat=protocol.HEARTBEAT_S,
                max_msg_size=protocol.MESSAGE_BYTES_MAX,
                compress=False,
                timeout=1.0,
            )
            await socket.prepare(request)
            await _Listener(socket, self._exchange).serve()
        return socket

    def _admit(self, request: web.Request) -> str:
        client = client_of(request, behind_proxy=self._behind_proxy)
        self._rates.charge(client)
        return client


class _Listener:
    """One device's WebSocket."""

    def __init__(self, socket: web.WebSocketResponse, exchange: Exchange) -> None:
        self._socket = socket
        self._exchange = exchange
        self._names: set[bytes] = set()
        self._rings: set[asyncio.Task[None]] = set()
        self._allowance = Allowance(burst=20, per_s=1)
        self._replies_owed = 0

    async def serve(self) -> None:
        try:
            async for message in self._socket:
                if message.type is not WSMsgType.BINARY:
                    raise ProtocolError("not a binary message")
                await self._obey(decode(message.data, Listen | Reply))
        except (ProtocolError, OSError):
            await self._socket.close(code=WSCloseCode.POLICY_VIOLATION)
        finally:
            for task in self._rings:
                task.cancel()
            await asyncio.shield(self._listen_to(set()))

    async def _obey(self, message: Listen | Reply) -> None:
        # Replies to rings are free, or any caller could get a listener thrown out.
        if isinstance(message, Reply) and self._replies_owed:
            self._replies_owed -= 1
            await self._exchange.publish(b"reply" + message.call[:_INSTANCE_BYTES], encode(message))
        elif isinstance(message, Listen) and self._allowance.spend(1, time.monotonic()):
            await self._listen_to(set(message.names))
        else:
            raise ProtocolError("too many messages")

    async def _listen_to(self, names: set[bytes]) -> None:
        for name in self._names - names:
            self._names.remove(name)
            await self._exchange.unsubscribe(b"ring" + name, self._ring)
        for name in names - self._names:
            self._names.add(name)
            await self._exchange.subscribe(b"ring" + name, self._ring)

    def _ring(self, data: bytes) -> None:
        if len(self._rings) < _RINGS_WAITING_MAX:
            self._replies_owed += 1
            task = asyncio.create_task(self._send(data))
            self._rings.add(task)
            task.add_done_callback(self._rings.discard)

    async def _send(self, data: bytes) -> None:
        with suppress(OSError):
            await self._socket.send_bytes(data)
