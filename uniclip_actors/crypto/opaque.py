"""OPAQUE (RFC 9807) with ristretto255, SHA-512 and Argon2id: proof of a passphrase, unrevealed.

    client                                        server, holding `register(passphrase)`
    start_login       ------ request (KE1) ---->
                      <----- response (KE2) ----  respond
    finish_login      ------- proof (KE3) ----->  verify

The client learns from the response whether its guess was right, so a server counts an attempt
when it responds. `register` and `finish_login` stretch the passphrase: call them from a worker.
"""

import hmac
from hashlib import sha512
from itertools import accumulate, pairwise
from typing import NamedTuple

from uniclip_actors.crypto import kdf, oprf
from uniclip_actors.crypto.oprf import prefixed
from uniclip_actors.crypto.sodium import (
    Cost,
    Random,
    Stretch,
    ristretto_multiply,
    ristretto_public,
)
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import ProtocolError

COST = Cost(memory_kib=19_456, passes=2)

_KEY = _NONCE = 32
_HASH = 64
_ENVELOPE = _NONCE + _HASH
_MASKED = _KEY + _ENVELOPE


class WrongPassphraseError(ProtocolError):
    """The server's credential was not made from this passphrase, or its response was altered."""


class Identities(NamedTuple):
    """Names that are fixed at registration, and must be the same at every login.

    An empty client or server name stands for that side's public key. `credential` tells apart
    the records that share one server set-up.
    """

    client: bytes = b""
    server: bytes = b""
    credential: bytes = b""


ANONYMOUS = Identities()


class ClientLogin(Message, frozen=True):
    """A login that awaits the server's response. Only `request` may be sent."""

    request: bytes
    passphrase: bytes
    blind: bytes
    ephemeral: bytes


class ServerLogin(Message, frozen=True):
    """A login that awaits the client's proof. Only `response` may be sent."""

    response: bytes
    expected_proof: bytes
    unverified_key: bytes


def register(
    passphrase: bytes, *, random: Random, stretch: Stretch, identities: Identities = ANONYMOUS
) -> bytes:
    """Plays both sides of a registration, and returns the secret credential for `respond`."""
    setup = server_setup(random)
    blind = oprf.random_scalar(random)
    response = registration_response(setup, oprf.blind(passphrase, blind), identities)
    return setup + registration_record(
        passphrase, blind, response, random=random, stretch=stretch, identities=identities
    )


def server_setup(random: Random) -> bytes:
    """The server's OPRF seed and private key."""
    return random(_HASH) + oprf.random_scalar(random)


def registration_response(setup: bytes, blinded: bytes, identities: Identities) -> bytes:
    oprf_seed, server_private = _split(setup, _HASH, _KEY)
    return _evaluate(oprf_seed, blinded, identities) + ristretto_public(server_private)


def registration_record(
    passphrase: bytes,
    blind: bytes,
    response: bytes,
    *,
    random: Random,
    stretch: Stretch,
    identities: Identities,
) -> bytes:
    evaluated, server_public = _split(response, _KEY, _KEY)
    secret = _randomized_passphrase(passphrase, blind, evaluated, stretch)
    client_private, envelope = _envelope(secret, random(_NONCE), server_public, identities)
    return ristretto_public(client_private) + _expand(secret, b"MaskingKey") + envelope


def start_login(passphrase: bytes, *, random: Random) -> ClientLogin:
    blind = oprf.random_scalar(random)
    nonce = random(_NONCE)
    ephemeral = _derive_private(random(_KEY))
    request = oprf.blind(passphrase, blind) + nonce + ristretto_public(ephemeral)
    return ClientLogin(request=request, passphrase=passphrase, blind=blind, ephemeral=ephemeral)


def respond(
    credential: bytes,
    request: bytes,
    *,
    context: bytes,
    random: Random,
    identities: Identities = ANONYMOUS,
) -> ServerLogin:
    """Answers a request. The login succeeds only if both sides give the same `context`."""
    oprf_seed, server_private, client_public, masking_key, envelope = _split(
        credential, _HASH, _KEY, _KEY, _HASH, _ENVELOPE
    )
    blinded, _, client_share = _split(request, _KEY, _NONCE, _KEY)
    server_public = ristretto_public(server_private)
    masking_nonce, nonce = random(_NONCE), random(_NONCE)
    ephemeral = _derive_private(random(_KEY))
    body = (
        _evaluate(oprf_seed, blinded, identities)
        + masking_nonce
        + _mask(masking_key, masking_nonce, server_public + envelope)
        + nonce
        + ristretto_public(ephemeral)
    )
    shared = (
        ristretto_multiply(ephemeral, client_share)
        + ristretto_multiply(server_private, client_share)
        + ristretto_multiply(ephemeral, client_public)
    )
    client, server = _names(identities, client_public, server_public)
    server_mac, proof, key = _key_schedule(shared, context, client + request + server + body)
    return ServerLogin(response=body + server_mac, expected_proof=proof, unverified_key=key)


