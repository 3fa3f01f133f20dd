"""A stand-in for GitHub's gist API, on loopback.

It follows these pages under docs.github.com/rest: gists/gists (truncation, file limits, deleting
with null), using-the-rest-api/using-pagination-in-the-rest-api (the link header), and
using-the-rest-api/troubleshooting-the-rest-api (rate limits, 401, 404, 422, required headers).
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from urllib.parse import parse_qs, quote, unquote, urlsplit

import pytest

TOKEN = "ghp_PlantedCanaryToken0123456789abcdefgh"
CONTENT_BYTES_MAX = 1 << 20
RAW_BYTES_MAX = 10_000_000
FILES_MAX = 300


class StandIn(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = self.raw_url = f"http://127.0.0.1:{self.server_port}"
        self.tokens = {TOKEN}
        self.gists = {}
        self.requests = []
        """The method, path and headers of each."""
        self.faults = []
        """Each is (method, outcome), and spoils one request: see `_Handler._serve`."""
        self._ids = count(0xA0000)

    def add(self, description, files, public=False):
        gist_id = f"{next(self._ids):032x}"
        self.gists[gist_id] = {"description": description, "public": public, "files": dict(files)}
        return gist_id

    def files(self, gist_id):
        return self.gists[gist_id]["files"]

    def calls(self, method):
        return [path for each, path, _ in self.requests if each == method]

    def describe(self, gist_id, *, with_content):
        gist = self.gists[gist_id]
        files = {}
        for name, content in sorted(gist["files"].items())[:FILES_MAX]:
            data = content.encode()
            raw_url = f"{self.raw_url}/octocat/{gist_id}/raw/{'0' * 40}/{quote(name)}"
            files[name] = {
                "filename": name,
                "raw_url": raw_url,
                "size": len(data),
                "language": None,
            }
            if with_content:
                files[name]["truncated"] = len(data) > CONTENT_BYTES_MAX
                files[name]["content"] = data[:CONTENT_BYTES_MAX].decode(errors="ignore")
        return gist | {"id": gist_id, "files": files, "truncated": len(gist["files"]) > FILES_MAX}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _serve(self):
        server = self.server
        server.requests.append((self.command, self.path, dict(self.headers)))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = next((each for each in server.faults if each[0] == self.command), None)
        if fault:
            server.faults.remove(fault)
        match fault and fault[1]:
            case None:
                self._reply(*self._answer(body))
            case "lose the reply":
                self._answer(body)
            case "lose the write":
                self._reply(200, server.describe(self.path.split("/")[2], with_content=True))
            case answer:
                self._reply(*answer)

    do_GET = do_POST = do_PATCH = _serve

    def _answer(self, body):
        server, url = self.server, urlsplit(self.path)
        parts = unquote(url.path).split("/")[1:]
        if parts[0] == "octocat":
            data = server.files(parts[1])[parts[4]].encode()
            return (200, data) if len(data) <= RAW_BYTES_MAX else (404, b"")
        if not self.headers["User-Agent"]:
            return 403, {"message": "Request forbidden by administrative rules."}
        if self.headers["X-GitHub-Api-Version"] not in (None, "2022-11-28"):
            return 400, {"message": "Not a supported version"}
        if self.headers.get("Authorization", "").removeprefix("Bearer ") not in server.tokens:
            return 401, {"message": "Bad credentials"}
        match self.command, parts:
            case "GET", ["gists"]:
                return self._list({key: int(x[0]) for key, x in parse_qs(url.query).items()})
            case "POST", ["gists"]:
                return self._create(json.loads(body))
            case "GET", ["gists", gist_id] if gist_id in server.gists:
                return 200, server.describe(gist_id, with_content=True)
            case "PATCH", ["gists", gist_id] if gist_id in server.gists:
                return self._update(gist_id, json.loads(body)["files"])
        return 404, {"message": "Not Found"}

    def _list(self, query):
        size, page = min(query.get("per_page", 30), 100), query.get("page", 1)
        ids = list(reversed(self.server.gists))
        pages = {"prev": page - 1, "next": page + 1}
        link = ", ".join(
            f'<{self.server.url}/gists?per_page={size}&page={number}&cursor=7>; rel="{relation}"'
            for relation, number in pages.items()
            if 0 <= (number - 1) * size < len(ids)
        )
        listed = ids[(page - 1) * size : page * size]
        gists = [self.server.describe(each, with_content=False) for each in listed]
        return 200, gists, {"link": link} if link else {}

    def _create(self, wish):
        files = {name: file["content"] for name, file in wish["files"].items()}
        if not files or not all(content.strip() for content in files.values()):
            return 422, {"message": "Validation Failed"}
        gist_id = self.server.add(wish.get("description"), files, wish.get("public", False))
        return 201, self.server.describe(gist_id, with_content=True)

    def _update(self, gist_id, changes):
        files = self.server.files(gist_id)
        for name, file in changes.items():
            if not (file["content"].strip() if file else name in files):
                return 422, {"message": "Validation Failed"}
        for name, file in changes.items():
            if file:
                files[name] = file["content"]
            else:
                del files[name]
        return 200, self.server.describe(gist_id, with_content=True)

    def _reply(self, status, body, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(data)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)


@pytest.fixture
def github():
    with StandIn() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()
