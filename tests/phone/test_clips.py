"""What is copied on a phone pastes on a computer two hops away, and the other way round."""

import filecmp
import io
import os
import stat
import zipfile
from pathlib import Path
from xml.etree.ElementTree import fromstring

import pytest
from PIL import Image

from tests.files.support import make, sending
from tests.support.daemons import Devices
from tests.support.displays import wait_for
from tests.support.phones import DOCUMENT, Phone, enable_line, file_hash, sha256
from uniclip_actors.hosts.files import handle_of, path_of
from uniclip_actors.messages.operations.clipboard import Paste, Send, SendText
from uniclip_actors.messages.operations.files import SendFiles
from uniclip_actors.messages.values import HTML, PNG, TEXT, URI_LIST, Representation, Snapshot

HELLO = "2CF24DBA5FB0A30E26E83B2AC5B9E29E1B161E5C1FA7425E73043362938B9824"
HELLO_AS_FILE = "5B93670D2FC92BB885A3B90D6AA8EC748C264DC3BBF1974993D1AE7693CEB57B"
HELLO_AS_GROUP = "B37F67CFB59B6B4771435FDD3C9E788C753BCA55B2A2499549197D06D21C6884"
"""By SyncClipboard's rules: the text `hello`, `a.txt` that holds it, and `d/a.txt`."""


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with Devices(tmp_path_factory.mktemp("phone")) as devices:
        desk, laptop = devices.paired("desk", "laptop")
        yield enable_line(desk), laptop


@pytest.fixture(scope="module")
def phone(pair):
    return Phone(pair[0])


@pytest.fixture(scope="module")
def desk(pair):
    return pair[0].connect()


@pytest.fixture(scope="module")
def laptop(pair):
    return pair[1].connect()


def pasted(engine, mime=TEXT):
    snapshot = engine.execute(Paste())
    return snapshot.get(mime) if isinstance(snapshot, Snapshot) else None


def pasted_paths(engine, first_name):
    def paths():
        found = [Path(path_of(uri)) for uri in (pasted(engine, URI_LIST) or b"").decode().split()]
        return found and found[0].name == first_name and found

    return wait_for(paths)


def clip(**formats):
    names = {"text": TEXT, "html": HTML, "png": PNG, "uris": URI_LIST}
    return Snapshot(tuple(Representation(names[name], data) for name, data in formats.items()))


def picture(format):
    output = io.BytesIO()
    Image.frombytes("RGB", (16, 16), os.urandom(768)).save(output, format)
    return output.getvalue()


def zipped(*members, method=zipfile.ZIP_DEFLATED):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", method) as archive:
        for name, data in members:
            archive.writestr(name, data)
    return output.getvalue()


def offered(phone, **wanted):
    return wait_for(lambda: wanted.items() <= (found := phone.document()).items() and found)


def test_an_empty_clipboard_is_an_empty_text(phone):
    empty = {"type": "Text", "text": "", "hasData": False, "dataName": None, "size": 0}
    assert phone.document() == empty | {"hash": sha256(b"")}


def test_text_goes_both_ways(phone, laptop):
    assert phone.copy_text("gate 12 \N{AIRPLANE}\r\n") == (200, b"")
    wait_for(lambda: pasted(laptop) == "gate 12 \N{AIRPLANE}\r\n".encode())
    laptop.execute(Send(clip(html=b"<b>hello</b>", text=b"hello")))
    offered(phone, type="Text", text="hello", hash=HELLO, hasData=False, size=5)


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (b'{"Type": "Text", "text": "capital", "hasData": false}', "capital"),
        (b'\xef\xbb\xbf{"type": "text", "text": "marked", "hash": "", "size": null}', "marked"),
        (b'{"type": "Text", "text": "cut \\ud83d"}', "cut \N{REPLACEMENT CHARACTER}"),
    ],
)
def test_documents_are_read_as_clients_really_write_them(phone, desk, body, text):
    assert phone.put(DOCUMENT, body).status == 200
    assert pasted(desk) == text.encode()


def test_long_text_goes_both_ways_as_a_file(phone, laptop):
    data = "long \N{SNOWMAN}".encode() * 300_000
    assert phone.copy_file("Text", "Text_1.txt", data, hash=sha256(data).lower()).status == 200
    wait_for(lambda: pasted(laptop) == data)

    text = "x" * 10_239 + "\N{GRINNING FACE}"
    laptop.execute(SendText(text))
    offered(phone, text="x" * 10_239, hasData=True, size=10_241, hash=sha256(text.encode()))
    assert phone.file() == text.encode()
    laptop.execute(SendText(text[1:]))
    offered(phone, text=text[1:], hasData=False, size=10_240)


