"""Rounds that seal new copies, clear the cache, keep the quota and sweep up after crashes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from uniclip_actors.actors.files.plan import Plan, Survey, make_plan
from uniclip_actors.actors.files.shelf import SETTLE_S, Shelf
from uniclip_actors.actors.files.store import Store
from uniclip_actors.messages.errors import INTERRUPTED, Failure
from uniclip_actors.messages.mail.engine import Concerns
from uniclip_actors.messages.mail.files import FilesInUse
from uniclip_actors.messages.mail.history import FileEntry
from uniclip_actors.messages.operations.files import FILES_CHANGED, FILES_LOST
from uniclip_actors.messages.settings import FileSettings
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.failures import failure_from

RETRY_S = 300.0
ROUND_S_MAX = 86_400.0
PUT_AWAY_S_MAX = 4.0
"""Well within the time that the engine gives an actor to stop."""
UNSEALED = "Some files could not be sealed into history; free some disk space."

_UNREADABLE = (FILES_CHANGED, FILES_LOST)


class _Setback(NamedTuple):
    """Sealing failed, twice in a row for the same reason if `repeated`."""

    failure: Failure
    retry_at_s: float
    repeated: bool


class Tidier:
    def __init__(self, actor: Actor[Any], store: Store, shelf: Shelf) -> None:
        self.in_use: FilesInUse | None = None
        self.restoring = 0
        """Backups whose sealed copies have no records yet."""
        self._actor = actor
        self._store = store
        self._shelf = shelf
        self._clock = actor.ports.clock
        self._started_s = self._clock.monotonic_s()
        self._setbacks: dict[bytes, _Setback] = {}

    def follow(self, in_use: FilesInUse) -> None:
        if self.in_use and self.in_use.pasteable:
            self._shelf.used(self.in_use.pasteable)
        if in_use.pasteable == self._shelf.placed[0]:
            self._shelf.placed = b"", 0.0
        self.in_use = in_use
        self._shelf.tidy_soon()

    def put_away(self) -> None:
        """The keys are about to go, so this seals and removes all but the clipboard's files.

        It runs when the workers have ended. What cannot be sealed in time stays, and is not lost.
        """
        shelf, now_s = self._shelf, self._clock.monotonic_s
        found = _names_in(shelf.places.cache)
        if not (found and self.in_use):
            return
        until_s, (placed, placed_s) = now_s() + PUT_AWAY_S_MAX, shelf.placed
        pasteable = self.in_use.pasteable, placed if now_s() < placed_s + SETTLE_S else None
        spared = found.intersection(map(shelf.places.name, filter(None, pasteable)))
        names = {name.partition(".")[0] for name in found} - spared
        copies = filter(None, map(shelf.named, names))
        for copy in sorted(copies, key=lambda copy: (copy.size, copy.digest)):
            failure_from(partial(shelf.content(copy).put_away, lambda: now_s() > until_s))

    def round(
        self, entries: Sequence[FileEntry], settings: FileSettings, busy: set[bytes], quiet: bool
    ) -> None:
        """`busy` are left alone. Sealing waits until it is `quiet`, to leave transfers the disk."""
        shelf, now_s = self._shelf, self._clock.monotonic_s()
        if self.in_use is None or self.restoring or shelf.removing:
            shelf.tidy_soon()
            return
        busy = {*busy, *shelf.fenced, *shelf.sealing}
        stock, cached = self._store.stock(), _names_in(shelf.places.cache)
        # After a start, nobody knows when the files in the cache were last pasteable.
        used_s = {copy.digest: self._started_s for copy in stock if copy.name in cached}
        used_s |= shelf.used_s
        shelf.used_s = {
            key: at_s for key, at_s in used_s.items() if at_s + settings.grace_s > now_s
        }
        survey = Survey(
            stock,
            entries,
            cached,
            _names_in(shelf.places.sealed.folder),
            busy,
            in_use={*busy, *shelf.used_s, self.in_use.pasteable or b""},
            owed={each.digest for each in self.in_use.owed},
            altered={
                key
                for key, each in self._setbacks.items()
                if each.repeated and each.failure in _UNREADABLE
            },
            quota_bytes=settings.quota_bytes,
            now_ms=self._clock.now_ms(),
        )
        plan = make_plan(survey)
        self._remove(plan)
        self._seal_next([copy.digest for copy in plan.seal], busy, quiet)
        next_s = [at_s + settings.grace_s for at_s in shelf.used_s.values()]
        next_s += [each.retry_at_s for each in self._setbacks.values() if each.retry_at_s > now_s]
        if stock:
            shelf.tidy_soon(max(SETTLE_S, min([now_s + ROUND_S_MAX, *next_s]) - now_s))

    def _remove(self, plan: Plan) -> None:
        if plan.listed or plan.evict:
            self._store.mark(plan.listed, settled=plan.evict)
        if plan.erase:
            self._store.erase(plan.erase, ())
        gone = plan.erase + plan.evict
        if gone or plan.uncache or plan.stray_seals:
            self._shelf.remove(gone + plan.uncache, gone + plan.stray_seals)

    def _seal_next(self, unsealed: list[bytes], busy: set[bytes], quiet: bool) -> None:
        shelf, now_s = self._shelf, self._clock.monotonic_s()
        self._setbacks = {key: each for key, each in self._setbacks.items() if key in unsealed}
        stuck = any(each.failure not in _UNREADABLE for each in self._setbacks.values())
        self._actor.publish(Concerns((UNSEALED,) if stuck else ()))
        shelf.recent = {
            key: each for key, each in shelf.recent.items() if key in busy or key in unsealed
        }
        resting = {key for key, each in self._setbacks.items() if each.retry_at_s > now_s}
        due = [digest for digest in unsealed if digest not in busy and digest not in resting]
        if due and quiet and not shelf.sealing and not shelf.is_held(due[-1]):
            shelf.seal(due[-1], partial(self._sealed, due[-1]))
        elif due:
            shelf.tidy_soon(5 * SETTLE_S)

    def _sealed(self, digest: bytes, failure: Failure | None) -> None:
        before = self._setbacks.pop(digest, None)
        if failure and failure != INTERRUPTED:
            repeated = before is not None and before.failure == failure
            self._setbacks[digest] = _Setback(
                failure, self._clock.monotonic_s() + RETRY_S, repeated
            )


def _names_in(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir()} if folder.is_dir() else set()
