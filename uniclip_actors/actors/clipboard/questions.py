"""Questions to other actors, which are asked again if those restart."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from uniclip_actors.messages.base import Address
from uniclip_actors.runtime.actor import Actor


class Tokened(Protocol):
    """A question, or its answer."""

    @property
    def token(self) -> str: ...


class _Asked(NamedTuple):
    whom: Address[Any]
    question: Any
    then: Callable[[Any], None]


class Questions:
    def __init__(self, actor: Actor[Any]) -> None:
        self._actor = actor
        self._asked: dict[str, _Asked] = {}

    def ask(self, whom: Address[Any], question: Tokened, then: Callable[[Any], None]) -> None:
        asked = self._asked[question.token] = _Asked(whom, question, then)
        self._actor.tell(whom, asked.question)

    def answered(self, answer: Tokened) -> None:
        if asked := self._asked.pop(answer.token, None):
            asked.then(answer)

    def ask_again(self, restarted: str) -> None:
        for whom, question, _ in self._asked.values():
            if whom.name == restarted:
                self._actor.tell(whom, question)

    def unanswered(self, kind: type) -> list[str]:
        return [token for token, asked in self._asked.items() if isinstance(asked.question, kind)]
