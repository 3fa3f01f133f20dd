"""What arrives when files are copied or sent. Names that start with an id restate a field case."""

import os
import stat
import subprocess
import sys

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
    paths_in,
    read,
    send,
    states,
    timeline_events,
    transfers,
)
from uniclip_actors import EngineError, Representation, Snapshot
from uniclip_actors.actors.files import content, source
from uniclip_actors.actors.files.names import NameRules
from uniclip_actors.actors.files.source import Source
from uniclip_actors.hosts.files import LocalFiles
from uniclip_actors.messages import events, manifest, pages
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.values import URI_LIST


def uri_list(data):
    return Snapshot((Representation(URI_LIST, data),))


def test_a_copied_folder_pastes_on_the_other_device_with_times_and_executable_bits(world, tmp_path):
    a, b = world.paired("a", "b")
    tree = {"run.sh": b"#!/bin/sh\n", "deep": {"big": noise(3 * MIB + 5), "z": b"last"}}
    folder = make(tmp_path / "project", tree)
    (folder / "run.sh").chmod(0o755)
    times = {"run.sh": 10**18, "deep/big": 1_234_567_891, "deep": 5 * 10**17, ".": 7 * 10**17}
    for name, at_ns in times.items():
        os.utime(folder / name, ns=(at_ns, at_ns))

    a.copy(listing(folder))
    world.run_until(lambda: on_clipboard(b))

    assert on_clipboard(b) == {"project": tree}
    assert a.clipboard.read() == listing(folder)
    (copy,) = paths_in(b.clipboard.read())
    assert {name: (copy / name).stat().st_mtime_ns for name in times} == times
    assert (copy / "run.sh").stat().st_mode & stat.S_IXUSR
    assert not (copy / "deep/z").stat().st_mode & stat.S_IXUSR
    assert not copy.parent.stat().st_mode & 0o077


def test_both_ends_see_one_start_progress_and_one_end(world, tmp_path):
    a, b = world.paired("a", "b")
    world.network.delay_s = 0.05
    send(a, make(tmp_path / "big", noise(8 * MIB)))

    for node in (a, b):
        assert check_timelines(node) == 1
        done = [event.transfer.bytes_done for event in timeline_events(node)]
        assert done == sorted(done)
        assert any(0 < count < 8 * MIB for count in done)
        (transfer,) = transfers(node)
        assert (transfer.state, transfer.bytes_done) == ("completed", 8 * MIB)
        assert (transfer.title, transfer.incoming) == ("big", node is b)


def test_d4_each_uri_is_decoded_exactly_once(world, tmp_path):
    a, b = world.paired("a", "b")
    files = {name: name.encode() for name in ("a b.txt", "5%20off.txt", "c+d#1.txt", "計画.txt")}
    make(tmp_path, files)

    a.copy(listing(*(tmp_path / name for name in files)))
    world.run_until(lambda: on_clipboard(b))

    assert on_clipboard(b) == files
    world.advance(1)  # The save follows the clipboard.
    for node in (a, b):
        (entry,) = entries(node)
        assert entry.kind == "file"
        assert all(name in entry.preview for name in files)


@pytest.mark.parametrize(
    "form",
    [
        "file://{}/c%2Bd%20%231.txt\n",
        "file://{}/c+d #1.txt",
        "file:{}/c+d%20%231.txt\r\n\0",
        "# a comment\r\nFILE://localhost{}/c%2bd%20%231.txt\r\n\r\n",
        "\ufefffile://{0}/c+d #1.txt\nfile://{0}/./c+d #1.txt\n",
    ],
)
def test_a_list_is_read_as_applications_really_write_it(world, tmp_path, form):
    a, b = world.paired("a", "b")
    make(tmp_path / "c+d #1.txt", b"found")

    a.copy(uri_list(form.format(tmp_path).encode()))
    world.run_until(lambda: on_clipboard(b))

    assert on_clipboard(b) == {"c+d #1.txt": b"found"}


@pytest.mark.parametrize("uris", ["file://elsewhere/etc/hosts", "file:///x\r\nsmb://nas/y"])
def test_files_of_another_host_travel_as_text_and_never_as_the_receivers_own(world, uris):
    a, b = world.paired("a", "b")
    a.copy(uri_list(uris.encode()))
    world.run_until(lambda: b.text)
    assert (b.text, b.clipboard.read().get(URI_LIST)) == (uris, None)


