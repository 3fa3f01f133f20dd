"""Copies between simulated devices. Names that start with an id restate that field case."""

import random

import pytest

from uniclip_actors import EngineError, Representation, Snapshot
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.mail.network import ToPeer
from uniclip_actors.messages.values import Kind
from uniclip_actors.messages.wire.clipboard import ClipboardWire
from uniclip_actors.testing import World

MINUTE, DAY = 60, 86_400


def clip(**formats):
    return Snapshot(tuple(Representation(it.replace("_", "/"), formats[it]) for it in formats))


def previews(node):
    return [entry.preview for entry in node.execute(op.ListHistory()).entries]


def states(node, sent):
    return [delivery.state for delivery in node.execute(op.QueryDeliveries(sent.entry_id))]


def clip_traffic(world):
    sent = []

    def watch(_, __, letter):
        if isinstance(letter.message, ToPeer) and isinstance(letter.message.message, ClipboardWire):
            sent.append(letter.message.message)

    world.watchers.append(watch)
    return sent


def cut_off(world, *groups):
    world.partition(*groups)
    world.advance(15)


@pytest.fixture
def pair(world):
    return world.paired("a", "b")


def test_t1_bytes_are_kept_exactly(pair):
    a, b = pair
    texts = ["gate", "gate\n", "  gate\n\n", "one\r\ntwo\nthree\r\n", "left\0right", "東京 👩‍🚀"]
    for text in texts:
        assert [delivery.state for delivery in a.execute(op.SendText(text)).deliveries] == [
            "accepted"
        ]
        assert b.text == a.text == text
    assert len(previews(b)) == len(texts)


def test_d2_d3_all_formats_travel_as_one_entry_and_return_on_restore(world, pair):
    a, b = pair
    cells = clip(text_plain=b"4\t7\n", text_html=b"<table></table>", image_png=b"\x89PNG")
    a.copy(cells)
    world.advance(1)
    (entry,) = b.execute(op.ListHistory()).entries
    a.execute(op.SendText("something else"))

    assert b.execute(op.Restore(entry.id)).entry_id == entry.id
    world.advance(1)
    assert a.clipboard.read() == b.clipboard.read() == cells
    assert previews(b) == ["4\t7\n", "something else"]
    b.execute(op.Restore(entry.id, op.RestoreMode.PLAIN_TEXT))
    assert b.clipboard.read() == clip(text_plain=b"4\t7\n")


def test_not_found_not_applicable_lost_and_failed_are_different_answers(pair):
    a, b = pair
    image = a.execute(op.Send(clip(image_png=random.Random(1).randbytes(500_000)))).entry_id
    text = a.execute(op.SendText("text")).entry_id
    assert a.execute(op.Restore("0" * 32)) == "not_found"
    assert a.execute(op.Restore(image, op.RestoreMode.PLAIN_TEXT)) == "not_applicable"
    assert b.execute(op.Resend(b.execute(op.QueryActiveClipboard()).entry_id)) == "not_applicable"
    for blob in a.folder.glob("data/default/data-*/*blobs/*"):
        blob.unlink()
    assert a.execute(op.Restore(image)) == "lost"
    a.execute(op.SendText("newest"))
    a.clipboard.failing = True
    with pytest.raises(EngineError, match="system clipboard"):
        a.execute(op.Restore(text))
    assert (previews(a)[0], b.text) == ("newest", "newest")


@pytest.mark.parametrize("cut", [False, True])
def test_a_large_clip_arrives_whole_even_if_its_link_is_cut(world, pair, cut):
    a, b = pair
    image = clip(image_png=random.Random(1).randbytes(5 << 20), text_html=b"<img>")
    world.network.delay_s = 0.05
    a.copy(image)
    if cut:
        world.advance(0.22)
        assert b.clipboard.read() != image
        world.network.cut("a", "b")
    world.run_until(lambda: b.clipboard.read() == image)
    world.advance(1)
    assert b.execute(op.Paste()) == image


