from io import BytesIO

import pytest
from PIL import Image

from tests.history.support import (
    blobs,
    concerns,
    copy,
    data_folder,
    entries,
    failure_of,
    found,
    noise,
    previews,
    snapshot,
)
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.entries import EntryFilter
from uniclip_actors.messages.operations.clipboard import Unavailable
from uniclip_actors.messages.values import Kind
from uniclip_actors.testing import World
from uniclip_actors.testing.node import NodeCrashedError

PAGE = 4096


@pytest.fixture
def desk(world):
    return world.founded("desk")


@pytest.mark.parametrize("size", [1, 64 << 10, (64 << 10) + 1, 3 << 20])
def test_every_format_comes_back_byte_for_byte_after_a_restart(desk, size):
    clip = snapshot(text=b" a\r\n\0\xff", png=noise(size), html=b"<b>a</b>")
    entry_id = copy(desk, clip)
    desk.restart()
    assert desk.execute(op.Paste(entry_id)).representations == clip.representations


def test_copying_again_moves_the_entry_up_with_its_pin(desk):
    first, _ = copy(desk, "gate"), copy(desk, "gate\n")
    desk.execute(op.PinEntry(first))
    again = desk.execute(op.SendText("gate"))
    assert (again.entry_id, again.duplicate) == (first, True)
    assert [(it.preview, it.pinned) for it in entries(desk)] == [("gate", True), ("gate\n", False)]


def test_a_small_copy_does_not_overtake_a_large_one(world, desk):
    pending = [desk.submit(op.SendText(text)) for text in ("a" * 500_000, "b", "c" * 500_000, "d")]
    world.run_until(lambda: all(each.future.done() for each in pending))
    assert [preview[0] for preview in previews(desk)] == ["d", "c", "b", "a"]


def test_pages_neither_skip_nor_repeat_while_history_changes(desk):
    ids = [copy(desk, f"n{number}") for number in range(9)]
    first = desk.execute(op.ListHistory(4))
    copy(desk, "newer")
    desk.execute(op.DeleteEntries((ids[5],), forever=True))
    second = desk.execute(op.ListHistory(4, first.next))
    last = desk.execute(op.ListHistory(4, second.next))
    assert [it.id for page in (first, second, last) for it in page.entries] == ids[::-1]
    assert last.next is None


def test_each_filter_narrows_the_list(world):
    a, b = world.paired("a", "b")
    old = copy(a, "old")
    world.advance(100)
    middle_ms = a.now_ms()
    copy(a, snapshot(png=b"picture"))
    copy(b, "theirs")
    copy(a, snapshot(html=b"<style>p {}</style><p>rich &amp; bold</p>"))
    a.execute(op.PinEntry(old))
    a.execute(op.TagEntry(old, add=("Work",)))
    assert previews(a, kinds=(Kind.IMAGE,)) == ["[image/png]"]
    assert previews(a, kinds=(Kind.IMAGE, Kind.RICH_TEXT)) == ["rich & bold", "[image/png]"]
    assert previews(a, kinds=(Kind.TEXT,)) == ["theirs", "old"]
    assert previews(a, devices=(b.id,)) == ["theirs"]
    assert previews(a, devices=(a.id, b.id), kinds=(Kind.TEXT,), pinned=False) == ["theirs"]
    assert previews(a, pinned=True) == previews(a, tags=("work", "none")) == ["old"]
    assert previews(a, before_ms=middle_ms) == ["old"]
    assert len(previews(a, since_ms=middle_ms)) == 3
    assert previews(a, tags=("work",), kinds=(Kind.IMAGE,), pinned=True) == []


def test_tags_are_counted_merged_and_removed(desk):
    one, two = copy(desk, "one"), copy(desk, "two")
    desk.execute(op.TagEntry(one, add=("cafe\u0301", "Work", "WORK ")))
    desk.execute(op.TagEntry(two, add=("work",)))
    assert desk.execute(op.ListTags()) == {"Work": 2, "caf\xe9": 1}
    assert desk.execute(op.RenameTag("work", "caf\xe9")) == 2
    assert desk.execute(op.ListTags()) == {"caf\xe9": 2}
    assert desk.execute(op.TagEntry(one, remove=("CAF\xc9",))).tags == ()
    hits = desk.execute(op.SearchHistory("o", filter=EntryFilter(tags=("caf\xe9",))))
    assert [hit.id for hit in hits.entries] == [two]
    assert failure_of(desk, op.TagEntry(one, add=("fine", " "))) == "invalid_tag"
    assert failure_of(desk, op.TagEntry(two, add=tuple(map(str, range(32))))) == "invalid_tag"
    assert desk.execute(op.ListTags()) == {"caf\xe9": 1}


