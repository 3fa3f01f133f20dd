"""What must not outlive a lock, or leave a device, and what must outlive trouble."""

import gc
import threading

import pytest

from tests.engine.test_facade import CREATE, start
from tests.membership.script import Script
from tests.support.displays import wait_for
from uniclip_actors import EngineError, Representation, Snapshot
from uniclip_actors.actors.engine import children
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.mail.membership import MEMBERSHIP
from uniclip_actors.messages.mail.space import Profile
from uniclip_actors.messages.values import TEXT
from uniclip_actors.runtime.cell import label_of
from uniclip_actors.runtime.memory import MemoryClipboard
from uniclip_actors.testing.world import PASSPHRASE


def text(data, source=None):
    return Snapshot((Representation(TEXT, data),), source=source)


def test_no_key_is_reachable_after_a_lock(tmp_path):
    def profiles():
        found = (each for each in gc.get_objects() if type(each) is Profile)
        return sum(each.data_folder.is_relative_to(tmp_path) for each in found)

    gc.disable()  # An idle engine may not collect for days.
    try:
        with start(tmp_path) as engine:
            engine.execute(CREATE)
            engine.execute(op.SendText("hello"))
            assert profiles()
            engine.execute(op.Lock())
            wait_for(lambda: not profiles())
    finally:
        gc.enable()


def test_a_clipboard_that_hangs_through_a_lock_does_not_end_sync_for_good(tmp_path, monkeypatch):
    class Hanging(MemoryClipboard):
        def read(self):
            reading.set()
            release.wait(60)
            return super().read()

    reading, release, clipboard = threading.Event(), threading.Event(), Hanging()
    with start(tmp_path, clipboard=clipboard) as engine:
        engine.execute(CREATE)
        engine.submit(op.Paste())
        assert reading.wait(30)
        with monkeypatch.context() as patch:
            patch.setattr(children, "STOP_S_MAX", 1.0)
            engine.execute(op.Lock())
        engine.execute(op.Unlock(CREATE.passphrase))
        try:
            engine.execute(op.SendText("hello"))
        finally:
            release.set()
        clipboard.copy(text(b"heard"))
        wait_for(lambda: len(engine.execute(op.ListHistory()).entries) == 2)


def test_an_excluded_copy_stays_private_when_a_clipboard_manager_takes_it_over(world):
    a, b = world.paired("a", "b")
    a.execute(op.UpdateSettings({"capture.excluded_applications": ["vault"]}))
    for source in ("Vault", "klipper", None):
        a.copy(text(b"pw-canary-1", source))
        world.advance(60)
    assert (b.text, a.execute(op.ListHistory()).entries) == (None, ())
    for data in (b"next", b"pw-canary-1"):
        a.copy(text(data, "editor"))
        world.advance(1)
        assert b.text == data.decode()


def test_content_stops_while_membership_cannot_run(world):
    a, b = world.paired("a", "b")
    a.kill_actor(MEMBERSHIP.name)
    world.advance(0.01)
    (store,) = a.folder.glob("data/default/control-*/membership.db")
    store.write_bytes(bytes(range(256)) * 64)
    world.advance(5)
    assert "membership" in " ".join(a.execute(op.QueryStatus()).concerns)
    a.execute(op.SendText("gate 12"))
    assert b.text is None


def test_what_came_during_a_reset_that_failed_is_sent_again(world):
    a, b = world.paired("a", "b")

    def copy_as_history_stops(node, receiver, letter):
        if (node, receiver, type(letter.message).__name__) == (a, "history", "Stop"):
            world.watchers.clear()
            b.copy("gate 12")

    world.network.delay_s = 0
    world.watchers.append(copy_as_history_stops)
    a.disk.full = True
    reset = a.submit(op.ResetSpace())
    world.run_until(reset.future.done)
    a.disk.full = False
    with pytest.raises(EngineError, match="disk is full"):
        reset.wait()
    world.run_until(lambda: a.text == "gate 12")


def test_a_damaged_admission_store_does_not_end_pairing_for_good(world):
    a = world.founded("a")
    a.execute(op.IssueInvitation())
    a.execute(op.Lock())
    (store,) = a.folder.glob("data/default/data-*/admission.db")
    store.write_bytes(bytes(range(256)) * 64)
    a.execute(op.Unlock(PASSPHRASE))
    world.join(world.start("b"), a)


@pytest.mark.parametrize("what", ["device", "session supervisor", "admission protocol"])
def test_a_short_code_outlives_a_restart_of_its_sponsor_unless_it_was_spent(world, what):
    a, b, c = world.founded("a"), world.start("b"), world.start("c")
    spent, fresh = (a.execute(op.IssueInvitation()).code for _ in range(2))
    assert c.execute(op.JoinSpace(spent, "c", "wrong")).reason == "wrong_passphrase"
    a.restart() if what == "device" else a.kill_actor(what)
    world.advance(5)
    assert b.execute(op.JoinSpace(spent, "b", PASSPHRASE)).reason == "code_unknown"
    assert isinstance(b.execute(op.JoinSpace(fresh, "b", PASSPHRASE)), op.Joined)


def test_a_deadline_that_is_no_number_is_refused(world):
    with pytest.raises(EngineError) as raised:
        world.start("a").submit(op.QueryStatus(), deadline_s=float("nan"))
    assert raised.value.code == "invalid_operation"


def test_a_member_that_joined_after_a_rejoin_can_finish_that_move(world):
    s = Script(world)
    s.star("ab")
    s.partition("ace", "bd")
    s.join("a", "c")
    s.join("b", "d")
    s.heal()
    (conflict,) = s.choices("b", "conflict")
    granted = []
    world.watchers.append(
        lambda _, __, letter: granted.append(label_of(letter.message) == "ToPeer:RecoveryPackage")
    )
    s["b"].submit(op.ChooseDeviceGroup(conflict.id, op.ChoiceOption.SWITCH))
    world.run_until(lambda: granted and granted[-1])
    s.stop("bd")
    s.join("a", "e")
    s.stop("ac")
    s.restart("b")
    world.advance(120)
    assert s.receivers("e") == "be"
