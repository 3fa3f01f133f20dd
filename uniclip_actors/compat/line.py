"""Answers phones' requests. Everything here runs on the line's event loop."""

import asyncio
import base64
import errno
import mimetypes
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from uniclip_actors.compat import certificate, protocol
from uniclip_actors.compat.config import Phone
from uniclip_actors.compat.incoming import Incoming
from uniclip_actors.compat.outgoing import Offer, Outgoing
from uniclip_actors.compat.protocol import RefusedError
from uniclip_actors.compat.uploads import Uploads
from uniclip_actors.compat.worker import Worker
from uniclip_actors.messages.errors import LOCKED, Category, EngineError
from uniclip_actors.messages.events.clipboard import ActiveClipboardChanged
from uniclip_actors.messages.events.engine import RefreshRequired
from uniclip_actors.messages.events.space import SessionChanged, SettingsChanged
from uniclip_actors.messages.operations.engine import QueryStatus
from uniclip_actors.messages.operations.space import QuerySettings
from uniclip_actors.runtime.facade import Facade

LINE_VERSION = "UniClip Actors line 1"
"""SyncClipboard compares a bare number with its own releases, and lets any other text pass."""
SILENCE_S = 60.0

_HEADERS = {
    "Cache-Control": "no-store",
    # In a browser, a copied page must not run with the phone's credential.
    "Content-Security-Policy": "sandbox",
    "X-Content-Type-Options": "nosniff",
    "Server": "UniClip",
}
_EMPTY_FOLDER = b'<multistatus xmlns="DAV:"/>'
"""With its "precise delete" on, SyncClipboard parses this before each upload."""
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="SyncClipboard"'}