@pytest.mark.parametrize(
    "change", [str.upper, "{}0".format, "{}_".format, lambda id: id[:-1], "z".join]
)
def test_an_id_that_is_nearly_right_names_nothing(desk, change):
    entry_id = [copy(desk, f"n{number}") for number in range(10)][-1]
    assert failure_of(desk, op.PinEntry(change(entry_id))) == "unknown_entry"


def test_detail_thumbnail_statistics_and_export_describe_an_entry(desk, tmp_path):
    Image.new("RGB", (400, 100), "red").save(picture := BytesIO(), "PNG")
    image, text = copy(desk, snapshot(png=picture.getvalue())), copy(desk, "words")
    assert desk.execute(op.QueryEntry(image)).formats == {"image/png": picture.tell()}
    thumbnail = desk.execute(op.ReadThumbnail(image, 40))
    assert (thumbnail.width, Image.open(BytesIO(thumbnail.png)).size) == (400, (40, 10))
    for no_picture in (text, copy(desk, snapshot(png=picture.getvalue()[:60]))):
        assert desk.execute(op.ReadThumbnail(no_picture)) is Unavailable.NOT_APPLICABLE
    statistics = desk.execute(op.QueryHistoryStatistics())
    assert statistics.total == op.Tally(3, picture.tell() + 5 + 60)
    assert (statistics.kinds[Kind.TEXT], statistics.days) == (op.Tally(1, 5), {"2027-01-15": 3})
    export = op.ExportEntry(image, str(tmp_path / "out.png"))
    desk.execute(export)
    assert (tmp_path / "out.png").read_bytes() == picture.getvalue()
    assert failure_of(desk, export) == "destination_exists"


@pytest.mark.parametrize(
    ("harm", "reason"),
    [
        (lambda blob: blob.unlink(), Unavailable.LOST),
        (lambda blob: blob.write_bytes(blob.read_bytes()[:-100]), Unavailable.DAMAGED),
    ],
)
def test_harmed_content_is_reported_and_copying_it_again_repairs_it(desk, harm, reason):
    clip = snapshot(png=noise(300_000))
    entry_id = copy(desk, clip)
    harm(*blobs(desk))
    assert desk.execute(op.Paste(entry_id)) is reason
    assert desk.execute(op.QueryEntry(entry_id)).problem is reason
    assert desk.execute(op.RunUpkeep()).lost == (reason is Unavailable.LOST)
    assert copy(desk, clip) == entry_id
    assert desk.execute(op.Paste(entry_id)) == clip
    assert desk.execute(op.RunUpkeep()).lost == 0
    assert len(blobs(desk)) == 1


@pytest.mark.parametrize("text", ["small", "large" * 50_000], ids=["small", "large"])
def test_a_full_disk_refuses_a_copy_and_harms_nothing(world, desk, text):
    copy(desk, "before")
    desk.disk.full = True
    assert failure_of(desk, op.SendText(text)) == "disk_full"
    assert (previews(desk), blobs(desk)) == (["before"], [])
    desk.disk.full = False
    world.advance(10)
    assert found(desk, text[:5]) == []
    assert [copy(desk, text)] == found(desk, text[:5])


@pytest.mark.parametrize("point", range(1, 7))
def test_a_crash_during_a_copy_leaves_it_whole_or_absent(point):
    """Field case H1."""
    last = snapshot(text=b"last", png=noise(200_000))
    with World(point) as world:
        a, b = world.paired("a", "b")
        texts = [f"n{number}" for number in range(50)]
        for text in texts:
            copy(a, text)
        world.advance(30)
        a.crash_at_commit(point)
        with pytest.raises(NodeCrashedError):
            copy(a, last)
            world.advance(5)  # The last two points belong to clipboard sync's later commit.
            a.execute(op.QueryStatus())
        a.restart()
        *extra, newest = entries(a)[:-49]
        assert previews(a)[-50:] == texts[::-1] and newest.preview == "n49"
        assert [a.execute(op.Paste(entry.id)) for entry in extra] in ([], [last])
        a.execute(op.RunUpkeep())
        assert len(blobs(a)) == len(entries(a)) - 50
        a.copy("after")
        world.run_until(lambda: b.text == "after")


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def scribble(path):
    data = path.read_bytes()
    path.write_bytes(data[:8192] + noise(len(data) - 8192))


