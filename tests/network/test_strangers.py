"""What a device that is no member, or that breaks the protocol, can do to a real supervisor."""

import gc
import os
import socket
import struct
import threading
from contextlib import ExitStack, suppress
from random import Random

import psutil
import pytest

from uniclip_actors.actors.session import switchboard
from uniclip_actors.crypto.identity import device_id
from uniclip_actors.crypto.sodium import dh_public
from uniclip_actors.messages.codec import encode
from uniclip_actors.messages.mail.network import Reach
from uniclip_actors.messages.wire.channel import Right
from uniclip_actors.messages.wire.clipboard import Pull
from uniclip_actors.messages.wire.network import VERSION, AskAlias, Hello, Stance
from uniclip_actors.network.addresses import split_address
from uniclip_actors.network.frames import KINDS
from uniclip_actors.network.greeting import Greeting
from uniclip_actors.network.records import record

QUESTION = encode(AskAlias(bytes(32)))


class Intruder:
    """Completes the handshake, and then sends whatever it is given."""

    def __init__(self, station, version=VERSION, key=None):
        key = key or os.urandom(32)
        self.id, self.name = device_id(dh_public(key)), "intruder"
        self.socket = connect(station)
        self._file = self.socket.makefile("rb")
        greeting = Greeting(key, Hello(version, b"", 1), os.urandom, dialled=True)
        self.socket.sendall(greeting.opening())
        self.socket.sendall(greeting.receive(memoryview(self._record()), None))
        self._transport = greeting.handshake.transport

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._file.close()
        self.socket.close()

    def send(self, *plaintexts):
        with suppress(ConnectionError):
            self.socket.sendall(
                b"".join(record(self._transport.send.encrypt(x)) for x in plaintexts)
            )

    def is_served(self):
        """Whether a fair question still gets its answer."""
        self.send(frame(1, "AskAlias", QUESTION))
        with suppress(ConnectionError):
            while message := self._record():
                if b"AliasAnswer" in self._transport.receive.decrypt(message):
                    return True
        return False

    def _record(self):
        while (length := self._file.read(2)) == bytes(2):
            pass
        return self._file.read(int.from_bytes(length))


def connect(station):
    return socket.create_connection(split_address(station.address), timeout=30)


def frame(channel, name, body, size=None, stance=1):
    size = len(body) if size is None else size
    return struct.pack(">BIIB", channel, stance, size, len(name)) + name.encode() + body


def is_closed(sock):
    sock.setblocking(False)
    try:
        return sock.recv(1) == b""
    except OSError as error:
        return isinstance(error, ConnectionError)


@pytest.mark.parametrize(
    "plaintexts",
    [
        pytest.param([b""], id="no header"),
        pytest.param([frame(99, "AskAlias", QUESTION)], id="unknown channel"),
        pytest.param([frame(1, "Nonsense", QUESTION)], id="unknown type"),
        pytest.param([frame(0, "AskAlias", QUESTION)], id="type of another channel"),
        pytest.param([frame(1, "AskAlias", b"", size=(1 << 32) - 1)], id="too long"),
        pytest.param([frame(1, "AskAlias", QUESTION, size=1)], id="longer than it says"),
        pytest.param([frame(1, "AskAlias", b"", size=5), bytes(6)], id="body overruns"),
        pytest.param([frame(1, "AskAlias", b"", size=5), b""], id="body makes no progress"),
        pytest.param([frame(1, "AskAlias", b"\xc1")], id="not MessagePack"),
        pytest.param([frame(1, "AskAlias", b"\x91" * 4000)], id="deep nesting"),
        pytest.param([frame(1, "AskAlias", encode(AskAlias(b"short")))], id="bad field"),
        pytest.param([frame(0, "Stance", encode(Stance(7, None)))], id="stance out of order"),
        pytest.param([frame(21, "Pull", encode(Pull("1")))], id="content"),
        pytest.param([frame(21, "Pull", encode(Pull("1")), stance=0)], id="stale content"),
    ],
)
def test_a_malformed_frame_closes_its_link_alone(real, plaintexts):
    a, b = real.pair()
    with Intruder(a) as intruder:
        assert intruder.is_served()
        intruder.send(*plaintexts)
        assert not intruder.is_served()
    b.send(a, Pull("member"))
    assert real.until(lambda: a.heard) == [Pull("member")]


