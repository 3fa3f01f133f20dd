"""The real rendezvous server, on loopback."""

import asyncio
import socket
import ssl
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager
from functools import wraps

import aiohttp
import pytest

from tests.support.displays import require
from uniclip_actors.messages import rendezvous as protocol
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations import network as op
from uniclip_actors.messages.rendezvous import Listen, Reply, Ring
from uniclip_actors.network.rendezvous import Rendezvous
from uniclip_actors.rendezvous import limits, server, service

NAME = b"n" * 32
CALL = protocol.CALL_PATH + NAME.hex()


def on_a_loop(test):
    return wraps(test)(lambda *args, **kwargs: asyncio.run(test(*args, **kwargs)))


@asynccontextmanager
async def running(**options):
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    async with server.serving(listener, **options), aiohttp.ClientSession(url) as http:
        yield url, http


@asynccontextmanager
async def echoing(url, token=None):
    async def echo():
        async for message in listener:
            ring = decode(message.data, Ring)
            await listener.send_bytes(encode(Reply(ring.call, ring.body)))

    async with Rendezvous(url) as client, client.listening(token) as listener:
        await listener.send_bytes(encode(Listen((NAME,))))
        task = asyncio.create_task(echo())
        yield
        task.cancel()


async def until_answer(url, expected):
    async with Rendezvous(url) as client, asyncio.timeout(20):
        while await client.ask(NAME, b"echo") != expected:
            await asyncio.sleep(0.1)


@on_a_loop
async def test_only_a_token_holder_can_be_called_and_only_while_it_listens():
    async with running(token="right") as (url, http):
        assert await (await http.get("/health")).json() == {"status": "ok"}
        for token in (None, "wrong"):
            with pytest.raises(EngineError) as refusal:
                async with echoing(url, token):
                    pass
            assert refusal.value.failure == op.RENDEZVOUS_TOKEN_REFUSED
        async with echoing(url, "right"):
            await until_answer(url, b"echo")
        await until_answer(url, None)


@on_a_loop
async def test_malformed_and_oversized_requests_are_refused():
    async def endless():
        while True:
            yield bytes(4096)

    async with running() as (url, http):
        for path, body, status in (
            (protocol.CALL_PATH + "zz", b"", 404),
            (protocol.CALL_PATH + "../../health", b"", 405),
            (CALL, bytes(protocol.BODY_BYTES_MAX), 410),
            (CALL, bytes(protocol.BODY_BYTES_MAX + 1), 413),
            (CALL, endless(), 413),
        ):
            async with http.post(path, data=body) as response:
                assert response.status == status
        assert (await http.get(protocol.LISTEN_PATH)).status == 400
        reader, writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
        writer.write(b"\x16\x03 not HTTP\r\n\r\n")
        assert b" 400 " in await reader.read()
        writer.close()


@pytest.mark.parametrize(
    "messages",
    [
        pytest.param([b"\xc1"], id="not MessagePack"),
        pytest.param([bytes(protocol.MESSAGE_BYTES_MAX + 1)], id="too long"),
        pytest.param([encode(Listen((NAME,) * 17))], id="too many names"),
        pytest.param([encode(Listen((NAME,)))] * 30, id="too often"),
        pytest.param([encode(Reply(NAME, b""))], id="a reply to nothing"),
    ],
)
@on_a_loop
async def test_a_listener_that_breaks_the_rules_is_closed_and_forgotten(messages):
    async with running() as (url, http), http.ws_connect(protocol.LISTEN_PATH) as listener:
        for message in messages:
            await listener.send_bytes(message)
        assert (await listener.receive(20)).type is aiohttp.WSMsgType.CLOSE
        await until_answer(url, None)


@pytest.mark.parametrize("behind_proxy", [True, False])
@on_a_loop
async def test_too_many_requests_from_one_client_are_refused(behind_proxy, monkeypatch):
    async def status(client):
        async with http.post(CALL, headers={"X-Forwarded-For": client}) as response:
            return response.status

    monkeypatch.setattr(limits, "REQUESTS_PER_S", 0)
    async with running(behind_proxy=behind_proxy) as (_, http):
        statuses = [
            await status(f"10.0.0.{n}, fd00::{n}") for n in range(limits.REQUESTS_BURST + 1)
        ]
        assert statuses == [410] * limits.REQUESTS_BURST + [429]
        assert await status("10.0.0.1") == (410 if behind_proxy else 429)


@on_a_loop
async def test_listeners_and_mute_connections_are_bounded(monkeypatch):
    monkeypatch.setattr(service, "LISTENERS_PER_CLIENT_MAX", 3)
    monkeypatch.setattr(server, "REQUEST_S_MAX", 1.0)
    async with running() as (url, _), AsyncExitStack() as stack:
        for _ in range(3):
            await stack.enter_async_context(echoing(url))
        with pytest.raises(EngineError) as refusal:
            await stack.enter_async_context(echoing(url))
        assert refusal.value.failure == op.RENDEZVOUS_BUSY
        reader, writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
        writer.write(b"GET /health HTTP/1.1\r\nHost: ")
        assert await reader.read() == b""
        writer.close()
        await until_answer(url, b"echo")


@on_a_loop
async def test_it_serves_tls_and_devices_refuse_an_unknown_certificate(tmp_path):
    require("openssl")
    pem = tmp_path / "both.pem"
    make = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=x -addext subjectAltName=IP:127.0.0.1"
    )
    pem.write_bytes(
        subprocess.check_output([*make.split(), "-keyout", "-"], stderr=subprocess.DEVNULL)
    )
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(pem)
    async with running(tls=tls) as (url, _), aiohttp.ClientSession() as http:
        url = url.replace("http", "https")
        assert (await http.get(f"{url}/health", ssl=ssl.create_default_context(cafile=pem))).ok
        with pytest.raises(EngineError) as refusal:
            await until_answer(url, None)
        assert refusal.value.failure == op.CERTIFICATE_REFUSED


@on_a_loop
async def test_instances_carry_on_after_redis_restarts(tmp_path):
    require("redis-server")

    @asynccontextmanager
    async def redis():
        options = ("--port", "0", "--save", "", "--unixsocket", "redis")
        process = await asyncio.create_subprocess_exec(
            "redis-server", *options, cwd=tmp_path, stdout=subprocess.DEVNULL
        )
        try:
            yield
        finally:
            process.terminate()
            await process.wait()

    address = f"unix://{tmp_path}/redis"
    async with AsyncExitStack() as stack:
        async with redis():
            one, http = await stack.enter_async_context(running(redis_url=address))
            other, _ = await stack.enter_async_context(running(redis_url=address))
            await stack.enter_async_context(echoing(one))
            await until_answer(other, b"echo")
        assert (await http.get("/health")).status == 503
        async with redis():
            await until_answer(other, b"echo")
