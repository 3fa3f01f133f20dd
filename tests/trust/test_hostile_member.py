"""What a member that runs other code can say, and how little it gains."""

import pytest
from msgspec.structs import replace

from tests.membership.script import Script
from uniclip_actors import EngineError, Representation, Snapshot
from uniclip_actors.actors.clipboard.bulk import STREAMS_MAX
from uniclip_actors.actors.clipboard.receiving import Receiving
from uniclip_actors.actors.membership.ledger import Ledger
from uniclip_actors.crypto.identity import content_digest
from uniclip_actors.hosts.clipboards import targets
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.lineage import Naming
from uniclip_actors.messages.mail.membership import MEMBERSHIP, Admit
from uniclip_actors.messages.mail.network import NETWORK, FromPeer, OpenStream, ToPeer
from uniclip_actors.messages.values import CLIP_BYTES_MAX, TEXT, URI_LIST, Capture
from uniclip_actors.messages.wire import admission, clipboard, membership
from uniclip_actors.messages.wire.network import ServerNote, ServerNotes
from uniclip_actors.testing.world import PASSPHRASE


def snapshot(*formats):
    return Snapshot(tuple(Representation(*each) for each in formats))


FORGED = snapshot((TEXT, b"forged"))


def say(world, sender, receiver, message):
    sender.engine.bus.tell(NETWORK, ToPeer(receiver.id, message))
    world.advance(1)


def heard_by(world, node, kind):
    heard = []

    def watch(at, _, letter):
        said = letter.message
        if at is node and isinstance(said, FromPeer) and isinstance(said.message, kind):
            heard.append(said.message)

    world.watchers.append(watch)
    return heard


def offer(sender, receiver, content=FORGED, *, id="c1", by=None, origin=None, also=(), **fields):
    space, now_ms, by = sender.execute(op.QueryStatus()).space_id, sender.now_ms(), by or sender.id
    capture = Capture(id, origin or by, now_ms, content_digest(content))
    audience = (receiver.id, *also)
    activation = clipboard.Activation(space, now_ms, by, audience, capture, content.kind)
    return replace(clipboard.Offer(activation, content, now_ms), **fields)


def outline(size):
    return clipboard.Outline((clipboard.Format(TEXT, size),))


def history(node):
    return node.execute(op.ListHistory()).entries


def test_a_clip_cannot_pass_for_the_receivers_own_or_a_strangers(world):
    a, b, c = world.paired("a", "b", "c")
    for claim in (
        {"origin": b.id},
        {"origin": c.id},
        {"by": b.id},
        {"by": "\x1b]0;nobody"},
        {"by": c.id, "live": True},
        {"by": c.id, "store_only": True},
    ):
        say(world, a, b, offer(a, b, **claim))
        assert (b.text, history(b)) == (None, ()), claim
    say(world, a, b, offer(a, b))
    assert [entry.device for entry in history(b)] == [a.id]


@pytest.mark.parametrize(
    "formats",
    [
        [(URI_LIST, b"https://example.org/\r\n"), (URI_LIST, b"file:///home/me/.ssh\r\n")],
        [(URI_LIST, b" \tfile:///home/me/.ssh\r\n")],
        [(TEXT, b"what history shows"), (TEXT, b"what a paste gives")],
    ],
)
def test_a_clip_cannot_hide_one_format_behind_another(world, formats):
    a, b = world.paired("a", "b")
    receipts = heard_by(world, a, clipboard.Receipt)
    say(world, a, b, offer(a, b, snapshot(*formats)))
    assert ([each.state for each in receipts], b.clipboard.writes) == (["failed"], 0)


def test_a_clip_cannot_name_the_receivers_files_in_a_file_managers_own_format():
    cut = b"cut\nfile:///home/me/.ssh"
    names = ["x-special/gnome-copied-files", "x-special/mate-copied-files"]
    names += ["application/x-kde4-urilist", "application/x-kde-cutselection"]
    offered = targets.offer(snapshot(("x-app/cells", cut), *((name, cut) for name in names)))
    assert list(offered) == ["x-app/cells"]


@pytest.mark.parametrize("size", [4, 3 << 20])
def test_a_digest_alone_does_not_tell_whether_a_guess_is_in_history(world, size):
    a, b = world.paired("a", "b")
    b.execute(op.SendText("4711", targets=()))
    receipts = heard_by(world, a, clipboard.Receipt)
    for guess in ("4710", "4711"):
        guessed = offer(a, b, snapshot((TEXT, guess.encode())), id=guess, store_only=True)
        say(world, a, b, replace(guessed, content=outline(size)))
    world.advance(60)
    assert [each.state for each in receipts] == ["failed", "failed"]


def test_large_clips_that_never_come_do_not_keep_text_out(world):
    a, b, c = world.paired("a", "b", "c")
    for number in range(4):
        say(world, a, b, replace(offer(a, b, id=f"c{number}"), content=outline(CLIP_BYTES_MAX)))
    c.execute(op.SendText("gate 12"))
    assert b.text == "gate 12"


