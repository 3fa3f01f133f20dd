"""Two real daemons on loopback, driven by the command line."""

import base64
import random
import socket
import threading
from contextlib import ExitStack, suppress

import pytest
from msgspec.structs import replace

from tests.support.daemons import PASSPHRASE, TIMEOUT_S
from tests.support.displays import wait_for
from uniclip_actors.actors.admission.invitation import parse
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.mail.network import Routes
from uniclip_actors.messages.values import TEXT, Snapshot


@pytest.fixture(scope="module")
def laptop(shared, desk):
    return shared.new("laptop").start().join(desk)


def wait_for_text(device, text):
    engine = device.connect()

    def pasted():
        snapshot = engine.execute(op.Paste())
        return isinstance(snapshot, Snapshot) and snapshot.get(TEXT)

    wait_for(lambda: pasted() == text)


def previews(device):
    return [entry["preview"] for entry in device.json("history", "--limit", "100")["entries"]]


def test_t1_nothing_is_added_or_trimmed(desk, laptop):
    before = len(previews(laptop))
    for text in (b"gate", b"gate\n", b"  gate\n\n"):
        desk.run("copy", input=text)
        wait_for_text(laptop, text)
        assert laptop.paste() == text
    assert len(previews(laptop)) == before + 3


def test_t2_mixed_line_ends_go_from_standard_input_to_standard_output_unchanged(desk, laptop):
    desk.run("copy", input=(text := b"one\r\ntwo\nthree\r\n"))
    wait_for_text(laptop, text)
    assert laptop.paste() == text


def test_a_waiting_paste_takes_the_next_arrival_that_suits_it(desk, laptop, tmp_path):
    (tmp_path / "note.txt").write_bytes(b"a file")
    (tmp_path / "inbox").mkdir()
    for_any = laptop.spawn("paste", "--wait")
    for_files = laptop.spawn("paste", "--wait", "--to", tmp_path / "inbox")
    assert all(b"Waiting" in each.stderr.readline() for each in (for_any, for_files))
    laptop.run("copy", "--local", "its own")

    sent = desk.json("copy", "for you", "--device", "laptop")
    assert [each["state"] for each in sent["deliveries"]] == ["accepted"]
    assert for_any.communicate(timeout=TIMEOUT_S)[0] == b"for you"
    desk.run("send", tmp_path / "note.txt")
    assert for_files.wait(TIMEOUT_S) == 0
    assert (tmp_path / "inbox/note.txt").read_bytes() == b"a file"


def test_t4_text_goes_on_past_a_nul_and_is_found_there(desk, laptop):
    desk.run("copy", input=b"left\x00right")
    wait_for_text(laptop, b"left\x00right")
    (found,) = wait_for(lambda: laptop.json("search", "right")["entries"])
    assert laptop.paste(found["id"]) == b"left\x00right"


def test_p1_a_secret_pastes_on_its_own_device_only(desk, laptop):
    assert desk.json("copy", "--secret", "pw-canary-1") == {"id": None}
    assert desk.paste() == b"pw-canary-1"
    desk.run("copy", "next")
    wait_for_text(laptop, b"next")
    for device in (desk, laptop):
        assert wait_for(lambda device=device: device.json("search", "next")["entries"])
        assert device.json("search", "canary")["entries"] == []
        assert "next" in previews(device) and "pw-canary-1" not in previews(device)


def test_a_local_copy_stays_until_it_is_resent(desk, laptop):
    entry = desk.json("copy", "--local", "only here")["id"]
    desk.run("copy", "for all")
    wait_for_text(laptop, b"for all")
    assert "only here" in previews(desk) and "only here" not in previews(laptop)
    accepted = [{"device": laptop.json("status")["device_id"], "state": "accepted"}]
    assert desk.json("resend", entry, "--device", "laptop")["deliveries"] == accepted
    assert desk.json("deliveries", entry) == accepted
    assert laptop.paste() == b"only here"


def test_a_clip_of_128_mib_arrives_whole(desk, laptop):
    content = random.Random(1).randbytes(1 << 20) * 127 + random.Random(2).randbytes(1 << 20)
    events = laptop.connect().events()
    desk.run("copy", "--type", "application/octet-stream", input=content)
    next(event for event in events if getattr(event, "kind", None) == "other")
    arrived = laptop.paste() == content  # Kept out of the assertion, which would print both.
    assert arrived
    desk.run("copy", "small again")


