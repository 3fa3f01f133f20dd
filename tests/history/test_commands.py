import os
import signal

from tests.history.support import noise
from tests.support.daemons import has_ended
from tests.support.displays import wait_for
from uniclip_actors.messages import operations as op


def listed(device, *command):
    return [entry["preview"] for entry in device.json(*command)["entries"]]


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_entries_are_pinned_tagged_binned_and_restored(devices):
    desk = devices.alone()
    first = desk.json("copy", "first \x1b[31m")["id"]
    desk.run("copy", "second")
    desk.run("pin", first)
    desk.run("tag", f" {first.upper()}\n", "work")
    assert b"\x1b" not in desk.run("history") + desk.run("history", "show", first)
    desk.run("delete", first)
    assert (listed(desk, "history"), listed(desk, "bin", "list")) == (
        ["second"],
        ["first \x1b[31m"],
    )
    assert "--yes" in desk.fails("bin", "purge", first)
    desk.run("bin", "restore", first)
    _, entry = desk.json("history")["entries"]
    assert (entry["id"], entry["kind"], entry["pinned"]) == (first, "text", True)
    assert desk.json("tags") == {"work": 1}
    assert "not in the bin" in desk.fails("bin", "purge", first, "--yes")
    assert "no entry" in desk.fails("delete", "nonsense")


def test_deleting_for_good_frees_the_space(devices):
    """Field case P3."""
    desk = devices.alone()
    text = desk.json("copy", "erase-canary")["id"]
    image = desk.json("copy", "--type", "image/png", input=noise(20 << 20))["id"]
    assert listed(desk, "search", "canary") and size_of(desk.home) > 20 << 20
    desk.run("delete", text, image, "--forever", "--yes")
    assert size_of(desk.home) < 3 << 20
    desk.run("stop")
    assert listed(desk, "history") == listed(desk, "search", "canary") == []
    assert listed(desk, "bin", "list") == []


def test_a_killed_daemon_keeps_every_copy_that_it_confirmed(devices):
    """Field case H1."""
    desk = devices.alone()
    texts, pid = [f"n{number}" for number in range(50)], desk.pid
    with desk.connect() as engine:
        for text in texts:
            engine.execute(op.SendText(text))
        engine.submit(op.SendText("last"))
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: has_ended(pid))
    assert listed(desk, "history", "--limit", "99")[::-1] in (texts, [*texts, "last"])


def test_a_history_file_cut_in_half_is_reported_by_the_listing(devices):
    """Field case H3."""
    desk = devices.alone()
    desk.run("copy", "before")
    desk.run("stop")
    (path,) = desk.home.rglob("history.db")
    os.truncate(path, path.stat().st_size // 2)
    assert b"restore a backup" in desk.attempt("history").stderr
    desk.run("copy", "after")
    assert listed(desk, "history") == ["after"]


def test_a_setting_that_would_expire_entries_says_how_many_and_asks(devices):
    desk = devices.alone()
    with desk.connect() as engine:
        for text in "abcd":
            engine.execute(op.SendText(text))
    assert "3 entries" in desk.fails("settings", "set", "history.max_entries", "1")
    assert desk.json("settings", "get", "history.max_entries") == 0
    desk.run("settings", "set", "history.max_entries", "1", "--yes")
    assert listed(desk, "history") == ["d"]


def test_a_backup_moves_history_to_another_device(devices, tmp_path):
    desk, laptop = devices.alone("desk"), devices.alone("laptop")
    desk.run("copy", "kept")
    path, secret = str(tmp_path / "a b#1.backup"), {"UNICLIP_BACKUP_PASSPHRASE": "its very own"}
    assert desk.json("backup", path, env=secret)["entries"] == 1
    assert "does not open" in laptop.fails("backup", "--restore", path)
    laptop.run("backup", "--restore", path, env=secret)
    assert listed(laptop, "history") == ["kept"]
