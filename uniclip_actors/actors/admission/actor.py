"""The admission protocol: this device as a sponsor, and as a joiner."""

from typing import assert_never

from uniclip_actors.actors.admission.advice import refused
from uniclip_actors.actors.admission.approach import CodeStretched, Progress, Proved, Registered
from uniclip_actors.actors.admission.arrivals import Arrivals, PeerOverdue
from uniclip_actors.actors.admission.invitation import ShortCode, parse
from uniclip_actors.actors.admission.joiner import Joiner, RepeatDue
from uniclip_actors.actors.admission.sponsor import CodeDrawn, ExpiryDue, Sponsor
from uniclip_actors.actors.admission.store import Store
from uniclip_actors.actors.admission.surroundings import Surroundings
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.mail.admission import ADMISSION, AwaitGeneration
from uniclip_actors.messages.mail.engine import Abandoned, Request, Restarted
from uniclip_actors.messages.mail.membership import Roster, Verdict
from uniclip_actors.messages.mail.network import (
    NETWORK,
    AliasNotFound,
    AliasResolved,
    FromPeer,
    OwnRoutes,
    Presence,
    SessionState,
    Unreached,
)
from uniclip_actors.messages.mail.space import (
    ActivationFailed,
    ActiveSpace,
    BeginJoin,
    Profile,
    ProfileKept,
)
from uniclip_actors.messages.operations.admission import (
    CancelJoin,
    IssueInvitation,
    QueryJoin,
    Refusal,
    RevokeInvitations,
)
from uniclip_actors.messages.wire.admission import ToJoiner, ToSponsor
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.cell import Cell

Operation = (
    IssueInvitation | RevokeInvitations | BeginJoin | QueryJoin | CancelJoin | AwaitGeneration
)
Facts = ActiveSpace | Roster | Presence | OwnRoutes | SessionState
Mail = (
    Request[Operation]
    | FromPeer[ToSponsor | ToJoiner]
    | Facts
    | Progress
    | Verdict
    | Unreached
    | ActivationFailed
    | Abandoned
    | Restarted
    | CodeDrawn
    | ExpiryDue
    | RepeatDue
    | PeerOverdue
)


class Admission(Actor[Mail]):
    address = ADMISSION

    def __init__(self, cell: Cell, profile: Profile) -> None:
        super().__init__(cell)
        store = self.own(Store(self, profile))
        self._around = Surroundings(profile)
        self._arrivals = Arrivals(self, self._around)
        self._sponsor = Sponsor(self, store, self._around)
        self._joiner = Joiner(self, store, self._around, self._arrivals)

    def summary(self) -> str:
        return f"join: {self._joiner.stage}"

    def receive(self, message: Mail) -> None:
        match message:
            case Request(operation_id, operation):
                self._operate(operation_id, operation)
            case FromPeer(device, said):
                if isinstance(said, ToSponsor):
                    self._sponsor.heard(device, said)
                else:
                    self._joiner.heard(device, said)
            case ActiveSpace() | Roster() | Presence() | OwnRoutes() | SessionState():
                self._learn(message)
            case (
                CodeStretched()
                | Registered()
                | Proved()
                | AliasResolved()
                | AliasNotFound()
                | ProfileKept()
            ):
                self._joiner.progressed(message)
            case Verdict():
                self._sponsor.judged(message)
            case Unreached():
                self._joiner.unreached(message)
            case ActivationFailed():
                self._joiner.activation_failed(message)
                self._arrivals.activation_failed(message)
            case Abandoned(operation_id):
                self._joiner.abandoned(operation_id)
                self._arrivals.abandoned(operation_id)
            case Restarted(actor):
                if actor == NETWORK.name:
                    self._joiner.network_restarted()
                    self._sponsor.offer_aliases()
            case CodeDrawn(operation_id):
                try:
                    self.finish(operation_id, self._sponsor.issue(message))
                except EngineError as error:
                    self.finish(operation_id, error.failure)
            case ExpiryDue(invitation_id):
                self._sponsor.expire(invitation_id)
            case RepeatDue():
                self._joiner.repeat_due(message)
            case PeerOverdue(operation_id):
                self._arrivals.overdue(operation_id)
            case _:
                assert_never(message)
        self._arrivals.check()
        self._joiner.release()

    def _operate(self, operation_id: str, operation: Operation) -> None:
        match operation:
            case IssueInvitation() | BeginJoin() if self._around.network_failure:
                raise EngineError(self._around.network_failure)
            case IssueInvitation(lifetime_s):
                self._sponsor.draw_code(operation_id, lifetime_s)
            case RevokeInvitations(typed):
                self.finish(operation_id, self._sponsor.revoke(typed))
            case BeginJoin(join):
                form = parse(join.invitation)
                if isinstance(form, ShortCode) and self._sponsor.issued_code(form):
                    form = Refusal.OWN_INVITATION
                if isinstance(form, Refusal):
                    self.finish(operation_id, refused(form))
                else:
                    self._joiner.begin(operation_id, operation, form)
            case QueryJoin():
                self.finish(operation_id, self._joiner.stage)
            case CancelJoin(force):
                self._joiner.cancel(operation_id, force=force)
            case AwaitGeneration(generation, result):
                self._arrivals.expect(operation_id, generation, result)
            case _:
                assert_never(operation)

    def _learn(self, fact: Facts) -> None:
        around = self._around
        match fact:
            case ActiveSpace(space):
                if not (space and around.runs(space.generation)):
                    around.roster = None
                around.space = space
                self._joiner.space_changed()
            case Roster():
                around.roster = fact
                self._sponsor.follow_removals(fact)
            case Presence(links):
                relinked = any(around.presence.links.get(d) != link for d, link in links.items())
                around.presence = fact
                if relinked:
                    self._joiner.repeat()
            case SessionState(failure):
                self._around.network_failure = failure
            case OwnRoutes():
                around.routes = fact
            case _:
                assert_never(fact)
