"""When the session is rebuilt, and what happens when that fails."""

import pytest

from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.events.network import NetworkRebuilt
from uniclip_actors.messages.mail.engine import Emitted
from uniclip_actors.messages.operations.engine import QueryStatus, Shutdown
from uniclip_actors.messages.operations.network import NETWORK_DOWN, PORT_IN_USE, RecoverNetwork
from uniclip_actors.messages.operations.space import QuerySettings
from uniclip_actors.runtime.network import NetworkChanged


def rebuilds(station):
    return sum(isinstance(each.event, NetworkRebuilt) for each in station.received(Emitted))


def lose_peer(rig, a):
    rig.network.partition(["b"])
    rig.until(lambda: not a.presence.links)


@pytest.mark.parametrize("change_comes_first", [True, False])
def test_a_peer_lost_as_the_network_changed_causes_one_rebuild(simulated, change_comes_first):
    a, b = simulated.pair()
    if change_comes_first:
        a.tell(NetworkChanged())
    lose_peer(simulated, a)
    if not change_comes_first:
        a.tell(NetworkChanged())
    simulated.advance(3.9)
    assert rebuilds(a) == 0  # Two rounds of dialling come first.
    simulated.advance(1)
    assert rebuilds(a) == 1
    a.tell(NetworkChanged())
    simulated.advance(600)
    assert (rebuilds(a), rebuilds(b)) == (1, 0)

    simulated.network.heal()
    simulated.until(lambda: a.syncs_with(b))
    a.tell(NetworkChanged())
    lose_peer(simulated, a)
    simulated.advance(60)
    assert rebuilds(a) == 2


@pytest.mark.parametrize("story", ["went away", "went long ago", "stale change", "cold start"])
def test_nothing_else_causes_a_rebuild(simulated, story):
    a, _ = simulated.pair()
    if story == "stale change":
        a.tell(NetworkChanged())
        simulated.advance(60)
    lose_peer(simulated, a)
    if story == "went long ago":
        simulated.advance(60)
    if story == "cold start":
        a.stop()
        a.start()
    if story in ("went long ago", "cold start"):
        a.tell(NetworkChanged())
    simulated.advance(600)
    assert rebuilds(a) == 0


def test_a_fresh_successful_dial_clears_the_failure(simulated):
    a, b = simulated.pair()
    a.tell(NetworkChanged())
    lose_peer(simulated, a)
    c = simulated.station("c")
    c.know(a, dial=False)
    a.know(b, c)
    simulated.advance(60)
    assert a.syncs_with(c)
    assert rebuilds(a) == 0


def test_a_rebuild_on_request_links_again(rig):
    a, b = rig.pair()
    before = a.presence.links[b.id].binding
    assert a.execute(RecoverNetwork()) is None
    rig.until(lambda: a.syncs_with(b) and a.presence.links[b.id].binding != before)


def test_a_failing_rebuild_is_shared_and_retried_and_keeps_the_gate_shut(world, monkeypatch):
    a, b = world.paired("a", "b")
    world.network.ports_taken.add("a")
    stack, tries_s, began_s = world.network.nodes["a"], [], world.scheduler.now_s
    start = stack.start

    def noting_start(*arguments):
        tries_s.append(round(world.scheduler.now_s - began_s))
        return start(*arguments)

    monkeypatch.setattr(stack, "start", noting_start)
    first = a.submit(RecoverNetwork())
    world.advance(5)
    with pytest.raises(EngineError) as second:
        a.execute(RecoverNetwork())
    world.advance(600)
    assert tries_s == [0, 1, 3, 8, 18, 48]
    assert first.future.exception().failure == second.value.failure == NETWORK_DOWN
    assert NETWORK_DOWN.retryable
    status = a.execute(QueryStatus())
    assert (status.peers_online, status.listening_port) == (0, None)
    assert PORT_IN_USE.advice in status.concerns
    assert a.execute(QuerySettings())

    world.network.ports_taken.clear()
    a.execute(RecoverNetwork())
    world.advance(1)
    a.copy("back")
    world.run_until(lambda: b.text == "back")
    assert not a.execute(QueryStatus()).concerns


def test_shutdown_cancels_a_rebuild(world):
    a = world.founded("a")
    world.network.ports_taken.add("a")
    rebuild = a.submit(RecoverNetwork())
    a.execute(Shutdown(grace_s=0))
    assert isinstance(rebuild.future.exception(0), EngineError)
