"""What two devices say through the rendezvous to set up WebRTC, and how it is sealed. No I/O.

Everything is sealed under the callee's door, which members can derive and an invitation carries.
A caller knocks first, to get the callee's public key, and seals its offer to that key as well: so
not even a former member can read the addresses in it. Nothing here grants anything. The link that
follows has its own handshake.
"""

from typing import Annotated, Any

from msgspec import Meta

from uniclip_actors.crypto import hpke
from uniclip_actors.crypto.sealing import derive, seal, unseal
from uniclip_actors.crypto.sodium import Random
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.mail.network import Url
from uniclip_actors.messages.values import Key
from uniclip_actors.network.relays import Way

_LABEL = b"uniclip signalling"


class Knock(Message, frozen=True):
    reply_key: Key


class Opening(Message, frozen=True):
    """Answers a knock."""

    link_public_key: Key
    lent: Annotated[tuple[Way, ...], Meta(max_length=16)]
    """While an invitation is open: the relays, which a joiner does not have yet."""


class Proposal(Message, frozen=True):
    reply_key: Key
    sdp: str
    relay: Url | None
    """The way that both ends are to use, or None to connect directly."""


class SealedProposal(Message, frozen=True):
    encapsulated: Key
    ciphertext: bytes


def door_name(door: bytes) -> bytes:
    return derive(door, "door name")


def alias_name(lookup_id: bytes) -> bytes:
    return derive(lookup_id, "alias name")


def seal_signal(key: bytes, message: object, random: Random) -> bytes:
    return seal(key, encode(message), _LABEL, random)


def open_signal(key: bytes, sealed: bytes, shape: object) -> Any:
    return decode(unseal(key, sealed, _LABEL), shape)


def seal_proposal(link_public_key: bytes, proposal: Proposal, random: Random) -> SealedProposal:
    encapsulated, context = hpke.sender(hpke.CHACHA20_POLY1305, link_public_key, _LABEL, random)
    return SealedProposal(encapsulated, context.seal(0, encode(proposal), b""))


def open_proposal(link_key: bytes, sealed: SealedProposal) -> Proposal:
    context = hpke.receiver(hpke.CHACHA20_POLY1305, link_key, sealed.encapsulated, _LABEL)
    return decode(context.open(0, sealed.ciphertext, b""), Proposal)
