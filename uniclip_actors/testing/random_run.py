"""A random life of a space: work and faults in any order, and then a time to heal."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from random import Random
from typing import Any, NamedTuple, TypeVar

from uniclip_actors.engine import ROLES
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.base import Operation
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.testing.invariants import Invariants
from uniclip_actors.testing.node import Node, NodeCrashedError
from uniclip_actors.testing.world import PASSPHRASE, SimulationError, World

R = TypeVar("R")

STEPS = 40
_SKEWS_S = (-86_400, -200, 90, 600)
_HEALING_S = 700.0
"""Long enough for every stamp from a clock that ran ahead to lie in the past."""


class Verdict(NamedTuple):
    seed: int
    trace_digest: str
    problem: str | None


def simulate(seed: int) -> Verdict:
    with World(seed) as world:
        try:
            RandomRun(world).run()
        except SimulationError as error:
            return Verdict(seed, world.trace_digest, str(error))
        return Verdict(seed, world.trace_digest, None)


class RandomRun:
    """Steps do not wait for their operations, so these overlap with each other and with faults."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.random = Random(world.seed)
        self.invariants = Invariants(world)
        self._size = self.random.randint(3, 10)
        self._serials = count()
        self._removed: defaultdict[Node, list[Node]] = defaultdict(list)
        """Whom each node has removed, as far as no later step can have undone that."""
        self._choosing: set[Node] = set()
        self._invited_again: set[Node] = set()

    def run(self) -> None:
        self.world.paired(*(f"n{n}" for n in range(self.random.randint(2, min(self._size, 4)))))
        weights: dict[Callable[[Node], None], int] = {
            self._copy: 10,
            self._paste: 2,
            self._join: 7,
            self._remove: 2,
            self._decide: 5,
            self._partition: 3,
            self._heal: 3,
            self._cut: 1,
            self._crash: 3,
            self._kill_actor: 2,
            self._skew: 1,
            self._upset_host: 2,
        }
        for step in self.random.choices(list(weights), list(weights.values()), k=STEPS):
            node = self.random.choice(self.world.nodes)
            if node.alive:
                step(node)
            else:
                node.restart()
            self.world.advance(
                self.random.choice((0.002, 0.02, 0.2, 2.0, 8.0)) * self.random.random()
            )
        self._settle()

    def ask(
        self, node: Node, operation: Operation[R], then: Callable[[R], None] | None = None
    ) -> None:
        """Submits an operation. If it succeeds, `then` gets its result."""
        if not node.alive:
            return
        pending = node.submit(operation)
        self.invariants.asked(node, pending)

        def ended(_: object) -> None:
            if then and node.alive and not pending.future.exception():
                self.world.scheduler.call_later(0, lambda: then(pending.wait()))

        pending.future.add_done_callback(ended)

    def others(self, node: Node) -> list[Node]:
        return [each for each in self.world.nodes if each is not node and each.has_profile]

    def new_text(self, node: Node) -> str:
        return f"clip-{next(self._serials)}-from-{node.name}"

    def promise(self, node: Node, preview: str, deliveries: tuple[op.Delivery, ...]) -> None:
        self.invariants.promised(node, preview)
        accepted = [it.device for it in deliveries if it.state is op.DeliveryState.ACCEPTED]
        for other in self.others(node):
            if other.id in accepted:
                self.invariants.promised(other, preview)

    def _copy(self, node: Node) -> None:
        text, others = self.new_text(node), self.others(node)
        if node not in self._choosing:
            for removed in self._removed[node]:
                if removed not in self._invited_again:
                    self.invariants.barred(removed, text)
        style = self.random.random()
        if style < 0.4:
            node.copy(text)
            return
        targets = None
        if style < 0.6 and others:
            target = self.random.choice(others)
            targets = (target.id,)
            for other in others:
                if other is not target:
                    self.invariants.barred(other, text)
        self.ask(
            node, op.SendText(text, targets), lambda it: self.promise(node, text, it.deliveries)
        )

    def _paste(self, node: Node) -> None:
        self.ask(node, op.Paste(), lambda pasted: self.invariants.check_register(node, pasted))

    def _join(self, sponsor: Node) -> None:
        if len(self.world.nodes) < self._size and self.random.random() < 0.85:
            joiner = self.world.start(f"n{len(self.world.nodes)}")
        else:
            joiner = self.random.choice(self.world.nodes)
            self._invited_again.add(joiner)
            self._choosing.add(joiner)

        def invited(invitation: op.Invitation) -> None:
            self.ask(joiner, op.JoinSpace(invitation.invitation, joiner.name, PASSPHRASE))

        self.ask(sponsor, op.IssueInvitation(), invited)

    def _remove(self, node: Node) -> None:
        if others := self.others(node):
            target = self.random.choice(others)
            self.ask(node, op.RemoveDevice(target.id), lambda _: self._removed[node].append(target))

    def _decide(self, node: Node) -> None:
        def listed(listing: op.DeviceGroupChoices) -> None:
            if listing.choices:
                choice = self.random.choice(listing.choices)
                self._choosing.add(node)
                self.ask(node, self._answer(choice))

        self.ask(node, op.QueryDeviceGroupChoices(), listed)

    def _answer(self, choice: op.Choice) -> op.ChooseDeviceGroup:
        option = self.random.choice((*choice.options, choice.options[0]))
        return op.ChooseDeviceGroup(choice.id, option, confirmed=True)

    def _partition(self, node: Node) -> None:
        self.world.partition([node, *(it for it in self.world.nodes if self.random.random() < 0.3)])

    def _heal(self, _: Node) -> None:
        self.world.heal()

    def _cut(self, node: Node) -> None:
        self.world.network.cut(node.name, self.random.choice(self.world.nodes).name)

    def _crash(self, node: Node) -> None:
        if self.random.random() < 0.4:
            node.restart()
        else:
            node.crash_at_commit(self.random.randint(1, 12))

    def _kill_actor(self, node: Node) -> None:
        node.kill_actor(self.random.choice(ROLES).actor.address.name)

    def _skew(self, node: Node) -> None:
        node.skew_clock(self.random.choice(_SKEWS_S))

    def _upset_host(self, node: Node) -> None:
        part, fault = self.random.choice(((node.disk, "full"), (node.clipboard, "failing")))
        setattr(part, fault, True)
        mend_s = self.random.random() * 10
        self.world.scheduler.call_later(mend_s, lambda: setattr(part, fault, False))

    def _settle(self) -> None:
        self.world.advance(10)
        self.world.heal()
        for node in self.world.nodes:
            node.skew_clock(0)
            node.crash_at_commit(None)
            if not node.alive:
                node.restart()
        self.world.advance(_HEALING_S)
        for _ in range(STEPS):
            if not self._decide_removals():
                break
            self.world.advance(70)
        self.invariants.check_at_rest(self._in_a_space())

    def _in_a_space(self) -> list[Node]:
        return [node for node in self.world.nodes if node.execute(op.QueryStatus()).space_id]

    def _decide_removals(self) -> bool:
        """A device with an undecided removal stands still on purpose, so none may be left."""
        decided: list[Any] = []
        for node in self._in_a_space():
            with suppress(EngineError, NodeCrashedError):
                for choice in node.execute(op.QueryDeviceGroupChoices()).choices:
                    if choice.kind is op.ChoiceKind.REMOVAL:
                        decided.append(node.execute(self._answer(choice)))
        return bool(decided)
