"""What the supervisor remembers. It is all read at the start, and written when it changes."""

from contextlib import suppress
from typing import Any, TypeVar

from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.mail.space import Profile
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.storage.damage import RenewableDatabase

T = TypeVar("T")

_SCHEMA = "CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;"


class Store:
    def __init__(self, actor: Actor[Any], profile: Profile) -> None:
        disk, path = actor.ports.disk, profile.data_folder / "network.db"
        database = RenewableDatabase(disk, path, profile.database_key, _SCHEMA, actor.fail)
        self._database = actor.own(database)
        self._notes: dict[str, bytes] = dict(database.rows("SELECT * FROM notes"))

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
