"""Every target. Where a peer can run, the limit is a share of its figure in the same run."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass

median = statistics.median


def p95(samples):
    return sorted(samples)[math.ceil(0.95 * len(samples)) - 1]


class Limit:
    """A constant plus shares of other figures: `Limit(rsync=0.5)`, `Limit(64, idle=1)`."""

    def __init__(self, constant=0.0, **shares):
        self.constant, self.shares = constant, shares

    def value(self, figures):
        """None if a figure that it depends on is missing."""
        if self.shares.keys() <= figures.keys():
            return self.constant + sum(figures[name] * part for name, part in self.shares.items())
        return None


@dataclass(frozen=True)
class Target:
    """Our figure may be at most each limit. Targets with one `row` name share their samples."""

    row: str
    work: str
    unit: str
    required: Limit | None = None
    goal: Limit | None = None
    statistic: Callable = median


KDE, HALF_KDE = Limit(kdeconnect=1), Limit(kdeconnect=0.5, floor=0.5)
FLOOR_3, FLOOR_2 = Limit(floor=3), Limit(floor=2)
IDLE_5, IDLE_2 = Limit(idle=5), Limit(idle=2)
CLICK_3, CLICK_2 = Limit(click=3), Limit(click=2)

TARGETS = (
    Target("text", "100 B, X11 copy to paste", "ms", KDE, HALF_KDE),
    Target("text", "100 B, X11 copy to paste", "ms", KDE, HALF_KDE, p95),
    Target("long-text", "1 MiB, X11 copy to paste", "ms", KDE, HALF_KDE),
    Target("png", "9 MB PNG, X11 copy to paste", "ms", FLOOR_3, FLOOR_2),
    Target("text-during-transfer", "100 B during a large transfer", "ms", IDLE_5, IDLE_2, p95),
    Target("text-during-rebuild", "100 B during an index rebuild", "ms", IDLE_5, IDLE_2, p95),
    Target("file", "512 MiB file, whole send", "s", Limit(syncthing=0.5), Limit(rsync=0.5)),
    Target("tree", "5,000 files, whole send", "s", Limit(wormhole=0.5), Limit(rsync=0.5)),
    # At least 0.8 and 2 times its rate, as times.
    Target("webrtc", "64 MiB over WebRTC", "s", Limit(aiortc=1 / 0.8), Limit(aiortc=0.5)),
    Target("copies", "10,000 copies, saved and indexed", "s", Limit(copyq=1), Limit(copyq=0.5)),
    Target("search", "Search in 10,000, first page", "ms", Limit(copyq=0.5), Limit(copyq=0.2)),
    Target("search-large", "Search in 100,000", "ms", Limit(small=4), Limit(small=2), p95),
    Target("rebuild", "Rebuilding the index of 5,000", "s", Limit(2), Limit(1)),
    Target("pairing", "Join until both can sync", "s", Limit(1), Limit(0.4), p95),
    Target("start", "Daemon start", "s", Limit(0.6), Limit(kdeconnect=1, copyq=1)),
    Target("paste-command", "uniclip paste", "ms", CLICK_3, CLICK_2),
    Target("copy-command", "uniclip copy", "ms", CLICK_3, CLICK_2),
    Target("search-command", "uniclip search", "ms", CLICK_3, CLICK_2),
    Target(
        "idle-memory",
        "Idle memory, connected",
        "MiB",
        Limit(kdeconnect=0.75, copyq=0.75),
        Limit(kdeconnect=0.5, copyq=0.5),
    ),
    Target("transfer-memory", "Memory moving 5 GiB", "MiB", Limit(64, idle=1), Limit(24, idle=1)),
    Target("idle-cpu", "Idle CPU, four peers", "%", Limit(0.5), Limit(0.1), statistics.mean),
    Target("offline", "A silent peer is shown offline", "s", Limit(8), Limit(5)),
    Target("reconnect", "Content flows after a restart", "ms", Limit(300), Limit(150)),
    Target("switch", "Switching space, 100,000 entries", "s", Limit(empty=1.2), Limit(empty=1)),
    Target("listing-large", "Listing in 100,000", "ms", Limit(small=4), Limit(small=2), p95),
    Target("start-large", "Daemon start, 100,000 entries", "s", Limit(0.6)),
    # These are reported, and have no limits.
    Target("search-whole-command", "uniclip search in 10,000, beside CopyQ's command", "ms"),
    Target("search-large-command", "uniclip search in 100,000", "ms", statistic=p95),
    Target("memory-large", "Idle memory, 100,000 entries", "MiB"),
    Target("disk-large", "Disk, 100,000 entries", "MiB"),
    Target("source-tree", "Python's standard library, whole send", "s"),
    Target("mixed-sizes", "250 files of 1 B to 16 MiB, whole send", "s"),
    Target("file-delayed", "512 MiB file, 30 ms round trip", "s"),
    Target("tree-delayed", "5,000 files, 30 ms round trip", "s"),
    Target("wayland-text", "100 B, Wayland copy to paste", "ms"),
    Target("wayland-text", "100 B, Wayland copy to paste", "ms", statistic=p95),
    Target("wayland-long-text", "1 MiB, Wayland copy to paste", "ms"),
    Target("wayland-png", "9 MB PNG, Wayland copy to paste", "ms"),
    Target("rendezvous-memory", "Rendezvous with 10,000 idle members", "MiB"),
    Target("phone-upload", "100 B, phone to a peer's clipboard", "ms"),
    Target("phone-download", "100 B, copy on a peer to phone", "ms"),
)
ROWS = tuple(dict.fromkeys(target.row for target in TARGETS))
