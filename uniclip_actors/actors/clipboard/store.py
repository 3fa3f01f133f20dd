"""The register and the deliveries, on disk."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from uniclip_actors.actors.clipboard.register import Register
from uniclip_actors.messages.codec import decode, encode
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.mail.space import Profile, Space
from uniclip_actors.messages.operations.clipboard import DeliveryState
from uniclip_actors.messages.wire.clipboard import Activation
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.storage.damage import RenewableDatabase
from uniclip_actors.storage.vault import Vault

SCHEMA = """
CREATE TABLE register (space TEXT PRIMARY KEY, sealed BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE deliveries (
    entry TEXT NOT NULL,
    device TEXT NOT NULL,
    state TEXT NOT NULL,
    capture TEXT NOT NULL,
    activation BLOB,
    UNIQUE (entry, device)
);
CREATE INDEX undelivered ON deliveries (state, device) WHERE activation IS NOT NULL;
"""


@dataclass(eq=False, repr=False)
class Parcel:
    """The activation of a saved clip, on its way to its audience."""

    activation: Activation
    entry_id: str

    @property
    def lasting(self) -> bool:
        """No newer copy supersedes it."""
        return self.activation.explicit

    @property
    def id(self) -> str:
        return self.activation.capture.id


class Store:
    """Whatever is owed is stored as pending. Whether it is offline or waiting is not a fact."""

    def __init__(self, actor: Actor[Any], profile: Profile, space: Space) -> None:
        self._vault = Vault(space.vault, actor.ports.random)
        self._space_id = space.id
        disk, path = actor.ports.disk, profile.data_folder / "clipboard.db"
        database = RenewableDatabase(disk, path, profile.database_key, SCHEMA, actor.fail)
        self.database = actor.own(database)
        self.register, self.mark = self._register_of_this_space()

    def _register_of_this_space(self) -> tuple[Register, str]:
        """The old space's deliveries end with it, so nothing is offered to the new one."""
        sealed = self.database.value("SELECT sealed FROM register WHERE space = ?", self._space_id)
        if sealed:
            return decode(self._opened(sealed, "register", self._space_id), tuple[Register, str])
        with self.database.transaction():
            self.database.execute("DELETE FROM register")
            self.database.execute("DELETE FROM deliveries WHERE activation IS NOT NULL")
            self.put_register(Register(), "")
        return Register(), ""

    def put_register(self, register: Register, mark: str) -> None:
        """`mark` is that of the latest save in history that this store reflects."""
        sealed = self._vault.seal(encode((register, mark)), "register", self._space_id)
        self.database.execute("REPLACE INTO register VALUES (?, ?)", self._space_id, sealed)

    def put_delivery(self, parcel: Parcel, device: str, state: DeliveryState) -> None:
        row = (parcel.entry_id, device, state.value, parcel.id, self._kept(parcel, device, state))
        self.database.execute("REPLACE INTO deliveries VALUES (?, ?, ?, ?, ?)", *row)

    def settle_delivery(self, parcel: Parcel, device: str, state: DeliveryState) -> None:
        """Leaves the row alone if a later copy of the same content has taken it."""
        self.database.execute(
            "UPDATE deliveries SET state = ?, activation = ?"
            " WHERE entry = ? AND device = ? AND capture = ?",
            *(state.value, self._kept(parcel, device, state), parcel.entry_id, device, parcel.id),
        )

    def _kept(self, parcel: Parcel, device: str, state: DeliveryState) -> bytes | None:
        """What is needed to offer the clip later, if it may still be wanted."""
        activation = parcel.activation
        if state is DeliveryState.SUPERSEDED:
            # It can only reach history now. Whole audiences would grow with their size squared.
            activation = replace(activation, audience=(device,))
        elif state is not DeliveryState.PENDING:
            return None
        return self._vault.seal(encode(activation), "delivery", parcel.id)

    def undelivered(
        self, state: DeliveryState, device: str | None = None
    ) -> Iterator[tuple[str, Parcel]]:
        """Oldest first."""
        for to, entry_id, capture_id, sealed in self.database.rows(
            "SELECT device, entry, capture, activation FROM deliveries"
            " WHERE activation IS NOT NULL AND state = ?1 AND (?2 IS NULL OR device = ?2)"
            " ORDER BY +rowid",
            *(state.value, device),
        ):
            activation = decode(self._opened(sealed, "delivery", capture_id), Activation)
            yield to, Parcel(activation, entry_id)

    def deliveries(self, entry_id: str) -> dict[str, DeliveryState]:
        sql = "SELECT device, state FROM deliveries WHERE entry = ? ORDER BY device"
        return {device: DeliveryState(state) for device, state in self.database.rows(sql, entry_id)}

    def forget(self, entry_ids: Iterable[str]) -> None:
        rows = ((entry_id,) for entry_id in entry_ids)
        self.database.execute_many("DELETE FROM deliveries WHERE entry = ?", rows)

    def _opened(self, sealed: bytes, purpose: str, entity: str) -> bytes:
        try:
            return self._vault.open(sealed, purpose, entity)
        except ProtocolError as error:
            raise self.database.condemn() from error
