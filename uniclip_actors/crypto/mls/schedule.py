"""The group context, the transcript and the key schedule (RFC 9420, section 8)."""

import hmac

from msgspec.structs import replace

from uniclip_actors.crypto import hpke, kdf, sodium
from uniclip_actors.crypto.mls.suite import SECRET_BYTES, Suite, digest, expand
from uniclip_actors.crypto.mls.wire import VERSION, Reader, Value, WireFormat, require, vector

NO_SECRET = bytes(SECRET_BYTES)
"""Stands for the commit secret of a commit without a path, and for pre-shared keys."""

_EXTERNAL_INIT = b"MLS 1.0 external init secret"
_EPOCH_MAX = (1 << 64) - 1


class Context(Value, frozen=True):
    """A GroupContext: the public summary of an epoch."""

    suite: Suite
    group_id: bytes
    epoch: int
    tree_hash: bytes
    transcript_hash: bytes

    @staticmethod
    def read(reader: Reader, suite: Suite) -> "Context":
        reader.expect(VERSION, "wrong version")
        suite.expect(reader)
        context = Context(suite, reader.vector(), reader.integer(8), reader.key(), reader.vector())
        require(not reader.vector(), "group extensions are not supported")
        return context

    def encode(self) -> bytes:
        group = VERSION + self.suite.id + vector(self.group_id) + self.epoch.to_bytes(8)
        return group + vector(self.tree_hash) + vector(self.transcript_hash) + vector(b"")

    def provisional(self, tree_hash: bytes) -> "Context":
        """The next epoch's context, before its commit enters the transcript."""
        require(self.epoch < _EPOCH_MAX, "no epoch is left")
        return replace(self, epoch=self.epoch + 1, tree_hash=tree_hash)

    def confirmed(self, previous_tag: bytes, content: bytes, signature: bytes) -> "Context":
        """Extends the transcript by the last commit's confirmation tag and by a new commit."""
        interim = digest(self.transcript_hash + vector(previous_tag))
        commit = WireFormat.PUBLIC_MESSAGE.to_bytes(2) + content + vector(signature)
        return replace(self, transcript_hash=digest(interim + commit))


class Epoch(Value, frozen=True):
    """An epoch's secrets, each derived when needed.

    Keeping their root costs no forward secrecy, as no message ratchet grows from it here.
    """

    context: Context
    secret: bytes

    @staticmethod
    def begin(context: Context, member_secret: bytes) -> "Epoch":
        return Epoch(context, expand(member_secret, "epoch", context.encode()))

    @property
    def init_secret(self) -> bytes:
        return expand(self.secret, "init")

    @property
    def authenticator(self) -> bytes:
        return expand(self.secret, "authentication")

    @property
    def confirmation_tag(self) -> bytes:
        return hmac.digest(expand(self.secret, "confirm"), self.context.transcript_hash, "sha256")

    def confirm(self, tag: bytes) -> None:
        require(hmac.compare_digest(tag, self.confirmation_tag), "bad confirmation tag")

    def membership_tag(self, authenticated: bytes) -> bytes:
        return hmac.digest(expand(self.secret, "membership"), authenticated, "sha256")

    def export(self, label: str, context: bytes, length: int) -> bytes:
        secret = expand(expand(self.secret, "exporter"), label)
        return expand(secret, "exported", digest(context), length)

    def external_key_pair(self) -> tuple[bytes, bytes]:
        return hpke.derive_key_pair(expand(self.secret, "external"))

    def external_init_secret(self, encapsulated: bytes) -> bytes:
        """The init secret that an outsider chose with `offer_init_secret`."""
        private, _ = self.external_key_pair()
        receiver = hpke.receiver(self.context.suite.aead, private, encapsulated, b"")
        return receiver.export(_EXTERNAL_INIT, SECRET_BYTES)


def offer_init_secret(suite: Suite, public: bytes, random: sodium.Random) -> tuple[bytes, bytes]:
    """An outsider's init secret (section 8.3), and the encapsulated key that conveys it."""
    encapsulated, sender = hpke.sender(suite.aead, public, b"", random)
    return sender.export(_EXTERNAL_INIT, SECRET_BYTES), encapsulated


def joiner_secret(init_secret: bytes, commit_secret: bytes, context: Context) -> bytes:
    return expand(kdf.extract("sha256", init_secret, commit_secret), "joiner", context.encode())


def member_secret(joiner: bytes) -> bytes:
    return kdf.extract("sha256", joiner, NO_SECRET)
