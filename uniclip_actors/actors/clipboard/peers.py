"""Whom content may flow with: the roster, the sessions, the user's switches and the clocks."""

from typing import Any

from uniclip_actors.actors.clipboard.register import is_skewed
from uniclip_actors.messages.mail.clipboard import SkewedClocks
from uniclip_actors.messages.mail.membership import Peer
from uniclip_actors.messages.mail.network import Presence
from uniclip_actors.messages.operations.clipboard import DeliveryState
from uniclip_actors.messages.settings import Settings
from uniclip_actors.messages.values import Kind
from uniclip_actors.messages.wire.clipboard import Activation
from uniclip_actors.runtime.actor import Actor


class Peers:
    def __init__(self, actor: Actor[Any], device_id: str, space_id: str) -> None:
        self.me = device_id
        self.space_id = space_id
        self.roster: dict[str, Peer] = {}
        self.presence = Presence({}, {})
        self.settings = Settings()
        self._actor = actor
        self._skewed: frozenset[str] = frozenset()

    def take_roster(self, roster: dict[str, Peer]) -> None:
        self.roster = roster
        self._set_skewed(frozenset(filter(self.is_member, self._skewed)))

    def is_member(self, device: str) -> bool:
        return device in self.roster and self.roster[device].active

    def audience(self, kind: Kind, targets: tuple[str, ...] | None) -> tuple[str, ...]:
        return tuple(
            device
            for device, peer in self.roster.items()
            if peer.audience
            and (targets is None or device in targets)
            and self.settings.may_send(device, kind)
        )

    def may_serve(self, device: str, activation: Activation) -> bool:
        return (
            device in self.presence.content
            and device in activation.audience
            and self.settings.may_send(device, activation.kind)
        )

    def may_take(self, device: str, activation: Activation) -> bool:
        """A clip that another member passes on is also held to its origin's switches."""
        origin = self.roster.get(activation.by)
        return (
            activation.space == self.space_id
            and self.me in activation.audience
            and activation.capture.origin == activation.by
            and bool(origin and origin.audience)
            and self.settings.may_receive(device, activation.kind)
            and self.settings.may_receive(activation.by, activation.kind)
        )

    def state_while_owed(self, device: str) -> DeliveryState:
        if device in self.presence.content:
            return DeliveryState.PENDING
        return DeliveryState.WAITING if device in self.presence.links else DeliveryState.OFFLINE

    def compare_clocks(self, device: str, sent_at_ms: int) -> bool:
        """Tells whether the device's clock is too far off, and keeps status up to date."""
        skewed = is_skewed(sent_at_ms, self._actor.ports.clock.now_ms())
        if skewed != (device in self._skewed):
            self._set_skewed(self._skewed ^ {device})
        return skewed

    def _set_skewed(self, devices: frozenset[str]) -> None:
        if devices != self._skewed:
            self._skewed = devices
            self._actor.publish(SkewedClocks(tuple(sorted(devices))))
