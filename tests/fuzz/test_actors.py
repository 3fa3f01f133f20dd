"""Past the parsers: real messages, each sent again with one field changed, fail no actor."""

from contextlib import suppress
from random import Random

import msgpack
import pytest

from tests.endurance.support import clip
from tests.fuzz.examples import example_of
from uniclip_actors.hosts.files import handle_of
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import EngineError, ProtocolError
from uniclip_actors.messages.mail.network import NETWORK, FromPeer, ToPeer
from uniclip_actors.network.frames import KINDS
from uniclip_actors.testing import World

NUMBERS = (-(1 << 63), -1, 0, 1, 2, 255, 1 << 31, 1 << 40, 1 << 62, (1 << 63) - 1, (1 << 64) - 1)


def altered(value, random, ids):
    match value:
        case dict() if value and random.random() < 0.9:
            key = random.choice([key for key in value if key != "type"] or ["type"])
            return value | {key: altered(value[key], random, ids)}
        case list() if value and random.random() < 0.7:
            at = random.randrange(len(value))
            return [*value[:at], altered(value[at], random, ids), *value[at + 1 :]]
        case list():
            return random.choice(([], value * 2, value[::-1], value[1:]))
        case bool():
            return not value
        case int():
            return random.choice((*NUMBERS, value // 2))
        case str():
            return random.choice((*ids, "", "\0", "../é", value[:-1] + "0", None))
        case bytes():
            return random.choice((b"", bytes(len(value)), value[:-1], value + b"\0", None))
    return None


def record_traffic(world):
    """Gives the nodes, and what each sent while they did a little of everything."""
    traffic = {}

    def watch(node, _, letter):
        if isinstance(letter.message, ToPeer):
            traffic.setdefault(type(letter.message.message), []).append((node, letter.message))

    world.watchers.append(watch)
    a, b, c = nodes = world.paired("a", "b", "c")
    (path := world.folder / "file").write_bytes(bytes(3000))
    b.execute(op.SendFiles((handle_of(path),)))
    a.execute(op.Send(clip("large", bytes(2_200_000)), targets=(b.id,)))
    c.execute(op.DeleteEntries((c.execute(op.SendText("gone")).entry_id,), everywhere=True))
    b.execute(op.AddSnippet("board", "name", clip("text")))
    c.execute(op.RenameDevice("renamed"))
    c.crash()
    a.execute(op.SendText("missed"))
    c.start()
    world.advance(10)
    world.watchers.remove(watch)
    for shape in KINDS:
        traffic.setdefault(shape, [(a, ToPeer(b.id, example_of(shape)))])
    return nodes, traffic


def replay(seed, count):
    random = Random(seed)
    with World(seed) as world:
        nodes, traffic = record_traffic(world)
        ids, heard = [node.id for node in nodes], []
        world.watchers.append(lambda *seen: heard.append(isinstance(seen[2].message, FromPeer)))
        for _ in range(count):
            shape = random.choice(list(traffic))
            sender, sent = random.choice(traffic[shape])
            fields = altered(msgpack.unpackb(encode(sent.message)), random, ids)
            with suppress(ProtocolError):
                message = decode(msgpack.packb(fields), shape)
                sender.engine.bus.tell(NETWORK, ToPeer(sent.device, message))
                world.advance(0.3)
        assert sum(heard) > count / 4
        for node in nodes:
            node.restart()
            with suppress(EngineError):  # A member may have left the boards in any state.
                node.execute(op.AddSnippet("board", "after", clip("after")))
            assert node.execute(op.Paste(node.execute(op.SendText("after")).entry_id)).size


@pytest.mark.parametrize("seeds", [2, pytest.param(200, marks=pytest.mark.long)])
def test_no_well_formed_message_from_a_member_fails_an_actor(seeds):
    for seed in range(seeds):
        replay(seed, 600)
