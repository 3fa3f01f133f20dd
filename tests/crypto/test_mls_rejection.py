"""Damaged input, and input that is correctly signed yet breaks a rule."""

from contextlib import suppress
from random import Random

import pytest
from msgspec.structs import replace

from tests.crypto.mls_support import Party, member, seed_of
from uniclip_actors.crypto import mls
from uniclip_actors.crypto.mls import suite, treekem
from uniclip_actors.crypto.mls.commit import Commit, Draft
from uniclip_actors.crypto.mls.key_package import KeyPackage
from uniclip_actors.crypto.mls.nodes import Parent, Signer
from uniclip_actors.crypto.mls.proposals import Add, ExternalInit, Remove
from uniclip_actors.crypto.mls.tree import Tree
from uniclip_actors.crypto.mls.wire import Reader, WireFormat, header, parse, vector
from uniclip_actors.messages.errors import ProtocolError


@pytest.fixture
def party():
    """Five members, in a tree with blank, keyed and unmerged nodes."""
    party = Party(b"a", b"b", b"c", b"d", b"e")
    party.remove(b"a", b"d")
    party.add(b"b", b"d")
    return party


def mutations(data, count=400):
    random = Random(len(data))
    for _ in range(count):
        at, size = random.randrange(len(data)), random.randint(1, 40)
        head, tail = data[:at], data[at:]
        mutated = random.choice(
            [
                head + bytes([tail[0] ^ 1 << random.randrange(8)]) + tail[1:],
                head + random.choice([b"\x00", b"\x01", b"\x7f", b"\xbf", b"\xff"]) + tail[1:],
                head + random.randbytes(size) + tail,
                head + tail[size:],
                random.choice([head, data + random.randbytes(size)]),
            ]
        )
        if mutated != data:
            yield mutated


@pytest.mark.parametrize("kind", ["add", "remove", "rejoin", "welcome", "package", "group info"])
def test_every_mutation_of_a_message_raises_a_protocol_error(party, kind):
    def rejoin(info):
        return mls.rejoin(info, b"c", seed_of(b"c"), party.random)

    package, private = party.key_package(b"f")
    _, add, welcome = party[b"a"].add(package, party.random)
    info = party[b"a"].group_info()
    data, accept = {
        "add": (add, party[b"b"].process),
        "remove": (party[b"a"].remove(b"c", party.random)[1], party[b"b"].process),
        "rejoin": (rejoin(info)[1], party[b"b"].process),
        "welcome": (welcome, lambda data: mls.join(data, private)),
        "package": (package, mls.verify_key_package),
        "group info": (info, rejoin),
    }[kind]
    assert accept(data)
    for mutated in mutations(data):
        with pytest.raises(ProtocolError):
            accept(mutated)


def test_a_commit_mutated_and_signed_again_by_a_member_raises_a_protocol_error(party):
    author = party[b"a"]
    _, message = author.remove(b"c", party.random)
    commit = parse(message, lambda r: Commit.read(r, party.suite), WireFormat.PUBLIC_MESSAGE)

    def signed(content):
        covered = header(WireFormat.PUBLIC_MESSAGE) + content + author._context.encode()
        draft = Draft(content, suite.sign(seed_of(b"a"), "FramedContentTBS", covered))
        return draft.message(commit.confirmation_tag, author._epoch)

    assert signed(commit.draft.content) == message
    for mutated in mutations(commit.draft.content):
        with pytest.raises(ProtocolError):
            party[b"b"].process(signed(mutated))


def test_damaged_trees_and_saved_groups_raise_nothing_but_protocol_errors(party):
    for mutated in mutations(party[b"a"]._tree.encode()):
        with pytest.raises(ProtocolError):
            parse(mutated, Tree.read).verify(b"group")
    for mutated in mutations(party[b"a"].to_bytes()):
        with suppress(ProtocolError):  # A changed secret is still well formed.
            assert mls.Group.from_bytes(mutated).members == party[b"a"].members


def forge(party, sender, proposals, path_as=None, alter=lambda path: path):
    """A commit signed by `a`, or from outside by `path_as`, with a wrong confirmation tag."""
    group, path = party[b"a"], None
    if path_as:
        tree = group._tree.copy()
        for proposal in proposals:
            if isinstance(proposal, Remove) and proposal.index in tree.leaves():
                tree.remove(proposal.index)
        index = tree.free_index() if sender is None else sender
        signer = Signer(party.suite, path_as, seed_of(path_as))
        path = alter(treekem.create_path(tree, index, signer, group._context, party.random)[0])
    seed = seed_of(path_as if sender is None and path_as else b"a")
    draft = Draft.sign(group._context, sender, proposals, path, seed)
    return draft.message(bytes(32), None if sender is None else group._epoch)


