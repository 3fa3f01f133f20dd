import pytest

from uniclip_actors.crypto import lineage, mls
from uniclip_actors.messages import events
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.errors import EngineError, ProtocolError
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.network import FromPeer
from uniclip_actors.messages.wire import membership as wire
from uniclip_actors.network.link import ContentSession


def roster(node):
    (fact,) = node.engine.bus.facts(Roster)
    return fact


def overhear(s, name):
    """A list that grows by each message that reaches a node from another device."""
    heard = []

    def watch(node, receiver, letter):
        if node.name == name and isinstance(letter.message, FromPeer):
            heard.append(letter.message.message)

    s.world.watchers.append(watch)
    return heard


def test_a_removal_applies_at_once_here_and_waits_for_the_user_elsewhere(s):
    s.star("ABCX")

    assert s.remove("A", "X").undecided == (s["B"].id, s["C"].id)
    s.restart("B")

    s.assert_snapshot(("A", "ABC", 4), ("BCX", "ABCX", 3), flows=["A", "BC", "X"])
    assert s.view("A")["B"].relation == s.view("B")["A"].relation == "PendingRemovalDecision"
    assert (s.view("A")["X"].membership, s.view("B")["X"].paused) == ("Removed", True)
    assert s["B"].execute(op.QueryStatus()).decisions_waiting == 1
    assert events.DevicesChanged(4, 1) in s["C"].events


def test_a_copy_that_waited_for_a_decision_arrives_after_it(s):
    s.star("ABX")
    s.remove("A", "X")
    s["A"].copy("after the removal")
    s.settle()
    assert s["B"].text is None

    s.decide("B", "accept")

    assert (s["B"].text, s["X"].text) == ("after the removal", None)
    assert roster(s["B"]).removals == roster(s["A"]).removals
    assert [(r.author, r.target) for r in roster(s["B"]).removals] == [(s["A"].id, s["X"].id)]
    assert roster(s["B"]).founder == s["A"].id


def test_until_it_decides_a_device_applies_no_later_event_and_makes_none(s):
    s.star("ABX")
    s.remove("A", "X")
    s.join("A", "C")
    assert s.members("B") == "ABX"

    for operation in (op.IssueInvitation(), op.RemoveDevice(s["A"].id)):
        with pytest.raises(EngineError, match="see its choices first"):
            s["B"].execute(operation)
    s.decide("B", "accept")
    s.settle()
    s.assert_snapshot(("ABC", "ABC", 4), ("X", "ABX", 2))


def test_repeating_a_choice_is_harmless_and_a_contrary_or_stale_one_is_refused(s):
    s.star("ABXY")
    s.remove("A", "X")
    s.remove("A", "Y")
    listed = s["B"].execute(op.QueryDeviceGroupChoices())
    (first,) = listed.choices

    assert s.choose("B", first, "accept", revision=listed.revision) == "done"
    assert s.choose("B", first, "accept", revision=listed.revision) == "done"
    assert s.choose("B", first, "reject") == "state_changed"
    (second,) = s.choices("B")
    assert s.choose("B", second, "accept", revision=listed.revision) == "state_changed"
    assert s.choose("B", second, "switch") == "state_changed"
    assert s.members("B") == "ABY"


@pytest.mark.parametrize("moved_on", [False, True])
def test_a_rejected_removal_stands_as_a_conflict_that_can_go_the_other_way(s, moved_on):
    s.star("ABX")
    s.remove("A", "X")
    s.stop("X")
    s.decide("B", "reject")
    (conflict,) = s.choices("B")
    assert (conflict.kind, conflict.waiting) == ("conflict", False)
    if moved_on:
        s.join("B", "C")
        s.stop("C")

    s.resolve("B", "switch")

    s.assert_snapshot(("AB", "AB", 4 if moved_on else 3))


