"""Wrappers that time the ports, so that no actor holds a stopwatch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from inspect import iscoroutinefunction
from typing import Any, TypeVar, cast

from uniclip_actors.messages.values import Snapshot
from uniclip_actors.runtime.capabilities import Clipboard, HostCapabilities
from uniclip_actors.runtime.ports import Clock, Disk, Job, Ports, Threads
from uniclip_actors.runtime.recorder import Recorder

T = TypeVar("T")


def timed(
    ports: Ports, capabilities: HostCapabilities, recorder: Recorder
) -> tuple[Ports, HostCapabilities]:
    threads = cast(Threads, _TimedThreads(ports.threads, recorder, ports.clock))
    disk = cast(Disk, _TimedDisk(ports.disk, recorder))
    clipboard = cast(Clipboard, _TimedClipboard(capabilities.clipboard, recorder))
    return replace(ports, threads=threads, disk=disk), replace(capabilities, clipboard=clipboard)


class _Timed:
    def __init__(self, port: Any, recorder: Recorder) -> None:
        self._port = port
        self._recorder = recorder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._port, name)


class _TimedDisk(_Timed):
    @contextmanager
    def commit(self) -> Iterator[None]:
        with self._recorder.stage("commit"), self._port.commit():
            yield


class _TimedClipboard(_Timed):
    def write(self, snapshot: Snapshot) -> None:
        with self._recorder.stage("apply"):
            self._port.write(snapshot)


class _TimedThreads(_Timed):
    def __init__(self, port: Threads, recorder: Recorder, clock: Clock) -> None:
        super().__init__(port, recorder)
        self._clock = clock

    def run(self, job: Job[T], done: Callable[[T | Exception], None]) -> None:
        started_s = self._clock.monotonic_s()

        def record(outcome: T | Exception) -> None:
            done(outcome)
            stage = "transfer" if iscoroutinefunction(job) else "prepare"
            self._recorder.add_stage(stage, self._clock.monotonic_s() - started_s)

        self._port.run(job, record)
