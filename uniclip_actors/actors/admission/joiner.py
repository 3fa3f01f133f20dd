"""The joining side: it saves each step, then sends, and repeats until it is answered."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from uniclip_actors.actors.admission import join as steps
from uniclip_actors.actors.admission.advice import refused
from uniclip_actors.actors.admission.approach import Approach, Progress
from uniclip_actors.actors.admission.arrivals import Arrivals
from uniclip_actors.actors.admission.invitation import FullInvitation, ShortCode
from uniclip_actors.actors.admission.join import Join
from uniclip_actors.actors.admission.store import Store
from uniclip_actors.actors.admission.surroundings import Surroundings
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import ProtocolError
from uniclip_actors.messages.mail.engine import Concerns
from uniclip_actors.messages.mail.network import NETWORK, Reach, StopReaching, Unreached
from uniclip_actors.messages.mail.space import SPACE, ActivationFailed, BeginJoin
from uniclip_actors.messages.operations.admission import (
    Cancellation,
    Joined,
    JoinRefused,
    JoinStage,
    Refusal,
)
from uniclip_actors.messages.operations.membership import Relation
from uniclip_actors.messages.wire import admission as wire
from uniclip_actors.runtime.actor import Actor

REPEAT_S_MIN = 2.0
REPEAT_S_MAX = 60.0
_UNFINISHED = "A join is unfinished, and goes on when a member of that space can be reached."


class RepeatDue(Message, frozen=True):
    delay_s: float


class Joiner:
    def __init__(
        self, actor: Actor[Any], store: Store, around: Surroundings, arrivals: Arrivals
    ) -> None:
        self._actor = actor
        self._store = store
        self._around = around
        self._arrivals = arrivals
        self._join = store.load(Join)
        self._approach: Approach | None = None
        self._operations: list[str] = []
        """Those that wait for the saved join. An approach has its own."""
        self._cancels: list[str] = []
        self._reaching: dict[str, Reach] = {}
        self._completer = ""
        self._cancel_repeat: Callable[[], None] = lambda: None
        if self._join:
            self._reach(self._join.invitation, self._join.address)
            self._repeat_after(REPEAT_S_MIN)

    @property
    def stage(self) -> JoinStage:
        if self._approach:
            return JoinStage.CONNECTING
        return self._join.stage if self._join else JoinStage.NONE

    def begin(self, operation_id: str, begin: BeginJoin, form: FullInvitation | ShortCode) -> None:
        if self._approach:
            self._give_up(refused(Refusal.CANCELLED))
        self._approach = Approach(self._actor, self._store, self._around, operation_id, begin)
        if isinstance(form, ShortCode):
            self._approach.resolve(form)
        else:
            self._dial(self._approach, form)

    def progressed(self, progress: Progress) -> None:
        if not (approach := self._approach):
            return
        match approach.advance(progress):
            case FullInvitation() as invitation:
                self._dial(approach, invitation)
            case Join() as join:
                self._approach = None
                self._operations.append(approach.operation_id)
                self._step(join)
            case JoinRefused() as refusal:
                self._give_up(refusal)

    def cancel(self, operation_id: str, *, force: bool) -> None:
        join = self._join
        if self.stage is JoinStage.NONE:
            self._actor.finish(operation_id, Cancellation.NO_JOIN)
        elif self.stage in (JoinStage.CONNECTING, JoinStage.REQUESTED) or (
            force and self.stage in (JoinStage.PREPARED, JoinStage.APPLIED)
        ):
            self._give_up(refused(Refusal.CANCELLED))
            self._actor.finish(operation_id, Cancellation.CANCELLED)
        elif join and join.stage is JoinStage.PREPARED:
            self._step(replace(join, withdrawn=True))
            self._cancels.append(operation_id)
        else:
            self._actor.finish(operation_id, Cancellation.TOO_LATE)

    def abandoned(self, operation_id: str) -> None:
        """Nobody waits any more. A join that is prepared goes on, since it may be committed."""
        if self._approach:
            unwanted = operation_id == self._approach.operation_id
        else:
            unwanted = self._operations == [operation_id] and self.stage is JoinStage.REQUESTED
        if unwanted:
            self._give_up(refused(Refusal.CANCELLED))

    def heard(self, device: str, message: wire.ToJoiner) -> None:
        approach, join = self._approach, self._join
        if approach and approach.invitation and message.join_id == approach.id:
            if device != approach.invitation.sponsor:
                return
            if isinstance(message, wire.Challenge):
                approach.challenged(message)
            elif isinstance(message, wire.Refused):
                self._give_up(refused(message.reason))
        elif join and message.join_id == join.id and device in self._partners(join):
            try:
                self._advance(join, device, message)
            except ProtocolError:
                if device == join.invitation.sponsor:
                    self._end_join(refused(Refusal.INVALID))

    def unreached(self, notice: Unreached) -> None:
        current = self._approach or self._join
        if not (current and current.invitation and current.invitation.sponsor == notice.device):
            return
        if self.stage in (JoinStage.CONNECTING, JoinStage.REQUESTED):
            self._give_up(refused(Refusal.UNREACHABLE, notice.tried))
        elif self._join and self.stage is not JoinStage.SETTLING:
            self._actor.publish(Concerns((_UNFINISHED,)))
            for device, routes in self._join.helpers.items():
                if device not in self._reaching and device != self._around.profile.device_id:
                    self._start_reaching(Reach(device, routes))

    def space_changed(self) -> None:
        join = self._join
        if not (join and join.stage is JoinStage.ACTIVATING):
            return
        if not self._around.runs(join.id):
            self.repeat()
            return
        self._step(steps.activated(join))
        self._actor.publish(Concerns(()))
        joined = Joined(join.space_id, self._around.profile.device_id)
        while self._operations:
            self._arrivals.expect(self._operations.pop(), join.id, joined, peer=self._completer)

    def activation_failed(self, failed: ActivationFailed) -> None:
        if self._join and self._join.id == failed.generation:
            self._answer(self._operations, failed.failure)

    def network_restarted(self) -> None:
        if self._approach and not self._approach.invitation:
            self._give_up(refused(Refusal.ANSWER_LOST))
        for reach in self._reaching.values():
            self._actor.tell(NETWORK, reach)

    def repeat_due(self, due: RepeatDue) -> None:
        self._answer(self._cancels, Cancellation.UNCONFIRMED)
        if self.stage is JoinStage.SETTLING and due.delay_s == REPEAT_S_MAX:
            self._forget_join()  # Nothing depends on the last word.
        if self._approach or self._join:
            self.repeat()
            self._repeat_after(min(due.delay_s * 2, REPEAT_S_MAX))

    def repeat(self) -> None:
        if self._approach:
            self._approach.repeat()
        if not (join := self._join):
            return
        if join.stage is JoinStage.ACTIVATING:
            self._actor.tell(SPACE, join.activation())
            return
        for device in self._partners(join):
            if device in self._around.presence.links:
                self._actor.send(device, join.message)

    def release(self) -> None:
        """Stops dialling once nothing needs it. The roster keeps links to members."""
        if not (self._approach or self._join or self._arrivals):
            for device in self._reaching:
                self._actor.tell(NETWORK, StopReaching(device))
            self._reaching.clear()

    def _dial(self, approach: Approach, invitation: FullInvitation) -> None:
        join = self._join
        if invitation.sponsor == self._around.profile.device_id:
            self._give_up(refused(Refusal.OWN_INVITATION))
            return
        if join and not join.replaceable:
            if join.invitation.id != invitation.id:
                self._give_up(refused(Refusal.JOIN_IN_PROGRESS))
                return
            self._approach = None  # The operation now waits for the join that is under way.
            self._operations.append(approach.operation_id)
        else:
            if join:
                self._actor.send(join.invitation.sponsor, wire.Withdraw(join.id))
                self._end_join(refused(Refusal.CANCELLED))
            approach.invitation = invitation
        self._reach(invitation, approach.address)
        self.repeat()
        self._repeat_after(REPEAT_S_MIN)

    def _advance(self, join: Join, device: str, message: wire.ToJoiner) -> None:
        """Any other message is a repeat or out of order, and moves nothing."""
        profile, from_sponsor = self._around.profile, device == join.invitation.sponsor
        match join.stage, message:
            case JoinStage.REQUESTED | JoinStage.PREPARED, wire.Candidate() if from_sponsor:
                prepared = steps.prepare(join, message, profile, self._actor.ports.random)
                if join.stage is JoinStage.REQUESTED and self._is_member_already(prepared, message):
                    self._reconcile(prepared)
                elif prepared is not join:
                    self._step(prepared)
            case JoinStage.PREPARED, wire.Commit():
                self._step(steps.apply(join, message, profile.device_id))
                self._answer(self._cancels, Cancellation.TOO_LATE)
            case JoinStage.APPLIED, wire.Complete(_, secret):
                self._completer = device
                self._step(replace(join, stage=JoinStage.ACTIVATING, secret=secret))
            case JoinStage.SETTLING, wire.Settled():
                self._forget_join()
            case JoinStage.REQUESTED | JoinStage.PREPARED | JoinStage.APPLIED, wire.Refused(
                _, reason
            ) if from_sponsor:
                self._end_join(refused(Refusal.CANCELLED if join.withdrawn else reason))

    def _is_member_already(self, join: Join, candidate: wire.Candidate) -> bool:
        roster = self._around.roster
        if not (candidate.group_info and roster and roster.space_id == join.space_id):
            return False
        # If either has removed the other, or this device's keys are stale, comparing cannot help.
        peer = roster.peers.get(join.invitation.sponsor)
        return roster.active and not (peer and peer.relation is Relation.INVALID)

    def _reconcile(self, join: Join) -> None:
        sponsor, space = join.invitation.sponsor, self._around.space
        while self._operations and space:
            self._arrivals.expect(
                self._operations.pop(),
                space.generation,
                Joined(space.id, self._around.profile.device_id, already_member=True),
                peer=sponsor,
                otherwise=refused(Refusal.DECISION_WAITING),
            )
        self._actor.send(sponsor, wire.Withdraw(join.id))
        self._forget_join()

    def _partners(self, join: Join) -> list[str]:
        """The sponsor and, once it may have committed, the members that could stand in for it."""
        sponsor = join.invitation.sponsor
        if join.stage is JoinStage.REQUESTED or sponsor in self._around.presence.links:
            return [sponsor]
        if join.stage is JoinStage.SETTLING:
            return list(filter(self._around.is_member, self._around.presence.links))
        return steps.members(join)

    def _step(self, join: Join) -> None:
        self._join = self._store.save(join)
        self.repeat()
        self._repeat_after(REPEAT_S_MIN)

    def _give_up(self, refusal: JoinRefused) -> None:
        """Ends the approach if there is one, and otherwise the saved join."""
        current = self._approach or self._join
        if current and current.invitation:
            self._actor.send(current.invitation.sponsor, wire.Withdraw(current.id))
        if self._approach:
            self._actor.finish(self._approach.operation_id, refusal)
            self._approach = None
        else:
            self._end_join(refusal)

    def _end_join(self, refusal: JoinRefused) -> None:
        self._forget_join()
        self._answer(self._cancels, Cancellation.CANCELLED)
        self._answer(self._operations, refusal)

    def _forget_join(self) -> None:
        self._store.erase(Join)
        self._join = None
        self._actor.publish(Concerns(()))

    def _answer(self, operations: list[str], result: object) -> None:
        while operations:
            self._actor.finish(operations.pop(), result)

    def _reach(self, invitation: FullInvitation, address: str | None) -> None:
        self._start_reaching(Reach(invitation.sponsor, invitation.routes, address))

    def _start_reaching(self, reach: Reach) -> None:
        self._reaching[reach.device] = reach
        self._actor.tell(NETWORK, reach)

    def _repeat_after(self, delay_s: float) -> None:
        self._cancel_repeat()
        self._cancel_repeat = self._actor.after(delay_s, RepeatDue(delay_s))
