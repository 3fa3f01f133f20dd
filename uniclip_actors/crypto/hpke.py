"""HPKE of RFC 9180 in base mode, with DHKEM(X25519, HKDF-SHA256) and HKDF-SHA256."""

from collections.abc import Callable
from typing import NamedTuple

from uniclip_actors.crypto import kdf, sodium

KEY_BYTES = 32
_NONCE_BYTES = 12
_KEM_ID = b"KEM\x00\x20"


class Aead(NamedTuple):
    """`seal` and `open` take a key, a nonce, the text and associated data."""

    id: int
    key_bytes: int
    seal: Callable[[bytes, bytes, bytes, bytes], bytes]
    open: Callable[[bytes, bytes, bytes, bytes], bytes]


CHACHA20_POLY1305 = Aead(3, 32, sodium.chacha_seal, sodium.chacha_open)


class Context:
    """The secrets that sender and receiver share (section 5.1).

    It keeps no counter, so the sender must not seal twice under one `sequence`.
    """

    def __init__(self, aead: Aead, shared_secret: bytes, info: bytes) -> None:
        self._aead = aead
        self._id = b"HPKE\x00\x20\x00\x01" + aead.id.to_bytes(2)
        self._secret = _extract(self._id, shared_secret, b"secret", b"")
        self._schedule = (
            b"\x00"
            + _extract(self._id, b"", b"psk_id_hash", b"")
            + _extract(self._id, b"", b"info_hash", info)
        )

    def seal(self, sequence: int, plaintext: bytes, associated: bytes) -> bytes:
        return self._aead.seal(*self._key_and_nonce(sequence), plaintext, associated)

    def open(self, sequence: int, ciphertext: bytes, associated: bytes) -> bytes:
        return self._aead.open(*self._key_and_nonce(sequence), ciphertext, associated)

    def export(self, context: bytes, length: int) -> bytes:
        return _expand(self._id, self._derive(b"exp", KEY_BYTES), b"sec", context, length)

    def _key_and_nonce(self, sequence: int) -> tuple[bytes, bytes]:
        nonce = int.from_bytes(self._derive(b"base_nonce", _NONCE_BYTES)) ^ sequence
        return self._derive(b"key", self._aead.key_bytes), nonce.to_bytes(_NONCE_BYTES)

    def _derive(self, label: bytes, length: int) -> bytes:
        return _expand(self._id, self._secret, label, self._schedule, length)


def derive_key_pair(ikm: bytes) -> tuple[bytes, bytes]:
    """The private key and the public key."""
    private = _expand(_KEM_ID, _extract(_KEM_ID, b"", b"dkp_prk", ikm), b"sk", b"", KEY_BYTES)
    return private, sodium.dh_public(private)


def sender(aead: Aead, public: bytes, info: bytes, random: sodium.Random) -> tuple[bytes, Context]:
    """The encapsulated key, which the receiver needs, and the sender's context."""
    ephemeral, encapsulated = derive_key_pair(random(KEY_BYTES))
    shared_secret = _shared_secret(sodium.dh(ephemeral, public), encapsulated, public)
    return encapsulated, Context(aead, shared_secret, info)


def receiver(aead: Aead, private: bytes, encapsulated: bytes, info: bytes) -> Context:
    public = sodium.dh_public(private)
    shared_secret = _shared_secret(sodium.dh(private, encapsulated), encapsulated, public)
    return Context(aead, shared_secret, info)


def _shared_secret(dh: bytes, encapsulated: bytes, public: bytes) -> bytes:
    prk = _extract(_KEM_ID, b"", b"eae_prk", dh)
    return _expand(_KEM_ID, prk, b"shared_secret", encapsulated + public, KEY_BYTES)


def _extract(suite_id: bytes, salt: bytes, label: bytes, ikm: bytes) -> bytes:
    return kdf.extract("sha256", salt, b"HPKE-v1" + suite_id + label + ikm)


def _expand(suite_id: bytes, prk: bytes, label: bytes, info: bytes, length: int) -> bytes:
    labelled = length.to_bytes(2) + b"HPKE-v1" + suite_id + label + info
    return kdf.expand("sha256", prk, labelled, length)
