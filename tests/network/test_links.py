"""Links, content sessions and streams, on the simulated network and on real sockets."""

import os
import subprocess
from contextlib import closing
from functools import partial
from itertools import combinations
from random import Random

import pytest

from tests.network.rig import SimulatedRig
from uniclip_actors.messages.mail.engine import Restarted
from uniclip_actors.messages.mail.network import Presence
from uniclip_actors.messages.values import TEXT, Capture, Kind, Representation, Snapshot
from uniclip_actors.messages.wire.clipboard import Activation, Offer, Pull


def offer(data):
    activation = Activation("5", 0, "a", (), Capture("c", "a", 0, bytes(32)), Kind.TEXT)
    return Offer(activation, Snapshot((Representation(TEXT, data),)), 0)


def test_messages_of_every_size_arrive_in_order(rig):
    a, b = rig.pair()
    sizes = [0, 1, *range(65_250, 65_530, 7), 131_038, 2 << 20, 5]
    sent = [offer(os.urandom(size)) for size in sizes]
    for message in sent:
        a.send(b, message)
    b.send(a, Pull("1"))
    rig.until(lambda: len(b.heard) == len(sent) and a.heard)
    assert (b.heard, a.heard) == (sent, [Pull("1")])
    assert a.presence.links[b.id].binding == b.presence.links[a.id].binding


@pytest.mark.parametrize("seed", range(20))
def test_devices_that_dial_each_other_at_once_keep_one_link(tmp_path, seed):
    with closing(SimulatedRig(tmp_path, seed)) as rig:
        a, b = rig.station("a"), rig.station("b")
        a.know(b)
        b.know(a)
        rig.advance(30)
        assert a.syncs_with(b)
        assert len(rig.network.ends) == 2
        for station in (a, b):
            links = [x for each in station.received(Presence) for x in each.links.values()]
            assert len({link.binding for link in links}) == 1


def test_content_flows_again_when_a_peer_restarts(rig):
    a, b = rig.pair()
    for station in (a, b):
        station.stop()
        station.start()
        rig.until(lambda: a.syncs_with(b))
    a.send(b, Pull("1"))
    rig.until(lambda: b.heard == [Pull("1")])


def test_content_needs_both_permissions_and_the_same_epoch(simulated):
    a, b = simulated.pair()
    link = a.presence.links[b.id]
    for refusal in ({"syncs": False}, {"key": b"e" * 32}):
        b.know(a, **refusal)
        simulated.advance(1)
        assert (a.presence.content, b.presence.content) == ({}, {})
        a.send(b, Pull("1"))
        b.send(a, Pull("1"))
        simulated.advance(1)
    a.know(b, key=b"e" * 32)
    simulated.until(lambda: a.syncs_with(b))
    a.send(b, Pull("2"))
    simulated.advance(1)
    assert (a.heard, b.heard) == ([], [Pull("2")])
    assert a.presence.links[b.id] == link


@pytest.mark.parametrize("size", [1, 1 << 20])
def test_content_that_races_a_roster_change_is_dropped_and_the_link_lives(simulated, size):
    a, b = simulated.pair()
    link = a.presence.links[b.id]
    simulated.network.delay_s = 0.1
    a.send(b, offer(bytes(size)))
    b.know(a, syncs=False)
    b.know(a)
    simulated.advance(1)
    a.send(b, Pull("1"))
    simulated.advance(1)
    assert b.heard == [Pull("1")]
    assert a.presence.links[b.id] == link


def test_an_actors_restart_starts_new_generations_at_both_ends(rig):
    a, b = rig.pair()
    link, content = b.presence.links[a.id], b.presence.content[a.id]
    a.publish(Restarted("clipboard sync"))
    rig.until(lambda: b.presence.content.get(a.id, content) != content)
    assert b.presence.links[a.id].generation != link.generation
    assert b.presence.links[a.id].binding == link.binding


@pytest.mark.parametrize(
    "rig", ["simulated", "real", pytest.param("webrtc", marks=pytest.mark.long)], indirect=True
)
def test_a_link_waits_for_an_actor_that_has_fallen_behind(rig):
    a, b = rig.pair()
    b.held = True
    for _ in range(40):
        a.send(b, offer(bytes(1 << 20)))
    rig.until(lambda: len(b.heard) >= 15)
    b.send(a, Pull("1"))
    rig.until(lambda: a.heard)
    assert len(b.heard) <= 17
    b.catch_up()
    rig.until(lambda: len(b.heard) == 40)


