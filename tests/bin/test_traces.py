"""Looks for purged content as someone would who has the keys and a copy of the disk."""

import random

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tests.history.support import copy, noise, snapshot
from uniclip_actors.actors.bin.journal import Job
from uniclip_actors.crypto.identity import content_digest
from uniclip_actors.messages import operations as op
from uniclip_actors.messages.codec import decode
from uniclip_actors.messages.errors import DISK_FULL, EngineError
from uniclip_actors.storage.database import Database
from uniclip_actors.storage.vault import Vault

PAGE = 4096
PAGE_TRAILER = 48
LOG_HEADER, FRAME_HEADER = 32, 24


def decrypted(path, key):
    """Every page of a database or its log: free ones, and the unused parts of the others, too."""
    data, is_log = path.read_bytes(), path.name.endswith("-wal")
    first, stride = (LOG_HEADER + FRAME_HEADER, PAGE + FRAME_HEADER) if is_log else (0, PAGE)
    for start in range(first, len(data) - PAGE + 1, stride):
        page = data[start : start + PAGE]
        cipher = Cipher(algorithms.AES(key), modes.CBC(page[-PAGE_TRAILER:][:16]))
        yield cipher.decryptor().update(page[:-PAGE_TRAILER])


class Examiner:
    """Sees every key and every sealing, so it knows which ciphertexts hold a secret."""

    def __init__(self, monkeypatch):
        self.keys, self.sealed = set(), []
        seal, connect = Vault.seal, Database.__init__

        def recording_seal(vault, plaintext, *binding):
            self.sealed.append((bytes(plaintext), envelope := seal(vault, plaintext, *binding)))
            return envelope

        def recording_connect(database, disk, path, key, *rest, **options):
            self.keys.add(key)
            connect(database, disk, path, key, *rest, **options)

        monkeypatch.setattr(Vault, "seal", recording_seal)
        monkeypatch.setattr(Database, "__init__", recording_connect)

    def places_holding(self, node, secrets):
        envelopes = [it for plain, it in self.sealed if any(each in plain for each in secrets)]
        # An envelope opens only with its salt, which follows its 21-byte header.
        needles = [*secrets, *(envelope[21:45] for envelope in envelopes)]
        places = set()
        for path in filter(lambda path: path.is_file(), node.folder.rglob("*")):
            data = path.read_bytes()
            if ".db" in path.name:
                data += b"".join(page for key in self.keys for page in decrypted(path, key))
            if any(needle in data for needle in needles):
                places.add(path.name.partition(".")[0] if ".db" in path.name else "a file")
        return places


@pytest.fixture
def examiner(monkeypatch):
    return Examiner(monkeypatch)


def test_a_purge_leaves_no_trace_on_either_device(world, examiner, tmp_path):
    nodes = a, b = world.paired("a", "b")
    (file := tmp_path / "namecanary.txt").write_bytes(b"filecanary" * 1000)
    text, image = snapshot(text=b"textcanary"), snapshot(png=b"imagecanary" + noise(300_000))
    ids = [a.execute(op.SendFiles((str(file),))).entry_id, copy(a, image), copy(a, text)]
    a.execute(op.TagEntry(ids[-1], add=("tagcanary",)))
    a.execute(op.Restore(ids[-1]))
    world.advance(30)
    secrets = [b"canary", content_digest(text), content_digest(image)]
    for node in nodes:
        assert examiner.places_holding(node, secrets) >= {"history", "clipboard", "files", "a file"}
    a.execute(op.DeleteEntries(tuple(ids), forever=True, everywhere=True))
    assert examiner.places_holding(a, secrets) == set()
    world.advance(5)
    assert examiner.places_holding(b, secrets) == set()


def test_purges_among_many_entries_leave_no_trace_either(world, examiner):
    desk, chance = world.founded("desk"), random.Random(1)
    texts = [f"canary{number:04}x " + "filler " * chance.randrange(150) for number in range(300)]
    ids = {text: copy(desk, text) for text in texts}
    for text in chance.sample(texts, 80):
        copy(desk, text)
    world.advance(30)
    chance.shuffle(texts)
    for start in range(0, 240, 60):
        victims = texts[start : start + 60]
        secrets = [text[:11].encode() for text in victims]
        assert examiner.places_holding(desk, secrets[:1]) >= {"history", "search"}
        desk.execute(op.DeleteEntries(tuple(map(ids.get, victims)), forever=True))
        assert examiner.places_holding(desk, secrets) == set()


def test_a_purge_is_not_done_until_the_bins_own_journal_is_clean(
    world, examiner, tmp_path, monkeypatch
):
    def scrub(store, real=Database.scrub):
        if store._path.name == "bin.db":
            raise EngineError(DISK_FULL)
        real(store)

    desk = world.founded("desk")
    (file := tmp_path / "report").write_bytes(b"figures")
    entry_id = desk.execute(op.SendFiles((str(file),))).entry_id
    world.advance(30)
    examiner.sealed.clear()
    with monkeypatch.context() as patch:
        patch.setattr(Database, "scrub", scrub)
        receipt = desk.execute(op.DeleteEntries((entry_id,), forever=True))
    (digest,) = decode(
        next(it for it, _ in examiner.sealed if b"Job" in it), Job
    ).targets.files.values()
    assert (receipt.outcome, examiner.places_holding(desk, [digest])) == (
        "pending_recovery",
        {"bin"},
    )
    world.advance(5)
    assert desk.execute(op.ListBinReceipts())[0].outcome == "success"
    assert examiner.places_holding(desk, [digest]) == set()


def test_a_purge_reaches_the_stores_that_were_set_aside(world, examiner, tmp_path):
    a, b = world.paired("a", "b")
    world.partition(a, b)
    (file := tmp_path / "namecanary.txt").write_bytes(b"filecanary" * 1000)
    ids = a.execute(op.SendFiles((str(file),))).entry_id, copy(a, text := snapshot(text=b"canary"))
    world.advance(30)
    damage(world, a, "clipboard", "files")
    secrets = [b"canary", content_digest(text)]
    assert examiner.places_holding(a, secrets) >= {"clipboard", "files"}
    a.execute(op.DeleteEntries(ids, forever=True))
    assert examiner.places_holding(a, secrets) == set()
    assert len(a.execute(op.QueryStatus()).concerns) == 2


def test_a_history_that_was_set_aside_goes_only_when_everything_is_cleared(world, examiner):
    desk = world.founded("desk")
    copy(desk, "canary")
    damage(world, desk, "history")
    desk.execute(op.DeleteEntries((copy(desk, "another"),), forever=True))
    desk.execute(op.ClearHistory())
    assert "history" in examiner.places_holding(desk, [b"canary"])
    desk.execute(op.ClearHistory(everything=True))
    assert examiner.places_holding(desk, [b"canary"]) == set()


def damage(world, node, *stores):
    node.crash()
    for path in (next(node.folder.rglob(f"{store}.db")) for store in stores):
        path.write_bytes(bytes(PAGE // 2) + path.read_bytes()[PAGE // 2 :])
    node.start()
    world.advance(10)
