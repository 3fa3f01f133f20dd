"""Membership anti-entropy: the owner of the ledger."""

from collections.abc import Callable
from typing import assert_never

from uniclip_actors.actors.membership import choices, rules, views
from uniclip_actors.actors.membership.books import Books
from uniclip_actors.actors.membership.gate import Gate, ReconcileOver, Reconciler
from uniclip_actors.actors.membership.gossip import Gossip, RefreshDue, TurnOver
from uniclip_actors.actors.membership.recovery import AttemptOver, Mover, Server
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.mail.engine import Request
from uniclip_actors.messages.mail.membership import MEMBERSHIP, Admit
from uniclip_actors.messages.mail.network import FromPeer, Presence
from uniclip_actors.messages.mail.space import Profile, Space
from uniclip_actors.messages.operations import membership as op
from uniclip_actors.messages.wire import membership as wire
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.cell import Cell
from uniclip_actors.runtime.failures import expected_failure

DISK_RETRY_S = 5.0


class CaughtUp(Message, frozen=True):
    """Comes after the mail that was waiting, so a burst from many peers costs one commit."""


Operation = (
    op.ListDevices
    | op.RenameDevice
    | op.RemoveDevice
    | op.QueryDeviceGroupChoices
    | op.ChooseDeviceGroup
    | op.QueryMembership
)
Mail = (
    Request[Operation]
    | FromPeer[wire.GossipWire | wire.RecoveryWire]
    | Admit
    | Presence
    | CaughtUp
    | TurnOver
    | RefreshDue
    | ReconcileOver
    | AttemptOver
)


class Membership(Actor[Mail]):
    address = MEMBERSHIP

    def __init__(self, cell: Cell, profile: Profile, space: Space) -> None:
        super().__init__(cell)
        self._books = books = Books(self, profile, space)
        self._gossip = Gossip(self, books)
        self._reconciler = Reconciler(self, self._gossip)
        self._gate = Gate(self, books, self._reconciler)
        self._server = Server(self, books, self._reconciler)
        self._mover = Mover(self, books, self._gossip)
        self._presence = Presence({}, {})
        self._cancel_retry: Callable[[], None] = lambda: None
        self._catching_up = True
        self.post(CaughtUp())

    def summary(self) -> str:
        survey = self._books.survey
        members, waiting = len(survey.head.members), survey.decisions_waiting
        return f"epoch {survey.head.epoch}, {members} members, {waiting} decisions waiting"

    def receive(self, message: Mail) -> None:
        if not (self._catching_up or isinstance(message, CaughtUp)):
            self._catching_up = True
            self.post(CaughtUp())
        try:
            self._handle(message)
        except (EngineError, OSError) as error:
            failure = expected_failure(error)
            if isinstance(message, Request) or not (failure and failure.retryable):
                raise
            # A restart would forget the pauses that could not be saved. Peers repeat the rest.
            self._cancel_retry()
            self._cancel_retry = self.after(DISK_RETRY_S, CaughtUp())

    def interrupt(self) -> None:
        self._books.withhold_content()

    def _handle(self, message: Mail) -> None:
        match message:
            case Request(operation_id, operation):
                self._operate(operation_id, operation)
            case FromPeer(device, said):
                self._heard(device, said)
            case Admit():
                self._gate.admit(message)
            case Presence(links):
                self._presence = message
                self._gossip.linked(links)
            case CaughtUp():
                self._catching_up = False
                self._speak()
            case TurnOver():
                self._gossip.turn_over(message)
            case RefreshDue():
                self._books.review_pauses()
                self._gossip.refresh()
            case ReconcileOver():
                self._reconciler.over(message)
            case AttemptOver():
                self._mover.attempt_over(message)
            case _:
                assert_never(message)

    def _speak(self) -> None:
        self._gossip.speak()
        before = self._books.ledger
        self._reconciler.check()
        self._mover.proceed()
        if self._books.ledger is not before:
            self._gossip.speak()

    def _heard(self, device: str, said: wire.GossipWire | wire.RecoveryWire) -> None:
        match said:
            case wire.RecoveryWanted(conflict, branch):
                self._server.offer(device, conflict, branch)
            case wire.RecoveryCommit():
                self._server.commit(device, said)
            case wire.RecoveryOffer():
                self._mover.offered(device, said)
            case wire.RecoveryPackage(package):
                self._mover.granted(device, package)
            case _:
                self._gossip.heard(device, said)

    def _operate(self, operation_id: str, operation: Operation) -> None:
        books, survey = self._books, self._books.survey
        match operation:
            case op.ListDevices():
                self.finish(operation_id, views.devices(survey, self._presence))
            case op.QueryMembership():
                self.finish(operation_id, views.diagnostics(survey))
            case op.QueryDeviceGroupChoices(kept):
                self.finish(operation_id, choices.listing(survey, self._gossip.head_of, kept=kept))
            case op.RenameDevice(name):
                self._require_membership()
                books.commit(rules.rename(books.ledger, name))
                self.finish(operation_id)
            case op.RemoveDevice(device):
                self.finish(operation_id, self._remove(device))
            case op.ChooseDeviceGroup():
                ledger, outcome = choices.choose(survey, operation, self.new_id())
                books.commit(ledger)
                if outcome is op.ChoiceOutcome.WAITING:
                    self._mover.await_end(operation_id)
                else:
                    self.finish(operation_id, outcome)
            case _:
                assert_never(operation)

    def _remove(self, device: str) -> op.DeviceRemoved:
        self._require_membership()
        books, survey = self._books, self._books.survey
        if device == books.ledger.me:
            raise EngineError(op.CANNOT_REMOVE_SELF)
        if device not in survey.removed:
            if device not in survey.head.members:
                raise EngineError(op.UNKNOWN_DEVICE)
            if not survey.may_remove:
                raise EngineError(op.DECISION_FIRST)
            books.commit(rules.remove(books.ledger, device, self.ports.random))
        return op.DeviceRemoved(views.yet_to_apply(books.survey, books.survey.removed[device]))

    def _require_membership(self) -> None:
        if not self._books.ledger.group:
            raise EngineError(op.NOT_A_MEMBER)
