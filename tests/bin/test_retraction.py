import pytest

from tests.history.support import binned, copy, entries, previews
from uniclip_actors.messages import operations as op
from uniclip_actors.testing import World


def retract(node, text):
    (entry,) = (entry for entry in entries(node) if entry.preview == text)
    return node.execute(op.DeleteEntries((entry.id,), everywhere=True))


def holdings(node):
    return previews(node), binned(node)


def test_the_origin_purges_everywhere_and_offline_members_on_their_return(world):
    a, b, c = world.paired("a", "b", "c")
    copy(a, "oops")
    c.crash()
    assert set(retract(a, "oops").retracting_from) == {b.id, c.id}
    world.advance(5)
    assert (holdings(a), holdings(b)) == (([], ["oops"]), ([], []))
    a.restart()
    c.start()
    world.advance(30)
    assert holdings(c) == ([], [])


def test_another_member_only_moves_the_entry_to_the_bin_even_after_copying_it_too(world):
    a, b, c = world.paired("a", "b", "c")
    copy(a, "shared")
    copy(b, "shared")
    retract(b, "shared")
    world.advance(5)
    assert holdings(a) == holdings(c) == ([], ["shared"])


def test_a_retraction_names_the_copy_and_not_its_content(world):
    a, b = world.paired("a", "b")
    a.execute(op.SendText("same", targets=()))
    b.execute(op.SendText("same", targets=()))
    retract(a, "same")
    world.advance(5)
    assert holdings(b) == (["same"], [])


def test_a_copy_that_arrives_after_its_retraction_is_not_saved_pasted_or_served(world):
    a, b, c = world.paired("a", "b", "c")
    world.partition(c)
    world.advance(30)
    copy(a, "oops")
    world.partition(a, b, c)
    world.advance(30)
    retract(a, "oops")
    world.bridge(a, c)
    world.advance(60)
    world.bridge(b, c)
    world.advance(60)
    assert (previews(b), holdings(c)) == (["oops"], ([], []))
    assert [b"oops" in node.clipboard.texts_held for node in (b, c)] == [True, False]
    assert c.execute(op.Paste()) is op.Unavailable.NOTHING_ACTIVE


@pytest.mark.parametrize("switched_off", [0, 1])
def test_a_retraction_waits_while_sync_is_off_at_either_end(world, switched_off):
    nodes = a, b = world.paired("a", "b")
    copy(a, "oops")
    nodes[switched_off].execute(op.UpdateSettings({"sync.enabled": False}))
    retract(a, "oops")
    world.advance(20)
    assert previews(b) == ["oops"]
    nodes[switched_off].execute(op.UpdateSettings({"sync.enabled": True}))
    world.advance(60)
    assert holdings(b) == ([], [])


@pytest.mark.parametrize("point", range(1, 30, 2))
def test_a_crash_of_the_receiver_does_not_lose_a_retraction(point):
    with World(point) as world:
        a, b = world.paired("a", "b")
        copy(a, "oops")
        world.advance(3)
        b.crash_at_commit(point)
        retract(a, "oops")
        world.advance(1)
        assert not b.alive
        b.restart()
        world.advance(20)
        assert holdings(b) == ([], [])