def test_h1_a_kill_during_a_copy_loses_no_history_and_no_pairing(desk, laptop):
    engine, texts = desk.connect(), [f"text {number}" for number in range(50)]
    for text in texts:
        engine.execute(op.SendText(text))
    assert previews(desk)[:50] == texts[::-1]
    last = "the last copy " * 100_000
    engine.submit(op.SendText(last))
    desk.kill()

    newest, *_ = entries = desk.json("history", "--limit", "51")["entries"]
    if newest["preview"] != texts[-1]:
        assert desk.paste(entries.pop(0)["id"]) == last.encode()
    assert [entry["preview"] for entry in entries[:50]] == texts[::-1]
    laptop.run("copy", "still paired")
    wait_for_text(desk, b"still paired")


def test_a_bad_invitation_or_passphrase_is_one_clear_line_and_loses_nothing(shared, desk):
    tablet, phone = shared.new("tablet").start(), shared.new("phone").start()
    invitation = desk.json("invite")["invitation"]
    assert "whole invitation" in tablet.fails("join", invitation[:-3])
    assert "passphrase" in tablet.fails("join", invitation, env={"UNICLIP_PASSPHRASE": "wrong"})
    tablet.run("join", invitation)
    assert "used" in phone.fails("join", invitation)
    assert phone.json("status")["space_id"] is None


class Tap(ExitStack):
    """Passes connections on to a port, and keeps every byte."""

    def __init__(self, port):
        super().__init__()
        self._streams = []
        self._listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.callback(self._listener.shutdown, socket.SHUT_RDWR)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    @property
    def seen(self):
        return b"".join(self._streams)

    def _accept(self, port):
        with suppress(OSError):
            while True:
                near = self.enter_context(self._listener.accept()[0])
                far = self.enter_context(socket.create_connection(("127.0.0.1", port)))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, target):
        self._streams.append(kept := bytearray())
        with suppress(OSError):
            while data := source.recv(65536):
                kept += data
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


def found_in(data, canaries):
    """Finds a canary as text, as UTF-16, in hex, or in Base64 at any offset."""

    def forms(canary):
        raw = canary.encode()
        in_base64 = (base64.b64encode(raw[skip:])[:-4] for skip in range(3))
        return raw, canary.encode("utf-16-le"), raw.hex().encode(), *in_base64

    return {canary for canary in canaries if any(form in data for form in forms(canary))}


def test_a_clip_a_passphrase_and_a_name_are_in_no_file_view_or_byte_on_the_wire(devices):
    clip, names = "clipcanaryword", ("canary-of-the-desk", "canary-of-the-laptop")
    canaries = {clip, PASSPHRASE, *names}
    sponsor, joiner = devices.new("a").start(), devices.new("b").start()
    sponsor.run("init", "--name", names[0])
    tap = devices.enter_context(Tap(sponsor.port))
    direct = parse(sponsor.json("invite")["invitation"])
    tapped = replace(direct, routes=Routes((f"127.0.0.1:{tap.port}",)))
    joiner.run("join", tapped.text(), "--name", names[1])

    sizes = (1, 2_000, 200_000)  # Inline in a message and a row, and in a stream and a blob.
    for source, target, count in zip(
        (sponsor, joiner, sponsor), (joiner, sponsor, joiner), sizes, strict=True
    ):
        text = f"{clip} ".encode() * count
        source.run("copy", input=text)
        wait_for_text(target, text)
    assert len(tap.seen) > len(clip) * sum(sizes), "The clips went round the tap."

    for device in (sponsor, joiner):
        assert found_in(device.run("devices") + device.run("history"), canaries) == {clip, *names}
        device.fails("unlock", env={"UNICLIP_PASSPHRASE": f"{clip} is wrong"})
        views = device.run("console", "--once") + device.run("diagnostics")
        assert b"clipboard sync" in views and b"wrong_passphrase" in views
        assert found_in(views, {*canaries, "127.0.0.1", str(device.home)}) == set()
    assert found_in(tap.seen, canaries) == set()

    def on_disk(device):
        paths = list(device.home.rglob("*"))
        names_and_bytes = [*map(bytes, paths), *(p.read_bytes() for p in paths if p.is_file())]
        return found_in(b"".join(names_and_bytes), canaries)

    sponsor.kill()
    joiner.run("stop")
    assert on_disk(sponsor) == on_disk(joiner) == set()

    # The same methods find a canary that is there.
    (joiner.folders.logs / "planted").write_bytes(base64.b64encode(f"x{PASSPHRASE}y".encode()))
    assert on_disk(joiner) == {PASSPHRASE}
    with socket.create_server(("127.0.0.1", 0)) as sink, Tap(sink.getsockname()[1]) as check:
        socket.create_connection(("127.0.0.1", check.port), TIMEOUT_S).sendall(clip.encode())
        wait_for(lambda: found_in(check.seen, canaries) == {clip})
