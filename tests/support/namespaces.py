"""Machines in network namespaces, wired to each other and to nothing else. It needs root."""

import contextlib
import ctypes
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.daemons import TIMEOUT_S, Device
from tests.support.displays import require, wait_for

_ROUTER = """
table ip router {{
    chain leaving {{
        type nat hook postrouting priority srcnat
        oifname "wan" masquerade {mapping}
    }}
    chain arriving {{
        type filter hook input priority filter
        iifname "wan" drop
    }}
    chain passing {{
        type filter hook forward priority filter
        {blocking}
        iifname "wan" ct state new drop
    }}
}}
"""
NATS = {
    "cone": _ROUTER.format(mapping="", blocking=""),
    "symmetric": _ROUTER.format(mapping="fully-random", blocking=""),
    "no-udp": _ROUTER.format(mapping="", blocking="meta l4proto udp drop"),
}


def _ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True).stdout


def _set_namespace(file):
    assert ctypes.CDLL(None).setns(file.fileno(), 0) == 0


class Host:
    """One namespace. Whatever is started in it ends with the lab."""

    def __init__(self, lab, name):
        self.name, self.address = name, None
        self.namespace = f"uniclip-{lab.id}-{name}"
        self.prefix = ("ip", "netns", "exec", self.namespace)
        self.home = lab.folder / name
        self.home.mkdir(parents=True, exist_ok=True)
        self.log = self.home / "log"
        # A bare environment keeps proxies and the user's own settings out.
        self.environ = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "HOME": str(self.home)}
        self._lab = lab
        _ip("netns", "add", self.namespace)
        lab.callback(_ip, "netns", "delete", self.namespace)
        lab.callback(self._empty)
        self.ip("link set lo up")

    def ip(self, command):
        return _ip("-n", self.namespace, *command.split())

    def plug(self, switch, address, interface="eth0"):
        """Adds an interface, with an address such as `10.1.0.2/24`."""
        port = f"p{os.urandom(4).hex()}"
        self.ip(f"link add {interface} type veth peer {port} netns {switch.namespace}")
        switch.ip(f"link set {port} master lan up")
        self.ip(f"address add {address} dev {interface} {'nodad' if ':' in address else ''}")
        self.ip(f"link set {interface} up")
        self.address = self.address or address.partition("/")[0]
        return self

    def firewall(self, rules):
        require("nft")
        (path := self.home / "rules.nft").write_text(f"flush ruleset\n{rules}\n")
        self.run("nft", "-f", path)

    def start(self, *command, env=None, **options):
        with self.log.open("ab") as log:
            usual = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "cwd": self.home}
            command = [*self.prefix, *map(str, command)]
            process = subprocess.Popen(command, env=self.environ | (env or {}), **usual | options)
        self._lab.enter_context(process)
        self._lab.callback(process.kill)
        return process

    def run(self, *command, env=None):
        """Gives the output of a command that must succeed."""
        done = subprocess.run(
            [*self.prefix, *map(str, command)],
            stdin=subprocess.DEVNULL,
            env=self.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=TIMEOUT_S,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    @contextlib.contextmanager
    def entered(self):
        """Moves this thread into the namespace for a while. Threads that it starts stay there."""
        with Path("/proc/thread-self/ns/net").open() as home:
            with Path("/run/netns", self.namespace).open() as there:
                _set_namespace(there)
            try:
                yield
            finally:
                _set_namespace(home)

    def wait_for_port(self, port):
        wait_for(lambda: self.run("ss", "-Hltn", f"sport = :{port}"))

    def device(self, name=None, **options):
        """A UniClip device with default settings, not yet started."""
        name = name or self.name
        device = Device(self.home / name, name, prefix=self.prefix, **options)
        self._lab.callback(device.close)
        return device

    def capture(self):
        """Records all traffic from now on. Gives a function that ends that, and gives the file."""
        require("tcpdump")
        path = self.home / "capture.pcap"
        command = (
            "tcpdump",
            "-nU",
            "--immediate-mode",
            "-B262144",
            "-i",
            "any",
            "-Z",
            "root",
            "-w",
            path,
        )
        process = self.start(*command, stderr=subprocess.PIPE)
        assert any(b"listening on" in line for line in process.stderr)

        def end():
            process.terminate()
            process.wait()
            return path

        return end

    def _empty(self):
        for pid in _ip("netns", "pids", self.namespace).split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)


class Lab(contextlib.ExitStack):
    """Its namespaces have names of their own, so labs can run side by side."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.id = f"{os.getpid()}-{os.urandom(3).hex()}"

    def host(self, name):
        return Host(self, name)

    def switch(self, name):
        switch = self.host(name)
        switch.ip("link add lan up type bridge mcast_snooping 0")
        return switch

    def lan(self, *names):
        """Hosts on one switch, at 10.77.0.1 and up, with no default route."""
        switch = self.switch("lan")
        return [self.host(x).plug(switch, f"10.77.0.{n}/24") for n, x in enumerate(names, 1)]

    def behind_nat(self, name, internet, number, kind="cone"):
        """A host at 192.168.NUMBER.2, whose router is 203.0.113.NUMBER on the switch `internet`."""
        router = self.switch(f"{name}-router").plug(internet, f"203.0.113.{number}/24", "wan")
        router.ip(f"address add 192.168.{number}.1/24 dev lan")
        # As on the real internet, packets for another network's private addresses just vanish.
        router.ip("route add blackhole 192.168.0.0/16")
        router.run("sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward")
        router.firewall(NATS[kind])
        host = self.host(name).plug(router, f"192.168.{number}.2/24")
        host.ip(f"route add default via 192.168.{number}.1")
        host.router = router
        return host


@pytest.fixture
def lab(tmp_path):
    require("ip")
    with Lab(tmp_path) as made:
        try:
            made.host("trial")
        except subprocess.CalledProcessError:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("namespaces need root")
        yield made
