import time
from collections import Counter

import pytest

from uniclip_actors.messages import operations as op
from uniclip_actors.messages.mail.membership import MEMBERSHIP
from uniclip_actors.messages.mail.network import FromPeer


@pytest.mark.parametrize("size", [8, pytest.param(50, marks=pytest.mark.long)])
def test_many_devices_converge_with_a_few_messages_for_each_pair(world, size):
    """Run with `-s` to see what each join costs as the space grows."""
    heard = Counter()

    def count(node, receiver, letter):
        if receiver == MEMBERSHIP.name and isinstance(letter.message, FromPeer):
            heard[type(letter.message.message).__name__] += 1

    world.watchers.append(count)
    nodes = [world.founded("n0")]
    while len(nodes) < size:
        heard.clear()
        started_s = time.process_time()
        nodes.append(world.start(f"n{len(nodes)}"))
        world.join(nodes[-1], world.scheduler.random.choice(nodes[:-1]))
        world.advance(2)
        print(f"{len(nodes)} members: {time.process_time() - started_s:.2f} s CPU, {dict(heard)}")
        assert heard["Heads"] <= 2 * len(nodes) ** 2
        assert heard["Page"] <= 2 * len(nodes)

    (state,) = {node.execute(op.QueryMembership()) for node in nodes}
    assert (state.members, state.epoch, state.conflicts) == (size, size - 1, 0)
    nodes[-1].copy("to everyone")
    world.advance(5)
    assert {node.text for node in nodes} == {"to everyone"}
