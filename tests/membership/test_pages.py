"""A member that misbehaves, played by sending made-up pages over its real link."""

import pytest
from msgspec.structs import replace

from uniclip_actors.actors.membership import rules
from uniclip_actors.crypto import lineage
from uniclip_actors.crypto.sealing import derive
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.codec import decode
from uniclip_actors.messages.lineage import Add, Naming, Remove, Signed
from uniclip_actors.messages.mail.engine import Staff
from uniclip_actors.messages.mail.network import NETWORK, FromPeer, Presence, ToPeer
from uniclip_actors.messages.wire import admission
from uniclip_actors.messages.wire import membership as wire


class Rogue:
    """R and its victim V are linked, and have both missed the three events that A then made."""

    def __init__(self, s, members="AVR"):
        self.s, self.staff, self.missed, self.wants = s, {}, [], []
        s.world.watchers.append(self._watch)
        s.star(members)
        self.first_add = self.missed[0]
        s.partition("VR")
        self.missed.clear()
        s.join("A", "BCD")
        self.before = s.state("V")
        self.tip = lineage.id_of(self.missed[-1].body)

    def _watch(self, node, receiver, letter):
        match letter.message:
            case Staff() as staff:
                self.staff[node.name] = staff
            case FromPeer(_, admission.Commit(_, event)):
                self.missed.append(event)
            case FromPeer(_, wire.Want() as want) if node.name == "R":
                self.wants.append(want)

    def sign(self, record, name="R"):
        return lineage.sign(self.staff[name].profile.signing_key, record)

    def say(self, message):
        self.s["R"].engine.bus.tell(NETWORK, ToPeer(self.s["V"].id, message))
        self.s.world.advance(0.1)

    def announce(self, tip, *others):
        (presence,) = self.s["R"].engine.bus.facts(Presence)
        binding = presence.links[self.s["V"].id].binding
        tag = derive(self.staff["R"].space.secret, "membership", binding)
        self.say(wire.Heads(tag, tip, others))

    def is_held(self, event):
        """A device asks for no event that it has."""
        self.s.restart("V")
        self.wants.clear()
        self.announce(event_id := lineage.id_of(event.body))
        return event_id not in [want.tip for want in self.wants]

    def offer(self, *pages, tip=None):
        tip = tip or lineage.id_of(pages[-1][-1].body)
        self.announce(tip)
        for page in pages:
            self.say(wire.Page(tip, tuple(page)))

    def assert_nothing_changed(self):
        assert replace(self.s.state("V"), partial_suffixes=0) == self.before
        assert (self.s.members("V"), self.s.choices("V")) == ("ARV", [])
        self.s.heal()
        assert self.s.state("V").head == self.tip


@pytest.fixture
def rogue(s):
    return Rogue(s)


def test_honest_pages_from_any_member_apply_even_when_repeated(s, rogue):
    one, two, three = rogue.missed
    rogue.offer([one], [two], [two], [three], [three])

    assert (s.state("V").head, s.state("V").partial_suffixes) == (rogue.tip, 0)


def test_pages_are_saved_and_the_suffix_resumes_after_a_restart(s, rogue):
    one, two, three = rogue.missed
    rogue.offer([one], [two], tip=rogue.tip)
    s.restart("V")
    assert (s.state("V").epoch, s.state("V").partial_suffixes) == (2, 1)

    rogue.offer([three])

    assert lineage.id_of(two.body) in rogue.wants[-1].have
    assert s.state("V").head == rogue.tip


def renamed(event):
    return replace(decode(event.body, Add), name="thief")


