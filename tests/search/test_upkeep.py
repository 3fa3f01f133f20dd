"""The index through crashes, damage, a full disk, a space switch and purges."""

import shutil
from contextlib import closing

import pytest
from pyroaring import BitMap

from tests.search.support import QUIET_S, changes_in_memory, copy, found, index_file, write_index
from uniclip_actors.actors.search import follower, tail
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.events.search import SearchIndexProgress
from uniclip_actors.messages.mail.engine import Staff
from uniclip_actors.messages.operations.bin import BinOutcome, ClearHistory, DeleteEntries
from uniclip_actors.messages.operations.clipboard import Restore
from uniclip_actors.messages.operations.history import PinEntry, TagEntry
from uniclip_actors.messages.operations.search import (
    ALREADY_REBUILDING,
    QuerySearchStatus,
    RebuildSearchIndex,
    SearchHistory,
)
from uniclip_actors.messages.operations.space import ResetSpace
from uniclip_actors.runtime.system import SystemDisk
from uniclip_actors.storage.blobs import Blobs
from uniclip_actors.storage.database import Database
from uniclip_actors.testing.node import NodeCrashedError


@pytest.fixture
def profiles(world):
    seen = []

    def watch(node, receiver, letter):
        if isinstance(letter.message, Staff) and letter.message.profile:
            seen.append(letter.message.profile)

    world.watchers.append(watch)
    return seen


@pytest.fixture
def node(world, profiles):
    return world.founded("a")


@pytest.fixture
def notes(world, node):
    """Newest first, and written to the index."""
    entries = [copy(node, f"note {number}") for number in range(70)]
    world.advance(seconds=QUIET_S)
    assert changes_in_memory(node) == 0
    return entries[::-1]


@pytest.fixture
def open_copy(node, profiles, tmp_path):
    """Opens the index as someone with the keys would, from a copy of its files."""

    def opened():
        for path in index_file(node).parent.glob("search.db*"):
            shutil.copy(path, tmp_path)
        key = profiles[-1].database_key
        return closing(Database(SystemDisk(), tmp_path / "search.db", key, schema=None))

    return opened


def progress(node):
    return [event.percent for event in node.events if isinstance(event, SearchIndexProgress)]


def postings_of(database):
    rows = database.rows("SELECT id, postings FROM shards")
    return {(row, posting) for row, stored in rows for posting in BitMap.deserialize(stored)}


def test_a_restart_recovers_what_was_only_in_memory_without_a_rebuild(node, notes):
    fresh = copy(node, "note fresh")
    node.restart()
    assert found(node, "note") == [fresh, *notes]
    assert (changes_in_memory(node), progress(node)) == (1, [])


@pytest.mark.parametrize("point", [1, 2])
def test_a_crash_on_either_side_of_a_write_loses_nothing(world, node, point):
    entries = [copy(node, f"note {number}") for number in range(70)]
    node.crash_at_commit(point)
    world.run_until(lambda: not node.alive)
    node.restart()
    assert found(node, "note") == entries[::-1]


def test_changes_that_overflow_the_tail_are_read_again_from_history(node, monkeypatch):
    monkeypatch.setattr(tail, "_FULL_ENTRIES", 5)
    entries = [copy(node, f"note {number}") for number in range(60)]
    assert found(node, "note") == entries[::-1]


def test_a_rebuild_reports_progress_while_searches_wait_and_copies_go_on(world, node, notes):
    rebuild = node.submit(RebuildSearchIndex())
    again, search = node.submit(RebuildSearchIndex()), node.submit(SearchHistory("note", 1000))
    fresh = copy(node, "fresh")
    world.run_until(lambda: rebuild.future.done() and search.future.done())

    assert again.future.exception().failure == ALREADY_REBUILDING
    assert [hit.id for hit in search.wait().entries] == notes
    assert found(node, "fresh") == [fresh]
    steps = progress(node)
    assert (steps[0], steps[-1], len(steps) > 2, sorted(steps)) == (0, 100, True, steps)
    status = node.execute(QuerySearchStatus())
    assert (status.entries, status.rebuilding, status.percent) == (71, None, 100)
    assert status.rebuilt_at_ms


@pytest.mark.parametrize("point", range(1, 5))
def test_a_rebuild_that_is_cut_short_is_finished_after_a_restart(node, notes, point):
    node.crash_at_commit(point)
    with pytest.raises(NodeCrashedError):
        node.execute(RebuildSearchIndex())
    node.restart()
    assert found(node, "note") == notes


def test_another_version_rebuilds_the_index_once(world, node, notes, monkeypatch):
    monkeypatch.setattr(follower, "VERSION", "next")
    for _ in range(2):
        node.restart()
        assert found(node, "note") == notes
        world.advance(seconds=QUIET_S)
    assert progress(node).count(100) == 1


