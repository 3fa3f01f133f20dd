"""The four calls of GitHub's gist API that the workspace uses. They block, so workers make them."""

import ipaddress
import re
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.message import Message as Headers
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from typing import Any, TypeVar
from urllib.parse import urljoin, urlsplit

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
_RATE_LIMIT_WAIT_S_MAX = 86_400
_REQUESTS_MAX = 5
"""For one call, with its redirects."""
_REDIRECTS = (301, 302, 307, 308)
_RAW_ORIGIN = ("https", "gist.githubusercontent.com", None)


class GistFile(Message, frozen=True, tag=False):
    raw_url: str = ""
    truncated: bool = False
    content: str = ""
    encoding: str = "utf-8"


class Gist(Message, frozen=True, tag=False):
    id: GistId
    public: bool
    files: dict[str, GistFile | None]
    description: str | None = None
    truncated: bool = False
    """Its list of files is incomplete."""


class RateLimitedError(EngineError):
    def __init__(self, wait_s: float) -> None:
        super().__init__(GIST_RATE_LIMITED)
        self.wait_s = min(max(wait_s, 1), _RATE_LIMIT_WAIT_S_MAX)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would send the token on to any host, and turn a POST into a GET."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class GitHub:
    def __init__(self, server: str, token: str) -> None:
        if not re.fullmatch(r"[!-~]{1,1024}", token):
            raise EngineError(GIST_TOKEN_REFUSED)
        self._origin = scheme, host, _ = _origin(server)
        local = _is_loopback(host)
        if not (host and (scheme == "https" or (scheme == "http" and local))):
            raise EngineError(BAD_GIST_SERVER)
        self._server = server.rstrip("/")
        self._token = token
        proxies = urllib.request.ProxyHandler({} if local else None)
        self._opener = urllib.request.build_opener(proxies, _NoRedirects)

    def gists(self) -> Iterator[Gist]:
        url = f"{self._server}/gists?per_page=100"
        for _ in range(_PAGES_MAX):
            gists, headers = self._call("GET", url, list[Gist])
            yield from gists
            if not (link := re.search(r'<([^<>]*)>; *rel="next"', headers.get("Link", ""))):
                return
            url = link[1]
        raise EngineError(GIST_AMBIGUOUS)

    def get(self, gist_id: str) -> Gist:
        return self._call("GET", f"{self._server}/gists/{gist_id}", Gist)[0]

    def create(self, description: str, files: Mapping[str, bytes]) -> Gist:
        body = {"description": description, "public": False, "files": _files(files)}
        return self._call("POST", f"{self._server}/gists", Gist, body)[0]

    def update(self, gist_id: str, files: Mapping[str, bytes | None]) -> None:
        """None deletes a file."""
        self._call("PATCH", f"{self._server}/gists/{gist_id}", Gist, {"files": _files(files)})

    def content(self, file: GistFile) -> bytes:
        """The API gives the first megabyte. The raw URL gives it all, and needs no token."""
        if file.encoding == "utf-8" and not file.truncated:
            return file.content.encode()
        return self._fetch("GET", file.raw_url, {}, None, GIST_FILE_BYTES_MAX)[0]

    def _call(
        self, method: str, url: str, shape: type[T], body: object = None
    ) -> tuple[T, Headers]:
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
            "Content-Type": "application/json",
        }
        data = None if body is None else msgspec.json.encode(body)
        reply, reply_headers = self._fetch(method, url, headers, data, _REPLY_BYTES_MAX)
        try:
            return msgspec.json.decode(reply, type=shape), reply_headers
        except (msgspec.MsgspecError, ValueError, RecursionError):
            raise EngineError(GIST_UNREACHABLE) from None

    def _fetch(
        self, method: str, url: str, headers: dict[str, str], data: bytes | None, bytes_max: int
    ) -> tuple[bytes, Headers]:
        """Whatever a reply points to, the token goes only to the server that the user named."""
        origins = [self._origin] if "Authorization" in headers else [self._origin, _RAW_ORIGIN]
        headers = headers | {"User-Agent": "uniclip-actors"}
        with suppress(OSError, HTTPException, ValueError):
            for _ in range(_REQUESTS_MAX):
                if _origin(url) not in origins:
                    raise EngineError(GIST_INVALID)
                request = urllib.request.Request(url, data, headers, method=method)
                try:
                    with self._opener.open(request, timeout=_TIMEOUT_S) as response:
                        return _body(response, bytes_max), response.headers
                except urllib.error.HTTPError as reply:
                    with reply:
                        if reply.code not in _REDIRECTS:
                            raise _refusal(reply.code, reply.headers, reply.read(4096)) from None
                        url = urljoin(url, reply.headers.get("Location", ""))
        raise EngineError(GIST_UNREACHABLE)


def _body(response: HTTPResponse, bytes_max: int) -> bytes:
    data = response.read(bytes_max + 1)
    if len(data) > bytes_max:
        raise EngineError(GIST_TOO_LARGE)
    if response.length:  # Fewer bytes came than were promised.
        raise EngineError(GIST_UNREACHABLE)
    return data


def _refusal(status: int, headers: Headers, body: bytes) -> EngineError:
    if status in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        if (wait := headers.get("Retry-After", "")).isdecimal():
            return RateLimitedError(int(wait))
        reset = headers.get("X-RateLimit-Reset", "")
        if headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
            # By GitHub's clock, since this device's may be wrong.
            now_s = parsedate_to_datetime(headers.get("Date", "")).timestamp()
            return RateLimitedError(int(reset) - now_s + 1)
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
