"""The proposals in a commit, and what they do to the tree (RFC 9420, sections 12.1 to 12.3)."""

from collections.abc import Sequence
from typing import NamedTuple, assert_never

from uniclip_actors.crypto.mls.key_package import KeyPackage
from uniclip_actors.crypto.mls.nodes import Member
from uniclip_actors.crypto.mls.suite import Suite
from uniclip_actors.crypto.mls.tree import Tree
from uniclip_actors.crypto.mls.wire import Reader, Value, vector
from uniclip_actors.messages.errors import ProtocolError

_INLINE = b"\x01"
_ADD, _REMOVE, _EXTERNAL_INIT = b"\x00\x01", b"\x00\x03", b"\x00\x06"


class Change(NamedTuple):
    """All that a commit did to identities and signature keys. The caller must authorise it.

    Anyone who holds a GroupInfo can commit from outside. That shows as `rejoined` only when the
    sender replaced a leaf with the same identity and key. Otherwise the sender is in `added`.
    """

    sender: Member
    added: tuple[Member, ...] = ()
    removed: tuple[Member, ...] = ()
    rejoined: tuple[Member, ...] = ()


class Add(Value, frozen=True):
    package: KeyPackage


class Remove(Value, frozen=True):
    index: int


class ExternalInit(Value, frozen=True):
    encapsulated: bytes


Proposal = Add | Remove | ExternalInit


def read_proposal(reader: Reader, suite: Suite) -> Proposal:
    reader.expect(_INLINE, "proposals must be inline")
    kind = reader.take(2)
    if kind == _ADD:
        return Add(KeyPackage.read(reader, suite))
    if kind == _REMOVE:
        return Remove(reader.integer(4))
    if kind == _EXTERNAL_INIT:
        return ExternalInit(reader.key())
    raise ProtocolError("MLS: kind of proposal is not supported")


def encode_proposal(proposal: Proposal) -> bytes:
    match proposal:
        case Add(package):
            return _INLINE + _ADD + package.encode()
        case Remove(index):
            return _INLINE + _REMOVE + index.to_bytes(4)
        case ExternalInit(encapsulated):
            return _INLINE + _EXTERNAL_INIT + vector(encapsulated)
        case _:
            assert_never(proposal)


def apply_proposals(
    tree: Tree, proposals: Sequence[Proposal]
) -> tuple[dict[int, Member], dict[int, Member]]:
    """Changes `tree`, removals first. Gives the added and the removed members, by leaf."""
    removed = {p.index: tree.remove(p.index).member for p in proposals if isinstance(p, Remove)}
    added = {}
    for proposal in proposals:
        if isinstance(proposal, Add):
            proposal.package.verify()
            added[tree.add(proposal.package.leaf)] = proposal.package.leaf.member
    return added, removed
