"""Transfers through lost links, crashes, full disks and cancels."""

import random
import shutil
from contextlib import suppress

import pytest

from tests.files.support import (
    MIB,
    Wire,
    cached,
    check_timelines,
    entries,
    listing,
    make,
    noise,
    on_clipboard,
    pasted,
    read,
    sealed,
    send,
    sending,
    states,
    timeline_events,
    transfers,
)
from uniclip_actors import EngineError
from uniclip_actors.messages import operations as op
from uniclip_actors.testing import World
from uniclip_actors.testing.node import NodeCrashedError

SIZE = 24 * MIB
TREE = {"small.txt": b"small", "big.bin": noise(SIZE)}
IN_FLIGHT = 6 * MIB


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make(tmp_path_factory.mktemp("faults") / "top", TREE)


def half_sent(world, sender, folder, **options):
    wire, pending = Wire(world), sender.submit(sending(folder, **options))
    wire.run_to(SIZE // 2)
    return wire, pending


def finished(world, pending):
    world.run_until(pending.future.done, within_s=600)
    return pending.wait()


@pytest.mark.parametrize("fault", ["cut", "partition", "receiver", "sender", "actors"])
def test_f7_an_interrupted_transfer_goes_on_unasked_from_where_it_was(world, folder, fault):
    a, b = world.paired("a", "b")
    wire, pending = half_sent(world, a, folder)
    assert not list(b.folder.rglob("big.bin"))
    assert not pending.future.done()

    if fault == "cut":
        world.network.cut("a", "b")
    elif fault == "partition":
        world.partition(a, b)
        assert states(finished(world, pending)) == ["offline"]
        assert [transfers(node)[0].state for node in (a, b)] == ["waiting", "waiting"]
        world.heal()
    elif fault == "actors":
        for node in (a, b):
            node.kill_actor("file transfer")
    else:
        (a if fault == "sender" else b).restart()
    world.run_until(lambda: b.clipboard.read().representations, within_s=120)
    world.advance(seconds=5)

    assert on_clipboard(b) == {"top": TREE}
    assert list(b.folder.rglob("big.bin"))
    assert wire.bytes < SIZE + IN_FLIGHT
    for node in (a, b):
        assert check_timelines(node) == 1
        assert transfers(node)[0].state == "completed"
    if fault in ("cut", "receiver"):
        assert states(pending.wait()) == ["accepted"]


def test_a_chunk_that_is_corrupted_on_the_wire_is_fetched_again(world, folder):
    a, b = world.paired("a", "b")
    wire, pending = half_sent(world, a, folder)
    end = max(world.network.ends, key=lambda end: sum(map(len, end._in_flight)))
    flipped = bytearray(end._in_flight[-1])
    flipped[len(flipped) // 2] ^= 1
    end._in_flight[-1] = bytes(flipped)

    assert states(finished(world, pending)) == ["accepted"]
    assert on_clipboard(b) == {"top": TREE}
    assert SIZE + MIB // 10 < wire.bytes < SIZE + IN_FLIGHT


def test_a_chunk_that_a_crash_corrupted_on_disk_is_fetched_again_alone(world, folder):
    a, b = world.paired("a", "b")
    wire, pending = half_sent(world, a, folder)
    b.crash()
    partial = max(b.folder.glob("cache/**/*.partial/*"), key=lambda path: path.stat().st_size)
    with partial.open("r+b") as file:
        file.seek(MIB + 7)
        file.write(b"rot")
    b.restart()

    assert states(finished(world, pending)) == ["accepted"]
    assert on_clipboard(b) == {"top": TREE}
    assert wire.bytes < SIZE + IN_FLIGHT + MIB


def test_another_member_finishes_what_the_sender_began(world, folder):
    a, b, c = world.paired("a", "b", "c")
    world.partition(b, [a, c])
    world.advance(seconds=30)
    send(a, folder)
    wire = Wire(world)
    world.bridge(a, b)
    wire.run_to(SIZE // 2)

    a.crash()
    world.heal()
    world.run_until(lambda: b.clipboard.read().representations, within_s=120)

    assert on_clipboard(b) == {"top": TREE}
    assert wire.bytes < SIZE + IN_FLIGHT


def test_a_member_that_gets_the_files_later_can_still_pass_them_on(world, folder):
    a, b, c = world.paired("a", "b", "c")
    world.partition(a, b, c)
    world.bridge(a, b)
    world.bridge(b, c)
    world.advance(seconds=30)
    half_sent(world, a, folder)
    world.partition(a, [b, c])
    world.advance(seconds=20)
    assert transfers(b)[0].state == "waiting"

    world.bridge(a, c)
    world.run_until(lambda: b.clipboard.read().representations, within_s=180)
    assert on_clipboard(b) == {"top": TREE}


@pytest.mark.parametrize("sender", ["removed", "away for a week"])
def test_a_transfer_that_cannot_go_on_gives_its_partial_files_up(world, folder, sender):
    a, b = world.paired("a", "b")
    half_sent(world, a, folder)
    a.crash()
    world.advance(seconds=60)
    assert cached(b)

    if sender == "removed":
        b.execute(op.RemoveDevice(a.id))
    else:
        b.skew_clock(8 * 86_400)
        b.restart()
    world.advance(seconds=10)
    assert (transfers(b)[0].failure, cached(b)) == (op.TRANSFER_ABANDONED, [])


def test_text_overtakes_a_transfer_which_then_leaves_the_clipboard_alone(world, folder):
    a, b = world.paired("a", "b")
    _, pending = half_sent(world, a, folder)
    a.copy("urgent")
    world.run_until(lambda: b.text == "urgent")
    assert not pending.future.done()

    assert states(finished(world, pending)) == ["accepted"]
    assert b.text == "urgent"
    assert pasted(b, entries(b)[0].id) == {"top": TREE}


def test_a_queued_send_outlives_its_source_newer_copies_and_a_restart(world, tmp_path):
    a, b = world.paired("a", "b")
    world.partition(a, b)
    world.advance(seconds=30)
    folder = make(tmp_path / "top", TREE)

    assert states(send(a, folder)) == ["offline"]
    shutil.rmtree(folder)
    a.restart()
    a.copy(listing(make(tmp_path / "superseded", b"only copied")))
    world.advance(seconds=1)
    a.copy("newer")
    world.advance(seconds=1)
    assert [each.state for each in transfers(a)] == ["waiting"]

    wire = Wire(world)
    world.heal()
    world.run_until(lambda: b.text == "newer", within_s=120)
    assert wire.bytes < SIZE, "text waited behind the files"
    world.advance(seconds=30)
    (files,) = (entry for entry in entries(b) if entry.kind == "file")
    assert pasted(b, files.id) == {"top": TREE}
    assert b.text == "newer"


def test_a_source_that_changes_while_it_is_read_fails_clearly(world, tmp_path):
    a, b = world.paired("a", "b")
    folder = make(tmp_path / "top", TREE)
    _, pending = half_sent(world, a, folder)
    with (folder / "big.bin").open("r+b") as file:
        file.write(b"edited")

    sent = finished(world, pending)
    assert (states(sent), sent.failures) == (["failed"], {b.id: op.FILES_CHANGED})
    assert transfers(b)[0].failure == op.FILES_CHANGED
    assert (cached(b), entries(b)) == ([], ())


@pytest.mark.parametrize("when", ["up front", "halfway"])
def test_f8_lack_of_space_is_reported_on_both_sides_and_a_retry_works(
    world, folder, monkeypatch, when
):
    a, b = world.paired("a", "b")
    with monkeypatch.context() as patch:
        if when == "up front":
            usage = shutil.disk_usage(folder)._replace(free=5 * MIB)
            patch.setattr(shutil, "disk_usage", lambda _: usage)
            wire, pending = Wire(world), a.submit(sending(folder))
        else:
            wire, pending = half_sent(world, a, folder)
            b.disk.full = True
        sent = finished(world, pending)
        b.disk.full = False

    assert (states(sent), sent.failures) == (["failed"], {b.id: op.NO_ROOM_FOR_FILES})
    assert [transfers(node)[0].failure for node in (a, b)] == [op.NO_ROOM_FOR_FILES] * 2
    assert when == "halfway" or wire.bytes < MIB
    assert (cached(b), entries(b)) == ([], ())
    assert states(send(a, folder)) == ["accepted"]
    assert on_clipboard(b) == {"top": TREE}


@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.parametrize("who", ["sender", "receiver"])
def test_a_cancel_at_either_end_stops_both_for_good(world, folder, who, linked):
    a, b = world.paired("a", "b")
    _, pending = half_sent(world, a, folder)
    if not linked:
        world.partition(a, b)
        world.advance(seconds=30)
    node = a if who == "sender" else b
    cancel = op.CancelTransfer(transfers(node)[0].id)

    assert [node.execute(cancel), node.execute(cancel)] == ["cancelled", "cancelled"]
    assert node is a or cached(b) == []
    assert states(finished(world, pending)) == ["cancelled" if linked else "offline"]
    world.heal()
    for each in (a, b):
        world.advance(seconds=60)
        each.restart()
    world.advance(seconds=60)

    assert [[each.state for each in transfers(node)] for node in (a, b)] == [["cancelled"]] * 2
    assert (cached(b), entries(b)) == ([], ())
    assert states(send(a, folder)) == ["accepted"]


def test_a_queued_send_can_be_taken_back(world, tmp_path):
    a, b = world.paired("a", "b")
    world.partition(a, b)
    world.advance(seconds=30)
    sent = send(a, make(tmp_path / "mistake", b"not for you"))
    a.execute(op.CancelTransfer(transfers(a)[0].id))

    world.heal()
    world.advance(seconds=120)
    assert a.execute(op.QueryDeliveries(sent.entry_id))[0].state == "cancelled"
    assert (cached(b), entries(b)) == ([], ())
    a.copy("the link works")
    world.run_until(lambda: b.text)


def test_cancelling_the_operation_cancels_its_transfer_but_a_suspension_does_not(world, folder):
    a, b = world.paired("a", "b")
    _, pending = half_sent(world, a, folder)
    pending.cancel()
    world.advance(seconds=10)
    assert [transfers(node)[0].state for node in (a, b)] == ["cancelled"] * 2

    wire, pending = half_sent(world, a, folder)
    a.execute(op.Suspend(0))
    with pytest.raises(EngineError):
        pending.wait()
    a.execute(op.Resume())
    world.run_until(lambda: b.clipboard.read().representations)
    assert wire.bytes < SIZE + IN_FLIGHT


def race(world, a, b, folder, choose):
    """Starts a send, perhaps spoils its source, and cancels it from both ends at random times."""
    (folder / "b").touch()
    pending, known = a.submit(sending(folder)), len(timeline_events(b))
    world.run_until(lambda: len(timeline_events(b)) > known)
    cancel = op.CancelTransfer(timeline_events(b)[-1].transfer.id)
    if choose.random() < 0.5:
        (folder / "b").touch()
    world.advance(seconds=choose.random() * 0.04)
    cancels = []
    for node in choose.sample([a, b, b], 3):
        world.advance(seconds=choose.random() * 0.002)
        if node is a:
            a.submit(op.CancelTransfer(transfers(a)[0].id))
        else:
            cancels.append(b.submit(cancel))
    finished(world, pending)
    world.advance(seconds=0.5)
    return [each.wait() for each in cancels]


def test_cancel_commit_and_failure_race_for_one_claim_and_leave_no_stray_file(tmp_path):
    tree = {"a": noise(MIB + 9), "b": b"tail"}
    folder, winners = make(tmp_path / "top", tree), set()
    answers = {"completed": "too_late", "cancelled": "cancelled", "failed": "superseded"}
    with World(seed=4) as world:
        a, b = world.paired("a", "b")
        for round in range(60):
            heard = race(world, a, b, folder, random.Random(round))

            winner = transfers(b)[0].state
            winners.add(winner)
            assert heard == [answers[winner]] * 2, round
            whole = [path for path in cached(b) if path.is_dir()]
            assert [read(path) for path in whole] == [{"top": tree}] * len(entries(b)), round
            assert len(cached(b)) == 2 * len(whole), round
            assert all(each.state.ended for node in (a, b) for each in transfers(node)), round
        assert check_timelines(b) == 60
        assert check_timelines(a) >= 60
    assert winners == set(answers)


@pytest.mark.parametrize("victim", [0, 1])
def test_a_crash_at_any_commit_loses_no_send_and_leaves_no_stray_file(tmp_path, victim):
    tree = {"a": noise(MIB + 9), "b": b"tail"}
    folder = make(tmp_path / "top", tree)
    for point in range(1, 100):
        with World(seed=point) as world:
            nodes = a, b = world.paired("a", "b")
            nodes[victim].crash_at_commit(point)
            with suppress(NodeCrashedError):
                send(a, folder)
            world.advance(seconds=5)
            if nodes[victim].alive:
                break
            nodes[victim].restart()
            world.advance(seconds=60)

            if entries(a) and a.execute(op.QueryDeliveries(entries(a)[0].id)):
                assert pasted(b) == {"top": tree}, point
                assert len(sealed(a)) == len(sealed(b)) == 1, point
            assert all(each.state.ended for node in nodes for each in transfers(node)), point
            assert not [path for node in nodes for path in node.folder.rglob("*.partial")], point
    assert 10 < point < 99


@pytest.mark.parametrize("away", [False, True])
def test_no_member_passes_on_a_send_that_was_taken_back(world, tmp_path, away):
    a, b, c = world.paired("a", "b", "c")
    world.partition(a, b, c) if away else world.partition([a, b], c)
    world.advance(seconds=30)
    send(a, make(tmp_path / "mistake", b"not for c"))
    (owed,) = (each for each in transfers(a) if each.device == c.id)
    a.execute(op.CancelTransfer(owed.id))
    world.bridge(a, b)
    world.advance(seconds=120)
    assert on_clipboard(b) == {"mistake": b"not for c"}

    a.crash()
    b.restart()
    world.heal()
    world.advance(seconds=120)
    assert (cached(c), entries(c)) == ([], ())
    assert [each.state for each in transfers(c)] == ["cancelled"]
