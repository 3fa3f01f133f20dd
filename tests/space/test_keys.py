import unicodedata
from contextlib import suppress
from functools import partial
from itertools import count

import pytest

from uniclip_actors import EngineError
from uniclip_actors.messages import operations as op
from uniclip_actors.runtime.capabilities import CapabilityError
from uniclip_actors.testing import PASSPHRASE, World
from uniclip_actors.testing.node import NodeCrashedError


def code_of(node, operation):
    with pytest.raises(EngineError) as raised:
        node.execute(operation)
    return raised.value.code


def locked(node):
    return node.execute(op.QueryStatus()).locked


def previews(node):
    return [entry.preview for entry in node.execute(op.ListHistory()).entries]


def crashing_at_each_commit(prepare, operation):
    """Yields a restarted node for each point at which the operation can be cut off."""
    for point in count(1):
        with World(seed=point) as world:
            node = prepare(world)
            node.crash_at_commit(point)
            with suppress(NodeCrashedError):
                node.execute(operation)
            if node.alive:
                assert point > 2, "the operation made no commit"
                return
            node.restart()
            yield node


def with_history(world):
    node = world.founded("a")
    node.execute(op.SendText("kept"))
    node.old_space = node.execute(op.QueryStatus()).space_id
    return node


def test_a_new_device_says_that_it_needs_a_space(world):
    a = world.start("a")
    for operation in (op.SendText("x"), op.Unlock("x"), op.QuerySettings(), op.ResetSpace()):
        assert code_of(a, operation) == "no_space"


def test_a_second_space_is_refused(world):
    assert code_of(world.founded("a"), op.CreateSpace("a", "another one")) == "already_in_space"


def test_without_a_keyring_it_starts_locked_and_takes_the_passphrase_in_any_normal_form(world):
    a = world.start("a", keyring=False)
    a.execute(op.CreateSpace("a", unicodedata.normalize("NFC", "crème brûlée")))
    a.execute(op.SendText("kept"))
    a.restart()
    assert code_of(a, op.Paste()) == "locked"
    assert code_of(a, op.Unlock()) == "passphrase_needed"
    assert code_of(a, op.Unlock("creme brulee")) == "wrong_passphrase"
    a.execute(op.Unlock(unicodedata.normalize("NFD", "crème brûlée")))
    assert a.execute(op.Paste()).get("text/plain") == b"kept"


def test_a_closed_keyring_is_tried_again_and_never_taken_for_a_missing_key(world):
    a = with_history(world)
    entries, a.keyring.closed = dict(a.keyring.entries), True
    a.restart()
    world.advance(30)
    assert locked(a)
    a.keyring.closed = False
    world.advance(61)
    assert (previews(a), a.keyring.entries) == (["kept"], entries)


def test_the_passphrase_puts_a_lost_key_back_in_the_keyring(world):
    a = with_history(world)
    a.keyring.entries.clear()
    a.restart()
    assert locked(a)
    a.execute(op.Unlock(PASSPHRASE))
    world.advance(1)
    a.restart()
    assert previews(a) == ["kept"]


def test_the_passphrase_replaces_a_stored_key_that_can_no_longer_be_read(world, monkeypatch):
    def get(name):
        if a.keyring.entries[name] == b"sealed to another machine":
            raise CapabilityError
        return a.keyring.entries[name]

    a = with_history(world)
    a.keyring.entries[a.id] = b"sealed to another machine"
    monkeypatch.setattr(a.keyring, "get", get)
    a.restart()
    assert locked(a)
    a.execute(op.Unlock(PASSPHRASE))
    world.advance(10)
    a.restart()
    assert previews(a) == ["kept"]


def test_a_new_passphrase_has_at_least_eight_characters(world, tmp_path):
    a, backup = world.start("a"), str(tmp_path / "backup")
    for setting in (
        partial(op.CreateSpace, "a"),
        op.ChangePassphrase,
        partial(op.CreateBackup, backup),
    ):
        assert code_of(a, setting("7 chars")) == "passphrase_too_short"
        a.execute(setting("8 chars."))


def test_a_locked_device_stays_locked_and_syncs_nothing(world):
    a, b = world.paired("a", "b")
    b.execute(op.Lock())
    b.copy("while locked")
    world.advance(1)
    a.copy("for later")
    b.kill_actor("space session")
    world.advance(120)
    assert (locked(b), b.text) == (True, "while locked")
    running = [view.name for view in b.engine.inspect().tree.children if view.state == "running"]
    assert running == ["space session"]

    b.execute(op.Unlock())
    world.run_until(lambda: b.text == "for later")
    world.advance(1)
    assert previews(a) == previews(b) == ["for later"]


