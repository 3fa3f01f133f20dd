"""Faults that random runs found, each as the shortest script that shows it."""

from contextlib import closing

import pytest

from tests.files.support import make, noise, sending, states, transfers
from tests.membership.script import Script
from uniclip_actors.actors.membership.actor import CaughtUp
from uniclip_actors.messages import events
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.mail.membership import MEMBERSHIP
from uniclip_actors.storage.database import Database
from uniclip_actors.testing.host import SimulatedDisk


def test_membership_goes_quiet_when_a_retry_meets_other_mail(world):
    a = world.founded("a")
    world.advance(10)
    before = world.messages
    world.watchers.append(lambda *_: world.messages > before + 100 and world.violate("a storm"))

    a.engine.bus.tell(MEMBERSHIP, CaughtUp())  # As the timer does after a full disk.
    a.engine.bus.tell(MEMBERSHIP, CaughtUp())
    world.advance(10)

    assert world.messages < before + 10


def test_a_send_ends_when_its_entry_is_deleted(world, tmp_path):
    a, b = world.paired("a", "b")
    b.crash_at_commit(1)
    pending = a.submit(sending(make(tmp_path / "report", b"text")))
    world.advance(2)
    assert not pending.future.done()

    (entry,) = a.execute(op.ListHistory()).entries
    assert a.execute(op.DeleteEntries((entry.id,))).outcome == "success"
    world.run_until(pending.future.done)

    assert states(pending.wait()) == ["cancelled"]


def test_a_member_without_the_files_shows_no_transfer_of_them(world, tmp_path):
    a, b, c = world.paired("a", "b", "c")
    a.submit(sending(make(tmp_path / "film", noise(8 << 20))))
    world.run_until(lambda: all(started(node) for node in (b, c)))
    a.crash()
    world.advance(100)

    for node in (b, c):
        assert [(each.incoming, each.state) for each in transfers(node)] == [(True, "waiting")]


def test_a_device_admitted_anew_shows_as_diverged_when_it_leaves_for_its_old_branch(world):
    s = Script(world)
    s.star("ABX")
    s.remove("A", "X")
    s.decide("X", "accept")
    s.decide("B", "reject")
    s.join("B", "C")
    s.join("A", "X")
    s.settle()
    s.resolve("X", "switch")
    s.settle()

    assert s.state("X").head == s.state("B").head
    assert s.view("A")["X"].relation == "Diverged"


def test_opening_a_store_writes_nothing_and_it_can_still_shrink(tmp_path):
    def opened():
        disk = SimulatedDisk(crash=lambda: None)
        return closing(Database(disk, tmp_path / "x.db", bytes(32), "CREATE TABLE x (y);"))

    def logged_bytes():
        return sum(path.stat().st_size for path in tmp_path.glob("*-wal"))

    with opened():
        assert logged_bytes()
    with opened() as database:
        assert not logged_bytes()
        assert database.value("PRAGMA auto_vacuum") == 2


def started(node):
    return any(isinstance(event, events.TransferStarted) for event in node.events)


def test_a_removal_that_a_full_disk_lost_pauses_its_target_but_not_for_ever(world):
    a, b, c = world.paired("a", "b", "c")
    world.partition(c)
    world.bridge(b, c)
    b.disk.full = True
    a.execute(op.RemoveDevice(c.id))
    world.advance(1)
    a.crash()
    b.disk.full = False
    b.execute(op.RenameDevice("desk"))
    b.execute(op.SendText("paused"))
    assert c.text is None

    world.advance(310)
    b.execute(op.SendText("as if it had never heard"))
    assert c.text == "as if it had never heard"


def waiting_to_switch(world):
    """C has chosen the branch of A and X, which are out of reach."""
    s = Script(world)
    s.star("ABC")
    s.partition("AX", "BCY")
    s.join("A", "X")
    s.join("B", "Y")
    s.heal()
    s.partition("AX", "BCY")
    (conflict,) = s.choices("C", "conflict")
    assert s.choose("C", conflict, "switch") == "waiting"
    return s


@pytest.mark.parametrize("option", ["accept", "reject"])
def test_a_removal_can_be_decided_while_a_change_of_branch_waits(world, option):
    s = waiting_to_switch(world)
    s.remove("B", "C")

    s.decide("C", option)

    assert s.choices("C", "removal") == []


def test_a_change_of_branch_goes_on_after_a_removal_was_accepted_meanwhile(world):
    s = waiting_to_switch(world)
    s.remove("B", "Y")
    s.decide("C", "accept")

    s.heal()
    world.advance(90)

    assert s.receivers("C") == "ACX"
