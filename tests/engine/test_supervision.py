from contextlib import contextmanager

import pytest

from uniclip_actors import EngineError
from uniclip_actors.engine import ROLES
from uniclip_actors.messages import catalog, events
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.mail.engine import Restarted
from uniclip_actors.testing import PASSPHRASE, World

ACTORS = ["engine", *(role.actor.address.name for role in ROLES)]


def ends(node, pending):
    return [
        event
        for event in node.events
        if isinstance(event, events.OperationFinished) and event.operation_id == pending.id
    ]


def test_every_operation_has_exactly_one_owner(world):
    bus = world.start("a").engine.bus
    for name, kind in catalog.operations().items():
        assert len(bus.readers(kind)) + issubclass(kind, op.EngineOperation) == 1, name


@pytest.mark.parametrize("actor", ACTORS)
def test_an_actor_killed_during_a_send_is_restarted_and_sync_goes_on(actor):
    for delay_s in (0, 0.001, 0.003):
        with World(seed=3) as world:
            a, b = world.paired("a", "b")
            pending = a.submit(op.SendText("during"))
            world.advance(delay_s)
            a.kill_actor(actor)
            world.advance(10)
            assert len(ends(a, pending)) == 1
            assert any(isinstance(it, events.ActorFailed) and it.actor == actor for it in a.events)

            (delivery,) = a.execute(op.SendText("after")).deliveries
            assert (delivery.state, b.text) == ("accepted", "after")
            b.copy("back")
            world.run_until(lambda a=a: a.text == "back")
            assert a.execute(op.QueryStatus()).concerns == ()


@pytest.mark.parametrize(
    ("owner", "operation"),
    [
        ("clipboard sync", op.SendText("never acknowledged")),
        ("engine", op.SendText("never acknowledged")),
        ("space session", op.ChangePassphrase("long enough", PASSPHRASE)),
    ],
)
def test_killing_the_owner_of_an_operation_fails_it(world, owner, operation):
    a, _ = world.paired("a", "b")
    world.network.delay_s = 1
    pending = a.submit(operation)
    seen = []
    world.watchers.append(lambda _, to, letter: seen.append((to, letter.operation)))
    world.run_until(lambda: (owner, pending.id) in seen)
    a.kill_actor(owner)
    world.run_until(pending.future.done)
    with pytest.raises(EngineError) as raised:
        pending.wait()
    assert (raised.value.code, raised.value.retryable) == ("internal", True)
    assert [end.outcome for end in ends(a, pending)] == ["failed"]
    assert not a.execute(op.QueryStatus()).locked


def test_restarts_show_in_the_tree(world):
    a = world.founded("a")
    a.kill_actor("history")
    world.advance(1)
    views = {view.name: view for view in a.engine.inspect().tree.children}
    assert (views["history"].restarts, views["history"].state) == (1, "running")
    assert views["clipboard sync"].restarts == 0


def test_an_actor_that_keeps_failing_shows_in_status_and_fails_its_operations(world):
    a = world.founded("a")
    a.crash()
    (store,) = a.folder.glob("data/default/control-*/*.db")
    store.write_bytes(b"rubbish" * 1000)
    a.restart()
    with pytest.raises(EngineError) as raised:
        a.execute(op.ListDevices())
    assert raised.value.code == "storage_damaged"
    assert any("membership" in concern for concern in a.execute(op.QueryStatus()).concerns)

    a.execute(op.ResetSpace())
    assert len(a.execute(op.ListDevices())) == 1


@contextmanager
def history_unopenable(node):
    (store,) = node.folder.glob("data/default/data-*/history.db")
    aside = store.rename(node.folder / "aside")
    store.mkdir()
    yield
    store.rmdir()
    aside.rename(store)


def test_a_copy_fails_with_the_cause_while_history_cannot_start_and_is_not_made_later(world):
    a = world.founded("a")
    a.execute(op.Shutdown())
    a.crash()
    with history_unopenable(a):
        a.restart()
        with pytest.raises(EngineError) as raised:
            a.execute(op.SendText("refused"))
    assert raised.value.code == "storage_unavailable"

    world.advance(90)
    a.execute(op.SendText("taken"))
    assert a.clipboard.texts_held == {b"taken"}


def test_copies_still_sync_and_do_not_pile_up_while_history_keeps_failing(world):
    a, b = world.paired("a", "b")
    with history_unopenable(a):
        a.kill_actor("history")
        a.copy("unsaved")
        world.advance(5)
    assert b.text == "unsaved"
    failures = [event.failure.code for event in a.events if isinstance(event, events.CaptureFailed)]
    assert failures == ["storage_unavailable"]


def test_a_deadline_ends_an_operation_once_although_its_owner_finishes_later(world):
    a, b = world.paired("a", "b")
    world.network.delay_s = 0.5
    pending = a.submit(op.SendText("slow"), deadline_s=0.1)
    world.advance(10)
    assert [end.failure.code for end in ends(a, pending)] == ["deadline_exceeded"]
    assert b.text == "slow"


def test_a_cancelled_operation_ends_as_cancelled(world):
    a, _ = world.paired("a", "b")
    world.network.delay_s = 0.5
    pending = a.submit(op.SendText("slow"))
    world.advance(0.1)
    pending.cancel()
    world.advance(10)
    assert [end.outcome for end in ends(a, pending)] == ["cancelled"]


@pytest.mark.parametrize(
    "operation",
    [op.SendText(7), op.SendText("\udce9"), op.Restore(""), op.CreateSpace("x" * 65, "p"), "text"],
)
def test_a_malformed_operation_is_refused_before_any_actor_sees_it(world, operation):
    with pytest.raises(EngineError) as raised:
        world.founded("a").submit(operation)
    assert raised.value.code == "invalid_operation"


def test_an_operation_that_ends_while_it_waits_in_a_mailbox_is_not_carried_out(world):
    a = world.founded("a")
    entry_id = a.execute(op.SendText("text")).entry_id
    for _ in range(200):
        a.engine.bus.post("history", Restarted("nobody"), "host", None)
    pending = a.submit(op.PinEntry(entry_id))
    pending.cancel()
    world.advance(1)
    assert [end.outcome for end in ends(a, pending)] == ["cancelled"]
    assert not a.execute(op.QueryEntry(entry_id)).entry.pinned
