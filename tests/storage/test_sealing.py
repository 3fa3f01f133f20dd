import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.mail.space import ContentKey
from uniclip_actors.runtime.system import SystemDisk
from uniclip_actors.storage.blobs import CHUNK_BYTES, Blobs
from uniclip_actors.storage.vault import Vault

OLD = ContentKey(b"1" * 16, "old space", 0, b"k" * 32)
NEW = ContentKey(b"2" * 16, "new space", 1, b"K" * 32)
VAULT = Vault((OLD, NEW), os.urandom)


def test_what_an_older_key_sealed_still_opens_and_new_writes_use_the_newest():
    old_vault = Vault((OLD,), os.urandom)
    assert VAULT.open(old_vault.seal(b"clip", "row", "1"), "row", "1") == b"clip"
    with pytest.raises(ProtocolError):
        old_vault.open(VAULT.seal(b"clip", "row", "1"), "row", "1")


@pytest.mark.parametrize(("purpose", "entity"), [("row", "2"), ("blob", "1"), ("row1", "")])
def test_an_envelope_moved_elsewhere_does_not_open(purpose, entity):
    with pytest.raises(ProtocolError):
        VAULT.open(VAULT.seal(b"clip", "row", "1"), purpose, entity)


@settings(derandomize=True, database=None, deadline=None)
@given(st.binary(max_size=50), st.data())
def test_no_altered_or_cut_envelope_opens(plaintext, data):
    envelope = VAULT.seal(plaintext, "row", "1")
    at = data.draw(st.integers(0, len(envelope) - 1))
    for bad in (envelope[:at], envelope[:at] + bytes([envelope[at] ^ 1]) + envelope[at + 1 :]):
        with pytest.raises(ProtocolError):
            VAULT.open(bad, "row", "1")


def test_a_blob_that_is_cut_reordered_or_renamed_does_not_open(tmp_path):
    blobs, content = Blobs(SystemDisk(), tmp_path, VAULT), os.urandom(2 * CHUNK_BYTES)
    blobs.write("one", [content])
    assert b"".join(blobs.read("one")) == content
    whole = (tmp_path / "one").read_bytes()
    size = 4 + int.from_bytes(whole[:4])
    swapped = whole[size : 2 * size] + whole[:size] + whole[2 * size :]
    for name, stored in [("one", whole[: 2 * size]), ("one", swapped), ("two", whole)]:
        (tmp_path / name).write_bytes(stored)
        with pytest.raises(ProtocolError):
            list(blobs.read(name))