def test_a_slow_download_never_overwrites_something_newer(world, pair):
    a, b = pair
    world.network.delay_s = 0.1
    a.copy(clip(image_png=bytes(5 << 20)))
    world.advance(0.15)
    b.copy("newer")
    world.advance(10)
    assert a.text == b.text == "newer"
    assert len(previews(b)) == 2


def test_p1_a_secret_is_neither_stored_nor_sent(world, pair):
    a, b = pair
    traffic = clip_traffic(world)
    a.copy(Snapshot(clip(text_plain=b"pw-canary-1").representations, secret=True))
    world.advance(5)
    assert a.execute(op.Paste()).get("text/plain") == b"pw-canary-1"
    a.copy(Snapshot())
    world.advance(5)
    assert traffic == []
    a.copy("next")
    world.advance(1)
    assert traffic and previews(a) == previews(b) == ["next"]


def test_paused_capture_and_excluded_applications_are_kept_out(world, pair):
    a, b = pair
    until_ms = a.now_ms() + 60_000
    a.execute(
        op.UpdateSettings(
            {"capture.paused_until_ms": until_ms, "capture.excluded_applications": ["vault"]}
        )
    )
    a.copy("while paused")
    world.advance(61)
    a.copy(Snapshot(clip(text_plain=b"from the vault").representations, source="Vault"))
    world.advance(1)
    a.copy(Snapshot(clip(text_plain=b"from an editor").representations, source="Editor"))
    world.advance(1)
    assert previews(a) == previews(b) == ["from an editor"]


def test_p2_a_cleared_clipboard_stays_empty(world, pair):
    a, b = pair
    b.execute(op.SendText("draft"))
    a.copy(Snapshot())
    world.advance(10)
    a.restart()
    world.advance(10)
    assert (a.text, a.execute(op.Paste()), b.text) == (None, "nothing_active", "draft")


@pytest.mark.parametrize("others", [["b"], ["b", "c"]])
def test_s1_a_clipboard_that_converts_and_repeats_writes_starts_no_loop(world, others):
    a, *rest = world.paired("a", *others)
    for node in rest:
        node.clipboard.mangle(
            lambda it: clip(text_plain=it.get("text/plain").replace(b"\n", b"\r\n"))
        )
    a.copy("x\ny\nz")
    world.advance(1)
    traffic = clip_traffic(world)
    rest[0].clipboard.copy(rest[0].clipboard.read())
    world.advance(15)
    rest[0].clipboard.copy(rest[0].clipboard.read())
    world.advance(15)
    assert (a.text, rest[0].text, traffic) == ("x\ny\nz", "x\r\ny\r\nz", [])
    assert all(previews(node) == ["x\ny\nz"] for node in (a, *rest))


def test_s2_an_image_read_back_in_another_encoding_is_not_sent_back(world, pair):
    a, b = pair
    b.clipboard.mangle(lambda it: clip(image_bmp=it.get("image/png")[::-1]))
    a.copy(image := clip(image_png=random.Random(2).randbytes(500 << 10)))
    world.advance(30)
    assert a.clipboard.read() == image
    assert len(previews(a)) == len(previews(b)) == 1


@pytest.mark.parametrize("seed", range(3))
def test_s3_quick_copies_over_a_slow_link_never_fall_back(seed):
    with World(seed) as world:
        a, b = world.paired("a", "b")
        world.network.delay_s = 0.3
        for number in range(1, 21):
            a.copy(f"n{number}")
            world.advance(0.05)
        world.advance(10)
        assert (a.text, b.text, a.clipboard.writes) == ("n20", "n20", 0)
        assert previews(b) == [f"n{number}" for number in range(20, 0, -1)]


