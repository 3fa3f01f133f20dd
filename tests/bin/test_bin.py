import pytest
from msgspec.structs import replace

from tests.history.support import (
    DAY_S,
    binned,
    blobs,
    copy,
    entries,
    failure_of,
    found,
    noise,
    previews,
    snapshot,
)
from uniclip_actors.actors.clipboard.purging import Purging
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.mail.bin import PurgeStep, Step
from uniclip_actors.messages.operations.clipboard import Unavailable
from uniclip_actors.messages.values import URI_LIST
from uniclip_actors.messages.wire.clipboard import Fetch
from uniclip_actors.testing import World
from uniclip_actors.testing.node import NodeCrashedError

CLIP = snapshot(text=b"secret words", png=noise(200_000))


@pytest.fixture
def desk(world):
    return world.founded("desk")


def delete(node, *entry_ids, **options):
    return node.execute(op.DeleteEntries(entry_ids, **options))


def restore(node, *entry_ids):
    return node.execute(op.ExecutePlan(node.execute(op.PrepareRestore(entry_ids))))


def verdict(receipt):
    return (receipt.outcome, *(blocker.obstacle for blocker in receipt.blockers))


def test_a_restored_entry_has_its_pin_its_tags_and_its_place(desk):
    _, middle, _ = (copy(desk, text) for text in ("first", "middle", "last"))
    desk.execute(op.PinEntry(middle))
    desk.execute(op.TagEntry(middle, add=("work",)))
    before = entries(desk)
    delete(desk, middle)
    assert (previews(desk), binned(desk)) == (["last", "first"], ["middle"])
    assert (found(desk, "middle"), desk.execute(op.ListTags())) == ([], {})
    assert desk.execute(op.Paste(middle)) is Unavailable.NOT_FOUND
    assert verdict(restore(desk, middle)) == ("success",)
    assert (entries(desk), binned(desk), found(desk, "middle")) == (before, [], [middle])


def test_a_deleted_entry_is_not_served_and_its_content_makes_a_new_one(desk):
    first = copy(desk, "again")
    delete(desk, first)
    assert desk.execute(op.Paste()) is Unavailable.NOTHING_ACTIVE
    second = copy(desk, "again")
    delete(desk, first, forever=True)
    assert first != second and found(desk, "again") == [second]
    delete(desk, second, forever=True)
    desk.restart()
    assert copy(desk, "again") not in (first, second)


def test_one_unknown_id_stops_the_whole_deletion(desk):
    receipt = delete(desk, copy(desk, "stays"), "abc123")
    assert receipt.blockers == (op.Blocker(op.Obstacle.NOT_FOUND, "abc123"),)
    assert (receipt.outcome, previews(desk)) == ("rejected", ["stays"])


def test_more_entries_than_one_notice_holds_are_deleted_and_restored(desk):
    ids = [copy(desk, f"item {number}") for number in range(520)]
    delete(desk, *ids)
    assert found(desk, "item") == []
    restore(desk, *ids[:300])
    assert found(desk, "item") == ids[299:249:-1]
    assert desk.execute(op.ClearHistory()).erased["history"] == 520


def test_preparing_changes_nothing_and_a_replay_gives_the_saved_receipt(desk):
    delete(desk, entry_id := copy(desk, CLIP))
    commits = desk.disk.points
    plan = desk.execute(op.PrepareRestore((entry_id,)))
    desk.execute(op.PreparePurge((entry_id,)))
    assert desk.disk.points == commits
    receipt = desk.execute(op.ExecutePlan(plan))
    delete(desk, entry_id)
    desk.restart()
    assert desk.execute(op.ExecutePlan(plan)) == receipt
    assert desk.execute(op.ListBinReceipts(operation_id=plan.operation_id)) == (receipt,)
    assert binned(desk) == ["secret words"]


@pytest.mark.parametrize("prepare", [op.PreparePurge, op.PrepareRestore])
def test_a_plan_for_an_earlier_stay_conflicts(desk, prepare):
    delete(desk, entry_id := copy(desk, CLIP))
    plan = desk.execute(prepare((entry_id,)))
    restore(desk, entry_id)
    delete(desk, entry_id)
    assert verdict(desk.execute(op.ExecutePlan(plan))) == ("conflict", "entry_changed")
    assert binned(desk) == ["secret words"]


def test_an_altered_plan_does_nothing(desk):
    delete(desk, one := copy(desk, "one"), two := copy(desk, "two"))
    plan, other = desk.execute(op.PrepareRestore((one,))), desk.execute(op.PreparePurge((two,)))
    for changes in (
        {"action": op.BinAction.PURGE},
        {"targets": other.targets},
        {"operation_id": other.operation_id},
        {"prepared_at_ms": plan.prepared_at_ms + 1},
        {"digest": other.digest},
        {"seal": other.seal},
    ):
        assert failure_of(desk, op.ExecutePlan(replace(plan, **changes))) == "plan_altered"
    assert len(binned(desk)) == 2