@pytest.mark.parametrize("harm", [cut_in_half, scribble, lambda path: path.write_bytes(b"")])
def test_a_damaged_store_is_kept_aside_and_a_new_one_is_used(world, harm):
    """Field case H3."""
    a, b = world.paired("a", "b")
    old = [copy(a, f"before {number} " * 200) for number in range(30)]
    copy(a, snapshot(png=noise(200_000)))
    a.execute(op.Suspend())
    harm(path := data_folder(a) / "history.db")
    harmed = path.read_bytes()
    a.restart()
    assert previews(a) == []
    assert "kept" in concerns(a)
    after = copy(a, "after")
    world.run_until(lambda: b.text == "after")
    a.execute(op.RunUpkeep())
    (kept,) = path.parent.glob("damaged/*")
    assert (kept / "history.db").read_bytes()[PAGE:] == harmed[PAGE:]  # Opening stamps page 1.
    assert len(list(kept.glob("history-blobs/*"))) == 1
    assert (previews(a), found(a, "before"), found(a, "after")) == (["after"], [], [after])
    assert a.execute(op.Paste(old[0])) is Unavailable.NOT_FOUND


def test_damage_to_any_one_page_never_stops_new_copies(world, desk):
    for number in range(12):
        copy(desk, f"before {number} " * 100)
    desk.execute(op.Suspend())
    path = data_folder(desk) / "history.db"
    whole = path.read_bytes()
    for page in range(len(whole) // PAGE):
        desk.crash()
        path.with_suffix(".db-wal").unlink(missing_ok=True)
        at = page * PAGE + 2000
        path.write_bytes(whole[:at] + b"damage" + whole[at + 6 :])
        desk.start()
        assert desk.execute(op.Paste(copy(desk, f"after {page}"))).size
        assert failure_of(desk, op.ListHistory()) in (None, "storage_damaged")
        world.advance(15)
        assert not [it for it in desk.events if type(it).__name__ == "ActorFailed"]


def test_a_damaged_page_costs_only_its_own_entries(world, desk, tmp_path):
    for number in range(24):
        copy(desk, f"before {number} " * 100)
    desk.execute(op.Suspend())
    path = data_folder(desk) / "history.db"
    whole = path.read_bytes()
    path.write_bytes(whole[: -4 * PAGE] + noise(PAGE) + whole[-3 * PAGE :])
    desk.restart()
    readable = len(previews(desk))
    assert 20 < readable < 24 and "partly damaged" in concerns(desk)
    copy(desk, "after")
    saved = desk.execute(op.CreateBackup(backup := str(tmp_path / "backup"), "passphrase"))
    assert saved == op.Exported(readable + 1, 24 - readable)
    desk.execute(op.Suspend())
    path.unlink()
    desk.restart()
    assert desk.execute(op.RestoreBackup(backup, "passphrase")).added == readable + 1


def test_a_malformed_or_absurd_picture_has_no_thumbnail_and_harms_nothing(desk):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "maker"
    Image.new("RGB", (30, 20)).save(photo := BytesIO(), "JPEG", exif=exif)
    text_as_resolution = photo.getvalue().replace(b"\x01\x0f\x00\x02", b"\x01\x1a\x00\x02")
    Image.new("1", (1_000_000, 1)).save(thread := BytesIO(), "PNG")

    def thumbnail(data):
        return desk.execute(op.ReadThumbnail(copy(desk, snapshot(png=data))))

    assert thumbnail(photo.getvalue()).width == 30
    assert thumbnail(text_as_resolution) is Unavailable.NOT_APPLICABLE
    assert thumbnail(thread.getvalue()) is Unavailable.NOT_APPLICABLE
