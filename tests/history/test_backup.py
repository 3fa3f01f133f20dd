import json
from base64 import b64decode
from pathlib import Path

import pytest

from tests.history.support import (
    blobs,
    copy,
    data_folder,
    entries,
    failure_of,
    found,
    noise,
    previews,
    snapshot,
)
from uniclip_actors.hosts.files import LocalFiles, path_of
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.values import URI_LIST

PASSPHRASE = "caf\xe9 au lait"
PICTURE = snapshot(png=noise(2_500_000))


@pytest.fixture
def desk(world):
    desk = world.founded("desk")
    desk.execute(op.PinEntry(copy(desk, "pinned canary")))
    desk.execute(op.TagEntry(copy(desk, PICTURE), add=("holiday",)))
    desk.execute(op.DeleteEntries((copy(desk, "deleted"),)))
    copy(desk, "newest")
    return desk


@pytest.fixture
def backup(desk, tmp_path):
    path = tmp_path / "a.backup"
    assert desk.execute(op.CreateBackup(str(path), PASSPHRASE)) == op.Exported(3)
    return path


def described(node):
    return [(it.preview, it.pinned, it.tags, it.at_ms, it.size) for it in entries(node)]


def test_a_backup_restores_history_files_boards_and_settings_elsewhere(world, desk, tmp_path):
    (tmp_path / "report.bin").write_bytes(report := noise(1_500_000, seed=1))
    desk.execute(op.SendFiles((str(tmp_path / "report.bin"),)))
    desk.execute(op.AddSnippet("notes", "greeting", snapshot(text=b"hello")))
    desk.execute(op.UpdateSettings({"sync.catch_up": "all", "capture.paused_until_ms": 1 << 50}))
    world.advance(5)
    (tmp_path / "report.bin").unlink()
    desk.execute(op.CreateBackup(path := str(tmp_path / "a.backup"), PASSPHRASE))

    other = world.founded("other")
    assert other.execute(op.RestoreBackup(path, "cafe\u0301 au lait")) == op.BackupRestored(4, 0)
    other.restart()
    assert described(other) == described(desk)
    files, _, picture, pinned = entries(other)
    assert other.execute(op.Paste(picture.id)) == PICTURE
    assert found(other, "canary") == [pinned.id]
    uri = other.execute(op.Paste(files.id)).get(URI_LIST).decode().strip()
    assert Path(path_of(uri)).read_bytes() == report
    assert [snippet.name for snippet in other.execute(op.FindSnippets("hello"))] == ["greeting"]
    settings = other.execute(op.QuerySettings())
    assert (settings["sync.catch_up"], settings["capture.paused_until_ms"]) == ("all", 0)


def test_restoring_merges_and_a_second_time_adds_nothing(world, backup):
    other = world.founded("other")
    copy(other, "pinned canary")
    restore = op.RestoreBackup(str(backup), PASSPHRASE)
    assert other.execute(restore) == op.BackupRestored(added=2, present=1)
    assert other.execute(restore) == op.BackupRestored(added=0, present=3)
    assert (previews(other, pinned=True), len(blobs(other))) == (["pinned canary"], 1)


def test_a_backup_shows_nothing_and_leaves_no_copy_behind(desk, backup, tmp_path):
    desk.execute(op.ExportHistory(str(clear := tmp_path / "a.jsonl")))
    assert b"canary" in clear.read_bytes() and b"canary" not in backup.read_bytes()
    assert not list(data_folder(desk).glob("*frozen*"))
    pinned, picture, _ = map(json.loads, clear.read_bytes().splitlines())
    assert pinned["formats"] == [{"mime": "text/plain", "text": "pinned canary"}]
    assert b64decode(picture["formats"][0]["base64"]) == PICTURE.representations[0].data


SEALED_CHUNK = (1 << 20) + 40
HEADER = 72


@pytest.mark.parametrize(
    ("harm", "code"),
    [
        (lambda data: data[:-1], "backup_damaged"),
        (lambda data: data[: HEADER + 2 * SEALED_CHUNK], "backup_damaged"),
        (lambda data: data[:HEADER], "backup_damaged"),
        (lambda data: data[:20], "backup_damaged"),
        (lambda data: data + b"\n", "backup_damaged"),
        (lambda data: data[:1_500_000] + b"rot" + data[1_500_003:], "backup_damaged"),
        (lambda data: data[:HEADER] + data[HEADER + SEALED_CHUNK :], "backup_damaged"),
        (lambda data: b"", "not_a_backup"),
    ],
)
def test_a_harmed_backup_is_refused_before_anything_changes(world, backup, harm, code):
    backup.write_bytes(harm(backup.read_bytes()))
    other = world.founded("other")
    assert failure_of(other, op.RestoreBackup(str(backup), PASSPHRASE)) == code
    assert (previews(other), blobs(other)) == ([], [])


def test_each_mistake_has_its_own_error(desk, backup, tmp_path):
    mistakes = {
        "wrong_backup_passphrase": op.RestoreBackup(str(backup), "tea"),
        "backup_unreadable": op.RestoreBackup(str(tmp_path), PASSPHRASE),
        "destination_exists": op.CreateBackup(str(backup), PASSPHRASE),
        "destination_unwritable": op.CreateBackup(str(tmp_path / "no" / "a"), PASSPHRASE),
    }
    assert [failure_of(desk, mistake) for mistake in mistakes.values()] == list(mistakes)


def test_a_backup_that_the_disk_garbled_fails_its_check(desk, tmp_path, monkeypatch):
    write = LocalFiles.write
    monkeypatch.setattr(
        LocalFiles, "write", lambda self, to, chunks: write(self, to, [b"".join(chunks)[:-9]])
    )
    assert failure_of(desk, op.CreateBackup(str(tmp_path / "a"), PASSPHRASE)) == "backup_damaged"


def test_lost_content_is_counted_and_the_rest_is_saved(desk, backup, tmp_path):
    blobs(desk)[0].unlink()
    assert desk.execute(op.CreateBackup(str(tmp_path / "b"), PASSPHRASE)) == op.Exported(2, 1)
    desk.execute(op.RestoreBackup(str(backup), PASSPHRASE))
    (picture,) = entries(desk, tags=("holiday",))
    assert desk.execute(op.Paste(picture.id)) == PICTURE


def test_a_cancelled_backup_leaves_no_file(world, desk, tmp_path):
    desk.submit(op.CreateBackup(str(tmp_path / "a"), PASSPHRASE)).cancel()
    world.advance(5)
    assert list(tmp_path.iterdir()) == []
