"""The root of the actor tree."""

from collections.abc import Callable, Iterator, Sequence
from typing import assert_never

from uniclip_actors.actors.engine.children import Children, Needs, RestartDue, Role, StopOverdue
from uniclip_actors.actors.engine.operations import Operations
from uniclip_actors.actors.engine.status import status
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import (
    CANCELLED,
    INTERRUPTED,
    INVALID_OPERATION,
    LOCKED,
    NO_SPACE,
    NOT_RUNNING,
    Failure,
)
from uniclip_actors.messages.events.engine import ActorFailed, StateChanged
from uniclip_actors.messages.mail.engine import (
    ENGINE,
    ChildEnded,
    ChildStarted,
    Emitted,
    EngineMail,
    Finished,
    HandedOver,
    Staff,
    Submitted,
    Withdrawn,
)
from uniclip_actors.messages.mail.space import SPACE, Session, Staffed
from uniclip_actors.messages.operations.engine import (
    Lifecycle,
    QueryStatus,
    Quiesce,
    Resume,
    Shutdown,
    Suspend,
)
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.cell import Cell, Stop
from uniclip_actors.runtime.desk import Desk
from uniclip_actors.runtime.log import logger

_DEPTHS = (Lifecycle.RUNNING, Lifecycle.QUIESCED, Lifecycle.SUSPENDED, Lifecycle.STOPPED)


class _GraceOver(Message, frozen=True):
    operation_id: str


Mail = EngineMail | Session | RestartDue | StopOverdue | _GraceOver


