"""A script's handle on its nodes, their network and their time."""

import tempfile
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Self

from blake3 import blake3
from msgspec.msgpack import encode as pack

from uniclip_actors.messages.operations.admission import IssueInvitation, Joined, JoinSpace
from uniclip_actors.messages.operations.space import CreateSpace
from uniclip_actors.runtime.bus import Letter
from uniclip_actors.runtime.cell import label_of
from uniclip_actors.testing.network import SimulatedNetwork
from uniclip_actors.testing.node import Node
from uniclip_actors.testing.scheduler import Scheduler

PASSPHRASE = "correct horse battery staple"
TRACE_LINES_SHOWN = 60

_MEMORY_FOLDER = Path("/dev/shm")


class SimulationError(AssertionError):
    """An invariant broke, or a condition never held. It gives the seed and the last messages."""


class World:
    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self.scheduler = Scheduler(seed)
        self.network = SimulatedNetwork(self.scheduler)
        self.nodes: list[Node] = []
        self.watchers: list[Callable[[Node, str, Letter], None]] = []
        """Each sees every message, with its node and its receiver, before it is handled."""
        self.messages = 0
        self._folder = tempfile.TemporaryDirectory(
            prefix="uniclip-", dir=_MEMORY_FOLDER if _MEMORY_FOLDER.is_dir() else None
        )
        self.folder = Path(self._folder.name)
        """Holds each node's folder, and any files of the script. It ends with the world."""
        self._trace: deque[tuple[float, str, str, str, str]] = deque(maxlen=TRACE_LINES_SHOWN)
        self._digest = blake3()
        self._violation: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for node in self.nodes:
            node.crash()
        self._folder.cleanup()

    @property
    def trace_digest(self) -> str:
        """Covers the time, node, route and type of every message so far."""
        return self._digest.hexdigest(16)

    def start(self, name: str, *, keyring: bool = True) -> Node:
        """A new device, in no space. With a keyring, it unlocks by itself when it restarts."""
        self.nodes.append(Node(self, name, self.folder / name, keyring=keyring))
        return self.nodes[-1]

    def founded(self, name: str) -> Node:
        """A new device, alone in a new space."""
        node = self.start(name)
        node.execute(CreateSpace(name, PASSPHRASE))
        return node

    def join(self, joiner: Node, sponsor: Node) -> None:
        invitation = sponsor.execute(IssueInvitation()).invitation
        result = joiner.execute(JoinSpace(invitation, joiner.name, PASSPHRASE))
        if not isinstance(result, Joined):
            raise self._error(f"{joiner.name} was refused: {result.reason}")

    def paired(self, founder: str, *others: str) -> list[Node]:
        """New devices in one space, which all know of each other."""
        nodes = [self.founded(founder)]
        for name in others:
            nodes.append(self.start(name))
            self.join(nodes[-1], nodes[0])
        self.advance(seconds=2)
        return nodes

    def partition(self, *groups: Node | list[Node] | tuple[Node, ...]) -> None:
        """Packets between groups are lost. The nodes not named form one more group."""
        lists = ([group] if isinstance(group, Node) else group for group in groups)
        self.network.partition(*([node.name for node in group] for group in lists))

    def bridge(self, one: Node, other: Node) -> None:
        """Lets two nodes talk across a partition."""
        self.network.bridge(one.name, other.name)

    def heal(self) -> None:
        self.network.heal()

    def advance(self, seconds: float) -> None:
        until_s = self.scheduler.now_s + seconds
        while self._step(until_s):
            pass

    def run_until(self, condition: Callable[[], object], within_s: float = 60.0) -> None:
        """The condition is checked after every step, so it should be cheap."""
        until_s = self.scheduler.now_s + within_s
        while not condition():
            if not self._step(until_s) and not condition():
                raise self._error(f"a condition did not hold within {within_s:g} s")

    def observe(self, node: Node, receiver: str, letter: Letter) -> None:
        hop = (self.scheduler.now_s, node.name, letter.sender, receiver, label_of(letter.message))
        self.messages += 1
        self._trace.append(hop)
        self._digest.update(pack(hop))
        for watcher in self.watchers:
            watcher(node, receiver, letter)

    def violate(self, invariant: str) -> None:
        """Stops the run after this step."""
        self._violation = self._violation or invariant

    def _step(self, until_s: float) -> bool:
        stepped = self.scheduler.step(until_s)
        if violation := self._violation:
            self._violation = None
            raise self._error(violation)
        return stepped

    def _error(self, what: str) -> SimulationError:
        lines = ("{:11.6f} {}: {} > {}: {}".format(*hop) for hop in self._trace)
        return SimulationError("\n".join((f"Seed {self.seed}: {what}. The last messages:", *lines)))
