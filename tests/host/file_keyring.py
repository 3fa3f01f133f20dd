"""A keyring that the tests can look into. It is closed while its folder is missing."""

import os
from pathlib import Path

from keyring.backend import KeyringBackend
from keyring.errors import KeyringLocked


class FileKeyring(KeyringBackend):
    priority = 0

    def get_password(self, service, username):
        entry = self._entry(service, username)
        return entry.read_text() if entry.exists() else None

    def set_password(self, service, username, password):
        self._entry(service, username).write_text(password)

    def delete_password(self, service, username):
        self._entry(service, username).unlink()

    def _entry(self, service, username):
        folder = Path(os.environ["TEST_KEYRING"])
        if not folder.exists():
            raise KeyringLocked
        return folder / f"{service}.{username}"
