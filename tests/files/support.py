"""Trees of files, and what a simulated device shows of them."""

import os
import random
from pathlib import Path

from uniclip_actors import Representation, Snapshot
from uniclip_actors.hosts.files import handle_of, path_of
from uniclip_actors.messages import events
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.values import URI_LIST

MIB = 1 << 20
GRACE_S = 600


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def make(path, content):
    """Bytes make a file, a dictionary a folder, and a string a link to there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        path.mkdir(exist_ok=True)
        for name, child in content.items():
            make(path / name, child)
    elif isinstance(content, str):
        path.symlink_to(content)
    else:
        path.write_bytes(content)
    return path


def read(path):
    if path.is_symlink():
        return str(path.readlink())
    if path.is_dir():
        return {child.name: read(child) for child in path.iterdir()}
    return path.read_bytes()


def listing(*paths):
    uris = "".join(f"{handle_of(path)}\r\n" for path in paths)
    return Snapshot((Representation(URI_LIST, uris.encode()),))


def paths_in(snapshot):
    return [Path(path_of(uri)) for uri in (snapshot.get(URI_LIST) or b"").decode().split()]


def on_clipboard(node):
    """What a file manager would paste."""
    return {path.name: read(path) for path in paths_in(node.clipboard.read())}


def pasted(node, entry_id=None):
    return {path.name: read(path) for path in paths_in(node.execute(op.Paste(entry_id)))}


def sending(*paths, to=None, **options):
    targets = to and tuple(node.id for node in to)
    return op.SendFiles(tuple(map(handle_of, paths)), targets, **options)


def send(node, *paths, **options):
    return node.execute(sending(*paths, **options), deadline_s=600)


def states(sent):
    return [delivery.state for delivery in sent.deliveries]


def transfers(node):
    return node.execute(op.ListTransfers())


def entries(node):
    return node.execute(op.ListHistory()).entries


def cached(node):
    return sorted(node.folder.glob("cache/**/files/*"))


def sealed(node):
    return sorted(node.folder.glob("data/**/file-blobs/*"))


def holds(node, canary):
    """Whether any file of the device has the canary in its content or its name."""
    return any(
        canary in os.fsencode(path) or (path.is_file() and canary in path.read_bytes())
        for path in node.folder.rglob("*")
    )


def timeline_events(node):
    kinds = (events.TransferStarted, events.TransferProgressed, events.TransferEnded)
    return [event for event in node.events if isinstance(event, kinds)]


def check_timelines(node):
    """Each has one start, one end, and nothing after that."""
    timelines = {}
    for event in timeline_events(node):
        timelines.setdefault(event.transfer.id, []).append(type(event))
    for first, *middle, last in timelines.values():
        assert (first, last) == (events.TransferStarted, events.TransferEnded)
        assert set(middle) <= {events.TransferProgressed}
    return len(timelines)


class Wire:
    """Counts the bytes that cross the simulated network."""

    def __init__(self, world):
        self.bytes = 0
        self._world = world
        world.network.tap = self._count

    def _count(self, data):
        self.bytes += len(data)

    def run_to(self, count):
        self._world.run_until(lambda: self.bytes >= count)
