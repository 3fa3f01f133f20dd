"""The official MLS vectors, as far as they concern what the product implements.

Some wrap those parts in features that the product refuses: a pre-shared key, a tree outside the
Welcome, a proposal by reference. The tests supply these themselves, at the point of refusal.
`secret-tree` is not run: it serves private messages, which the product neither sends nor reads.
"""

import json
import os

import pytest

from tests.crypto.mls_support import SUITE_1
from uniclip_actors.crypto import hpke, kdf, mls, sodium
from uniclip_actors.crypto.mls import commit, schedule, suite, treekem, treemath, welcome
from uniclip_actors.crypto.mls.key_package import KeyPackage, PrivatePackage
from uniclip_actors.crypto.mls.nodes import Leaf, Signer
from uniclip_actors.crypto.mls.proposals import apply_proposals, encode_proposal, read_proposal
from uniclip_actors.crypto.mls.schedule import Context, Epoch
from uniclip_actors.crypto.mls.suite import SUITE_3
from uniclip_actors.crypto.mls.tree import Tree
from uniclip_actors.crypto.mls.wire import Reader, WireFormat, parse, vector
from uniclip_actors.messages.errors import ProtocolError

INLINE = b"\x01"


class Case:
    """A JSON object whose hex fields read as bytes."""

    def __init__(self, fields):
        self._fields = fields

    def __getattr__(self, name):
        value = self._fields[name]
        return bytes.fromhex(value) if isinstance(value, str) and name != "label" else value


@pytest.fixture
def load(vectors):
    def load(name, count):
        cases = json.loads((vectors / "mls" / f"{name}.json").read_text(), object_hook=Case)
        assert len(cases) == count
        return cases

    return load


def parse_in(cipher_suite, data, read):
    return parse(data, lambda reader: read(reader, cipher_suite))


def test_length_prefixes(load):
    for case in load("deserialization", 14):
        assert parse(case.vlbytes_header, Reader.length) == case.length
        if case.length < 1 << 20:
            assert vector(bytes(case.length)) == case.vlbytes_header + bytes(case.length)


def test_tree_math(load):
    for case in load("tree-math", 10):
        assert Tree([None] * case.n_nodes).root == case.root
        for node in range(case.n_nodes):
            children = treemath.children(node) if node % 2 else (None, None)
            assert children == (case.left[node], case.right[node])
            if node != case.root:
                assert treemath.parent(node) == case.parent[node]
                assert treemath.sibling(node) == case.sibling[node]


def test_labelled_operations(load):
    (case,) = load("crypto-basics", 1)
    v = case.ref_hash
    assert suite.reference(v.label, v.value) == v.out
    v = case.expand_with_label
    assert suite.expand(v.secret, v.label, v.context, v.length) == v.out
    v = case.derive_secret
    assert suite.expand(v.secret, v.label) == v.out
    v = case.derive_tree_secret
    assert suite.expand(v.secret, v.label, v.generation.to_bytes(4), v.length) == v.out
    v = case.sign_with_label
    suite.verify(v.pub, v.label, v.content, v.signature)
    assert suite.sign(v.priv, v.label, v.content) == v.signature
    v = case.encrypt_with_label
    ours = SUITE_3.seal(v.pub, v.label, v.context, v.plaintext, os.urandom)
    for sealed in (suite.Sealed(v.kem_output, v.ciphertext), ours):
        assert SUITE_3.open(v.priv, v.label, v.context, sealed) == v.plaintext


def test_messages_parse_and_encode_again(load):
    for case in load("messages", 100):
        package = KeyPackage.from_message(case.mls_key_package, SUITE_3)
        assert package.encode() == case.mls_key_package[4:]
        assert parse(case.ratchet_tree, Tree.read).encode() == case.ratchet_tree
        assert parse(case.update_proposal, Leaf.read).encoded == case.update_proposal
        bodies = {1: case.add_proposal, 3: case.remove_proposal, 6: case.external_init_proposal}
        for kind, body in bodies.items():
            data = INLINE + kind.to_bytes(2) + body
            assert encode_proposal(parse_in(SUITE_3, data, read_proposal)) == data


def test_group_infos_and_public_commits_parse_and_encode_again(load, monkeypatch):
    monkeypatch.setattr(commit, "read_proposal", read_reference)
    monkeypatch.setattr(schedule, "require", lambda *_: None)  # These groups have extensions.
    for case in load("messages", 100):
        info = parse_in(SUITE_3, case.mls_group_info[4:], welcome.GroupInfo.read)
        assert info.signed.startswith(info.context.encode()[:-1])
        assert info.signed + vector(info.signature) == case.mls_group_info[4:]
        sent = parse_in(SUITE_3, case.public_message_commit[4:], commit.Commit.read)
        encoded = sent.draft.message(sent.confirmation_tag, None) + vector(sent.membership_tag)
        assert encoded == case.public_message_commit


