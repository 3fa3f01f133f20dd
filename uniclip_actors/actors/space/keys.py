"""The master key: how it is wrapped, and what derives from it."""

import unicodedata
from pathlib import Path

from uniclip_actors.crypto.identity import device_id
from uniclip_actors.crypto.sealing import derive, seal, unseal
from uniclip_actors.crypto.sodium import Cost, dh_public
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.mail.space import Profile
from uniclip_actors.runtime.ports import Ports

KEYSLOT_COST = Cost(memory_kib=64 << 10, passes=3)


class Keyslot(Message, frozen=True):
    salt: bytes
    memory_kib: int
    passes: int
    wrapped: bytes


def normalised(passphrase: str) -> bytes:
    return unicodedata.normalize("NFC", passphrase).encode()


def wrap_under_passphrase(ports: Ports, master: bytes, passphrase: bytes) -> bytes:
    salt = ports.random(16)
    key = ports.stretch(passphrase, salt, KEYSLOT_COST, 32)
    return encode(Keyslot(salt, *KEYSLOT_COST, seal(key, master, b"keyslot", ports.random)))


def unwrap_with_passphrase(ports: Ports, keyslot: bytes, passphrase: bytes) -> bytes | None:
    slot = decode(keyslot, Keyslot)
    key = ports.stretch(passphrase, slot.salt, Cost(slot.memory_kib, slot.passes), 32)
    return unwrap(key, slot.wrapped)


def keyring_key(master: bytes) -> bytes:
    """Derived, so any unlock can put it back in a keyring that lost it. Alone it opens nothing."""
    return derive(master, "keyring")


def wrap_for_keyring(ports: Ports, master: bytes) -> bytes:
    return seal(keyring_key(master), master, b"keyslot", ports.random)


def unwrap(key: bytes, wrapped: bytes) -> bytes | None:
    try:
        return unseal(key, wrapped, b"keyslot") if len(key) == 32 else None
    except ProtocolError:
        return None


def own_device_id(master: bytes) -> str:
    return device_id(dh_public(derive(master, "link key")))


def profile_of(master: bytes, data_folder: Path, cache_folder: Path) -> Profile:
    return Profile(
        device_id=own_device_id(master),
        master_key=master,
        link_key=derive(master, "link key"),
        signing_key=derive(master, "signing key"),
        database_key=derive(master, "databases"),
        naming_key=derive(master, "names"),
        data_folder=data_folder,
        cache_folder=cache_folder,
    )
