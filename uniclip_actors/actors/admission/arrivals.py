"""Operations that end once a control generation is in use, and perhaps syncs with a peer."""

from typing import Any, NamedTuple

from uniclip_actors.actors.admission.surroundings import Surroundings
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.mail.space import ActivationFailed
from uniclip_actors.runtime.actor import Actor

PEER_WAIT_S = 5.0


class PeerOverdue(Message, frozen=True):
    operation_id: str


class _Expected(NamedTuple):
    generation: str
    result: object
    peer: str
    otherwise: object


class Arrivals:
    def __init__(self, actor: Actor[Any], around: Surroundings) -> None:
        self._actor = actor
        self._around = around
        self._expected: dict[str, _Expected] = {}

    def __bool__(self) -> bool:
        return bool(self._expected)

    def expect(
        self,
        operation_id: str,
        generation: str,
        result: object,
        *,
        peer: str = "",
        otherwise: object = None,
    ) -> None:
        """If `peer` never comes to sync, the result is `otherwise`, or else `result` even so."""
        self._expected[operation_id] = _Expected(generation, result, peer, otherwise or result)
        if peer:
            self._actor.after(PEER_WAIT_S, PeerOverdue(operation_id))

    def check(self) -> None:
        around = self._around
        for operation_id, expected in list(self._expected.items()):
            syncs = not expected.peer or expected.peer in around.presence.content
            if around.runs(expected.generation) and around.roster and syncs:
                self._finish(operation_id, expected.result)

    def overdue(self, operation_id: str) -> None:
        if expected := self._expected.get(operation_id):
            self._finish(operation_id, expected.otherwise)

    def activation_failed(self, failed: ActivationFailed) -> None:
        for operation_id, expected in list(self._expected.items()):
            if expected.generation == failed.generation:
                self._finish(operation_id, failed.failure)

    def abandoned(self, operation_id: str) -> None:
        self._expected.pop(operation_id, None)

    def _finish(self, operation_id: str, result: object) -> None:
        del self._expected[operation_id]
        self._actor.finish(operation_id, result)
