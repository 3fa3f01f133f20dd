"""The facade on real threads."""

import asyncio
import queue
import subprocess
import sys
import threading

import pykka
import pytest

from tests.support.daemons import free_port
from tests.support.displays import wait_for
from uniclip_actors import Engine, EngineConfig, EngineError, HostCapabilities
from uniclip_actors.messages import events
from uniclip_actors.messages import operations as op
from uniclip_actors.runtime import desk
from uniclip_actors.runtime.memory import MemoryClipboard

CONFIG = EngineConfig(listen=("127.0.0.1", 0), discovery=False)
CREATE = op.CreateSpace("desk", "open sesame")


def start(folder, **more):
    return Engine.start(CONFIG, HostCapabilities(folder / "data", folder / "cache", **more))


def test_a_suspended_engine_keeps_one_thread_and_a_stopped_one_none(tmp_path):
    before = set(threading.enumerate())

    def threads():
        return [thread.name for thread in set(threading.enumerate()) - before]

    with start(tmp_path) as engine:
        engine.execute(CREATE)
        engine.execute(op.SendText("hello"))
        assert "clipboard sync" in threads()
        engine.execute(op.Suspend())
        wait_for(lambda: threads() == ["engine"])
        engine.execute(op.Resume())
        assert engine.execute(op.Paste()).get("text/plain") == b"hello"
    assert threads() == []


def test_a_profile_has_one_owner_at_a_time(tmp_path):
    with start(tmp_path), pytest.raises(EngineError) as raised:
        start(tmp_path)
    assert raised.value.code == "profile_in_use"
    start(tmp_path).close()


def test_operations_and_events_work_from_asyncio(tmp_path):
    async def main(engine):
        stream = engine.events()
        await engine.submit(CREATE)
        sent = await engine.submit(op.SendText("hello"))
        with pytest.raises(EngineError, match="nothing to copy"):
            await engine.submit(op.SendText(""))
        engine.submit(op.Shutdown())
        return sent, [event async for event in stream]

    with start(tmp_path) as engine:
        sent, seen = asyncio.run(main(engine))
    (change,) = [event for event in seen if isinstance(event, events.ActiveClipboardChanged)]
    assert change.active.entry_id == sent.entry_id
    assert [it.outcome for it in seen if isinstance(it, events.OperationFinished)] == [
        *("succeeded", "succeeded", "failed", "succeeded")
    ]


def test_a_reader_that_falls_behind_is_told_to_refresh_and_slows_nobody(tmp_path):
    with start(tmp_path) as engine:
        slow, quick = engine.events(), engine.events()
        for _ in range(desk.EVENTS_MAX + 10):
            engine.execute(op.QueryStatus())
            assert not isinstance(quick.get(0), events.RefreshRequired)
    backlog = list(slow)
    assert isinstance(backlog[0], events.RefreshRequired)
    assert len(backlog) < 20


def test_a_dispatcher_runs_capability_calls_and_its_thread_may_not_block(tmp_path):
    class MainThreadClipboard(MemoryClipboard):
        def write(self, snapshot):
            assert threading.current_thread() is main
            super().write(snapshot)

    main, calls, clipboard = threading.current_thread(), queue.Queue(), MainThreadClipboard()
    with start(tmp_path, clipboard=clipboard, dispatcher=calls.put) as engine:
        with pytest.raises(EngineError) as raised:
            engine.execute(CREATE)
        assert raised.value.code == "would_deadlock"
        wait_for(engine.submit(CREATE).future.done)
        pending = engine.submit(op.SendText("hello"))
        calls.get(timeout=30)()
        wait_for(pending.future.done)
        assert pending.wait().entry_id
        engine.submit(op.SendText("never dispatched"))
        calls.get(timeout=30)
    assert clipboard.read().get("text/plain") == b"hello"


def test_the_tree_shows_where_a_stuck_actor_is(tmp_path):
    class StuckClipboard(MemoryClipboard):
        def watch(self, changed):
            release.wait(30)

    release = threading.Event()
    with start(tmp_path, clipboard=StuckClipboard()) as engine:
        engine.submit(CREATE)

        def stuck():
            views = engine.inspect().tree.children
            return [(it.name, it.handling) for it in views if it.handling_s > 0.2]

        wait_for(lambda: {("clipboard sync", it) for it in ("Roster", "MemosRead")} & set(stuck()))
        release.set()


def test_interpreter_exit_shuts_a_silent_engine_down(tmp_path):
    script = f"""
import atexit, pathlib
from uniclip_actors import *
from uniclip_actors.messages import operations as op
atexit.register(lambda: print(list(stream)[-2].state))
folder = pathlib.Path({str(tmp_path)!r})
config = EngineConfig(listen=("127.0.0.1", 0), discovery=False)
engine = Engine.start(config, HostCapabilities(folder, folder / "cache"))
stream = engine.events()
engine.execute(op.CreateSpace("desk", "open sesame"))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, b"stopped", b"")


def test_an_analytics_sink_gets_redacted_records_and_its_failures_affect_nothing(tmp_path):
    class FailingSink:
        platform = {"os": "test"}  # noqa: RUF012

        def record(self, name, fields):
            records.append((name, fields))
            raise OSError

    records = []
    with start(tmp_path, analytics=FailingSink()) as engine:
        engine.execute(CREATE)
        engine.execute(op.SendText("hello"))
        wait_for(lambda: len(records) == 2)
        assert records == [
            (
                "operation_finished",
                {"os": "test", "operation": name, "outcome": "succeeded", "code": ""},
            )
            for name in ("CreateSpace", "SendText")
        ]


def test_short_lived_hosts_hand_the_profile_to_each_other(tmp_path):
    with start(tmp_path) as engine:
        engine.execute(CREATE)
    script = f"""
import pathlib, sys
from uniclip_actors import *
from uniclip_actors.messages import operations as op
folder = pathlib.Path({str(tmp_path)!r})
config = EngineConfig(listen=("127.0.0.1", 0), discovery=False)
with Engine.start(config, HostCapabilities(folder / "data", folder / "cache")) as engine:
    for step in op.Unlock("open sesame"), op.SendText("shared"), op.Suspend(0), op.Resume():
        engine.execute(step, deadline_s=20)
    print(flush=True)
    sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as extension:
        extension.stdout.readline()
        with pytest.raises(EngineError, match="Another process"):
            start(tmp_path)
    assert extension.returncode == 0
    with start(tmp_path) as engine:
        engine.execute(op.Unlock("open sesame"))
        assert engine.execute(op.Paste()).get("text/plain") == b"shared"


def test_a_device_that_does_not_listen_yet_still_holds_its_port(tmp_path):
    def on_the_port(name):
        return Engine.start(config, HostCapabilities(tmp_path / name, tmp_path / "cache"))

    config = CONFIG._replace(listen=("127.0.0.1", free_port()))
    with on_the_port("first") as first:
        with pytest.raises(EngineError) as raised:
            on_the_port("second")
        assert raised.value.code == "port_in_use"
        first.execute(CREATE)
        assert first.execute(op.QueryStatus()).listening_port == config.listen[1]
    on_the_port("second").close()
    on_the_port("third").close()


def test_a_host_that_stops_all_its_own_pykka_actors_leaves_the_engine_running(tmp_path):
    engine = start(tmp_path)
    engine.execute(CREATE)
    pykka.ActorRegistry.stop_all()
    assert engine.submit(op.SendText("hello")).wait(20).entry_id
    engine.close()
