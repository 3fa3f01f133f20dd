"""What must hold in every random run, whatever its faults."""

from collections import defaultdict
from itertools import permutations
from typing import Any

from uniclip_actors.messages import operations as op
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.network import NETWORK, FromPeer, ToPeer
from uniclip_actors.messages.values import TEXT, Snapshot
from uniclip_actors.messages.wire.clipboard import Offer, Report
from uniclip_actors.runtime.bus import Letter
from uniclip_actors.runtime.desk import Pending
from uniclip_actors.testing.node import Node
from uniclip_actors.testing.world import World


class Invariants:
    """The run tells it what it asked and what it was promised. It watches every message."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._operations: list[tuple[Node, object, Pending[Any]]] = []
        self._promised: defaultdict[Node, dict[str, None]] = defaultdict(dict)
        self._barred: defaultdict[str, list[Node]] = defaultdict(list)
        self._deleted: set[str] = set()
        self._rosters: dict[Node, Roster] = {}
        self._unlawful: set[tuple[str, str, str, int]] = set()
        world.watchers.append(self._watch)

    def asked(self, node: Node, pending: Pending[Any]) -> None:
        self._operations.append((node, node.engine, pending))

    def promised(self, node: Node, preview: str) -> None:
        self._promised[node][preview] = None

    def deleted(self, preview: str) -> None:
        self._deleted.add(preview)

    def barred(self, node: Node, preview: str) -> None:
        self._barred[preview].append(node)

    def check_register(self, node: Node, pasted: object) -> None:
        text = pasted.get(TEXT) if isinstance(pasted, Snapshot) else None
        if text is not None and text not in node.clipboard.texts_held:
            self._broken(f"the register of {node.name} ran ahead of its clipboard")

    def check_at_rest(self, nodes: list[Node]) -> None:
        """For when every node is up, every fault is over and every question is answered."""
        for node, engine, pending in self._operations:
            if node.engine is engine and not pending.future.done():
                self._broken(f"an operation of {node.name} never ended")
        for node in nodes:
            self.check_register(node, node.execute(op.Paste()))
            previews = [it.preview for it in node.execute(op.ListHistory(limit=1000)).entries]
            for preview in self._promised[node]:
                if preview not in previews and preview not in self._deleted:
                    self._broken(f"{node.name} lost {preview!r}, which it had acknowledged")
            for preview in previews:
                if node in self._barred[preview]:
                    self._broken(f"{node.name} was sent {preview!r}, which was not for it")
        self._check_branches(nodes)

    def _check_branches(self, nodes: list[Node]) -> None:
        heads = {node: node.execute(op.QueryMembership()).head for node in nodes}
        lists = {node: {it.id: it for it in node.execute(op.ListDevices())} for node in nodes}

        def counts(node: Node, other: Node) -> bool:
            device = lists[node].get(other.id)
            return device is not None and device.membership is op.MemberState.ACTIVE

        for one, other in permutations(nodes, 2):
            mutual = all(counts(x, y) for x in (one, other) for y in (one, other))
            diverged = mutual and lists[one][other.id].relation is op.Relation.DIVERGED
            if mutual and heads[one] != heads[other] and not diverged:
                self._broken(f"{one.name} and {other.name} neither converged nor diverged")
        for sender in nodes:
            sender.copy(text := f"last word from {sender.name}")
            self._world.advance(2)
            for node in nodes:
                together = heads[node] == heads[sender] and counts(node, node)
                together = together and counts(sender, sender)
                paused = together and (
                    lists[node][sender.id].paused or lists[sender][node.id].paused
                )
                if node is not sender and not paused and (node.text == text) != together:
                    did = "did not get" if together else "got"
                    self._broken(f"{node.name} {did} the {text}, so a branch did not converge")

    def _watch(self, node: Node, receiver: str, letter: Letter) -> None:
        match letter.message:
            case Roster() as roster if receiver == NETWORK.name:
                self._rosters[node] = roster
            case ToPeer(device, Offer() | Report() as content):
                peer = self._rosters[node].peers.get(device) if node in self._rosters else None
                if not (peer and peer.active and peer.syncs):
                    self._unlawful.add(_identify(node.id, device, content))
            case FromPeer(device, Offer() | Report() as content):
                if _identify(device, node.id, content) in self._unlawful:
                    self._world.violate(f"{node.name} got content from a ledger that excludes it")
                if node.id not in content.activation.audience:
                    self._world.violate(f"{node.name} got content from outside its audience")

    def _broken(self, invariant: str) -> None:
        self._world.violate(invariant)
        self._world.advance(0)


def _identify(sender: str, receiver: str, content: Offer | Report) -> tuple[str, str, str, int]:
    return sender, receiver, content.activation.capture.id, content.sent_at_ms
