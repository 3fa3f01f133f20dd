"""Joins, removals, choices and resets. Each branch converges, and syncs within itself only."""

from collections import defaultdict
from contextlib import suppress
from itertools import permutations

from uniclip_actors.messages import operations as op
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.testing.node import Node
from uniclip_actors.testing.story import Circles, Steps, Story, Theme
from uniclip_actors.testing.world import PASSPHRASE

_NODES_MAX = 10


class Members(Theme):
    def __init__(self, story: Story) -> None:
        super().__init__(story)
        self._removed: defaultdict[Node, list[Node]] = defaultdict(list)
        self._moved: set[Node] = set()
        """Those that may have changed branch or space, which can undo a removal."""
        self._invited_again: set[Node] = set()
        founders = self.random.choice((3, 3, 3, 4, 4, 5))
        self.world.paired(*(f"n{number}" for number in range(founders)))

    def steps(self) -> Steps:
        return {self._join: 5, self._remove: 2, self._fork: 1, self._decide: 5, self._reset: 0.4}

    def shut_out_by(self, node: Node) -> list[Node]:
        """Whom the node has removed, as far as no later step can have undone that."""
        removed = [] if node in self._moved else self._removed[node]
        return [each for each in removed if each not in self._invited_again]

    def in_a_space(self) -> list[Node]:
        return [node for node in self.world.nodes if node.execute(op.QueryStatus()).space_id]

    def decide_removals(self) -> bool:
        """A device with an undecided removal stands still on purpose, so none may be left."""
        decided = False
        for node in self.in_a_space():
            with suppress(EngineError):
                for choice in node.execute(op.QueryDeviceGroupChoices()).choices:
                    if choice.kind is op.ChoiceKind.REMOVAL:
                        decided = True
                        node.execute(self._answer(choice))
        return decided

    def circles(self) -> Circles:
        """Checks that membership has come to rest, and tells who should now sync with whom."""
        nodes, require = self.in_a_space(), self.invariants.require
        states = {node: node.execute(op.QueryMembership()) for node in nodes}
        lists = {node: {it.id: it for it in node.execute(op.ListDevices())} for node in nodes}
        for node in nodes:
            require(not states[node].partial_suffixes, "converges", f"{node.name} keeps a page")
            for device in lists[node].values():
                honest = device.relation is not op.Relation.INVALID
                require(honest, "converges", f"{node.name} takes {device.name} for a forger")
        circles: Circles = {node: [] for node in nodes}
        spaces = {node: node.execute(op.QueryStatus()).space_id for node in nodes}
        for one, other in permutations(nodes, 2):
            if spaces[one] != spaces[other]:
                continue  # Each may have left a space in which the other still lists it.
            views = [lists[x].get(y.id) for x in (one, other) for y in (one, other)]
            if not all(view and view.membership is op.MemberState.ACTIVE for view in views):
                continue
            if states[one].head != states[other].head:
                diverged = lists[one][other.id].relation is op.Relation.DIVERGED
                require(diverged, "converges", f"{one.name} is stuck apart from {other.name}")
            elif not any(view and view.paused for view in views):
                circles[one].append(other)
        return circles

    def check(self, circles: Circles) -> None:
        for node in circles:
            stage = node.execute(op.QueryJoin())
            ended = stage is op.JoinStage.NONE
            self.invariants.require(ended, "converges", f"{node.name} is joining: {stage}")

    def _join(self, sponsor: Node) -> None:
        nodes = self.world.nodes
        if len(nodes) < _NODES_MAX and self.story.chance(0.4):
            joiner = self.world.start(f"n{len(nodes)}")
        else:
            joiner = self.random.choice([node for node in nodes if node is not sponsor])
            self._invited_again.add(joiner)
            self._moved.add(joiner)

        def invited(invitation: op.Invitation) -> None:
            self.story.ask(joiner, op.JoinSpace(invitation.invitation, joiner.name, PASSPHRASE))

        self.story.ask(sponsor, op.IssueInvitation(), invited)

    def _remove(self, node: Node) -> None:
        if others := self.story.others(node):
            target, removed = self.random.choice(others), self._removed[node]
            self.story.ask(node, op.RemoveDevice(target.id), lambda _: removed.append(target))

    def _fork(self, node: Node) -> None:
        """Two devices change the membership at the same moment."""
        for author in (node, self.random.choice(self.world.nodes)):
            self.random.choice((self._join, self._remove))(author)

    def _decide(self, _: Node) -> None:
        for node in self.world.nodes:
            if self.story.chance(0.4):
                self._choose(node)

    def _choose(self, node: Node) -> None:
        def listed(listing: op.DeviceGroupChoices) -> None:
            if listing.choices:
                self._moved.add(node)
                self.story.ask(node, self._answer(self.random.choice(listing.choices)))

        self.story.ask(node, op.QueryDeviceGroupChoices(), listed)

    def _answer(self, choice: op.Choice) -> op.ChooseDeviceGroup:
        option = self.random.choice((*choice.options, choice.options[0]))
        return op.ChooseDeviceGroup(choice.id, option, confirmed=True)

    def _reset(self, node: Node) -> None:
        self.story.ask(node, op.ResetSpace())