def test_a_member_without_the_epochs_key_cannot_send_content(real):
    a, member = real.station("a"), real.station("member")
    a.know(member, dial=False)
    with Intruder(a, key=member.profile.link_key) as intruder:
        assert intruder.is_served()
        intruder.send(frame(0, "Stance", encode(Stance(1, bytes(32)))))
        assert intruder.is_served()
        intruder.send(frame(21, "Pull", encode(Pull("1"))))
        assert not intruder.is_served()
    assert not a.heard


def test_a_stranger_is_not_heard_on_members_channels_and_repeats_once_known(real):
    a = real.station("a")
    kind = next(kind for kind in KINDS.values() if kind.channel.right is Right.KNOWN)
    with Intruder(a) as intruder:
        intruder.send(frame(kind.channel.number, kind.type.__name__, b"never decoded"))
        assert intruder.is_served()
        generation = a.presence.links[intruder.id].generation
        a.know(intruder, dial=False)
        real.until(lambda: a.presence.links[intruder.id].generation != generation)
    assert not a.heard


def test_a_stranger_that_talks_too_much_is_cut_off(real):
    a = real.station("a")
    with Intruder(a) as intruder:
        assert 200 < sum(1 for _ in iter(intruder.is_served, False)) < 2000
    with Intruder(a) as renamed:
        assert sum(1 for _ in iter(renamed.is_served, False)) < 200


def test_another_version_is_reported_as_such(real):
    a, member = real.station("a"), real.station("member")
    a.know(member, dial=False)
    for version, incompatible in ((VERSION + 1, (member.id,)), (VERSION, ())):
        with Intruder(a, version, member.profile.link_key) as intruder:
            assert intruder.is_served() == (not incompatible)
        assert a.presence.incompatible == incompatible


@pytest.mark.parametrize("manner", ["silent", "babbling", "linked"])
def test_two_hundred_strangers_never_crowd_a_member_out(real, manner):
    a, b = real.station("a"), real.station("b")
    a.know(b, dial=False)
    b.know(a)
    random = Random(1)
    with ExitStack() as stack:
        sockets = []
        for _ in range(200):
            if manner == "linked":
                intruder = stack.enter_context(Intruder(a))
                intruder.is_served()
                continue
            sockets.append(stack.enter_context(connect(a)))
            if manner == "babbling":
                start = random.choice([b"", b"\0\x2cuniclip link", b"\0\x60uniclip bulk"])
                with suppress(ConnectionError):
                    sockets[-1].sendall(start + random.randbytes(random.randrange(100_000)))
        b.point_at(a)
        real.until(lambda: a.syncs_with(b))
        b.send(a, Pull("1"))
        real.until(lambda: a.heard)
        real.until(lambda: sum(not is_closed(x) for x in sockets) <= switchboard.GREETINGS_MAX)
        assert len(a.presence.links) <= 1 + switchboard.STRANGERS_MAX


def test_an_idle_stranger_is_dropped_but_one_that_is_wanted_stays(simulated):
    a, b = simulated.station("a"), simulated.station("b")
    a.tell(Reach(b.id, b.routes))
    first = simulated.until(lambda: b.presence.links.get(a.id))
    simulated.advance(switchboard.STRANGER_IDLE_S_MAX + 5)
    second = b.presence.links[a.id]
    assert second.binding != first.binding
    b.tell(Reach(a.id, a.routes))
    simulated.advance(600)
    assert b.presence.links[a.id] == second


def test_a_supervisor_that_has_ended_holds_no_socket_or_thread(real):
    def held():
        sockets = psutil.Process().net_connections("all")
        return len(sockets), sum(each.name == "network" for each in threading.enumerate())

    gc.collect()
    before = held()
    a, b = real.pair()
    a.open_stream(b, "s")
    b.open_stream(a, "s")
    assert a.stream("s") and b.stream("s")
    assert held()[1] == before[1] + 2
    real.close()
    assert held() == before
