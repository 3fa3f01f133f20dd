import pytest

from tests.history.support import (
    DAY_S,
    binned,
    blobs,
    concerns,
    copy,
    failure_of,
    found,
    noise,
    previews,
    retain,
    snapshot,
)
from uniclip_actors.messages import operations as op


@pytest.fixture
def desk(world):
    return world.founded("desk")


def age(node, days):
    node.skew_clock(days * DAY_S)
    return node.execute(op.RunUpkeep()).expired


def test_a_limit_keeps_the_newest_and_the_pins_and_clearing_keeps_the_pins(world, desk):
    """Field case H2."""
    retain(desk, max_entries=5)
    image = snapshot(png=noise(200_000))
    pins = [copy(desk, "pinned"), copy(desk, image)]
    for entry_id in pins:
        desk.execute(op.PinEntry(entry_id))
    copy(desk, "pinned")
    for number in range(20):
        copy(desk, f"n{number}")
    assert previews(desk) == ["n19", "n18", "n17", "n16", "n15", "pinned", "[image/png]"]
    world.advance(300)
    assert (binned(desk), found(desk, "n3")) == ([], [])
    assert desk.execute(op.ClearHistory()).entries == 5
    desk.restart()
    assert [desk.execute(op.Paste(each)) for each in pins] == [snapshot(text=b"pinned"), image]
    assert desk.execute(op.ClearHistory(everything=True)).entries == 2
    assert (previews(desk), blobs(desk)) == ([], [])


def test_by_default_nothing_expires_but_the_bin(world, desk):
    copy(desk, "kept")
    desk.execute(op.DeleteEntries((deleted := copy(desk, "deleted"),)))
    copy(desk, "active")
    assert (age(desk, 29), binned(desk)) == (0, ["deleted"])
    assert (age(desk, 3650), binned(desk), previews(desk)) == (1, [], ["active", "kept"])
    world.advance(1)
    assert desk.execute(op.PrepareRestore((deleted,))).blockers[0].obstacle == "not_found"


def test_age_spares_pinned_tagged_and_active_entries(desk):
    retain(desk, keep_days=7)
    desk.execute(op.PinEntry(copy(desk, "pinned")))
    desk.execute(op.TagEntry(copy(desk, "tagged"), add=("keep",)))
    copy(desk, "plain")
    copy(desk, "active")
    assert (age(desk, 6), age(desk, 8)) == (0, 1)
    assert previews(desk) == ["active", "tagged", "pinned"]


@pytest.mark.parametrize(
    ("rule", "gone"),
    [("keep_text_days", "text"), ("keep_image_days", "[image/png]"), ("keep_file_days", "a.txt")],
)
def test_each_kind_has_an_age_of_its_own(desk, tmp_path, rule, gone):
    retain(desk, **{rule: 1})
    (tmp_path / "a.txt").write_text("content")
    desk.execute(op.SendFiles((str(tmp_path / "a.txt"),)))
    for content in ("text", snapshot(png=b"picture"), "active"):
        copy(desk, content)
    before = previews(desk)
    age(desk, 2)
    assert set(before) - set(previews(desk)) == {gone}


def test_files_that_are_still_owed_do_not_expire(world, tmp_path):
    a, b = world.paired("a", "b")
    retain(a, max_entries=1)
    b.crash()
    world.advance(30)
    (tmp_path / "owed.txt").write_text("content")
    a.execute(op.SendFiles((str(tmp_path / "owed.txt"),)))
    for text in ("one", "two"):
        copy(a, text)
    world.advance(5)
    assert previews(a) == ["two", "owed.txt"]


def test_the_size_budget_evicts_oldest_first_and_a_giant_goes_alone(world, desk):
    retain(desk, max_size_mib=1)
    for text in ("a" * 400_000, "b" * 400_000, "c" * 400_000, "G" * 2_000_000, "d"):
        copy(desk, text)
    world.advance(300)
    assert [preview[0] for preview in previews(desk)] == ["d", "c", "b"]
    assert len(blobs(desk)) == 2


def test_a_stricter_setting_expires_nothing_until_it_is_confirmed(world, desk):
    for number in range(6):
        copy(desk, f"n{number}")
    assert desk.execute(op.PreviewRetention({"history.max_entries": 2})) == 4
    desk.execute(op.UpdateSettings({"history.max_entries": 2}))
    desk.restart()
    copy(desk, "n6")
    world.advance(4000)
    assert len(previews(desk)) == 7
    assert "confirmed" in concerns(desk)
    assert failure_of(desk, op.ConfirmRetention(4)) == "more_would_expire"
    assert desk.execute(op.ConfirmRetention(5)) == 5
    assert (previews(desk), concerns(desk)) == (["n6", "n5"], "")


def test_a_looser_limit_holds_at_once_even_beside_an_unconfirmed_one(desk):
    retain(desk, keep_days=7)
    for text in ("one", "two", "three"):
        copy(desk, text)
    desk.execute(op.UpdateSettings({"history.keep_days": 0, "history.max_entries": 1}))
    assert age(desk, 30) == 0


def test_a_shorter_stay_in_the_bin_asks_first_too(desk):
    desk.execute(op.DeleteEntries((copy(desk, "deleted"),)))
    age(desk, 5)
    desk.execute(op.UpdateSettings({"history.bin_days": 1}))
    assert (age(desk, 6), binned(desk)) == (0, ["deleted"])
    assert (desk.execute(op.ConfirmRetention(1)), binned(desk)) == (1, [])


def test_a_round_that_cannot_reconcile_deletes_nothing_and_the_next_one_runs(world, desk):
    retain(desk, keep_days=1)
    copy(desk, snapshot(png=noise(100_000)))
    copy(desk, "active")
    folder = blobs(desk)[0].parent
    folder.rename(away := folder.with_name("away"))
    desk.skew_clock(2 * DAY_S)
    world.advance(20)
    assert len(previews(desk)) == 2
    assert "upkeep failed" in concerns(desk)
    away.rename(folder)
    world.advance(3600)
    assert (previews(desk), blobs(desk), concerns(desk)) == (["active"], [], "")