def test_a_rejection_is_saved_and_a_plan_does_not_outlive_its_receipt(desk):
    entry_id = copy(desk, "live")
    plan = replace(desk.execute(op.PreparePurge((entry_id,))), blockers=())
    receipt = desk.execute(op.ExecutePlan(plan))
    assert verdict(receipt) == ("rejected", "not_in_bin")
    delete(desk, entry_id)
    assert desk.execute(op.ExecutePlan(plan)) == receipt
    desk.skew_clock(31 * DAY_S)
    restore(desk, entry_id)
    assert receipt not in desk.execute(op.ListBinReceipts())
    assert verdict(desk.execute(op.ExecutePlan(plan))) == ("rejected", "plan_expired")


def test_shared_files_are_retained_and_a_manifest_is_never_widened(world, desk, tmp_path):
    (path := tmp_path / "a.txt").write_text("content")
    delete(desk, first := desk.execute(op.SendFiles((str(path),))).entry_id)
    second = desk.execute(op.SendFiles((str(path),))).entry_id
    world.advance(5)
    plans = [desk.execute(op.PreparePurge((first,)))]
    assert [share.owner for share in plans[0].manifest if share.retained] == ["file transfer"]
    delete(desk, second)
    plans.append(desk.execute(op.PreparePurge((second,))))
    assert verdict(desk.execute(op.ExecutePlan(plans[0]))) == ("success",)
    assert verdict(desk.execute(op.ExecutePlan(plans[1]))) == ("conflict", "manifest_changed")
    restore(desk, second)
    assert desk.execute(op.Paste(second)).get(URI_LIST)
    assert delete(desk, second, forever=True).erased["file transfer"] == 1
    assert path.read_text() == "content"


def test_an_entry_in_transfer_cannot_be_deleted(world):
    a, b = world.paired("a", "b")
    world.watchers.append(
        lambda node, _, letter: (
            isinstance(getattr(letter.message, "message", 0), Fetch) and world.partition(a, b)
        )
    )
    large = op.Send(snapshot(png=noise(3 << 20)), wait_for_delivery=False)
    entry_id = a.execute(large).entry_id
    assert verdict(delete(a, entry_id, forever=True)) == ("rejected", "in_use")
    world.watchers.clear()
    world.heal()
    world.run_until(lambda: b.clipboard.read().size == 3 << 20)
    world.advance(5)
    assert verdict(delete(a, entry_id, forever=True)) == ("success",)


@pytest.mark.parametrize("head_start_s", [0, 0.0002, 0.0005, 0.001, 0.002])
@pytest.mark.parametrize("deletion_first", [False, True])
def test_a_restore_that_races_a_purge_never_brings_the_entry_back(
    world, desk, head_start_s, deletion_first
):
    entry_id = copy(desk, CLIP)
    copy(desk, "other")
    operations = [op.Restore(entry_id), op.DeleteEntries((entry_id,), forever=True)]
    pending = []
    for operation in operations[:: -1 if deletion_first else 1]:
        pending.append(desk.submit(operation))
        world.advance(head_start_s)
    world.advance(5)
    purged = pending[not deletion_first].wait().outcome == "success"
    assert found(desk, "secret") == ([] if purged else [entry_id])


def whole_or_gone(node, entry_id):
    if binned(node):
        assert verdict(restore(node, entry_id)) == ("success",)
    if node.execute(op.Paste(entry_id)) == CLIP:
        assert found(node, "secret") == [entry_id]
        return "whole"
    assert (previews(node), found(node, "secret"), blobs(node)) == (["other"], [], [])
    return "gone"


def purge_plan(node, entry_id):
    delete(node, entry_id)
    return op.ExecutePlan(node.execute(op.PreparePurge((entry_id,))))


def restore_plan(node, entry_id):
    delete(node, entry_id)
    return op.ExecutePlan(node.execute(op.PrepareRestore((entry_id,))))


@pytest.mark.parametrize(
    ("prepare", "endings"),
    [
        (lambda _, id: op.DeleteEntries((id,)), {"whole"}),
        (lambda _, id: op.DeleteEntries((id,), forever=True), {"whole", "gone"}),
        (purge_plan, {"whole", "gone"}),
        (restore_plan, {"whole"}),
    ],
    ids=["delete", "forever", "purge", "restore"],
)
def test_a_crash_at_any_commit_ends_whole_or_gone_with_one_receipt(prepare, endings):
    seen, outcomes = set(), set()
    for point in range(1, 100):
        with World(point) as world:
            desk = world.founded("desk")
            entry_id = copy(desk, CLIP)
            copy(desk, "other")
            operation = prepare(desk, entry_id)
            earlier = len(desk.execute(op.ListBinReceipts()))
            desk.crash_at_commit(point)
            try:
                desk.execute(operation)
                break
            except NodeCrashedError:
                desk.crash()
            desk.crash_at_commit(point % 7 or None)  # Recovery may crash too.
            desk.start()
            world.advance(1)
            desk.restart()
            world.advance(5)
            receipts = desk.execute(op.ListBinReceipts())
            receipts = receipts[: len(receipts) - earlier]
            assert len(receipts) == (point > 1), "only a crash before the intent leaves none"
            outcomes.update(map(verdict, receipts))
            seen.add(ending := whole_or_gone(desk, entry_id))
            if receipts and receipts[0].action == "purge":
                assert (ending == "gone") == (receipts[0].outcome == "success")
    assert (seen, outcomes) == (endings, {("success",), ("conflict", "interrupted")})


