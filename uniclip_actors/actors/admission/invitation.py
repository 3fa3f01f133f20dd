"""The two forms of an invitation, as people pass them on."""

import base64
from typing import NamedTuple

from blake3 import blake3

from uniclip_actors.crypto.sealing import seal
from uniclip_actors.crypto.sodium import Cost, Random, Stretch
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.mail.network import Routes
from uniclip_actors.messages.operations.admission import Refusal
from uniclip_actors.messages.values import Id, Key, Milliseconds

_SCHEME = "uniclip://join/"
_VERSION = "1"
_CHECK_BYTES = 4

_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_LOOK_ALIKES = str.maketrans("OILU", "011V")
_CODE_CHARACTERS = 8
_CODE_COST = Cost(memory_kib=19_456, passes=2)
_CODE_SALT = b"uniclip code v1\0"


class FullInvitation(Message, frozen=True, tag=False, array_like=True):
    id: Key
    sponsor: Id
    """The hash of its link key, so a link proves that it is the sponsor."""
    routes: Routes
    expires_at_ms: Milliseconds

    def text(self) -> str:
        body = encode(self)
        digits = base64.b32encode(body + _check(body)).decode().rstrip("=")
        return f"{_SCHEME}{_VERSION}/{digits.lower()}"

    def login_context(self, link_binding: bytes) -> bytes:
        """Ties an OPAQUE login to this invitation and one link, so that it cannot be relayed."""
        return b"uniclip admission\0" + self.id + link_binding


class ShortCode(Message, frozen=True):
    characters: str

    @staticmethod
    def draw(random: Random) -> "ShortCode":
        return ShortCode("".join(_ALPHABET[byte % 32] for byte in random(_CODE_CHARACTERS)))

    def text(self) -> str:
        return f"{self.characters[:4]}-{self.characters[4:]}"

    def alias(self, stretch: Stretch) -> "Alias":
        """Slow on purpose: call it from a worker."""
        stretched = stretch(self.characters.encode(), _CODE_SALT, _CODE_COST, 64)
        return Alias(stretched[:32], stretched[32:])


class Alias(NamedTuple):
    lookup_id: bytes
    key: bytes

    def seal(self, invitation: FullInvitation, random: Random) -> bytes:
        return seal(self.key, encode(invitation), self.lookup_id, random)


def parse(typed: str) -> FullInvitation | ShortCode | Refusal:
    """Forgives case, spaces, line breaks and the quotes that a chat or a shell leaves."""
    text = "".join(typed.split()).strip("\"'`<>.“”\ufeff").lower()
    if not text.startswith(_SCHEME):
        characters = "".join(filter(str.isalnum, text)).upper().translate(_LOOK_ALIKES)
        valid = len(characters) == _CODE_CHARACTERS and set(characters) <= set(_ALPHABET)
        return ShortCode(characters) if valid else Refusal.MISTYPED
    version, _, digits = text.removeprefix(_SCHEME).partition("/")
    if version != _VERSION:
        return Refusal.INCOMPATIBLE if version.isdigit() else Refusal.MISTYPED
    try:
        data = base64.b32decode(digits + "=" * (-len(digits) % 8), casefold=True, map01="l")
        body, check = data[:-_CHECK_BYTES], data[-_CHECK_BYTES:]
        return decode(body, FullInvitation) if check == _check(body) else Refusal.MISTYPED
    except (ValueError, ProtocolError):
        return Refusal.MISTYPED


def _check(body: bytes) -> bytes:
    return blake3(body).digest(_CHECK_BYTES)
