from random import Random

import pytest

from tests.crypto.mls_support import Party, member, seed_of
from uniclip_actors.crypto import mls
from uniclip_actors.crypto.mls import group as group_module
from uniclip_actors.crypto.mls.commit import Commit
from uniclip_actors.crypto.mls.wire import WireFormat, parse
from uniclip_actors.messages.errors import ProtocolError


def wander(seed, steps):
    """A party after random commits, with every member saved and restored along the way."""
    choose = Random(seed)
    party = Party(b"founder", seed=seed)
    secrets = [party.agreed()]
    for step in range(steps):
        author, other = (choose.choice(sorted(party.groups)) for _ in range(2))
        action = choose.choice(["add", "add", "remove", "rejoin"])
        if action == "rejoin":
            party.rejoin(author, party[other].group_info())
        elif action == "remove" and author != other:
            party.remove(author, other)
        else:
            party.add(author, b"device %d" % step)
        party.groups = {n: mls.Group.from_bytes(g.to_bytes()) for n, g in party.groups.items()}
        for name, group in party.groups.items():
            assert (group.me, group.epoch, group.group_id) == (member(name), step + 1, b"group")
        assert set(group.members) == set(map(member, party.groups))
        secrets.append(party.agreed())
    assert len(set(secrets)) == steps + 1
    return party


@pytest.mark.parametrize("seed", range(8))
def test_members_agree_through_random_adds_removes_rejoins_and_restarts(seed):
    wander(seed, 30)


def test_the_same_random_bytes_give_the_same_state():
    def states(seed):
        return {name: group.to_bytes() for name, group in wander(seed, 10).groups.items()}

    assert states(1) == states(1) != states(2)


def test_a_group_is_unchanged_by_commits_made_followed_or_refused():
    party = Party(b"a", b"b", b"c")
    group, saved = party[b"a"], party[b"a"].to_bytes()
    _, commit = party[b"b"].remove(b"c", party.random)
    group.add(party.key_package(b"d")[0], party.random)
    group.remove(b"b", party.random)
    group.process(commit)
    with pytest.raises(ProtocolError, match="used twice"):
        group.add(party.key_package(b"b")[0], party.random)
    assert group.to_bytes() == saved
    party.remove(b"b", b"c")


def test_a_removed_member_holds_no_key_that_opens_the_next_epoch():
    def opened(group, commit, after):
        """How many sealed path secrets open under any key in that member's state."""
        path = parse(commit, lambda r: Commit.read(r, party.suite), WireFormat.PUBLIC_MESSAGE).path
        context = group._context.provisional(after._context.tree_hash).encode()
        count = 0
        for sealed in (sealed for node in path.nodes for sealed in node.sealed_secrets):
            for private in group._keys.values():
                try:
                    count += bool(party.suite.open(private, "UpdatePathNode", context, sealed))
                except ProtocolError:
                    continue
        return count

    party = Party(b"a", b"b", b"c", b"d", b"e", b"f")
    for name in (b"f", b"a", b"c"):  # Fills the tree with keys that c knows.
        party.rejoin(name, party[b"b"].group_info())
    removed, staying = party[b"c"], party[b"d"]
    assert len(removed._keys) == 4
    commit = party.remove(b"a", b"c")

    assert opened(staying, commit, party[b"a"]) == 1
    assert opened(removed, commit, party[b"a"]) == 0
    assert removed.process(commit) == (None, mls.Change(member(b"a"), removed=(member(b"c"),)))
    assert removed.export("test", b"c", 32) != party.agreed()
    assert all(public not in party[b"a"].group_info() for public in removed._keys)