def when(world, step, act):
    """Acts once, as the first participant is given that step."""

    def watch(node, receiver, letter):
        if isinstance(letter.message, PurgeStep) and letter.message.step is step:
            world.watchers.remove(watch)
            act()

    world.watchers.append(watch)


@pytest.mark.parametrize("actor", ["history", "search", "bin", "clipboard sync", "file transfer"])
@pytest.mark.parametrize("step", [Step.FENCE, Step.ERASE, Step.RELEASE])
def test_an_actor_that_fails_in_mid_purge_leaves_the_entry_whole_or_gone(world, desk, actor, step):
    entry_id = copy(desk, CLIP)
    copy(desk, "other")
    when(world, step, lambda: desk.kill_actor(actor))
    failure_of(desk, op.DeleteEntries((entry_id,), forever=True))
    world.advance(60)
    (receipt,) = desk.execute(op.ListBinReceipts())
    ending = whole_or_gone(desk, entry_id)
    assert (receipt.outcome, ending) in (("success", "gone"), ("conflict", "whole"))
    assert ending == "gone" or (step is Step.FENCE and desk.execute(op.Restore(entry_id)).duplicate)


def test_an_unfinished_purge_guards_its_entry_until_it_can_finish(world, desk):
    entry_id = copy(desk, CLIP)
    copy(desk, "other")
    when(world, Step.ERASE, lambda: setattr(desk.disk, "full", True))
    assert verdict(delete(desk, entry_id, forever=True)) == ("pending_recovery",)
    world.advance(100)
    assert "purge is unfinished" in " ".join(desk.execute(op.QueryStatus()).concerns)
    desk.disk.full = False
    assert verdict(restore(desk, entry_id)) == ("rejected", "being_purged")
    assert verdict(delete(desk, entry_id, forever=True)) == ("rejected", "being_purged")
    assert desk.execute(op.Resend(entry_id)) is Unavailable.NOT_FOUND
    assert list(map(verdict, desk.execute(op.ReconcileBin()))) == [("success",)]
    assert whole_or_gone(desk, entry_id) == "gone"


def test_a_silent_participant_keeps_the_guard_and_a_wider_manifest_needs_a_new_grant(
    world, desk, monkeypatch
):
    entry_id = copy(desk, CLIP)
    copy(desk, "other")
    take = Purging.take

    def gained_a_resource(purging, step):
        wider = step.entry_ids if step.step is Step.ERASE else (*step.entry_ids, "new")
        take(purging, replace(step, entry_ids=wider))

    when(world, Step.ERASE, lambda: monkeypatch.setattr(Purging, "take", lambda *_: None))
    assert verdict(delete(desk, entry_id, forever=True)) == ("pending_recovery",)
    monkeypatch.setattr(Purging, "take", gained_a_resource)
    desk.restart()
    (receipt,) = desk.execute(op.ReconcileBin())
    assert verdict(receipt) == ("pending_recovery", "manifest_changed")
    assert verdict(restore(desk, entry_id)) == ("rejected", "being_purged")
    (receipt,) = desk.execute(op.ReconcileBin(accept_changes=True))
    assert (receipt.outcome, whole_or_gone(desk, entry_id)) == ("success", "gone")


def test_a_participant_that_keeps_a_resource_makes_it_a_partial_failure(world, desk, monkeypatch):
    take = Purging.take
    with monkeypatch.context() as patch:
        patch.setattr(Purging, "take", lambda it, step: take(it, replace(step, step=Step.SURVEY)))
        receipt = delete(desk, copy(desk, CLIP), forever=True)
        assert (receipt.outcome, receipt.erased["clipboard sync"]) == ("partial_failure", 0)
    world.advance(10)
    (receipt,) = desk.execute(op.ListBinReceipts())
    assert (receipt.outcome, receipt.erased["clipboard sync"]) == ("success", 1)


def test_a_link_in_a_blobs_place_is_not_followed(desk, tmp_path):
    entry_id = copy(desk, CLIP)
    (precious := tmp_path / "precious").write_text("mine")
    (blob,) = blobs(desk)
    blob.unlink()
    blob.symlink_to(precious)
    assert verdict(delete(desk, entry_id, forever=True)) == ("success",)
    assert precious.read_text() == "mine"