def test_f1_empty_files_and_folders_arrive(world, tmp_path):
    a, b = world.paired("a", "b")
    copies = {"zero": b"", "hollow": {}, "mixed": {"a.lock": b"", "void": {}, "z.txt": b"z"}}
    for name, tree in copies.items():
        assert states(send(a, make(tmp_path / name, tree))) == ["accepted"]
        assert on_clipboard(b) == {name: tree}
    for node in (a, b):
        assert [transfer.state for transfer in transfers(node)] == ["completed"] * 3


def test_f2_links_inside_the_folder_arrive_and_the_others_are_reported(world, tmp_path):
    a, b = world.paired("a", "b")
    make(tmp_path / "secret", b"outside")
    inside = {"real": {"x.txt": b"x", "up": ".."}, "alias": "real", "self": ".", "dangling": "no"}
    outside = {"out": "../secret", "absolute": str(tmp_path / "secret"), "sly": "self/../secret"}
    folder = make(tmp_path / "top", inside | outside)
    os.mkfifo(folder / "pipe")

    sent = send(a, folder)

    assert on_clipboard(b) == {"top": inside}
    reasons = {f"top/{name}": "link_leaves_folder" for name in outside} | {"top/pipe": "special"}
    assert {each.path: each.reason for each in sent.skipped} == reasons


def test_a_link_that_the_user_names_is_followed_under_its_own_name(world, tmp_path):
    a, b = world.paired("a", "b")
    make(tmp_path, {"v2": {"notes": b"text"}, "latest": "v2", "shortcut": "v2/notes"})
    os.link(tmp_path / "v2/notes", tmp_path / "hard")
    send(a, tmp_path / "latest", tmp_path / "shortcut", tmp_path / "hard")
    assert on_clipboard(b) == {"latest": {"notes": b"text"}, "shortcut": b"text", "hard": b"text"}


def test_f3_each_entry_of_one_name_keeps_its_own_content(world, tmp_path):
    a, b = world.paired("a", "b")
    for version in (b"first", b"other"):
        os.utime(make(tmp_path / "bill-204.pdf", version), ns=(0, 0))
        send(a, tmp_path / "bill-204.pdf")
        world.advance(seconds=5)

    for node in (a, b):
        found = [pasted(node, entry.id)["bill-204.pdf"] for entry in entries(node)]
        assert found == [b"other", b"first"]


def test_two_chosen_files_of_one_name_both_arrive(world, tmp_path):
    a, b = world.paired("a", "b")
    make(tmp_path, {"x": {"logs.tar.gz": b"1"}, "y": {"logs.tar.gz": b"2"}})
    send(a, tmp_path / "x/logs.tar.gz", tmp_path / "y/logs.tar.gz", tmp_path / "x/logs.tar.gz")
    assert on_clipboard(b) == {"logs.tar.gz": b"1", "logs (2).tar.gz": b"2"}


def test_f4_names_that_windows_forbids_get_legal_ones_which_are_shown(world, tmp_path, monkeypatch):
    monkeypatch.setattr(content, "probe_name_rules", lambda _: NameRules(windows=True, folds=True))
    a, b = world.paired("a", "b")
    names = {
        "09:30.txt": "09_30.txt",
        "why?.txt": "why_ (2).txt",
        "why_.txt": "why_.txt",
        "aux.log": "_aux.log",
        "end.": "end_",
        "ok.txt": "ok.txt",
    }
    send(a, *(make(tmp_path / name, name.encode()) for name in names))

    assert on_clipboard(b) == {new: old.encode() for old, new in names.items()}
    shown = {each.path: each.name for each in transfers(b)[0].renamed}
    assert shown == {old: new for old, new in names.items() if old != new}


def test_f5_names_that_collide_on_the_receivers_disk_all_survive(world, tmp_path, monkeypatch):
    monkeypatch.setattr(content, "probe_name_rules", lambda _: NameRules(folds=True))
    a, b = world.paired("a", "b")
    tree = {"Read.md": b"1", "read.md": b"2", "e\u0301.txt": b"3", "\xe9.txt": b"4"}
    send(a, make(tmp_path / "top", tree))

    arrived = {"Read.md": b"1", "read (2).md": b"2", "e\u0301.txt": b"3", "\xe9 (2).txt": b"4"}
    assert on_clipboard(b) == {"top": arrived}
    assert read(tmp_path / "top") == tree


def test_f6_a_name_that_is_not_text_arrives_spelled_out(world, tmp_path):
    a, b = world.paired("a", "b")
    odd = os.fsdecode(b"r\xe9sum\xe9.txt")
    folder = make(tmp_path / "top", {"ok.txt": b"ok", odd: b"cv", "two\nlines\\": b"2"})
    send(a, folder, folder / odd)

    arrived = {"ok.txt": b"ok", "r%E9sum%E9.txt": b"cv", "two\nlines\\": b"2"}
    assert on_clipboard(b) == {"top": arrived, "r%E9sum%E9.txt": b"cv"}


