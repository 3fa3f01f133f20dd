"""The open history, as all the parts of its actor share it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from uniclip_actors.actors.history.content import Contents
from uniclip_actors.actors.history.entries import Entries
from uniclip_actors.actors.history.store import Store
from uniclip_actors.messages.errors import STORAGE_DAMAGED, EngineError
from uniclip_actors.messages.events.history import HistoryChanged
from uniclip_actors.messages.mail.engine import Concerns
from uniclip_actors.messages.mail.history import EntriesChanged, HistoryOpened
from uniclip_actors.messages.mail.space import Profile, Space
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.tasks import Tasks, Turns
from uniclip_actors.storage.damage import is_lost, set_aside, witness
from uniclip_actors.storage.vault import Vault

DATABASE = "history.db"
BLOBS = "history-blobs"

_PARTLY_DAMAGED = (
    "History's store is partly damaged, so some entries cannot be read. Make a backup, which saves"
    f" the rest; stop the daemon, move `{DATABASE}` away, and restore the backup."
)
_RECORDS_ANNOUNCED_MAX = 200


class Archive:
    def __init__(self, actor: Actor[Any], profile: Profile, space: Space) -> None:
        self.actor = actor
        self.profile = profile
        self.space_id = space.id
        self.tasks = Tasks(actor)
        self.arrivals = Turns(actor, self.tasks)
        """Held from a blob's first byte until its row is committed, which also keeps order."""
        self.checkpoints = Turns(actor, self.tasks)
        """Held while the database file is rewritten from its log, and while it is copied."""
        self.decoding = Turns(actor, self.tasks)
        """Held while a picture is in memory, which can take a thousand times its stored size."""
        self._vault = Vault(space.vault, actor.ports.random)
        self._concerns: dict[str, str] = {}
        actor.publish(Concerns(()))  # The bus still holds those of an earlier life.
        try:
            self._open()
        except EngineError as error:
            if error.failure != STORAGE_DAMAGED:
                raise
            self._set_aside()
            self._open()

    @property
    def path(self) -> Path:
        return self.profile.data_folder / DATABASE

    def close(self) -> None:
        self.tasks.close()
        self.store.close()

    def start_anew(self) -> None:
        """Leaves a store that turned out to be damaged, so that new copies can still be saved."""
        self.store.close()
        self._set_aside()
        self._open()

    def announce(self, numbers: Sequence[int]) -> None:
        """Tells of committed changes, which are the latest and in this order.

        Of very many, only the last are carried. A follower sees the gap and reads the rest.
        """
        rows = self.store.rows_in_order(numbers[-_RECORDS_ANNOUNCED_MAX:])
        if rows:
            records = tuple(map(self.entries.record, rows))
            self.actor.publish(EntriesChanged(rows[0].change - 1, records))
            self.actor.emit(HistoryChanged())

    def concern(self, topic: str, sentence: str | None) -> None:
        if self._concerns.get(topic, "") != (sentence or ""):
            self._concerns[topic] = sentence or ""
            self.actor.publish(Concerns(tuple(filter(None, self._concerns.values()))))

    def report_damage(self) -> None:
        self.concern("damage", _PARTLY_DAMAGED if self.store.db.is_damaged else None)

    def _open(self) -> None:
        ports, profile = self.actor.ports, self.profile
        self.contents = Contents(ports, profile.data_folder / BLOBS, self._vault)
        # Blobs that a new store took over would be removed as strays.
        if is_lost(self.path) or (not self.path.exists() and any(self.contents.folder.iterdir())):
            raise EngineError(STORAGE_DAMAGED)
        self.store = Store(ports, self.path, profile.database_key)
        witness(self.path)
        self.entries = Entries(self.store, self.contents, profile.naming_key)
        self.actor.publish(HistoryOpened(self.store.id))

    def _set_aside(self) -> None:
        set_aside(self.actor.ports.disk, self.path, self.profile.data_folder / BLOBS)
