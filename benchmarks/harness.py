"""What a benchmark is written with: `@benchmark`, and the `Run` that takes its samples."""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.targets import ROWS


@dataclass(frozen=True)
class Benchmark:
    measure: Callable
    rows: tuple[str, ...]
    peers: tuple[str, ...]


BENCHMARKS = []


def benchmark(*rows, peers=()):
    """Registers a function of a `Run` that measures `rows`. `peers` are keys of `peers.PEERS`."""
    assert set(rows) <= set(ROWS), "Add the row to targets.py."

    def register(measure):
        BENCHMARKS.append(Benchmark(measure, rows, tuple(peers)))
        return measure

    return register


class Run(contextlib.ExitStack):
    """One benchmark's turn. Whatever is entered into it ends with the benchmark."""

    def __init__(self, folder: Path, wanted, quick):
        super().__init__()
        self.folder, self.quick, self._wanted = folder, quick, wanted
        self.rounds = defaultdict(list)
        """By row: for each round, each contender's samples."""

    def wants(self, *rows):
        return any(row in self._wanted for row in rows)

    def scale(self, full, quick):
        return quick if self.quick else full

    def record(self, row, **samples):
        """Adds one round: for `ours` and each peer, a number or a list, in the row's unit."""
        lists = {name: s if isinstance(s, list) else [s] for name, s in samples.items()}
        assert all(lists.values()), "A contender gave no samples."
        self.rounds[row].append(lists)

    def compare(self, row, rounds, **contenders):
        """Calls the contenders in turn, each round in a new order, unless the row is not wanted."""
        if not self.wants(row):
            return
        names, taken = list(contenders), []
        for _ in range(self.scale(rounds, 1)):
            taken.append({name: contenders[name]() for name in names})
            names.append(names.pop(0))
        # Only now, so that a row which failed half-way has no figure.
        for samples in taken:
            self.record(row, **samples)


def seconds(action, *arguments, **options):
    started = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - started


def settle():
    """Keeps the last contender's writeback out of the next one's time."""
    os.sync()
    time.sleep(0.3)


def rss_mib(pid, field="VmRSS"):
    """`VmHWM` is the peak."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


def cpu_s(pid):
    """From the process's own clock, whose id Linux forms so. /proc counts only whole ticks."""
    return time.clock_gettime(~pid << 3 | 2)


def wait_for(condition, timeout_s=30, step_s=0.002):
    """Polls finely enough to stand inside a timing."""
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"{condition.__qualname__} is still false after {timeout_s} s")
        time.sleep(step_s)
    return result
