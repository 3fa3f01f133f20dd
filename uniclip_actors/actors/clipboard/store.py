"""The register and the deliveries, on disk."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from uniclip_actors.actors.clipboard.register import Register
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import STORAGE_DAMAGED, EngineError, ProtocolError
from uniclip_actors.messages.mail.space import Profile, Space
from uniclip_actors.messages.operations.clipboard import DeliveryState
from uniclip_actors.messages.wire.clipboard import Activation
from uniclip_actors.runtime.ports import Ports
from uniclip_actors.storage.database import Database
from uniclip_actors.storage.vault import Vault

SCHEMA = """
CREATE TABLE register (space TEXT PRIMARY KEY, sealed BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE deliveries (
    entry TEXT NOT NULL,
    device TEXT NOT NULL,
    state TEXT NOT NULL,
    capture TEXT NOT NULL,
    lasting INTEGER NOT NULL,
    activation BLOB,
    UNIQUE (entry, device)
);
CREATE INDEX undelivered ON deliveries (state, device) WHERE activation IS NOT NULL;
"""

_STILL_WANTED = (DeliveryState.PENDING, DeliveryState.SUPERSEDED)


@dataclass(eq=False, repr=False)
class Parcel:
    """One activation, on its way to its audience."""

    activation: Activation
    entry_id: str | None = None
    lasting: bool = False
    """No newer copy supersedes it."""

    @property
    def id(self) -> str:
        return self.activation.capture.id


class Store:
    """Whatever is owed is stored as pending. Whether it is offline or waiting is not a fact."""

    def __init__(self, ports: Ports, profile: Profile, space: Space) -> None:
        self._vault = Vault(space.vault, ports.random)
        self._space_id = space.id
        path = profile.data_folder / "clipboard.db"
        try:
            self._open(ports, profile)
        except EngineError as error:
            if error.failure != STORAGE_DAMAGED:
                raise
            # Nothing here is the only copy of anything, so sync goes on without it.
            path.replace(path.with_suffix(".damaged"))
            path.with_suffix(".db-wal").unlink(missing_ok=True)
            self._open(ports, profile)

    def _open(self, ports: Ports, profile: Profile) -> None:
        path = profile.data_folder / "clipboard.db"
        self.database = Database(ports.disk, path, profile.database_key, SCHEMA)
        try:
            self.register = self._register_of_this_space()
        except Exception:
            self.close()
            raise

    def _register_of_this_space(self) -> Register:
        """The old space's deliveries end with it, so nothing is offered to the new one."""
        sealed = self.database.value("SELECT sealed FROM register WHERE space = ?", self._space_id)
        if sealed:
            return decode(self._opened(sealed, "register", self._space_id), Register)
        with self.database.transaction():
            self.database.execute("DELETE FROM register")
            self.database.execute("DELETE FROM deliveries WHERE activation IS NOT NULL")
            self.put_register(Register())
        return Register()

    def put_register(self, register: Register) -> None:
        sealed = self._vault.seal(encode(register), "register", self._space_id)
        self.database.execute("REPLACE INTO register VALUES (?, ?)", self._space_id, sealed)

    def put_delivery(self, parcel: Parcel, device: str, state: DeliveryState) -> None:
        sealed = None
        if state in _STILL_WANTED:
            sealed = self._vault.seal(encode(parcel.activation), "delivery", parcel.id)
        row = (parcel.entry_id, device, state.value, parcel.id, parcel.lasting, sealed)
        self.database.execute("REPLACE INTO deliveries VALUES (?, ?, ?, ?, ?, ?)", *row)

    def settle_delivery(self, parcel: Parcel, device: str, state: DeliveryState) -> None:
        """Leaves the row alone if a later copy of the same content has taken it."""
        self.database.execute(
            "UPDATE deliveries SET state = ?, activation = CASE WHEN ? THEN activation END"
            " WHERE entry = ? AND device = ? AND capture = ?",
            *(state.value, state in _STILL_WANTED, parcel.entry_id, device, parcel.id),
        )

    def undelivered(
        self, state: DeliveryState, device: str | None = None
    ) -> Iterator[tuple[str, Parcel]]:
        """Oldest first."""
        for to, entry_id, capture_id, lasting, sealed in self.database.rows(
            "SELECT device, entry, capture, lasting, activation FROM deliveries"
            " WHERE activation IS NOT NULL AND state = ?1 AND (?2 IS NULL OR device = ?2)"
            " ORDER BY +rowid",
            *(state.value, device),
        ):
            activation = decode(self._opened(sealed, "delivery", capture_id), Activation)
            yield to, Parcel(activation, entry_id, bool(lasting))

    def deliveries(self, entry_id: str) -> dict[str, DeliveryState]:
        sql = "SELECT device, state FROM deliveries WHERE entry = ? ORDER BY device"
        return {device: DeliveryState(state) for device, state in self.database.rows(sql, entry_id)}

    def forget(self, entry_ids: Iterable[str]) -> None:
        rows = ((entry_id,) for entry_id in entry_ids)
        self.database.execute_many("DELETE FROM deliveries WHERE entry = ?", rows)

    def close(self) -> None:
        self.database.close()

    def _opened(self, sealed: bytes, purpose: str, entity: str) -> bytes:
        try:
            return self._vault.open(sealed, purpose, entity)
        except ProtocolError as error:
            raise EngineError(STORAGE_DAMAGED) from error
