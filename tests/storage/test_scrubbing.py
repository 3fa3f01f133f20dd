"""A scrub writes SQLCipher's pages and SQLite's log itself, so both drivers must agree with it."""

import re
from contextlib import closing
from random import Random

import pytest

from tests.bin.test_traces import PAGE, decrypted
from uniclip_actors.messages.errors import STORAGE_DAMAGED, EngineError
from uniclip_actors.storage.database import Database
from uniclip_actors.storage.layout import log_of
from uniclip_actors.testing.host import SimulatedDisk
from uniclip_actors.testing.scheduler import Crash

KEY = bytes(range(32))
SCHEMA = """
CREATE TABLE rows (id INTEGER PRIMARY KEY, name, data);
CREATE INDEX by_name ON rows (name)
"""

pytestmark = pytest.mark.usefixtures("each_driver")


class Churned:
    """A store whose rows, small and large, have been moved about, and many of them deleted."""

    def __init__(self, folder):
        self.path, self.disk = folder / "a.db", SimulatedDisk(lambda: None)
        self.chance, self.rows, self.deleted = Random(1), {}, set()
        self.unused = self.chance.sample(range(20_000), 20_000)
        self.open()
        self.churn(4000)

    def open(self):
        self.store = Database(self.disk, self.path, KEY, SCHEMA)

    def churn(self, count):
        chance, new = self.chance, [self.unused.pop() for _ in range(count)]
        for id in new:
            size = chance.randrange(20_000 if id % 40 == 0 else 1200)
            self.rows[id] = (
                id,
                b"%d<%d>" % (chance.getrandbits(60), id),
                b"<%d>" % id * (size // 7),
            )
        with self.store.transaction():
            self.store.execute_many("INSERT INTO rows VALUES (?, ?, ?)", map(self.rows.get, new))
            doomed = chance.sample(sorted(self.rows), count // 2)
            self.store.execute_many("DELETE FROM rows WHERE id = ?", zip(doomed))
        self.deleted.update(self.rows.pop(id)[0] for id in doomed)

    def traces(self):
        files = self.path.parent.iterdir()
        data = b"".join(page for path in files for page in decrypted(path, KEY))
        return set(map(int, re.findall(rb"<(\d+)>", data))) & self.deleted

    def assert_whole(self):
        assert self.store.value("PRAGMA integrity_check") == "ok"
        assert self.store.rows("SELECT * FROM rows ORDER BY id") == sorted(self.rows.values())


@pytest.fixture
def churned(tmp_path):
    churned = Churned(tmp_path)
    yield churned
    churned.store.close()


def test_a_scrub_clears_the_copies_that_sqlite_leaves_when_it_moves_rows(churned):
    churned.store.checkpoint()
    assert churned.traces()
    for count in (2000, 200, 20):
        churned.churn(count)
        churned.store.scrub()
        assert not churned.traces()
        churned.assert_whole()
    assert churned.store.value("PRAGMA freelist_count") == 0
    assert churned.store.value("PRAGMA page_count") > 812, "It must span two pointer maps."


def test_a_scrub_rewrites_only_pages_that_have_changed_since_the_last(churned):
    churned.store.scrub()
    before = churned.path.read_bytes()
    churned.churn(2)
    churned.store.scrub()
    after = churned.path.read_bytes()
    starts = range(0, len(after), PAGE)
    assert 0 < sum(before[at : at + PAGE] != after[at : at + PAGE] for at in starts) < 20


@pytest.mark.parametrize("kept", [0, 0.5, 1])
def test_a_crash_in_a_scrub_loses_nothing_however_much_of_its_log_was_written(churned, kept):
    churned.disk.crash_at = churned.disk.points + 4
    with pytest.raises(Crash):
        churned.store.scrub()
    churned.store.close()
    log = log_of(churned.path).read_bytes()
    assert len(log) > 10 * PAGE
    log_of(churned.path).write_bytes(log[: int(len(log) * kept)])
    churned.open()
    churned.assert_whole()
    churned.store.scrub()
    assert not churned.traces()


def test_a_scrub_never_passes_a_damaged_page_off_as_good(churned):
    churned.store.checkpoint()
    churned.store.close()
    data = bytearray(churned.path.read_bytes())
    for at in range(4 * PAGE + 2000, len(data), PAGE):
        data[at] ^= 1
    churned.path.write_bytes(data)
    with closing(Database(churned.disk, churned.path, KEY, SCHEMA)) as store:
        with pytest.raises(EngineError) as raised:
            store.scrub()
        assert (raised.value.failure, store.is_damaged) == (STORAGE_DAMAGED, True)
    assert churned.path.read_bytes() == data
