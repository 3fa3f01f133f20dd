"""A commit as a PublicMessage: its form, its signature and its tags (RFC 9420, 6 and 12.4)."""

import hmac
from collections.abc import Sequence

from uniclip_actors.crypto.mls.nodes import MEMBERS_MAX, Member
from uniclip_actors.crypto.mls.proposals import (
    Add,
    ExternalInit,
    Proposal,
    Remove,
    encode_proposal,
    read_proposal,
)
from uniclip_actors.crypto.mls.schedule import Context, Epoch
from uniclip_actors.crypto.mls.suite import Suite, sign, verify
from uniclip_actors.crypto.mls.tree import Tree
from uniclip_actors.crypto.mls.treekem import UpdatePath
from uniclip_actors.crypto.mls.wire import (
    Reader,
    Value,
    WireFormat,
    header,
    optional,
    require,
    vector,
)
from uniclip_actors.messages.errors import ProtocolError

_MEMBER, _OUTSIDER = b"\x01", b"\x04"
_COMMIT = b"\x03"
_LABEL = "FramedContentTBS"


class Draft(Value, frozen=True):
    """A signed commit that still lacks its tags, which depend on the signature."""

    content: bytes
    signature: bytes

    @staticmethod
    def sign(
        context: Context,
        sender: int | None,
        proposals: Sequence[Proposal],
        path: UpdatePath | None,
        seed: bytes,
    ) -> "Draft":
        content = (
            vector(context.group_id)
            + context.epoch.to_bytes(8)
            + (_OUTSIDER if sender is None else _MEMBER + sender.to_bytes(4))
            + vector(b"")
            + _COMMIT
            + vector(b"".join(map(encode_proposal, proposals)))
            + optional(path.encode() if path else None)
        )
        return Draft(content, sign(seed, _LABEL, _signed(content, context)))

    def message(self, confirmation_tag: bytes, sent_in: Epoch | None) -> bytes:
        """The finished commit. An outsider does not know the epoch that it is sent in."""
        tags = vector(confirmation_tag)
        if sent_in:
            tags += vector(self.membership_tag(confirmation_tag, sent_in))
        return header(WireFormat.PUBLIC_MESSAGE) + self.content + vector(self.signature) + tags

    def membership_tag(self, confirmation_tag: bytes, sent_in: Epoch) -> bytes:
        proofs = vector(self.signature) + vector(confirmation_tag)
        return sent_in.membership_tag(_signed(self.content, sent_in.context) + proofs)


class Commit(Value, frozen=True):
    group_id: bytes
    epoch: int
    sender: int | None
    """The sender's leaf, or None for an external commit."""
    proposals: tuple[Proposal, ...]
    path: UpdatePath | None
    draft: Draft
    confirmation_tag: bytes
    membership_tag: bytes

    @staticmethod
    def read(reader: Reader, suite: Suite) -> "Commit":
        start = reader.position
        group_id, epoch, kind = reader.vector(), reader.integer(8), reader.take(1)
        require(kind in (_MEMBER, _OUTSIDER), "this kind of sender cannot commit")
        sender = reader.integer(4) if kind == _MEMBER else None
        reader.vector()  # Authenticated data, which means nothing here.
        reader.expect(_COMMIT, "not a commit")
        proposals = reader.items(lambda item: read_proposal(item, suite), MEMBERS_MAX)
        path = reader.optional(UpdatePath.read)
        draft = Draft(reader.since(start), reader.vector())
        tags = reader.key(), reader.key() if kind == _MEMBER else b""
        return Commit(group_id, epoch, sender, proposals, path, draft, *tags)

    def authenticate(self, epoch: Epoch, tree: Tree) -> Member:
        """Checks that this sender may make such a commit in `epoch`, and that it did."""
        context = epoch.context
        require(self.group_id == context.group_id, "commit is for another group")
        require(self.epoch == context.epoch, "commit is for another epoch")
        sender = self._outsider() if self.sender is None else self._member(self.sender, epoch, tree)
        signed = _signed(self.draft.content, context)
        verify(sender.signature_key, _LABEL, signed, self.draft.signature)
        return sender

    def _member(self, index: int, epoch: Epoch, tree: Tree) -> Member:
        tag = self.draft.membership_tag(self.confirmation_tag, epoch)
        require(hmac.compare_digest(tag, self.membership_tag), "bad membership tag")
        member = tree.leaf(index).member
        kinds = set(map(type, self.proposals))
        require(ExternalInit not in kinds, "a member cannot join from outside")
        require(Remove(index) not in self.proposals, "a member cannot remove itself")
        require(self.path or kinds == {Add}, "commit lacks a path")
        require(not self.path or self.path.leaf.member == member, "commit changes its sender")
        return member

    def _outsider(self) -> Member:
        kinds = list(map(type, self.proposals))
        allowed = ([ExternalInit], [ExternalInit, Remove], [Remove, ExternalInit])
        require(kinds in allowed, "an external commit cannot propose that")
        if self.path is None:
            raise ProtocolError("MLS: commit lacks a path")
        return self.path.leaf.member


def _signed(content: bytes, context: Context) -> bytes:
    return header(WireFormat.PUBLIC_MESSAGE) + content + context.encode()
