"""What a joiner is given: a GroupInfo, bare or sealed in a Welcome (RFC 9420, section 12.4.3)."""

from uniclip_actors.crypto import sodium
from uniclip_actors.crypto.mls.key_package import KeyPackage, PrivatePackage
from uniclip_actors.crypto.mls.nodes import MEMBERS_MAX
from uniclip_actors.crypto.mls.schedule import Context, Epoch, member_secret
from uniclip_actors.crypto.mls.suite import Sealed, Suite, expand, sign, verify
from uniclip_actors.crypto.mls.tree import Tree
from uniclip_actors.crypto.mls.wire import (
    Reader,
    Value,
    WireFormat,
    header,
    optional,
    parse,
    require,
    vector,
)

RATCHET_TREE, EXTERNAL_KEY = 2, 4
_NONCE_BYTES = 12


class GroupInfo(Value, frozen=True):
    context: Context
    extensions: dict[int, bytes]
    confirmation_tag: bytes
    signer: int
    signed: bytes
    signature: bytes

    @staticmethod
    def read(reader: Reader, suite: Suite) -> "GroupInfo":
        start = reader.position
        context, extensions = Context.read(reader, suite), reader.extensions()
        tag, signer = reader.key(), reader.integer(4)
        return GroupInfo(context, extensions, tag, signer, reader.since(start), reader.vector())

    def extension(self, kind: int) -> bytes:
        require(kind in self.extensions, "GroupInfo lacks the tree or the external key")
        return self.extensions[kind]

    def verified_tree(self) -> Tree:
        """The tree, shown to be sound and to be what one of its own members signed."""
        tree = parse(self.extension(RATCHET_TREE), Tree.read)
        signature_key = tree.leaf(self.signer).member.signature_key
        verify(signature_key, "GroupInfoTBS", self.signed, self.signature)
        require(tree.hash(tree.root) == self.context.tree_hash, "tree does not match its hash")
        tree.verify(self.context.group_id)
        return tree


class Welcome(Value, frozen=True):
    """A Welcome, opened by the member that it is for."""

    info: GroupInfo
    joiner_secret: bytes
    path_secret: bytes | None


def sign_group_info(epoch: Epoch, extensions: dict[int, bytes], signer: int, seed: bytes) -> bytes:
    listed = b"".join(kind.to_bytes(2) + vector(data) for kind, data in extensions.items())
    signed = epoch.context.encode() + vector(listed) + vector(epoch.confirmation_tag)
    signed += signer.to_bytes(4)
    return signed + vector(sign(seed, "GroupInfoTBS", signed))


def seal_welcome(
    suite: Suite, info: bytes, joiner_secret: bytes, package: KeyPackage, random: sodium.Random
) -> bytes:
    sealed_info = suite.aead.seal(*_key_and_nonce(suite, joiner_secret), info, b"")
    secrets = vector(joiner_secret) + optional(None) + vector(b"")
    sealed = suite.seal(package.init_key, "Welcome", sealed_info, secrets, random)
    entry = vector(package.reference) + sealed.encode()
    return header(WireFormat.WELCOME) + suite.id + vector(entry) + vector(sealed_info)


def open_welcome(suite: Suite, message: bytes, private: PrivatePackage) -> Welcome:
    def read(reader: Reader) -> tuple[dict[bytes, Sealed], bytes]:
        suite.expect(reader)
        entries = reader.items(lambda item: (item.key(), Sealed.read(item)), MEMBERS_MAX)
        return dict(entries), reader.vector()

    entries, sealed_info = parse(message, read, WireFormat.WELCOME)
    reference = private.package.reference
    require(reference in entries, "Welcome is for another key package")
    secrets = suite.open(private.init_private, "Welcome", sealed_info, entries[reference])
    joiner_secret, path_secret = parse(secrets, _read_secrets)
    plain = suite.aead.open(*_key_and_nonce(suite, joiner_secret), sealed_info, b"")
    info = parse(plain, lambda reader: GroupInfo.read(reader, suite))
    return Welcome(info, joiner_secret, path_secret)


def _read_secrets(reader: Reader) -> tuple[bytes, bytes | None]:
    secrets = reader.key(), reader.optional(Reader.key)
    require(not reader.vector(), "pre-shared keys are not supported")
    return secrets


def _key_and_nonce(suite: Suite, joiner_secret: bytes) -> tuple[bytes, bytes]:
    secret = expand(member_secret(joiner_secret), "welcome")
    key = expand(secret, "key", length=suite.aead.key_bytes)
    return key, expand(secret, "nonce", length=_NONCE_BYTES)