@pytest.mark.parametrize("dialler_sends", [True, False])
def test_a_stream_carries_bytes_however_they_are_cut(rig, dialler_sends):
    a, b = rig.pair()[:: 1 if dialler_sends else -1]
    data = os.urandom(3_000_000)
    a.open_stream(b, "s")
    b.open_stream(a, "s")
    near, far = a.stream("s"), b.stream("s")

    async def send():
        for piece in (data[:1], data[1:70_000], data[70_000:]):
            await near.send(piece)
        near.close()

    async def receive():
        buffer = memoryview(bytearray(len(data)))
        for piece in (buffer[:9], buffer[9:10], buffer[10:2_000_000], buffer[2_000_000:]):
            await far.receive_into(piece)
        return buffer

    a.work(send)
    received = b.work(receive)
    assert rig.until(lambda: received) == [data]
    past_the_end = b.work(lambda: far.receive_into(memoryview(bytearray(1))))
    assert isinstance(rig.until(lambda: past_the_end)[0], OSError)


def test_pausing_a_device_interrupts_its_streams(rig):
    a, b = rig.pair()
    a.open_stream(b, "s")
    b.open_stream(a, "s")
    near, far = a.stream("s"), b.stream("s")
    blocked = a.work(lambda: near.send(bytes(32 << 20)))
    waiting = a.work(lambda: near.receive_into(memoryview(bytearray(1))))
    a.know(b, syncs=False)
    rig.until(lambda: blocked and waiting and far.closed)
    assert isinstance(blocked[0], OSError)
    assert isinstance(waiting[0], OSError)
    a.open_stream(b, "t")
    assert a.stream("t") is None


def test_a_stream_that_only_one_end_asks_for_fails(simulated):
    a, b = simulated.pair()
    a.open_stream(b, "s")
    b.open_stream(a, "t")
    assert (a.stream("s"), b.stream("t")) == (None, None)


def test_no_content_or_device_id_shows_on_the_wire(simulated):
    wire = bytearray()
    simulated.network.tap = wire.extend
    a, b = simulated.pair()
    a.send(b, offer(b"canary" * 20_000))
    simulated.until(lambda: b.heard)
    assert b"uniclip link" in wire
    assert len(wire) > 120_000
    for secret in (b"canary", b"Offer", a.id.encode(), bytes.fromhex(b.id)):
        assert secret not in wire


def test_many_streams_in_a_row_each_arrive_whole(rig):
    stream_back_and_forth(rig, rig.pair(), count=80)


def stream_back_and_forth(rig, pair, count):
    random = Random(1)

    async def send(stream, data):
        await stream.send(data)
        stream.close()

    async def receive(stream, size):
        await stream.receive_into(memoryview(buffer := bytearray(size)))
        stream.close()
        return buffer

    for number in map(str, range(count)):
        a, b = random.sample(pair, 2)
        data = random.randbytes(random.choice([1, 1000, 70_000]))
        a.open_stream(b, number)
        b.open_stream(a, number)
        a.work(partial(send, a.stream(number), data))
        assert rig.until(b.work(partial(receive, b.stream(number), len(data))).copy) == [data]


@pytest.mark.parametrize("seed", range(10))
def test_links_settle_after_any_run_of_faults(tmp_path, seed):
    with closing(SimulatedRig(tmp_path, seed)) as rig:
        network, random = rig.network, Random(seed)
        stations = [rig.station(name) for name in "abc"]

        def know(station, **stance):
            station.know(*(each for each in stations if each is not station), **stance)

        faults = [
            lambda a, b: network.partition([a.name]),
            lambda a, b: network.heal(),
            lambda a, b: network.cut(a.name, b.name),
            lambda a, b: network.move(a.name),
            lambda a, b: setattr(network, "delay_s", random.choice([0.001, 0.05, 0.3])),
            lambda a, b: (a.stop(), a.start()),
            lambda a, b: a.publish(Restarted("history")),
            lambda a, b: know(a),
            lambda a, b: know(a, syncs=False),
            lambda a, b: know(a, key=b"e" * 32),
            lambda a, b: (a.open_stream(b, "s"), b.open_stream(a, "s")),
            lambda a, b: a.send(b, offer(bytes(100_000))),
        ]
        for _ in range(80):
            random.choice(faults)(*random.sample(stations, 2))
            rig.advance(random.choice([0, 0.0005, 0.002, 0.05, 1, 6]))
        network.heal()
        for station in stations:
            know(station)
        rig.advance(40)
        settled = [station.presence for station in stations]
        rig.advance(100)
        assert all(a.syncs_with(b) for a, b in combinations(stations, 2))
        assert [station.presence for station in stations] == settled


@pytest.mark.long
def test_streams_in_a_row_open_and_arrive_whole_over_a_lossy_path(webrtc):
    a, b = webrtc.pair()
    lossy = "table ip lossy { chain in { type filter hook input priority 0; %s; }; }"
    subprocess.run(["ip", "link", "set", "lo", "mtu", "1280"], check=True)
    rule = "meta l4proto udp numgen inc mod 23 == 0 drop"
    subprocess.run(["nft", "-f", "-"], input=lossy % rule, text=True, check=True)
    stream_back_and_forth(webrtc, (a, b), count=20)
