"""The session's life: starting it, rebuilding it, and trying again when that fails."""

from collections.abc import Callable
from typing import Any

from uniclip_actors.actors.session.peers import Peers
from uniclip_actors.actors.session.recovery import RETRIES_S
from uniclip_actors.actors.session.store import Store
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import EngineError, Failure
from uniclip_actors.messages.events.network import NetworkRebuilt
from uniclip_actors.messages.operations.network import NETWORK_DOWN
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.config import DEFAULT_PORT
from uniclip_actors.runtime.log import logger
from uniclip_actors.runtime.network import Stack


class BuildDue(Message, frozen=True):
    pass


class Builder:
    def __init__(
        self,
        actor: Actor[Any],
        stack: Stack,
        store: Store,
        peers: Peers,
        changed: Callable[[], None],
    ) -> None:
        """`changed` is called after each try."""
        self.failure: Failure | None = None
        """Why there is no session."""
        self._actor = actor
        self._stack = stack
        self._store = store
        self._peers = peers
        self._changed = changed
        self._retries = 0
        self._waiting: list[str] | None = None
        """The operations that share the rebuild under way, if there is one."""

    def rebuild(self, operation_id: str | None = None) -> None:
        if self._waiting is None:
            logger.info("rebuilding the network session")
            self._waiting, self._retries = [], 0
            self._peers.end_session()
            self._stack.stop()
            self._actor.post(BuildDue())
        if operation_id:
            self._waiting.append(operation_id)

    def build(self) -> None:
        usual_port = self._store.get("port", int, DEFAULT_PORT)
        try:
            port = self._stack.start(self._actor.config, usual_port)
        except EngineError as error:
            self.failure = error.failure
            self._retry()
        else:
            if port != usual_port and not self._actor.config.listen:
                self._store.note("port", port)
            self.failure = None
            self._peers.begin_session(port)
            self._finish(None)
        self._changed()

    def _retry(self) -> None:
        self._waiting = self._waiting or []
        if self._retries < len(RETRIES_S):
            self._actor.after(RETRIES_S[self._retries], BuildDue())
            self._retries += 1
        else:
            self._finish(NETWORK_DOWN)

    def _finish(self, failure: Failure | None) -> None:
        waiting, self._waiting = self._waiting, None
        if waiting is not None:
            self._actor.emit(NetworkRebuilt(failure))
            for operation_id in waiting:
                self._actor.finish(operation_id, failure)
