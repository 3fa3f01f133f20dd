"""Copies that meet a cancel, a stop, a burst or a change of settings on their way."""

import random

import pytest

from tests.sync.test_sync import clip, cut_off, previews
from uniclip_actors.actors.clipboard import history_client, outbox, receiving
from uniclip_actors.actors.clipboard.system_clipboard import ClipboardChanged
from uniclip_actors.messages import events
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.mail.clipboard import CLIPBOARD
from uniclip_actors.messages.mail.engine import Request
from uniclip_actors.testing import World

LARGE = 3 << 20


def picture(seed, size=LARGE):
    return clip(image_png=random.Random(seed).randbytes(size))


def run_until_seen(world, condition):
    seen = []
    world.watchers.append(lambda node, to, letter: condition(letter.message) and seen.append(1))
    world.run_until(lambda: seen)


def test_a_send_that_is_cancelled_while_it_waits_for_the_clipboard_has_no_effect(world):
    a, b = world.paired("a", "b")
    sends = [a.submit(op.SendText(f"text {number}")) for number in range(20)]
    run_until_seen(world, lambda it: isinstance(it, Request) and it.id == sends[-1].id)
    sends[-1].cancel()
    world.advance(1)
    assert sends[-1].future.exception().code == "cancelled"
    for node in (a, b):
        assert (node.text, previews(node)[0]) == ("text 18", "text 18")


@pytest.mark.parametrize("size", [10, LARGE])
def test_a_send_that_is_cancelled_while_the_clipboard_takes_it_goes_no_further(world, size):
    a, b = world.paired("a", "b")
    a.execute(op.SendText("kept"))
    pending, write = a.submit(op.Send(picture(1, size))), a.clipboard.write

    def slow_write(snapshot):
        pending.cancel()
        world.advance(0.1)
        write(snapshot)

    a.clipboard.write = slow_write
    world.advance(1)
    assert a.clipboard.writes == 2
    assert (previews(a), previews(b), b.text) == (["kept"], ["kept"], "kept")


@pytest.mark.parametrize("size", [100_000, LARGE])
@pytest.mark.parametrize("stop", [op.Shutdown(), op.Suspend()])
def test_large_copies_made_just_before_a_stop_are_saved_and_owed(world, stop, size):
    a, b = world.paired("a", "b")
    cut_off(world, b)
    for seed in range(3):
        a.copy(picture(seed, size))
    a.execute(stop)
    a.restart()
    assert len(previews(a)) == 3
    world.heal()
    world.run_until(lambda: b.clipboard.read() == picture(2, size))


def test_a_burst_of_large_copies_ends_on_the_newest_though_the_receiver_has_little_room(
    world, monkeypatch
):
    monkeypatch.setattr(receiving, "ATTEMPT_BYTES_MAX", 4 * LARGE)
    monkeypatch.setattr(outbox, "OUTLINED_BYTES_MAX", LARGE)
    a, b = world.paired("a", "b")
    world.network.delay_s = 0.2
    for seed in range(8):
        a.copy(picture(seed))
        world.advance(0.01)
    world.run_until(lambda: b.clipboard.read() == picture(7))


def test_copies_that_outrun_the_disk_are_refused_and_later_ones_are_saved(world, monkeypatch):
    monkeypatch.setattr(history_client, "UNSAVED_BYTES_MAX", 250_000)
    a = world.founded("a")
    world.advance(1)
    for seed in range(10):
        a.copy(picture(seed, 100_000))
    world.advance(1)
    refused = [it.failure.code for it in a.events if isinstance(it, events.CaptureFailed)]
    assert set(refused) == {"busy"}
    a.copy(picture(10, 100_000))
    world.advance(1)
    assert len(previews(a)) == 11 - len(refused)


def test_a_download_is_declined_if_sync_was_turned_off_meanwhile(world):
    a, b = world.paired("a", "b")
    world.network.delay_s = 0.2
    a.copy(picture(1))
    world.advance(0.3)
    b.execute(op.UpdateSettings({"sync.enabled": False}))
    world.advance(10)
    assert (b.clipboard.writes, previews(b)) == (0, [])
    entry_id = a.execute(op.QueryActiveClipboard()).entry_id
    assert [it.state for it in a.execute(op.QueryDeliveries(entry_id))] == ["declined"]


@pytest.mark.parametrize("seed", range(8))
def test_a_small_copy_that_crosses_a_large_one_ends_the_same_on_both(seed):
    with World(seed) as world:
        a, b = sorted(world.paired("a", "b"), key=lambda node: node.id)
        world.network.delay_s = 0
        b.copy("small")
        a.copy(picture(1))
        world.advance(5)
        assert a.clipboard.read() == b.clipboard.read() == a.execute(op.Paste())


def test_a_removed_device_is_no_longer_named_for_its_clock(world):
    a, b = world.paired("a", "b")
    b.skew_clock(3600)
    b.execute(op.SendText("late"))
    assert a.execute(op.QueryStatus()).skewed_clocks == (b.id,)
    a.execute(op.RemoveDevice(b.id))
    world.advance(1)
    assert a.execute(op.QueryStatus()).skewed_clocks == ()


def test_a_copy_that_is_still_being_read_at_a_stop_is_saved(world):
    a = world.founded("a")
    world.advance(1)
    pending, read = [], a.clipboard.read

    def slow_read():
        pending.append(a.submit(op.Suspend()))
        world.advance(0.1)
        return read()

    a.clipboard.write(clip(text_plain=b"last words"))
    a.clipboard.read = slow_read
    a.engine.bus.tell(CLIPBOARD, ClipboardChanged(None))
    world.run_until(lambda: pending and pending[0].future.done())
    a.execute(op.Resume())
    assert previews(a) == ["last words"]
