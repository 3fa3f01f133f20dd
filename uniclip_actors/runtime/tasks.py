"""Lets an actor write a job of many steps as one coroutine.

A task runs on its actor's thread, inside handlers. At each `await` it returns to the mailbox, so
the actor never blocks, and whatever the task read before may have changed when it goes on.
"""

from collections import deque
from collections.abc import Callable, Coroutine, Generator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, TypeVar

from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import INTERNAL, EngineError, Failure
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.failures import expected_failure

T = TypeVar("T")
Task = Coroutine[Any, Any, T]


class Wake(Message, frozen=True):
    """The actor's mailbox type names this, and its handler passes it to `Tasks.wake`."""

    token: str
    value: object = None
    failure: Failure | None = None


@dataclass
class _Question:
    actors: Sequence[str]
    cancel_timer: Callable[[], None]
    answers: list[Any] = field(default_factory=list)


@dataclass
class _Sleep:
    token: str

    def __await__(self) -> Generator[str, Any, Any]:
        return (yield self.token)


class Tasks:
    def __init__(self, actor: Actor[Any]) -> None:
        self._actor = actor
        self._prefix = actor.new_id()[:8]  # An answer meant for an earlier life must not match.
        self._numbers = count()
        self._sleeping: dict[str, Task[None]] = {}
        self._questions: dict[str, _Question] = {}

    def start(self, task: Task[None]) -> None:
        """Runs the task up to its first wait. An exception in it fails the actor."""
        self._advance(task, None, None)

    def serve(self, operation_id: str, task: Task[object]) -> None:
        """Ends an operation with the task's result, or with the failure that it raises."""

        async def perform() -> None:
            self._actor.finish(operation_id, await outcome_of(task))

        self.start(perform())

    def wake(self, wake: Wake) -> None:
        if question := self._questions.pop(wake.token, None):
            question.cancel_timer()
        if task := self._sleeping.pop(wake.token, None):
            self._advance(task, wake.value, wake.failure)

    def new_token(self) -> str:
        return f"{self._prefix}{next(self._numbers)}"

    async def pause(self) -> None:
        """Lets the mail that is waiting go first."""
        token = self.new_token()
        self._actor.post(Wake(token))
        await _Sleep(token)

    async def sleep(self, delay_s: float, token: str | None = None) -> None:
        """Waking `token` ends it early."""
        token = token or self.new_token()
        cancel_timer = self._actor.after(delay_s, Wake(token))
        await _Sleep(token)
        cancel_timer()

    async def work(self, job: Callable[[], T]) -> T:
        """Runs `job` on a worker. Disk trouble there is raised here, as `EngineError`."""
        token = self.new_token()
        self._actor.work(
            lambda: Wake(token, job()), lambda failure: self.wake(Wake(token, failure=failure))
        )
        result: T = await _Sleep(token)
        return result

    async def answers(self, token: str, actors: Sequence[str], timeout_s: float) -> list[Any]:
        """Waits for one answer from each actor. Raises if any is silent, or restarts meanwhile."""
        if not actors:
            return []
        timer = self._actor.after(timeout_s, Wake(token, failure=INTERNAL))
        self._questions[token] = _Question(actors, timer)
        answers: list[Any] = await _Sleep(token)
        return answers

    def answered(self, token: str, answer: Message) -> None:
        if question := self._questions.get(token):
            question.answers.append(answer)
            if len(question.answers) == len(question.actors):
                self.wake(Wake(token, question.answers))

    def restarted(self, actor: str) -> None:
        for token, question in list(self._questions.items()):
            if actor in question.actors:
                self.wake(Wake(token, failure=INTERNAL))

    def close(self) -> None:
        while self._sleeping:
            self._sleeping.popitem()[1].close()

    def _advance(self, task: Task[None], value: object, failure: Failure | None) -> None:
        try:
            token = task.throw(EngineError(failure)) if failure else task.send(value)
        except StopIteration:
            return
        self._sleeping[token] = task


class Turns:
    """`async with` lets tasks through one at a time, in the order in which they came."""

    def __init__(self, actor: Actor[Any], tasks: Tasks) -> None:
        self._actor = actor
        self._tasks = tasks
        self._waiting: deque[str] = deque()
        self.taken = False

    async def __aenter__(self) -> None:
        if self.taken:
            self._waiting.append(token := self._tasks.new_token())
            await _Sleep(token)
        self.taken = True

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error and not isinstance(error, Exception):
            return  # The actor has ended.
        if self._waiting:
            self._actor.post(Wake(self._waiting.popleft()))
        else:
            self.taken = False


async def outcome_of(task: Task[T]) -> T | Failure:
    """The task's result, or the failure for an error that is no bug."""
    try:
        return await task
    except (EngineError, OSError) as error:
        if failure := expected_failure(error):
            return failure
        raise
