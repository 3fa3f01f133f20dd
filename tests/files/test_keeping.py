"""Where files rest: the clear cache, the sealed copies, the quota, the purge and backups."""

import pytest

from tests.files.support import (
    GRACE_S,
    MIB,
    Wire,
    cached,
    entries,
    holds,
    listing,
    make,
    noise,
    on_clipboard,
    pasted,
    paths_in,
    sealed,
    send,
    sending,
    transfers,
)
from uniclip_actors.hosts.files import handle_of
from uniclip_actors.messages import operations as op
from uniclip_actors.testing import PASSPHRASE

CANARY = b"canary-7f3a"


def cut_off(world, *nodes):
    world.partition(*nodes)
    world.advance(seconds=30)


def test_files_are_in_the_clear_only_while_they_can_be_pasted(world, tmp_path):
    a, b = world.paired("a", "b")
    tree = {CANARY.decode(): CANARY + noise(2 * MIB), "empty": {}}
    sent = send(a, make(tmp_path / "top", tree))
    world.advance(seconds=2 * GRACE_S)
    assert on_clipboard(b) == {"top": tree}

    a.copy("the clipboard moves on")
    world.advance(seconds=GRACE_S - 10)
    assert holds(b, CANARY)
    world.advance(seconds=20)
    assert not holds(b, CANARY)
    assert not holds(a, CANARY)

    (tmp_path / "top").rename(tmp_path / "moved")
    cut_off(world, a, b)
    a.execute(op.Restore(sent.entry_id))
    b.execute(op.Restore(entries(b)[1].id))
    assert on_clipboard(a) == on_clipboard(b) == {"top": tree}


@pytest.mark.parametrize("harm", ["edited", "moved", "added"])
def test_what_an_application_does_to_pasted_files_does_not_change_history(world, tmp_path, harm):
    a, b = world.paired("a", "b")
    send(a, make(tmp_path / "top", {"note": b"original"}))
    cut_off(world, a, b)
    (top,) = paths_in(b.clipboard.read())
    if harm == "moved":
        (top / "note").unlink()
    else:
        (top / ("note" if harm == "edited" else "extra")).write_bytes(b"tampered")
    assert pasted(b) == {"top": {"note": b"original"}}


def test_a_damaged_sealed_copy_is_fetched_again_from_a_member(world, tmp_path):
    a, b = world.paired("a", "b")
    data = noise(2 * MIB)
    send(a, make(tmp_path / "file", data))
    a.copy("the clipboard moves on")
    world.advance(seconds=2 * GRACE_S)
    (tmp_path / "file").unlink()
    with sealed(b)[0].open("r+b") as blob:
        blob.seek(MIB + 5000)
        blob.write(b"rot")

    assert pasted(b, entries(b)[1].id) == {"file": data}


def test_a_large_copy_is_not_duplicated_on_its_own_device(world, tmp_path):
    a = world.founded("a")
    a.execute(op.UpdateSettings({"files.automatic_bytes_max": 10}))
    for data, count in ((b"more than ten bytes", 0), (b"fewer", 1)):
        a.copy(listing(make(tmp_path / str(count), data)))
        world.advance(seconds=10)
        assert len(sealed(a)) == count


def test_past_the_quota_the_oldest_files_leave_but_pinned_ones_stay(world, tmp_path):
    a, b = world.paired("a", "b")
    b.execute(op.UpdateSettings({"files.quota_bytes": 2500}))
    sizes = {"pinned": 1000, "oldest": 1000, "newest": 1000, "oversize": 3000}
    for name, size in sizes.items():
        send(a, make(tmp_path / name, noise(size)))
    ids = {entry.preview: entry.id for entry in entries(b)}
    b.execute(op.PinEntry(ids["pinned"]))
    a.copy("the clipboard moves on")
    world.advance(seconds=2 * GRACE_S)

    cut_off(world, a, b)
    lost = [name for name in sizes if b.execute(op.Paste(ids[name])) == "lost"]
    assert lost == ["oldest", "oversize"]
    world.heal()
    world.advance(seconds=60)
    assert pasted(b, ids["oldest"]) == {"oldest": noise(1000)}


def test_a_purge_destroys_every_copy_and_record_but_not_the_users_files(world, tmp_path):
    a, b = world.paired("a", "b")
    file = make(tmp_path / CANARY.decode(), CANARY)
    send(a, file)
    world.advance(seconds=5)
    assert holds(b, CANARY)

    for node in (a, b):
        assert sealed(node)
        receipt = node.execute(op.DeleteEntries((entries(node)[0].id,), forever=True))
        assert receipt.outcome == "success"
        assert (cached(node), sealed(node), transfers(node)) == ([], [], ())
        assert not holds(node, CANARY)
    assert file.read_bytes() == CANARY