class Line:
    def __init__(self, engine: Facade, spool: Path, worker: Worker, authority: bytes) -> None:
        self._engine = engine
        self._worker = worker
        self._authority = authority
        self._phones: tuple[Phone, ...] = ()
        self._requests: dict[asyncio.Task[Any], Phone] = {}
        self._uploads = Uploads(spool, worker)
        self._incoming = Incoming(engine, self._uploads, worker)
        self._outgoing = Outgoing(engine, worker)

    async def admit(self, phones: tuple[Phone, ...]) -> None:
        """Returns when whatever the others had under way has ended."""
        revoked, self._phones = set(self._phones) - set(phones), phones
        await self._interrupt(revoked)

    async def follow_engine(self) -> None:
        with self._engine.events() as events:
            async for event in events:
                if isinstance(event, SessionChanged):
                    await self._interrupt(set(self._phones))
                if isinstance(event, ActiveClipboardChanged):
                    self._outgoing.forget(unless=event.active)
                elif isinstance(event, SessionChanged | SettingsChanged | RefreshRequired):
                    self._outgoing.forget()

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        task = asyncio.current_task()
        assert task
        try:
            if request.path == certificate.ROUTE and self._authority:
                return _reply(self._authority, "application/x-x509-ca-cert")
            self._requests[task] = phone = self._identify(request)
            return await self._route(request, phone.username, await self._check_open(phone))
        except RefusedError as error:
            return _refusal(str(error), error.status)
        except EngineError as error:
            is_ours = error.category is not Category.INVALID_INPUT
            return _refusal(str(error), HTTPStatus.SERVICE_UNAVAILABLE if is_ours else 400)
        except (ConnectionError, TimeoutError, HttpProcessingError, web.RequestPayloadError):
            return _refusal("The upload broke off.", HTTPStatus.BAD_REQUEST)
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                return _refusal("A path in the zip is too long.", HTTPStatus.BAD_REQUEST)
            sentence = "The computer could not read or write the files; check its disk."
            return _refusal(sentence, HTTPStatus.SERVICE_UNAVAILABLE)
        finally:
            self._requests.pop(task, None)

    def _identify(self, request: web.BaseRequest) -> Phone:
        scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
        try:
            username, _, password = base64.b64decode(encoded).decode().partition(":")
        except ValueError:
            username = password = ""
        for phone in self._phones:
            if scheme.lower() == "basic" and phone.accepts(username, password):
                return phone
        raise RefusedError("The user name or password is wrong.", HTTPStatus.UNAUTHORIZED)

    async def _check_open(self, phone: Phone) -> bool:
        """Raises unless content may flow with the phone now, and tells whether files may."""
        asked = self._engine.submit(QuerySettings())
        status = await self._engine.submit(QueryStatus())
        if status.space_id != phone.space_id:
            sentence = "The computer has left this phone's space; add the phone again."
            raise RefusedError(sentence, HTTPStatus.UNAUTHORIZED)
        if status.locked:
            raise EngineError(LOCKED)
        settings = await asked
        if not settings["sync.enabled"]:
            raise RefusedError("Sync is off on the computer.", HTTPStatus.SERVICE_UNAVAILABLE)
        return bool(settings["sync.files"])

    async def _route(
        self, request: web.BaseRequest, phone: str, files_allowed: bool
    ) -> web.StreamResponse:
        # Clients join a base URL and a route with any number of slashes.
        first, _, name = request.path.lstrip("/").partition("/")
        match request.method, first.lower(), name:
            case "GET" | "HEAD", "syncclipboard.json", "":
                offer = await self._outgoing.offer(files_allowed=files_allowed)
                return _json(offer.document)
            case "PUT", "syncclipboard.json", "":
                await self._take_document(request, phone, files_allowed)
            case "DELETE", "file", "":
                self._uploads.drop_all(phone)
            case "PROPFIND", "" | "file", "":
                return _reply(_EMPTY_FOLDER, "application/xml")
            case "MKCOL", "" | "file", "":
                pass
            case "PUT", "file", _:
                protocol.check_name(name)
                _check_length(request.content_length or 0, protocol.FILE_BYTES_MAX)
                self._uploads.check_room(request.content_length or 0)
                await self._uploads.receive(phone, name, _body(request, protocol.FILE_BYTES_MAX))
            case "GET" | "HEAD", "file", _:
                protocol.check_name(name)
                offer = await self._outgoing.offer(files_allowed=files_allowed)
                if name != offer.document.data_name:
                    raise RefusedError("The clipboard holds no such file.", HTTPStatus.NOT_FOUND)
                return await self._serve_file(request, name, offer)
            case "GET" | "HEAD", "", "":
                return _reply(b"Server is running.")
            case "GET", "api", "version":
                return _reply(LINE_VERSION.encode())
            case "GET", "api", "time":
                return _json(datetime.now(UTC))
            case _:
                raise RefusedError("The line has no such route.", HTTPStatus.NOT_FOUND)
        return _reply(b"")

    async def _take_document(
        self, request: web.BaseRequest, phone: str, files_allowed: bool
    ) -> None:
        body = [chunk async for chunk in _body(request, protocol.DOCUMENT_BYTES_MAX)]
        document = protocol.read_document(b"".join(body))
        if document.has_data and not self._uploads.has(phone, document.data_name or ""):
            # A client repeats a document whose answer it missed, but not the file.
            held = (await self._outgoing.offer(files_allowed=files_allowed)).document
            if document.hash.upper() == held.hash:
                return
        entry_id = await self._incoming.copy(phone, document, files_allowed=files_allowed)
        self._outgoing.keep_name(entry_id, document.data_name)

    async def _serve_file(
        self, request: web.BaseRequest, name: str, offer: Offer
    ) -> web.StreamResponse:
        response = web.StreamResponse(headers=_HEADERS)
        response.content_type = mimetypes.guess_type(f"/{name}")[0] or "application/octet-stream"
        response.content_length = offer.length
        await response.prepare(request)
        chunks, sent = offer.read(), 0
        try:
            if request.method == "GET":
                async for chunk in self._worker.steps(chunks):
                    await asyncio.wait_for(response.write(chunk), SILENCE_S)
                    sent += len(chunk)
                if offer.length not in (None, sent):
                    raise OSError("the file changed")
        except OSError:
            self._outgoing.forget()
            if request.transport:  # Too late for a status, and half a file must not look whole.
                request.transport.abort()
        finally:
            self._worker.submit(chunks.close)
        return response

    async def _interrupt(self, phones: set[Phone]) -> None:
        tasks = [task for task, phone in self._requests.items() if phone in phones]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for phone in phones:
            self._uploads.drop_all(phone.username)


async def _body(request: web.BaseRequest, bytes_max: int) -> AsyncIterator[bytes]:
    _check_length(request.content_length or 0, bytes_max)
    if request.headers.get("Expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    size = 0
    while chunk := await asyncio.wait_for(request.content.readany(), SILENCE_S):
        size += len(chunk)
        _check_length(size, bytes_max)
        yield chunk


def _check_length(size: int, bytes_max: int) -> None:
    if size > bytes_max:
        sentence = f"That is over the limit of {bytes_max >> 20:,} MiB."
        raise RefusedError(sentence, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


def _reply(body: bytes, mime: str = "text/plain; charset=utf-8") -> web.Response:
    return web.Response(body=body, headers=_HEADERS | {"Content-Type": mime})


def _json(value: object) -> web.Response:
    return _reply(msgspec.json.encode(value), "application/json; charset=utf-8")


def _refusal(sentence: str, status: int) -> web.Response:
    response = _reply(f"{sentence}\n".encode())
    response.set_status(status)
    if status == HTTPStatus.UNAUTHORIZED:
        response.headers.update(_CHALLENGE)
    return response
