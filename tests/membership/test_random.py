"""Random joins, removals and choices, across partitions and crashes."""

from contextlib import suppress
from random import Random

import pytest

from tests.membership.script import Script
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.testing import World
from uniclip_actors.testing.node import NodeCrashedError
from uniclip_actors.testing.world import PASSPHRASE

NAMES = "ABCDEF"


def misadventure(s, random):
    one, other = (s[name] for name in random.sample(NAMES, 2))
    match random.choice(["join", "remove", "choose", "partition"] * 2 + ["heal", "crash"]):
        case "join":
            invitation = one.execute(op.IssueInvitation()).invitation
            other.submit(op.JoinSpace(invitation, other.name, PASSPHRASE))
        case "remove":
            one.execute(op.RemoveDevice(random.choice(one.execute(op.ListDevices())).id))
        case "choose":
            for name in random.sample(NAMES, 3):
                for choice in s.choices(name):
                    option = random.choice(choice.options)
                    s[name].submit(op.ChooseDeviceGroup(choice.id, option, confirmed=True))
        case "partition":
            s.world.network.partition(random.sample(NAMES, 2), random.sample(NAMES, 2))
        case "heal":
            s.world.heal()
        case "crash":
            one.crash_at_commit(random.randint(1, 8))


def run(seed):
    with World(seed) as world:
        s, random = Script(world), Random(seed)
        s.star(NAMES[:4])
        s.nodes |= {name: world.founded(name) for name in NAMES[4:]}
        for _ in range(30):
            with suppress(EngineError, NodeCrashedError):
                misadventure(s, random)
            world.advance(random.choice([0.002, 0.01, 1, 10]))
            for node in world.nodes:
                if not node.alive:
                    node.restart()
        for node in world.nodes:
            node.crash_at_commit(None)
        world.heal()
        world.advance(180)

        assert_settled(s)


def assert_settled(s):
    """Nothing is left half done, and members on one head sync unless a decision pauses them."""
    states = {name: s.state(name) for name in NAMES}
    views = {name: s.view(name) for name in NAMES}
    for name, state in states.items():
        assert s[name].execute(op.QueryJoin()) == "none", name
        assert not state.partial_suffixes, name
        assert "Invalid" not in [device.relation for device in views[name].values()], name
        fellows = [
            other
            for other in NAMES
            if states[other].head == state.head
            if all(
                views[at][each].membership == "Active" and not views[at][each].paused
                for at in (name, other)
                for each in (name, other)
            )
        ]
        assert s.receivers(name) == ("".join(fellows) or name), name


@pytest.mark.parametrize("seed", range(6))
def test_after_any_misadventures_each_branch_settles_and_syncs_within_itself(seed):
    run(seed)
