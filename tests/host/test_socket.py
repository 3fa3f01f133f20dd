"""The socket's protocol, against a server whose engine the test drives by hand."""

import json
import os
import socket
import struct
import threading
from contextlib import ExitStack, closing

import pytest

from tests.support.displays import wait_for
from uniclip_actors.hosts.clipboards import open_clipboard
from uniclip_actors.hosts.daemon import server, session
from uniclip_actors.messages.errors import CANCELLED, LOCKED, EngineError
from uniclip_actors.messages.events.engine import RefreshRequired
from uniclip_actors.messages.events.space import SettingsChanged
from uniclip_actors.messages.operations.clipboard import Paste, SendText, Unavailable
from uniclip_actors.messages.values import Representation, Snapshot
from uniclip_actors.runtime import local
from uniclip_actors.runtime.client import Client
from uniclip_actors.runtime.desk import Desk
from uniclip_actors.runtime.remote import RemoteEngine

BINARY = Snapshot((Representation("image/png", bytes(range(256))),))


class HeldEngine:
    """Takes operations and finishes none by itself."""

    def __init__(self):
        self.taken, self.cancelled = [], []
        self.desk = Desk(self._withdraw, lambda: None)
        self.events = self.desk.events

    def submit(self, operation, deadline_s):
        pending = self.desk.open(str(len(self.taken)))
        self.taken.append(operation)
        return pending

    def finish(self, number, result):
        wait_for(lambda: len(self.taken) > number)
        self.desk.resolve(str(number), result)

    def _withdraw(self, id):
        self.cancelled.append(int(id))
        self.desk.resolve(id, CANCELLED)


class Served(ExitStack):
    def __init__(self, folder):
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self.path, self.engine = folder / "socket", HeldEngine()
        listening = server.Server(self.path, self.engine, open_clipboard("memory"), phones=None)
        thread = threading.Thread(target=listening.serve)
        thread.start()
        self.callback(listening.flush)
        self.callback(thread.join)
        self.callback(listening.stop)

    def remote(self):
        return self.enter_context(RemoteEngine(Client(self.path)))

    def raw(self, *, greet=True):
        connection = self.enter_context(closing(socket.socket(socket.AF_UNIX)))
        connection.settimeout(30)
        local.at_socket_path(self.path, connection.connect)
        if greet:
            send(connection, {"type": "Hello"})
            assert receive(connection)["type"] == "Welcome"
        return connection


def frame(body):
    return struct.pack(">I", len(body)) + body


def send(connection, message):
    connection.sendall(frame(json.dumps(message).encode()))


def receive(connection):
    """Gives None once the daemon has closed the connection."""
    try:
        return json.loads(local.Channel(connection).read_frame(1 << 20))
    except ConnectionError:
        return None


def code_of(call):
    with pytest.raises(EngineError) as raised:
        call()
    return raised.value.code


@pytest.fixture
def served(tmp_path):
    with Served(tmp_path) as running:
        yield running


def test_results_and_failures_come_back_typed_and_in_any_order(served):
    remote = served.remote()
    first, second, third = (remote.submit(Paste(id)) for id in ("a", "b", "c"))
    served.engine.finish(2, LOCKED)
    assert code_of(lambda: third.wait(30)) == "locked"
    served.engine.finish(1, BINARY)
    served.engine.finish(0, Unavailable.LOST)
    assert second.wait(30) == BINARY
    assert first.wait(30) is Unavailable.LOST
    assert served.engine.taken == [Paste("a"), Paste("b"), Paste("c")]


def test_a_client_that_greets_in_json_is_answered_in_json(served):
    connection = served.raw()
    send(connection, {"type": "Call", "id": 7, "operation": {"type": "Paste"}})
    served.engine.finish(0, Snapshot((Representation("text/plain", b"hi"),)))
    reply = receive(connection)
    assert (reply["id"], reply["result"]["representations"][0]["data"]) == (7, "aGk=")


def test_a_call_is_cancelled_on_request_and_when_its_client_goes_away(served):
    remote = served.remote()
    first, second = remote.submit(Paste()), remote.submit(Paste())
    first.cancel()
    assert code_of(lambda: first.wait(30)) == "cancelled"
    assert served.engine.cancelled == [0]
    remote.close()
    wait_for(lambda: served.engine.cancelled == [0, 1])
    assert code_of(lambda: second.wait(30)) == "daemon_gone"


