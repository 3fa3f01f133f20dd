"""Real daemons for tests, driven through the real `uniclip` command."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.displays import wait_for
from uniclip_actors.hosts.daemon.options import Options, save_options
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.runtime.client import Client
from uniclip_actors.runtime.folders import Folders
from uniclip_actors.runtime.remote import RemoteEngine

PASSPHRASE = "correct horse battery staple"
UNICLIP = (sys.executable, "-m", "uniclip_actors")
TIMEOUT_S = 90


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Device:
    """One `--home`. Outside a namespace its daemon stays on loopback and announces nothing."""

    def __init__(self, home, name, *, display=None, prefix=(), passphrase=PASSPHRASE):
        """`prefix` wraps every command, as a namespace's does. The daemon then uses its LAN."""
        self.home, self.name, self.prefix = Path(home), name, tuple(prefix)
        self.folders = Folders.find(self.home)
        self.socket = self.folders.socket
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.options = ["--clipboard", "auto" if display else "memory"]
        if not prefix:
            self.options += ["--listen", self.address, "--no-discovery"]
        inherited = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "SYSTEMROOT")
        self.environ = {name: os.environ[name] for name in inherited if name in os.environ}
        self.environ |= {"HOME": str(self.home), "UNICLIP_PASSPHRASE": passphrase}
        self.environ |= display.environ if display else {}
        self._cleanup = contextlib.ExitStack()

    def command(self, *arguments):
        return [*self.prefix, *UNICLIP, "--home", self.home, *arguments]

    def env(self, changes=None):
        """A change to None removes the variable."""
        merged = self.environ | (changes or {})
        return {name: value for name, value in merged.items() if value is not None}

    def attempt(self, *arguments, input=b"", env=None, **options):
        """Gives the `CompletedProcess`, whose output is bytes."""
        done = subprocess.run(
            self.command(*arguments),
            input=input,
            env=self.env(env),
            capture_output=True,
            timeout=TIMEOUT_S,
            **options,
        )
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        assert b"a fault in UniClip" not in done.stderr, done.stderr.decode()
        return done

    def run(self, *arguments, **options):
        """Gives the output of a command that must succeed."""
        done = self.attempt(*arguments, **options)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def json(self, *arguments, **options):
        return json.loads(self.run("--json", *arguments, **options))

    def fails(self, *arguments, status=1, **options):
        """Gives the error of a command that must fail, in one or two lines."""
        done = self.attempt(*arguments, **options)
        assert done.returncode == status, (done.stdout, done.stderr)
        assert 1 <= len(done.stderr.splitlines()) <= 2, done.stderr.decode()
        return done.stderr.decode()

    def spawn(self, *arguments, env=None, **options):
        """Runs a command in the background, until the test ends."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(self.command(*arguments), env=self.env(env), **pipes | options)
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process

    def start(self):
        self.run("start", *self.options)
        return self

    def init(self):
        self.run("init", "--name", self.name)
        return self

    def join(self, sponsor):
        invitation = sponsor.json("invite")["invitation"]
        self.run("join", invitation, "--name", self.name)
        return self

    def paste(self, *arguments):
        """Gives None if there is nothing to paste."""
        done = self.attempt("paste", *arguments)
        return None if done.returncode else done.stdout

    def connect(self):
        """The facade over this daemon's socket, which is far cheaper than a command."""
        return self._cleanup.enter_context(RemoteEngine(Client(self.socket)))

    @property
    def pid(self):
        try:
            with Client(self.socket) as client:
                return client.welcome.pid
        except EngineError:
            return None

    def kill(self):
        """Ends the daemon as a crash would."""
        if pid := self.pid:
            os.kill(pid, signal.SIGKILL)
            wait_for(lambda: has_ended(pid))

    def close(self):
        self.kill()
        self._cleanup.close()


def has_ended(pid):
    try:
        process = psutil.Process(pid)
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True


class Devices(contextlib.ExitStack):
    """Makes devices under one folder, and ends their daemons on exit."""

    def __init__(self, folder):
        super().__init__()
        self._folder = folder

    def new(self, name, **options):
        """A device whose daemon has not been started."""
        device = Device(self._folder / name, name, **options)
        self.callback(device.close)
        if not device.prefix:  # Or a command that starts the daemon itself would announce it.
            private = Options("memory", ("127.0.0.1", device.port), discovery=False)
            save_options(device.folders, private)
        return device

    def alone(self, name="desk", **options):
        """A running device in a space of its own."""
        return self.new(name, **options).start().init()

    def paired(self, first="desk", *others):
        sponsor = self.alone(first)
        return sponsor, *(self.new(name).start().join(sponsor) for name in others or ["laptop"])


@pytest.fixture
def devices(tmp_path):
    with Devices(tmp_path) as made:
        yield made
