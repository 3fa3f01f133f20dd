"""The Noise protocol framework (revision 34) with X25519, AES-GCM and SHA-256. No I/O."""

from hashlib import sha256
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from uniclip_actors.crypto import kdf
from uniclip_actors.crypto.sodium import Random, dh, dh_public
from uniclip_actors.messages.errors import ProtocolError

KEY_BYTES = 32
TAG_BYTES = 16
MESSAGE_BYTES_MAX = 65_535
PAYLOAD_BYTES_MAX = MESSAGE_BYTES_MAX - TAG_BYTES
_NONCE_RESERVED = 2**64 - 1


class Pattern(NamedTuple):
    """A handshake's name and the tokens of each message, the initiator's first."""

    name: str
    messages: tuple[str, ...]


XX = Pattern("XX", ("e", "e ee s es", "s se"))
"""Both sides prove a static key. The first payload travels in the clear."""

NN_PSK0 = Pattern("NNpsk0", ("psk e", "e ee"))
"""Both sides prove a shared key. The first message can be replayed, so act on later ones."""


class Cipher:
    """One direction of a link, for one thread at a time.

    Messages open only in the order they were sealed. One that fails to open is not counted.
    """

    __slots__ = ("_aead", "_count")

    def __init__(self, key: bytes) -> None:
        self._aead = AESGCM(key)
        self._count = 0

    def encrypt(self, payload: bytes | memoryview, associated: bytes | None = None) -> bytes:
        message = self._aead.encrypt(self._nonce(len(payload)), payload, associated)
        self._count += 1
        return message

    def decrypt(self, message: bytes | memoryview, associated: bytes | None = None) -> bytes:
        try:
            payload = self._aead.decrypt(self._nonce(len(message) - TAG_BYTES), message, associated)
        except InvalidTag as error:
            raise ProtocolError("Noise message does not authenticate") from error
        self._count += 1
        return payload

    def encrypt_into(self, payload: bytes | memoryview, buffer: memoryview) -> int:
        """Seals into the start of `buffer`, and returns how many bytes that took."""
        size = len(payload) + TAG_BYTES
        self._aead.encrypt_into(self._nonce(len(payload)), payload, None, buffer[:size])
        self._count += 1
        return size

    def decrypt_into(self, message: bytes | memoryview, buffer: memoryview) -> int:
        """Opens into the start of `buffer`, and returns the payload's size.

        After a failure `buffer` holds forged bytes, which must not be used.
        """
        size = len(message) - TAG_BYTES
        if size > len(buffer):
            raise ProtocolError("Noise message is longer than expected")
        try:
            self._aead.decrypt_into(self._nonce(size), message, None, buffer[:size])
        except InvalidTag as error:
            raise ProtocolError("Noise message does not authenticate") from error
        self._count += 1
        return size

    def _nonce(self, payload_bytes: int) -> bytes:
        """The next nonce, if Noise allows one more message of this size."""
        if not 0 <= payload_bytes <= PAYLOAD_BYTES_MAX:
            raise ProtocolError("Noise message is too short or too long")
        if self._count == _NONCE_RESERVED:
            raise ProtocolError("Noise link has run out of nonces")
        return self._count.to_bytes(12, "big")


class Transport(NamedTuple):
    """The ciphers that a finished handshake leaves. Each may live on its own thread."""

    send: Cipher
    receive: Cipher


class _SymmetricState:
    """The transcript hash, and the keys that follow from every secret mixed in so far."""

    def __init__(self, protocol_name: bytes) -> None:
        fits = len(protocol_name) <= KEY_BYTES
        self.hash = (
            protocol_name.ljust(KEY_BYTES, b"\0") if fits else sha256(protocol_name).digest()
        )
        self._chaining_key = self.hash
        self.cipher: Cipher | None = None

    def derive(self, secret: bytes, count: int) -> list[bytes]:
        key = kdf.extract("sha256", self._chaining_key, secret)
        blocks = kdf.expand("sha256", key, b"", count * KEY_BYTES)
        return [blocks[start : start + KEY_BYTES] for start in range(0, len(blocks), KEY_BYTES)]

    def mix_hash(self, data: bytes) -> None:
        self.hash = sha256(self.hash + data).digest()

    def mix_key(self, secret: bytes) -> None:
        self._chaining_key, key = self.derive(secret, 2)
        self.cipher = Cipher(key)

    def mix_key_and_hash(self, secret: bytes) -> None:
        self._chaining_key, hashed, key = self.derive(secret, 3)
        self.mix_hash(hashed)
        self.cipher = Cipher(key)

    def encrypt_and_hash(self, plaintext: bytes) -> bytes:
        ciphertext = self.cipher.encrypt(plaintext, self.hash) if self.cipher else plaintext
        self.mix_hash(ciphertext)
        return ciphertext

    def decrypt_and_hash(self, ciphertext: bytes) -> bytes:
        plaintext = self.cipher.decrypt(ciphertext, self.hash) if self.cipher else ciphertext
        self.mix_hash(ciphertext)
        return plaintext


