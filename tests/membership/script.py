"""The verbs of the membership scripts. Nodes are single letters, and a string is a set of them."""

from itertools import count, pairwise

from uniclip_actors.messages import operations as op
from uniclip_actors.testing.world import PASSPHRASE

SETTLE_S = 12
"""Long enough for a silent link to be noticed, and for a healed one to be dialled again."""


class Script:
    def __init__(self, world):
        self.world = world
        self.nodes = {}
        self._texts = count()

    def __getitem__(self, name):
        return self.nodes[name]

    def create(self, name):
        self.nodes[name] = self.world.founded(name)

    def join(self, sponsor, joiners):
        for name in joiners:
            if name not in self.nodes:
                self.nodes[name] = self.world.start(name)
            self.world.join(self[name], self[sponsor])
        self.world.advance(1)

    def try_join(self, sponsor, joiner):
        invitation = self[sponsor].execute(op.IssueInvitation()).invitation
        return self[joiner].execute(op.JoinSpace(invitation, joiner, PASSPHRASE))

    def chain(self, names):
        self.create(names[0])
        for sponsor, joiner in pairwise(names):
            self.join(sponsor, joiner)

    def star(self, names):
        self.create(names[0])
        self.join(names[0], names[1:])

    def partition(self, *groups):
        """A node that has yet to start may be named."""
        self.world.network.partition(*groups)
        self.settle()

    def bridge(self, *pairs):
        for one, other in pairs:
            self.world.network.bridge(one, other)
        self.settle()

    def heal(self):
        self.world.heal()
        self.settle()

    def stop(self, names):
        for name in names:
            self[name].crash()

    def restart(self, names):
        self.stop(names)
        for name in names:
            self[name].restart()
        self.settle()

    def settle(self):
        self.world.advance(SETTLE_S)

    def remove(self, author, target):
        removed = self[author].execute(op.RemoveDevice(self[target].id))
        self.world.advance(1)
        return removed

    def choices(self, name, kind=None, **query):
        found = self[name].execute(op.QueryDeviceGroupChoices(**query)).choices
        return [choice for choice in found if kind in (None, choice.kind)]

    def choose(self, name, choice, option, **fields):
        outcome = self[name].execute(
            op.ChooseDeviceGroup(choice.id, op.ChoiceOption(option), **fields)
        )
        self.world.advance(1)
        return outcome

    def decide(self, names, option):
        for name in names:
            (removal,) = self.choices(name, "removal")
            assert self.choose(name, removal, option, confirmed=True) == "done"

    def resolve(self, names, option):
        for name in names:
            (conflict,) = self.choices(name, "conflict")
            assert self.choose(name, conflict, option) == "done"

    def state(self, name):
        return self[name].execute(op.QueryMembership())

    def view(self, name):
        """The devices that a node lists, by name."""
        return {device.name: device for device in self[name].execute(op.ListDevices())}

    def members(self, name):
        listed = self[name].execute(op.ListDevices())
        return "".join(sorted(each.name for each in listed if each.membership == "Active"))

    def receivers(self, name):
        """Who gets a text that is copied there, the node itself included."""
        text = f"text {next(self._texts)} from {name}"
        self[name].copy(text)
        self.world.advance(1)
        alive = (each for each, node in self.nodes.items() if node.alive)
        return "".join(sorted(each for each in alive if self[each].text == text))

    def assert_snapshot(self, *branches, flows=None):
        """Each branch is (its running nodes, its members, its epoch). Every running node is named.

        Text must reach all of a node's group in `flows`, by default its branch, and nobody else.
        """
        running = sorted(name for name, node in self.nodes.items() if node.alive)
        assert sorted("".join(nodes for nodes, _, _ in branches)) == running
        heads = set()
        for nodes, members, epoch in branches:
            states = [self.state(name) for name in nodes]
            assert {name: self.members(name) for name in nodes} == dict.fromkeys(nodes, members)
            assert {(each.branch, each.head, each.epoch) for each in states} == {
                (states[0].branch, states[0].head, epoch)
            }
            heads.add(states[0].head)
        assert len(heads) == len(branches)
        groups = flows or [nodes for nodes, _, _ in branches]
        expected = {name: group for group in groups for name in group}
        assert {name: self.receivers(name) for name in running} == expected
