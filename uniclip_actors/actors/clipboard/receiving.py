"""A clip from another device: check it, write the clipboard, save it, and acknowledge it."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec.structs import replace

from uniclip_actors.actors.clipboard.active import Active
from uniclip_actors.actors.clipboard.bulk import Bulk
from uniclip_actors.actors.clipboard.files import Files, names_files
from uniclip_actors.actors.clipboard.history_client import HistoryClient, Memo
from uniclip_actors.actors.clipboard.outbox import OFFERS_IN_FLIGHT_MAX, Outbox
from uniclip_actors.actors.clipboard.peers import Peers
from uniclip_actors.actors.clipboard.register import Arrival, is_in_future, judge
from uniclip_actors.actors.clipboard.system_clipboard import SystemClipboard
from uniclip_actors.crypto.identity import content_digest
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.events.clipboard import ClipReceived
from uniclip_actors.messages.mail.history import ClipLoaded, ClipMissing, ClipNotSaved, ClipSaved
from uniclip_actors.messages.operations.clipboard import DeliveryState
from uniclip_actors.messages.operations.files import TRANSFER_CANCELLED
from uniclip_actors.messages.operations.history import ENTRY_DELETED
from uniclip_actors.messages.values import CLIP_BYTES_MAX, Clip, Kind, Snapshot
from uniclip_actors.messages.wire.clipboard import (
    INLINE_BYTES_MAX,
    Activation,
    Offer,
    Outline,
    Pull,
    Receipt,
    Report,
)
from uniclip_actors.runtime.actor import Actor

ATTEMPT_BYTES_MAX = 4 * CLIP_BYTES_MAX
"""What the large clips that are arriving may hold in memory together."""
ATTEMPTS_MAX = 2 * OFFERS_IN_FLIGHT_MAX
"""From one member, which may have some left from its last session."""
FETCHES_MAX = 3


@dataclass(repr=False)
class _Attempt:
    activation: Activation
    activates: bool
    size: int
    senders: dict[str, int] = field(default_factory=dict)
    """Those who await a receipt, each with the content session in which it offered."""
    fetches: int = 0
    is_prompt: bool = False
    """It came live and whole, so no retraction can have overtaken it."""


class Receiving:
    def __init__(
        self,
        actor: Actor[Any],
        peers: Peers,
        history: HistoryClient,
        active: Active,
        outbox: Outbox,
        clipboard: SystemClipboard,
        bulk: Bulk,
        files: Files,
    ) -> None:
        self._actor = actor
        self._peers = peers
        self._history = history
        self._active = active
        self._outbox = outbox
        self._clipboard = clipboard
        self._bulk = bulk
        self._files = files
        self._attempts: dict[str, _Attempt] = {}

    def __len__(self) -> int:
        return len(self._attempts)

    def reported(self, device: str, report: Report) -> None:
        activation = report.activation
        if (
            not self._peers.compare_clocks(device, report.sent_at_ms)
            and not is_in_future(activation.at_ms, self._actor.ports.clock.now_ms())
            and self._active.would_take(activation.stamp)
            and self._peers.may_take(device, activation)
            and activation.capture.id not in self._attempts
        ):
            self._actor.send(device, Pull(activation.capture.id))

    def offered(self, device: str, offer: Offer) -> None:
        activation, content = offer.activation, offer.content
        capture, session = activation.capture, self._peers.presence.content.get(device, 0)
        # Only a clip's origin delivers it live, or as a missed copy. Others pass it on when asked.
        is_forged = (offer.live or offer.store_only) and activation.by != device
        if is_forged or not self._peers.may_take(device, activation):
            self._actor.send(device, Receipt(capture.id, DeliveryState.DECLINED))
            return
        if attempt := self._attempts.get(capture.id):
            attempt.senders[device] = session
            return
        size = (
            sum(it.size for it in content.formats) if isinstance(content, Outline) else content.size
        )
        if not self._has_room(device, size, outlined=isinstance(content, Outline)):
            self._actor.send(device, Receipt(capture.id, DeliveryState.FAILED))
            return
        skewed = self._peers.compare_clocks(device, offer.sent_at_ms)
        now_ms = self._actor.ports.clock.now_ms()
        arrival = judge(activation, live=offer.live, skewed=skewed, now_ms=now_ms)
        if arrival is Arrival.AS_IF_COPIED_HERE:
            at_ms, by = self._active.next_stamp()
            activation = replace(activation, at_ms=at_ms, by=by, audience=())
        activates = arrival is not Arrival.STORE_ONLY and not offer.store_only
        attempt = self._attempts[capture.id] = _Attempt(
            activation, activates, size, {device: session}
        )
        if isinstance(content, Outline):
            self._history.load(capture.digest, partial(self._looked_up, attempt, content))
        elif content_digest(content) == capture.digest:
            attempt.is_prompt = offer.live and activation.kind is not Kind.FILE
            self._arrived(attempt, Snapshot(content.representations))
        else:
            self._end(attempt, DeliveryState.FAILED)

    def _has_room(self, device: str, size: int, *, outlined: bool) -> bool:
        """Large clips never take the room of small ones."""
        attempts = self._attempts.values()
        if sum(device in each.senders for each in attempts) >= ATTEMPTS_MAX:
            return False
        if not outlined:
            return size > 0
        room = ATTEMPT_BYTES_MAX - sum(each.size for each in attempts)
        return INLINE_BYTES_MAX < size <= min(CLIP_BYTES_MAX, room)

    def _looked_up(
        self, attempt: _Attempt, outline: Outline, had: ClipLoaded | ClipMissing
    ) -> None:
        snapshot = had.clip.snapshot if isinstance(had, ClipLoaded) else None
        # With a false size, an outline would test a guess at a short clip, and leave no trace.
        fits = snapshot and snapshot.size == attempt.size
        self._fetched(attempt, outline, snapshot if fits else None)

    def _fetched(self, attempt: _Attempt, outline: Outline, snapshot: Snapshot | None) -> None:
        senders = self._present_senders(attempt)
        if snapshot:
            self._arrived(attempt, snapshot)
        elif senders and attempt.fetches < FETCHES_MAX:
            attempt.fetches += 1
            then = partial(self._fetched, attempt, outline)
            self._bulk.fetch(senders[-1], attempt.activation.capture, outline, then)
        else:
            self._end(attempt, DeliveryState.FAILED)

    def _arrived(self, attempt: _Attempt, snapshot: Snapshot) -> None:
        if snapshot.kind is not attempt.activation.kind:
            self._end(attempt, DeliveryState.FAILED)  # The switches were checked for another kind.
        elif len({each.mime for each in snapshot.representations}) < len(snapshot.representations):
            self._end(attempt, DeliveryState.FAILED)  # One would be checked, and the other pasted.
        elif names_files(snapshot):
            self._end(attempt, DeliveryState.FAILED)  # They would be this device's own files.
        elif attempt.activation.kind is Kind.FILE:
            activation, sender = attempt.activation, next(iter(attempt.senders))
            then = partial(self._write, attempt, snapshot)
            self._files.place(Clip(activation.capture, snapshot), then, sender, activation.explicit)
        else:
            self._write(attempt, snapshot, snapshot)

    def _write(self, attempt: _Attempt, snapshot: Snapshot, pasteable: Snapshot | Failure) -> None:
        if isinstance(pasteable, Failure):
            cancelled = pasteable == TRANSFER_CANCELLED
            self._end(attempt, DeliveryState.CANCELLED if cancelled else DeliveryState.FAILED)
            return

        if not (attempt.is_prompt or self._is_still_welcome(attempt)):
            self._end(attempt, DeliveryState.DECLINED)
            return

        def wanted() -> bool:
            return attempt.activates and self._active.would_take(attempt.activation.stamp)

        def write(refused: bool) -> None:
            attempt.activates &= not refused
            self._clipboard.write(pasteable, partial(self._written, attempt, snapshot), wanted)

        if attempt.is_prompt or not attempt.activates:
            write(refused=False)
        else:
            self._history.is_refused(attempt.activation.capture.id, write)

    def _is_still_welcome(self, attempt: _Attempt) -> bool:
        """A download can take hours, in which the user may turn a switch off."""
        activation, settings = attempt.activation, self._peers.settings
        devices = (next(iter(attempt.senders)), activation.capture.origin)
        return all(settings.may_receive(device, activation.kind) for device in devices)

    def _written(self, attempt: _Attempt, snapshot: Snapshot, succeeded: bool) -> None:
        if succeeded:
            self._active.advance(attempt.activation, snapshot)
        memo = Memo(attempt.activation, on_clipboard=succeeded, owed=False)
        self._history.save(snapshot, memo, partial(self._saved, attempt), in_passing=succeeded)

    def _saved(self, attempt: _Attempt, answer: ClipSaved | ClipNotSaved) -> None:
        activation, sender = attempt.activation, next(iter(attempt.senders))
        if isinstance(answer, ClipNotSaved):
            if deleted := answer.failure == ENTRY_DELETED:
                self._active.refused(activation.capture.id)
            self._end(attempt, DeliveryState.DECLINED if deleted else DeliveryState.FAILED)
            return
        self._active.saved(activation.capture.id, answer.entry_id)
        if self._active.register.holds(activation.capture.id):
            self._outbox.supersede(activation)
            self._active.pass_on_later(activation, sender)
        self._actor.emit(ClipReceived(answer.entry_id, sender, activation.kind, answer.duplicate))
        self._end(attempt, DeliveryState.DUPLICATE if answer.duplicate else DeliveryState.ACCEPTED)

    def _end(self, attempt: _Attempt, state: DeliveryState) -> None:
        """One whose session has ended hears nothing, and so offers the clip again."""
        capture_id = attempt.activation.capture.id
        del self._attempts[capture_id]
        for device in self._present_senders(attempt):
            self._actor.send(device, Receipt(capture_id, state))

    def _present_senders(self, attempt: _Attempt) -> list[str]:
        sessions = self._peers.presence.content
        return [device for device, at in attempt.senders.items() if sessions.get(device) == at]