def read_reference(reader, _):
    reader.expect(b"\x02", "not a reference")
    return reader.vector()


def test_key_schedule(load, monkeypatch):
    (case,) = load("key-schedule", 1)
    assert len(case.epochs) == 5
    init_secret = case.initial_init_secret
    for number, v in enumerate(case.epochs):
        context = Context(SUITE_3, case.group_id, number, v.tree_hash, v.confirmed_transcript_hash)
        assert context.encode() == v.group_context
        joiner = schedule.joiner_secret(init_secret, v.commit_secret, context)
        assert joiner == v.joiner_secret
        monkeypatch.setattr(schedule, "NO_SECRET", v.psk_secret)
        epoch = Epoch.begin(context, schedule.member_secret(joiner))
        assert suite.expand(schedule.member_secret(joiner), "welcome") == v.welcome_secret
        init_secret = epoch.init_secret
        assert init_secret == v.init_secret
        assert epoch.authenticator == v.epoch_authenticator
        assert epoch.external_key_pair()[1] == v.external_pub
        assert epoch.membership_tag(b"x") == kdf.extract("sha256", v.membership_key, b"x")
        epoch.confirm(kdf.extract("sha256", v.confirmation_key, v.confirmed_transcript_hash))
        export = v.exporter
        assert epoch.export(export.label, export.context, export.length) == export.secret


def test_transcript_hashes(load, monkeypatch):
    """The product keeps no interim hash, so the test feeds one in and watches for the next."""
    (case,) = load("transcript-hashes", 1)
    reader = Reader(case.authenticated_content + vector(bytes(32)))  # It has no membership tag.
    reader.expect(WireFormat.PUBLIC_MESSAGE.to_bytes(2), "not public")
    monkeypatch.setattr(commit, "read_proposal", read_reference)
    sent = commit.Commit.read(reader, SUITE_3)
    digests = []

    def digest(data):
        digests.append(suite.digest(data) if digests else case.interim_transcript_hash_before)
        return digests[-1]

    monkeypatch.setattr(schedule, "digest", digest)
    before = Context(SUITE_3, sent.group_id, sent.epoch, b"", b"")
    after = before.confirmed(b"", sent.draft.content, sent.draft.signature)
    assert after.transcript_hash == case.confirmed_transcript_hash_after
    after.confirmed(sent.confirmation_tag, b"", b"")
    assert digests[2] == case.interim_transcript_hash_after
    epoch_with(monkeypatch, after, confirm=case.confirmation_key).confirm(sent.confirmation_tag)


def test_protection_of_a_public_commit(load, monkeypatch):
    (case,) = load("message-protection", 1)
    context = Context(
        SUITE_3, case.group_id, case.epoch, case.tree_hash, case.confirmed_transcript_hash
    )
    epoch = epoch_with(monkeypatch, context, membership=case.membership_key)
    monkeypatch.setattr(commit, "read_proposal", lambda item, _: item.take(len(case.commit) - 3))
    monkeypatch.setattr(commit, "encode_proposal", bytes)
    theirs = parse_in(SUITE_3, case.commit_pub[4:], commit.Commit.read)
    assert theirs.draft.content.endswith(case.commit)

    # Ed25519 is deterministic, so the product must make the very same message.
    ours = commit.Draft.sign(context, 1, theirs.proposals, None, case.signature_priv)
    assert ours.message(theirs.confirmation_tag, epoch) == case.commit_pub


def epoch_with(monkeypatch, context, **keys):
    monkeypatch.setattr(schedule, "expand", lambda _, label: keys[label])
    return Epoch(context, b"")


def test_the_secret_for_no_pre_shared_keys(load):
    (case,) = (each for each in load("psk_secret", 11) if not each.psks)
    assert case.psk_secret == schedule.NO_SECRET


def test_welcome(load):
    (case,) = load("welcome", 1)
    private = PrivatePackage(
        KeyPackage.from_message(case.key_package, SUITE_3), case.init_priv, b"", b""
    )
    opened = welcome.open_welcome(SUITE_3, case.welcome, private)
    info = opened.info
    suite.verify(case.signer_pub, "GroupInfoTBS", info.signed, info.signature)
    epoch = Epoch.begin(info.context, schedule.member_secret(opened.joiner_secret))
    assert epoch.confirmation_tag == info.confirmation_tag


def test_tree_operations(load):
    for case in load("tree-operations", 5):
        tree = parse(case.tree_before, Tree.read)
        assert tree.hash(tree.root) == case.tree_hash_before
        if case.proposal.startswith(b"\x00\x02"):  # An Update.
            tree.set_path(case.proposal_sender, parse(case.proposal[2:], Leaf.read), {})
        else:
            apply_proposals(tree, [parse_in(SUITE_1, INLINE + case.proposal, read_proposal)])
        assert tree.encode() == case.tree_after
        assert tree.hash(tree.root) == case.tree_hash_after


