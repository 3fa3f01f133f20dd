"""Real display servers for tests, each with its own clipboard. Safe under parallel runs."""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

TIMEOUT_S = 30
NOBODY = 65534


def wait_for(condition, timeout_s=TIMEOUT_S):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "The condition did not come true in time."
        time.sleep(0.01)
    return result


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


class Display:
    """Copies and pastes as an application would. `environ` is what a process needs to join."""

    def __init__(self, name, environ, cleanup):
        self.name, self.environ, self._cleanup = name, environ, cleanup

    def start(self, *command, **options):
        """Runs a program on this display until the display ends."""
        process = subprocess.Popen(command, env=self._env(), **options)
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process

    def _env(self):
        return {"PATH": os.environ["PATH"]} | self.environ

    def _output(self, *command):
        done = subprocess.run(command, env=self._env(), capture_output=True, timeout=TIMEOUT_S)
        return None if done.returncode else done.stdout

    def _own(self, data, *command):
        with tempfile.TemporaryFile() as content:
            content.write(data)
            content.seek(0)
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            return self.start(*command, stdin=content, **quiet)


class X11Display(Display):
    def copy(self, data, mime="UTF8_STRING"):
        """Returns the application, which is about to own the clipboard."""
        return self._own(data, "xclip", "-selection", "clipboard", "-quiet", "-target", mime)

    def paste(self, mime="UTF8_STRING"):
        """Returns None if that format is not on offer."""
        return self._output("xclip", "-selection", "clipboard", "-out", "-target", mime)

    def formats(self):
        return (self.paste("TARGETS") or b"").decode().splitlines()

    def clear(self):
        from Xlib import X, display
        from Xlib.protocol.request import SetSelectionOwner

        with contextlib.closing(display.Display(self.name)) as client:
            clipboard = client.intern_atom("CLIPBOARD")
            SetSelectionOwner(
                display=client.display, window=X.NONE, selection=clipboard, time=X.CurrentTime
            )
            client.sync()


class WaylandDisplay(Display):
    def copy(self, data, mime="text/plain;charset=utf-8"):
        """Returns the application, which is about to own the clipboard."""
        return self._own(data, "wl-copy", "--foreground", "--type", mime)

    def paste(self, mime="text/plain;charset=utf-8"):
        """Returns None if that format is not on offer."""
        return self._output("wl-paste", "--no-newline", "--type", mime)

    def formats(self):
        return (self._output("wl-paste", "--list-types") or b"").decode().splitlines()

    def clear(self):
        self._output("wl-copy", "--clear")


def _stop(server):
    server.send_signal(signal.SIGCONT)
    server.terminate()
    server.wait(TIMEOUT_S)


@contextlib.contextmanager
def xvfb(*options, number=None, prefix=()):
    """`prefix` wraps the server's command, as in `("ip", "netns", "exec", name)`."""
    require("Xvfb", "xclip")
    with contextlib.ExitStack() as cleanup:
        number = _reserve_number(cleanup) if number is None else number
        command = "Xvfb", f":{number}", "-screen", "0", "64x64x24", "-nolisten", "tcp", "-noreset"
        server = subprocess.Popen(
            [*prefix, *command, "-extension", "GLX", "-displayfd", "1", *options],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        cleanup.enter_context(server)
        cleanup.callback(_stop, server)
        assert server.stdout.readline(), "Xvfb did not start."
        display = X11Display(f":{number}", {"DISPLAY": f":{number}"}, cleanup)
        display.server = server
        yield display


@contextlib.contextmanager
def free_display_number():
    """For a test that names a display before it starts, or restarts it."""
    with contextlib.ExitStack() as cleanup:
        yield _reserve_number(cleanup)


def _reserve_number(cleanup):
    """Xvfb cannot see that another network namespace uses a number, and takes over its socket."""
    while True:
        number = random.SystemRandom().randrange(1000, 9000)
        claim = Path(f"/tmp/.uniclip-display-{number}")
        if not Path(f"/tmp/.X11-unix/X{number}").exists():
            with contextlib.suppress(FileExistsError):
                claim.touch(exist_ok=False)
                cleanup.callback(claim.unlink)
                return number


@contextlib.contextmanager
def sway():
    require("sway", "wl-copy", "wl-paste")
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="sway-")))
        (folder / "config").write_text("xwayland disable\nswaybg_command -\n")
        user = {}
        if os.geteuid() == 0:  # sway does not run as root.
            os.chown(folder, NOBODY, NOBODY)
            user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        environ = {"XDG_RUNTIME_DIR": str(folder)}
        headless = {"WLR_BACKENDS": "headless", "WLR_RENDERER": "pixman", "HOME": str(folder)}
        server = subprocess.Popen(
            [shutil.which("sway"), "--config", folder / "config"],
            env=environ | headless,
            cwd=folder,
            stderr=subprocess.DEVNULL,
            **user,
        )
        cleanup.callback(_stop, server)
        name = wait_for(lambda: next(folder.glob("wayland-?"), None)).name
        display = WaylandDisplay(name, environ | {"WAYLAND_DISPLAY": name}, cleanup)
        display.server = server
        display.clear()  # Returns once the compositor serves clients.
        yield display
