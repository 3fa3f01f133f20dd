"""The four calls of GitHub's gist API that the workspace uses. They block, so workers make them."""

import ipaddress
import re
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from email.message import Message as Headers
from http import HTTPStatus
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations.gist import (
    BAD_GIST_SERVER,
    GIST_AMBIGUOUS,
    GIST_FILE_BYTES_MAX,
    GIST_INVALID,
    GIST_NOT_FOUND,
    GIST_RATE_LIMITED,
    GIST_TOKEN_REFUSED,
    GIST_TOO_LARGE,
    GIST_UNREACHABLE,
    GistId,
)

T = TypeVar("T")

_TIMEOUT_S = 20.0
_PAGES_MAX = 100
_REPLY_BYTES_MAX = 64 << 20
_RATE_LIMIT_WAIT_S = 60
_RATE_LIMIT_WAIT_S_MAX = 3600
_RAW_HOST = "gist.githubusercontent.com"


class GistFile(Message, frozen=True, tag=False):
    raw_url: str = ""
    truncated: bool = False
    content: str = ""


class Gist(Message, frozen=True, tag=False):
    id: GistId
    public: bool
    files: dict[str, GistFile]
    description: str | None = None
    truncated: bool = False
    """Its list of files is incomplete."""


class RateLimitedError(EngineError):
    def __init__(self, wait_s: float) -> None:
        super().__init__(GIST_RATE_LIMITED)
        self.wait_s = min(max(wait_s, 1), _RATE_LIMIT_WAIT_S_MAX)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would send the token on to wherever a redirect points."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class GitHub:
    def __init__(self, server: str, token: str, now_ms: Callable[[], int]) -> None:
        if not re.fullmatch(r"[!-~]{1,1024}", token):
            raise EngineError(GIST_TOKEN_REFUSED)
        self._origin = scheme, host, _ = _origin(server)
        local = _is_loopback(host)
        if not (host and (scheme == "https" or (scheme == "http" and local))):
            raise EngineError(BAD_GIST_SERVER)
        self._server = server.rstrip("/")
        self._token = token
        self._now_ms = now_ms
        proxies = urllib.request.ProxyHandler({} if local else None)
        self._opener = urllib.request.build_opener(proxies, _NoRedirects)

    def gists(self) -> Iterator[Gist]:
        for page in range(1, _PAGES_MAX + 1):
            gists, headers = self._call("GET", f"/gists?per_page=100&page={page}", list[Gist])
            yield from gists
            if 'rel="next"' not in headers.get("Link", ""):
                return
        raise EngineError(GIST_AMBIGUOUS)

    def get(self, gist_id: str) -> Gist:
        return self._call("GET", f"/gists/{gist_id}", Gist)[0]

    def create(self, description: str, files: Mapping[str, bytes]) -> Gist:
        body = {"description": description, "public": False, "files": _files(files)}
        return self._call("POST", "/gists", Gist, body)[0]

    def update(self, gist_id: str, files: Mapping[str, bytes | None]) -> None:
        """None deletes a file."""
        self._call("PATCH", f"/gists/{gist_id}", Gist, {"files": _files(files)})

    def content(self, file: GistFile) -> bytes:
        """The API gives the first megabyte. The raw URL gives it all, and needs no token."""
        if not file.truncated:
            return file.content.encode()
        if _origin(file.raw_url) not in (self._origin, ("https", _RAW_HOST, None)):
            raise EngineError(GIST_INVALID)
        return self._fetch(urllib.request.Request(file.raw_url), GIST_FILE_BYTES_MAX)[0]

    def _call(
        self, method: str, path: str, shape: type[T], body: object = None
    ) -> tuple[T, Headers]:
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
            "User-Agent": "uniclip-actors",
            "Content-Type": "application/json",
        }
        data = None if body is None else msgspec.json.encode(body)
        request = urllib.request.Request(self._server + path, data, headers, method=method)
        reply, reply_headers = self._fetch(request, _REPLY_BYTES_MAX)
        try:
            return msgspec.json.decode(reply, type=shape), reply_headers
        except (msgspec.MsgspecError, ValueError, RecursionError):
            raise EngineError(GIST_UNREACHABLE) from None

    def _fetch(self, request: urllib.request.Request, bytes_max: int) -> tuple[bytes, Headers]:
        try:
            try:
                response = self._opener.open(request, timeout=_TIMEOUT_S)
            except urllib.error.HTTPError as refusal:
                with refusal:
                    raise self._refused(refusal.code, refusal.headers, refusal.read(4096)) from None
            with response:
                data = response.read(bytes_max + 1)
                if len(data) > bytes_max:
                    raise EngineError(GIST_TOO_LARGE)
                if response.length:  # Fewer bytes came than were promised.
                    raise EngineError(GIST_UNREACHABLE)
                return data, response.headers
        except (OSError, HTTPException, ValueError):
            raise EngineError(GIST_UNREACHABLE) from None

    def _refused(self, status: int, headers: Headers, body: bytes) -> EngineError:
        if status in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
            if (wait := headers.get("Retry-After", "")).isdecimal():
                return RateLimitedError(int(wait))
            reset = headers.get("X-RateLimit-Reset", "")
            if headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
                return RateLimitedError(int(reset) - self._now_ms() // 1000)
            if status == HTTPStatus.TOO_MANY_REQUESTS or b"rate limit" in body.lower():
                return RateLimitedError(_RATE_LIMIT_WAIT_S)
        match status:
            case HTTPStatus.UNAUTHORIZED | HTTPStatus.FORBIDDEN:
                return EngineError(GIST_TOKEN_REFUSED)
            case HTTPStatus.NOT_FOUND:
                return EngineError(GIST_NOT_FOUND)
            case HTTPStatus.UNPROCESSABLE_ENTITY | HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                return EngineError(GIST_TOO_LARGE)
            case _:
                return EngineError(GIST_UNREACHABLE)


def _files(files: Mapping[str, bytes | None]) -> dict[str, object]:
    return {name: data and {"content": data.decode()} for name, data in files.items()}


def _origin(url: str) -> tuple[str, str, int | None]:
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname or "", parts.port
    except ValueError:
        return "", "", None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
