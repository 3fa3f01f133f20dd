"""Sending files: beside the sync tools, over a slow link, and what it costs text and memory."""

import os
import random
import shutil
import sysconfig
from functools import partial
from pathlib import Path

from benchmarks.delay_line import delay
from benchmarks.file_peers import Rsync, Syncthing, Wormhole, check, remove
from benchmarks.harness import benchmark, rss_mib, seconds, settle, wait_for
from benchmarks.hosts import lan, paired
from benchmarks.probes import X11Probe, text
from uniclip_actors.hosts.files import path_of
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.values import URI_LIST

MIB = 1 << 20


def large_file(run):
    with (path := run.folder / "large").open("wb") as file:
        file.writelines(os.urandom(MIB) for _ in range(run.scale(512, quick=8)))
    return path


def folder_of(path, sizes):
    for number, size in enumerate(sizes):
        (parent := path / str(number // 100)).mkdir(parents=True, exist_ok=True)
        (parent / f"{number}.bin").write_bytes(os.urandom(size))
    return path


def small_files(run):
    return folder_of(run.folder / "small", [4096] * run.scale(5000, quick=200))


def mixed_sizes(run):
    """From one byte to 16 MiB, with as many files at each order of magnitude."""
    choose = random.Random(0)
    sizes = [int(2 ** choose.uniform(0, 24)) for _ in range(run.scale(250, quick=20))]
    return folder_of(run.folder / "mixed", sizes)


def source_tree(run):
    """Python's own standard library."""
    library = Path(sysconfig.get_path("stdlib"), run.scale(".", quick="email"))
    built = shutil.ignore_patterns("__pycache__", "site-packages", "lib-dynload", "config-*")
    return shutil.copytree(library, run.folder / "source", ignore=built)


def sparse_file(run, mib):
    """Nothing compresses or skips zeros, and these cost no disk to make."""
    with (path := run.folder / "sparse").open("wb") as file:
        file.truncate(mib * MIB)
    return path


class UniClip:
    """The whole `uniclip send`, which ends when the files are flushed on the receiver."""

    def __init__(self, a, b, displays=None):
        self.sender, self.receiver = paired([a, b], displays)
        self._engines = self.sender.connect(), self.receiver.connect()

    def send(self, source):
        settle()
        taken_s = seconds(self.sender.run, "send", source)
        pasteable = self._engines[1].execute(op.Paste())
        check(source, Path(path_of(pasteable.get(URI_LIST).decode().strip())))
        self.clear()
        return taken_s

    def clear(self):
        """Leaves nothing to reuse, and keeps our later sealing out of a peer's time."""
        for engine in self._engines:
            ids = tuple(entry.id for entry in engine.execute(op.ListHistory()).entries)
            assert engine.execute(op.DeleteEntries(ids, forever=True)).outcome == "success"

    def is_receiving(self):
        return any(
            each.state == "receiving" for each in self._engines[1].execute(op.ListTransfers())
        )


def compare(run, row, make_source, rounds, **contenders):
    if run.wants(row):
        source = make_source(run)
        run.compare(
            row, rounds, **{name: partial(it.send, source) for name, it in contenders.items()}
        )
        remove(source)


@benchmark("file", "tree", "source-tree", "mixed-sizes", peers=["rsync", "syncthing", "wormhole"])
def beside_the_sync_tools(run):
    a, b = run.enter_context(lan(run.folder))
    usual = {"ours": UniClip(a, b), "rsync": Rsync(a, b), "wormhole": Wormhole(a, b)}
    syncthing = Syncthing(a, b)
    compare(run, "file", large_file, 3, **usual, syncthing=syncthing)
    compare(run, "tree", small_files, 3, **usual, syncthing=syncthing)
    del usual["wormhole"]
    compare(run, "source-tree", source_tree, 3, **usual)
    compare(run, "mixed-sizes", mixed_sizes, 3, **usual)


@benchmark("file-delayed", "tree-delayed", peers=["rsync"])
def over_a_link_with_delay(run):
    a, b = run.enter_context(lan(run.folder))
    delay(a, b, round_trip_ms=30)
    contenders = {"ours": UniClip(a, b), "rsync": Rsync(a, b)}
    compare(run, "file-delayed", large_file, 1, **contenders)
    compare(run, "tree-delayed", small_files, 3, **contenders)


@benchmark("transfer-memory")
def memory_during_a_transfer(run):
    ours = UniClip(*run.enter_context(lan(run.folder)))
    pids = ours.sender.pid, ours.receiver.pid
    source = sparse_file(run, run.scale(5 << 10, quick=64))
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # Forgets the peak of unlocking.
    idle_mib = [rss_mib(pid) for pid in pids]
    ours.sender.run("send", source)
    ends = zip((rss_mib(pid, "VmHWM") for pid in pids), idle_mib, strict=True)
    peak, idle = max(ends, key=lambda end: end[0] - end[1])
    run.record("transfer-memory", ours=peak, idle=idle)


@benchmark("text-during-transfer", peers=["xvfb"])
def text_during_a_transfer(run):
    a, b = run.enter_context(lan(run.folder))
    displays = a.display(), b.display()
    ours = UniClip(a, b, displays)
    probe = run.enter_context(X11Probe(*displays))
    probe.warm_up()
    count, source = run.scale(30, quick=5), sparse_file(run, run.scale(2 << 10, quick=512))

    def idle():
        settle()
        return probe.times_ms((text(100) for _ in range(count)), gap_s=0.1)

    def busy():
        times_ms = []
        while len(times_ms) < count:
            sending = ours.sender.spawn("send", source)
            wait_for(ours.is_receiving, step_s=0.02)
            while sending.poll() is None:
                times_ms += probe.times_ms([text(100)], gap_s=0.1)
            assert sending.returncode == 0
            del times_ms[-1:]  # It may have been made after the end.
            ours.clear()
        return times_ms

    run.compare("text-during-transfer", 3, ours=busy, idle=idle)
