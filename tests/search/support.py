"""Copying and searching on a simulated node."""

from uniclip_actors.messages.entries import EntryFilter
from uniclip_actors.messages.operations.clipboard import Send, SendText
from uniclip_actors.messages.operations.search import SearchHistory
from uniclip_actors.messages.values import Representation, Snapshot

QUIET_S = 5


def copy(node, text):
    return node.execute(SendText(text)).entry_id


def copy_formats(node, formats):
    snapshot = Snapshot(tuple(Representation(*each) for each in formats.items()))
    return node.execute(Send(snapshot)).entry_id


def hits(node, query, **wanted):
    return node.execute(SearchHistory(query, 1000, filter=EntryFilter(**wanted))).entries


def found(node, query, **wanted):
    return [hit.id for hit in hits(node, query, **wanted)]


def write_index(world, node):
    """Copies enough for the index to write what it holds in memory, and waits until it has."""
    copy(node, f"{world.messages}" + "." * 140_000)
    world.advance(seconds=QUIET_S)
    assert changes_in_memory(node) == 0


def changes_in_memory(node):
    (search,) = (each for each in node.engine.inspect().tree.children if each.name == "search")
    return int(search.summary.split(", ")[-1].split()[0])


def index_file(node):
    (path,) = node.folder.rglob("search.db")
    return path
