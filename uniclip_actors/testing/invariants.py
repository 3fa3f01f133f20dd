"""What must hold of every operation, message and copy in a random run, whatever its faults."""

from collections import defaultdict
from typing import Any

from uniclip_actors.messages import operations as op
from uniclip_actors.messages.base import Operation
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.network import NETWORK, FromPeer, ToPeer
from uniclip_actors.messages.wire.clipboard import Offer, Report
from uniclip_actors.runtime.bus import Letter
from uniclip_actors.runtime.desk import Pending
from uniclip_actors.testing.node import Node
from uniclip_actors.testing.world import World

MESSAGES_MAX = 80_000
"""Several times what the busiest run needs, so that a storm fails at once."""


class Invariants:
    """The run tells it what it asked and what it was promised. It watches every message."""

    def __init__(self, world: World) -> None:
        self.promised: defaultdict[str, list[Node]] = defaultdict(list)
        """The nodes that have acknowledged each label."""
        self.barred: defaultdict[str, list[Node]] = defaultdict(list)
        """The nodes that must never get it."""
        self.binned: defaultdict[str, list[Node]] = defaultdict(list)
        """The nodes that may have moved it to the bin."""
        self.purged: defaultdict[str, list[Node]] = defaultdict(list)
        """The nodes that may have destroyed it."""
        self.rosters: defaultdict[Node, list[Roster]] = defaultdict(list)
        """Each that a node has published, oldest first."""
        self._world = world
        self._operations: list[tuple[Node, object, str, Pending[Any]]] = []
        self._unlawful: set[tuple[str, str, str, int]] = set()
        world.watchers.append(self._watch)

    def asked(self, node: Node, operation: Operation[Any], pending: Pending[Any]) -> None:
        self._operations.append((node, node.engine, type(operation).__name__, pending))

    def require(self, holds: object, invariant: str, detail: str) -> None:
        if not holds:
            self._world.violate(f"{invariant}: {detail}")

    def check_at_rest(self, nodes: list[Node]) -> None:
        """For when every node is up, every fault is over and every question is answered."""
        for node, engine, name, pending in self._operations:
            ended = pending.future.done() or node.engine is not engine
            self.require(ended, "one end", f"{name} on {node.name} never ended")
        for node in nodes:
            held, binned = labels(node, op.ListHistory), labels(node, op.ListBin)
            for label, holders in self.promised.items():
                if node in holders and node not in self.purged[label]:
                    kept = label in held or (label in binned and node in self.binned[label])
                    self.require(kept, "nothing lost", f"{node.name} acknowledged {label}")
            for label in held | binned:
                welcome = node not in self.barred[label]
                self.require(welcome, "audience", f"{node.name} holds {label}, not meant for it")

    def _watch(self, node: Node, receiver: str, letter: Letter) -> None:
        if self._world.messages > MESSAGES_MAX:
            self._world.violate(f"goes quiet: the run passed {MESSAGES_MAX:,} messages")
        match letter.message:
            case Roster() as roster if receiver == NETWORK.name:
                self.rosters[node].append(roster)
            case ToPeer(device, Offer() | Report() as content):
                peer = self.rosters[node][-1].peers.get(device) if self.rosters[node] else None
                if not (peer and peer.active and peer.syncs):
                    self._unlawful.add(_identify(node.id, device, content))
            case FromPeer(device, Offer() | Report() as content):
                lawful = _identify(device, node.id, content) not in self._unlawful
                self.require(lawful, "ledger", f"{node.name} got content while excluded")
                welcome = node.id in content.activation.audience
                self.require(welcome, "audience", f"{node.name} got a clip not meant for it")


def labels(node: Node, listing: type[op.ListHistory | op.ListBin]) -> dict[str, str]:
    """Entry ids by preview, which is the label of a run's text or file."""
    return {entry.preview: entry.id for entry in node.execute(listing(limit=1000)).entries}


def _identify(sender: str, receiver: str, content: Offer | Report) -> tuple[str, str, str, int]:
    return sender, receiver, content.activation.capture.id, content.sent_at_ms
