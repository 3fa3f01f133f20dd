"""Sealing under a long-lived key, and deriving one key from another."""

from blake3 import blake3
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from uniclip_actors.crypto.sodium import Random
from uniclip_actors.messages.errors import ProtocolError

Buffer = bytes | bytearray | memoryview

_SALT_BYTES = 24
OVERHEAD_BYTES = _SALT_BYTES + 16

# AES-GCM's own nonce is too short to be drawn at random for the life of a key. So a long random
# salt derives a key for each message, and the nonce can be constant.
_NONCE = bytes(12)


def derive(key: bytes, label: str, context: Buffer = b"") -> bytes:
    """Keyed BLAKE3: a 32-byte key, or a name that only holders of `key` can compute."""
    return blake3(b"".join((label.encode(), b"\0", context)), key=key).digest()


def seal(key: bytes, plaintext: Buffer, associated: bytes, random: Random) -> bytes:
    salt = random(_SALT_BYTES)
    return salt + AESGCM(derive(key, "seal", salt)).encrypt(_NONCE, plaintext, associated)


def unseal(key: bytes, sealed: Buffer, associated: bytes) -> bytes:
    view = memoryview(sealed)
    cipher = AESGCM(derive(key, "seal", view[:_SALT_BYTES]))
    try:
        return cipher.decrypt(_NONCE, view[_SALT_BYTES:], associated)
    except InvalidTag as error:
        raise ProtocolError("sealed data does not authenticate") from error
