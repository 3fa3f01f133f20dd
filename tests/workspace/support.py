"""The verbs of the workspace's tests."""

from contextlib import contextmanager

import pytest

from uniclip_actors.messages import operations as op
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.values import TEXT, Representation, Snapshot

SETTLE_S = 15


def text(content):
    return Snapshot((Representation(TEXT, content.encode()),))


def add(node, path, content):
    return node.execute(op.AddSnippet(*path.split("/"), text(content)))


def remove(node, path):
    return node.execute(op.RemoveSnippet(*path.split("/")))


def read(node, path, shelf="current"):
    return node.execute(op.ReadSnippet(*path.split("/"), op.Shelf(shelf))).get(TEXT).decode()


def snippets(node, shelf="current"):
    listed = node.execute(op.ListSnippets(shelf=op.Shelf(shelf)))
    return {f"{each.board}/{each.name}": each.preview for each in listed}


def status(node):
    return node.execute(op.QueryWorkspace())


def states(node):
    return [draft.state for draft in status(node).drafts]


def discard(node):
    node.execute(op.DiscardEdits(status(node).fingerprint))


def apply_import(node, data, **options):
    source = op.ImportSource(data, **options)
    return node.execute(op.ApplyImport(source, node.execute(op.PreviewImport(source)).sha256))


def cut_off(world, *groups):
    world.partition(*groups)
    world.advance(SETTLE_S)


def heal(world):
    world.heal()
    world.advance(4 * SETTLE_S)


def choose(node, option):
    for choice in node.execute(op.QueryDeviceGroupChoices()).choices:
        node.execute(op.ChooseDeviceGroup(choice.id, op.ChoiceOption(option), confirmed=True))


def expel(world, author, target, accepted_by=()):
    world.advance(1)
    author.execute(op.RemoveDevice(target.id))
    world.advance(1)
    for node in accepted_by:
        choose(node, "accept")
    world.advance(5)


@contextmanager
def fails(failure):
    with pytest.raises(EngineError) as raised:
        yield
    assert raised.value.code == failure.code


def files_holding(folder, canary):
    return [path for path in folder.rglob("*") if path.is_file() and canary in path.read_bytes()]
