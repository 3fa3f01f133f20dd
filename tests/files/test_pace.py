"""How a transfer shares the processor, and flushes beside its writing."""

import errno
import sys
from itertools import count
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from uniclip_actors.actors.files import disk
from uniclip_actors.runtime import system


@pytest.mark.parametrize(("others_s", "share"), [(0, 0), (1, 0.2)])
def test_a_transfer_waits_only_for_busy_threads_and_for_a_bounded_share(
    monkeypatch, others_s, share
):
    worked, slept = [], []
    with monkeypatch.context() as patch:
        patch.setattr(system, "_others_cpu_s", count(0, others_s).__next__)
        clock = system.SystemClock(system.SystemThreads())
        fake = {"monotonic": lambda: 100 + sum(worked) + sum(slept), "sleep": slept.append}
        patch.setattr(system, "time", SimpleNamespace(**fake))
        for _ in range(1000):
            worked.append(0.001)
            clock.pace()
    assert sum(slept) / sum(worked + slept) == pytest.approx(share, abs=0.02)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux flushes early")
def test_an_error_that_only_an_early_flush_saw_still_fails_the_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "_syncfs", Mock(side_effect=[OSError(errno.EIO, "lost"), None]))
    flusher = disk.Flusher(tmp_path)
    flusher.wrote(100_000)
    with pytest.raises(OSError, match="lost"):
        flusher.finish((), (), 100_000)
