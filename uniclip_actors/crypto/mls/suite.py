"""The cipher suite and its labelled operations (RFC 9420, section 5)."""

import hashlib

from uniclip_actors.crypto import hpke, kdf, sodium
from uniclip_actors.crypto.mls.wire import Reader, Value, vector

SECRET_BYTES = 32


class Sealed(Value, frozen=True):
    """An HPKECiphertext."""

    encapsulated: bytes
    ciphertext: bytes

    @staticmethod
    def read(reader: Reader) -> "Sealed":
        return Sealed(reader.key(), reader.vector())

    def encode(self) -> bytes:
        return vector(self.encapsulated) + vector(self.ciphertext)


class Suite(Value, frozen=True):
    """X25519, Ed25519 and SHA-256 with some AEAD. Most other implementations use suite 1."""

    id: bytes
    aead: hpke.Aead

    def seal(
        self, public: bytes, label: str, context: bytes, plaintext: bytes, random: sodium.Random
    ) -> Sealed:
        encapsulated, sender = hpke.sender(self.aead, public, _labelled(label, context), random)
        return Sealed(encapsulated, sender.seal(0, plaintext, b""))

    def open(self, private: bytes, label: str, context: bytes, sealed: Sealed) -> bytes:
        receiver = hpke.receiver(self.aead, private, sealed.encapsulated, _labelled(label, context))
        return receiver.open(0, sealed.ciphertext, b"")

    def expect(self, reader: Reader) -> None:
        reader.expect(self.id, "wrong cipher suite")


SUITE_3 = Suite(b"\x00\x03", hpke.CHACHA20_POLY1305)


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def reference(label: str, value: bytes) -> bytes:
    return digest(vector(label.encode()) + vector(value))


def expand(secret: bytes, label: str, context: bytes = b"", length: int = SECRET_BYTES) -> bytes:
    """ExpandWithLabel, which with its defaults is DeriveSecret."""
    return kdf.expand("sha256", secret, length.to_bytes(2) + _labelled(label, context), length)


def sign(seed: bytes, label: str, content: bytes) -> bytes:
    return sodium.sign(seed, _labelled(label, content))


def verify(public: bytes, label: str, content: bytes, signature: bytes) -> None:
    sodium.verify(public, _labelled(label, content), signature)


def _labelled(label: str, content: bytes) -> bytes:
    return vector(b"MLS 1.0 " + label.encode()) + vector(content)