def test_signed_commits_that_break_a_rule_are_refused_for_that_reason(party):
    def with_first_node(**fields):
        return lambda p: replace(p, nodes=(replace(p.nodes[0], **fields), *p.nodes[1:]))

    outside = ExternalInit(member(b"x").signature_key)
    add_b, add_x = (
        Add(KeyPackage.from_message(party.key_package(name)[0], party.suite))
        for name in (b"b", b"x")
    )
    unsigned = Add(replace(add_x.package, signature=bytes(64)))
    used_key = party[b"a"]._tree.public_key(2)
    for fault, commit in [
        ("bad confirmation tag", forge(party, 0, [Remove(2)], b"a")),
        ("bad signature", forge(party, 2, [add_x])),
        ("bad signature", forge(party, 0, [unsigned])),
        ("no member", forge(party, 7, [add_x])),
        ("no member", forge(party, 0, [Remove(2), Remove(2)], b"a")),
        ("no member", forge(party, 0, [Remove(2**32 - 1)], b"a")),
        ("lacks a path", forge(party, 0, [Remove(2)])),
        ("lacks a path", forge(party, 0, [])),
        ("lacks a path", forge(party, None, [outside])),
        ("remove itself", forge(party, 0, [Remove(0)], b"a")),
        ("used twice", forge(party, 0, [add_b])),
        ("used twice", forge(party, None, [outside], b"c")),
        ("changes its sender", forge(party, 0, [], b"x")),
        ("cannot join from outside", forge(party, 0, [outside], b"a")),
        ("cannot propose that", forge(party, None, [outside, add_x], b"y")),
        ("cannot propose that", forge(party, None, [Remove(2)], b"c")),
        ("removes another member", forge(party, None, [outside, Remove(2)], b"x")),
        ("does not fit", forge(party, 0, [], b"a", with_first_node(sealed_secrets=()))),
        ("repeats a key", forge(party, 0, [], b"a", with_first_node(encryption_key=used_key))),
        ("bad parent hash", forge(party, 0, [], b"a", with_first_node(encryption_key=bytes(32)))),
    ]:
        with pytest.raises(ProtocolError, match=fault):
            party[b"b"].process(commit)


def test_a_tree_with_a_planted_key_is_refused(party):
    sound = party[b"a"]._tree
    sound.verify(b"group")
    root = sound.nodes[sound.root]
    for fault, node, planted in [
        ("no member vouches", sound.root, replace(root, encryption_key=b"k" * 32)),
        ("no member vouches", 11, Parent(b"k" * 32, b"")),
        ("bad unmerged leaf", sound.root, replace(root, unmerged=(3, 7))),
        ("bad unmerged leaf", sound.root, replace(root, unmerged=(3, 999))),
        ("bad unmerged leaf", sound.root, replace(root, unmerged=(1, 3))),
    ]:
        tree = Tree([*sound.nodes[:node], planted, *sound.nodes[node + 1 :]])
        with pytest.raises(ProtocolError, match=fault):
            tree.verify(b"group")


def test_a_key_package_that_nothing_could_be_sealed_to_is_refused(party):
    package = KeyPackage.from_message(party.key_package(b"x")[0], party.suite)
    leaf = Signer(party.suite, b"x", seed_of(b"x")).first_leaf(bytes(32))
    signed = package.signed.replace(package.leaf.encoded, leaf.encoded)
    signature = suite.sign(seed_of(b"x"), "KeyPackageTBS", signed)
    with pytest.raises(ProtocolError, match="bad X25519 key"):
        mls.verify_key_package(header(WireFormat.KEY_PACKAGE) + signed + vector(signature))


@pytest.mark.parametrize("prefix", ["403f", "80003fff", "c000000000000001"])
def test_lengths_have_one_encoding(prefix):
    with pytest.raises(ProtocolError, match="length prefix"):
        parse(bytes.fromhex(prefix), Reader.length)


def test_a_tree_past_the_member_limit_is_refused():
    with pytest.raises(ProtocolError, match="list is too long"):
        parse(vector(bytes(500_000)), Tree.read)


def test_a_path_with_a_key_of_low_order_cannot_block_later_removals(party, monkeypatch):
    honest = Signer.commit_leaf
    with monkeypatch.context() as patch:
        patch.setattr(Signer, "commit_leaf", lambda self, _, *rest: honest(self, bytes(32), *rest))
        _, commit = party[b"a"].remove(b"c", party.random)
    with pytest.raises(ProtocolError, match="bad X25519 key"):
        party[b"b"].process(commit)
