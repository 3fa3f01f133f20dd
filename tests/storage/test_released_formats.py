"""What a release stored must open, whole, in every later one.

The samples are never made again. A release with a new format adds its own, with
`python -m tests.storage.test_released_formats tests/storage/format-N`.
"""

import random
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from uniclip_actors import Engine, EngineConfig, HostCapabilities, Representation, Snapshot
from uniclip_actors.crypto.sodium import argon2id
from uniclip_actors.hosts.files import LocalFiles
from uniclip_actors.messages import operations as op
from uniclip_actors.storage.upgrade import current_format
from uniclip_actors.testing import PASSPHRASE

SAMPLES = sorted(Path(__file__).parent.glob("format-*"))
BACKUP_PASSPHRASE = "for the backup alone"
PICTURE = Snapshot((Representation("image/png", random.Random(1).randbytes(70_000)),))
ADDRESS = Snapshot((Representation("text/plain", b"12 Harbour Road"),))


def make_samples(target):
    def start(folder):
        config = EngineConfig(listen=("127.0.0.1", 0), discovery=False)
        return Engine.start(config, HostCapabilities(folder, folder / "cache", files=LocalFiles()))

    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "notes").mkdir()
        (root / "notes/plan.txt").write_bytes(b"the plan")
        with start(root / "desk") as desk, start(root / "laptop") as laptop:
            desk.execute(op.CreateSpace("desk", PASSPHRASE))
            laptop.execute(
                op.JoinSpace(desk.execute(op.IssueInvitation()).invitation, "laptop", PASSPHRASE)
            )
            laptop.execute(op.SendText("from the laptop, crème brûlée"))
            laptop.close()
            desk.execute(op.SendFiles((str(root / "notes"),)))
            desk.execute(op.PinEntry(desk.execute(op.Send(PICTURE)).entry_id))
            desk.execute(op.DeleteEntries((desk.execute(op.SendText("binned")).entry_id,)))
            desk.execute(op.TagEntry(desk.execute(op.SendText("gate 31")).entry_id, ("travel",)))
            desk.execute(op.AddSnippet("home", "address", ADDRESS))
            desk.execute(op.UpdateSettings({"sync.catch_up": "all"}))
            target.mkdir(exist_ok=True)
            desk.execute(op.CreateBackup(str(target.absolute() / "backup"), BACKUP_PASSPHRASE))
        (root / "desk/default/lease").unlink(missing_ok=True)
        shutil.copytree(root / "desk/default", target / "profile")


@pytest.fixture(autouse=True)
def real_key_stretching(monkeypatch):
    monkeypatch.setattr("uniclip_actors.testing.node._cheap_argon2id", argon2id)


def assert_whole(node):
    gate, picture, files, text = node.execute(op.ListHistory()).entries
    assert (gate.preview, gate.tags, picture.pinned) == ("gate 31", ("travel",), True)
    assert node.execute(op.Paste(picture.id)) == PICTURE
    assert [hit.id for hit in node.execute(op.SearchHistory("brulee")).entries] == [text.id]
    node.execute(op.Paste(files.id))
    assert [path.read_bytes() for path in node.folder.rglob("notes/plan.txt")] == [b"the plan"]
    assert node.execute(op.ReadSnippet("home", "address")) == ADDRESS
    assert node.execute(op.QuerySettings())["sync.catch_up"] == "all"
    assert node.execute(op.QueryStatus()).concerns == ()


def test_the_current_format_has_its_samples():
    assert SAMPLES[-1].name == f"format-{current_format()}"


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_profile_opens_whole_and_can_still_sponsor(world, sample):
    desk = world.start("desk")
    desk.crash()
    shutil.copytree(sample / "profile", desk.folder / "data/default")
    desk.start()
    desk.execute(op.Unlock(PASSPHRASE))
    assert_whole(desk)
    assert [entry.preview for entry in desk.execute(op.ListBin()).entries] == ["binned"]
    active = desk.execute(op.QueryActiveClipboard())
    assert [each.state for each in desk.execute(op.QueryDeliveries(active.entry_id))] == ["offline"]
    world.join(world.start("phone"), desk)
    assert [each.name for each in desk.execute(op.ListDevices())] == ["desk", "laptop", "phone"]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_backup_restores_whole(world, sample):
    fresh = world.founded("fresh")
    fresh.execute(op.RestoreBackup(str(sample / "backup"), BACKUP_PASSPHRASE))
    world.advance(5)
    assert_whole(fresh)


if __name__ == "__main__":
    make_samples(Path(sys.argv[1]))
