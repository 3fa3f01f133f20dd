"""Key packages: a device's signed offer to be added to a group (RFC 9420, section 10)."""

from uniclip_actors.crypto import hpke, sodium
from uniclip_actors.crypto.mls.nodes import Leaf, Member, Signer, Source
from uniclip_actors.crypto.mls.suite import SECRET_BYTES, SUITE_3, Suite, reference, sign, verify
from uniclip_actors.crypto.mls.wire import (
    VERSION,
    Reader,
    Value,
    WireFormat,
    header,
    parse,
    require,
    vector,
)


class KeyPackage(Value, frozen=True):
    init_key: bytes
    leaf: Leaf
    signed: bytes
    signature: bytes

    @staticmethod
    def read(reader: Reader, suite: Suite) -> "KeyPackage":
        start = reader.position
        reader.expect(VERSION, "wrong version")
        suite.expect(reader)
        init_key, leaf = reader.key(), Leaf.read(reader)
        reader.extensions()
        return KeyPackage(init_key, leaf, reader.since(start), reader.vector())

    @staticmethod
    def from_message(message: bytes, suite: Suite) -> "KeyPackage":
        return parse(message, lambda reader: KeyPackage.read(reader, suite), WireFormat.KEY_PACKAGE)

    def encode(self) -> bytes:
        return self.signed + vector(self.signature)

    @property
    def reference(self) -> bytes:
        return reference("MLS 1.0 KeyPackage Reference", self.encode())

    def verify(self) -> None:
        leaf = self.leaf
        require(leaf.source == Source.KEY_PACKAGE, "leaf is not from a key package")
        require(leaf.encryption_key != self.init_key, "key package uses one key twice")
        verify(leaf.member.signature_key, "KeyPackageTBS", self.signed, self.signature)
        leaf.verify(b"")
        # Nothing can be sealed to a key of low order, so one in the tree would block removals.
        for key in (self.init_key, leaf.encryption_key):
            sodium.dh(bytes(SECRET_BYTES), key)


class PrivatePackage(Value, frozen=True):
    """What the maker of a key package keeps until its Welcome arrives."""

    package: KeyPackage
    init_private: bytes
    leaf_private: bytes
    seed: bytes

    @staticmethod
    def read(reader: Reader, suite: Suite) -> "PrivatePackage":
        package = KeyPackage.read(reader, suite)
        return PrivatePackage(package, reader.key(), reader.key(), reader.key())

    def encode(self) -> bytes:
        secrets = (self.init_private, self.leaf_private, self.seed)
        return self.package.encode() + b"".join(map(vector, secrets))


def new_key_package(
    identity: bytes, seed: bytes, random: sodium.Random, suite: Suite = SUITE_3
) -> tuple[bytes, bytes]:
    """A key package to send, and its secret part to keep for `join` and then to delete."""
    init_private, init_key = hpke.derive_key_pair(random(SECRET_BYTES))
    leaf_private, leaf_key = hpke.derive_key_pair(random(SECRET_BYTES))
    leaf = Signer(suite, identity, seed).first_leaf(leaf_key)
    signed = VERSION + suite.id + vector(init_key) + leaf.encoded + vector(b"")
    package = KeyPackage(init_key, leaf, signed, sign(seed, "KeyPackageTBS", signed))
    private = PrivatePackage(package, init_private, leaf_private, seed)
    return header(WireFormat.KEY_PACKAGE) + package.encode(), private.encode()


def verify_key_package(key_package: bytes, suite: Suite = SUITE_3) -> Member:
    """Whom the package would add. It proves possession of the key, not a right to the identity."""
    package = KeyPackage.from_message(key_package, suite)
    package.verify()
    return package.leaf.member