def test_files_that_the_receiver_has_are_not_sent_again(world, tmp_path):
    a, b = world.paired("a", "b")
    big = make(tmp_path / "big", noise(2 * MIB))
    wire = Wire(world)
    send(a, big)
    assert wire.bytes > 2 * MIB
    a.copy("something else")
    world.advance(seconds=3600)

    wire.bytes = 0
    assert states(send(a, big)) == ["duplicate"]
    assert wire.bytes < MIB // 10
    assert on_clipboard(b) == {"big": read(big)}
    assert len(entries(b)) == 2


@pytest.mark.parametrize("before", [0, 1, MIB, MIB + 70_000])
def test_a_large_file_is_reused_under_another_name_and_only_its_changes_travel(
    world, tmp_path, before
):
    a, b = world.paired("a", "b")
    data = noise(16 * MIB + 3)
    send(a, make(tmp_path / "first", {"a": noise(MIB), "large": data}))
    world.advance(seconds=5)
    edited = data[: 9 * MIB] + b"edit" + data[9 * MIB + 4 :]
    second = {"a": noise(before, 1), "renamed": edited, "z": b"new"}

    wire = Wire(world)
    send(a, make(tmp_path / "second", second))
    assert on_clipboard(b) == {"second": second}
    assert MIB < wire.bytes < before + 3 * MIB + MIB // 10

    wire.bytes = 0
    send(b, make(tmp_path / "back again", data[: 9 * MIB] + b"tide" + data[9 * MIB + 4 :]))
    assert on_clipboard(a) == {"back again": read(tmp_path / "back again")}
    assert MIB < wire.bytes < 2 * MIB


def test_a_file_that_only_has_the_size_of_another_arrives_whole(world, tmp_path):
    a, b = world.paired("a", "b")
    for seed in range(2):
        send(a, make(tmp_path / "volume", noise(12 * MIB, seed)))
        assert on_clipboard(b) == {"volume": noise(12 * MIB, seed)}


def test_received_files_that_a_clipboard_manager_offers_again_stay_one_entry(world, tmp_path):
    a, b = world.paired("a", "b")
    send(a, make(tmp_path / "a b", b"once"))
    world.advance(seconds=10)

    b.copy(b.clipboard.read())
    world.advance(seconds=10)

    assert [len(entries(node)) for node in (a, b)] == [1, 1]
    assert cached(a) == []


def test_a_large_copy_is_announced_and_fetched_on_request(world, tmp_path):
    a, b = world.paired("a", "b")
    for node in (a, b):
        node.execute(op.UpdateSettings({"files.automatic_bytes_max": MIB}))
    big = make(tmp_path / "big", noise(2 * MIB))
    b.copy("stale")
    world.advance(seconds=1)
    wire = Wire(world)

    a.copy(listing(big))
    world.advance(seconds=30)
    assert events.FilesAnnounced(a.id, "big", 2 * MIB) in b.events
    assert b.clipboard.read() == Snapshot()
    assert wire.bytes < MIB // 10

    b.execute(op.Restore(entries(b)[0].id))
    assert on_clipboard(b) == {"big": read(big)}

    assert states(send(a, make(tmp_path / "sent", noise(2 * MIB, 1)))) == ["accepted"]
    assert list(on_clipboard(b)) == ["sent"]


def test_an_announced_copy_is_unavailable_until_a_device_that_has_it_returns(world, tmp_path):
    a, b = world.paired("a", "b")
    b.execute(op.UpdateSettings({"files.automatic_bytes_max": 1}))
    a.copy(listing(make(tmp_path / "file", b"content")))
    world.advance(seconds=5)
    world.partition(a, b)
    world.advance(seconds=30)
    assert b.execute(op.Paste()) is op.Unavailable.LOST

    world.heal()
    world.advance(seconds=60)
    assert pasted(b) == {"file": b"content"}


def test_an_entry_restores_as_file_paths_on_this_device_only(world, tmp_path):
    a, b = world.paired("a", "b")
    sent = send(a, make(tmp_path / "a b%.txt", b"1"), make(tmp_path / "計画", b"2"))

    assert a.execute(op.Restore(sent.entry_id, op.RestoreMode.PLAIN_TEXT)) == "not_applicable"
    a.execute(op.Restore(sent.entry_id, op.RestoreMode.FILE_PATHS))
    world.advance(seconds=5)

    assert a.text == f"{tmp_path}/a b%.txt\n{tmp_path}/計画"
    assert b.text is None


