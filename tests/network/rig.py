"""Session supervisors on their own, simulated or real. The test plays every other actor."""

import os
import time
from contextlib import nullcontext
from random import Random
from types import SimpleNamespace

from tests.network.servers import RENDEZVOUS_TOKEN, URL
from uniclip_actors.actors.session.actor import SessionSupervisor
from uniclip_actors.crypto.identity import device_id
from uniclip_actors.crypto.sodium import dh_public
from uniclip_actors.messages.base import Address
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.mail.engine import ENGINE, ChildEnded, Concerns, Finished, Request
from uniclip_actors.messages.mail.membership import Peer, Roster
from uniclip_actors.messages.mail.network import (
    NETWORK,
    AliasNotFound,
    AliasResolved,
    FromPeer,
    OpenStream,
    OwnRoutes,
    Presence,
    StreamFailed,
    StreamOpened,
    ToPeer,
    Unreached,
)
from uniclip_actors.messages.mail.space import ActiveSpace, CurrentSettings, Profile, Space
from uniclip_actors.messages.operations.network import SetDeviceAddress, SetRendezvousToken
from uniclip_actors.messages.settings import NetworkSettings, Settings
from uniclip_actors.network.frames import KINDS
from uniclip_actors.network.system import SystemNetwork
from uniclip_actors.runtime.bus import Bus
from uniclip_actors.runtime.cell import Cell, Environment, Stop
from uniclip_actors.runtime.config import EngineConfig
from uniclip_actors.runtime.ports import Ports
from uniclip_actors.runtime.system import SystemClock, SystemThreads
from uniclip_actors.testing.network import SimulatedNetwork
from uniclip_actors.testing.scheduler import Process, Scheduler

PROBE = Address(ENGINE.name)
CONTENT_KEY = b"k" * 32
_TOPICS = (Presence, OwnRoutes, Unreached, AliasResolved, AliasNotFound, Concerns, *KINDS)
_DISK = SimpleNamespace(flushes=False, commit=nullcontext)


