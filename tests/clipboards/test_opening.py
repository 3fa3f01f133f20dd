"""Choosing a clipboard, and following a display as it comes and goes."""

import contextlib
import os
import socket
import subprocess
import sys
import threading

import psutil
import pytest

from tests.clipboards.clips import Changes, formats, text
from tests.support.displays import free_display_number, sway, wait_for, xvfb
from uniclip_actors.hosts.clipboards import host, open_clipboard, wayland
from uniclip_actors.messages.values import TEXT
from uniclip_actors.runtime.capabilities import CapabilityError


@pytest.fixture
def opened(monkeypatch):
    monkeypatch.setattr(host, "SEARCH_INTERVAL_S", 0.05)
    with contextlib.ExitStack() as cleanup:
        yield lambda *how: cleanup.enter_context(contextlib.closing(open_clipboard(*how)))


@pytest.mark.parametrize(
    ("name", "environ", "advice"),
    [
        ("x11", {}, "set DISPLAY"),
        ("x11", {"DISPLAY": "nonsense"}, "set DISPLAY"),
        ("wayland", {}, "set WAYLAND_DISPLAY"),
        ("wayland", {"WAYLAND_DISPLAY": "/nowhere/wayland-0"}, "check WAYLAND_DISPLAY"),
        ("macos", {}, "has no macos clipboard"),
        ("windows", {}, "has no windows clipboard"),
        ("x12", {}, "choose from auto, memory"),
    ],
)
def test_an_unavailable_clipboard_is_refused_with_one_sentence(name, environ, advice):
    with pytest.raises(CapabilityError, match=rf"\A[^.\n]*{advice}[^.\n]*\.\Z"):
        open_clipboard(name, environ)


def test_memory_stays_memory_when_offered_a_display(opened):
    with xvfb() as display:
        clipboard = opened("memory", display.environ)
        clipboard.offer_display(display.environ)
        assert (clipboard.name, clipboard.problem) == ("memory", None)


@pytest.mark.parametrize(("server", "name"), [(xvfb, "x11"), (sway, "wayland")])
def test_auto_is_memory_until_offered_a_display_and_after_it_goes(opened, server, name):
    clipboard = opened("auto", {})
    changes = Changes(clipboard)
    clipboard.write(text(b"in memory"))
    assert (clipboard.name, formats(clipboard.read())) == ("memory", {TEXT: b"in memory"})
    assert "no display" in clipboard.problem
    for _ in range(2):
        with server() as display:
            display.copy(b"already there")
            wait_for(display.paste)
            clipboard.offer_display(display.environ)
            assert (clipboard.name, clipboard.problem) == (name, None)
            assert display.paste() == b"already there"
            display.copy(b"fresh")
            assert changes.next_formats() == {TEXT: b"fresh"}
            display.server.terminate()
            wait_for(lambda: clipboard.problem)
        clipboard.write(text(b"still works"))
        assert (clipboard.name, formats(clipboard.read())) == ("memory", {TEXT: b"still works"})


def test_its_own_display_is_attached_when_it_starts_late_or_restarts(opened):
    with free_display_number() as number:
        clipboard = opened("auto", {"DISPLAY": f":{number}"})
        for _ in range(2):
            wait_for(lambda: clipboard.name == "memory")
            with xvfb(number=number) as display:
                wait_for(lambda: clipboard.name == "x11")
                clipboard.write(text(b"here"))
                assert display.paste() == b"here"


def test_auto_finds_the_display_that_a_login_announces_to_systemd(opened, tmp_path, monkeypatch):
    with xvfb() as display:
        systemctl = tmp_path / "systemctl"
        systemctl.write_text(f"#!/bin/sh\necho LANG=C\necho DISPLAY={display.name}\n")
        systemctl.chmod(0o700)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        clipboard = opened("auto", {"XDG_RUNTIME_DIR": str(tmp_path)})
        wait_for(lambda: clipboard.name == "x11")


def test_a_display_forwarded_by_ssh_is_not_even_dialled_unless_named(opened):
    with xvfb() as display:
        detached = opened("x11", display.environ)
    wait_for(lambda: detached.problem)
    with socket.create_server(("127.0.0.1", 0)) as forwarder:
        environ = {"DISPLAY": f"127.0.0.1:{forwarder.getsockname()[1] - 6000}.0"}
        clipboard = opened("auto", environ)
        assert clipboard.name == "memory" and "forwarded" in clipboard.problem
        detached.offer_display(environ)
        forwarder.setblocking(False)
        with pytest.raises(BlockingIOError):
            forwarder.accept()

        forwarder.setblocking(True)
        dialled = []
        hang_up = threading.Thread(target=lambda: dialled.append(forwarder.accept()[0].close()))
        hang_up.start()
        with pytest.raises(CapabilityError, match="does not answer"):
            open_clipboard("x11", environ)
        hang_up.join()
        assert dialled


def test_auto_leaves_a_waypipe_display_alone(opened, tmp_path):
    (tmp_path / "waypipe").symlink_to(sys.executable)
    listen = "import socket,sys; s=socket.socket(socket.AF_UNIX); s.bind('w'); s.listen();"
    command = [tmp_path / "waypipe", "-c", listen + "print(flush=True); sys.stdin.read()"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=-1, stdout=-1) as forwarder:
        forwarder.stdout.readline()
        assert "forwarded" in opened("auto", {"WAYLAND_DISPLAY": str(tmp_path / "w")}).problem


def test_auto_prefers_wayland_and_uses_x11_where_there_is_no_data_control(opened, monkeypatch):
    with sway() as compositor, xvfb() as x11:
        both = compositor.environ | x11.environ
        assert opened("auto", both).name == "wayland"
        monkeypatch.setattr(wayland, "MANAGERS", ())
        assert opened("auto", both).name == "x11"
        assert "XWayland" in opened("auto", compositor.environ).problem


@pytest.mark.parametrize("server", [xvfb, sway])
def test_closing_leaves_no_thread_or_file_descriptor(server):
    with server() as display:
        threads, fds = set(threading.enumerate()), psutil.Process().num_fds()
        clipboard = open_clipboard("auto", display.environ)
        clipboard.write(text(b"x"))
        assert display.paste() == b"x"
        assert set(threading.enumerate()) - threads and psutil.Process().num_fds() > fds
        clipboard.close()
        assert set(threading.enumerate()) <= threads and psutil.Process().num_fds() <= fds
