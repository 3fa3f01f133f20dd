"""Real daemons on a full disk, in a read-only folder, and with their stored key lost."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.endurance.support import clip, space_of
from tests.support.daemons import PASSPHRASE
from tests.support.displays import require, wait_for
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.errors import EngineError

LARGE = clip("large", bytes(300_000))


@pytest.fixture
def small_disk(tmp_path):
    """A prefix for commands, under which `tmp_path / "desk"` is a file system of 16 MiB."""
    require("unshare", "nsenter")
    (home := tmp_path / "desk").mkdir()
    script = 'mount -t tmpfs -o size=16m tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, home]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            (pytest.fail if os.environ.get("CI") else pytest.skip)("no user namespaces")
        prefix = "nsenter", "--target", str(holder.pid), "--user", "--mount"
        yield (*prefix, "--preserve-credentials"), Path(f"/proc/{holder.pid}/root{home}")


def fill(path):
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def ends_or_says(sentence, device, *arguments):
    done = device.attempt(*arguments)
    assert done.returncode == 0 or (sentence in done.stderr and done.stderr.count(b"\n") == 1), done
    return done.returncode == 0


def test_a_full_disk_refuses_new_things_keeps_old_ones_and_is_forgotten(small_disk, devices):
    # The disk comes first so that it goes last: the daemon is ended through a socket on it.
    prefix, home = small_disk
    desk = devices.new("desk")
    desk.prefix, desk.socket = prefix, home / desk.socket.relative_to(desk.home)
    engine = desk.start().init().connect()
    kept = engine.execute(op.Send(LARGE)).entry_id
    engine.execute(op.AddSnippet("board", "kept", clip("kept")))

    fill(home / "filler")
    for operation in (
        op.Send(clip("refused", bytes(400_000))),
        op.AddSnippet("board", "refused", clip("refused", os.urandom(400_000))),
        op.UpdateSettings({"sync.files": False}),
    ):
        with pytest.raises(EngineError, match="disk is full"):
            engine.execute(operation)
    assert engine.execute(op.Paste(kept)) == LARGE

    desk.kill()
    fill(home / "filler")
    ends_or_says(b"disk is full", desk, "start", *desk.options)
    (home / "filler").unlink()
    engine = desk.start().connect()
    wait_for(lambda: not engine.execute(op.QueryStatus()).concerns, 60)
    engine.execute(op.SendText("after"))
    assert [each.preview for each in engine.execute(op.ListHistory()).entries] == ["after", "large"]
    assert [each.name for each in engine.execute(op.ListSnippets())] == ["kept"]


@pytest.mark.parametrize(
    "folder",
    ["data", *(pytest.param(each, marks=pytest.mark.long) for each in ("logs", "cache", "stores"))],
)
def test_a_read_only_folder_is_named_in_a_sentence_and_costs_nothing(devices, folder):
    desk = devices.new("desk")
    if os.geteuid() == 0:  # Permissions bind root only where it is an ordinary user.
        require("unshare")
        desk.prefix = "unshare", "--user", "--map-user=1000", "--map-group=1000"
    engine = desk.start().init().connect()
    kept = engine.execute(op.Send(LARGE)).entry_id
    desk.kill()
    tops = desk.home.glob("data/*/*-v1") if folder == "stores" else [desk.home / folder]
    modes = {path: path.stat().st_mode for top in tops for path in (top, *top.rglob("*"))}
    for path, mode in modes.items():
        path.chmod(mode & 0o555)

    if ends_or_says(b"check its permissions", desk, "start") and folder == "stores":
        assert "check its permissions" in desk.fails("copy", "refused")
        assert "check its permissions" in desk.connect().execute(op.QueryStatus()).concerns[0]
    desk.kill()
    for path, mode in modes.items():
        with suppress(FileNotFoundError):
            path.chmod(mode)
    engine = desk.start().connect()
    assert engine.execute(op.Paste(kept)) == LARGE
    assert engine.execute(op.QueryStatus()).concerns == ()


def test_a_lost_or_damaged_device_key_locks_until_the_passphrase_puts_it_back(devices):
    (desk,) = space_of(devices, "desk")
    kept = desk.execute(op.Send(LARGE)).entry_id
    (key,) = desk.folders.beside_profile("file-keys").iterdir()
    whole = key.read_bytes()
    for harmed in (None, whole[:5], b"\xff" + whole[1:-2] + b"00"):
        desk.device.kill()
        key.unlink() if harmed is None else key.write_bytes(harmed)
        desk.start()
        with pytest.raises(EngineError, match="locked"):
            desk.execute(op.Paste(kept))
        desk.execute(op.Unlock(PASSPHRASE))
        assert desk.execute(op.Paste(kept)) == LARGE
        wait_for(lambda: key.exists() and key.read_bytes() == whole)
