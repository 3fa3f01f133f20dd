"""Machines on a LAN of their own, on which UniClip and its peers run under the same conditions."""

import contextlib
import os
import subprocess

from benchmarks.harness import wait_for
from benchmarks.peers import TOOLS
from tests.support import namespaces
from tests.support.daemons import TIMEOUT_S
from tests.support.displays import sway, xvfb
from uniclip_actors.messages.operations.engine import QueryStatus
from uniclip_actors.runtime.client import Client


class Host(namespaces.Host):
    """A machine that can also run a desktop, and the peers."""

    def __init__(self, lab, name):
        super().__init__(lab, name)
        (self.home / "run").mkdir(mode=0o700)
        self.environ["XDG_RUNTIME_DIR"] = str(self.home / "run")
        self.environ["PATH"] = f"{TOOLS}/bin:{self.environ['PATH']}"

    def run(self, *command, timeout_s=TIMEOUT_S, **options):
        """Gives the output of a command that must succeed, and that may run for long."""
        process = self.start(*command, stdout=subprocess.PIPE, text=True, **options)
        output, _ = process.communicate(timeout=timeout_s)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command[:3], output)
        return output.strip()

    def display(self):
        """Starts an X server, which later commands on this host use."""
        display = self._lab.enter_context(xvfb(prefix=self.prefix))
        self.environ |= display.environ
        return display

    def compositor(self):
        """Starts a Wayland compositor, which later commands on this host use."""
        display = self._lab.enter_context(sway())
        self.environ |= display.environ | {"QT_QPA_PLATFORM": "wayland"}
        return display


class Lab(namespaces.Lab):
    def host(self, name):
        return Host(self, name)


@contextlib.contextmanager
def lan(folder, count=2):
    with Lab(folder / os.urandom(3).hex()) as lab:
        yield lab.lan(*(f"host{number}" for number in range(1, count + 1)))


def paired(hosts, displays=None):
    """One running device on each host, all in one space."""
    displays = displays or [None] * len(hosts)
    first, *others = (h.device(display=d).start() for h, d in zip(hosts, displays, strict=True))
    first.init()
    return first, *(device.join(first) for device in others)


def peers_online(device):
    with Client(device.folders.socket) as client:
        return client.execute(QueryStatus()).peers_online


def wait_until_linked(devices):
    others = len(devices) - 1
    wait_for(lambda: all(peers_online(each) == others for each in devices), 90, step_s=0.1)
