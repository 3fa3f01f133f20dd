"""Handovers, takeovers, and leaving a space."""

from tests.workspace.support import (
    add,
    apply_import,
    choose,
    cut_off,
    discard,
    expel,
    fails,
    heal,
    remove,
    snippets,
    states,
    status,
)
from uniclip_actors.actors.workspace.replica import Replica
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.events.workspace import EditsReturned


def test_after_a_handover_edits_commit_without_the_old_coordinator(world):
    a, b, c = world.paired("a", "b", "c")
    add(a, "work/one", "1")
    cut_off(world, c)
    add(c, "work/two", "2")
    with fails(op.SUCCESSOR_OFFLINE):
        a.execute(op.HandOverWorkspace(c.id))
    with fails(op.NOT_COORDINATOR):
        b.execute(op.HandOverWorkspace(b.id))
    assert a.execute(op.HandOverWorkspace(b.id)).coordinator == b.id
    world.advance(1)
    a.crash()
    heal(world)
    assert snippets(b) == snippets(c) == {"work/one": "1", "work/two": "2"}
    assert (status(c).term, status(c).revision) == (0, 3)


def test_the_remover_takes_over_from_the_newest_revision_within_reach(world):
    a, b, c = world.paired("a", "b", "c")
    add(a, "work/gone", "x")
    cut_off(world, b)
    add(a, "work/late", "only c saw this")
    remove(a, "work/gone")
    world.advance(1)
    a.crash()
    b.execute(op.RemoveDevice(a.id))
    world.heal()
    world.run_until(lambda: b.engine.inspect().links)
    world.advance(2)
    assert status(b).coordinator is None
    choose(c, "accept")
    world.advance(10)
    assert (status(c).coordinator, status(c).term, status(c).revision) == (b.id, 1, 4)
    assert snippets(b) == {"work/late": "only c saw this"}


def test_edits_that_the_successor_never_saw_return_to_their_authors(world):
    a, b, c = world.paired("a", "b", "c")
    add(c, "work/shared", "old")
    cut_off(world, b)
    for _ in range(3):  # The old term runs on to numbers that the new one will use too.
        add(a, "work/orphan", "its author is removed")
    lost = [add(c, "work/mine", "from c"), add(c, "work/shared", "from c")]
    expel(world, b, a)
    add(b, "work/shared", "from b")
    assert {each.state for each in lost} == {"committed"}
    heal(world)
    choose(c, "accept")
    world.advance(5)
    (returned,) = [event for event in c.events if isinstance(event, EditsReturned)]
    assert returned.edit_ids == tuple(each.edit_id for each in lost)
    assert snippets(b) == snippets(c) == {"work/mine": "from c", "work/shared": "from b"}
    assert [(x.edit_id, x.state, x.returned) for x in status(c).drafts] == [
        (lost[1].edit_id, "conflict", True)
    ]
    assert "work/orphan" in snippets(c, "former")


def test_what_a_removed_coordinator_deleted_unseen_by_its_successor_stays_deleted(world, tmp_path):
    a, b, c, d = world.paired("a", "b", "c", "d")
    for path in ("work/gone", "work/rewritten", "work/kept", "old/one", "refilled/one"):
        add(a, path, "old")
    world.advance(1)
    b.execute(op.PublishBoard("work", "work.md", str(tmp_path), plaintext_confirmed=True))
    cut_off(world, b)
    remove(a, "work/gone")
    remove(a, "work/rewritten")
    for operation in (
        op.RemoveBoard("old"),
        op.RemoveBoard("refilled"),
        op.UnpublishBoard("work.md"),
    ):
        a.execute(operation)
    expel(world, b, a)
    add(b, "work/rewritten", "new")
    add(b, "refilled/two", "new")
    assert "work/gone" in snippets(b)
    heal(world)
    choose(c, "accept")
    choose(d, "accept")
    world.advance(5)
    for node in (b, c, d):
        assert snippets(node) == {
            "work/rewritten": "new",
            "work/kept": "old",
            "refilled/two": "new",
        }
        assert (states(node), status(node).outputs) == ([], ())
    with fails(op.NO_SUCH_BOARD):
        b.execute(op.ListSnippets("old"))


def test_what_a_member_deleted_before_its_own_removal_survives_a_takeover(world, monkeypatch):
    a, b, c, d = world.paired("a", "b", "c", "d")
    add(a, "work/gone", "x")
    world.advance(1)
    cut_off(world, b)
    remove(d, "work/gone")
    expel(world, c, d, accepted_by=[a])
    add(a, "work/late", "x")
    world.advance(1)
    a.crash()
    with monkeypatch.context() as patch:  # So b hears of the removal, but gets no revision.
        patch.setattr(Replica, "serve", lambda *_: None)
        heal(world)
        choose(b, "accept")
        world.advance(5)
    cut_off(world, b)
    expel(world, b, a)
    assert snippets(b) == {"work/gone": "x"}
    heal(world)
    choose(c, "accept")
    world.advance(5)
    assert snippets(b) == snippets(c) == {}


