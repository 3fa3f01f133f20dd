"""Holds the register, stamps local copies, and tells members and the host what is active."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from uniclip_actors.actors.clipboard.peers import Peers
from uniclip_actors.actors.clipboard.register import Register, Stamp, is_in_future, next_stamp_ms
from uniclip_actors.actors.clipboard.store import Store
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.events.clipboard import ActiveClipboardChanged
from uniclip_actors.messages.operations.clipboard import ActiveClipboard
from uniclip_actors.messages.values import Snapshot
from uniclip_actors.messages.wire.clipboard import INLINE_BYTES_MAX, Activation, Report
from uniclip_actors.runtime.actor import Actor

PASS_ON_DELAY_S = 0.2
"""Most members get a clip from its origin. Waiting spares them a needless pull."""


class PassOnDue(Message, frozen=True):
    capture_id: str
    learned_from: str


class Active:
    def __init__(self, actor: Actor[Any], store: Store, peers: Peers) -> None:
        self.register = store.register
        self.snapshot: Snapshot | None = None
        """The active content, while it is small or not yet saved."""
        self._actor = actor
        self._peers = peers
        self._highest_ms = self.register.stamp[0]
        self._lasting = self.register
        self._announced = self.view()
        self._cancel_pass_on: Callable[[], None] = lambda: None

    def view(self) -> ActiveClipboard | None:
        register = self.register
        if not (register.entry_id and register.activation):
            return None
        return ActiveClipboard(register.entry_id, *register.stamp, register.activation.local)

    def next_stamp(self) -> Stamp:
        self._highest_ms = next_stamp_ms(self._highest_ms, self._actor.ports.clock.now_ms())
        return self._highest_ms, self._peers.me

    def would_take(self, stamp: Stamp) -> bool:
        return self.register.is_older_than(stamp, self._actor.ports.clock.now_ms())

    def advance(self, activation: Activation, snapshot: Snapshot | None) -> None:
        """The system clipboard has held this clip. It becomes active unless a newer one is."""
        if self.would_take(activation.stamp) or self.register == Register(activation.stamp):
            self.register, self.snapshot = Register(activation.stamp, activation), snapshot
            if is_in_future(self._highest_ms, self._actor.ports.clock.now_ms()):
                self._highest_ms = 0
            self._highest_ms = max(self._highest_ms, activation.at_ms)

    def go_private(self) -> Stamp:
        """The clipboard holds something unshared. A clip with the stamp given may replace it."""
        self.register, self.snapshot = Register(self.next_stamp()), None
        return self.register.stamp

    def saved(self, capture_id: str, entry_id: str) -> None:
        if self.register.holds(capture_id):
            self.register = replace(self.register, entry_id=entry_id)
            if self.snapshot and self.snapshot.size > INLINE_BYTES_MAX:
                self.snapshot = None

    def forget(self, entry_ids: tuple[str, ...]) -> None:
        if self.register.entry_id in entry_ids:
            self._mark_deleted()

    def refused(self, capture_id: str) -> None:
        """History had this copy's retraction before the copy itself."""
        if self.register.holds(capture_id):
            self._mark_deleted()

    def _mark_deleted(self) -> None:
        self.register, self.snapshot = Register(self.register.stamp, deleted=True), None

    def lasting_register(self) -> Register:
        """The register as it should be after a crash. A clip counts once history has it."""
        register = self.register
        return register if register.entry_id or not register.activation else self._lasting

    @property
    def changed(self) -> bool:
        return self.lasting_register() is not self._lasting

    def announce(self) -> None:
        if self.changed:
            self._lasting = self.register
            if (view := self.view()) != self._announced:
                self._announced = view
                self._actor.emit(ActiveClipboardChanged(view))

    def servable(self, device: str) -> Activation | None:
        activation = self.register.activation
        if activation and self._peers.settings.sync.automatic:
            return activation if self._peers.may_serve(device, activation) else None
        return None

    def report(self, device: str) -> None:
        if activation := self.servable(device):
            self._actor.send(device, Report(activation, self._actor.ports.clock.now_ms()))

    def pass_on_later(self, activation: Activation, learned_from: str) -> None:
        if len(activation.audience) > 1:
            self._cancel_pass_on()
            due = PassOnDue(activation.capture.id, learned_from)
            self._cancel_pass_on = self._actor.after(PASS_ON_DELAY_S, due)

    def pass_on(self, due: PassOnDue) -> None:
        if self.register.holds(due.capture_id):
            for device in self._peers.presence.content:
                if device != due.learned_from:
                    self.report(device)
