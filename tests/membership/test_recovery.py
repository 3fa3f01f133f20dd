from itertools import count

import pytest

from tests.membership.script import Script
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.mail.network import NETWORK, FromPeer, ToPeer
from uniclip_actors.messages.wire import membership as wire
from uniclip_actors.testing import World


def forked(s, members="AB"):
    """X is lost, and is removed both on A and on B. The others side with A."""
    s.star(members + "X")
    s.stop("X")
    s.partition("B")
    s.remove("A", "X")
    s.remove("B", "X")
    s.decide(members[2:], "accept")
    s.heal()
    (conflict,) = s.choices("B")
    return conflict


def switch(s, name, conflict):
    return s[name].submit(op.ChooseDeviceGroup(conflict.id, op.ChoiceOption.SWITCH))


def until_heard(s, kind):
    heard = []

    def watch(node, receiver, letter):
        if isinstance(letter.message, FromPeer) and isinstance(letter.message.message, kind):
            heard.append(letter.message.message)

    s.world.watchers.append(watch)
    s.world.run_until(lambda: heard)
    return heard


def test_one_laptop_removed_in_two_places_gets_one_recommendation(s):
    forked(s)
    (at_a,), (at_b,) = s.choices("A"), s.choices("B")

    assert at_a.id == at_b.id
    assert at_a.same_devices
    assert "same devices" in at_b.summary
    assert {at_a.recommended, at_b.recommended} == {"keep", "switch"}
    s.resolve("A" if at_a.recommended == "keep" else "B", "keep")
    s.resolve("A" if at_a.recommended == "switch" else "B", "switch")
    s.assert_snapshot(("AB", "AB", 4))


def test_a_choice_says_who_is_left_out_who_returns_and_what_cannot_be_proved(s):
    s.star("ABCD")
    s.stop("CD")
    s.partition("A", "B")
    s.remove("A", "C")
    s.remove("B", "D")
    s.heal()

    move = s.choices("B")[0].consequences["switch"]
    assert move.complete
    assert move.explanation == (
        "This device moves to the group of A, B and D. That leaves out C. "
        "It lets D, removed here, back in."
    )
    s.stop("A")
    s.settle()
    assert not s.choices("B")[0].consequences["switch"].complete


@pytest.mark.parametrize("victim", "AB")
def test_a_crash_at_every_commit_of_a_recovery_leaves_the_old_branch_or_the_new(victim):
    for point in count(1):
        with World(seed=point) as world:
            s = Script(world)
            conflict = forked(s)
            kept = s["B"].execute(op.SendText("from before")).entry_id
            s.settle()
            switch(s, "B", conflict)
            s[victim].crash_at_commit(point)
            world.advance(1)
            if s[victim].alive:
                break
            s.restart(victim)

            if s.choices("B"):  # The crash came before the choice was saved.
                assert (victim, point) == ("B", 1)
                s.resolve("B", "switch")
            s.assert_snapshot(("AB", "AB", 4))
            assert s["B"].execute(op.Paste(kept)).get("text/plain") == b"from before"
    assert point > 4


def test_a_choice_made_while_the_other_branch_is_away_takes_effect_when_it_is_back(s):
    conflict = forked(s)
    s.stop("A")
    s.settle()

    assert s.choose("B", conflict, "switch") == "waiting"
    assert s.choose("B", conflict, "keep") == "state_changed"
    s.restart("B")
    assert s.state("B").recovering
    s.restart("A")

    s.assert_snapshot(("AB", "AB", 4))


@pytest.mark.parametrize("step", [wire.RecoveryWanted, wire.RecoveryOffer, wire.RecoveryCommit])
@pytest.mark.parametrize("commits", [0, 1])
def test_another_member_takes_over_from_a_server_that_dies_and_no_fork_follows(s, step, commits):
    conflict = forked(s, "ABC")
    server, other = sorted("AC", key=lambda name: s[name].id)
    switch(s, "B", conflict)
    until_heard(s, step)
    s[server].crash_at_commit(1 + commits)
    s.world.advance(30)
    s.restart(server)

    s.assert_snapshot(("ABC", "ABC", 5))
    assert s.choices(other) == []


def test_devices_that_switch_at_the_same_moment_line_up(s):
    s.star("ABCD")
    s.partition("ABE", "CDF")
    s.join("A", "E")
    s.join("C", "F")
    s.stop("F")
    s.heal()
    (conflict,) = s.choices("C")
    pending = [switch(s, name, conflict) for name in "CD"]
    s.settle()

    assert [each.wait() for each in pending] == ["done", "done"]
    s.assert_snapshot(("ABCDE", "ABCDE", 6))


def test_a_ticket_works_once_and_for_its_recipient_only(s):
    conflict = forked(s, "ABC")
    switch(s, "B", conflict)
    (commit,) = until_heard(s, wire.RecoveryCommit)
    s.settle()

    for sender in "BC":
        for server in "AC".replace(sender, ""):
            s[sender].engine.bus.tell(NETWORK, ToPeer(s[server].id, commit))
    s.settle()

    s.assert_snapshot(("ABC", "ABC", 5))


def test_an_expired_ticket_is_replaced(s):
    conflict = forked(s)
    pending = switch(s, "B", conflict)
    offers = until_heard(s, wire.RecoveryOffer)
    s["A"].skew_clock(3600)
    s.settle()

    assert pending.wait() == "done"
    assert len({offer.ticket.nonce for offer in offers}) == 2


def test_a_device_that_the_other_branch_lacks_is_told_to_pair_again_and_can(s):
    s.chain("AB")
    s.partition("AC", "BD")
    s.join("A", "C")
    s.join("B", "D")
    s.heal()
    s.resolve("B", "switch")

    assert s.choose("D", s.choices("D")[0], "switch") == "pair_again"
    s.join("A", "D")
    s.settle()
    s.assert_snapshot(("ABCD", "ABCD", 4))
    assert [s.choices(name) for name in "ABCD"] == [[]] * 4


def test_a_switch_does_not_adopt_a_removal_that_the_user_has_not_seen(s):
    conflict = forked(s, "ABC")
    s.partition("B")
    assert s.choose("B", conflict, "switch") == "waiting"
    s.remove("A", "C")
    s.stop("C")
    s.heal()

    assert (s.members("B"), s.state("B").recovering) == ("ABC", False)
    s.resolve("B", "switch")
    s.assert_snapshot(("AB", "AB", 6))


def test_two_sides_that_both_kept_their_branch_can_still_reunite(s):
    conflict = forked(s)
    s.resolve("AB", "keep")
    assert s.choices("B") == []
    assert s.choose("B", conflict, "switch") == "state_changed"
    assert s.try_join("A", "B").reason == "decision_waiting"

    listed = s["B"].execute(op.QueryDeviceGroupChoices(kept=True))
    assert s.choose("B", listed.choices[0], "switch", revision=listed.revision) == "done"

    s.assert_snapshot(("AB", "AB", 4))


def test_a_device_that_joins_later_inherits_no_conflict_that_is_over(s):
    forked(s)
    s.resolve("B", "switch")
    s.join("B", "C")
    s.settle()

    assert [s.choices(name, kept=True) for name in "ABC"] == [[]] * 3
