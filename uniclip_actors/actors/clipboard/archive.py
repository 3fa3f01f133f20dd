"""Questions to history, asked again if it restarts."""

from collections.abc import Callable
from typing import Any

from uniclip_actors.messages.mail.clipboard import CLIPBOARD
from uniclip_actors.messages.mail.history import (
    HISTORY,
    ClipLoaded,
    ClipMissing,
    ClipNotSaved,
    ClipSaved,
    LoadClip,
    SaveClip,
)
from uniclip_actors.messages.values import Clip
from uniclip_actors.runtime.actor import Actor


class Archive:
    def __init__(self, actor: Actor[Any]) -> None:
        self._actor = actor
        self._asked: dict[str, tuple[SaveClip | LoadClip, Callable[[Any], None]]] = {}

    def save(self, clip: Clip, then: Callable[[ClipSaved | ClipNotSaved], None]) -> None:
        self._ask(SaveClip(self._actor.new_id(), clip, CLIPBOARD), then)

    def load(self, which: str | bytes, then: Callable[[ClipLoaded | ClipMissing], None]) -> None:
        self._ask(LoadClip(self._actor.new_id(), which, CLIPBOARD), then)

    def answered(self, answer: ClipSaved | ClipNotSaved | ClipLoaded | ClipMissing) -> None:
        if asked := self._asked.pop(answer.token, None):
            asked[1](answer)

    def ask_again(self) -> None:
        for question, _ in self._asked.values():
            self._actor.tell(HISTORY, question)

    def _ask(self, question: SaveClip | LoadClip, then: Callable[[Any], None]) -> None:
        self._asked[question.token] = question, then
        self._actor.tell(HISTORY, question)