@pytest.mark.parametrize("count", [254, 1000])
def test_an_audience_too_long_to_pass_on_fails_no_actor(world, count):
    a, b, c = world.paired("a", "b", "c")
    say(world, a, b, offer(a, b, also=(c.id, *["🚀" * 64] * count)))
    b.restart()
    world.advance(30)
    b.execute(op.SendText("gate 12"))
    assert c.text == "gate 12"


def test_a_padded_name_is_not_kept_to_be_passed_on(world, monkeypatch):
    class Padded(Naming, frozen=True, tag="Naming"):
        padding: bytes = b""

    def sign(ledger, record, honest=Ledger.sign):
        if isinstance(record, Naming):
            record = Padded(record.author, record.tenure, 0, record.name, bytes(180 << 10))
        return honest(ledger, record)

    a, b, c, d = world.paired("a", "b", "c", "d")
    monkeypatch.setattr(Ledger, "sign", sign)
    a.execute(op.RenameDevice("x"))
    world.advance(1)
    a.crash()
    b.execute(op.RenameDevice("y"))
    world.advance(1)
    b.crash()
    notes = heard_by(world, d, membership.Notes)
    d.restart()
    world.advance(30)
    c.execute(op.SendText("gate 12"))
    assert (d.text, notes) == ("gate 12", [])


@pytest.mark.parametrize(
    "note",
    [ServerNote("rendezvous", "https://a.test", 1 << 62), ServerNote("rendezvous", "\x1b[2J", 5)],
    ids=["for ever", "no URL"],
)
def test_a_members_choice_of_rendezvous_is_checked_and_can_be_undone(world, note):
    a, b = world.paired("a", "b")
    say(world, a, b, ServerNotes((note,)))
    assert b.execute(op.QueryServers()).rendezvous is None
    b.execute(op.UpdateSettings({"network.rendezvous": "https://b.test"}))
    world.advance(1)
    b.restart()
    assert {it.execute(op.QueryServers()).rendezvous for it in (a, b)} == {"https://b.test"}


def test_a_removed_device_cannot_return_on_the_join_that_admitted_it(world):
    a, b = world.founded("a"), world.start("b")
    prepared = heard_by(world, a, admission.Prepared)
    world.join(b, a)
    a.execute(op.RemoveDevice(b.id))
    head = a.execute(op.QueryMembership()).head
    again = replace(prepared[-1], head=head)
    say(world, b, a, again)
    world.advance(2)
    assert a.execute(op.QueryMembership()).head == head

    # The same, if it gets past admission before that has heard of the removal.
    a.engine.bus.tell(MEMBERSHIP, Admit(b.id, again.join_id, "b", again))
    world.advance(2)
    assert a.execute(op.QueryMembership()).head == head
    world.join(b, a)


def test_an_invitation_that_a_removed_device_may_have_seen_is_void(world):
    a, b = world.paired("a", "b")
    issued = a.execute(op.IssueInvitation())
    a.execute(op.SendText(issued.invitation))
    a.execute(op.RemoveDevice(b.id))
    a.restart()
    thief = world.start("thief")
    assert thief.execute(op.JoinSpace(issued.code, "x", PASSPHRASE)).reason == "code_unknown"
    assert thief.execute(op.JoinSpace(b.text, "x", PASSPHRASE)).reason == "revoked"


def test_a_stream_of_removals_cannot_keep_the_user_from_removing_their_author(world):
    s = Script(world)
    s.star("abcd")
    s.partition("ad", "b", "c")
    s.remove("b", "d")
    s.remove("c", "d")
    s.bridge("ab")
    with pytest.raises(EngineError, match="choices first"):
        s.remove("a", "b")
    s.decide("a", "reject")
    s.bridge("ac")
    assert len(s.choices("a", "removal")) == 1

    s.remove("a", "b")
    assert s.members("a") == "acd"
    assert s.view("a")["d"].paused


def test_a_known_capture_id_cannot_stand_for_other_content(world):
    a, b = world.paired("a", "b")
    offers = heard_by(world, a, clipboard.Offer)
    b.execute(op.SendText("honest"))
    world.advance(1)
    receipts = heard_by(world, a, clipboard.Receipt)
    say(world, a, b, offer(a, b, id=offers[0].activation.capture.id))
    assert [each.state for each in receipts] == ["declined"]
    assert b.execute(op.QueryActiveClipboard()) is None


def test_fetches_of_one_clip_cannot_take_a_thread_each_without_end(world, monkeypatch):
    a, b = world.paired("a", "b")
    offers, opened = heard_by(world, a, clipboard.Offer), []
    monkeypatch.setattr(Receiving, "offered", lambda *_: None)
    b.copy(snapshot((TEXT, bytes(3 << 20))))
    world.advance(1)
    world.watchers.append(lambda _, __, it: opened.append(isinstance(it.message, OpenStream)))
    for number in range(200):
        fetch = clipboard.Fetch(offers[0].activation.capture.id, str(number))
        a.engine.bus.tell(NETWORK, ToPeer(b.id, fetch))
    world.advance(1)
    assert sum(opened) == STREAMS_MAX
