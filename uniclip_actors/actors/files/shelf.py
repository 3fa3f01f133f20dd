"""The copies that this device holds: adding them, sealing them, and taking them away."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from uniclip_actors.actors.files.content import Content, Places
from uniclip_actors.actors.files.store import Copy, Store
from uniclip_actors.actors.files.tidying import Survey, make_plan
from uniclip_actors.actors.files.tree import remove_tree
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import BUSY, INTERRUPTED, EngineError, Failure
from uniclip_actors.messages.mail.engine import Concerns
from uniclip_actors.messages.mail.files import FilesInUse
from uniclip_actors.messages.mail.history import FileEntry
from uniclip_actors.messages.operations.files import FILES_CHANGED, FILES_LOST
from uniclip_actors.messages.settings import FileSettings
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.failures import expected_failure
from uniclip_actors.storage.durable import PARTIAL_SUFFIX

SETTLE_S = 1.0
RETRY_S = 300.0
UNSEALED = "Some files could not be sealed into history; free some disk space."

_RECENT_MAX = 4


class TidyDue(Message, frozen=True):
    pass


class Sealed(Message, frozen=True):
    digest: bytes
    failure: Failure | None


class Removed(Message, frozen=True):
    digests: tuple[bytes, ...]
    failure: Failure | None


@dataclass
class _Sealing:
    waiting: list[Callable[[Failure | None], None]] = field(default_factory=list)
    stopped: bool = False


class Shelf:
    def __init__(self, actor: Actor[Any], store: Store, places: Places) -> None:
        self.places = places
        self.in_use: FilesInUse | None = None
        self.fenced: set[bytes] = set()
        self.sealing: dict[bytes, _Sealing] = {}
        self.removing: set[bytes] = set()
        self.restoring = 0
        self._actor = actor
        self._store = store
        self._clock = actor.ports.clock
        self._started_s = self._clock.monotonic_s()
        self._used_s: dict[bytes, float] = {}
        self._stuck_s: dict[bytes, float] = {}
        self._recent: dict[bytes, Content] = {}
        """Just described, so that serving them needs no second walk."""
        self._tidy_at_s: float | None = None
        self._cancel_tidy: Callable[[], None] = lambda: None

    def is_held(self, digest: bytes) -> bool:
        """Nothing of it may be written now."""
        return digest in self.fenced or digest in self.removing

    def copy(self, digest: bytes) -> Copy | None:
        return self.named(self.places.name(digest))

    def named(self, name: str) -> Copy | None:
        return self._store.copy(name)

    def for_backup(self, digests: Collection[bytes]) -> list[Content]:
        """Files that were only announced are the user's own, and not history's."""
        unsealed = {copy.digest for copy in self._store.stock() if copy.unsealed}
        contents = [self.content(copy) for copy in map(self.copy, digests) if copy]
        return [
            each if each.digest in unsealed else Content(self.places, each.digest, each.encoded)
            for each in contents
        ]

    def content(self, copy: Copy) -> Content:
        return self._recent.get(copy.digest) or Content(
            self.places, copy.digest, self._store.manifest(self.places.name(copy.digest)), copy.uris
        )

    def content_of(self, digest: bytes, manifest: bytes) -> Content:
        copy = self.copy(digest)
        return Content(self.places, digest, manifest, copy.uris if copy else ())

    def add(self, content: Content, *, seal: bool = False) -> Copy:
        """`seal` asks for a sealed copy of the user's own files."""
        digest = content.digest
        if digest in self.fenced:
            raise EngineError(BUSY)
        copy = Copy(
            digest, content.manifest.version, content.layout.size, content.title, content.uris
        )
        self._store.save_copy(content.name, copy, content.encoded, self._clock.now_ms(), seal)
        if content.uris:
            self._recent = dict([*self._recent.items(), (digest, content)][-_RECENT_MAX:])
        self.used(digest)
        return copy

    def used(self, digest: bytes) -> None:
        self._used_s[digest] = self._clock.monotonic_s()
        self.tidy_soon()

    def follow(self, in_use: FilesInUse) -> None:
        if self.in_use and self.in_use.pasteable:
            self.used(self.in_use.pasteable)
        self.in_use = in_use
        self.tidy_soon()

    def seal(self, digest: bytes, done: Callable[[Failure | None], None]) -> None:
        if not (copy := self.copy(digest)) or digest in self.fenced:
            return done(FILES_LOST)
        if digest not in self.sealing:
            sealing = self.sealing[digest] = _Sealing()
            content = self.content(copy)
            self._actor.work(
                lambda: Sealed(digest, _outcome(lambda: content.seal(lambda: sealing.stopped)))
            )
        return self.sealing[digest].waiting.append(done)

    def on_sealed(self, sealed: Sealed) -> None:
        digest, failure = sealed.digest, sealed.failure
        self._recent.pop(digest, None)
        if failure in (FILES_CHANGED, FILES_LOST):  # What the cache holds was altered, if anything.
            self._stuck_s[digest] = float("inf")
        elif failure and failure != INTERRUPTED:
            self._stuck_s[digest] = self._clock.monotonic_s() + RETRY_S
        else:
            self._stuck_s.pop(digest, None)
        if failure in (None, FILES_CHANGED):
            with suppress(EngineError):
                self._store.mark(settled=[self.places.name(digest)])
        stuck = any(until_s < float("inf") for until_s in self._stuck_s.values())
        self._actor.publish(Concerns((UNSEALED,) if stuck else ()))
        for done in self.sealing.pop(digest).waiting:
            done(failure)
        self.tidy_soon(0)

    def stop_sealing(self, digests: Collection[bytes]) -> None:
        for digest, sealing in self.sealing.items():
            sealing.stopped |= digest in digests

    def remove(self, digests: Sequence[bytes], cached: list[str], sealed: list[str]) -> None:
        """Removes these names from the cache and from the sealed copies."""
        places = self.places

        def remove() -> None:
            for name in cached:
                remove_tree(places.cache / name)
            for name in sealed:
                for suffix in ("", PARTIAL_SUFFIX):
                    (places.sealed.folder / (name + suffix)).unlink(missing_ok=True)

        for digest in digests:
            self._recent.pop(digest, None)
            self._stuck_s.pop(digest, None)
        self.removing.update(digests)
        self._actor.work(lambda: Removed(tuple(digests), _outcome(remove)))

    def on_removed(self, removed: Removed) -> None:
        self.removing.difference_update(removed.digests)
        if removed.failure:
            self.tidy_soon(RETRY_S)

    def tidy_soon(self, delay_s: float = SETTLE_S) -> None:
        at_s = self._clock.monotonic_s() + delay_s
        if self._tidy_at_s is None or at_s < self._tidy_at_s:
            self._cancel_tidy()
            self._tidy_at_s, self._cancel_tidy = at_s, self._actor.after(delay_s, TidyDue())

    def on_tidy_due(self) -> None:
        self._tidy_at_s = None

    def tidy(
        self, entries: Sequence[FileEntry], settings: FileSettings, busy: set[bytes], quiet: bool
    ) -> None:
        """`busy` are left alone. Sealing waits until it is `quiet`, to leave transfers the disk."""
        if self.in_use is None or self.restoring or self.removing:
            return self.tidy_soon()
        now_s, stock = self._clock.monotonic_s(), self._store.stock()
        busy = busy | self.fenced | set(self.sealing)
        in_cache = {path.name for path in self.places.cache.iterdir()}
        in_store = {path.name for path in self.places.sealed.folder.iterdir()}
        graces_s = {
            copy.digest: self._used_s.get(copy.digest, self._started_s) + settings.grace_s - now_s
            for copy in stock
            if copy.name in in_cache or copy.digest in self._used_s
        }
        graces_s = {digest: left_s for digest, left_s in graces_s.items() if left_s > 0}
        self._used_s = {digest: at_s for digest, at_s in self._used_s.items() if digest in graces_s}
        in_use = {*busy, *graces_s, *filter(None, [self.in_use.pasteable])}
        owed = {each.digest for each in self.in_use.owed}
        plan = make_plan(
            Survey(
                stock,
                entries,
                in_cache,
                in_store,
                in_use,
                owed,
                settings.quota_bytes,
                self._clock.now_ms(),
            )
        )

        listed = {entry.digest for entry in entries}
        newly_listed = [copy.name for copy in stock if not copy.listed and copy.digest in listed]
        if newly_listed or plan.evict:
            self._store.mark(newly_listed, settled=[copy.name for copy in plan.evict])
        if plan.erase:
            self._store.erase([copy.name for copy in plan.erase], ())
        altered = [
            copy
            for copy in plan.seal
            if self._stuck_s.get(copy.digest) == float("inf") and copy.digest not in in_use
        ]
        known = {copy.name: copy.digest for copy in stock}
        gone = [copy.name for copy in (*plan.erase, *plan.evict)]
        cached = [*gone, *(copy.name for copy in (*plan.uncache, *altered))]
        cached += _leftovers(in_cache, known, busy)
        sealed = gone + _leftovers(in_store, known, busy)
        if cached or sealed:
            # Strays hold no digest back, and the empty one keeps a second round from starting.
            digests = [known.get(name, b"") for name in cached + sealed]
            self.remove(digests, cached, sealed)

        due = [
            copy.digest
            for copy in plan.seal
            if copy.digest not in busy | self.removing
            and self._stuck_s.get(copy.digest, 0) <= now_s
        ]
        if due and quiet and not self.sealing:
            self.seal(due[-1], lambda _: None)
        elif due and not self.sealing:
            self.tidy_soon(5 * SETTLE_S)
        elif not due:
            self._recent = {key: each for key, each in self._recent.items() if key in busy}
        waits_s = [*graces_s.values(), *(at_s - now_s for at_s in self._stuck_s.values())]
        return self.tidy_soon(
            min(86_400.0, *(max(SETTLE_S, each) for each in waits_s if each > 0), 86_400.0)
        )


def _leftovers(found: set[str], known: dict[str, bytes], busy: set[bytes]) -> list[str]:
    """The names in a folder that no copy has, or that only a crash can have left half made."""
    names = {each.partition(".")[0] for each in found}
    return sorted(
        name
        for name in names
        if name not in known or (known[name] not in busy and name not in found)
    )


def _outcome(work: Callable[[], None]) -> Failure | None:
    try:
        work()
    except (EngineError, OSError) as error:
        return expected_failure(error) or BUSY
    return None