class Root(Actor[Mail]):
    address = ENGINE

    def __init__(
        self, cell: Cell, roles: Sequence[Role], desk: Desk, release: Callable[[], None]
    ) -> None:
        """`release` gives up the profile, once everything in it is closed."""
        super().__init__(cell)
        self._desk = desk
        self._release = release
        self._operations = Operations(self, desk, self._bus)
        self._children = Children(self, cell.environment, roles)
        self._state = self._goal = Lifecycle.RUNNING
        self._awaiting_goal: dict[str, Callable[[], None]] = {}
        """Lifecycle operations, each with what cancels its grace period."""
        self._session: Session | None = None
        self._session_is_current = False
        self._staff_unanswered = False
        self._settled = self._children.advance()

    def receive(self, message: Mail) -> None:
        match message:
            case Emitted(event):
                self._desk.emit(event)
            case Finished(operation_id, result):
                self._operations.end(operation_id, result)
            case Submitted():
                self._accept(message)
            case HandedOver(operation_id, operation):
                self._take_in(operation_id, operation)
            case Withdrawn(operation_id, failure):
                self._operations.withdraw(operation_id, failure, by_host=failure == CANCELLED)
            case Session():
                self._session, self._session_is_current = message, True
            case Staff():
                self._children.restaff(message)
                self._staff_unanswered, self._settled = True, False
            case ChildStarted(name):
                self._children.started(name)
            case ChildEnded(name, failure):
                self._child_ended(name, failure)
            case RestartDue(name):
                self._children.restart_due(name)
                self._settled = False
            case StopOverdue(name):
                if self._children.give_up_on(message):
                    logger.error("{} did not stop in time", name)
                    self._child_ended(name, None)
            case _GraceOver(operation_id):
                if operation_id in self._awaiting_goal:
                    self._end_work(CANCELLED)
            case _:
                assert_never(message)
        was_settled = self._settled
        self._advance_children()
        # Nothing else can free a held operation, and thousands may be held.
        if self._settled and (not was_settled or isinstance(message, Session | ChildStarted)):
            for operation_id, operation in list(self._operations.held.items()):
                self._route(operation_id, operation)
        if self._goal is not Lifecycle.RUNNING and not any(self._work()):
            self._wind_down()

    def summary(self) -> str:
        return f"{self._state}, {len(self._operations)} operations"

    def survive(self, failure: Failure) -> bool:
        self._desk.emit(ActorFailed(ENGINE.name, failure))
        self._end_work(failure)
        return True

    def _accept(self, submitted: Submitted) -> None:
        self._operations.accept(submitted)
        match submitted.operation:
            case Resume():
                self._aim_for(Lifecycle.RUNNING, submitted.id, 0)
            case Quiesce(grace_s):
                self._aim_for(Lifecycle.QUIESCED, submitted.id, grace_s)
            case Suspend(grace_s):
                self._aim_for(Lifecycle.SUSPENDED, submitted.id, grace_s)
            case Shutdown(grace_s):
                self._aim_for(Lifecycle.STOPPED, submitted.id, grace_s)
            case operation if self._goal is Lifecycle.RUNNING or isinstance(operation, QueryStatus):
                self._take_in(submitted.id, operation)
            case _:
                self._operations.end(submitted.id, NOT_RUNNING)

    def _aim_for(self, goal: Lifecycle, operation_id: str, grace_s: float) -> None:
        if goal is not Lifecycle.RUNNING:
            self._goal = max(self._goal, goal, key=_DEPTHS.index)
            self._awaiting_goal[operation_id] = self.after(grace_s, _GraceOver(operation_id))
            if self._goal is Lifecycle.STOPPED:
                self._enter(Lifecycle.SHUTTING_DOWN)
            elif self._state is Lifecycle.RUNNING:
                self._enter(Lifecycle.QUIESCING)
        elif self._goal is Lifecycle.STOPPED:
            self._operations.end(operation_id, NOT_RUNNING)
        else:
            self._answer_goal(CANCELLED)
            self._goal, self._children.suspended, self._settled = goal, False, False
            self._enter(goal)
            self._operations.end(operation_id, None)

    def _child_ended(self, name: str, failure: Failure | None) -> None:
        self._children.ended(name, failure)
        self._settled = False
        if name == SPACE.name:
            self._staff_unanswered = self._session_is_current = False
        for operation_id in self._operations.owned_by(name):
            self._operations.withdraw(operation_id, failure or INTERRUPTED)
        if failure:
            self._desk.emit(ActorFailed(name, failure))

    def _advance_children(self) -> None:
        if not self._settled:
            self._settled = self._children.advance()
        if self._settled and self._staff_unanswered:
            self._staff_unanswered = False
            self.tell(SPACE, Staffed())

    def _take_in(self, operation_id: str, operation: Message) -> None:
        if self._operations.hold(operation_id, operation) and self._settled:
            self._route(operation_id, operation)

    def _route(self, operation_id: str, operation: Message) -> None:
        """Gives an operation to its owner, refuses it, or holds it until the owner is running."""
        session, failing = self._session, self._children.failing()
        if not (self._session_is_current or SPACE.name in failing or self._children.suspended):
            return
        if isinstance(operation, QueryStatus):
            clipboard = self.capabilities.clipboard.name
            profile = self._children.staff.profile
            result = status(self._bus, self._state, session, clipboard, failing, profile)
            self._operations.end(operation_id, result)
            return
        owner = next(iter(self._bus.readers(type(operation))), None)
        if not owner:
            self._operations.end(operation_id, INVALID_OPERATION)
        elif self._children.is_ready(owner):
            self._operations.assign(operation_id, owner)
        elif failure := failing.get(owner) or failing.get(SPACE.name):
            self._operations.end(operation_id, failure)
        elif session and self._children.needs(owner) is not Needs.NOTHING:
            if session.locked:
                self._operations.end(operation_id, LOCKED)
            elif not session.space_id and not (
                self._children.staff.profile and self._children.needs(owner) is Needs.PROFILE
            ):
                self._operations.end(operation_id, NO_SPACE)

    def _work(self) -> Iterator[str]:
        return (each for each in self._operations if each not in self._awaiting_goal)

    def _end_work(self, failure: Failure) -> None:
        for operation_id in list(self._work()):
            self._operations.withdraw(operation_id, failure)

    def _wind_down(self) -> None:
        if self._state is Lifecycle.QUIESCING:
            self._enter(Lifecycle.QUIESCED)
        if self._goal is not Lifecycle.QUIESCED:
            self._children.suspend()
            self._settled = self._children.advance()
            if not self._settled:
                return
        if self._goal is Lifecycle.STOPPED and self._state is not Lifecycle.STOPPED:
            self._release()
        self._enter(self._goal)
        self._answer_goal(None)
        if self._children.suspended:
            self.ports.clock.rest()
            self.ports.threads.rest()
        if self._state is Lifecycle.STOPPED:
            self._desk.close()
            self._cell.post(Stop())

    def _answer_goal(self, result: Failure | None) -> None:
        for operation_id, cancel_grace in self._awaiting_goal.items():
            cancel_grace()
            self._operations.end(operation_id, result)
        self._awaiting_goal.clear()

    def _enter(self, state: Lifecycle) -> None:
        if state is not self._state:
            self._state = state
            logger.info("engine is {}", state)
            self._desk.emit(StateChanged(state))
