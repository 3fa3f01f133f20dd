"""Groups shared with independent implementations of MLS."""

import os

import mls_rs_uniffi as mls_rs
import pytest
import rine_mls
from rfc9420 import DefaultCryptoProvider, ProtocolMLSGroup
from rfc9420.messages.data_structures import Welcome
from rfc9420.messages.key_packages import KeyPackage
from rfc9420.messages.messages import MLSPlaintext

from tests.crypto.mls_support import SUITE_1, Party, member
from uniclip_actors.crypto import mls
from uniclip_actors.crypto.mls.key_package import PrivatePackage
from uniclip_actors.crypto.mls.wire import parse


def admit(party, sponsor, key_package):
    group, commit, welcome = party[sponsor].add(key_package, party.random)
    party.deliver(commit, authors={sponsor: group})
    return welcome


def test_mls_rs_exports_the_same_secret_through_commits_from_both_sides():
    def follow(commit):
        theirs.process_incoming_message(mls_rs.Message.from_bytes(commit))
        assert theirs.export_secret(b"test", b"c", 32) == party.agreed()

    def lead(output):
        change = party.deliver(output.commit_message.to_bytes())
        follow(output.commit_message.to_bytes())
        return change

    keys = mls_rs.generate_signature_keypair(mls_rs.CipherSuite.CURVE25519_AES128)
    client = mls_rs.Client(b"rust", keys, mls_rs.client_config_default())
    party = Party(b"a", b"b", b"c", suite=SUITE_1)
    package = client.generate_key_package_message().to_bytes()
    rust = mls.verify_key_package(package, SUITE_1)
    assert rust == (b"rust", keys.public_key.bytes)
    theirs = client.join_group(None, mls_rs.Message.from_bytes(admit(party, b"a", package))).group

    follow(party.add(b"b", b"d"))
    assert lead(theirs.commit()) == mls.Change(rust)
    follow(party.remove(b"d", b"a"))
    follow(party.rejoin(b"c", party[b"b"].group_info()))

    package, private = party.key_package(b"e")
    output = theirs.add_members([mls_rs.Message.from_bytes(package)])
    assert lead(output) == mls.Change(rust, added=(member(b"e"),))
    party.groups[b"e"] = mls.join(output.welcome_message.to_bytes(), private, SUITE_1)
    follow(party.remove(b"e", b"b"))


@pytest.fixture
def rine(tmp_path):
    return rine_mls.MlsClient(str(tmp_path), os.urandom(32), 1)


def test_rine_accepts_our_external_commit_into_its_group(rine):
    party = Party(b"a", suite=SUITE_1)
    theirs = rine.create_group(b"group")
    package, private = party.key_package(b"a")
    party.groups[b"a"] = mls.join(theirs.add_member(package).welcomes[0], private, SUITE_1)
    theirs.apply_commit(party.add(b"a", b"b"))

    before = theirs.epoch()
    theirs.apply_commit(party.rejoin(b"a", theirs.group_info()))
    assert theirs.epoch() == party[b"a"].epoch == before + 1

    change = party.deliver(theirs.remove_member(theirs.member_index(b"b")).commit)
    assert change.removed == (member(b"b"),)
    assert list(party.groups) == [b"a"]


def test_we_accept_the_external_commits_of_rine(rine):
    party = Party(b"a", b"b", b"c", suite=SUITE_1)
    theirs = rine.join_by_external_commit(party[b"a"].group_info())
    change = party.deliver(theirs.last_commit().commit)
    outsider = change.sender
    assert outsider.signature_key == rine.public_key()
    assert change == mls.Change(outsider, added=(outsider,))

    party.remove(b"a", b"b")  # It misses this commit.
    theirs = rine.resync_by_external_commit(party[b"c"].group_info(), theirs.current_member_index())
    party.deliver(theirs.last_commit().commit, mls.Change(outsider, rejoined=(outsider,)))
    assert theirs.apply_commit(party.remove(b"c", b"a")) == party[b"c"].epoch


def test_the_rfc9420_package_follows_our_commits_in_suite_3():
    party = Party(b"a", b"b", b"c")
    package, private = party.key_package(b"python")
    own = parse(private, lambda reader: PrivatePackage.read(reader, party.suite))
    theirs = ProtocolMLSGroup.from_welcome(
        Welcome.deserialize(admit(party, b"a", package)[4:]),
        own.init_private,
        DefaultCryptoProvider(3),
        key_package=KeyPackage.deserialize(package[4:]),
        encryption_private_key=own.leaf_private,
    )
    # Its exporter does not hash the context, as RFC 9420 and the vectors do, so it is not compared.
    for act, name in [(party.add, b"d"), (party.remove, b"a")]:
        theirs.process_commit(MLSPlaintext.deserialize(act(b"b", name)[4:]), sender_index=1)
        assert theirs.get_epoch_authenticator() == party[b"b"].epoch_authenticator
