from itertools import count

import pytest

from uniclip_actors import EngineError
from uniclip_actors.messages import operations as op
from uniclip_actors.storage import upgrade
from uniclip_actors.testing import PASSPHRASE, World

LARGE = "large " * 100_000


def add_a_table(stores):
    """Not idempotent on purpose: run twice on one copy, it fails."""
    with stores.open(stores.data_folder / "history.db") as database, database.transaction():
        database.execute("CREATE TABLE migrated (x)")


def stored(world):
    node = world.founded("a")
    node.entry = node.execute(op.SendText(LARGE)).entry_id
    node.execute(op.Shutdown())
    node.crash()
    return node


def files(node):
    return {path: path.read_bytes() for path in (node.folder / "data").rglob("*") if path.is_file()}


def formats(node):
    return sorted(path.name[-2:] for path in node.folder.glob("data/default/*-v*"))


def test_a_crash_at_each_stage_of_an_upgrade_is_finished_by_the_next_start(monkeypatch):
    for point in count(1):
        monkeypatch.setattr(upgrade, "MIGRATIONS", [])
        with World(seed=point) as world:
            a = stored(world)
            monkeypatch.setattr(upgrade, "MIGRATIONS", [add_a_table])
            a.crash_at_commit(point)
            a.start()
            crashed = not a.alive
            a.restart()
            assert a.execute(op.Paste(a.entry)).get("text/plain") == LARGE.encode()
            assert (len(a.execute(op.ListDevices())), formats(a)) == (1, ["v2", "v2"])
        if not crashed:
            break
    assert point > 10


def test_an_upgrade_that_cannot_read_everything_changes_nothing(world, monkeypatch):
    a = stored(world)
    (blob,) = a.folder.glob("data/default/data-*/*blobs/*")
    blob.write_bytes(blob.read_bytes()[:-100])
    before = files(a)
    monkeypatch.setattr(upgrade, "MIGRATIONS", [add_a_table])
    a.restart()
    with pytest.raises(EngineError) as raised:
        a.execute(op.Unlock(PASSPHRASE))
    assert (raised.value.code, files(a)) == ("storage_damaged", before)


def test_a_newer_format_is_refused_and_left_alone(world, monkeypatch):
    monkeypatch.setattr(upgrade, "MIGRATIONS", [add_a_table])
    a = stored(world)
    before = files(a)
    monkeypatch.setattr(upgrade, "MIGRATIONS", [])
    a.restart()
    for operation in (op.Unlock(PASSPHRASE), op.CreateSpace("a", PASSPHRASE)):
        with pytest.raises(EngineError) as raised:
            a.execute(operation)
        assert (raised.value.code, files(a)) == ("newer_format", before)