def test_temporary_files_can_be_deleted_as_soon_as_the_send_ends(world, tmp_path):
    a, b = world.paired("a", "b")
    upload = make(tmp_path / "upload", b"photo")
    send(a, upload, temporary=True)
    upload.unlink()
    assert on_clipboard(a) == on_clipboard(b) == {"upload": b"photo"}


def test_the_file_switch_keeps_files_out_and_lets_text_in(world, tmp_path):
    a, b = world.paired("a", "b")
    b.execute(op.UpdateSettings({"sync.files": False}))
    assert states(send(a, make(tmp_path / "file", b"content"))) == ["declined"]
    assert cached(b) == []
    a.copy("text")
    world.run_until(lambda: b.text == "text")


def test_missing_files_are_reported_and_do_not_fail_the_rest(world, tmp_path):
    a, b = world.paired("a", "b")
    with pytest.raises(EngineError) as refusal:
        send(a, tmp_path / "absent")
    assert refusal.value.failure == op.FILES_UNREADABLE

    a.copy(listing(tmp_path / "absent", make(tmp_path / "present", b"here")))
    world.run_until(lambda: on_clipboard(b) == {"present": b"here"})
    (report,) = (event for event in a.events if isinstance(event, events.FilesSkipped))
    assert [each.reason for each in report.skipped] == ["unreadable"]


def test_a_copy_past_a_limit_is_refused_and_one_of_100_gib_is_not(world, tmp_path, monkeypatch):
    a, b = world.paired("a", "b")
    huge = make(tmp_path / "huge", b"")
    os.truncate(huge, 100 << 30)
    a.copy(listing(huge))
    world.run_until(lambda: events.FilesAnnounced(a.id, "huge", 100 << 30) in b.events)

    os.truncate(huge, (1 << 40) + 1)
    monkeypatch.setattr(source, "ITEMS_MAX", 300)
    wide = make(tmp_path / "wide", {str(number): b"" for number in range(300)})
    (tmp_path / ("d/" * 257)).mkdir(parents=True)
    limits = {huge: op.FILES_TOO_LARGE, wide: op.TOO_MANY_FILES, tmp_path / "d": op.TOO_MANY_FILES}
    for path, failure in limits.items():
        with pytest.raises(EngineError) as refusal:
            send(a, path)
        assert refusal.value.failure == failure


def test_only_the_chunks_around_a_change_travel_when_a_folder_is_sent_again(world, tmp_path):
    a, b = world.paired("a", "b")
    tree = {
        f"part {part}": {f"{n:03}": noise(50_000 + n, part * 100 + n) for n in range(100)}
        for part in range(4)
    }
    send(a, top := make(tmp_path / "top", tree))
    tree["part 0"]["000 new"] = b"shifts all that follows"
    tree["part 2"]["050"] = noise(50_050, seed=-1000)
    (top / "part 3" / "010").unlink()
    del tree["part 3"]["010"]

    wire = Wire(world)
    send(a, make(top, tree))
    assert on_clipboard(b) == {"top": tree}
    assert wire.bytes < 5 * MIB


def test_a_copy_of_several_pages_arrives_and_its_list_stays_packed(world, tmp_path, monkeypatch):
    for module in (pages, manifest):
        monkeypatch.setattr(module, "PAGE_LENGTH", 8)
    a, b = world.paired("a", "b")
    tree = {f"d{d}": {f"f{n}": noise(n * 9000, d) for n in range(d + 5)} for d in range(10)}
    sent = send(a, make(tmp_path / "top", tree))
    assert on_clipboard(b) == pasted(a, sent.entry_id) == {"top": tree}

    source = Source(LocalFiles(), [str(tmp_path / "top")], bytes(32), lambda: False)
    assert (len(source.files.packed), len(source.files.rest)) == divmod(106, 8)


@pytest.mark.skipif(sys.platform != "linux", reason="leases are Linux's")
def test_a_file_that_a_file_server_has_leased_is_still_read(tmp_path):
    path, files = make(tmp_path / "shared", b"leased"), LocalFiles()
    hold = (
        "import fcntl, signal, sys; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO]);"
        "fcntl.fcntl(file := open(sys.argv[1]), fcntl.F_SETLEASE, fcntl.F_WRLCK);"
        "print(flush=True); signal.sigtimedwait([signal.SIGIO], 60)"
    )
    with subprocess.Popen([sys.executable, "-c", hold, path], stdout=subprocess.PIPE) as server:
        assert server.stdout.readline()
        files.read_into(files.describe(str(path)), 0, memoryview(data := bytearray(6)))
    assert data == b"leased"
