"""The two kinds of node in a ratchet tree (RFC 9420, sections 7.1 to 7.3)."""

from enum import IntEnum
from typing import NamedTuple

from uniclip_actors.crypto import sodium
from uniclip_actors.crypto.mls.suite import Suite, digest, sign, verify
from uniclip_actors.crypto.mls.wire import VERSION, Reader, Value, parse, require, vector

MEMBERS_MAX = 256
_LEAF_BYTES_MAX = 2048  # So that a full tree always fits in one message.
_BASIC_CREDENTIAL = b"\x00\x01"
_DEFAULT_EXTENSIONS = range(1, 6)

# An invitation bounds the life of a key package, and the devices' clocks may disagree.
_FOREVER = bytes(8) + b"\xff" * 8


class Member(NamedTuple):
    identity: bytes
    signature_key: bytes

    def __repr__(self) -> str:
        return "<Member>"


class Source(IntEnum):
    KEY_PACKAGE = 1
    UPDATE = 2
    COMMIT = 3


class Leaf(Value, frozen=True):
    encryption_key: bytes
    member: Member
    source: int
    parent_hash: bytes | None
    signed: bytes
    signature: bytes
    encoded: bytes

    @staticmethod
    def read(reader: Reader) -> "Leaf":
        start = reader.position
        encryption_key, signature_key = reader.key(), reader.key()
        reader.expect(_BASIC_CREDENTIAL, "credential is not basic")
        member = Member(reader.vector(), signature_key)
        _, _, known_extensions, _, known_credentials = (reader.vector() for _ in range(5))
        source = reader.integer(1)
        require(Source.KEY_PACKAGE <= source <= Source.COMMIT, "unknown source of a leaf")
        if source == Source.KEY_PACKAGE:
            reader.take(len(_FOREVER))
        parent_hash = reader.vector() if source == Source.COMMIT else None
        extensions = reader.extensions()
        signed = reader.since(start)
        signature = reader.vector()
        require(reader.position - start <= _LEAF_BYTES_MAX, "leaf is too large")
        require(_lists(known_credentials, _BASIC_CREDENTIAL), "leaf lacks a capability")
        for kind in extensions:
            known = kind in _DEFAULT_EXTENSIONS or _lists(known_extensions, kind.to_bytes(2))
            require(known, "leaf lacks a capability")
        encoded = reader.since(start)
        return Leaf(encryption_key, member, source, parent_hash, signed, signature, encoded)

    def verify(self, place: bytes) -> None:
        """Checks the signature. That of a key package's leaf covers no place in a group."""
        signed = self.signed if self.source == Source.KEY_PACKAGE else self.signed + place
        verify(self.member.signature_key, "LeafNodeTBS", signed, self.signature)


class Parent(Value, frozen=True):
    encryption_key: bytes
    parent_hash: bytes
    unmerged: tuple[int, ...] = ()
    """The leaves below that joined after this key was set, and so do not know it."""

    @staticmethod
    def read(reader: Reader) -> "Parent":
        key, parent_hash = reader.key(), reader.vector()
        require(len(parent_hash) in (0, 32), "parent hash of the wrong length")
        return Parent(key, parent_hash, reader.items(lambda item: item.integer(4), MEMBERS_MAX))

    @property
    def encoded(self) -> bytes:
        unmerged = b"".join(leaf.to_bytes(4) for leaf in self.unmerged)
        return vector(self.encryption_key) + vector(self.parent_hash) + vector(unmerged)

    def hash_for_child(self, sibling_hash: bytes) -> bytes:
        """The `parent_hash` of the node below that was set by the same commit (section 7.9)."""
        return digest(vector(self.encryption_key) + vector(self.parent_hash) + vector(sibling_hash))


class Signer(Value, frozen=True):
    """One's own credential and Ed25519 key."""

    suite: Suite
    identity: bytes
    seed: bytes

    def first_leaf(self, encryption_key: bytes) -> Leaf:
        return self._leaf(encryption_key, Source.KEY_PACKAGE.to_bytes(1) + _FOREVER, b"")

    def commit_leaf(self, encryption_key: bytes, parent_hash: bytes, place: bytes) -> Leaf:
        return self._leaf(encryption_key, Source.COMMIT.to_bytes(1) + vector(parent_hash), place)

    def _leaf(self, encryption_key: bytes, source: bytes, place: bytes) -> Leaf:
        keys = vector(encryption_key) + vector(sodium.signing_public(self.seed))
        credential = _BASIC_CREDENTIAL + vector(self.identity)
        capabilities = b"".join(map(vector, (VERSION, self.suite.id, b"", b"", _BASIC_CREDENTIAL)))
        signed = keys + credential + capabilities + source + vector(b"")
        return parse(signed + vector(sign(self.seed, "LeafNodeTBS", signed + place)), Leaf.read)


def place(group_id: bytes, index: int) -> bytes:
    """What binds a leaf's signature to one position in one group."""
    return vector(group_id) + index.to_bytes(4)


def _lists(codes: bytes, code: bytes) -> bool:
    return any(codes[start : start + 2] == code for start in range(0, len(codes), 2))
