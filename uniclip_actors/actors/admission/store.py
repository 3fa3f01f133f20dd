"""Admission's records. They outlive a change of space, so they are sealed under a profile key."""

from typing import Any, TypeVar

from uniclip_actors.crypto.sealing import derive, seal, unseal
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.mail.space import Profile
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.storage.damage import RenewableDatabase

R = TypeVar("R", bound=Message)

_SCHEMA = "CREATE TABLE records (kind TEXT PRIMARY KEY, sealed BLOB NOT NULL);"


class Store:
    """Holds one record of each kind, which a step replaces whole."""

    def __init__(self, actor: Actor[Any], profile: Profile) -> None:
        ports, path = actor.ports, profile.data_folder / "admission.db"
        self._database = RenewableDatabase(
            ports.disk, path, profile.database_key, _SCHEMA, actor.fail
        )
        self._key = derive(profile.naming_key, "admission records")
        self._random = ports.random

    def load(self, kind: type[R]) -> R | None:
        sealed = self._database.value("SELECT sealed FROM records WHERE kind = ?", kind.__name__)
        return decode(unseal(self._key, sealed, kind.__name__.encode()), kind) if sealed else None

    def save(self, record: R) -> R:
        kind = type(record).__name__
        sealed = seal(self._key, encode(record), kind.encode(), self._random)
        with self._database.transaction():
            self._database.execute("INSERT OR REPLACE INTO records VALUES (?, ?)", kind, sealed)
        return record

    def erase(self, kind: type[Message]) -> None:
        with self._database.transaction():
            self._database.execute("DELETE FROM records WHERE kind = ?", kind.__name__)

    def close(self) -> None:
        self._database.close()
