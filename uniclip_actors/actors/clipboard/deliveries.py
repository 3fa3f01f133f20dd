"""The state of each delivery, and which changes the disk and the host have yet to hear of."""

from typing import Any, NamedTuple

from uniclip_actors.actors.clipboard.peers import Peers
from uniclip_actors.actors.clipboard.store import Parcel, Store
from uniclip_actors.messages.events.clipboard import DeliveryChanged
from uniclip_actors.messages.mail.files import FilesDelivered
from uniclip_actors.messages.operations.clipboard import Delivery, DeliveryState
from uniclip_actors.runtime.actor import Actor


class _Row(NamedTuple):
    parcel: Parcel
    state: DeliveryState
    is_new: bool
    """The store has yet to make it."""


class Deliveries:
    def __init__(self, actor: Actor[Any], store: Store, peers: Peers) -> None:
        self._actor = actor
        self._store = store
        self._peers = peers
        self._unannounced: list[tuple[Parcel, str, DeliveryState]] = []
        self._unstored: dict[str, dict[str, _Row]] = {}
        """By entry and device."""

    def of(self, entry_id: str) -> tuple[Delivery, ...]:
        states = self._store.deliveries(entry_id)
        states |= {device: row.state for device, row in self._unstored.get(entry_id, {}).items()}
        return tuple(
            Delivery(device, self._shown(device, states[device])) for device in sorted(states)
        )

    def missed_by(self, device: str) -> list[Parcel]:
        """Newest first."""
        superseded = DeliveryState.SUPERSEDED
        missed = [parcel for _, parcel in self._store.undelivered(superseded, device)]
        rows = (rows[device] for rows in self._unstored.values() if device in rows)
        missed += [row.parcel for row in rows if row.state is superseded]
        return sorted(missed, key=lambda parcel: parcel.activation.stamp, reverse=True)

    def begin(self, parcel: Parcel, device: str, state: DeliveryState) -> None:
        """Takes the place of any earlier delivery of the same entry."""
        self._unannounced.append((parcel, device, state))
        self._unstored.setdefault(parcel.entry_id, {})[device] = _Row(parcel, state, True)

    def settle(self, parcel: Parcel, device: str, state: DeliveryState) -> None:
        self._unannounced.append((parcel, device, state))
        rows = self._unstored.setdefault(parcel.entry_id, {})
        if not (row := rows.get(device)):
            rows[device] = _Row(parcel, state, False)
        elif row.parcel.id == parcel.id:  # Otherwise a later copy has taken the row.
            rows[device] = _Row(parcel, state, row.is_new)

    def forget(self, entry_ids: tuple[str, ...]) -> None:
        for entry_id in entry_ids:
            self._unstored.pop(entry_id, None)
        with self._store.database.transaction():
            self._store.forget(entry_ids)

    @property
    def changed(self) -> bool:
        return bool(self._unannounced)

    def store(self) -> None:
        for rows in self._unstored.values():
            for device, (parcel, state, is_new) in rows.items():
                write = self._store.put_delivery if is_new else self._store.settle_delivery
                write(parcel, device, state)

    def stored(self) -> None:
        self._unstored.clear()

    def announce(self) -> None:
        for parcel, device, state in self._unannounced:
            self._actor.emit(DeliveryChanged(parcel.entry_id, device, self._shown(device, state)))
            self.tell_files(parcel, device, state)
        self._unannounced.clear()

    def tell_files(self, parcel: Parcel, device: str, state: DeliveryState) -> None:
        if parcel.lasting and state is not DeliveryState.PENDING:
            digest = parcel.activation.capture.digest
            self._actor.publish(FilesDelivered(digest, device, parcel.id, state))

    def _shown(self, device: str, state: DeliveryState) -> DeliveryState:
        return self._peers.state_while_owed(device) if state is DeliveryState.PENDING else state
