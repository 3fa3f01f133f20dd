"""Random sends, cancels, deletions and faults among three devices."""

import random
from contextlib import suppress

import pytest

from tests.files.support import (
    GRACE_S,
    MIB,
    cached,
    entries,
    listing,
    make,
    noise,
    pasted,
    sealed,
    sending,
    transfers,
)
from uniclip_actors import EngineError
from uniclip_actors.messages import operations as op
from uniclip_actors.testing import PASSPHRASE, World

TREES = {
    "empty": b"",
    "small": {"a": b"1", "b": {"c": b"2"}},
    "large": noise(4 * MIB + 1),
    "twin": {"x": b"shift", "y": noise(4 * MIB + 1)},
}


def act(world, choose, folder):
    node, other = choose.sample(world.nodes, 2)
    path = folder / choose.choice(list(TREES))
    entry = choose.choice([each.id for each in entries(node)] or ["0"])
    transfer = choose.choice([each.id for each in transfers(node)][:2] or ["0"])
    actions = [
        lambda: node.submit(sending(path)),
        lambda: node.submit(sending(path, to=[other])),
        lambda: node.copy(listing(path)),
        lambda: node.copy("text"),
        lambda: node.submit(op.Restore(entry)),
        lambda: node.submit(op.Resend(entry)),
        lambda: node.submit(op.CancelTransfer(transfer)),
        lambda: node.submit(op.DeleteEntries((entry,), forever=True)),
        lambda: node.kill_actor(choose.choice(["file transfer", "clipboard sync", "history"])),
        lambda: world.network.cut(node.name, other.name),
        lambda: world.partition(node),
        world.heal,
        node.restart,
        lambda: (node.execute(op.Lock()), node.execute(op.Unlock(PASSPHRASE))),
    ]
    choose.choice(actions)()


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(4, 100))]
)
def test_every_transfer_ends_every_entry_pastes_and_no_stray_file_is_left(tmp_path, seed):
    choose, folder = random.Random(seed), make(tmp_path / "source", TREES)
    with World(seed=seed) as world:
        nodes = world.paired("a", "b", "c")
        for _ in range(40):
            with suppress(EngineError):  # An actor that was just killed fails what it is asked.
                act(world, choose, folder)
            world.advance(seconds=choose.choice([0.01, 0.05, 3]) * choose.random())
        world.heal()
        world.advance(seconds=180)

        for node in nodes:
            assert [each.state for each in transfers(node) if not each.state.ended] == []
            for entry in (each for each in entries(node) if each.kind == "file"):
                assert pasted(node, entry.id) == {entry.preview: TREES[entry.preview]}
        nodes[0].copy("the clipboard moves on")
        world.advance(seconds=GRACE_S + 10)
        for node in nodes:
            assert cached(node) == []
            assert not [path for path in sealed(node) if path.suffix]
