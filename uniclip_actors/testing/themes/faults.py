"""Trouble with the network, the host and the process, and the pauses that a user asks for."""

from uniclip_actors.engine import ROLES
from uniclip_actors.messages import operations as op
from uniclip_actors.testing.node import Node
from uniclip_actors.testing.story import Steps, Theme
from uniclip_actors.testing.world import PASSPHRASE

_SKEWS_S = (-86_400, -200, 90, 600)
_OUTAGE_S_MAX = 10.0


class Faults(Theme):
    def steps(self) -> Steps:
        return {
            self._partition: 3,
            self._heal: 3,
            self._cut: 1,
            self._crash: 3,
            self._kill_actor: 2,
            self._skew: 1,
            self._upset_host: 2,
            self._lock: 0.7,
            self._suspend: 0.7,
        }

    def end(self) -> None:
        self.world.advance(_OUTAGE_S_MAX + op.Suspend().grace_s)
        self.world.heal()
        for node in self.world.nodes:
            node.crash_at_commit(None)
            # All clocks agree again, and no stamp lies in their future.
            node.skew_clock(max(_SKEWS_S))
            if not node.alive:
                node.restart()
            node.execute(op.Resume())
            if node.execute(op.QueryStatus()).locked:
                node.execute(op.Unlock(PASSPHRASE))

    def _partition(self, node: Node) -> None:
        groups: tuple[list[Node], ...] = ([node], [], [])
        for other in self.world.nodes:
            if other is not node:
                self.random.choices(groups, (3, 1, 6))[0].append(other)
        self.world.partition(*groups)

    def _heal(self, _: Node) -> None:
        self.world.heal()

    def _cut(self, node: Node) -> None:
        self.world.network.cut(node.name, self.random.choice(self.world.nodes).name)

    def _crash(self, node: Node) -> None:
        if self.story.chance(0.4):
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
        self.story.within(_OUTAGE_S_MAX, lambda: setattr(part, fault, False))

    def _lock(self, node: Node) -> None:
        self.story.ask(node, op.Lock())
        self.story.within(self._pause_s(), lambda: self.story.ask(node, op.Unlock(PASSPHRASE)))

    def _suspend(self, node: Node) -> None:
        self.story.ask(node, op.Suspend(self.random.choice((0.0, op.Suspend().grace_s))))
        self.story.within(self._pause_s(), lambda: self.story.ask(node, op.Resume()))

    def _pause_s(self) -> float:
        return self.random.choice((0.01, _OUTAGE_S_MAX))
