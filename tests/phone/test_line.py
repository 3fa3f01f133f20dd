"""Turning the line on and off, who may use it, and what it leaves behind."""

import base64
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from tests.support.daemons import devices  # noqa: F401
from tests.support.displays import wait_for
from tests.support.phones import DOCUMENT, Phone, enable_line
from uniclip_actors.compat.listener import CONNECTIONS_PER_HOST_MAX
from uniclip_actors.messages.operations.clipboard import SendText
from uniclip_actors.messages.operations.space import UpdateSettings

CANARY = b"a canary from the phone "


@pytest.fixture
def desk(devices):  # noqa: F811
    return devices.alone("desk")


def ports(device):
    found = psutil.Process(device.pid).net_connections("tcp")
    return {each.laddr.port for each in found if each.status == psutil.CONN_LISTEN}


def uploads(device):
    """They have no names, so only the daemon's descriptors lead to them."""
    found = []
    for descriptor in Path(f"/proc/{device.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if "default.phones/" in str(descriptor.readlink()):
                found.append(descriptor)
    return found


def files_holding(device, data):
    found = []
    for path in [*device.home.rglob("*"), *(uploads(device) if device.pid else ())]:
        with suppress(FileNotFoundError):
            if path.is_file() and data in path.read_bytes():
                found.append(path)
    return found


def begin_upload(device, phone, stack):
    """Gives curl, which has sent the start of a file and waits for more."""
    command = phone.command("/file/endless", "--upload-file", "-")
    curl = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0))
    stack.callback(curl.kill)
    curl.stdin.write(CANARY * 50_000)
    wait_for(lambda: any(each.stat().st_size for each in uploads(device)))
    return curl


def test_the_line_is_off_until_enabled_even_when_a_peer_cannot_be_reached(devices):  # noqa: F811
    desk, laptop = devices.paired("desk", "laptop")
    laptop.kill()
    (delivery,) = desk.connect().execute(SendText("for the laptop")).deliveries
    assert delivery.state != "accepted"
    maps = Path(f"/proc/{desk.pid}/maps")
    assert (ports(desk), "aiohttp" in maps.read_text()) == ({desk.port}, False)
    assert "phone enable" in desk.fails("phone", "add", "pocket")

    enable_line(desk)
    assert (len(ports(desk)), "aiohttp" in maps.read_text()) == (2, True)


def test_the_line_keeps_its_state_across_restarts(desk):
    phone = Phone(enable_line(desk))
    assert phone.copy_text("before").status == 200
    desk.kill()
    desk.start()
    assert phone.document()["text"] == "before"

    desk.run("phone", "disable")
    assert ports(desk) == {desk.port}
    desk.run("stop")
    desk.start()
    assert ports(desk) == {desk.port}
    desk.run("phone", "enable")
    assert phone.document()["text"] == "before"


def test_tls_is_served_unless_plain_http_is_chosen(desk):
    phone = Phone(enable_line(desk))
    assert phone.url.startswith("https://")
    stranger = phone.ask("/uniclip.crt", "--user", ":")
    assert stranger == (200, phone.authority.read_bytes())
    assert b"PRIVATE" not in stranger.body
    phone.url = phone.url.replace("https:", "http:")
    assert phone.ask("/").status == 0

    assert b"anyone on the network" in desk.attempt("phone", "enable", "--plain-http").stderr
    assert phone.ask("/").status == 200
    desk.run("phone", "enable")
    assert phone.ask("/").status == 0


def test_only_a_current_credential_is_let_in(desk):
    enable_line(desk)
    lost, kept = Phone(desk, "lost"), Phone(desk, "kept")
    assert files_holding(desk, lost.username.encode())
    assert not files_holding(desk, lost.password.encode())
    assert "has that name" in desk.fails("phone", "add", "kept")

    for login in (f"{lost.username}:wrong", f"{lost.username}:{kept.password}", ":", "\xe9:\xe9"):
        answer = lost.ask(DOCUMENT, "--user", login, "--include")
        assert answer.status == 401
        assert b'WWW-Authenticate: Basic realm="SyncClipboard"' in answer.body
    for header in ("Authorization:", "Authorization: Basic \xe9=", "Authorization: Basic /w=="):
        assert lost.ask(DOCUMENT, "--header", header).status == 401
    token = base64.b64encode(f"{lost.username}:{lost.password}".encode()).decode()
    assert lost.ask(DOCUMENT, "--header", f"Authorization: basic {token}").status == 200

    assert lost.put("/file/mine", b"data").status == 200
    assert kept.put_document(type="File", hasData=True, dataName="mine").status == 404
    desk.run("phone", "remove", "lost", "--yes")
    assert (lost.ask(DOCUMENT).status, lost.copy_text("x").status) == (401, 401)
    assert kept.ask(DOCUMENT).status == 200
    assert [each["name"] for each in desk.json("phone", "status")["phones"]] == ["kept"]

    desk.run("reset", "--yes")
    assert kept.ask(DOCUMENT).status == 401
    again = Phone(desk, "kept")
    assert again.ask(DOCUMENT).status == 200

    desk.run("factory-reset", "--yes")
    assert again.ask(DOCUMENT).status == 0
    assert not files_holding(desk, again.username.encode())


