"""HKDF of RFC 5869. libsodium has it only from 1.0.19, which many systems lack."""

import hmac


def extract(hash: str, salt: bytes, ikm: bytes) -> bytes:
    return hmac.digest(salt, ikm, hash)


def expand(hash: str, prk: bytes, info: bytes, length: int) -> bytes:
    """Raises ValueError past 255 blocks of output."""
    output = block = b""
    counter = 0
    while len(output) < length:
        counter += 1
        block = hmac.digest(prk, block + info + bytes([counter]), hash)
        output += block
    return output[:length]