class Station:
    def __init__(self, rig, name):
        self.rig, self.name = rig, name
        key = Random(name).randbytes(32)
        self.id = device_id(dh_public(key))
        folder = rig.folder / name
        folder.mkdir(parents=True, exist_ok=True)
        self.profile = Profile(self.id, key, key, key, key, key, folder, folder)
        self.space = Space("5", b"s" * 32, b"", "1", folder, ())
        self.roster = None
        self.running = False
        self.start()

    def start(self):
        self.mail, self.held = [], None
        self.ports, config = self.rig.ports(self)
        self.bus = Bus(self.ports.clock)
        self.bus.declare(PROBE.name, _TOPICS)
        self.bus.declare(NETWORK.name, SessionSupervisor.topics())
        self.bus.attach(PROBE.name, self, Stop())
        self.cell = Cell(
            Environment(self.bus, self.ports, config, None),
            NETWORK.name,
            lambda cell: SessionSupervisor(cell, self.profile),
        )
        self.running = True
        if self.roster:
            self.publish(ActiveSpace(self.space), self.roster)
        self.rig.until(lambda: self.received(OwnRoutes))

    def stop(self):
        if self.running:
            self.running = False
            self.cell.post(Stop())
            self.rig.until(lambda: self.received(ChildEnded))
            assert self.received(ChildEnded) == [ChildEnded(NETWORK.name, None)]

    def put(self, letter):
        """The probe's inbox. While `held`, it counts as an actor that has fallen behind."""
        self.mail.append(letter.message)
        if not self.held:
            self.catch_up()

    def catch_up(self):
        gauges = self.bus.recorder.gauges[PROBE.name]
        self.held, gauges.taken = False, gauges.posted

    def publish(self, *notices):
        for notice in notices:
            self.bus.publish(notice, PROBE.name, None)

    def tell(self, message):
        self.bus.tell(NETWORK, message)

    def send(self, other, message):
        self.tell(ToPeer(other.id, message))

    def execute(self, operation):
        operation_id = str(len(self.mail))
        self.bus.awaited.add(operation_id)
        self.tell(Request(operation_id, operation))
        (finished,) = self.rig.until(
            lambda: [each for each in self.received(Finished) if each.id == operation_id]
        )
        return finished.result

    def know(self, *others, syncs=True, key=CONTENT_KEY, dial=True):
        peers = {each.id: Peer(each.name, True, syncs, syncs, dial) for each in others}
        self.roster = Roster(self.space.id, self.name, 1, key, peers)
        self.publish(ActiveSpace(self.space), self.roster)

    def point_at(self, other, address=None):
        result = self.execute(SetDeviceAddress(other.id, address or other.address))
        assert not isinstance(result, Failure), result.code

    def open_stream(self, other, stream_id):
        self.tell(OpenStream(other.id, stream_id, PROBE))

    def stream(self, stream_id):
        """The stream, or None if it failed."""
        (answer,) = self.rig.until(
            lambda: [x for x in self.received(StreamOpened | StreamFailed) if x.id == stream_id]
        )
        return getattr(answer, "stream", None)

    def work(self, job):
        """Gives a list that will hold the job's result or exception."""
        outcome = []
        self.ports.threads.run(job, outcome.append)
        return outcome

    def received(self, kind):
        return [message for message in self.mail if isinstance(message, kind)]

    @property
    def heard(self):
        return [each.message for each in self.received(FromPeer)]

    @property
    def presence(self):
        return next(iter(self.bus.facts(Presence)), Presence({}, {}))

    @property
    def routes(self):
        return self.bus.facts(OwnRoutes)[0].routes

    @property
    def address(self):
        return self.routes.addresses[0]

    def syncs_with(self, other):
        return other.id in self.presence.content and self.id in other.presence.content


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.stations = []

    def station(self, name):
        self.stations.append(Station(self, name))
        return self.stations[-1]

    def pair(self):
        a, b = self.station("a"), self.station("b")
        a.know(b)
        b.know(a)
        self.introduce(a, b)
        self.until(lambda: a.syncs_with(b))
        return a, b

    def introduce(self, a, b):
        a.point_at(b)

    def close(self):
        for station in self.stations:
            station.stop()


class SimulatedRig(Rig):
    def __init__(self, folder, seed=0):
        super().__init__(folder)
        self.scheduler = Scheduler(seed)
        self.network = SimulatedNetwork(self.scheduler)

    def ports(self, station):
        process = Process(self.scheduler, lambda *_: None)
        network = self.network.attach(station.name, process)
        random = self.scheduler.random.randbytes
        return Ports(process, process, _DISK, network, random, None), EngineConfig()

    def until(self, condition, within_s=60):
        until_s = self.scheduler.now_s + within_s
        while not (value := condition()):
            assert self.scheduler.step(until_s), f"still false after {within_s} s"
        return value

    def advance(self, seconds):
        until_s = self.scheduler.now_s + seconds
        while self.scheduler.step(until_s):
            pass


class RealRig(Rig):
    def ports(self, station):
        threads = SystemThreads()
        port = station.presence.listening_port if hasattr(station, "bus") else None
        config = EngineConfig(listen=("127.0.0.1", port or 0), discovery=False)
        ports = Ports(
            SystemClock(threads), threads, _DISK, SystemNetwork(EngineConfig()), os.urandom, None
        )
        return ports, config

    def until(self, condition, within_s=30):
        until_s = time.monotonic() + within_s
        while not (value := condition()):
            assert time.monotonic() < until_s, f"still false after {within_s} s"
            time.sleep(0.002)
        return value


class WebRtcRig(RealRig):
    """For a namespace in which only the rendezvous takes TCP."""

    def introduce(self, a, b):
        for station in (a, b):
            station.publish(CurrentSettings(Settings(network=NetworkSettings(URL))))
            station.execute(SetRendezvousToken(RENDEZVOUS_TOKEN))