def test_nothing_flows_while_locked_or_switched_off(desk):
    phone, engine = Phone(enable_line(desk)), desk.connect()
    assert phone.copy_file("File", "notes", b"data").status == 200
    assert phone.file() == b"data"

    def statuses():
        asked = phone.ask(DOCUMENT), phone.ask("/file/notes"), phone.put("/file/x", b"x")
        return {answer.status for answer in (*asked, phone.copy_text("x"))}

    desk.run("lock")
    assert statuses() == {503}
    assert b"locked" in phone.ask(DOCUMENT).body
    desk.run("unlock")
    assert phone.file() == b"data"

    engine.execute(UpdateSettings({"sync.files": False}))
    assert phone.ask("/file/notes").status == 404
    assert phone.copy_file("File", "more", b"data").status == 403
    engine.execute(UpdateSettings({"sync.enabled": False}))
    assert statuses() == {503}


def test_an_upload_is_never_in_the_clear_and_ends_with_whatever_interrupts_it(desk):
    phone = Phone(enable_line(desk))
    with ExitStack() as stack:
        curl = begin_upload(desk, phone, stack)
        assert not files_holding(desk, CANARY)
        curl.kill()
        wait_for(lambda: not uploads(desk))
        assert phone.put_document(type="File", hasData=True, dataName="endless").status == 404

        for interrupt, undo in (
            (["lock"], ["unlock"]),
            (["phone", "disable"], ["phone", "enable"]),
            (["stop"], ["start"]),
            (["phone", "remove", "pocket", "--yes"], ["status"]),
        ):
            begin_upload(desk, phone, stack)
            desk.run(*interrupt)
            wait_for(lambda: not desk.pid or not uploads(desk))
            desk.run(*undo)

    phone = Phone(desk)
    assert phone.copy_file("Text", "long.txt", CANARY * 1000).status == 200
    assert not files_holding(desk, CANARY)
    assert phone.copy_file("File", "pasteable", CANARY).status == 200
    (pasteable,) = files_holding(desk, CANARY)
    assert "default.phones" not in pasteable.parts
    logs = "".join(path.read_text() for path in desk.folders.logs.iterdir())
    assert "daemon stopped" in logs
    assert "ERROR" not in logs


def test_unclaimed_uploads_are_bounded_and_a_crash_is_swept_up(desk):
    phone = Phone(enable_line(desk))
    for number in range(6):
        assert phone.put(f"/file/{number}", b"data").status == 200
    wait_for(lambda: len(uploads(desk)) == 4)
    assert phone.put_document(type="File", hasData=True, dataName="1").status == 404
    assert phone.ask("/file", "--request", "DELETE").status == 200
    wait_for(lambda: not uploads(desk))

    desk.kill()
    (desk.folders.cache / "default.phones/half unpacked").write_bytes(CANARY)
    assert files_holding(desk, CANARY)
    desk.start()
    assert not files_holding(desk, CANARY)


def test_a_port_in_use_or_a_damaged_file_is_one_clear_line(desk):
    phone = Phone(enable_line(desk))
    assert "port" in desk.fails("phone", "enable", "--listen", desk.address)
    assert phone.ask("/").status == 200

    desk.run("stop")
    with socket.create_server(("127.0.0.1", urlsplit(phone.url).port)):
        desk.start()
        assert "port" in desk.json("phone", "status")["problem"]
    assert desk.json("phone", "status")["problem"] is None
    assert phone.ask("/").status == 200

    desk.folders.beside_profile("phones").write_text("{")
    assert "--forget" in desk.fails("phone", "status")
    desk.run("phone", "disable", "--forget", "--yes")
    assert ports(desk) == {desk.port}


def test_idle_connections_are_bounded(desk):
    phone = Phone(enable_line(desk, "--plain-http"))
    with ExitStack() as stack:
        address = "127.0.0.1", urlsplit(phone.url).port
        for _ in range(CONNECTIONS_PER_HOST_MAX + 1):
            last = stack.enter_context(socket.create_connection(address, timeout=30))
        assert last.recv(1) == b""
        assert phone.ask("/", "--interface", "127.0.0.2").status == 200
    wait_for(lambda: phone.ask("/").status == 200)


def test_names_and_the_tls_key_are_sealed_and_open_with_the_engine(desk):
    phone = Phone(enable_line(desk), "canary phone")
    assert files_holding(desk, phone.username.encode())
    assert not files_holding(desk, b"canary phone")
    with pytest.raises(TypeError, match="encrypted"):
        load_pem_private_key(desk.folders.beside_profile("phones.pem").read_bytes(), None)

    desk.run("stop")
    desk.run("start", env={"UNICLIP_PASSPHRASE": None})
    assert phone.ask("/").status == 0
    assert desk.json("phone", "status")["phones"] == [{"name": None, "username": phone.username}]
    assert "user name" in desk.fails("phone", "remove", "canary phone", "--yes")
    desk.run("unlock")
    assert phone.ask("/").status == 200

    desk.run("lock")
    desk.run("phone", "remove", phone.username, "--yes")
    assert phone.ask("/").status == 401
