"""Every change to the manifest. These calls are slow, and run on a worker, one at a time."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from uniclip_actors.actors.space import keys
from uniclip_actors.actors.space.keyring import Keyring
from uniclip_actors.crypto import opaque
from uniclip_actors.crypto.sealing import derive, seal, unseal
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import (
    LOCKED,
    NO_SPACE,
    STORAGE_DAMAGED,
    EngineError,
    ProtocolError,
)
from uniclip_actors.messages.mail.space import (
    Activate,
    ContentKey,
    Founding,
    Profile,
    Session,
    Space,
)
from uniclip_actors.messages.operations.space import ALREADY_IN_SPACE, WRONG_PASSPHRASE
from uniclip_actors.messages.settings import Settings
from uniclip_actors.runtime.ports import Ports
from uniclip_actors.storage.durable import make_folder
from uniclip_actors.storage.manifest import (
    Manifest,
    destroy_manifest,
    read_manifest,
    remove_dead_generations,
    replace_manifest,
)
from uniclip_actors.storage.seed import write_seed
from uniclip_actors.storage.upgrade import Stores, current_format, upgrade
from uniclip_actors.storage.vault import Vault


class Secrets(Message, frozen=True):
    """The sealed part of the manifest."""

    vault: tuple[ContentKey, ...] = ()
    space_secret: bytes = b""
    credential: bytes = b""
    settings: Settings = Settings()


class View(Message, frozen=True):
    """The profile as the other actors may know it."""

    session: Session
    profile: Profile | None = None
    space: Space | None = None
    settings: Settings = Settings()


class ProfileFolder:
    def __init__(
        self, ports: Ports, keyring: Keyring, root: Path, cache: Path, master: bytes | None
    ) -> None:
        self._ports = ports
        self._keyring = keyring
        self._root = root
        self._cache = cache
        self._master = master

    def view(self) -> View:
        if not (manifest := read_manifest(self._root)):
            self._master = None
            return View(Session(locked=False, device_id=None, space_id=None))
        if self._master and keys.own_device_id(self._master) != manifest.device_id:
            self._master = None
        session = Session(not self._master, manifest.device_id, manifest.space_id)
        if not self._master:
            return View(session)
        secrets = _open_secrets(self._master, manifest)
        profile = keys.profile_of(self._master, manifest.data_folder(self._root), self._cache)
        return View(session, profile, self._space(manifest, secrets), secrets.settings)

    def master_by_passphrase(self, passphrase: bytes) -> bytes:
        master = keys.unwrap_with_passphrase(self._ports, self._manifest().keyslot, passphrase)
        if not master:
            raise EngineError(WRONG_PASSPHRASE)
        return master

    def master_by_keyring(self, key: bytes | None) -> bytes | None:
        return key and keys.unwrap(key, self._manifest().keyring_slot)

    def unlock(self, master: bytes) -> None:
        manifest = self._manifest()
        vault = _open_secrets(master, manifest).vault
        if manifest.format < current_format():
            newer = replace(manifest, format=current_format())
            old, new = (self._stores(master, each, vault) for each in (manifest, newer))
            disk = self._ports.disk
            upgrade(old, new, manifest.format, lambda: replace_manifest(disk, self._root, newer))
            manifest = newer
        self._master = master
        remove_dead_generations(self._root, manifest)

    def lock(self) -> None:
        self._master = None

    def create_space(self, device_name: str, passphrase: bytes) -> None:
        manifest = read_manifest(self._root)
        if manifest and manifest.space_id:
            raise EngineError(ALREADY_IN_SPACE)
        keyslot = self.prepare_for(passphrase)
        self.found(device_name, self._register(passphrase), keyslot)

    def prepare_for(self, passphrase: bytes) -> bytes:
        """Makes sure of an unlocked profile, and gives a keyslot for this passphrase.

        A provisional profile follows the passphrase, since the last one may have been mistyped.
        """
        manifest = read_manifest(self._root)
        if manifest and not self._master:
            master = keys.unwrap_with_passphrase(self._ports, manifest.keyslot, passphrase)
            if master:
                self.unlock(master)
                return manifest.keyslot
            if not manifest.provisional:
                raise EngineError(LOCKED if manifest.space_id else WRONG_PASSPHRASE)
        master = self._master or self._ports.random(32)
        keyslot = keys.wrap_under_passphrase(self._ports, master, passphrase)
        if not self._master:
            self._create_profile(master, keyslot)
        elif manifest and manifest.provisional:
            self._save(self._secrets(), keyslot=keyslot)
        return keyslot

    def keep(self) -> None:
        if self._manifest().provisional:
            self._save(self._secrets(), provisional=False)

    def found(
        self, device_name: str, credential: bytes | None = None, keyslot: bytes | None = None
    ) -> None:
        random, seed = self._ports.random, encode(Founding(device_name))
        self.activate(
            Activate(random(16).hex(), random(16).hex(), random(32), seed, credential, keyslot)
        )

    def activate(self, order: Activate) -> None:
        manifest, secrets, random = self._manifest(), self._secrets(), self._ports.random
        if manifest.control == order.generation:
            return
        vault = secrets.vault
        if manifest.space_id != order.space_id:
            vault += (ContentKey(random(16), order.space_id, len(vault), random(32)),)
        credential = order.credential or secrets.credential
        secrets = Secrets(vault, order.secret, credential, secrets.settings)
        manifest = replace(
            manifest,
            control=order.generation,
            space_id=order.space_id,
            keyslot=order.keyslot or manifest.keyslot,
            provisional=False,
        )
        space = self._space(manifest, secrets)
        assert space
        make_folder(self._ports.disk, space.control_folder)
        write_seed(self._ports, space, order.seed)
        self._write(manifest, secrets)
        remove_dead_generations(self._root, manifest)

    def change_passphrase(self, master: bytes, passphrase: bytes) -> None:
        self.unlock(master)
        keyslot = keys.wrap_under_passphrase(self._ports, master, passphrase)
        self._save(replace(self._secrets(), credential=self._register(passphrase)), keyslot=keyslot)

    def change_settings(self, change: Callable[[Settings], Settings]) -> None:
        secrets = self._secrets()
        self._save(replace(secrets, settings=change(secrets.settings)))

    def destroy(self) -> None:
        destroy_manifest(self._ports.disk, self._root)
        self._master = None
        remove_dead_generations(self._root, None)
        shutil.rmtree(self._cache, ignore_errors=True)

    def _create_profile(self, master: bytes, keyslot: bytes) -> None:
        manifest = Manifest(
            format=current_format(),
            device_id=keys.own_device_id(master),
            keyslot=keyslot,
            keyring_slot=keys.wrap_for_keyring(self._ports, master),
            data=self._ports.random(8).hex(),
            control=None,
            space_id=None,
            provisional=True,
            sealed=b"",
        )
        make_folder(self._ports.disk, manifest.data_folder(self._root))
        # First, so that the profile unlocks by itself after a crash at any later moment.
        self._keyring.put(manifest.device_id, keys.keyring_key(master))
        self._master = master
        self._write(manifest, Secrets())

    def _register(self, passphrase: bytes) -> bytes:
        return opaque.register(passphrase, random=self._ports.random, stretch=self._ports.stretch)

    def _space(self, manifest: Manifest, secrets: Secrets) -> Space | None:
        if not manifest.space_id or not manifest.control:
            return None
        return Space(
            id=manifest.space_id,
            secret=secrets.space_secret,
            credential=secrets.credential,
            generation=manifest.control,
            control_folder=manifest.control_folder(self._root),
            vault=secrets.vault,
        )

    def _stores(self, master: bytes, manifest: Manifest, vault: tuple[ContentKey, ...]) -> Stores:
        data, control = manifest.data_folder(self._root), manifest.control_folder(self._root)
        database_key = keys.profile_of(master, data, self._cache).database_key
        return Stores(
            self._ports.disk, data, control, database_key, Vault(vault, self._ports.random)
        )

    def _manifest(self) -> Manifest:
        if not (manifest := read_manifest(self._root)):
            raise EngineError(NO_SPACE)
        return manifest

    def _key(self) -> bytes:
        if not self._master:
            raise EngineError(LOCKED)
        return self._master

    def _secrets(self) -> Secrets:
        manifest = self._manifest()
        return _open_secrets(self._key(), manifest)

    def _save(self, secrets: Secrets, **changes: Any) -> None:
        self._write(replace(self._manifest(), **changes), secrets)

    def _write(self, manifest: Manifest, secrets: Secrets) -> None:
        key = derive(self._key(), "manifest")
        sealed = seal(key, encode(secrets), _bound(manifest), self._ports.random)
        replace_manifest(self._ports.disk, self._root, replace(manifest, sealed=sealed))


def _open_secrets(master: bytes, manifest: Manifest) -> Secrets:
    try:
        return decode(
            unseal(derive(master, "manifest"), manifest.sealed, _bound(manifest)), Secrets
        )
    except ProtocolError as error:
        raise EngineError(STORAGE_DAMAGED) from error


def _bound(manifest: Manifest) -> bytes:
    """So that nobody without the key can point the manifest at an older generation."""
    return f"{manifest.data}/{manifest.control}/{manifest.space_id}".encode()