class Handshake:
    """One side of a handshake: `write` and `read` in turn until `transport` is set.

    `static` is this side's private X25519 key, for XX; `psk` is the shared key, for NNpsk0.
    The caller decides whether `remote_static` is a key it trusts. A bad message ends the
    handshake for good.
    """

    def __init__(
        self,
        pattern: Pattern,
        *,
        initiator: bool,
        random: Random,
        prologue: bytes = b"",
        static: bytes = b"",
        psk: bytes = b"",
    ) -> None:
        tokens = " ".join(pattern.messages).split()
        for token, key in (("s", static), ("psk", psk)):
            if len(key) != (KEY_BYTES if token in tokens else 0):
                raise ProtocolError(f"the keys given do not suit Noise {pattern.name}")
        self._initiator = initiator
        self._psk = psk
        self._private_keys = {"e": random(KEY_BYTES), "s": static}
        self._remote_keys: dict[str, bytes] = {}
        self._messages_left = list(pattern.messages)
        self._state = _SymmetricState(f"Noise_{pattern.name}_25519_AESGCM_SHA256".encode())
        self._state.mix_hash(prologue)
        self.writes_next = initiator
        self.transport: Transport | None = None

    @property
    def hash(self) -> bytes:
        """Once finished: a public value that names this link alone, the same on both sides."""
        return self._state.hash

    @property
    def remote_static(self) -> bytes:
        """The peer's public key, from the `read` that proved it; until then, empty."""
        return self._remote_keys.get("s", b"")

    def write(self, payload: bytes = b"") -> bytes:
        tokens, later = self._begin_message(writing=True)
        message = b""
        for token in tokens:
            if token == "e":
                public = dh_public(self._private_keys["e"])
                self._mix_ephemeral(public)
                message += public
            elif token == "s":
                message += self._state.encrypt_and_hash(dh_public(self._private_keys["s"]))
            else:
                self._mix_secret(token, self._remote_keys)
        message += self._state.encrypt_and_hash(payload)
        if len(message) > MESSAGE_BYTES_MAX:
            raise ProtocolError("Noise message is too long")
        self._end_message(later)
        return message

    def read(self, message: bytes) -> bytes:
        """Returns the payload."""
        tokens, later = self._begin_message(writing=False)
        if len(message) > MESSAGE_BYTES_MAX:
            raise ProtocolError("Noise message is too long")
        # Anyone can send another's static key, so it counts only once the payload has opened.
        claimed = dict(self._remote_keys)
        for token in tokens:
            if token == "e":
                claimed["e"], message = _take(message, KEY_BYTES)
                self._mix_ephemeral(claimed["e"])
            elif token == "s":
                sealed, message = _take(message, KEY_BYTES + TAG_BYTES)
                claimed["s"] = self._state.decrypt_and_hash(sealed)
            else:
                self._mix_secret(token, claimed)
        payload = self._state.decrypt_and_hash(message)
        self._remote_keys = claimed
        self._end_message(later)
        return payload

    def _begin_message(self, *, writing: bool) -> tuple[list[str], list[str]]:
        """Takes all remaining messages away, so that after a failure none can follow."""
        if not self._messages_left or writing != self.writes_next:
            raise ProtocolError("Noise handshake message is out of turn")
        (current, *later), self._messages_left = self._messages_left, []
        return current.split(), later

    def _end_message(self, later: list[str]) -> None:
        self._messages_left = later
        self.writes_next = bool(later) and not self.writes_next
        if not later:
            first, second = map(Cipher, self._state.derive(b"", 2))
            self.transport = (
                Transport(first, second) if self._initiator else Transport(second, first)
            )
            # Forward secrecy must not depend on how long the caller keeps this object.
            self._private_keys.clear()

    def _mix_ephemeral(self, public: bytes) -> None:
        self._state.mix_hash(public)
        if self._psk:
            self._state.mix_key(public)

    def _mix_secret(self, token: str, remote_keys: dict[str, bytes]) -> None:
        if token == "psk":
            self._state.mix_key_and_hash(self._psk)
        else:
            # A token such as "es" names the initiator's key first.
            own, remote = (token[0], token[1]) if self._initiator else (token[1], token[0])
            self._state.mix_key(dh(self._private_keys[own], remote_keys[remote]))


def _take(message: bytes, size: int) -> tuple[bytes, bytes]:
    if len(message) < size:
        raise ProtocolError("Noise message is too short")
    return message[:size], message[size:]