def test_the_old_epoch_and_a_public_commit_do_not_give_the_epoch_after_a_removal():
    def guess(before, commit, after):
        draft = parse(
            commit, lambda r: Commit.read(r, party.suite), WireFormat.PUBLIC_MESSAGE
        ).draft
        init_secret = before._epoch.init_secret
        epoch, _ = before._next_epoch(after._tree, draft, init_secret, group_module.NO_SECRET)
        return epoch.authenticator == after.epoch_authenticator

    party = Party(b"a", b"b")
    assert guess(party[b"b"], party.add(b"a", b"c"), party[b"a"])
    assert not guess(party[b"b"], party.remove(b"a", b"b"), party[b"a"])


def test_saved_state_drops_keys_that_left_the_tree():
    party = Party(b"a", b"b", b"c")
    party.rejoin(b"a", party[b"b"].group_info())
    shared = party[b"a"]._keys.keys() & party[b"b"]._keys.keys()
    old = [party[b"b"]._keys[public] for public in shared]
    assert old and all(private in party[b"b"].to_bytes() for private in old)
    party.remove(b"a", b"c")
    assert not any(private in party[b"b"].to_bytes() for private in old)


def test_a_member_on_a_sibling_branch_rejoins_the_other():
    party = Party(b"a", b"b", b"c", b"d")
    party.groups[b"b"], fork = party[b"b"].remove(b"d", party.random)
    stray = party.groups.pop(b"b")
    chosen = party.add(b"a", b"e")
    for group, commit in [(stray, chosen), (party[b"a"], fork)]:
        with pytest.raises(ProtocolError, match="another epoch"):
            group.process(commit)

    party.rejoin(b"b", party[b"c"].group_info())
    assert set(party[b"b"].members) == set(map(member, [b"a", b"b", b"c", b"d", b"e"]))


def test_a_rejoin_under_another_key_is_not_reported_as_a_rejoin():
    party = Party(b"a", b"b")
    thief, commit = mls.rejoin(party[b"a"].group_info(), b"b", seed_of(b"thief"), party.random)
    expected = mls.Change(thief.me, added=(thief.me,), removed=(member(b"b"),))
    assert party[b"a"].process(commit)[1] == expected
    assert party[b"b"].process(commit) == (None, expected)


def test_impossible_requests_are_refused():
    party = Party(b"a", b"b")
    group, random = party[b"a"], party.random
    same_key, _ = mls.new_key_package(b"c", seed_of(b"b"), random)
    same_name, _ = mls.new_key_package(b"b", seed_of(b"c"), random)
    _, own, welcome = group.add(party.key_package(b"c")[0], random)
    for fault, request in [
        ("used twice", lambda: group.add(same_key, random)),
        ("used twice", lambda: group.add(same_name, random)),
        ("remove itself", lambda: group.remove(b"a", random)),
        ("no member", lambda: group.remove(b"c", random)),
        ("no member", lambda: mls.rejoin(group.group_info(), b"c", seed_of(b"c"), random)),
        ("own commit", lambda: group.process(own)),
        ("another key package", lambda: mls.join(welcome, party.key_package(b"c")[1])),
        ("leaf is too large", lambda: party.key_package(bytes(2048))),
        ("message is too large", lambda: group.process(bytes(2 << 20))),
    ]:
        with pytest.raises(ProtocolError, match=fault):
            request()


def test_a_full_group_of_long_identities_still_works_and_admits_no_more():
    party = Party(b"a")
    group = party[b"a"]
    for number in range(1, mls.MEMBERS_MAX):
        name = (b"%d" % number).ljust(1024)
        package, private = party.key_package(name)
        group, _, welcome = group.add(package, party.random)
    party.groups = {b"a": group, name: mls.join(welcome, private)}
    party.rejoin(name, group.group_info())
    with pytest.raises(ProtocolError, match="group is full"):
        party.add(b"a", b"one more")


def test_reprs_show_no_identity():
    party = Party(b"canary")
    group = party[b"canary"]
    assert "canary" in repr(tuple(group.me))
    assert "canary" not in repr([group, vars(group)["_tree"].nodes, mls.Change(group.me)])
