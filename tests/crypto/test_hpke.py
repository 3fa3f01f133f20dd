import json
import os

import pytest
from cryptography.hazmat.primitives import hpke as partner
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from tests.crypto.mls_support import AES_128_GCM
from uniclip_actors.crypto import hpke
from uniclip_actors.messages.errors import ProtocolError

CHACHA = hpke.CHACHA20_POLY1305
PARTNER = partner.Suite(partner.KEM.X25519, partner.KDF.HKDF_SHA256, partner.AEAD.CHACHA20_POLY1305)
unhex = bytes.fromhex


@pytest.mark.parametrize("aead", [CHACHA, AES_128_GCM], ids=["chacha", "aes"])
def test_official_vectors_are_reproduced(vectors, aead):
    cases = json.loads((vectors / "hpke.json").read_text())
    (case,) = (case for case in cases if case["aead_id"] == aead.id)
    private, public = hpke.derive_key_pair(unhex(case["ikmR"]))
    assert (private.hex(), public.hex()) == (case["skRm"], case["pkRm"])

    info = unhex(case["info"])
    encapsulated, sender = hpke.sender(aead, public, info, lambda _: unhex(case["ikmE"]))
    assert encapsulated.hex() == case["enc"]
    receiver = hpke.receiver(aead, private, encapsulated, info)

    assert (len(case["encryptions"]), len(case["exports"])) == (257, 3)
    for sequence, step in enumerate(case["encryptions"]):
        plaintext, associated, ciphertext = (unhex(step[name]) for name in ("pt", "aad", "ct"))
        assert sender.seal(sequence, plaintext, associated) == ciphertext
        assert receiver.open(sequence, ciphertext, associated) == plaintext
    for export in case["exports"]:
        for side in (sender, receiver):
            value = side.export(unhex(export["exporter_context"]), export["L"])
            assert value.hex() == export["exported_value"]


@pytest.mark.parametrize("plaintext", [b"", b"gate 12", bytes(70_000)], ids=len)
def test_messages_pass_both_ways_with_the_cryptography_package(plaintext):
    private, public = hpke.derive_key_pair(os.urandom(32))

    theirs = PARTNER.encrypt(plaintext, X25519PublicKey.from_public_bytes(public), info=b"info")
    assert (
        hpke.receiver(CHACHA, private, theirs[:32], b"info").open(0, theirs[32:], b"") == plaintext
    )

    encapsulated, sender = hpke.sender(CHACHA, public, b"info", os.urandom)
    ours = encapsulated + sender.seal(0, plaintext, b"")
    key = X25519PrivateKey.from_private_bytes(private)
    assert PARTNER.decrypt(ours, key, info=b"info") == plaintext


@pytest.mark.parametrize(
    "fault",
    [
        {"private": bytes(range(32))},
        {"encapsulated": bytes(32)},
        {"encapsulated": b"short"},
        {"info": b"other"},
        {"sequence": 1},
        {"ciphertext": b""},
        {"ciphertext": bytes(23)},
        {"associated": b"other"},
    ],
    ids=lambda fault: next(iter(fault)),
)
def test_a_message_opens_only_with_every_input_right(fault):
    def open_with(private, encapsulated, info, sequence, ciphertext, associated):
        receiver = hpke.receiver(CHACHA, private, encapsulated, info)
        return receiver.open(sequence, ciphertext, associated)

    private, public = hpke.derive_key_pair(b"seed")
    encapsulated, sender = hpke.sender(CHACHA, public, b"info", os.urandom)
    right = {
        "private": private,
        "encapsulated": encapsulated,
        "info": b"info",
        "sequence": 0,
        "ciphertext": sender.seal(0, b"gate 12", b"aad"),
        "associated": b"aad",
    }
    assert open_with(**right) == b"gate 12"
    with pytest.raises(ProtocolError):
        open_with(**right | fault)