def test_accepting_ones_own_removal_needs_a_second_confirmation(s):
    s.star("AX")
    s.remove("A", "X")
    (removal,) = s.choices("X")

    assert s.choose("X", removal, "accept") == "confirmation_needed"
    assert s.view("X")["X"].membership == "Active"
    assert s.choose("X", removal, "accept", confirmed=True) == "done"
    s.restart("X")
    assert s.view("X")["X"].membership == "Removed"
    assert op.NOT_A_MEMBER.advice in s["X"].execute(op.QueryStatus()).concerns
    with pytest.raises(EngineError, match="was removed"):
        s["X"].execute(op.IssueInvitation())


def test_a_removed_device_gets_its_removal_and_nothing_else(s):
    s.star("ABX")
    s.stop("X")
    s.join("A", "C")
    s.remove("A", "X")
    s.decide("BC", "accept")
    s.join("A", "D")
    s["A"].execute(op.RenameDevice("renamed"))
    s["A"].copy("later")
    heard = overhear(s, "X")

    s.restart("X")

    assert {type(message) for message in heard} == {wire.Dismissal}
    assert len({message.event for message in heard}) == 1
    assert (s.members("X"), s.receivers("X")) == ("ABX", "X")
    assert not roster(s["A"]).peers[s["X"].id].dial
    s.decide("X", "accept")
    assert s.view("X")["X"].membership == "Removed"


def test_an_undecided_member_shows_the_target_nothing_past_its_removal(s):
    s.star("ABX")
    s.partition("ABC", "X")
    s.remove("A", "X")
    s.join("A", "C")
    heard = overhear(s, "X")

    s.bridge("BX")

    pages = [event for page in heard if isinstance(page, wire.Page) for event in page.events]
    assert [lineage.removal(event).device for event in pages] == [s["X"].id]


@pytest.mark.parametrize("answer", ["accept", "reject", None])
def test_a_removed_device_is_admitted_anew_whatever_it_answered(s, answer):
    s.star("ABX")
    s.remove("A", "X")
    s.decide("B", "accept")
    if answer:
        s.decide("X", answer)

    s.join("B", "X")
    s.settle()

    s.assert_snapshot(("ABX", "ABX", 4))
    assert [s.choices(name) for name in "ABX"] == [[]] * 3


def test_a_member_that_slept_through_a_readmission_accepts_the_new_instance(s):
    s.star("ABX")
    s.remove("A", "X")
    s.decide("B", "accept")
    s.stop("A")
    s.join("B", "X")
    s.stop("B")
    s.restart("A")

    s.assert_snapshot(("AX", "ABX", 4))


def test_only_another_member_can_be_removed_and_repeating_it_adds_no_event(s):
    s.star("AX")
    for device, advice in ((s["A"].id, "cannot remove itself"), ("0" * 32, "No member")):
        with pytest.raises(EngineError, match=advice):
            s["A"].execute(op.RemoveDevice(device))
    s.remove("A", "X")
    s.remove("A", "X")

    assert s.state("A").epoch == 2


def test_a_removal_on_a_full_disk_fails_and_changes_nothing(s):
    s.star("AX")
    s["A"].disk.full = True
    with pytest.raises(EngineError, match="disk is full"):
        s.remove("A", "X")
    s["A"].disk.full = False

    s.assert_snapshot(("AX", "AX", 1))


def test_a_member_with_a_full_disk_still_pauses_a_removed_device(s):
    s.star("ABX")
    s["B"].disk.full = True
    s.remove("A", "X")
    s.settle()
    assert not roster(s["B"]).peers[s["X"].id].syncs

    s["B"].disk.full = False
    s.world.advance(30)
    s.decide("B", "reject")
    assert roster(s["B"]).peers[s["X"].id].syncs


