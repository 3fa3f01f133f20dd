"""What the themes of a random run share: its dice, and a way to ask without waiting."""

from collections.abc import Callable
from itertools import count
from random import Random
from typing import TypeVar

from uniclip_actors.messages.base import Operation
from uniclip_actors.messages.operations.clipboard import Delivery, DeliveryState
from uniclip_actors.testing.invariants import Invariants
from uniclip_actors.testing.node import Node
from uniclip_actors.testing.world import World

R = TypeVar("R")

Steps = dict[Callable[[Node], None], float]
"""What may happen to a running node, each with its weight."""

Circles = dict[Node, list[Node]]
"""For each node in a space, the others with which it syncs."""


class Story:
    def __init__(self, world: World) -> None:
        self.world = world
        self.random = Random(world.seed)
        self.invariants = Invariants(world)
        self._serials = count()

    def ask(
        self, node: Node, operation: Operation[R], then: Callable[[R], object] | None = None
    ) -> None:
        """Submits an operation. If it succeeds, `then` gets its result."""
        if not node.alive:
            return
        pending = node.submit(operation)
        self.invariants.asked(node, operation, pending)

        def ended(_: object) -> None:
            if then and node.alive and not pending.future.exception():
                self.world.scheduler.call_later(0, lambda: then(pending.wait()))

        pending.future.add_done_callback(ended)

    def within(self, seconds: float, call: Callable[[], object]) -> None:
        self.world.scheduler.call_later(seconds * self.random.random(), call)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def ambush(self) -> None:
        """Sometimes crashes a node at one of its next commits, so in the midst of this step."""
        if self.chance(0.15):
            self.random.choice(self.world.nodes).crash_at_commit(self.random.choice((1, 1, 2, 3)))

    def others(self, node: Node) -> list[Node]:
        return [each for each in self.world.nodes if each is not node and each.has_profile]

    def label(self, kind: str, node: Node) -> str:
        """A text, or a file's name, that occurs once in the run."""
        return f"{kind}-{next(self._serials)}-from-{node.name}"

    def targets(self, node: Node, label: str) -> tuple[str, ...] | None:
        """Sometimes names one device, and then nobody else may get that copy."""
        others = self.others(node)
        if not (others and self.chance(0.3)):
            return None
        target = others.pop(self.random.randrange(len(others)))
        self.invariants.barred[label] += others
        return (target.id,)

    def delivered(self, node: Node, label: str, deliveries: tuple[Delivery, ...]) -> None:
        accepted = [each.device for each in deliveries if each.state is DeliveryState.ACCEPTED]
        holders = [other for other in self.others(node) if other.id in accepted]
        self.invariants.promised[label] += [node, *holders]


class Theme:
    """One side of the product: its steps, and what must hold of it when the run is at rest."""

    def __init__(self, story: Story) -> None:
        self.story = story
        self.world = story.world
        self.random = story.random
        self.invariants = story.invariants

    def steps(self) -> Steps:
        raise NotImplementedError

    def check(self, circles: Circles) -> None:
        pass