def test_tree_validation(load):
    for case in load("tree-validation", 14):
        tree = parse(case.tree, Tree.read)
        nodes = range(len(tree.nodes))
        assert [tree.resolution(node) for node in nodes] == case.resolutions
        assert [tree.hash(node).hex() for node in nodes] == case.tree_hashes
        tree.verify(case.group_id)


def test_treekem(load):
    def private_keys(tree, own):
        keys = {sodium.dh_public(own.encryption_priv): own.encryption_priv}
        for entry in own.path_secrets:
            private, public = hpke.derive_key_pair(suite.expand(entry.path_secret, "node"))
            assert public == tree.public_key(entry.node)
            keys[public] = private
        return keys

    def follow(case, before, sender, update):
        """The merged tree's hash, and the commit secrets that the other members reach."""
        tree = parse(case.ratchet_tree, Tree.read)
        keys = {own.index: private_keys(tree, own) for own in case.leaves_private}
        treekem.merge_path(tree, sender, update, case.group_id, ())
        context = before.provisional(tree.hash(tree.root))
        return context.tree_hash, {
            treekem.open_path(tree, sender, update, context, (), index, keys[index])[1]
            for index in keys.keys() - {sender}
        }

    for case in load("treekem", 11):
        before = Context(
            SUITE_3, case.group_id, case.epoch - 1, b"", case.confirmed_transcript_hash
        )
        seeds = {own.index: own.signature_priv for own in case.leaves_private}
        assert case.update_paths
        for v in case.update_paths:
            theirs = parse(v.update_path, treekem.UpdatePath.read)
            assert theirs.encode() == v.update_path
            assert follow(case, before, v.sender, theirs) == (v.tree_hash_after, {v.commit_secret})

            tree = parse(case.ratchet_tree, Tree.read)
            signer = Signer(SUITE_3, tree.leaf(v.sender).member.identity, seeds[v.sender])
            ours, _, secret = treekem.create_path(tree, v.sender, signer, before, os.urandom)
            assert follow(case, before, v.sender, ours) == (tree.hash(tree.root), {secret})


def join(case, cipher_suite):
    package = KeyPackage.from_message(case.key_package, cipher_suite)
    private = PrivatePackage(package, case.init_priv, case.encryption_priv, case.signature_priv)

    def read_secrets_and_psk(reader):
        secrets = reader.key(), reader.optional(Reader.key)
        (psk,) = case.external_psks
        extracted = kdf.extract("sha256", bytes(32), psk.psk)
        derived = suite.expand(extracted, "derived psk", reader.vector() + b"\x00\x00\x00\x01")
        patch.setattr(schedule, "NO_SECRET", kdf.extract("sha256", derived, bytes(32)))
        return secrets

    with pytest.MonkeyPatch.context() as patch:
        if case.external_psks:
            patch.setattr(welcome, "_read_secrets", read_secrets_and_psk)
        if case.ratchet_tree:
            patch.setattr(welcome.GroupInfo, "extension", lambda *_: case.ratchet_tree)
        group = mls.join(case.welcome, private.encode(), cipher_suite)
    assert group.epoch_authenticator == case.initial_epoch_authenticator
    return group


def follow_epoch(group, epoch, cipher_suite):
    proposed = {}
    for message in epoch.proposals:
        framed = bytes.fromhex(message)[2:-33]  # Without the version and the membership tag.
        reader = Reader(framed)
        reader.take(2), reader.vector(), reader.take(8 + 5), reader.vector(), reader.take(1)
        reference = suite.reference("MLS 1.0 Proposal Reference", framed)
        proposed[reference] = INLINE + framed[reader.position :]

    def read_referenced(reader, _):
        reader.expect(b"\x02", "not a reference")
        return read_proposal(Reader(proposed[reader.vector()]), cipher_suite)

    with pytest.MonkeyPatch.context() as patch:
        if proposed:
            patch.setattr(commit, "read_proposal", read_referenced)
        group, _ = group.process(epoch.commit)
    assert group.epoch_authenticator == epoch.epoch_authenticator
    return group


def test_passive_client_joins(load):
    for case in load("passive-client-welcome", 8):
        join(case, SUITE_3)


def test_passive_client_follows_adds_and_removes_and_refuses_the_rest(load):
    followed = []
    for number, case in enumerate(load("passive-client-handling-commit", 13)):
        first, second = case.epochs
        group = follow_epoch(join(case, SUITE_3), first, SUITE_3)
        try:
            follow_epoch(group, second, SUITE_3)
            followed.append(number)
        except ProtocolError as error:
            assert "not supported" in str(error)
    assert followed == [0, 1, 6, 8]


def test_passive_client_follows_200_random_epochs(load):
    (case,) = load("passive-client-random", 1)
    assert len(case.epochs) == 200
    group = join(case, SUITE_1)
    for epoch in case.epochs:
        group = follow_epoch(group, epoch, SUITE_1)
