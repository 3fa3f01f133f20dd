import pytest

from uniclip_actors import EngineError
from uniclip_actors.messages import events
from uniclip_actors.messages import operations as op


def states(node):
    return [event.state for event in node.events if isinstance(event, events.StateChanged)]


def test_the_whole_cycle_is_announced_in_order(world):
    a = world.founded("a")
    for step in (op.Quiesce(), op.Suspend(), op.Resume(), op.Shutdown()):
        a.execute(step)
    assert states(a) == [
        "quiescing",
        "quiesced",
        "suspended",
        "running",
        "shutting_down",
        "stopped",
    ]
    with pytest.raises(EngineError, match="suspended or stopped"):
        a.submit(op.QueryStatus())


@pytest.mark.parametrize("step", [op.Quiesce(), op.Suspend()])
def test_only_a_running_engine_takes_operations(world, step):
    a = world.founded("a")
    a.execute(step)
    with pytest.raises(EngineError) as raised:
        a.execute(op.SendText("no"))
    assert raised.value.code == "not_running"
    a.execute(op.Resume())
    assert a.execute(op.SendText("yes")).entry_id


@pytest.mark.parametrize(("grace_s", "outcome"), [(3, None), (0.1, "cancelled")])
def test_quiescing_waits_for_work_until_its_deadline(world, grace_s, outcome):
    a, _ = world.paired("a", "b")
    world.network.delay_s = 0.5
    pending = a.submit(op.SendText("slow"))
    a.execute(op.Quiesce(grace_s))
    error = pending.future.exception(0)
    assert (error and error.code) == outcome


def test_a_suspended_device_is_offline_queues_no_copy_and_catches_up_when_resumed(world):
    a, b = world.paired("a", "b")
    b.execute(op.Suspend())
    b.copy("while suspended")
    world.advance(1)
    assert a.execute(op.QueryStatus()).peers_online == 0
    a.copy("meanwhile")
    world.advance(5)
    assert b.text == "while suspended"

    b.execute(op.Resume())
    world.run_until(lambda: b.text == "meanwhile")
    world.advance(5)
    assert [entry.preview for entry in b.execute(op.ListHistory()).entries] == ["meanwhile"]


@pytest.mark.parametrize("delay_s", [0, 0.0005, 0.002, 0.004, 0.008])
def test_a_change_of_mind_at_any_moment_leaves_a_working_engine(world, delay_s):
    a = world.founded("a")
    for first in (op.Suspend(0), op.ResetSpace(), op.Lock()):
        submitted = [a.submit(first)]
        world.advance(delay_s)
        submitted.append(a.submit(op.Suspend(0)))
        world.advance(delay_s)
        a.execute(op.Resume())
        a.execute(op.Unlock())
        assert a.execute(op.SendText("still here")).entry_id
        assert all(pending.future.done() for pending in submitted)
