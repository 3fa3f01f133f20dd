"""`send`, `paste --to` and `transfers`, between real daemons."""

import hashlib
import os
import pty
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from tests.files.support import MIB, make, noise, paths_in, read
from tests.support.daemons import Devices, devices  # noqa: F401
from tests.support.displays import wait_for, xvfb
from uniclip_actors.actors.files.names import NameRules
from uniclip_actors.hosts import pasting
from uniclip_actors.hosts.files import LocalFiles, handle_of, path_of
from uniclip_actors.messages import operations as op


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with Devices(tmp_path_factory.mktemp("pair")) as made:
        yield made.paired("desk", "laptop")


def large_file(path, mib):
    block = noise(MIB, seed=path.name)
    with path.open("wb") as file:
        file.writelines(number.to_bytes(4) + block[4:] for number in range(mib))
    return path


def sha256(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def partial_bytes(device):
    try:
        return sum(path.stat().st_size for path in device.folders.cache.glob("*/*/*.partial/0"))
    except FileNotFoundError:
        return 0


def kill_halfway(victim, sender, receiver, folder, mib):
    """On a busy machine a transfer can end before it is caught, and then another is begun."""
    pid = victim.pid
    for round in range(5):
        source = large_file(folder / f"large-{round}", mib)
        sending = sender.spawn("send", source)
        while partial_bytes(receiver) < mib * MIB // 2 and sending.poll() is None:
            time.sleep(0.001)
        os.kill(pid, signal.SIGSTOP)
        if 0 < partial_bytes(receiver) < mib * MIB * 0.8:
            os.kill(pid, signal.SIGKILL)
            return source
        os.kill(pid, signal.SIGCONT)
        assert sending.wait(60) == 0
    pytest.fail("no transfer was caught halfway")


def test_f3_a_send_pastes_into_a_folder_and_overwrites_nothing(pair, tmp_path):
    desk, laptop = pair
    inbox = make(tmp_path / "inbox", {"bill-204.pdf": b"mine", "bill-204 (2).pdf": "dangling"})
    for version in (b"first", b"other"):
        sent = desk.json("send", make(tmp_path / "bill-204.pdf", version), "--device", "laptop")
        laptop.run("paste", "--to", inbox)

    assert sent["deliveries"] == [
        {"device": laptop.json("status")["device_id"], "state": "accepted"}
    ]
    assert read(inbox) == {
        "bill-204.pdf": b"mine",
        "bill-204 (2).pdf": "dangling",
        "bill-204 (3).pdf": b"first",
        "bill-204 (4).pdf": b"other",
    }
    latest = laptop.json("transfers")[0]
    assert (latest["state"], latest["bytes_done"], latest["bytes_total"]) == ("completed", 5, 5)
    assert "Too late" in laptop.fails("transfers", "cancel", latest["id"][:8])


def test_paths_are_taken_as_people_type_them(pair, tmp_path):
    desk, laptop = pair
    work = make(tmp_path / "work", {"-n": b"1", "sub": {"x": b"2"}, "a%20b": b"3", "u r i": b"4"})
    make(tmp_path, {"far": {"away": {}, "beside": b"5"}, "piped": b"6"})
    make(work / "door", "../far/away")
    make(desk.home / "tilde", b"7")
    typed = [
        "-n",
        "sub/",
        "./a%20b",
        handle_of(work / "u r i"),
        "door/../beside",
        "/dev/stdin",
        "~/tilde",
    ]
    with (tmp_path / "piped").open("rb") as piped:
        desk.run("send", "--", *typed, cwd=work, input=None, stdin=piped)
    laptop.run("paste", "--to", "new/folder", cwd=tmp_path)
    assert read(tmp_path / "new/folder") == {
        "-n": b"1",
        "sub": {"x": b"2"},
        "a%20b": b"3",
        "u r i": b"4",
        "beside": b"5",
        "piped": b"6",
        "tilde": b"7",
    }

    desk.run("send", ".", cwd=work / "sub")
    assert [path.name for path in paths_in(laptop.connect().execute(op.Paste()))] == ["sub"]


@pytest.mark.parametrize("path", ["", "absent", "dangling", "/dev/stdin", "file/"])
def test_a_path_that_names_no_file_sends_nothing(pair, tmp_path, path):
    desk, _ = pair
    make(tmp_path, {"dangling": "absent", "file": b"x"})
    engine = desk.connect()
    before = engine.execute(op.QueryActiveClipboard())
    assert f"Cannot send '{path}'" in desk.fails("send", "file", path, cwd=tmp_path)
    assert engine.execute(op.QueryActiveClipboard()) == before


def test_what_is_left_out_is_named_harmlessly_and_the_rest_arrives(pair, tmp_path):
    desk, laptop = pair
    make(tmp_path / "top", {"ok": b"ok", "alias": "ok", "\x1b[2Jlink": "/etc"})
    error = desk.fails("send", tmp_path / "top")
    assert "[2Jlink: a link" in error and "\x1b" not in error
    for device in pair:
        device.run("paste", "--to", tmp_path / device.name)
        assert read(tmp_path / device.name) == {"top": {"ok": b"ok", "alias": "ok"}}
    assert "itself" in desk.fails("paste", "--to", tmp_path / "top/inside")
    laptop.run("copy", "text")
    assert "not files" in laptop.fails("paste", "--to", tmp_path)


def test_a_terminal_shows_a_bar_with_rate_and_time_left_and_ctrl_c_cancels(pair, tmp_path):
    desk, laptop = pair
    os.truncate(make(tmp_path / "[bold]big", b""), 4 << 30)
    screen, terminal = pty.openpty()
    sending = desk.spawn("send", tmp_path / "[bold]big", stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    while not re.search(rb"\[bold\]big.*B/s.*\d:\d\d", shown):
        shown += os.read(screen, 4096)
    sending.send_signal(signal.SIGINT)

    assert sending.wait(60) == 130
    os.close(screen)
    engine = laptop.connect()
    wait_for(lambda: engine.execute(op.ListTransfers())[0].state == "cancelled")
    assert partial_bytes(laptop) == 0


def test_a_send_to_an_offline_device_fails_unless_it_may_queue(devices, tmp_path):  # noqa: F811
    desk, laptop = devices.paired()
    laptop.run("stop")
    assert "laptop: offline" in desk.fails("send", make(tmp_path / "one", b"1"))
    queued = desk.json("send", "--queue", make(tmp_path / "two", b"2"))
    assert [each["state"] for each in queued["deliveries"]] == ["offline"]
    (tmp_path / "two").unlink()

    laptop.start()
    wait_for(lambda: [each["state"] for each in desk.json("transfers")] == ["completed"] * 2)
    laptop.run("paste", "--to", tmp_path / "inbox")
    assert read(tmp_path / "inbox") == {"two": b"2"}


@pytest.mark.parametrize("mib", [128, pytest.param(1024, marks=pytest.mark.long)])
@pytest.mark.parametrize("victim", [0, 1])
def test_f7_a_killed_daemon_completes_the_transfer_unasked(devices, tmp_path, victim, mib):  # noqa: F811
    desk, laptop = both = devices.paired()
    source = kill_halfway(both[victim], desk, laptop, tmp_path, mib)
    assert not list(laptop.folders.cache.rglob(source.name))

    watcher = both[1 - victim].connect().events()
    wait_for(lambda: both[1 - victim].json("transfers")[0]["state"] == "waiting")
    kept = partial_bytes(laptop)
    both[victim].start()
    moving = (each.transfer for each in watcher if hasattr(each, "transfer"))
    assert next(each for each in moving if each.state != "waiting").bytes_done > kept - 2 * MIB
    assert next(each for each in moving if each.state.ended).state == "completed"

    engine = laptop.connect()
    wait_for(
        lambda: source.name in [each.preview for each in engine.execute(op.ListHistory()).entries]
    )
    (arrived,) = paths_in(engine.execute(op.Paste()))
    assert sha256(arrived) == sha256(source)
    source.unlink()
    for device in both:
        device.kill()
        shutil.rmtree(device.home)


def test_x11_file_lists_cross_in_the_forms_of_gnome_and_kde(devices, tmp_path):  # noqa: F811
    with xvfb() as one, xvfb() as two:
        desk = devices.alone("desk", display=one)
        devices.new("laptop", display=two).start().join(desk)
        for mime, form in [
            ("x-special/gnome-copied-files", "copy\n{}"),
            ("text/uri-list", "{}\r\n"),
        ]:
            name = f"{len(mime)} 計画#.txt"
            one.copy(form.format(handle_of(make(tmp_path / name, b"data"))).encode(), mime=mime)
            tail = handle_of(name).rpartition("/")[2].encode()
            wait_for(lambda: tail in (two.paste(mime="text/uri-list") or b""))  # noqa: B023

            verb, uri = two.paste(mime="x-special/gnome-copied-files").decode().split()
            assert (verb, read(Path(path_of(uri)))) == ("copy", b"data")
            assert not uri.startswith(handle_of(tmp_path / name))


def test_pasting_onto_a_disk_with_stricter_names_keeps_every_file(tmp_path, monkeypatch):
    monkeypatch.setattr(pasting, "probe_name_rules", lambda _: NameRules(True, True))
    top = make(tmp_path / "top", {"Read.md": b"1", "read.md": b"2", "why?": b"3"})
    renames = []
    pasting.copy_into(tmp_path / "stick", [top], lambda _, name: renames.append(name))
    assert read(tmp_path / "stick") == {"top": {"Read.md": b"1", "read (2).md": b"2", "why_": b"3"}}
    assert renames == ["read (2).md", "why_"]


def test_the_stock_capability_writes_whole_private_files_and_replaces_none(tmp_path):
    def failing():
        yield b"half"
        raise OSError

    files, handle = LocalFiles(), handle_of(tmp_path / "export")
    with pytest.raises(OSError):
        files.write(handle, failing())
    files.write(handle, [b"wh", b"ole"])
    with pytest.raises(FileExistsError):
        files.write(handle, [b"other"])
    assert read(tmp_path) == {"export": b"whole"}
    assert (tmp_path / "export").stat().st_mode & 0o777 == 0o600