@pytest.mark.parametrize("current", [PASSPHRASE, None])
def test_a_new_passphrase_unlocks_this_device_and_admits_those_it_sponsors(world, current):
    a, b = with_history(world), world.start("b")
    assert code_of(a, op.ChangePassphrase("a new one", "a guess")) == "wrong_passphrase"
    a.execute(op.ChangePassphrase("a new one", current))
    invitation = a.execute(op.IssueInvitation()).invitation
    assert isinstance(b.execute(op.JoinSpace(invitation, "b", PASSPHRASE)), op.JoinRefused)
    assert isinstance(b.execute(op.JoinSpace(invitation, "b", "a new one")), op.Joined)
    for node in (a, b):
        node.execute(op.Lock())
        assert code_of(node, op.Unlock(PASSPHRASE)) == "wrong_passphrase"
        node.execute(op.Unlock("a new one"))
    assert previews(a) == ["kept"]


def test_a_crash_while_creating_leaves_a_whole_space_or_none():
    create, outcomes = op.CreateSpace("a", PASSPHRASE), set()
    for a in crashing_at_each_commit(lambda world: world.start("a"), create):
        outcomes.add(created := bool(a.execute(op.QueryStatus()).space_id))
        if not created:
            a.execute(create)
        assert [device.name for device in a.execute(op.ListDevices())] == ["a"]
    assert outcomes == {False, True}


def test_a_crash_during_a_reset_leaves_the_old_space_or_the_new_with_history():
    outcomes = set()
    for a in crashing_at_each_commit(with_history, op.ResetSpace()):
        outcomes.add(a.execute(op.QueryStatus()).space_id == a.old_space)
        assert [device.name for device in a.execute(op.ListDevices())] == ["a"]
        assert previews(a) == ["kept"]
        assert len(list(a.folder.glob("data/default/control-*"))) == 1
    assert outcomes == {False, True}


def test_after_a_reset_nothing_crosses_to_the_old_space(world):
    a, b = world.paired("a", "b")
    world.partition(a, b)
    a.execute(op.SendText("owed"))
    a.execute(op.ResetSpace())
    world.heal()
    b.copy("old space")
    world.advance(120)
    assert (previews(a), previews(b)) == (["owed"], ["old space"])


def test_a_factory_reset_destroys_keys_and_data_even_when_locked(world):
    a = with_history(world)
    a.execute(op.Lock())
    assert a.keyring.entries and list(a.folder.rglob("*.db"))
    a.execute(op.FactoryReset())
    world.advance(1)
    assert (a.keyring.entries, [it for it in a.folder.rglob("*") if it.is_file()]) == ({}, [])
    a.execute(op.CreateSpace("a", "begun afresh"))
    assert previews(a) == []


@pytest.mark.parametrize("damage", [lambda it: it[:40], lambda it: it[:60] + b"?!" + it[62:]])
def test_a_damaged_manifest_is_named_as_such_and_left_alone(world, damage):
    a = with_history(world)
    a.crash()
    manifest = a.folder / "data/default/manifest"
    whole = manifest.read_bytes()
    manifest.write_bytes(damage(whole))
    a.restart()
    for operation in (op.Unlock(PASSPHRASE), op.CreateSpace("a", PASSPHRASE)):
        assert code_of(a, operation) == "manifest_damaged"
    assert "damaged" in a.execute(op.QueryStatus()).concerns[0]
    manifest.write_bytes(whole)
    a.restart()
    assert previews(a) == ["kept"]


def test_a_full_disk_fails_a_reset_and_keeps_the_old_space(world):
    a = with_history(world)
    a.disk.full = True
    assert code_of(a, op.ResetSpace()) == "disk_full"
    a.disk.full = False
    world.advance(60)
    assert (a.execute(op.QueryStatus()).space_id, previews(a)) == (a.old_space, ["kept"])


def test_a_join_on_a_device_that_cannot_listen_says_so_at_once(world):
    a, b = world.founded("a"), world.start("b")
    invitation = a.execute(op.IssueInvitation()).invitation
    world.network.ports_taken.add("b")
    assert code_of(b, op.JoinSpace(invitation, "b", PASSPHRASE)) == "port_in_use"
