"""Where a host can keep the key that unlocks a device without its passphrase."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from uniclip_actors.hosts.private import replace_private_file
from uniclip_actors.runtime.capabilities import CapabilityError
from uniclip_actors.runtime.folders import APPLICATION, Folders

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

_BACKENDS = {"darwin": ("macOS", "Keyring"), "win32": ("Windows", "WinVaultKeyring")}


class SystemKeyring:
    """The Secret Service, the Keychain or the Credential Manager, or the one that the user named.

    keyring's own search is not used: it can settle on a plain-text file, and it remembers for good
    that there was no keyring, as there is none before login.
    """

    def get(self, name: str) -> bytes | None:
        with _opened_keyring() as keyring:
            stored = keyring.get_password(APPLICATION, name)
            return None if stored is None else bytes.fromhex(stored)

    def set(self, name: str, value: bytes) -> None:
        with _opened_keyring() as keyring:
            keyring.set_password(APPLICATION, name, value.hex())
        if self.get(name) != value:
            raise CapabilityError("The keyring dropped the key.")

    def delete(self, name: str) -> None:
        with _opened_keyring() as keyring:
            if keyring.get_password(APPLICATION, name) is not None:
                keyring.delete_password(APPLICATION, name)


@contextmanager
def _opened_keyring() -> Iterator["KeyringBackend"]:
    try:
        from keyring.core import load_config, load_env

        yield load_env() or load_config() or _platform_keyring()
    except Exception as error:  # Each back end raises the errors of its own libraries.
        raise CapabilityError("The keyring is absent, closed or denied.") from error


def _platform_keyring() -> "KeyringBackend":
    if sys.platform == "linux" and (bus := Path(f"/run/user/{os.getuid()}/bus")).exists():
        os.environ.setdefault("DBUS_SESSION_BUS_ADDRESS", f"unix:path={bus}")  # Unset under cron.
    module, name = _BACKENDS.get(sys.platform, ("SecretService", "Keyring"))
    keyring: KeyringBackend = getattr(import_module(f"keyring.backends.{module}"), name)()
    if sys.platform == "win32":
        keyring.persist = "local machine"  # By default it would roam to other machines.
    return keyring


class KeyFiles:
    """Keys in the clear, in a private folder: whoever can read it can read the history."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, name: str) -> bytes | None:
        try:
            return self._path(name).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise CapabilityError("The device key cannot be read.") from error

    def set(self, name: str, value: bytes) -> None:
        try:
            replace_private_file(self._path(name), value)
        except OSError as error:
            raise CapabilityError("The device key cannot be written.") from error

    def delete(self, name: str) -> None:
        try:
            self._path(name).unlink(missing_ok=True)
        except OSError as error:
            raise CapabilityError("The device key cannot be removed.") from error

    def _path(self, name: str) -> Path:
        return self._folder / name.encode().hex()


class SystemdCredentials(KeyFiles):
    """Keys in files that systemd seals to this machine, with its TPM if it has one."""

    def get(self, name: str) -> bytes | None:
        sealed = super().get(name)
        return None if sealed is None else _systemd_creds("decrypt", sealed)

    def set(self, name: str, value: bytes) -> None:
        super().set(name, _systemd_creds("encrypt", value))


def _systemd_creds(verb: str, data: bytes) -> bytes:
    import subprocess

    scope = ["--user"] if os.geteuid() else []
    command = ["systemd-creds", *scope, f"--name={APPLICATION}", "--newline=no", verb, "-", "-"]
    try:
        return subprocess.run(
            command, input=data, capture_output=True, timeout=20, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError) as error:
        raise CapabilityError("systemd-creds failed; users need systemd 256 for it.") from error


DEVICE_KEY_STORES = {"systemd": SystemdCredentials, "file": KeyFiles}
"""What a user may choose for a device that has no keyring."""


def device_key_store(folders: Folders, kind: str) -> KeyFiles:
    return DEVICE_KEY_STORES[kind](folders.beside_profile(f"{kind}-keys"))


def remove_device_keys(folders: Folders, *, keep: str | None = None) -> None:
    for kind in DEVICE_KEY_STORES.keys() - {keep}:
        with suppress(FileNotFoundError):
            shutil.rmtree(folders.beside_profile(f"{kind}-keys"))
