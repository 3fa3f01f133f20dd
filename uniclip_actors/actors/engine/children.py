"""Starts, stops and restarts the engine's children until those that should run are running."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.mail.engine import Failing, Restarted, Staff
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.cell import Cell, Environment, Stop

RESTART_DELAY_S_MIN = 0.05
RESTART_DELAY_S_MAX = 30.0
HEALTHY_AFTER_S = 60.0
FAILING_AFTER = 4
"""After this many failures in a row, an actor's operations fail rather than wait for it."""
STOP_S_MAX = 10.0


class Needs(Enum):
    NOTHING = auto()
    PROFILE = auto()
    SPACE = auto()


class Role(NamedTuple):
    actor: type[Actor[Any]]
    needs: Needs


class RestartDue(Message, frozen=True):
    actor: str


class StopOverdue(Message, frozen=True):
    actor: str
    life: int


@dataclass
class _Child:
    role: Role
    cell: Cell | None = None
    life: int = 0
    serves: object = None
    """Which profile and space this life was given."""
    ready: bool = False
    started_s: float = 0.0
    failure: Failure | None = None
    """How its last life ended."""
    failures: int = 0
    cancel_timer: Callable[[], None] | None = None
    """Set while it waits to restart, and while it is being stopped."""


class Children:
    def __init__(self, engine: Actor[Any], environment: Environment, roles: Sequence[Role]) -> None:
        self._engine = engine
        self._environment = environment
        self._children = {role.actor.address.name: _Child(role) for role in roles}
        self._staffed = False
        self._resumptions = 1
        self.staff = Staff(None, None)
        self.suspended = False

    def restaff(self, staff: Staff) -> None:
        self.staff, self._staffed = staff, not self.suspended

    def suspend(self) -> None:
        """On resuming, the space session starts alone, with its keys, and says who else runs."""
        self._resumptions += not self.suspended
        self.suspended, self._staffed = True, False

    def is_ready(self, name: str) -> bool:
        child = self._children[name]
        return child.ready and not child.cancel_timer

    def needs(self, name: str) -> Needs:
        return self._children[name].role.needs

    def failing(self) -> dict[str, Failure]:
        """The children that keep failing and are down at present."""
        return {
            name: child.failure
            for name, child in self._children.items()
            if child.failure and child.failures >= FAILING_AFTER and not child.ready
        }

    def started(self, name: str) -> None:
        child = self._children[name]
        child.ready = True
        if child.failure:
            self._engine.publish(Restarted(name))

    def ended(self, name: str, failure: Failure | None) -> None:
        child = self._children[name]
        self._cancel_timer(child)
        child.cell, child.ready, child.failure = None, False, failure
        if (
            not failure
            or self._engine.ports.clock.monotonic_s() > child.started_s + HEALTHY_AFTER_S
        ):
            child.failures = 0
        if failure:
            delay_s = min(RESTART_DELAY_S_MIN * 2 ** min(child.failures, 16), RESTART_DELAY_S_MAX)
            child.failures += 1
            child.cancel_timer = self._engine.after(delay_s, RestartDue(name))
            if child.failures >= FAILING_AFTER:
                self._engine.publish(Failing(name, failure))

    def restart_due(self, name: str) -> None:
        if not (child := self._children[name]).cell:
            self._cancel_timer(child)

    def give_up_on(self, overdue: StopOverdue) -> bool:
        """Leaves behind a child that is stuck in a host's capability, unless it has ended."""
        child = self._children[overdue.actor]
        if not child.cell or child.life != overdue.life:
            return False
        child.cell.disown()
        return True

    def advance(self) -> bool:
        """Takes the next step, and tells whether there is none left to wait for.

        Children stop one by one, last first, so each can still hand its final work to those that
        it depends on. They start together, so none tells another that is not there yet.
        """
        if any(child.cell and child.cancel_timer for child in self._children.values()):
            return False
        for name, child in reversed(self._children.items()):
            if child.serves == self._should_serve(child):
                continue
            if child.cell:
                child.cell.post(Stop())
                child.cancel_timer = self._engine.after(STOP_S_MAX, StopOverdue(name, child.life))
                return False
            if child.failure:
                self.ended(name, None)
                self._environment.bus.forget_facts(name)
        with self._environment.bus.lock:
            for name, child in self._children.items():
                child.serves = self._should_serve(child)
                if child.serves and not child.cell and not child.cancel_timer:
                    self._start(name, child)
        return all(child.ready for child in self._children.values() if child.cell)

    def _should_serve(self, child: _Child) -> object:
        profile, space = self.staff.profile, self.staff.space
        match child.role.needs:
            case _ if self.suspended:
                return None
            case Needs.NOTHING:
                return self._resumptions  # A new life, even if it was resumed before it stopped.
            case _ if not self._staffed:
                return None
            case Needs.PROFILE:
                return profile and profile.data_folder
            case Needs.SPACE:
                return space and space.control_folder

    def _start(self, name: str, child: _Child) -> None:
        build: Callable[..., Actor[Any]] = child.role.actor
        given = {
            Needs.NOTHING: (self.staff,),
            Needs.PROFILE: (self.staff.profile,),
            Needs.SPACE: (self.staff.profile, self.staff.space),
        }[child.role.needs]
        if child.failure:
            self._environment.bus.recorder.gauges[name].restarts += 1
        child.life += 1
        child.started_s = self._engine.ports.clock.monotonic_s()
        child.cell = Cell(self._environment, name, lambda cell: build(cell, *given))

    def _cancel_timer(self, child: _Child) -> None:
        if child.cancel_timer:
            child.cancel_timer()
        child.cancel_timer = None
