"""Lets devices in: the ledger's side of a join, after a last look at what members hold."""

from collections.abc import Callable
from typing import Any

from uniclip_actors.actors.membership import rules
from uniclip_actors.actors.membership.books import Books
from uniclip_actors.actors.membership.gossip import Gossip
from uniclip_actors.actors.membership.survey import subject
from uniclip_actors.crypto import lineage, mls
from uniclip_actors.crypto.lineage import Node
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.lineage import Add, Rejoin
from uniclip_actors.messages.mail.membership import Admit, Verdict
from uniclip_actors.messages.operations.admission import Refusal
from uniclip_actors.messages.wire.admission import Candidate, Commit, KeyPackage, Prepared, Refused
from uniclip_actors.runtime.actor import Actor

RECONCILE_S_MAX = 1.0


class ReconcileOver(Message, frozen=True):
    number: int


class Reconciler:
    """Compares heads with the linked members before an event is made, so that forks are rare."""

    def __init__(self, actor: Actor[Any], gossip: Gossip) -> None:
        self._actor = actor
        self._gossip = gossip
        self._number = 0
        self._probed: list[str] = []
        self._waiting: dict[str, Callable[[], None]] = {}

    def then(self, device: str, proceed: Callable[[], None]) -> None:
        """Calls `proceed` afterwards, in place of any earlier call for that device."""
        if not self._waiting:
            self._number += 1
            self._probed = self._gossip.probe(self._number)
            self._actor.after(RECONCILE_S_MAX, ReconcileOver(self._number))
        self._waiting[device] = proceed

    def cancel(self, device: str) -> None:
        self._waiting.pop(device, None)

    def check(self) -> None:
        others = (device for device in self._probed if device not in self._waiting)
        if self._waiting and all(self._gossip.has_answered(d, self._number) for d in others):
            self.over(ReconcileOver(self._number))

    def over(self, over: ReconcileOver) -> None:
        if over.number == self._number:
            waiting, self._waiting = self._waiting, {}
            for proceed in waiting.values():
                proceed()


class Gate:
    def __init__(self, actor: Actor[Any], books: Books, reconciler: Reconciler) -> None:
        self._actor = actor
        self._books = books
        self._reconciler = reconciler

    def admit(self, admit: Admit, *, reconciled: bool = False) -> None:
        survey, prepared = self._books.survey, admit.prepared
        reply: Candidate | Commit | Refused
        if entrance := self._entrance(admit):
            reply = Commit(admit.join_id, entrance.signed)
        elif refusal := admit.refusal or self._obstacle(admit):
            self._reconciler.cancel(admit.device)
            reply = Refused(admit.join_id, refusal)
        elif not (prepared and prepared.entry and prepared.head == survey.head.id):
            reply = self._candidate(admit)
        elif reconciled:
            reply = self._commit(admit, prepared)
        else:
            self._reconciler.then(admit.device, lambda: self.admit(admit, reconciled=True))
            return
        self._actor.publish(Verdict(admit.device, reply))

    def _entrance(self, admit: Admit) -> Node | None:
        """The event of this join, if the device is still the member that it made."""
        head = self._books.survey.head
        member = head.members.get(admit.device)
        for node in head.ancestry() if member and self._books.ledger.group else ():
            if node.members.get(admit.device) != member:
                break
            if _completes(node, admit):
                return node
        return None

    def _obstacle(self, admit: Admit) -> Refusal | None:
        survey, device = self._books.survey, admit.device
        if any(_completes(node, admit) for node in survey.path):
            return Refusal.USED  # It has been removed since.
        if not survey.may_author:
            return Refusal.SPONSOR_UNDECIDED if survey.ledger.group else Refusal.SPONSOR_LEFT
        full = len(survey.head.members.keys() - {device}) >= mls.MEMBERS_MAX
        return Refusal.SPACE_FULL if full or survey.head.is_full else None

    def _candidate(self, admit: Admit) -> Candidate:
        survey, ledger = self._books.survey, self._books.ledger
        verified = ledger.nodes.get(admit.prepared.head) if admit.prepared else None
        start = verified.epoch + 1 if verified and survey.on_path(verified) else 0
        events = lineage.page(survey.path[start:])
        last = start + len(events) == len(survey.path)
        if not (last and ledger.group and admit.device in survey.head.members):
            return Candidate(admit.join_id, start, events, last)
        info, tenure = ledger.group.group_info(), ledger.next_tenure(admit.device, ledger.head)
        return Candidate(admit.join_id, start, events, last, info, tenure)

    def _commit(self, admit: Admit, prepared: Prepared) -> Commit | Refused:
        ledger, entry = self._books.ledger, prepared.entry
        try:
            if isinstance(entry, KeyPackage):
                random = self._actor.ports.random
                ledger = rules.add(
                    ledger, admit.device, admit.name, admit.join_id, entry.data, random
                )
            elif entry:
                ledger = rules.readmit(ledger, admit.device, admit.join_id, entry.event)
        except ProtocolError:
            return Refused(admit.join_id, Refusal.INVALID)
        self._books.commit(ledger)
        return Commit(admit.join_id, ledger.head.signed)


def _completes(node: Node, admit: Admit) -> bool:
    event = node.event
    is_of_join = isinstance(event, Add | Rejoin) and event.join_id == admit.join_id
    return is_of_join and subject(node) == admit.device
