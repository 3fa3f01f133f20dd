"""What this device owes to each member: offers, receipts, superseding and catching up."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import filterfalse
from typing import Any, NamedTuple

from uniclip_actors.actors.clipboard.bulk import inline_or_outline
from uniclip_actors.actors.clipboard.deliveries import Deliveries
from uniclip_actors.actors.clipboard.history_client import HistoryClient
from uniclip_actors.actors.clipboard.peers import Peers
from uniclip_actors.actors.clipboard.store import Parcel, Store
from uniclip_actors.messages.mail.history import ClipLoaded, ClipMissing
from uniclip_actors.messages.operations.clipboard import DeliveryState
from uniclip_actors.messages.values import CLIP_BYTES_MAX, Kind, Snapshot
from uniclip_actors.messages.wire.clipboard import INLINE_BYTES_MAX, Activation, Offer, Outline
from uniclip_actors.runtime.actor import Actor

OFFERS_IN_FLIGHT_MAX = 64
"""A peer that is this far behind gets the newest copy when it has answered, like one returning."""
OUTLINED_BYTES_MAX = CLIP_BYTES_MAX
"""The same, for large clips. Beyond it, the peer would run out of room and refuse the newest."""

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

    def fits(self, snapshot: Snapshot) -> bool:
        """Large clips never take the room of small ones."""
        if len(self.offered) >= OFFERS_IN_FLIGHT_MAX:
            return False
        return snapshot.size <= INLINE_BYTES_MAX or (
            sum(each.size for each in self.offered.values() if each) < OUTLINED_BYTES_MAX
        )


class _Unsaved(NamedTuple):
    """A copy that history has not answered for. A burst makes thousands, so no loop reads them."""

    activation: Activation
    outcomes: dict[str, DeliveryState]


class Outbox:
    def __init__(
        self,
        actor: Actor[Any],
        store: Store,
        peers: Peers,
        history: HistoryClient,
        deliveries: Deliveries,
    ) -> None:
        self._actor = actor
        self._peers = peers
        self._history = history
        self._deliveries = deliveries
        self._owed: defaultdict[str, dict[str, Parcel]] = defaultdict(dict)
        self._unsaved: dict[str, _Unsaved] = {}
        self._sessions: defaultdict[str, _Session] = defaultdict(_Session)
        for device, parcel in store.undelivered(DeliveryState.PENDING):
            self._owed[device][parcel.id] = parcel

    def owed(self) -> Iterator[tuple[str, Parcel]]:
        return ((device, parcel) for device, owed in self._owed.items() for parcel in owed.values())

    def lasting(self) -> Iterator[tuple[str, Parcel]]:
        return ((device, parcel) for device, parcel in self.owed() if parcel.lasting)

    def is_on_its_way(self, parcel: Parcel) -> bool:
        sessions = self._peers.presence.content
        return any(parcel.id in self._owed[device] for device in sessions)

    def add(self, activation: Activation, snapshot: Snapshot) -> None:
        """Offers a new copy at once. It is owed when it has been `saved`."""
        self._unsaved[activation.capture.id] = _Unsaved(activation, {})
        for device in activation.audience:
            if self._peers.may_serve(device, activation) and self._sessions[device].fits(snapshot):
                self.offer(device, activation, snapshot, live=True)

    def saved(self, parcel: Parcel) -> None:
        unsaved = self._unsaved.pop(parcel.id, None)
        outcomes = unsaved.outcomes if unsaved else {}
        self.supersede(parcel.activation)
        for device in parcel.activation.audience:
            if device not in outcomes:
                self._owed[device][parcel.id] = parcel
            self._deliveries.begin(parcel, device, outcomes.get(device, DeliveryState.PENDING))
            self._catch_up(device)

    def not_saved(self, activation: Activation) -> None:
        del self._unsaved[activation.capture.id]

    def supersede(self, newer: Activation) -> None:
        for device in (*newer.audience, newer.by):
            offered = self._sessions[device].offered
            for parcel in list(self._owed[device].values()):
                older = parcel.activation.stamp < newer.stamp
                if older and not parcel.lasting and parcel.id not in offered:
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
        return [it.entry_id for device, it in self.owed() if self.outlined(device, it.id)]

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
        state = state if state in _RECEIPTS else DeliveryState.FAILED
        if parcel:
            self._settle(parcel, device, state)
        elif unsaved := self._unsaved.get(capture_id):
            unsaved.outcomes.setdefault(device, state)
        self._catch_up(device)

    def session_ended(self, device: str) -> None:
        self._sessions.pop(device, None)

    def greeted(self, device: str, *, wants_missed: bool, caught_up: Callable[[], None]) -> None:
        """Sends what the device is owed, oldest first and one at a time."""
        session = self._sessions[device]
        if owed := self._owed[device].values():
            self.supersede(max((parcel.activation for parcel in owed), key=lambda it: it.stamp))
        session.caught_up = caught_up
        if wants_missed and self._peers.settings.sync.automatic and not session.missed:
            session.missed = self._deliveries.missed_by(device)
        self._catch_up(device)

    def withdraw(self, digest: bytes, device: str) -> None:
        for parcel in list(self._owed[device].values()):
            if parcel.activation.capture.digest == digest:
                self.receipt(device, parcel.id, DeliveryState.CANCELLED)

    def drop_former_members(self) -> None:
        for device, parcel in list(self.owed()):
            if not self._peers.is_member(device):
                self._settle(parcel, device, DeliveryState.FAILED)
        for activation, outcomes in self._unsaved.values():
            for device in filterfalse(self._peers.is_member, activation.audience):
                outcomes.setdefault(device, DeliveryState.FAILED)

    def forget(self, entry_ids: tuple[str, ...]) -> None:
        gone = set(entry_ids)
        for device, parcel in list(self.owed()):
            if parcel.entry_id in gone:
                del self._owed[device][parcel.id]
                self._sessions[device].offered.pop(parcel.id, None)
                self._deliveries.tell_files(parcel, device, DeliveryState.CANCELLED)
        self._deliveries.forget(entry_ids)

    def _settle(self, parcel: Parcel, device: str, state: DeliveryState) -> None:
        self._owed[device].pop(parcel.id, None)
        self._deliveries.settle(parcel, device, state)

    def _catch_up(self, device: str) -> None:
        session = self._sessions[device]
        if session.catching_up or not session.caught_up:
            return
        while session.missed and not self._is_due(device, session.missed[-1]):
            session.missed.pop()
        owed = (parcel for parcel in self._owed[device].values() if self._is_due(device, parcel))
        parcel = session.missed[-1] if session.missed else next(owed, None)
        if parcel and len(session.offered) < OFFERS_IN_FLIGHT_MAX:
            session.catching_up = parcel.id
            self._history.load(parcel.entry_id, partial(self._loaded, device, session, parcel))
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
