"""Clipboard sync's part in a purge."""

from collections.abc import Callable
from typing import Any

from uniclip_actors.actors.clipboard.outbox import Outbox
from uniclip_actors.messages.errors import EngineError
from uniclip_actors.messages.mail.bin import BIN, Holdings, PurgeStep, Step
from uniclip_actors.messages.operations.bin import BEING_DELETED
from uniclip_actors.runtime.actor import Actor


class Purging:
    def __init__(
        self, actor: Actor[Any], outbox: Outbox, erase: Callable[[tuple[str, ...]], None]
    ) -> None:
        self._actor = actor
        self._outbox = outbox
        self._erase = erase
        self._fenced: set[str] = set()
        self._uses: dict[str, str] = {}

    def begin_use(self, operation_id: str, entry_id: str) -> None:
        """A restore or resend ends by saving its clip, which would undo a deletion in between."""
        if entry_id in self._fenced:
            raise EngineError(BEING_DELETED)
        self._uses[operation_id] = entry_id

    def end_use(self, operation_id: str) -> None:
        self._uses.pop(operation_id, None)

    def take(self, step: PurgeStep) -> None:
        # Rows that are already deleted may still be in the log, so each entry's are always listed.
        held, failure = tuple(f"deliveries {entry_id}" for entry_id in step.entry_ids), None
        if step.step is Step.FENCE:
            self._fenced.update(step.entry_ids)
        elif step.step is Step.RELEASE:
            self._fenced.difference_update(step.entry_ids)
        elif step.step is Step.ERASE:
            try:
                self._erase(step.entry_ids)
                held = ()
            except EngineError as error:
                failure = error.failure
        in_use = {*self._uses.values(), *self._outbox.streaming()}
        busy = tuple(entry_id for entry_id in step.entry_ids if entry_id in in_use)
        self._actor.tell(
            BIN, Holdings(step.token, self._actor.address.name, held, (), busy, failure)
        )