def finish_login(
    login: ClientLogin,
    response: bytes,
    *,
    context: bytes,
    stretch: Stretch,
    identities: Identities = ANONYMOUS,
) -> tuple[bytes, bytes]:
    """Returns the proof to send and the 64-byte session key."""
    evaluated, masking_nonce, masked, _, server_share, server_mac = _split(
        response, _KEY, _NONCE, _MASKED, _NONCE, _KEY, _HASH
    )
    secret = _randomized_passphrase(login.passphrase, login.blind, evaluated, stretch)
    unmasked = _mask(_expand(secret, b"MaskingKey"), masking_nonce, masked)
    server_public, envelope = _split(unmasked, _KEY, _ENVELOPE)
    client_private, expected = _envelope(secret, envelope[:_NONCE], server_public, identities)
    if not hmac.compare_digest(envelope, expected):
        raise WrongPassphraseError("the passphrase does not open the OPAQUE envelope")
    shared = (
        ristretto_multiply(login.ephemeral, server_share)
        + ristretto_multiply(login.ephemeral, server_public)
        + ristretto_multiply(client_private, server_share)
    )
    client, server = _names(identities, ristretto_public(client_private), server_public)
    transcript = client + login.request + server + response[:-_HASH]
    expected_mac, proof, key = _key_schedule(shared, context, transcript)
    if not hmac.compare_digest(server_mac, expected_mac):
        raise ProtocolError("OPAQUE response does not authenticate")
    return proof, key


def verify(login: ServerLogin, proof: bytes) -> bytes:
    """Returns the 64-byte session key, if the client has proved the passphrase."""
    if not hmac.compare_digest(proof, login.expected_proof):
        raise ProtocolError("OPAQUE proof does not authenticate")
    return login.unverified_key


def _evaluate(oprf_seed: bytes, blinded: bytes, identities: Identities) -> bytes:
    seed = _expand(oprf_seed, identities.credential + b"OprfKey", _KEY)
    return oprf.evaluate(oprf.derive_key(seed, b"OPAQUE-DeriveKeyPair"), blinded)


def _derive_private(seed: bytes) -> bytes:
    return oprf.derive_key(seed, b"OPAQUE-DeriveDiffieHellmanKeyPair")


def _randomized_passphrase(
    passphrase: bytes, blind: bytes, evaluated: bytes, stretch: Stretch
) -> bytes:
    output = oprf.finalize(passphrase, blind, evaluated)
    # The salt can be constant, because the server's OPRF key has already salted the output.
    return kdf.extract("sha512", b"", output + stretch(output, bytes(16), COST, _HASH))


def _envelope(
    secret: bytes, nonce: bytes, server_public: bytes, identities: Identities
) -> tuple[bytes, bytes]:
    """The client's private key, and the envelope that ties it to this server (section 4.1)."""
    client_private = _derive_private(_expand(secret, nonce + b"PrivateKey", _KEY))
    client, server = _names(identities, ristretto_public(client_private), server_public)
    tag = _mac(_expand(secret, nonce + b"AuthKey"), nonce + server_public + server + client)
    return client_private, nonce + tag


def _names(identities: Identities, client_key: bytes, server_key: bytes) -> tuple[bytes, bytes]:
    return prefixed(identities.client or client_key), prefixed(identities.server or server_key)


def _mask(masking_key: bytes, nonce: bytes, data: bytes) -> bytes:
    """Masks or unmasks."""
    pad = _expand(masking_key, nonce + b"CredentialResponsePad", len(data))
    return bytes(left ^ right for left, right in zip(pad, data, strict=True))


def _key_schedule(shared: bytes, context: bytes, transcript: bytes) -> tuple[bytes, bytes, bytes]:
    """The server's MAC, the client's MAC and the session key (section 6.4.2)."""
    preamble = b"OPAQUEv1-" + prefixed(context) + transcript
    digest = sha512(preamble).digest()
    root = kdf.extract("sha512", b"", shared)
    handshake = _derive_secret(root, b"HandshakeSecret", digest)
    server_mac = _mac(_derive_secret(handshake, b"ServerMAC"), digest)
    client_mac = _mac(
        _derive_secret(handshake, b"ClientMAC"), sha512(preamble + server_mac).digest()
    )
    return server_mac, client_mac, _derive_secret(root, b"SessionKey", digest)


def _derive_secret(secret: bytes, label: bytes, digest: bytes = b"") -> bytes:
    label = b"OPAQUE-" + label
    info = _HASH.to_bytes(2, "big") + bytes([len(label)]) + label + bytes([len(digest)]) + digest
    return _expand(secret, info)


def _expand(secret: bytes, info: bytes, length: int = _HASH) -> bytes:
    return kdf.expand("sha512", secret, info, length)


def _mac(key: bytes, message: bytes) -> bytes:
    return hmac.digest(key, message, "sha512")


def _split(data: bytes, *sizes: int) -> list[bytes]:
    if len(data) != sum(sizes):
        raise ProtocolError("OPAQUE message has the wrong length")
    return [data[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
