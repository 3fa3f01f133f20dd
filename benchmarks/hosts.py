"""Machines on a LAN of their own, on which UniClip and its peers run under the same conditions."""

import contextlib
import os
import signal
import subprocess

from benchmarks.harness import wait_for
from benchmarks.peers import TOOLS
from tests.support.daemons import TIMEOUT_S, Device
from tests.support.displays import sway, xvfb
from uniclip_actors.messages.operations.engine import QueryStatus
from uniclip_actors.runtime.client import Client


def ip(*arguments):
    return subprocess.check_output(["ip", *arguments], text=True)


class Host:
    """A network namespace with a fresh home. What is started on it ends with it."""

    def __init__(self, name, prefix, address, home, cleanup):
        self.name, self.prefix, self.address, self.home = name, prefix, address, home
        self._cleanup = cleanup
        (home / "run").mkdir(parents=True, mode=0o700)
        self.log = home / "log"
        # A bare environment keeps proxies and the user's own settings out.
        self.environ = {
            "PATH": f"{TOOLS}/bin:{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "HOME": str(home),
            "XDG_RUNTIME_DIR": str(home / "run"),
        }

    def start(self, *command, env=None, **options):
        with self.log.open("ab") as log:
            usual = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "cwd": self.home}
            command = [*self.prefix, *map(str, command)]
            return subprocess.Popen(command, env=self.environ | (env or {}), **usual | options)

    def run(self, *command, timeout_s=TIMEOUT_S, **options):
        """Gives the output of a command that must succeed."""
        process = self.start(*command, stdout=subprocess.PIPE, text=True, **options)
        output, _ = process.communicate(timeout=timeout_s)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command[:3], output)
        return output.strip()

    def wait_for_port(self, port):
        wait_for(lambda: self.run("ss", "-Hltn", f"sport = :{port}"), step_s=0.05)

    def display(self):
        """Starts an X server, which later commands on this host use."""
        display = self._cleanup.enter_context(xvfb(prefix=self.prefix))
        self.environ |= display.environ
        return display

    def compositor(self):
        """Starts a Wayland compositor, which later commands on this host use."""
        display = self._cleanup.enter_context(sway())
        self.environ |= display.environ | {"QT_QPA_PLATFORM": "wayland"}
        return display

    def device(self, name=None, display=None):
        """A UniClip device with default settings, not yet started."""
        name = name or self.name
        device = Device(self.home / name, name, display=display, prefix=self.prefix)
        self._cleanup.callback(device.close)
        return device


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


def _empty(namespace):
    for pid in ip("netns", "pids", namespace).split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)


@contextlib.contextmanager
def lan(folder, count=2):
    """Hosts joined by a bridge and by nothing else: there is no default route. Needs root."""
    with contextlib.ExitStack() as cleanup:

        def namespace(name):
            name = f"bench-{os.getpid()}-{unique}-{name}"
            ip("netns", "add", name)
            cleanup.callback(ip, "netns", "delete", name)
            cleanup.callback(_empty, name)
            return name

        unique = os.urandom(2).hex()
        switch, hosts = namespace("switch"), []
        ip("-n", switch, "link", "add", "lan", "up", "type", "bridge", "mcast_snooping", "0")
        for number in range(1, count + 1):
            name, address = f"host{number}", f"10.77.0.{number}"
            own = namespace(name)
            ip("-n", switch, "link", "add", name, "type", "veth", "peer", "eth0", "netns", own)
            ip("-n", switch, "link", "set", name, "master", "lan", "up")
            ip("-n", own, "address", "add", f"{address}/24", "dev", "eth0")
            ip("-n", own, "link", "set", "eth0", "up")
            ip("-n", own, "link", "set", "lo", "up")
            home = folder / unique / name
            hosts.append(Host(name, ("ip", "netns", "exec", own), address, home, cleanup))
        yield hosts
