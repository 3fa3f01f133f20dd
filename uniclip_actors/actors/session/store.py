"""What the supervisor remembers. It is all read at the start, and written when it changes."""

from contextlib import suppress
from typing import Any, TypeVar

from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import STORAGE_DAMAGED, EngineError
from uniclip_actors.messages.mail.space import Profile
from uniclip_actors.runtime.ports import Disk
from uniclip_actors.storage.database import Database

T = TypeVar("T")

_SCHEMA = "CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;"


class Store:
    def __init__(self, disk: Disk, profile: Profile) -> None:
        self._disk = disk
        self._path = profile.data_folder / "network.db"
        self._key = profile.database_key
        try:
            self._open()
        except EngineError as error:
            if error.failure != STORAGE_DAMAGED:
                raise
            # Peers tell all of this again, so its loss must not stop sync.
            self._path.replace(self._path.with_suffix(".damaged"))
            self._open()

    def get(self, name: str, shape: Any, default: T) -> T:
        value: T = decode(self._notes[name], shape) if name in self._notes else default
        return value

    def save(self, name: str, value: object) -> None:
        encoded = encode(value)
        if self._notes.get(name) != encoded:
            with self._database.transaction():
                self._database.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, encoded)
            self._notes[name] = encoded

    def note(self, name: str, value: object) -> None:
        """Saves what can be learned again, and so is not worth failing for on a full disk."""
        with suppress(EngineError):
            self.save(name, value)

    def close(self) -> None:
        self._database.close()

    def _open(self) -> None:
        self._database = Database(self._disk, self._path, self._key, _SCHEMA)
        try:
            self._notes: dict[str, bytes] = dict(self._database.rows("SELECT * FROM notes"))
        except EngineError:
            self.close()
            raise