def test_discarding_a_conflict_does_not_drop_a_removed_coordinators_deletion(world):
    a, b, c = world.paired("a", "b", "c")
    add(a, "work/gone", "x")
    world.advance(1)
    cut_off(world, b)
    remove(a, "work/gone")
    add(c, "work/shared", "from c")
    expel(world, b, a)
    add(b, "work/shared", "from b")
    heal(world)
    choose(c, "accept")
    world.advance(5)
    assert (states(c), "work/gone" in snippets(b)) == (["conflict", "queued"], True)
    discard(c)
    world.advance(5)
    assert snippets(b) == snippets(c) == {"work/shared": "from b"}


def test_a_joiner_gets_the_boards_while_the_successor_is_away(world):
    a, b, c = world.paired("a", "b", "c")
    add(a, "work/one", "1")
    a.execute(op.HandOverWorkspace(b.id))
    world.advance(1)
    b.crash()
    c.execute(op.RemoveDevice(b.id))
    world.advance(1)
    c.crash()
    choose(a, "accept")
    world.join(joiner := world.start("joiner"), a)
    world.advance(5)
    assert (snippets(joiner), status(joiner).coordinator) == ({"work/one": "1"}, None)


def test_a_member_that_applied_the_removal_refuses_the_old_term(world):
    a, b, c, d = world.paired("a", "b", "c", "d")
    cut_off(world, [b, c], [a, d])
    add(a, "work/late", "x")
    b.execute(op.RemoveDevice(a.id))
    world.advance(1)
    b.crash()
    choose(c, "accept")
    a.crash()
    heal(world)
    choose(d, "accept")
    c.copy("the two do talk")
    world.advance(5)
    assert d.text == "the two do talk"
    assert (snippets(c), snippets(d)) == ({}, {"work/late": "x"})
    assert add(c, "work/next", "y").state == "queued"
    b.restart()
    world.advance(60)
    assert snippets(b) == snippets(c) == snippets(d)
    assert (status(d).coordinator, states(c)) == (b.id, [])


def test_the_role_passes_on_when_the_successor_is_removed_too(world):
    a, b, c = world.paired("a", "b", "c")
    add(a, "work/one", "1")
    world.advance(1)
    a.crash()
    b.execute(op.RemoveDevice(a.id))
    world.advance(1)
    b.crash()
    choose(c, "accept")
    expel(world, c, b)
    assert add(c, "work/two", "2").state == "committed"
    assert (status(c).term, len(snippets(c))) == (2, 2)


def test_a_removed_device_reads_its_boards_and_keeps_them_through_a_reset(world):
    a, b = world.paired("a", "b")
    add(a, "work/one", "1")
    expel(world, a, b, accepted_by=[b])
    assert snippets(b) == {"work/one": "1"}
    with fails(op.WORKSPACE_READ_ONLY):
        add(b, "work/two", "2")
    b.execute(op.ResetSpace())
    assert snippets(b) == {}
    assert apply_import(b, None).added == 1
    assert snippets(b) == {"work/one": "1"}
    b.execute(op.ForgetFormerBoards())
    assert snippets(b, "former") == {}


def test_an_outbox_from_another_space_is_readable_and_never_sent(world):
    a, b = world.paired("a", "b")
    add(a, "work/one", "1")
    world.advance(1)
    cut_off(world, a)
    add(b, "work/one", "changed")
    add(b, "work/two", "2")
    b.execute(op.ResetSpace())
    world.join(b, other := world.founded("other"))
    heal(world)
    assert (snippets(other), snippets(b), states(b)) == ({}, {}, [])
    assert snippets(a) == {"work/one": "1"}
    kept = {"work/one": "1", "work/one (draft)": "changed", "work/two": "2"}
    assert snippets(b, "former") == kept
    apply_import(b, None)
    assert snippets(other) == kept


def test_a_founder_that_is_removed_and_joins_again_follows_the_new_term(world):
    a, b = world.paired("a", "b")
    add(a, "work/one", "1")
    expel(world, b, a, accepted_by=[a])
    a.execute(op.ResetSpace())
    world.join(a, b)
    world.advance(5)
    assert add(a, "work/two", "2").state == "committed"
    assert snippets(a) == snippets(b) == {"work/one": "1", "work/two": "2"}


def test_a_device_that_recovers_to_another_branch_takes_its_workspace(world):
    a, b, c, d = world.paired("a", "b", "c", "d")
    add(a, "work/common", "x")
    d.crash()
    cut_off(world, [a, b], c)
    expel(world, a, d, accepted_by=[b])
    add(b, "work/kept", "x")
    expel(world, c, a)
    assert add(c, "work/abandoned", "x").state == "committed"
    heal(world)
    choose(c, "switch")
    world.advance(60)
    assert (status(c).term, status(c).coordinator) == (0, a.id)
    assert snippets(c).keys() == {"work/common", "work/kept"}
    assert apply_import(c, None).added == 1
    assert snippets(a).keys() == {"work/common", "work/kept", "work/abandoned"}


def test_a_coordinator_that_changes_branch_keeps_its_revisions(world):
    a, b, c, d = world.paired("a", "b", "c", "d")
    c.crash()
    d.crash()
    cut_off(world, a)
    expel(world, a, c)
    expel(world, b, d)
    add(a, "work/one", "1")
    add(b, "work/two", "2")
    heal(world)
    choose(a, "switch")
    world.advance(60)
    assert snippets(a) == snippets(b) == {"work/one": "1", "work/two": "2"}
    assert status(b).revision == 2
