"""The daemon's life, and the ways in which it fails to start."""

import json
import os
import signal
import socket
import socketserver
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import psutil

from tests.support.daemons import PASSPHRASE, TIMEOUT_S, UNICLIP, Device, has_ended
from tests.support.displays import wait_for
from uniclip_actors import Engine
from uniclip_actors.hosts.clipboards import wayland_wire as wire
from uniclip_actors.hosts.daemon import logs
from uniclip_actors.hosts.daemon.options import load_options
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.events.engine import StateChanged

NO_PASSPHRASE = {"UNICLIP_PASSPHRASE": None}
WRONG = {"UNICLIP_PASSPHRASE": "not the passphrase"}


def with_startup_code(folder, code):
    """An environment in which every Python process runs `code` first."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}


def test_status_and_stop_never_start_a_daemon_or_make_a_file(tmp_path):
    device = Device(tmp_path / "desk", "desk")
    stopped = {"pid": None, "state": "stopped", "locked": True, "device_id": None, "space_id": None}
    assert device.json("status") == stopped
    assert device.json("stop") == {}
    assert not device.home.exists()


def test_commands_restart_the_daemon_with_its_last_options_even_when_they_race(devices):
    device = devices.new("a very long home " * 8).start()
    device.run("init")
    pid = device.json("start")["pid"]
    device.run("copy", "kept")
    device.run("stop")
    assert has_ended(pid)

    pastes = [device.spawn("paste") for _ in range(3)]
    assert [paste.communicate(timeout=TIMEOUT_S) for paste in pastes] == [(b"kept", b"")] * 3
    wait_for(lambda: device.json("status")["listening_port"] == device.port)
    with Engine.connect(home=device.home) as engine:
        assert engine.execute(op.Paste()).get("text/plain") == b"kept"


def test_the_daemon_keeps_its_passphrase_memory_and_files_from_others(devices):
    device = devices.alone()
    device.run("stop")
    device.run("copy", "private", umask=0)
    process = psutil.Process(device.pid)
    assert process.environ()["HOME"] == str(device.home)
    assert PASSPHRASE not in repr((process.environ(), process.cmdline()))
    assert process.rlimit(psutil.RLIMIT_CORE) == (0, 0)
    assert int(Path(f"/proc/{process.pid}/coredump_filter").read_text(), 16) == 0
    modes = {path: path.stat().st_mode for path in device.home.rglob("*")}
    assert device.socket in modes
    assert [path for path, mode in modes.items() if mode & 0o077] == []


def test_a_wrong_passphrase_is_one_line_and_loses_nothing(devices):
    device = devices.alone()
    device.run("copy", "kept")
    device.run("lock")
    assert "locked" in device.fails("paste")
    wrong = "uniclip: That is not this device's passphrase; try again.\n"
    assert device.fails("unlock", env=WRONG) == wrong
    device.run("stop")
    assert device.fails("start", env=WRONG) == wrong
    assert b"uniclip unlock" in device.run("start", env=NO_PASSPHRASE)
    assert device.json("unlock") == {}
    assert device.paste() == b"kept"


def test_passphrase_reset_and_factory_reset_each_change_what_they_say(devices):
    device = devices.alone()
    entry, before = device.json("copy", "kept")["id"], device.json("status")
    device.run("passphrase", env={"UNICLIP_NEW_PASSPHRASE": "another one"})
    device.run("lock")
    device.fails("unlock")
    device.run("unlock", env={"UNICLIP_PASSPHRASE": "another one"})

    assert device.json("reset", "--yes")["space_id"] != before["space_id"]
    assert device.paste(entry) == b"kept"

    device.run("stop")
    device.run("factory-reset", "--yes", env=WRONG)
    assert "no space" in device.fails("paste")
    assert device.json("init")["device_id"] != before["device_id"]
    assert device.paste(entry) is None


def test_a_port_in_use_is_one_line_and_is_not_remembered(devices):
    device = devices.new("desk")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        error = device.fails("start", *device.options, "--listen", address)
    assert "port" in error and error.count("\n") == 1
    assert device.pid is None
    assert load_options(device.folders).listen == ("127.0.0.1", device.port)


def test_a_second_daemon_is_one_line_and_a_signal_ends_the_first_cleanly(devices):
    device = devices.new("desk")
    first = device.spawn("--json", "daemon", *device.options)
    assert json.loads(first.stdout.readline()) == {"pid": first.pid}
    error = device.fails("daemon", *device.options)
    assert (
        error
        == "uniclip: Another process is running this profile; stop it first, or connect to it.\n"
    )
    assert device.pid == first.pid
    events = device.connect().events()
    first.send_signal(signal.SIGTERM)
    assert first.communicate(timeout=TIMEOUT_S) == (b"", b"")
    assert first.returncode == 0
    assert StateChanged(op.Lifecycle.STOPPED) in list(events)


def test_a_signal_that_reaches_another_thread_ends_the_daemon(devices):
    """On Windows, Ctrl+C always does. Linux gives it to the thread whose id it is sent to."""
    pid = devices.new("desk").start().pid
    threads = [thread.id for thread in psutil.Process(pid).threads() if thread.id != pid]
    psutil.Process(min(threads)).send_signal(signal.SIGINT)
    wait_for(lambda: has_ended(pid))


def test_shutting_the_engine_down_over_the_socket_ends_the_daemon(devices):
    device = devices.new("desk").start()
    pid = device.pid
    assert device.connect().execute(op.Shutdown()) is None
    wait_for(lambda: has_ended(pid))


def test_a_missing_libsodium_is_one_line(devices, tmp_path):
    absent = "import ctypes.util\nctypes.util.find_library = lambda name: None"
    device, env = devices.new("desk"), with_startup_code(tmp_path / "site", absent)
    for command in ("start", "daemon"):
        error = device.fails(command, *device.options, env=env)
        assert "libsodium is not installed" in error and error.count("\n") == 1


def test_a_display_that_was_asked_for_and_is_missing_is_one_line(devices):
    device = devices.new("desk")
    assert "display" in device.fails("start", *device.options, "--clipboard", "x11").lower()


def test_d5_a_compositor_without_data_control_gets_no_window_and_status_says_why(devices):
    """The stand-in offers what a program needs to read the clipboard by taking the focus."""
    offered = ("wl_compositor", "xdg_wm_base", "wl_data_device_manager", "wl_seat")
    addressed = set()

    class Compositor(socketserver.StreamRequestHandler):
        def handle(self):
            while header := self.rfile.read(8):
                target, opcode, size = struct.unpack("IHH", header)
                new_id = wire.number(self.rfile.read(size - 8))
                addressed.add(target)
                if (target, opcode) == (wire.DISPLAY, wire.GET_REGISTRY):
                    for number, name in enumerate(offered):
                        self.wfile.write(wire.message(new_id, 0, number, name, 1))
                elif target == wire.DISPLAY:
                    self.wfile.write(wire.message(new_id, 0, 0))

    with (
        tempfile.TemporaryDirectory() as folder,
        socketserver.UnixStreamServer(f"{folder}/wayland-0", Compositor) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        session = {"XDG_RUNTIME_DIR": folder, "WAYLAND_DISPLAY": "wayland-0"}
        device = devices.new("desk", display=SimpleNamespace(environ=session)).start().init()
        status = device.run("status")
        device.kill()
        server.shutdown()
    assert b"does not let programs watch the clipboard" in status
    assert addressed == {wire.DISPLAY}


def test_damaged_options_never_fall_back_to_announcing_the_device(devices):
    device = devices.new("desk")
    device.folders.beside_profile("options").write_text('{"listen": ["127.0')
    assert "options" in device.fails("paste")
    assert device.start().pid


def test_an_older_daemon_is_replaced_and_a_newer_one_is_left_alone(devices, tmp_path):
    old = with_startup_code(
        tmp_path / "site", "import uniclip_actors.version as v\nv.VERSION = '0.0.9'"
    )
    device = devices.new("desk")
    outdated = device.json("start", *device.options, env=old)["pid"]
    assert device.json("status")["pid"] == outdated
    current = device.init().pid
    assert has_ended(outdated)
    assert "newer" in device.fails("paste", env=old)
    assert device.pid == current
    device.run("stop", env=old)
    assert has_ended(current)


def test_logs_stay_within_their_budget_and_drop_what_libraries_say(tmp_path):
    folder = tmp_path / "{logs}"
    program = f"""
import logging, pathlib, threading
from uniclip_actors.hosts.daemon import logs
logs.FILE_BYTES_MAX = 1000
logs.start_logging(pathlib.Path({str(folder)!r}))
for _ in range(400):
    logging.getLogger("zeroconf").warning("peer %s", "canary")
def fail(secret="canary"):
    raise ValueError(secret)
threading.Thread(target=fail).start()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    files = list(folder.iterdir())
    text = "".join(file.read_text() for file in files)
    assert "WARNING from" in text and "uncaught ValueError" in text
    assert "canary" not in text and done.stderr == b""
    assert len(files) == logs.FILES_KEPT
    assert all(file.stat().st_size <= 1000 for file in files)


def test_the_demo_syncs_and_leaves_nothing_behind(tmp_path):
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    done = subprocess.run([*UNICLIP, "demo"], env=env, capture_output=True, timeout=TIMEOUT_S)
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"On my <b>way</b>" in done.stdout
    assert list(tmp_path.iterdir()) == []
    commands = [" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"])]
    assert any("pytest" in command for command in commands)
    assert not any(str(tmp_path) in command for command in commands)