def test_pictures_go_both_ways_and_do_not_echo(phone, laptop):
    photo = picture("JPEG")
    assert phone.copy_file("Image", "a.png", photo, hash=file_hash("a.png", photo)).status == 200
    wait_for(lambda: pasted(laptop, "image/jpeg") == photo)
    assert phone.document()["hash"] == file_hash("a.png", photo)

    screenshot = picture("PNG")
    laptop.execute(Send(clip(png=screenshot)))
    document = offered(phone, type="Image", size=len(screenshot))
    assert document["dataName"].endswith(".png")
    assert document["hash"] == file_hash(document["dataName"], screenshot)
    assert phone.file() == screenshot
    assert b"Content-Type: image/png" in phone.file("--head")


@pytest.mark.parametrize("name", ["r\xe9sum\xe9 #1 100%?.pdf", "not a picture.png", ".hidden"])
def test_a_file_from_a_phone_pastes_here_and_there(phone, desk, laptop, name):
    data = b"%PDF" + os.urandom(1000)
    assert phone.copy_file("File", name, data, hash=sha256(data)).status == 200
    for engine in (desk, laptop):
        assert [path.read_bytes() for path in pasted_paths(engine, name)] == [data]
    assert phone.file() == data


def test_a_file_reaches_the_phone_with_the_official_hash(phone, laptop, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"hello")
    laptop.execute(SendFiles((handle_of(tmp_path / "a.txt"),)))
    offered(phone, type="File", text="a.txt", dataName="a.txt", hash=HELLO_AS_FILE, size=5)
    assert phone.file() == b"hello"
    assert phone.ask("/file/b.txt").status == 404
    repeated = {"type": "File", "hasData": True, "dataName": "a.txt"}
    assert phone.put_document(**repeated, hash=HELLO_AS_FILE).status == 200
    assert phone.put_document(**repeated, hash=HELLO).status == 404


def test_groups_go_both_ways(phone, laptop, tmp_path):
    archive = zipped(("d/a.txt", b"hello"))
    assert phone.copy_file("Group", "File_1.zip", archive, hash=HELLO_AS_GROUP).status == 200
    (folder,) = pasted_paths(laptop, "d")
    assert (folder / "a.txt").read_bytes() == b"hello"
    offered(phone, type="Group", text="d", hash=HELLO_AS_GROUP, size=5)

    large = os.urandom(3 << 20)
    (tmp_path / "f\xe9/empty").mkdir(parents=True)
    (tmp_path / "f\xe9/large").write_bytes(large)
    (tmp_path / "g").write_bytes(b"")
    laptop.execute(SendFiles((handle_of(tmp_path / "f\xe9"), handle_of(tmp_path / "g"))))
    document = offered(phone, type="Group", text="f\xe9\ng", size=len(large))
    with zipfile.ZipFile(io.BytesIO(archive := phone.file())) as received:
        found = {name: received.read(name) for name in received.namelist()}
    assert found == {"f\xe9/": b"", "f\xe9/empty/": b"", "f\xe9/large": large, "g": b""}
    assert phone.copy_file("Group", "back.zip", archive, hash=document["hash"]).status == 200


def test_links_lead_nowhere_in_either_direction(phone, desk, tmp_path):
    (tmp_path / "private").write_bytes(b"not copied")
    (tmp_path / "chosen").mkdir()
    (tmp_path / "chosen/link").symlink_to(tmp_path / "private")
    desk.execute(SendFiles((handle_of(tmp_path / "chosen"),)))
    assert zipfile.ZipFile(io.BytesIO(phone.file())).namelist() == ["chosen/"]

    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert phone.copy_file("Group", "l.zip", zipped((link, f"{tmp_path}/private"))).status == 200
    assert phone.file() == f"{tmp_path}/private".encode()


def test_a_list_of_paths_is_not_served_as_their_files(phone, laptop, tmp_path):
    (tmp_path / "private").write_bytes(b"not copied")
    uri = str(tmp_path / "private")
    laptop.execute(Send(clip(text=uri.encode(), uris=uri.encode())))
    offered(phone, type="Text", text=uri)
    assert phone.ask("/file/private").status == 404


@pytest.mark.parametrize("option", ["--secret", "--local"])
def test_what_is_kept_on_the_computer_is_not_served(pair, phone, option):
    pair[0].run("copy", "hunter2")
    assert phone.document()["text"] == "hunter2"
    pair[0].run("copy", option, "hunter2")
    assert phone.document()["text"] == ""


@pytest.mark.parametrize(
    "name", ["..%2Fx", "..%5Cx", "../x", "a/b", "..", "%2E%2E", "a%00b", "x" * 256]
)
def test_a_path_is_no_file_name(phone, name):
    assert phone.put(f"/file/{name}", b"data").status == 400
    assert phone.ask(f"/file/{name}").status == 400


def bomb():
    archive = bytearray(zipped(*((name, b"x") for name in "abc")))
    at = 0
    while (at := archive.find(b"PK\1\2", at) + 24) > 23:
        archive[at : at + 4] = (0xF000_0000).to_bytes(4, "little")
    return bytes(archive)


