"""Times each operation and command through each interface, to find what scales badly."""

import shutil
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from benchmarks.harness import wait_for
from benchmarks.profiles import fill
from benchmarks.sweep import clipboards, commands, operations
from benchmarks.sweep.findings import findings
from benchmarks.sweep.stage import Setting, Stage
from tests.support.daemons import PASSPHRASE, Devices
from tests.support.displays import sway, xvfb
from uniclip_actors.engine import Engine
from uniclip_actors.hosts import system_capabilities
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.entries import EntryFilter
from uniclip_actors.runtime.config import EngineConfig


def run_sweep(quick):
    """Gives the JSON, the text, and whether every step ran."""
    large, many = (200, 3) if quick else (100_000, 10)
    with tempfile.TemporaryDirectory(prefix="sweep-") as folder:
        stage = Stage(Path(folder), quick)
        _sweep_space(stage, 2, (0, large // 10, large))
        _sweep_space(stage, many, (0,))
    return findings(stage.timings, stage.failures, large, many)


def _sweep_space(stage, count, history_sizes):
    copies, filled = [], 0
    with Devices(stage.new_path()) as devices:
        desk, *peers = devices.paired("desk", *(f"peer{number}" for number in range(1, count)))
        for entries in history_sizes:
            click.echo(f"{entries:,} entries, {count} devices ...", err=True)
            stage.setting, stage.device, stage.peer = Setting(entries, count), desk, peers[0]
            fill(desk, entries, start=filled)
            filled = entries
            desk.run("stop")
            copies.append((stage.setting, _copy_of(desk.home, stage.new_path())))
            for interface, opening, scripts, _ in INTERFACES:
                with stage.surviving(interface), opening(stage, desk), _tidied(stage):
                    wait_for(
                        lambda: stage.engine.execute(op.QueryStatus()).peers_online == count - 1,
                        90,
                        0.1,
                    )
                    stage.play(interface, scripts)
    # What ends a profile runs on copies, once no peer is left to meet a device's twin.
    for stage.setting, home in copies:
        for interface, opening, _, endings in INTERFACES:
            if endings:
                with Devices(stage.new_path()) as devices:
                    twin, stage.peer = devices.new("twin"), devices.new("guest").start()
                    _copy_of(home, twin.home)
                    with stage.surviving(interface), opening(stage, twin):
                        stage.play(interface, endings, repeats=1)


def _copy_of(home, destination):
    return shutil.copytree(
        home, destination, ignore=shutil.ignore_patterns("*.socket"), dirs_exist_ok=True
    )


@contextmanager
def _tidied(stage):
    """Leaves history as it was, so that each interface meets the same one."""
    recent = EntryFilter(since_ms=time.time_ns() // 1_000_000)
    yield
    while entries := stage.engine.execute(op.ListHistory(1000, filter=recent)).entries:
        ids = tuple(entry.id for entry in entries)
        stage.engine.execute(op.DeleteEntries(ids, forever=True))


@contextmanager
def _embedded(stage, device):
    device.run("stop")
    config = EngineConfig(listen=("127.0.0.1", device.port), discovery=False)
    with Engine.start(config, system_capabilities(device.home, clipboard="memory")) as engine:
        engine.execute(op.Unlock(PASSPHRASE))
        stage.device, stage.engine = device, engine
        yield


@contextmanager
def _daemon(stage, device):
    stage.device, stage.engine = device, device.start().connect()
    yield


def _on_displays(open_display):
    @contextmanager
    def opening(stage, device):
        with ExitStack() as stack:
            stage.displays = [stack.enter_context(open_display()) for _ in range(2)]
            for each, display in zip((device, stage.peer), stage.displays, strict=True):
                each.run("stop")
                each.run("start", *each.options, "--clipboard", "auto", env=display.environ)
                stack.callback(each.start)
                stack.callback(each.run, "stop")
            stage.device, stage.engine = device, device.connect()
            yield

    return opening


INTERFACES = (
    ("api", _embedded, operations.SCRIPTS, operations.ENDINGS),
    ("socket", _daemon, operations.SCRIPTS, operations.ENDINGS),
    ("command", _daemon, commands.SCRIPTS, commands.ENDINGS),
    ("x11", _on_displays(xvfb), [clipboards.x11], ()),
    ("wayland", _on_displays(sway), [clipboards.wayland], ()),
    ("phone", _daemon, [clipboards.phone], ()),
)