@pytest.mark.parametrize("swapped", [False, True])
def test_s4_starting_and_connecting_are_not_copies(world, pair, swapped):
    first, second = reversed(pair) if swapped else pair
    cut_off(world, first, second)
    first.copy("older")
    world.advance(5)
    second.copy("newer")
    world.advance(1)
    first.restart()
    world.heal()
    world.advance(60)
    assert first.text == second.text == "newer"


@pytest.mark.parametrize("skew_s", [10 * MINUTE, -DAY, 2 * MINUTE, -2 * MINUTE])
def test_s5_a_wrong_clock_does_not_stop_sync(world, skew_s):
    a, b = world.founded("a"), world.start("b")
    a.skew_clock(skew_s)
    world.join(b, a)
    a.copy("first")
    world.run_until(lambda: b.text == "first")
    b.copy("second")
    world.advance(5)
    b.restart()
    world.advance(30)
    assert a.text == b.text == "second"
    assert previews(a) == previews(b) == ["second", "first"]
    named = b.execute(op.QueryStatus()).skewed_clocks
    assert named == ((a.id,) if abs(skew_s) > 5 * MINUTE else ())


def test_a_register_from_a_clock_that_was_put_right_counts_as_empty(world, pair):
    a, b = pair
    a.skew_clock(DAY)
    a.execute(op.SendText("from the future", targets=()))
    a.skew_clock(0)
    b.execute(op.SendText("present"))
    assert a.text == "present"
    a.execute(op.SendText("answer"))
    assert b.text == "answer"


@pytest.mark.parametrize("seed", range(15))
def test_copies_that_cross_end_the_same_everywhere(seed):
    with World(seed) as world:
        a, b = world.paired("a", "b")
        for round in range(10):
            a.copy(f"a{round}")
            world.advance(random.Random(seed * 10 + round).random() * 0.006)
            b.copy(f"b{round}")
            world.advance(1)
            assert a.text == b.text == a.execute(op.Paste()).get("text/plain").decode()


def test_a_returning_device_gets_the_newest_copy_only(world, pair):
    a, b = pair
    cut_off(world, a, b)
    old, new = a.execute(op.SendText("gate 12")), a.execute(op.SendText("gate 31"))
    assert states(a, old) + states(a, new) == ["superseded", "offline"]
    a.restart()
    world.heal()
    world.advance(60)
    assert (b.text, previews(b), states(a, new)) == ("gate 31", ["gate 31"], ["accepted"])

    assert a.execute(op.Resend(old.entry_id)).deliveries[0].state == "accepted"
    assert (a.text, b.text) == ("gate 31", "gate 12")


@pytest.mark.parametrize("who", [0, 1])
def test_full_catch_up_brings_missed_copies_in_order_into_history_only(world, pair, who):
    a, b = pair
    pair[who].execute(op.UpdateSettings({"sync.catch_up": "all"}))
    cut_off(world, a, b)
    for text in "1234":
        a.execute(op.SendText(text))
    world.heal()
    world.advance(60)
    assert (previews(b), b.text, b.clipboard.writes) == (list("4321"), "4", 1)


def test_the_active_clipboard_reaches_a_device_through_another(world):
    a, _, c = world.paired("a", "b", "c")
    cut_off(world, c)
    a.execute(op.SendText("for all"))
    a.crash()
    world.heal()
    world.run_until(lambda: c.text == "for all")


def test_a_clip_is_never_passed_on_beyond_its_audience(world):
    a, b, c = world.paired("a", "b", "c")
    a.execute(op.SendText("for b", targets=(b.id,)))
    c.restart()
    world.join(d := world.start("d"), b)
    world.advance(60)
    assert (b.text, c.text, d.text) == ("for b", None, None)
    with pytest.raises(EngineError, match="not another member"):
        a.execute(op.SendText("x", targets=("f" * 32,)))