@pytest.mark.parametrize(
    ("kind", "data", "fields", "status"),
    [
        ("File", b"data", {"hash": HELLO}, 400),
        ("Text", b"data", {"hash": HELLO}, 400),
        ("Text", b"\xff not text", {}, 400),
        ("Group", zipped(("d/a.txt", b"other")), {"hash": HELLO_AS_GROUP}, 400),
        ("Group", b"no zip", {}, 400),
        ("Group", zipped(), {}, 400),
        ("Group", zipped(("a", b"hello"), method=0).replace(b"hello", b"jello"), {}, 400),
        ("Group", zipped(("a", b""), method=zipfile.ZIP_BZIP2), {}, 400),
        ("Group", zipped(("a", b""), ("../out", b"")), {}, 400),
        ("Group", zipped(("/out", b"")), {}, 400),
        ("Group", zipped(("a", b""), ("a/b", b"")), {}, 400),
        ("Group", zipped(("a/" * 300 + "b", b"")), {}, 400),
        ("Group", bomb(), {}, 413),
    ],
    ids=lambda value: "" if isinstance(value, bytes | dict) else None,
)
def test_a_bad_upload_changes_and_leaves_nothing(pair, phone, desk, kind, data, fields, status):
    desk.execute(SendText("before"))
    assert phone.copy_file(kind, "upload", data, **fields).status == status
    assert pasted(desk) == b"before"
    assert not list((pair[0].folders.cache / "default.phones").iterdir())
    assert phone.put_document(type=kind, hasData=True, dataName="upload").status == 404


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [
        (b"{", 400, b"JSON"),
        (b"[]", 400, b"JSON"),
        (b"[" * 100_000, 400, b"JSON"),
        (b'{"type": "Sound", "text": "x"}', 400, b"type"),
        (b'{"type": "Text", "text": ""}', 400, b"nothing to copy"),
        (b'{"type": "File", "hasData": true}', 400, b"name"),
        (b'{"type": "File", "hasData": true, "dataName": "../x"}', 400, b"path"),
        (b'{"Type": "Text", "Clipboard": "old", "File": ""}', 400, b"3.1.1"),
        (b" " * ((16 << 20) + 1), 413, b"16 MiB"),
    ],
    ids=range(9),
)
def test_a_bad_document_is_refused_with_its_cause(phone, body, status, says):
    answer = phone.put(DOCUMENT, body)
    assert (answer.status, says in answer.body) == (status, True), answer


def test_a_file_over_the_limit_is_refused_before_it_is_sent(phone):
    length = f"Content-Length: {(10 << 30) + 1}"
    assert phone.ask("/file/huge", "--request", "PUT", "--header", length).status == 413


def test_the_routes_that_clients_probe_answer(phone):
    probes = [("PROPFIND", "/"), ("PROPFIND", "/file/"), ("MKCOL", "/file"), ("DELETE", "/file/")]
    for method, route in [*probes, ("GET", "/api/time"), ("GET", "/api/version")]:
        assert phone.ask(route, "--request", method).status == 200, (method, route)
    listing = fromstring(phone.ask("/file/", "--request", "PROPFIND").body)
    assert (listing.tag, len(listing)) == ("{DAV:}multistatus", 0)
    assert phone.ask("/") == (200, b"Server is running.")
    assert phone.ask(f"/api/history/Text-{HELLO}").status == 404


def memory_mib(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) >> 10 for line in lines if line.startswith(field))


@pytest.mark.parametrize("mib", [128, pytest.param(1024, marks=pytest.mark.long)])
def test_a_large_file_goes_both_ways_in_flat_memory(pair, phone, laptop, tmp_path, mib):
    up, down, received = tmp_path / "up.bin", tmp_path / "down.bin", tmp_path / "received"
    block = os.urandom(1 << 20)
    with up.open("wb") as file:
        file.writelines(number.to_bytes(4) + block[4:] for number in range(mib))
    pid = pair[0].pid
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # Forgets the peak so far.
    before_mib = memory_mib(pid, "VmRSS")

    assert phone.ask("/file/up.bin", "--upload-file", up).status == 200
    assert phone.put_document(type="File", hasData=True, dataName="up.bin").status == 200
    assert filecmp.cmp(up, pasted_paths(laptop, "up.bin")[0], shallow=False)

    up.rename(down)
    laptop.execute(SendFiles((handle_of(down),)))
    offered(phone, dataName="down.bin", size=mib << 20)
    phone.file("--output", received)
    assert filecmp.cmp(down, received, shallow=False)
    assert memory_mib(pid, "VmHWM") - before_mib < 64


def test_two_files_of_one_name_both_reach_the_phone(desk, phone, tmp_path):
    desk.execute(sending(*(make(tmp_path / each / "notes.txt", each.encode()) for each in "ab")))
    with zipfile.ZipFile(io.BytesIO(phone.file())) as archive:
        found = {name: archive.read(name) for name in archive.namelist()}
    assert found == {"notes.txt": b"a", "notes (2).txt": b"b"}