def scramble(data, start):
    return data[:start] + b"\x55" * (len(data) - start)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: scramble(data, 0),
        lambda data: scramble(data, 4096),
        lambda data: scramble(data, 4096 * 9),
        lambda data: b"",
    ],
)
def test_a_damaged_file_is_rebuilt(node, notes, damage):
    node.crash()
    path = index_file(node)
    path.write_bytes(damage(path.read_bytes()))
    node.restart()
    assert found(node, "note") == notes


@pytest.mark.parametrize(
    "change", ["documents SET sealed", "shards SET postings", "state SET state"]
)
def test_a_damaged_row_is_rebuilt(node, notes, profiles, change):
    node.crash()
    key = profiles[-1].database_key
    with closing(Database(SystemDisk(), index_file(node), key, schema=None)) as database:
        database.execute(f"UPDATE {change} = x'0102030405060708'")
    node.restart()
    assert found(node, "note") == notes
    assert progress(node)[0] == 0


def test_search_goes_on_while_the_disk_is_full_and_is_written_afterwards(world, node):
    entries = [copy(node, f"note {number}") for number in range(70)]
    node.disk.full = True
    world.advance(seconds=30)
    assert (found(node, "note"), changes_in_memory(node)) == (entries[::-1], 70)
    node.disk.full = False
    world.advance(seconds=30)
    assert (found(node, "note"), changes_in_memory(node)) == (entries[::-1], 0)


def test_a_rebuild_on_a_full_disk_fails_and_the_index_returns_with_the_room(world, node, notes):
    node.disk.full = True
    with pytest.raises(EngineError, match="disk is full"):
        node.execute(RebuildSearchIndex())
    node.disk.full = False
    world.advance(seconds=60)
    assert found(node, "note") == notes


def test_a_space_switch_rebuilds_nothing_and_tags_terms_under_a_new_key(world, node, open_copy):
    before = copy(node, "quarterly zeppelin")
    write_index(world, node)
    node.execute(ResetSpace())
    after = copy(node, "zeppelin quarterly")
    write_index(world, node)

    assert found(node, "quarterly zeppelin") == [after, before]
    assert progress(node) == []
    with open_copy() as database:
        tags = {1: set(), 2: set()}
        for row, posting in postings_of(database):
            tags[row >> 11].add((row % 2048, posting >> 14))
    assert min(map(len, tags.values())) > 50
    assert len(tags[1] & tags[2]) < 3


def test_with_the_database_key_alone_the_index_shows_no_text(world, node, open_copy):
    node.execute(TagEntry(copy(node, "zeppelin"), add=("airship",)))
    write_index(world, node)
    with open_copy() as database:
        tables = database.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
        dump = repr([database.rows(f"SELECT * FROM {name}") for (name,) in tables])
    assert "unicode" in dump  # The version is stored in the clear.
    assert not any(word in dump for word in ("zepp", "elin", "airship"))


def test_a_purge_leaves_the_index_as_if_the_entry_had_never_been(world, node, notes, open_copy):
    def contents():
        with open_copy() as database:
            return postings_of(database), database.rows("SELECT * FROM documents")

    log = index_file(node).with_name("search.db-wal")
    before = contents()
    secret = copy(node, "hunter2 " * 20_000)
    world.advance(seconds=QUIET_S)
    node.execute(Restore(secret))  # It moves up, so it has had two places.
    world.advance(seconds=QUIET_S)
    node.execute(PinEntry(secret))
    assert contents()[0] > before[0]
    assert log.stat().st_size

    assert node.execute(DeleteEntries((secret,), forever=True)).outcome is BinOutcome.SUCCESS
    assert log.stat().st_size == 0
    with open_copy() as database:
        assert database.value("PRAGMA freelist_count") == 0
    assert contents() == before
    world.advance(seconds=QUIET_S)
    assert contents() == before


def test_clearing_history_during_a_rebuild_empties_the_index(world, node, notes, open_copy):
    node.submit(RebuildSearchIndex())
    node.execute(ClearHistory(everything=True))
    world.advance(seconds=QUIET_S)
    assert found(node, "") == []
    with open_copy() as database:
        for table in ("documents", "shards", "blocks"):
            assert database.rows(f"SELECT * FROM {table}") == []


def test_a_rebuild_reads_large_clips_on_a_worker_so_that_no_copy_waits(world, monkeypatch):
    a = world.founded("a")
    large = copy(a, "needle " + "." * 200_000)
    busy_with, read = [], Blobs.read

    def watched_read(*arguments):
        actors = a.engine.inspect().tree.children
        busy_with.extend(each.handling for each in actors if each.name == "history")
        return read(*arguments)

    monkeypatch.setattr(Blobs, "read", watched_read)
    a.execute(RebuildSearchIndex())
    assert set(busy_with) == {None}
    assert found(a, "needle") == [large]
