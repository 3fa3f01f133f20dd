"""The rendezvous server's client."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from http import HTTPStatus
from typing import Self

import aiohttp

from uniclip_actors.messages import rendezvous as protocol
from uniclip_actors.messages.errors import EngineError, Failure
from uniclip_actors.messages.operations import network as op

_CONNECT_S_MAX = 5.0
_BY_STATUS: dict[int, Failure] = {
    HTTPStatus.UNAUTHORIZED: op.RENDEZVOUS_TOKEN_REFUSED,
    HTTPStatus.TOO_MANY_REQUESTS: op.RENDEZVOUS_BUSY,
    HTTPStatus.BAD_GATEWAY: op.RENDEZVOUS_UNREACHABLE,
    HTTPStatus.SERVICE_UNAVAILABLE: op.RENDEZVOUS_BUSY,
    HTTPStatus.GATEWAY_TIMEOUT: op.RENDEZVOUS_UNREACHABLE,
}


class Rendezvous:
    """Its calls raise `EngineError`, naming the step that failed."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        timeout = aiohttp.ClientTimeout(protocol.REPLY_S_MAX + _CONNECT_S_MAX, _CONNECT_S_MAX)
        self._session = aiohttp.ClientSession(
            timeout=timeout, auto_decompress=False, skip_auto_headers=("User-Agent",)
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def ask(self, name: bytes, body: bytes) -> bytes | None:
        """Gives the reply of whoever listens for `name`, or None if there is none."""
        url = self._url + protocol.CALL_PATH + name.hex()
        with _explained():
            async with self._session.post(url, data=body, allow_redirects=False) as response:
                if response.status == HTTPStatus.GONE:
                    return None
                if response.status != HTTPStatus.OK:
                    raise EngineError(_BY_STATUS.get(response.status, op.NOT_A_RENDEZVOUS))
                reply = b""
                async for chunk in response.content.iter_any():
                    reply += chunk
                    if len(reply) > protocol.BODY_BYTES_MAX:
                        raise EngineError(op.NOT_A_RENDEZVOUS)
                return reply

    @asynccontextmanager
    async def listening(self, token: str | None) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        with _explained():
            async with self._session.ws_connect(
                self._url + protocol.LISTEN_PATH,
                headers={"Authorization": f"Bearer {token}"} if token else None,
                heartbeat=protocol.HEARTBEAT_S,
                max_msg_size=protocol.MESSAGE_BYTES_MAX,
                timeout=aiohttp.ClientWSTimeout(ws_close=0.5),
            ) as socket:
                yield socket


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientConnectorDNSError as error:
        raise EngineError(op.NAME_UNKNOWN) from error
    except aiohttp.ClientSSLError as error:
        raise EngineError(op.CERTIFICATE_REFUSED) from error
    except aiohttp.ClientResponseError as error:
        raise EngineError(_BY_STATUS.get(error.status, op.NOT_A_RENDEZVOUS)) from error
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise EngineError(op.RENDEZVOUS_UNREACHABLE) from error
