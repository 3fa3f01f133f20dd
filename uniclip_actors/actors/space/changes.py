"""Runs changes to the profile one at a time, with the engine's actors stopped where need be."""

from collections import deque
from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple

from uniclip_actors.actors.space.folder import ProfileFolder, View
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import EngineError, Failure
from uniclip_actors.messages.mail.engine import ENGINE, Staff
from uniclip_actors.messages.mail.space import Session
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.failures import expected_failure


class Stops(Enum):
    """Which actors must have ended before a change is made."""

    NONE = auto()
    SPACE = auto()
    ALL = auto()


class Change(NamedTuple):
    job: Callable[[], object]
    then: Callable[[Any], None]
    """Gets the job's result, or its `Failure`, once the actors for the new state are running."""
    stops: Stops


class Changed(Message, frozen=True):
    result: object
    view: View
    damage: Failure | None


class Changes:
    """Each change goes: stop actors, run the job, announce the new view, start actors, answer."""

    def __init__(
        self, actor: Actor[Any], folder: ProfileFolder, announce: Callable[[Changed], None]
    ) -> None:
        self._actor = actor
        self._folder = folder
        self._announce = announce
        self._queue: deque[Change] = deque()
        self._made: Changed | None = None
        self._staff = Staff(None, None)
        self.locked_on_purpose = False

    def __len__(self) -> int:
        return len(self._queue)

    def add(
        self, job: Callable[[], object], then: Callable[[Any], None], stops: Stops = Stops.NONE
    ) -> None:
        self._queue.append(Change(job, then, stops))
        if len(self._queue) == 1:
            self._begin()

    def changed(self, changed: Changed) -> None:
        self._made = changed
        self._staff = Staff(changed.view.profile, changed.view.space, self.locked_on_purpose)
        self._announce(changed)
        self._actor.tell(ENGINE, self._staff)

    def staffed(self) -> None:
        if not (made := self._made):
            self._run()
            return
        self._made = None
        change = self._queue.popleft()
        if self._queue:
            self._begin()
        change.then(made.result)

    def _begin(self) -> None:
        match self._queue[0].stops:
            case Stops.NONE:
                self._run()
            case Stops.SPACE:
                self._actor.tell(ENGINE, Staff(self._staff.profile, None))
            case Stops.ALL:
                self._actor.tell(ENGINE, Staff(None, None, self.locked_on_purpose))

    def _run(self) -> None:
        job = self._queue[0].job

        def perform() -> Changed:
            result = _attempt(job)
            # The disk says what holds now: a job that failed late may still have taken effect.
            view = _attempt(self._folder.view)
            if isinstance(view, Failure):
                return Changed(result, View(Session(True, None, None)), view)
            return Changed(result, view, None)

        self._actor.work(perform)


def _attempt(job: Callable[[], Any]) -> Any:
    try:
        return job()
    except (EngineError, OSError) as error:
        if not (failure := expected_failure(error)):
            raise
        return failure
