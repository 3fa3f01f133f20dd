"""Three daemons under steady use. What they hold must level off."""

from random import Random
from typing import NamedTuple

import psutil
import pytest

from tests.endurance.support import clip, space_of
from tests.support.displays import wait_for
from uniclip_actors.messages import operations as op

ENTRIES_MAX = 2_000
IN_FLIGHT = 10
MIB = 1 << 20


class Usage(NamedTuple):
    memory_mib: float
    threads: int
    descriptors: int
    disk_mib: float


GROWTH_MAX = Usage(memory_mib=6, threads=3, descriptors=3, disk_mib=6)
"""From the peak of a run's second quarter to the peak of its last."""


def usage(daemon):
    process = psutil.Process(daemon.pid)
    files = (path for path in daemon.device.home.rglob("*") if path.is_file())
    disk = sum(path.stat().st_size for path in files)
    memory = process.memory_info().rss
    return Usage(round(memory / MIB), process.num_threads(), process.num_fds(), round(disk / MIB))


def peak(samples):
    return Usage(*map(max, zip(*samples, strict=True)))


def copy_many(sender, random, copies):
    for _ in range(copies // IN_FLIGHT):
        texts = [random.randbytes(random.randint(8, 100)).hex(" ", 4) for _ in range(IN_FLIGHT)]
        for pending in [sender.engine.submit(op.SendText(text)) for text in texts]:
            states = [delivery.state for delivery in pending.wait().deliveries]
            assert len(states) == 2 and op.DeliveryState.FAILED not in states
    return texts[-1]


@pytest.mark.parametrize(
    ("copies", "reconnects"), [(160, 4), pytest.param(100_000, 200, marks=pytest.mark.long)]
)
def test_memory_threads_descriptors_and_disk_level_off(devices, copies, reconnects):
    random = Random(1)
    daemons = space_of(devices, "desk", "laptop", "server")
    samples = {daemon: [] for daemon in daemons}
    for daemon in daemons:
        daemon.execute(op.UpdateSettings({"history.max_entries": min(ENTRIES_MAX, copies // 8)}))

    def all_linked():
        return all(each.execute(op.QueryStatus()).peers_online == 2 for each in daemons)

    for number in range(reconnects):
        wait_for(all_linked, 60)
        last = copy_many(daemons[number % 3], random, copies // reconnects)
        for daemon in daemons:
            wait_for(lambda: daemon.execute(op.Paste()) == clip(last), 60)  # noqa: B023
            samples[daemon].append(usage(daemon))
        random.choice(daemons).execute(op.RecoverNetwork())
        if number % 10 == 9:
            print(number + 1, *(tuple(each[-1]) for each in samples.values()), flush=True)

    quarter = reconnects // 4
    for daemon, taken in samples.items():
        early, late = peak(taken[quarter : 2 * quarter]), peak(taken[-quarter:])
        print(daemon.name, early, late)
        for name, before, after, allowed in zip(
            Usage._fields, early, late, GROWTH_MAX, strict=True
        ):
            assert after - before <= allowed, (daemon.name, name, before, after)
        assert daemon.logged_errors() == []
