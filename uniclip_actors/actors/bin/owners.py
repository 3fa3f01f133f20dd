"""Questions to history and to the participants. Each raises `EngineError` if one is silent."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

from uniclip_actors.messages.errors import EngineError, Failure
from uniclip_actors.messages.mail import targets as ask
from uniclip_actors.messages.mail.bin import Holdings, PurgeStep, Step
from uniclip_actors.messages.mail.history import HISTORY
from uniclip_actors.messages.mail.targets import Scope, Targets
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.tasks import Tasks
from uniclip_actors.storage.damage import erase_set_aside

_PATIENCE_S = 20.0
_PATIENCE_PER_ENTRY_S = 0.002


class Owners:
    def __init__(
        self, actor: Actor[Any], tasks: Tasks, participants: Sequence[str], data_folder: Path
    ) -> None:
        self._data_folder = data_folder
        self._actor = actor
        self._tasks = tasks
        self._participants = participants
        self.restarts = 0
        """Of participants, each of which forgets its fences."""

    def restarted(self, actor: str) -> None:
        self.restarts += actor in self._participants
        self._tasks.restarted(actor)

    async def find(self, which: tuple[str, ...] | Scope) -> Targets:
        return cast(Targets, await self._ask(ask.FindTargets(self._tasks.new_token(), which)))

    async def move(self, targets: Targets, *, to_bin: bool) -> Targets | None:
        question = ask.MoveTargets(self._tasks.new_token(), targets.entries, to_bin)
        return cast(Targets | None, await self._ask(question, len(targets.entries)))

    async def shared_digests(self, targets: Targets) -> tuple[bytes, ...]:
        question = ask.FindShared(self._tasks.new_token(), targets)
        return cast(tuple[bytes, ...], await self._ask(question))

    async def captures(self, targets: Targets) -> tuple[str, ...]:
        question = ask.FindCaptures(self._tasks.new_token(), targets.numbers)
        return cast(tuple[str, ...], await self._ask(question))

    async def bar(self, capture_ids: tuple[str, ...]) -> dict[str, str]:
        question = ask.BarCaptures(self._tasks.new_token(), capture_ids)
        return cast(dict[str, str], await self._ask(question))

    async def take(self, step: Step, targets: Targets) -> list[Holdings]:
        token = self.announce(step, targets)
        holdings: list[Holdings] = await self._tasks.answers(
            token, self._participants, _patience_s(len(targets.entries))
        )
        for each in holdings:
            if each.failure:
                raise EngineError(each.failure)
        return holdings

    async def erase_set_aside(self, *stores: str) -> None:
        """These have no owner left to ask."""
        disk = self._actor.ports.disk
        await self._tasks.work(partial(erase_set_aside, disk, self._data_folder, *stores))

    def announce(self, step: Step, targets: Targets) -> str:
        shared = targets.shared_digests
        own = tuple(sorted(set(targets.files.values()).difference(shared)))
        token = self._tasks.new_token()
        self._actor.publish(PurgeStep(token, step, targets.entry_ids, targets.numbers, own, shared))
        return token

    async def _ask(self, question: ask.BinQuestion, entries: int = 0) -> object:
        self._actor.tell(HISTORY, question)
        (answer,) = await self._tasks.answers(question.token, [HISTORY.name], _patience_s(entries))
        if isinstance(answer.value, Failure):
            raise EngineError(answer.value)
        return answer.value


def _patience_s(entries: int) -> float:
    return _PATIENCE_S + entries * _PATIENCE_PER_ENTRY_S
