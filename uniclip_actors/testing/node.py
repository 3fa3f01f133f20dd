"""One simulated device."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, TypeVar

from uniclip_actors.crypto.sodium import Cost, argon2id
from uniclip_actors.engine import Engine
from uniclip_actors.hosts.files import LocalFiles
from uniclip_actors.messages.base import Event, Operation
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.events.engine import ActorFailed, OperationFinished
from uniclip_actors.messages.mail.space import Session
from uniclip_actors.messages.operations.engine import QueryStatus
from uniclip_actors.messages.values import TEXT, Representation, Snapshot
from uniclip_actors.runtime.bus import HOST, Letter
from uniclip_actors.runtime.capabilities import HostCapabilities
from uniclip_actors.runtime.cell import Kill
from uniclip_actors.runtime.config import EngineConfig
from uniclip_actors.runtime.desk import Pending
from uniclip_actors.runtime.ports import Ports
from uniclip_actors.testing.host import MemorySecureStorage, SimulatedClipboard, SimulatedDisk
from uniclip_actors.testing.scheduler import Process

if TYPE_CHECKING:
    from uniclip_actors.testing.world import World

R = TypeVar("R")


class NodeCrashedError(Exception):
    """The node died before its operation finished."""


class Node:
    """Its folder, clipboard and keyring outlive its crashes. Its engine does not."""

    engine: Engine

    def __init__(self, world: "World", name: str, folder: Path, *, keyring: bool) -> None:
        self.name = name
        self.folder = folder
        self.clipboard = SimulatedClipboard()
        self.keyring = MemorySecureStorage() if keyring else None
        self.disk = SimulatedDisk(self._die)
        self.events: list[Event] = []
        """Every event so far, across restarts."""
        self._world = world
        self._random = Random(world.scheduler.random.getrandbits(128))
        self._skew_ms = 0
        self._id: str | None = None
        self.start()

    def __repr__(self) -> str:
        return f"<node {self.name}>"

    @property
    def alive(self) -> bool:
        return self._process.alive

    @property
    def has_profile(self) -> bool:
        return self._id is not None

    @property
    def id(self) -> str:
        """The device id, as last seen."""
        assert self._id, "the node has no profile yet"
        return self._id

    @property
    def text(self) -> str | None:
        """What a paste into a text editor would give."""
        data = self.clipboard.read().get(TEXT)
        return None if data is None else data.decode()

    def copy(self, content: str | Snapshot) -> None:
        """Copies in an application."""
        if isinstance(content, str):
            content = Snapshot((Representation(TEXT, content.encode()),))
        self.clipboard.copy(content)

    def submit(self, operation: Operation[R], *, deadline_s: float | None = None) -> Pending[R]:
        if not self.alive:
            raise NodeCrashedError(self.name)
        return self.engine.submit(operation, deadline_s=deadline_s)

    def execute(self, operation: Operation[R], *, deadline_s: float | None = None) -> R:
        """Runs the whole world until the operation ends."""
        pending, process = self.submit(operation, deadline_s=deadline_s), self._process
        within_s = (operation.deadline_s if deadline_s is None else deadline_s) + 1
        self._world.run_until(lambda: pending.future.done() or not process.alive, within_s)
        if not pending.future.done():
            raise NodeCrashedError(self.name)
        result = pending.wait()
        decode(encode(result), operation.result_type())  # As it must, to cross the socket.
        return result

    def crash(self) -> None:
        self._die()
        self._process.close_files()

    def crash_at_commit(self, point: int | None) -> None:
        """Dies at that point from now: 1 is just before the next commit, 2 just after it..."""
        self.disk.crash_at = None if point is None else self.disk.points + point

    def restart(self) -> None:
        """Crashes, unless it has, and starts again. Returns when it takes operations."""
        self.crash()
        self.start()

    def now_ms(self) -> int:
        return self._process.now_ms()

    def skew_clock(self, seconds: float) -> None:
        self._process.skew_ms = self._skew_ms = int(seconds * 1000)

    def kill_actor(self, name: str) -> None:
        """Makes an actor fail, after the messages that are already in its mailbox."""
        self._kills[name] += 1
        self.engine.bus.post(name, Kill(), HOST, None)

    def start(self) -> None:
        """Starts a node that has crashed. A `crash_at_commit` set since then applies."""
        world = self._world
        self._process = process = Process(world.scheduler, self._observe)
        process.skew_ms = self._skew_ms
        self._finished: set[str] = set()
        self._kills: Counter[str] = Counter()
        network = world.network.attach(self.name, process)
        ports = Ports(process, process, self.disk, network, self._random.randbytes, _cheap_argon2id)
        capabilities = HostCapabilities(
            data_folder=self.folder / "data",
            cache_folder=self.folder / "cache",
            clipboard=self.clipboard,
            secure_storage=self.keyring,
            files=LocalFiles(),
        )
        self.engine = Engine(EngineConfig(), capabilities, ports, release=lambda: None)
        self.engine.observers.append(self._record)
        with suppress(NodeCrashedError):
            self.execute(QueryStatus())

    def _observe(self, receiver: str, letter: Letter) -> None:
        if isinstance(letter.message, Session):
            self._id = letter.message.device_id
        self._world.observe(self, receiver, letter)

    def _record(self, event: Event) -> None:
        if not self.alive:
            return
        self.events.append(event)
        if isinstance(event, OperationFinished):
            if event.operation_id in self._finished:
                self._world.violate(f"one end: an operation of {self.name} ended twice")
            self._finished.add(event.operation_id)
        elif isinstance(event, ActorFailed) and event.failure.code == "internal":
            self._expect_failure(event.actor, self.engine.bus.recorder.gauges[event.actor].fault)

    def _expect_failure(self, actor: str, fault: str) -> None:
        self._kills[actor] -= 1
        if self._kills[actor] < 0:
            self._world.violate(f"no actor fails: on {self.name}, {fault}")

    def _die(self) -> None:
        if self.alive:
            self._process.alive = False
            self.disk.crash_at = None
            self.clipboard.watch(None)
            self._world.network.detach(self.name)


def _cheap_argon2id(secret: bytes, salt: bytes, cost: Cost, length: int) -> bytes:
    return argon2id(secret, salt, Cost(memory_kib=8, passes=1), length)
