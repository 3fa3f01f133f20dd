"""Manifests and requests that an honest device would never make."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.files.support import cached, make, on_clipboard, read, send, states, transfers
from uniclip_actors import Representation, Snapshot
from uniclip_actors.actors.clipboard import sending as clipboard_sending
from uniclip_actors.actors.files import copying
from uniclip_actors.actors.files.names import NameRules, local_names, stays_inside
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.codec import encode
from uniclip_actors.messages.mail.network import NETWORK, FromPeer, ToPeer
from uniclip_actors.messages.manifest import TOP, Item, ItemKind
from uniclip_actors.messages.values import URI_LIST
from uniclip_actors.messages.wire.files import ChunksRefused, WantChunks

FILE, _, FOLDER, LINK = ItemKind


def item(name, kind=FILE, size=0, parent=TOP, target=""):
    return Item(parent, name, kind, size, 0, target)


@pytest.fixture
def forge(world, tmp_path, monkeypatch):
    """Sends the ten bytes of a real file under a made-up manifest."""
    a, b = world.paired("a", "b")

    def send_as(*items, pages=None):
        pages = pages or (encode(items),)
        monkeypatch.setattr(copying, "encode", lambda real: encode(replace(real, pages=pages)))
        before = set(b.folder.parent.rglob("*"))
        sent = send(a, make(tmp_path / "real", b"0123456789"))
        world.advance(seconds=0.1)
        for path in set(b.folder.parent.rglob("*")) - before:
            assert path.resolve().is_relative_to(b.folder / "cache") or "file-blobs" in path.parts
        assert read(tmp_path) == {"real": b"0123456789"}
        return b, states(sent)

    return send_as


def test_names_that_climb_or_repeat_become_harmless_ones(forge, tmp_path):
    names = ["..", ".", "", "../../x", str(tmp_path / "planted"), "nul\0", "twin", "twin"]
    b, outcome = forge(
        item("..", FOLDER),
        item("..", size=2, parent=0),
        *(item(name, size=1) for name in names),
    )
    assert outcome == ["accepted"]
    arrived = on_clipboard(b)
    assert arrived.pop("_") == {"_": b"01"}
    assert list(arrived.values()) == [bytes([digit]) for digit in b"23456789"]


def test_a_link_never_leads_out_and_nothing_is_written_through_one(forge, tmp_path):
    b, outcome = forge(
        item("top", FOLDER),
        item("door", LINK, parent=0, target=str(tmp_path)),
        item("door", FOLDER, parent=0),
        item("planted", size=10, parent=2),
        item("up", LINK, parent=0, target=".."),
        item("here", LINK, parent=0, target="."),
        item("sly", LINK, parent=0, target="here/.."),
        item("bare", LINK, target="top"),
    )
    assert outcome == ["accepted"]
    assert on_clipboard(b) == {"top": {"door (2)": {"planted": b"0123456789"}, "here": "."}}


@pytest.mark.parametrize(
    "items",
    [
        [item("link", LINK, target="/tmp"), item("through", size=10, parent=0)],
        [item("own parent", FOLDER, parent=0)],
        [item("folder with bytes", FOLDER, size=10)],
        [item("negative", size=-1)],
        [item("longer than its bytes", size=11)],
        [item("longer than the disk", size=1 << 40)],
        [item("x", FOLDER, parent=index - 1) for index in range(300)],
        [item("x" * 200, FOLDER, parent=index - 1) for index in range(200)],
        [],
    ],
)
def test_a_false_manifest_fails_and_leaves_nothing(forge, items):
    b, outcome = forge(*items)
    assert (outcome, cached(b), on_clipboard(b)) == (["failed"], [], {})


def test_a_manifest_with_a_short_page_fails(forge):
    b, outcome = forge(pages=[encode([item("one", size=5)]), encode([item("two", size=5)])])
    assert (outcome, cached(b)) == (["failed"], [])


def test_more_bytes_than_a_manifest_states_are_not_written(forge):
    b, _ = forge(item("short", size=4))
    assert on_clipboard(b) == {"short": b"0123"}


def test_a_peer_cannot_put_this_devices_own_files_on_its_clipboard(world, monkeypatch):
    a, b = world.paired("a", "b")
    monkeypatch.setattr(clipboard_sending, "names_files", lambda _: False)
    sent = a.execute(op.Send(Snapshot((Representation(URI_LIST, b"file:///home/b/.ssh/key"),))))
    assert (states(sent), b.clipboard.read()) == (["failed"], Snapshot())


def test_a_member_outside_the_audience_cannot_fetch_by_repeating_a_request(world, tmp_path):
    a, b, c = world.paired("a", "b", "c")
    heard = []
    world.watchers.append(
        lambda _, __, letter: isinstance(letter.message, FromPeer) and heard.append(letter.message)
    )
    send(a, make(tmp_path / "private", b"for b alone"), to=[b])
    (want,) = (each.message for each in heard if isinstance(each.message, WantChunks))

    c.engine.bus.tell(NETWORK, ToPeer(a.id, want))
    world.advance(seconds=1)

    assert FromPeer(a.id, ChunksRefused(want.stream_id, "files_lost")) in heard
    assert [each.device for each in transfers(a)] == [b.id]


NAMES = st.text(alphabet="aA.? /\\\0é\u0301~(2)", max_size=6) | st.sampled_from(
    ["CON", "con.txt", "nul .x", "x" * 300 + ".pdf", "é" * 200, "x" * 300 + "y.pdf", "." * 300]
)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(NAMES, max_size=12), st.builds(NameRules, st.booleans(), st.booleans()))
def test_local_names_are_legal_distinct_and_keep_what_needs_no_change(names, rules):
    local = local_names(names, rules)

    assert len(set(map(rules.identity, local))) == len(names)
    for name in local:
        assert name not in ("", ".", "..") and "/" not in name and "\0" not in name
        assert len(name.encode()) <= 255
        if rules.windows:
            assert not set(name) & set("?\\") and name[-1] not in ". "
            assert name.partition(".")[0].strip().lower() not in ("con", "nul")
    assert local_names(local, rules) == local


def test_many_names_that_collide_are_numbered_in_linear_time():
    names = ["x" * 300 + str(number) for number in range(20_000)]
    assert len(set(local_names(names, NameRules()))) == len(names)


TARGETS = st.lists(st.sampled_from(["..", ".", "sub", "one", "two"]), min_size=1, max_size=4)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.lists(TARGETS.map("/".join), min_size=4, max_size=4))
def test_links_that_pass_cannot_be_combined_to_leave_the_folder(tmp_path_factory, targets):
    top = tmp_path_factory.mktemp("links") / "top"
    (top / "sub").mkdir(parents=True)
    links = [top / name for name in ("one", "two", "sub/one", "sub/two")]
    for link, target in zip(links, targets, strict=True):
        if stays_inside(target, depth=int(link.parent != top)):
            link.symlink_to(target)
    assert all(os.path.realpath(link).startswith(str(top)) for link in links)