@pytest.mark.parametrize(
    "operation",
    [
        {},
        {"type": "Explode"},
        {"type": ["SendText"]},
        {"type": "SendText"},
        {"type": "SendText", "text": 5},
        {"type": "SendText", "text": "only for here", "target": []},
        {"type": "Paste", "entry_id": "x" * 65},
    ],
)
def test_a_malformed_operation_fails_alone_and_never_reaches_the_engine(served, operation):
    connection = served.raw()
    send(connection, {"type": "Call", "id": 1, "operation": operation})
    assert receive(connection)["failure"]["code"] == "invalid_operation"
    send(connection, {"type": "Call", "id": 1, "operation": {"type": "SendText", "text": "ok"}})
    wait_for(lambda: served.engine.taken)
    assert served.engine.taken == [SendText("ok")]


@pytest.mark.parametrize("greet", [False, True])
@pytest.mark.parametrize(
    "data",
    [frame(b""), frame(b"{nonsense"), frame(b'{"a":' + b"[" * 50_000), b"\xff\xff\xff\xff"],
    ids=["empty", "not json", "deep", "too large"],
)
def test_a_bad_frame_closes_its_own_connection_only(served, data, greet):
    other, connection = served.remote(), served.raw(greet=greet)
    connection.sendall(data)
    assert receive(connection) is None
    pending = other.submit(Paste())
    served.engine.finish(0, BINARY)
    assert pending.wait(30) == BINARY


def test_clients_and_their_calls_are_bounded(served, monkeypatch):
    monkeypatch.setattr(server, "CLIENTS_MAX", 2)
    monkeypatch.setattr(session, "CALLS_MAX", 3)
    first, second = served.remote(), served.remote()
    assert code_of(served.remote) == "too_many_clients"
    calls = [first.submit(Paste()) for _ in range(4)]
    assert code_of(lambda: calls[3].wait(30)) == "busy"
    assert len(served.engine.taken) == 3

    def is_let_in():
        try:
            return served.remote()
        except EngineError:
            return None

    second.close()
    wait_for(is_let_in)


def test_a_subscriber_that_does_not_read_is_told_to_refresh_and_holds_nobody_up(served):
    slow = served.raw()
    send(slow, {"type": "Subscribe", "id": 1})
    assert receive(slow) == {"type": "Reply", "id": 1}
    for _ in range(5000):
        served.engine.desk.emit(SettingsChanged(("x" * 1000,)))
    events = served.remote().events()
    served.engine.desk.emit(SettingsChanged(("last",)))
    assert events.get(30) == SettingsChanged(("last",))
    heard = []
    while (event := receive(slow)["event"]).get("keys") != ["last"]:
        heard.append(event["type"])
    assert RefreshRequired.__name__ in heard
    assert len(heard) < 5000


def test_a_path_too_long_for_a_socket_address_works(tmp_path):
    with Served(tmp_path / ("long " * 40) / ("é" * 100)) as served, Client(served.path) as client:
        assert client.welcome.pid == os.getpid()
        assert served.path.stat().st_mode & 0o777 == 0o600


def test_the_server_refuses_a_process_of_another_user(served, monkeypatch):
    served.raw()
    monkeypatch.setattr(os, "geteuid", lambda: 4242)
    connection = served.raw(greet=False)
    send(connection, {"type": "Hello"})
    assert receive(connection)["code"] == "daemon_foreign"
    assert receive(connection) is None
    assert code_of(lambda: Client(served.path)) == "daemon_foreign"


def test_without_unix_sockets_each_end_must_know_its_token(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "UNIX_SOCKETS", False)
    with Served(tmp_path) as served:
        pending = served.remote().submit(Paste())
        served.engine.finish(0, BINARY)
        assert pending.wait(30) == BINARY
        port, ours, theirs = json.loads(served.path.read_text())
        served.path.write_text(json.dumps([port, "", theirs]))
        assert code_of(served.remote) == "daemon_foreign"
        served.path.write_text(json.dumps([port, ours, "of a daemon that died"]))
        assert code_of(served.remote) == "no_daemon"
