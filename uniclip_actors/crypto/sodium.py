"""libsodium's primitives, initialised and typed. This is the only import of pysodium."""

import os
import sys
from collections.abc import Callable
from typing import NamedTuple

from uniclip_actors.messages.errors import LIBSODIUM_MISSING, EngineError, ProtocolError

# pysodium takes no path, and searches only where this variable points. It would miss Homebrew's
# libsodium on Apple silicon, and one that lies in the Python environment.
_VARIABLE, _FOLDERS = {
    "darwin": (
        "DYLD_FALLBACK_LIBRARY_PATH",
        [f"{sys.prefix}/lib", "/opt/homebrew/lib", "/usr/local/lib", "/opt/local/lib"],
    ),
    "win32": ("PATH", [sys.prefix, rf"{sys.base_prefix}\Library\bin"]),
}.get(sys.platform, ("", []))
if _VARIABLE:
    os.environ[_VARIABLE] = os.pathsep.join(filter(None, [os.environ.get(_VARIABLE), *_FOLDERS]))

try:
    import pysodium
except (ValueError, TypeError, OSError) as error:
    raise EngineError(LIBSODIUM_MISSING) from error

# pysodium leaves this out, and without it libsodium runs its slowest code.
if pysodium.sodium_init() < 0:
    raise EngineError(LIBSODIUM_MISSING)

Random = Callable[[int], bytes]
"""Returns that many random bytes."""


class Cost(NamedTuple):
    """What Argon2id spends on one guess."""

    memory_kib: int
    passes: int


Stretch = Callable[[bytes, bytes, Cost, int], bytes]
"""The shape of `argon2id`, which only the simulator replaces with a cheaper one."""


def argon2id(secret: bytes, salt: bytes, cost: Cost, length: int) -> bytes:
    """Stretches `secret` with a 16-byte `salt`. Slow on purpose: call it from a worker."""
    algorithm = pysodium.crypto_pwhash_ALG_ARGON2ID13
    return bytes(
        pysodium.crypto_pwhash(length, secret, salt, cost.passes, cost.memory_kib << 10, algorithm)
    )


def dh_public(private: bytes) -> bytes:
    return bytes(pysodium.crypto_scalarmult_curve25519_base(private))


def dh(private: bytes, public: bytes) -> bytes:
    """X25519. Refuses a public key of the wrong length or of low order."""
    try:
        return bytes(pysodium.crypto_scalarmult_curve25519(private, public))
    except ValueError as error:
        raise ProtocolError("bad X25519 key") from error


def signing_public(seed: bytes) -> bytes:
    return bytes(pysodium.crypto_sign_seed_keypair(seed)[0])


def sign(seed: bytes, message: bytes) -> bytes:
    """Ed25519, with the 32-byte private key of RFC 8032."""
    return bytes(pysodium.crypto_sign_detached(message, pysodium.crypto_sign_seed_keypair(seed)[1]))


def verify(public: bytes, message: bytes, signature: bytes) -> None:
    try:
        pysodium.crypto_sign_verify_detached(signature, message, public)
    except ValueError as error:
        raise ProtocolError("bad signature") from error


def chacha_seal(key: bytes, nonce: bytes, plaintext: bytes, associated: bytes) -> bytes:
    """ChaCha20-Poly1305 of RFC 8439."""
    return bytes(
        pysodium.crypto_aead_chacha20poly1305_ietf_encrypt(plaintext, associated, nonce, key)
    )


def chacha_open(key: bytes, nonce: bytes, ciphertext: bytes, associated: bytes) -> bytes:
    try:
        return bytes(
            pysodium.crypto_aead_chacha20poly1305_ietf_decrypt(ciphertext, associated, nonce, key)
        )
    except ValueError as error:
        raise ProtocolError("ciphertext does not authenticate") from error


def ristretto_scalar(wide: bytes) -> bytes:
    """Reduces 64 uniform bytes to a scalar."""
    return bytes(pysodium.crypto_core_ristretto255_scalar_reduce(wide))


def ristretto_inverse(scalar: bytes) -> bytes:
    return bytes(pysodium.crypto_core_ristretto255_scalar_invert(scalar))


def ristretto_element(wide: bytes) -> bytes:
    """Maps 64 uniform bytes to an element whose discrete logarithm nobody knows."""
    return bytes(pysodium.crypto_core_ristretto255_from_hash(wide))


def ristretto_public(scalar: bytes) -> bytes:
    return bytes(pysodium.crypto_scalarmult_ristretto255_base(scalar))


def ristretto_multiply(scalar: bytes, element: bytes) -> bytes:
    """Refuses the identity, and anything that is not an element's one canonical encoding."""
    # libsodium 1.0.18 ignores the top bit, which RFC 9496 requires to be clear.
    if len(element) != 32 or element[-1] & 0x80:
        raise ProtocolError("bad ristretto255 element")
    try:
        return bytes(pysodium.crypto_scalarmult_ristretto255(scalar, element))
    except ValueError as error:
        raise ProtocolError("bad ristretto255 element") from error
