"""A store is copied while it is open, as a crash would leave it, and its log is then harmed."""

import shutil
from contextlib import closing
from itertools import count

import pytest

from uniclip_actors import Engine, EngineConfig, HostCapabilities
from uniclip_actors.messages import operations as op
from uniclip_actors.runtime.system import SystemDisk
from uniclip_actors.storage.damage import RenewableDatabase, damage_reports
from uniclip_actors.storage.layout import ASIDE, log_of
from uniclip_actors.testing import PASSPHRASE

COMMITS = 6
FRAME = 4096 + 24

pytestmark = pytest.mark.usefixtures("each_driver")


def opened(folder):
    schema = "CREATE TABLE rows (id INTEGER PRIMARY KEY)"
    return closing(RenewableDatabase(SystemDisk(), folder / "a.db", bytes(32), schema, pytest.fail))


def add_rows(store):
    for _ in range(COMMITS):
        with store.transaction():
            store.execute("INSERT INTO rows VALUES (NULL)")


def rows_and_reports(folder):
    with opened(folder) as store:
        return store.value("SELECT count(*) FROM rows"), len(list(damage_reports(folder)))


@pytest.fixture
def crashed(tmp_path, monkeypatch):
    def crashed(work=add_rows):
        (tmp_path / "live").mkdir()
        with opened(tmp_path / "live") as store:
            store.checkpoint()
            work(store)
            return shutil.copytree(tmp_path / "live", tmp_path / "crashed")

    monkeypatch.setattr("uniclip_actors.storage.wal.monotonic", count(1).__next__)
    return crashed


def flipped(log, at):
    return log[:at] + bytes([log[at] ^ 1]) + log[at + 1 :]


HARMS = {
    "missing": lambda log: None,
    "emptied": lambda log: b"",
    "halved": lambda log: log[: len(log) // 2],
    "short of its last commit": lambda log: log[:-FRAME],
    "flipped in its header": lambda log: flipped(log, 13),
    "flipped in the middle": lambda log: flipped(log, len(log) - 3 * FRAME + 100),
}


@pytest.mark.parametrize("harm", HARMS)
def test_commits_lost_with_a_log_are_reported_until_the_user_has_seen_it(crashed, harm):
    log = log_of((folder := crashed()) / "a.db")
    harmed = HARMS[harm](log.read_bytes())
    log.unlink() if harmed is None else log.write_bytes(harmed)

    rows, reports = rows_and_reports(folder)
    assert (rows < COMMITS, reports) == (True, 1)
    assert rows_and_reports(folder) == (rows, 1)
    shutil.rmtree(folder / ASIDE)
    assert rows_and_reports(folder) == (rows, 0)


def test_a_commit_that_a_crash_tore_is_no_loss(crashed):
    log = log_of((folder := crashed()) / "a.db")
    whole = log.read_bytes()
    log.write_bytes(whole + flipped(whole[-FRAME:], 100))
    assert rows_and_reports(folder) == (COMMITS, 0)


@pytest.mark.parametrize("step", ["checkpoint", "scrub", "close"])
def test_a_log_that_was_emptied_on_purpose_is_not_missed(crashed, step):
    folder = crashed(lambda store: (add_rows(store), getattr(store, step)()))
    log_of(folder / "a.db").unlink(missing_ok=True)
    assert rows_and_reports(folder) == (COMMITS, 0)


def test_a_log_that_sqlite_has_begun_again_is_not_taken_for_a_damaged_one(crashed):
    def work(store):
        add_rows(store)
        add_rows(store)
        store.execute("PRAGMA wal_checkpoint(PASSIVE)")
        add_rows(store)

    assert rows_and_reports(crashed(work)) == (3 * COMMITS, 0)


def test_a_store_that_must_never_go_back_needs_no_log_even_after_a_scrub(crashed):
    folder = crashed(lambda store: (store.checkpoint_each_commit(), store.scrub(), add_rows(store)))
    log_of(folder / "a.db").unlink()
    assert rows_and_reports(folder) == (COMMITS, 0)


def test_a_clean_stop_leaves_no_log_and_status_names_one_that_is_lost_after_a_crash(tmp_path):
    def start(folder):
        config = EngineConfig(listen=("127.0.0.1", 0), discovery=False)
        return Engine.start(config, HostCapabilities(folder, tmp_path / "cache"))

    with start(tmp_path / "live") as engine:
        engine.execute(op.CreateSpace("desk", PASSPHRASE))
        engine.execute(op.SendText("latest"))
        witness = next(tmp_path.rglob("history.made"))
        note = witness.read_bytes()
        assert list(tmp_path.rglob("history.db-wal"))
    assert not list(tmp_path.rglob("*-wal"))

    for left, reports in ((witness.read_bytes(), 0), (note, 1)):
        witness.write_bytes(left)
        with start(tmp_path / "live") as engine:
            engine.execute(op.Unlock(PASSPHRASE))
            concerns = engine.execute(op.QueryStatus()).concerns
            assert sum("history store's log" in each for each in concerns) == reports