def test_an_entry_in_transfer_cannot_be_binned(world, tmp_path):
    a, _ = world.paired("a", "b")
    world.network.delay_s = 0.1
    wire, pending = Wire(world), a.submit(sending(make(tmp_path / "big", noise(16 * MIB))))
    wire.run_to(MIB)
    delete = op.DeleteEntries((entries(a)[0].id,))

    assert a.execute(delete).outcome != "success"
    world.run_until(pending.future.done)
    assert a.execute(delete).outcome == "success"


def test_deleting_a_queued_send_takes_it_back(world, tmp_path):
    a, b = world.paired("a", "b")
    cut_off(world, a, b)
    a.execute(op.DeleteEntries((send(a, make(tmp_path / "file", b"data")).entry_id,)))
    world.heal()
    world.advance(seconds=60)
    assert (transfers(a)[0].state, entries(b)) == ("cancelled", ())


def test_a_backup_brings_files_to_another_profile(world, tmp_path):
    a, fresh = world.founded("a"), world.founded("fresh")
    copies = [{"top": {"big": noise(2 * MIB + 1), "small": b"s"}}, {"empty": b""}]
    for copy in copies:
        ((name, tree),) = copy.items()
        send(a, make(tmp_path / name, tree))
    backup = handle_of(tmp_path / "backup")
    a.execute(op.CreateBackup(backup, "a passphrase of its own"))

    for _ in range(2):
        fresh.execute(op.RestoreBackup(backup, "a passphrase of its own"))
    world.advance(seconds=7200)

    assert [pasted(fresh, entry.id) for entry in reversed(entries(fresh))] == copies


def rest(node, how):
    """Gives what brings the node back."""
    if how == "lock":
        node.execute(op.Lock())
        return lambda: node.execute(op.Unlock(PASSPHRASE))
    node.execute(op.Shutdown())
    return node.restart


@pytest.mark.parametrize("how", ["lock", "stop"])
def test_locking_or_stopping_seals_all_files_but_those_on_the_clipboard(world, tmp_path, how):
    a, b = world.paired("a", "b")
    send(a, make(tmp_path / CANARY.decode(), CANARY))
    send(a, make(tmp_path / "current", b"still pasteable"))
    assert holds(b, CANARY) and not sealed(b)

    come_back = rest(b, how)
    assert not holds(b, CANARY)
    assert on_clipboard(b) == {"current": b"still pasteable"}

    a.crash()
    come_back()
    assert pasted(b, entries(b)[1].id) == {CANARY.decode(): CANARY}


@pytest.mark.parametrize("how", ["lock", "stop", "wait", "wait and rot"])
def test_partial_files_are_sealed_while_a_transfer_rests_and_it_still_resumes(world, tmp_path, how):
    a, b = world.paired("a", "b")
    world.network.delay_s = 0.1
    tree = {CANARY.decode(): CANARY, "large": CANARY + noise(24 * MIB)}
    wire = Wire(world)
    a.submit(sending(make(tmp_path / "top", tree)))
    world.run_until(lambda: wire.bytes > 16 * MIB)
    world.partition(a, b)
    assert holds(b, CANARY)

    if how in ("lock", "stop"):
        come_back = rest(b, how)
        assert not holds(b, CANARY)
        come_back()
    else:
        world.advance(seconds=GRACE_S + 60)
        assert not holds(b, CANARY)
    if how == "wait and rot":
        with sealed(b)[0].open("r+b") as blob:
            blob.seek(3 * MIB)
            blob.write(b"rot")
    world.heal()
    world.run_until(lambda: b.clipboard.read().representations, within_s=600)

    assert on_clipboard(b) == {"top": tree}
    assert (wire.bytes < 32 * MIB) == (how != "wait and rot")
    assert not list(b.folder.rglob("*.paused"))


def test_cancelling_a_paused_transfer_removes_its_sealed_part(world, tmp_path):
    a, b = world.paired("a", "b")
    world.network.delay_s = 0.1
    a.submit(sending(make(tmp_path / "large", noise(16 * MIB))))
    Wire(world).run_to(8 * MIB)
    world.partition(a, b)
    world.advance(seconds=GRACE_S + 60)
    assert sealed(b)
    b.execute(op.CancelTransfer(transfers(b)[0].id))
    assert (sealed(b), cached(b)) == ([], [])
