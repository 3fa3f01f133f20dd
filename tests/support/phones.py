"""A phone, played by curl, on the LAN line of a real daemon."""

import hashlib
import json
import subprocess
from typing import NamedTuple
from urllib.parse import quote

from tests.support.daemons import free_port
from tests.support.displays import require

DOCUMENT = "/SyncClipboard.json"


class Answer(NamedTuple):
    status: int
    """0 if no HTTP was spoken."""
    body: bytes


def sha256(data):
    return hashlib.sha256(data).hexdigest().upper()


def file_hash(name, data):
    return sha256(f"{name}|{sha256(data)}".encode())


def enable_line(device, *options):
    require("curl")
    device.run("phone", "enable", "--listen", f"127.0.0.1:{free_port()}", *options)
    return device


class Phone:
    def __init__(self, device, name="pocket"):
        added = device.json("phone", "add", name)
        self.url, self.username, self.password = added["url"], added["username"], added["password"]
        self.authority = None
        if self.url.startswith("https:"):
            self.authority = device.home.parent / f"{self.username}.crt"
            self.authority.write_bytes(device.run("phone", "certificate"))

    def command(self, route, *options):
        trust = ("--cacert", self.authority) if self.authority else ()
        usual = "--disable", "--silent", "--noproxy", "*", "--path-as-is", "--max-time", "600"
        login = "--user", f"{self.username}:{self.password}"
        return ["curl", *usual, *trust, *login, *options, self.url + route]

    def ask(self, route, *options, input=None):
        command = self.command(route, "--write-out", "%{http_code}", *options)
        output = subprocess.run(command, input=input, capture_output=True).stdout
        return Answer(int(output[-3:]), output[:-3])

    def put(self, route, data):
        return self.ask(route, "--request", "PUT", "--data-binary", "@-", input=data)

    def put_document(self, **fields):
        return self.put(DOCUMENT, json.dumps(fields).encode())

    def copy_text(self, text):
        return self.put_document(type="Text", text=text, hasData=False)

    def copy_file(self, kind, name, data, **fields):
        assert self.put(f"/file/{quote(name)}", data).status == 200
        return self.put_document(type=kind, text=name, hasData=True, dataName=name, **fields)

    def document(self):
        answer = self.ask(DOCUMENT)
        assert answer.status == 200, answer
        return json.loads(answer.body)

    def file(self, *options):
        """The file of the current document."""
        answer = self.ask(f"/file/{quote(self.document()['dataName'])}", *options)
        assert answer.status == 200, answer
        return answer.body
