"""The oblivious pseudorandom function of RFC 9497: base mode, ristretto255 and SHA-512."""

from hashlib import sha512

from uniclip_actors.crypto import sodium
from uniclip_actors.messages.errors import ProtocolError

_SUITE = b"OPRFV1-\x00-ristretto255-SHA512"


def prefixed(value: bytes) -> bytes:
    """`value` after its length in two bytes."""
    if len(value) > 0xFFFF:
        raise ProtocolError("value is longer than 65,535 bytes")
    return len(value).to_bytes(2, "big") + value


def random_scalar(random: sodium.Random) -> bytes:
    return sodium.ristretto_scalar(random(64))


def derive_key(seed: bytes, info: bytes) -> bytes:
    """The private half of DeriveKeyPair (section 3.2.1)."""
    # The RFC counts up from this zero byte while the scalar is zero: a chance of 2^-252.
    return sodium.ristretto_scalar(_expand(seed + prefixed(info) + b"\0", b"DeriveKeyPair"))


def blind(secret: bytes, scalar: bytes) -> bytes:
    """The client hides `secret` under a fresh random `scalar`."""
    element = sodium.ristretto_element(_expand(secret, b"HashToGroup-"))
    return sodium.ristretto_multiply(scalar, element)


def evaluate(key: bytes, blinded: bytes) -> bytes:
    """The server applies its key, and learns nothing of the secret."""
    return sodium.ristretto_multiply(key, blinded)


def finalize(secret: bytes, scalar: bytes, evaluated: bytes) -> bytes:
    """The client removes its `scalar`, and has the function's 64-byte output."""
    element = sodium.ristretto_multiply(sodium.ristretto_inverse(scalar), evaluated)
    return sha512(prefixed(secret) + prefixed(element) + b"Finalize").digest()


def _expand(message: bytes, purpose: bytes) -> bytes:
    """expand_message_xmd (RFC 9380, section 5.3.1) to 64 bytes, which is a single block."""
    tag = purpose + _SUITE
    tag += bytes([len(tag)])
    first = sha512(bytes(128) + message + (64).to_bytes(2, "big") + b"\0" + tag).digest()
    return sha512(first + b"\x01" + tag).digest()