FORGERIES = {
    "a flipped signature": lambda r, a, b, c: [a, b, replace(c, signature=c.signature[::-1])],
    "an altered body": lambda r, a, b, c: [a, b, Signed(r.sign(renamed(c)).body, c.signature)],
    "another member's key": lambda r, a, b, c: [a, b, r.sign(renamed(c))],
    "an author who is no member yet": lambda r, a, b, c: [
        r.sign(replace(decode(a.body, Add), author=r.s["B"].id), "B")
    ],
    "a commit that is not its author's": lambda r, a, b, c: [
        r.sign(replace(decode(a.body, Add), author=r.s["R"].id))
    ],
    "a commit that adds another device": lambda r, a, b, c: [
        r.sign(replace(decode(a.body, Add), device="f" * 32), "A")
    ],
    "a removal without a real commit": lambda r, a, b, c: [
        a,
        r.sign(
            Remove(lineage.id_of(a.body), r.s["R"].id, b"junk", r.s["B"].id, lineage.id_of(a.body))
        ),
    ],
    "reordered events": lambda r, a, b, c: [b, a, c],
    "a gap": lambda r, a, b, c: [a, c],
    "an event twice": lambda r, a, b, c: [a, a, b, c],
    "a cut event": lambda r, a, b, c: [a, b, replace(c, body=c.body[:-9])],
    "a note for an event": lambda r, a, b, c: [r.sign(Naming(r.s["R"].id, 0, 0, "note"))],
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_forged_page_changes_nothing_and_marks_its_sender_invalid(s, rogue, forgery):
    rogue.offer(FORGERIES[forgery](rogue, *rogue.missed))

    assert (s.view("V")["R"].relation, s.view("V")["R"].online) == ("Invalid", True)
    assert s.receivers("V") == "V"
    rogue.assert_nothing_changed()
    assert s.view("V")["R"].relation == "Consistent"


def test_good_pages_before_a_forged_one_change_nothing(rogue):
    one, two, three = rogue.missed
    rogue.offer([one], [two], [rogue.sign(renamed(three))])
    rogue.assert_nothing_changed()


def test_reordered_pages_change_nothing(rogue):
    one, two, three = rogue.missed
    rogue.offer([two], [one], [three])
    rogue.assert_nothing_changed()


def test_a_truncated_suffix_changes_nothing_and_its_sender_starves_nobody(s, rogue):
    rogue.offer(rogue.missed[:2], [], tip=rogue.tip)
    s.world.advance(60)

    assert 2 < len(rogue.wants) < 8
    rogue.assert_nothing_changed()
    assert s.state("V").partial_suffixes == 0


def test_a_page_that_nobody_announced_is_ignored(rogue):
    rogue.say(wire.Page(rogue.tip, tuple(rogue.missed)))
    rogue.assert_nothing_changed()


def test_a_replay_of_old_pages_rolls_nothing_back(s, rogue):
    s.heal()
    rogue.offer(rogue.missed[:1])
    rogue.offer(rogue.missed)

    assert s.state("V").head == rogue.tip


@pytest.mark.parametrize("page", ["records", "bytes"])
def test_an_oversized_page_changes_nothing(rogue, page):
    one = rogue.missed[0]
    padding = (
        [replace(one, body=b"")] * 256
        if page == "records"
        else [replace(one, body=bytes(200 << 10))]
    )
    rogue.offer([*rogue.missed, *padding], tip=rogue.tip)
    rogue.assert_nothing_changed()


def test_a_thief_cannot_bury_its_removal_by_admitting_the_author_elsewhere(s):
    rogue = Rogue(s, "RVA")
    s.heal()
    s.partition("VRA")
    s.remove("A", "R")
    elsewhere = replace(decode(rogue.first_add.body, Add), device=s["A"].id, tenure=60_000)
    assert s.view("V")["R"].paused

    rogue.offer([rogue.sign(elsewhere)])

    assert s.view("V")["R"].paused
    assert s.state("V").pending_removals == 1


def test_a_flood_of_forks_is_cut_off_and_hides_no_removal(s, monkeypatch):
    monkeypatch.setattr(rules, "EVIDENCE_BYTES_MAX", 3 * lineage.size_of(Signed(b"", b"")))
    rogue = Rogue(s, "RVA")
    s.heal()
    s.partition("VRA")
    add = decode(rogue.first_add.body, Add)
    forks = [rogue.sign(replace(add, name=f"fork {number}")) for number in range(8)]
    for fork in forks[:4]:
        rogue.announce(rogue.tip, lineage.id_of(fork.body))
        rogue.say(wire.Page(lineage.id_of(fork.body), (fork,)))
    assert s.view("V")["R"].relation != "Invalid"
    for fork in forks[4:]:
        rogue.offer([fork])

    assert s.view("V")["R"].relation == "Invalid"
    assert [rogue.is_held(fork) for fork in forks] == [True, True, True, False] * 2
    s.remove("A", "R")
    assert (s.view("V")["R"].paused, s.state("V").pending_removals) == (True, 1)


def test_a_full_history_takes_removals_alone(s, monkeypatch):
    rogue = Rogue(s)
    monkeypatch.setattr(lineage, "HISTORY_BYTES_MAX", 3 * lineage.size_of(Signed(b"", b"")))
    rogue.offer(rogue.missed)
    assert s.state("V") == rogue.before

    s.nodes["E"] = s.world.start("E")
    s.partition("VRE")
    assert s.try_join("V", "E").reason is op.Refusal.SPACE_FULL
    s.remove("V", "R")
    assert s.members("V") == "AV"


def test_nobody_can_rename_another_device_or_decide_for_it(s, rogue):
    rogue.say(wire.Notes((rogue.sign(Naming(s["A"].id, 0, 9, "thief")),)))
    assert "thief" not in s.view("V")


def test_a_history_longer_than_a_page_reaches_a_joiner_and_a_laggard(s, monkeypatch):
    monkeypatch.setattr(lineage, "PAGE_RECORDS_MAX", 2)
    s.star("AB")
    s.stop("B")
    s.join("A", "CDEFG")
    s.stop("ACDEF")
    s.restart("B")

    s.assert_snapshot(("BG", "ABCDEFG", 6))


@pytest.mark.parametrize("damage", ["deleted", "garbled"])
def test_a_damaged_ledger_fails_closed(s, damage):
    s.star("AB")
    s.stop("A")
    for path in s["A"].folder.rglob("membership.db*"):
        path.unlink() if damage == "deleted" else path.write_bytes(b"\xa5" * 8192)
    s.restart("A")

    assert s.receivers("B") == "B"
    assert any("damaged" in each for each in s["A"].execute(op.QueryStatus()).concerns)
    s["A"].execute(op.ResetSpace())
    s.join("B", "A")
    assert s.receivers("B") == "AB"
