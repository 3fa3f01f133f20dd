"""Brings a profile's stores to the current format, on a copy. The caller holds the lease."""

import os
import shutil
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from uniclip_actors.messages.errors import STORAGE_DAMAGED, EngineError, ProtocolError
from uniclip_actors.runtime.ports import Disk
from uniclip_actors.storage.blobs import Blobs
from uniclip_actors.storage.database import Database
from uniclip_actors.storage.durable import flush_folder, make_folder, replace_file
from uniclip_actors.storage.vault import Vault

_JOURNAL = "upgrade-journal"


class Stores(NamedTuple):
    """A pair of generations, with the keys that open them."""

    disk: Disk
    data_folder: Path
    control_folder: Path
    database_key: bytes
    vault: Vault

    def open(self, path: Path) -> closing[Database]:
        return closing(Database(self.disk, path, self.database_key, schema=None))


MIGRATIONS: list[Callable[[Stores], None]] = []
"""The first takes format 1 to 2, and so on. Each changes databases, and their `user_version`, in
place. It replaces other files and never writes into them, because the original shares them."""


def current_format() -> int:
    return 1 + len(MIGRATIONS)


def upgrade(old: Stores, new: Stores, old_format: int, move_manifest: Callable[[], None]) -> None:
    """Until `move_manifest`, the old stores are live and untouched, whatever fails.

    The journal says that the copy is verified. After a crash, a copy without it is made again.
    """
    journal = new.data_folder / _JOURNAL
    if not journal.exists():
        try:
            _copy(new.disk, old.data_folder, new.data_folder)
            _copy(new.disk, old.control_folder, new.control_folder)
            for migrate in MIGRATIONS[old_format - 1 :]:
                migrate(new)
            _verify(new)
        except Exception as error:
            shutil.rmtree(new.data_folder, ignore_errors=True)
            shutil.rmtree(new.control_folder, ignore_errors=True)
            if isinstance(error, ProtocolError):
                raise EngineError(STORAGE_DAMAGED) from error
            raise
        replace_file(new.disk, journal, [b"verified"])
    move_manifest()
    journal.unlink()


def _copy(disk: Disk, source: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    make_folder(disk, target)
    for path in sorted(source.glob("*")):
        if path.is_dir():
            _copy(disk, path, target / path.name)
        elif path.suffix in (".db", ".db-wal", ".made"):
            with path.open("rb") as file:
                replace_file(disk, target / path.name, iter(lambda: file.read(1 << 20), b""))
        elif path.name != _JOURNAL:
            os.link(path, target / path.name)
    flush_folder(disk, target)


def _verify(stores: Stores) -> None:
    for generation in (stores.data_folder, stores.control_folder):
        for path in sorted(generation.glob("*.db")):
            with stores.open(path) as database:
                if database.value("PRAGMA integrity_check") != "ok":
                    raise EngineError(STORAGE_DAMAGED)
        for folder in generation.glob("*blobs"):
            blobs = Blobs(stores.disk, folder, stores.vault)
            for blob in folder.iterdir():
                if not blob.suffix:
                    for _ in blobs.read(blob.name):
                        pass
