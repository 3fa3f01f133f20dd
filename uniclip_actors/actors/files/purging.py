"""File transfer's part in a purge."""

from typing import Any, assert_never

from uniclip_actors.actors.files.receiving import Receiver
from uniclip_actors.actors.files.sending import Sender
from uniclip_actors.actors.files.shelf import Shelf
from uniclip_actors.actors.files.store import Store
from uniclip_actors.actors.files.timelines import Timelines
from uniclip_actors.messages.errors import Failure
from uniclip_actors.messages.mail.bin import BIN, Holdings, PurgeStep, Step
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.failures import failure_from


class Purger:
    def __init__(
        self,
        actor: Actor[Any],
        store: Store,
        shelf: Shelf,
        timelines: Timelines,
        sender: Sender,
        receiver: Receiver,
    ) -> None:
        self._actor = actor
        self._store = store
        self._shelf = shelf
        self._timelines = timelines
        self._sender = sender
        self._receiver = receiver
        self._waiting: list[PurgeStep] = []
        """Erasures that wait for a worker to let go of the files."""
        self._removing: list[PurgeStep] = []

    def on_step(self, step: PurgeStep) -> None:
        match step.step:
            case Step.SURVEY:
                pass
            case Step.FENCE:
                self._shelf.fenced.update(step.file_digests)
            case Step.ERASE if step.file_digests and not self._busy(step):
                self._shelf.stop_sealing(step.file_digests)
                self._waiting.append(step)
                return self.proceed()
            case Step.ERASE:
                pass
            case Step.RELEASE:
                self._shelf.fenced.difference_update(step.file_digests)
                self._receiver.place_deferred()
            case _:
                assert_never(step.step)
        return self._report(step)

    def proceed(self, failure: Failure | None = None) -> None:
        """Called whenever a worker has finished sealing or removing."""
        shelf = self._shelf
        for step in [each for each in self._removing if self._is_free(each)]:
            self._removing.remove(step)
            self._report(step, failure or self._erase_records(step))
        for step in list(self._waiting):
            if self._is_free(step):
                self._waiting.remove(step)
                self._removing.append(step)
                names = list(map(shelf.places.name, step.file_digests))
                shelf.remove(names, names)

    def _is_free(self, step: PurgeStep) -> bool:
        shelf, digests = self._shelf, step.file_digests
        return shelf.sealing.keys().isdisjoint(digests) and shelf.removing.isdisjoint(
            map(shelf.places.name, digests)
        )

    def _erase_records(self, step: PurgeStep) -> Failure | None:
        """They go last, so that the records vouch for the files until those are gone."""
        ids = self._timelines.ids_of(set(step.file_digests))
        for id in ids:
            if not self._timelines[id].incoming:
                self._sender.cancel(id)
        names = map(self._shelf.places.name, step.file_digests)
        if failure := failure_from(lambda: self._store.erase(names, ids)):
            return failure
        for id in ids:
            self._timelines.all.pop(id, None)
        return None

    def _busy(self, step: PurgeStep) -> tuple[str, ...]:
        moving = {*self._receiver.attempts, *self._sender.moving()}
        return tuple(digest.hex() for digest in step.file_digests if digest in moving)

    def _report(self, step: PurgeStep, failure: Failure | None = None) -> None:
        recorded = {each.digest for each in self._timelines.all.values()}

        def held(digests: tuple[bytes, ...]) -> tuple[str, ...]:
            return tuple(
                f"files/{self._shelf.places.name(digest)}"
                for digest in digests
                if digest in recorded or self._shelf.copy(digest)
            )

        resources, retained = held(step.file_digests), held(step.shared_digests)
        name = self._actor.address.name
        self._actor.tell(
            BIN, Holdings(step.token, name, resources, retained, self._busy(step), failure)
        )