def test_the_master_switch_stops_everything_and_auto_sync_only_what_is_automatic(world, pair):
    a, b = pair
    a.execute(op.UpdateSettings({"sync.enabled": False}))
    assert a.execute(op.SendText("out")).deliveries == ()
    assert b.execute(op.SendText("in")).deliveries[0].state == "declined"
    assert (previews(a), previews(b)) == (["out"], ["in"])

    a.execute(op.UpdateSettings({"sync.enabled": True, "sync.automatic": False}))
    world.run_until(lambda: a.text == "in")
    a.copy("automatic")
    world.advance(5)
    assert b.text == "in"
    a.execute(op.SendText("explicit"))
    assert b.text == "explicit"


def test_member_preferences_hold_by_kind_and_direction_even_through_a_third_device(world):
    a, b, c = world.paired("a", "b", "c")
    a.execute(op.SetMemberPreferences(b.id, send=(Kind.TEXT,)))
    c.execute(op.SetMemberPreferences(a.id, receive=(Kind.IMAGE,)))
    a.execute(op.Send(image := clip(image_png=b"png")))
    world.advance(5)
    assert (b.clipboard.writes, c.clipboard.read()) == (0, image)
    a.execute(op.SendText("text"))
    world.advance(5)
    assert (b.text, c.clipboard.read()) == ("text", image)


def test_the_register_does_not_run_ahead_of_a_failing_clipboard(pair):
    a, b = pair
    a.execute(op.SendText("first"))
    b.clipboard.failing = True
    assert a.execute(op.SendText("second")).deliveries[0].state == "accepted"
    assert b.execute(op.Paste()).get("text/plain") == b"first"
    assert previews(b) == ["second", "first"]


def test_a_full_disk_is_never_acknowledged_as_accepted(world, pair):
    a, b = pair
    b.disk.full = True
    assert a.execute(op.SendText("lost")).deliveries[0].state == "failed"
    with pytest.raises(EngineError, match="disk is full"):
        b.execute(op.SendText("unsaved"))
    b.disk.full = False
    assert a.execute(op.SendText("kept")).deliveries[0].state == "accepted"


def test_known_content_moves_up_and_is_reported_as_duplicate(pair):
    a, b = pair
    for text in ("same", "other"):
        a.execute(op.SendText(text))
    again = a.execute(op.SendText("same"))
    assert (again.duplicate, again.deliveries[0].state) == (True, "duplicate")
    assert (b.text, previews(b)) == ("same", ["same", "other"])


@pytest.mark.parametrize("victim", [0, 1])
@pytest.mark.parametrize("point", range(1, 7))
def test_a_crash_at_any_commit_of_a_copy_loses_and_doubles_nothing(world, pair, victim, point):
    a, b = pair
    pair[victim].crash_at_commit(point)
    pending = a.submit(op.Send(clip(text_plain=b"once"), wait_for_delivery=False))
    world.advance(1)
    pair[victim].crash_at_commit(None)
    pair[victim].restart()
    world.advance(60)
    if pending.future.done():
        assert (b.text, previews(a), previews(b)) == ("once", ["once"], ["once"])
    else:
        assert victim == 0 and all(previews(node) in ([], ["once"]) for node in pair)


def test_acknowledged_copies_are_still_active_and_owed_after_a_crash_straight_afterwards(world):
    a, b, c = world.paired("a", "b", "c")
    cut_off(world, [a])
    points = a.disk.points
    a.execute(op.SendText("for b", targets=(b.id,)))
    a.execute(op.SendText("for c", targets=(c.id,)))
    assert a.disk.points - points == 2 * 2, "a copy is one commit"
    a.restart()
    assert a.execute(op.Paste()).get("text/plain") == b"for c"
    world.heal()
    world.advance(60)
    assert (previews(b), previews(c)) == (["for b"], ["for c"])


def test_an_accepted_clip_is_still_active_after_a_crash_straight_afterwards(pair):
    a, b = pair
    a.execute(op.SendText("accepted"))
    a.crash()
    b.restart()
    assert b.execute(op.Paste()).get("text/plain") == b"accepted"
