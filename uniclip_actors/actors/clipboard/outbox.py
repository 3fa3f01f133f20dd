"""What this device owes to each member: offers, receipts, superseding and catching up."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from uniclip_actors.actors.clipboard.archive import Archive
from uniclip_actors.actors.clipboard.bulk import inline_or_outline
from uniclip_actors.actors.clipboard.peers import Peers
from uniclip_actors.actors.clipboard.store import Parcel, Store
from uniclip_actors.messages.events.clipboard import DeliveryChanged
from uniclip_actors.messages.mail.files import FilesDelivered
from uniclip_actors.messages.mail.history import ClipLoaded, ClipMissing
from uniclip_actors.messages.operations.clipboard import Delivery, DeliveryState
from uniclip_actors.messages.values import Kind, Snapshot
from uniclip_actors.messages.wire.clipboard import Activation, Offer, Outline
from uniclip_actors.runtime.actor import Actor

OFFERS_IN_FLIGHT_MAX = 64
"""A peer that is this far behind gets the newest copy when it has answered, like one returning."""

LIVE_MS_MAX = 2000
"""A copy that only just missed a link, as straight after pairing, still counts as live."""

_RECEIPTS = (
    DeliveryState.ACCEPTED,
    DeliveryState.DUPLICATE,
    DeliveryState.DECLINED,
    DeliveryState.CANCELLED,
)


@dataclass
class _Session:
    """What has been offered to a device in its present content session."""

    offered: dict[str, Snapshot | None] = field(default_factory=dict)
    """By capture id, until the receipt. Outlined content is kept, to be fetched."""
    missed: list[Parcel] = field(default_factory=list)
    """Superseded copies that it still wants, newest first."""
    catching_up: str | None = None
    """The one old copy that is being loaded or offered."""
    caught_up: Callable[[], None] | None = None


class Outbox:
    """Its changes reach the disk through `store`, and the host through `announce`."""

    def __init__(self, actor: Actor[Any], store: Store, peers: Peers, archive: Archive) -> None:
        self._actor = actor
        self._store = store
        self._peers = peers
        self._archive = archive
        self._owed: defaultdict[str, dict[str, Parcel]] = defaultdict(dict)
        self._sessions: defaultdict[str, _Session] = defaultdict(_Session)
        self._early: dict[str, dict[str, DeliveryState]] = {}
        """Receipts that came before history had saved the clip, by capture id."""
        self._unannounced: list[tuple[Parcel, str, DeliveryState]] = []
        self._unstored: dict[str, dict[str, tuple[Parcel, DeliveryState, bool]]] = {}
        """By entry and device: the latest state, and whether the row has yet to be made."""
        for device, parcel in store.undelivered(DeliveryState.PENDING):
            self._owed[device][parcel.id] = parcel

    def parcels(self) -> list[Parcel]:
        return [parcel for owed in self._owed.values() for parcel in owed.values()]

    def lasting(self) -> list[tuple[str, Parcel]]:
        return [
            (device, parcel)
            for device, owed in self._owed.items()
            for parcel in owed.values()
            if parcel.lasting and parcel.entry_id
        ]

    def deliveries(self, entry_id: str) -> tuple[Delivery, ...]:
        states = self._store.deliveries(entry_id)
        states |= {device: row[1] for device, row in self._unstored.get(entry_id, {}).items()}
        return tuple(
            Delivery(device, self._shown(device, states[device])) for device in sorted(states)
        )

    def is_on_its_way(self, parcel: Parcel) -> bool:
        sessions = self._peers.presence.content
        return any(parcel.id in self._owed[device] for device in sessions)

    def owe(self, parcel: Parcel) -> None:
        self._early[parcel.id] = {}
        for device in parcel.activation.audience:
            self._owed[device][parcel.id] = parcel

    def add(self, parcel: Parcel, snapshot: Snapshot) -> None:
        self.owe(parcel)
        for device in parcel.activation.audience:
            has_room = len(self._sessions[device].offered) < OFFERS_IN_FLIGHT_MAX
            if has_room and self._peers.may_serve(device, parcel.activation):
                self.offer(device, parcel.activation, snapshot, live=True)

    def saved(self, parcel: Parcel, entry_id: str) -> None:
        parcel.entry_id = entry_id
        early = self._early.pop(parcel.id)
        self.supersede(parcel.activation)
        for device in parcel.activation.audience:
            self._note(parcel, device, early.get(device, DeliveryState.PENDING), is_new=True)
            self._catch_up(device)

    def not_saved(self, parcel: Parcel) -> None:
        del self._early[parcel.id]
        for device in parcel.activation.audience:
            self._owed[device].pop(parcel.id, None)

    def supersede(self, newer: Activation) -> None:
        for device in (*newer.audience, newer.by):
            offered = self._sessions[device].offered
            for parcel in list(self._owed[device].values()):
                older = parcel.activation.stamp < newer.stamp
                if older and parcel.entry_id and not parcel.lasting and parcel.id not in offered:
                    self._settle(parcel, device, DeliveryState.SUPERSEDED)

    def offer(
        self,
        device: str,
        activation: Activation,
        snapshot: Snapshot,
        *,
        live: bool = False,
        store_only: bool = False,
    ) -> None:
        content, now_ms = inline_or_outline(snapshot), self._actor.ports.clock.now_ms()
        self._actor.send(device, Offer(activation, content, now_ms, live, store_only))
        kept = snapshot if isinstance(content, Outline) else None
        self._sessions[device].offered[activation.capture.id] = kept

    def outlined(self, device: str, capture_id: str) -> Snapshot | None:
        return self._sessions[device].offered.get(capture_id)

    def streaming(self) -> list[str]:
        """The entries whose content a member may be fetching now."""
        return [
            parcel.entry_id
            for device, owed in self._owed.items()
            for parcel in owed.values()
            if parcel.entry_id and self.outlined(device, parcel.id)
        ]

    def has_offered(self, device: str, capture_id: str) -> bool:
        return capture_id in self._sessions[device].offered

    def receipt(self, device: str, capture_id: str, state: DeliveryState) -> None:
        session = self._sessions[device]
        session.offered.pop(capture_id, None)
        parcel = self._owed[device].get(capture_id)
        if session.catching_up == capture_id:
            session.catching_up = None
            if session.missed and session.missed[-1].id == capture_id:
                parcel = session.missed.pop()
        if parcel:
            self._settle(parcel, device, state if state in _RECEIPTS else DeliveryState.FAILED)
        self._catch_up(device)

    def session_ended(self, device: str) -> None:
        self._sessions.pop(device, None)

    def greeted(self, device: str, *, wants_missed: bool, caught_up: Callable[[], None]) -> None:
        """Sends what the device is owed, oldest first and one at a time."""
        session = self._sessions[device]
        if saved := [parcel for parcel in self._owed[device].values() if parcel.entry_id]:
            self.supersede(max((parcel.activation for parcel in saved), key=lambda it: it.stamp))
        session.caught_up = caught_up
        if wants_missed and self._peers.settings.sync.automatic and not session.missed:
            superseded = DeliveryState.SUPERSEDED
            missed = [parcel for _, parcel in self._store.undelivered(superseded, device)]
            rows = (rows[device] for rows in self._unstored.values() if device in rows)
            missed += [parcel for parcel, state, _ in rows if state is superseded]
            session.missed = sorted(missed, key=lambda it: it.activation.stamp, reverse=True)
        self._catch_up(device)

    def withdraw(self, digest: bytes, device: str) -> None:
        for parcel in list(self._owed[device].values()):
            if parcel.activation.capture.digest == digest:
                self.receipt(device, parcel.id, DeliveryState.CANCELLED)

    def drop_former_members(self) -> None:
        for device, owed in self._owed.items():
            if not self._peers.is_member(device):
                for parcel in list(owed.values()):
                    self._settle(parcel, device, DeliveryState.FAILED)

    def forget(self, entry_ids: tuple[str, ...]) -> None:
        gone = set(entry_ids)
        for device, owed in self._owed.items():
            for parcel in [parcel for parcel in owed.values() if parcel.entry_id in gone]:
                del owed[parcel.id]
                self._sessions[device].offered.pop(parcel.id, None)
                self._tell_files(parcel, device, DeliveryState.CANCELLED)
        for entry_id in gone:
            self._unstored.pop(entry_id, None)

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
            assert parcel.entry_id
            self._actor.emit(DeliveryChanged(parcel.entry_id, device, self._shown(device, state)))
            self._tell_files(parcel, device, state)
        self._unannounced.clear()

    def _note(self, parcel: Parcel, device: str, state: DeliveryState, *, is_new: bool) -> None:
        assert parcel.entry_id
        self._unannounced.append((parcel, device, state))
        rows = self._unstored.setdefault(parcel.entry_id, {})
        if is_new or device not in rows:
            rows[device] = parcel, state, is_new
        elif rows[device][0].id == parcel.id:  # Otherwise a later copy has taken the row.
            rows[device] = parcel, state, rows[device][2]

    def _tell_files(self, parcel: Parcel, device: str, state: DeliveryState) -> None:
        if parcel.lasting and state is not DeliveryState.PENDING:
            digest = parcel.activation.capture.digest
            self._actor.publish(FilesDelivered(digest, device, parcel.id, state))

    def _shown(self, device: str, state: DeliveryState) -> DeliveryState:
        return self._peers.state_while_owed(device) if state is DeliveryState.PENDING else state

    def _settle(self, parcel: Parcel, device: str, state: DeliveryState) -> None:
        self._owed[device].pop(parcel.id, None)
        if parcel.entry_id:
            self._note(parcel, device, state, is_new=False)
        else:
            self._early[parcel.id][device] = state

    def _catch_up(self, device: str) -> None:
        session = self._sessions[device]
        if session.catching_up or not session.caught_up:
            return
        while session.missed and not self._is_due(device, session.missed[-1]):
            session.missed.pop()
        owed = (parcel for parcel in self._owed[device].values() if self._is_due(device, parcel))
        parcel = session.missed[-1] if session.missed else next(owed, None)
        if parcel and parcel.entry_id and len(session.offered) < OFFERS_IN_FLIGHT_MAX:
            session.catching_up = parcel.id
            self._archive.load(parcel.entry_id, partial(self._loaded, device, session, parcel))
        elif not parcel:
            caught_up, session.caught_up = session.caught_up, _nothing
            caught_up()

    def _is_due(self, device: str, parcel: Parcel) -> bool:
        return (
            (parcel.lasting or self._peers.settings.sync.automatic)
            and not self.has_offered(device, parcel.id)
            and self._peers.may_serve(device, parcel.activation)
        )

    def _loaded(
        self, device: str, session: _Session, parcel: Parcel, answer: ClipLoaded | ClipMissing
    ) -> None:
        if self._sessions[device] is not session:
            return
        missed = bool(session.missed) and session.missed[-1] is parcel
        if isinstance(answer, ClipMissing):
            self.receipt(device, parcel.id, DeliveryState.FAILED)
        elif (missed or parcel.id in self._owed[device]) and self._is_due(device, parcel):
            age_ms = self._actor.ports.clock.now_ms() - parcel.activation.capture.at_ms
            live = 0 <= age_ms <= LIVE_MS_MAX
            self.offer(
                device, parcel.activation, answer.clip.snapshot, live=live, store_only=missed
            )
            if parcel.activation.kind is Kind.FILE:  # Its receipt may be hours away.
                self._owed[device][parcel.id] = session.missed.pop() if missed else parcel
                session.catching_up = None
                self._catch_up(device)
        else:
            session.catching_up = None
            self._catch_up(device)


def _nothing() -> None:
    pass
