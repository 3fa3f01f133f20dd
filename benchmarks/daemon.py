"""The daemon itself: pairing, starting, answering commands, and doing nothing."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.desktop_peers import CopyQ, paired_kdeconnect
from benchmarks.harness import benchmark, cpu_s, rss_mib, seconds, settle, wait_for
from benchmarks.hosts import lan, paired, peers_online, wait_until_linked
from benchmarks.probes import X11Probe, text
from benchmarks.profiles import COMMON_WORD, fill, texts
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.operations.clipboard import Paste, SendText
from uniclip_actors.messages.operations.engine import QueryStatus
from uniclip_actors.messages.values import TEXT, Snapshot
from uniclip_actors.runtime.client import Client

UNICLIP = Path(sys.executable).with_name("uniclip")


def sync_once(sender, receiver):
    """Takes two facades, and returns when a new text has gone from one to the other."""
    data = text(100)
    sender.submit(SendText(data.decode()))
    wait_for(
        lambda: isinstance(clip := receiver.execute(Paste()), Snapshot) and clip.get(TEXT) == data
    )


@benchmark("pairing")
def pairing(run):
    def ours():
        """The whole `uniclip join`, by short code, and then a text in each direction."""
        with lan(run.folder) as hosts:
            sponsor, joiner = (host.device().start() for host in hosts)
            code = sponsor.init().json("invite")["code"]
            one, two = sponsor.connect(), joiner.connect()
            settle()
            started_s = time.perf_counter()
            joiner.run("join", code, "--name", joiner.name)
            sync_once(one, two)
            sync_once(two, one)
            return time.perf_counter() - started_s

    run.compare("pairing", 20, ours=ours)


@benchmark(
    "start",
    "idle-memory",
    "paste-command",
    "copy-command",
    "search-command",
    peers=["kdeconnect", "copyq"],
)
def desktop(run):
    """Two connected desktops. One has 10,000 entries, as CopyQ does."""
    count = run.scale(10_000, 200)
    hosts = run.enter_context(lan(run.folder))
    displays = [host.display() for host in hosts]
    desk, laptop = paired(hosts, displays)
    fill(desk, count)
    _commands(run, desk)
    if not run.wants("start", "idle-memory"):
        return

    *kde_hosts, copyq_host = run.enter_context(lan(run.folder, 3))
    kde_displays = [host.display() for host in kde_hosts]
    kdeconnect, _ = paired_kdeconnect(*kde_hosts)
    copyq = _full_copyq(copyq_host, count)

    def restart(peer, *arguments):
        peer.stop()
        settle()
        return seconds(peer.start, *arguments)

    run.compare(
        "start",
        5,
        ours=lambda: restart_s(desk),
        kdeconnect=lambda: restart(kdeconnect),
        copyq=lambda: restart(copyq, count),
        empty=lambda: restart_s(laptop),
    )

    probes = [run.enter_context(X11Probe(*each)) for each in (displays, kde_displays)]
    for _ in range(run.scale(3, 1) if run.wants("idle-memory") else 0):
        restart_s(desk)
        restart(kdeconnect)
        restart(copyq, count)
        for probe in probes:
            probe.warm_up()
        time.sleep(run.scale(5, 1))
        pids = {"ours": desk.pid, "kdeconnect": kdeconnect.process.pid, "copyq": copyq.process.pid}
        run.record("idle-memory", **{name: rss_mib(pid) for name, pid in pids.items()})


def _commands(run, device):
    def time_ms(*command, check=lambda output: True):
        started_s = time.perf_counter()
        output = subprocess.run(command, env=device.env(), capture_output=True, check=True).stdout
        taken_ms = (time.perf_counter() - started_s) * 1000
        assert check(output), "The command gave the wrong output."
        return taken_ms

    def compare(row, ours):
        run.compare(row, 20, ours=ours, click=lambda: time_ms(sys.executable, "-c", "import click"))

    def copy():
        data = text(100)
        return time_ms(*uniclip, "copy", data, check=lambda _: device.paste() == data)

    uniclip, held = (UNICLIP, "--home", device.home), text(100)
    device.run("copy", held)
    settle()
    compare("paste-command", lambda: time_ms(*uniclip, "paste", check=held.__eq__))
    compare("copy-command", copy)
    compare(
        "search-command",
        lambda: time_ms(
            *uniclip, "search", COMMON_WORD, check=lambda out: COMMON_WORD.encode() in out
        ),
    )


def _full_copyq(host, count):
    host.display()
    copyq = CopyQ(host)
    copyq.start()
    (host.home / "items.json").write_text(json.dumps(list(texts(count))))
    host.run("copyq", "config", "maxitems", count)
    read = "var file = new File('items.json'); file.open();"
    host.run("copyq", "eval", "--", f"{read} add.apply(this, JSON.parse(str(file.readAll())))")
    return copyq


def restart_s(device):
    """It unlocks with the passphrase, which is slower than with a keyring."""

    def is_ready():
        with suppress(EngineError), Client(device.folders.socket) as client:
            status = client.execute(QueryStatus())
            return not status.locked and status.listening_port

    device.run("stop")
    settle()
    started_s = time.perf_counter()
    device.spawn("daemon", *device.options)
    wait_for(is_ready, step_s=0.005)
    return time.perf_counter() - started_s


@benchmark("idle-cpu", peers=["xvfb"])
def idle_cpu(run):
    """Each of five devices has four peers, so each is a sample."""
    hosts = run.enter_context(lan(run.folder, 5))
    devices = paired(hosts, [host.display() for host in hosts])
    wait_until_linked(devices)
    pids = [device.pid for device in devices]
    time.sleep(run.scale(10, 1))  # Announcements and other after-effects of pairing.

    def ours():
        window_s, before_s = run.scale(15, 2), [cpu_s(pid) for pid in pids]
        time.sleep(window_s)
        used_s = [cpu_s(pid) - before for pid, before in zip(pids, before_s, strict=True)]
        assert all(peers_online(device) == 4 for device in devices), "A peer went offline."
        return [100 * used / window_s for used in used_s]

    run.compare("idle-cpu", 3, ours=ours)