def test_a_removed_device_cannot_open_later_content_with_its_old_keys(s, monkeypatch):
    """The thief has X's MLS states, its removal's commit, and the traffic without Noise."""
    groups, traffic, salts = [], [], {}
    make_group, make_session, seal = (
        mls.Group.__init__,
        ContentSession.__init__,
        ContentSession.seal,
    )

    def steal_group(group, *state):
        make_group(group, *state)
        groups.append(group)

    def note_salts(session, key, *public):
        make_session(session, key, *public)
        salts[session] = public

    def strip_link_encryption(session, channel, body):
        traffic.append((session, channel, seal(session, channel, body)))
        return traffic[-1][2]

    monkeypatch.setattr(mls.Group, "__init__", steal_group)
    monkeypatch.setattr(ContentSession, "__init__", note_salts)
    monkeypatch.setattr(ContentSession, "seal", strip_link_encryption)
    s.star("ABX")
    heard = overhear(s, "X")
    s["A"].copy("canary before")
    s.settle()
    s.remove("A", "X")
    s.decide("B", "accept")
    assert s["B"].text == "canary before"
    s["A"].copy("canary after")
    s.settle()
    assert s["B"].text == "canary after"
    monkeypatch.undo()

    stolen = [group for group in groups if group.me.identity == s["X"].id.encode()]
    commit = next(lineage.removal(m.event) for m in heard if isinstance(m, wire.Dismissal)).commit
    assert stolen[-1].process(commit)[0] is None
    opened = b""
    for key in (group.export("uniclip content", b"", 32) for group in stolen):
        for session, (binding, ours, theirs) in salts.items():
            thief = ContentSession(key, binding, theirs, ours)
            for _, channel, sealed in (each for each in traffic if each[0] is session):
                try:
                    opened += thief.open(channel, sealed)
                except ProtocolError:
                    break
    assert b"canary before" in opened
    assert b"canary after" not in opened


def stolen_and_forked(s):
    """A removes X. Before C hears of it, X lets Y in, and Y lets Z in."""
    s.star("ACX")
    s.partition("A", "CXYZ")
    s.remove("A", "X")
    s.join("X", "Y")
    s.join("Y", "Z")
    assert s.receivers("C") == "CXYZ"
    s.heal()


def test_a_stolen_device_that_admits_others_gains_nothing_once_the_evidence_arrives(s):
    stolen_and_forked(s)

    assert (s.receivers("C"), s.receivers("A")) == ("C", "A")
    assert [name for name, device in s.view("C").items() if device.paused] == ["X", "Y", "Z"]
    s.restart("C")
    assert s.receivers("C") == "C"

    s.resolve("C", "switch")
    assert (s.receivers("C"), s.members("C"), s.choices("A")) == ("AC", "AC", [])


def test_a_thief_that_ignores_the_evidence_still_gets_and_places_nothing(s):
    stolen_and_forked(s)
    s.resolve("XYZ", "keep")

    assert (s.receivers("Y"), s.receivers("C")) == ("XYZ", "C")


def test_a_removed_device_cannot_trouble_the_members_by_forking_afterwards(s):
    s.star("ABX")
    s.remove("A", "X")
    s.decide("B", "accept")
    s.decide("X", "reject")

    s.join("X", "Y")
    s.remove("Y", "A")
    s.settle()

    assert s.choices("A") == s.choices("B") == []
    assert s.receivers("A") == s.receivers("B") == "AB"
    assert "Y" not in s.view("A")


def test_when_two_devices_remove_each_other_a_third_pauses_both_and_picks_one(s):
    s.star("ABC")
    s.partition("A", "B", "C")
    s.remove("A", "B")
    s.remove("B", "A")
    s.heal()
    assert s.receivers("C") == "C"

    by_a = next(choice for choice in s.choices("C") if choice.summary.startswith("A removed B"))
    s.choose("C", by_a, "accept")

    s.assert_snapshot(("AC", "AC", 3), ("B", "BC", 3))
    assert s.choices("C") == []


def test_a_new_name_travels_through_any_member_and_never_moves_the_head(s):
    s.star("ABC")
    s.stop("C")
    for name in ("first", "Büro 🖥"):
        s["A"].execute(op.RenameDevice(name))
    s.settle()
    s.stop("A")
    s.restart("BC")
    s.join("C", "D")

    assert sorted(s.view("C")) == sorted(s.view("D")) == ["B", "Büro 🖥", "C", "D"]
    assert s.state("D").epoch == 3
