"""The envelope in which every stored payload is sealed.

    format (1) | key id (16) | epoch (4) | salt (24) | ciphertext | tag (16)

The authenticated data binds that header, the key's protection group, a purpose and the owning
entity, so a ciphertext that is moved elsewhere does not open.
"""

from uniclip_actors.crypto.sealing import Buffer, seal, unseal
from uniclip_actors.crypto.sodium import Random
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.mail.space import ContentKey

_FORMAT = b"\x01"
_HEADER_BYTES = 21


class Vault:
    """Seals under the newest content key, and opens under any. Workers may share one."""

    def __init__(self, keys: tuple[ContentKey, ...], random: Random) -> None:
        self._keys = {_FORMAT + key.id + key.epoch.to_bytes(4): key for key in keys}
        self._newest = next(reversed(self._keys), b"")
        self._random = random

    def seal(self, plaintext: Buffer, purpose: str, entity: str) -> bytes:
        header, key = self._newest, self._keys[self._newest]
        return header + seal(key.key, plaintext, _bound(header, key, purpose, entity), self._random)

    def open(self, envelope: Buffer, purpose: str, entity: str) -> bytes:
        """Raises `ProtocolError` if the envelope is damaged or belongs elsewhere."""
        view = memoryview(envelope)
        header = bytes(view[:_HEADER_BYTES])
        if not (key := self._keys.get(header)):
            raise ProtocolError("unknown content key")
        return unseal(key.key, view[_HEADER_BYTES:], _bound(header, key, purpose, entity))


def _bound(header: bytes, key: ContentKey, purpose: str, entity: str) -> bytes:
    return header + f"{key.group}\0{purpose}\0{entity}".encode()
