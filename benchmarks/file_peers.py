"""Other programs that move files. Each `send` gives its time, and checks what arrived."""

import filecmp
import json
import os
import shutil
import time
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.harness import seconds, settle, wait_for

TIMEOUT_S = 300


def files_of(source):
    return [source] if source.is_file() else [path for path in source.rglob("*") if path.is_file()]


def check(source, copy):
    for path in files_of(source):
        assert filecmp.cmp(path, copy / path.relative_to(source), shallow=False), "A file differs."


def remove(path):
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


class Contender:
    def __init__(self, a, b):
        self.a, self.b = a, b
        self.inbox = b.home / f"{type(self).__name__}-inbox"
        self.inbox.mkdir()

    def send(self, source):
        settle()
        taken_s = seconds(self._transfer, source)
        check(source, self.inbox / source.name)
        remove(self.inbox / source.name)
        return taken_s

    def _transfer(self, source):
        raise NotImplementedError


class Rsync(Contender):
    """The whole command, login included. It does not flush what it writes."""

    def __init__(self, a, b):
        super().__init__(a, b)
        for host in (a, b):
            host.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
        (a.home / "known").write_text(f"{b.address} {(b.home / 'key.pub').read_text()}")
        options = {
            "ListenAddress": b.address,
            "HostKey": b.home / "key",
            "AuthorizedKeysFile": a.home / "key.pub",
            "PidFile": "none",
            "StrictModes": "no",
            "PasswordAuthentication": "no",
            "SetEnv": f"HOME={b.home}",  # Keeps a slow .bashrc out of the timing.
        }
        Path("/run/sshd").mkdir(exist_ok=True)
        flags = [f"-o{name}={value}" for name, value in options.items()]
        b.start(shutil.which("sshd", path="/usr/sbin"), "-D", "-e", "-f", os.devnull, *flags)
        b.wait_for_port(22)

    def _transfer(self, source):
        ssh = "ssh -F none -i key -o IdentitiesOnly=yes -o UserKnownHostsFile=known"
        target = f"{self.b.address}:{self.inbox}/"
        self.a.run("rsync", "-a", "-e", ssh, source, target, timeout_s=TIMEOUT_S)


class Wormhole(Contender):
    """From starting both ends until the receiver exits, with servers of its own."""

    def __init__(self, a, b):
        super().__init__(a, b)
        for server, port in (("wormhole-mailbox", 4000), ("transitrelay", 4001)):
            a.start("twist", server, f"--port=tcp:{port}:interface={a.address}")
            a.wait_for_port(port)
        self._servers = {
            "WORMHOLE_RELAY_URL": f"ws://{a.address}:4000/v1",
            "WORMHOLE_TRANSIT_HELPER": f"tcp:{a.address}:4001",
        }
        self._codes = 0

    def _transfer(self, source):
        self._codes += 1
        code, options = f"{self._codes}-local-benchmark", {"env": self._servers}
        self.a.start(
            *("wormhole", "send", "--hide-progress", "--no-qr", "--code", code, source), **options
        )
        receive = "wormhole", "receive", "--hide-progress", "--accept-file", code
        self.b.run(*receive, cwd=self.inbox, timeout_s=TIMEOUT_S, **options)


class Syncthing(Contender):
    """From a scan request on a connected sender until every file has its final name."""

    _OFFLINE = (
        *("globalAnnounceEnabled", "localAnnounceEnabled", "relaysEnabled", "natEnabled"),
        *("crashReportingEnabled", "startBrowser", "setLowPriority"),
    )

    def __init__(self, a, b):
        super().__init__(a, b)
        self._key, self._outbox = os.urandom(16).hex(), a.home / "outbox"
        self._outbox.mkdir()
        ids = {}
        for host in (a, b):
            host.run("syncthing", "generate", "--home=syncthing", "--no-default-folder")
            ids[host] = host.run("syncthing", "serve", "--home=syncthing", "--device-id")
        for host, other, folder in ((b, a, self.inbox), (a, b, self._outbox)):
            self._configure(host, other, ids, folder)
            host.start("syncthing", "serve", "--home=syncthing", "--no-upgrade")
            host.wait_for_port(8384)
        wait_for(self._connected, timeout_s=90, step_s=0.2)
        time.sleep(2)

    def send(self, source):
        """The files leave both folders afterwards, or it would reuse their blocks."""
        shared, copy = self._outbox / source.name, self.inbox / source.name
        if source.is_file():
            shutil.copy(source, shared)
        else:
            shutil.copytree(source, shared)
        taken_s = super().send(source)
        remove(shared)
        for host in (self.b, self.a):
            self._rest(host, "db/scan?folder=f", "POST")
        wait_for(lambda: self._is_empty(self.a) and self._is_empty(self.b), TIMEOUT_S, 0.2)
        assert not copy.exists()
        return taken_s

    def _transfer(self, source):
        awaited = [self.inbox / path.relative_to(source.parent) for path in files_of(source)]

        def arrived():
            while awaited and awaited[-1].exists():
                awaited.pop()
            return not awaited

        self._rest(self.a, "db/scan?folder=f", "POST")
        wait_for(arrived, TIMEOUT_S, step_s=0.005)

    def _configure(self, host, other, ids, folder):
        path = host.home / "syncthing/config.xml"
        tree = ElementTree.parse(path)
        root = tree.getroot()
        options = dict.fromkeys(self._OFFLINE, "false") | {
            "stunKeepaliveStartS": "0",
            "urAccepted": "-1",
            "autoUpgradeIntervalH": "0",
            "listenAddress": f"tcp://{host.address}:22000",
        }
        for name, value in options.items():
            root.find(f"options/{name}").text = value
        root.find("gui/address").text = "127.0.0.1:8384"
        root.find("gui/apikey").text = self._key
        peer = ElementTree.SubElement(root, "device", id=ids[other])
        ElementTree.SubElement(peer, "address").text = f"tcp://{other.address}:22000"
        attributes = {"id": "f", "path": str(folder), "fsWatcherEnabled": "false"}
        shared = ElementTree.SubElement(root, "folder", attributes)
        for device_id in ids.values():
            ElementTree.SubElement(shared, "device", id=device_id)
        tree.write(path)

    def _rest(self, host, path, method="GET"):
        request = "-X", method, "-H", f"X-API-Key: {self._key}", f"127.0.0.1:8384/rest/{path}"
        return json.loads(host.run("curl", "-sf", *request, timeout_s=TIMEOUT_S) or "null")

    def _connected(self):
        links = self._rest(self.a, "system/connections")["connections"]
        return any(link["connected"] for link in links.values())

    def _is_empty(self, host):
        status = self._rest(host, "db/status?folder=f")
        return status["state"] == "idle" and not status["globalFiles"] + status["needTotalItems"]
