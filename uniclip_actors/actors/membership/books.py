"""The live ledger. Every change passes through one commit, and is published only after it."""

from typing import Any

from msgspec.structs import replace

from uniclip_actors.actors.membership import rules, views
from uniclip_actors.actors.membership.ledger import Ledger, germinate
from uniclip_actors.actors.membership.store import Store
from uniclip_actors.messages.events.membership import DevicesChanged
from uniclip_actors.messages.mail.engine import Concerns
from uniclip_actors.messages.mail.membership import Roster
from uniclip_actors.messages.mail.space import Profile, Space
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.storage.seed import discard_seed, read_seed


class Books:
    def __init__(self, actor: Actor[Any], profile: Profile, space: Space) -> None:
        self.space = space
        self._actor = actor
        self._store = actor.own(Store(actor.ports, profile, space))
        self._roster: Roster | None = None
        self._concerns: tuple[str, ...] | None = None
        self._unsaved_pauses: frozenset[str] = frozenset()
        self._last_save_failed = False
        saved = self._store.load()
        self.survey = rules.settle(
            saved or germinate(read_seed(actor.ports, space), profile, space.id, actor.ports.random)
        )
        self._store.save(saved, self.ledger)
        discard_seed(space)
        self._publish()

    @property
    def ledger(self) -> Ledger:
        return self.survey.ledger

    def commit(self, ledger: Ledger) -> None:
        if ledger is self.ledger:
            return
        survey = rules.settle(ledger)
        # A full disk must not keep content flowing to a device that is known to be removed.
        self._unsaved_pauses |= survey.paused - self.survey.paused
        self._last_save_failed = True
        try:
            self._store.save(self.ledger, survey.ledger)
            self.survey, self._last_save_failed = survey, False
            self._unsaved_pauses -= survey.paused
        finally:
            self._publish()

    def review_pauses(self) -> None:
        """Lifts those of a removal that was lost to a full disk, and that nobody has repeated."""
        if self._unsaved_pauses and not self._last_save_failed:
            self._unsaved_pauses = frozenset()
            self._publish()

    def withhold_content(self) -> None:
        """No removal can be heard while this actor is not running, so nothing may flow."""
        if roster := self._roster:
            peers = {device: replace(peer, syncs=False) for device, peer in roster.peers.items()}
            self._actor.publish(replace(roster, peers=peers))

    def _publish(self) -> None:
        before = self._roster
        roster = views.roster(self.survey, self.space.id, self.survey.paused | self._unsaved_pauses)
        if roster != before:
            self._roster = roster
            self._actor.publish(roster)
            if before and _visible(before) != _visible(roster):
                members = len(self.survey.head.members)
                self._actor.emit(DevicesChanged(members, roster.decisions_waiting))
        if (concerns := views.concerns(self.survey, roster)) != self._concerns:
            self._concerns = concerns
            self._actor.publish(Concerns(concerns))


def _visible(roster: Roster) -> object:
    peers = [(key, peer.name, peer.active, peer.relation) for key, peer in roster.peers.items()]
    return roster.device_name, roster.active, roster.decisions_waiting, peers
