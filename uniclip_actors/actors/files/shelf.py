"""The copies that this device holds: adding them, sealing them, and taking them away."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from uniclip_actors.actors.files.content import PAUSED, Content, Places
from uniclip_actors.actors.files.store import Copy, Store
from uniclip_actors.actors.files.tree import remove_tree
from uniclip_actors.actors.files.twins import Twin
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import BUSY, EngineError, Failure
from uniclip_actors.messages.operations.files import FILES_CHANGED, FILES_LOST
from uniclip_actors.runtime.actor import Actor
from uniclip_actors.runtime.failures import failure_from
from uniclip_actors.storage.durable import PARTIAL_SUFFIX

SETTLE_S = 1.0

_RECENT_MAX = 4


class TidyDue(Message, frozen=True):
    pass


class Sealed(Message, frozen=True):
    digest: bytes
    failure: Failure | None


class Removed(Message, frozen=True):
    names: tuple[str, ...]
    failure: Failure | None


@dataclass
class _Sealing:
    waiting: list[Callable[[Failure | None], None]] = field(default_factory=list)
    stopped: bool = False


class Shelf:
    def __init__(self, actor: Actor[Any], store: Store, places: Places) -> None:
        self.places = places
        self.fenced: set[bytes] = set()
        self.sealing: dict[bytes, _Sealing] = {}
        self.removing: set[str] = set()
        self.used_s: dict[bytes, float] = {}
        """When each was last pasteable, for as long as that matters."""
        self.placed: tuple[bytes, float] = (b"", 0.0)
        """What was last handed to clipboard sync, and when, until it is seen to be active."""
        self.recent: dict[bytes, Content] = {}
        """Just described, so that serving them needs no second walk."""
        self._actor = actor
        self._store = store
        self._clock = actor.ports.clock
        self._tidy_at_s = 0.0
        self._cancel_tidy: Callable[[], None] = lambda: None

    def is_held(self, digest: bytes) -> bool:
        """Nothing of it may be written now."""
        return digest in self.fenced or self.places.name(digest) in self.removing

    def copy(self, digest: bytes) -> Copy | None:
        return self.named(self.places.name(digest))

    def named(self, name: str) -> Copy | None:
        return self._store.copy(name)

    def content(self, copy: Copy) -> Content:
        return self.recent.get(copy.digest) or Content(
            self.places, copy.digest, self._store.manifest(self.places.name(copy.digest)), copy.uris
        )

    def content_of(self, digest: bytes, manifest: bytes) -> Content:
        copy = self.copy(digest)
        return Content(self.places, digest, manifest, copy.uris if copy else ())

    def twins(self, arriving: Content) -> list[Twin]:
        twins, contents = [], dict[str, Content]()
        for file in arriving.layout.large_files:
            name, start = self._store.likeliest_twin(file, outside=arriving.name) or ("", 0)
            if name not in contents and (copy := self.named(name)):
                contents[name] = self.content(copy)
            if name in contents:
                twins.append(Twin.of(file.start, file.start + file.size, contents[name], start))
        return twins

    def earlier_version(self, arriving: Content) -> Content | None:
        names = self._store.namesakes(arriving.title, outside=arriving.name)
        contents = (self.content(copy) for copy in map(self.named, names) if copy)
        return next((each for each in contents if each.may_be_here()), None)

    def for_backup(self, digests: Collection[bytes]) -> list[Content]:
        """Files that were only announced are the user's own, and not history's."""
        unsealed = {copy.digest for copy in self._store.stock() if copy.unsealed}
        contents = [self.content(copy) for copy in map(self.copy, digests) if copy]
        return [each if each.digest in unsealed else each.without_source() for each in contents]

    def add(self, content: Content, *, seal: bool = False) -> Copy:
        """`seal` asks for a sealed copy of the user's own files."""
        digest, manifest = content.digest, content.manifest
        if digest in self.fenced:
            raise EngineError(BUSY)
        copy = Copy(digest, manifest.version, content.layout.size, content.title, content.uris)
        save = partial(self._store.save_copy, content.name, copy, content.encoded)
        if failure := failure_from(
            lambda: save(content.layout.large_files, self._clock.now_ms(), seal)
        ):
            raise EngineError(failure)
        self.recent = dict([*self.recent.items(), (digest, content)][-_RECENT_MAX:])
        self.used(digest)
        return copy

    def used(self, digest: bytes) -> None:
        self.used_s[digest] = self._clock.monotonic_s()
        self.tidy_soon()

    def tidy_soon(self, delay_s: float = SETTLE_S) -> None:
        now_s = self._clock.monotonic_s()
        if not now_s < self._tidy_at_s <= now_s + delay_s:
            self._cancel_tidy()
            self._tidy_at_s = now_s + delay_s
            self._cancel_tidy = self._actor.after(delay_s, TidyDue())

    def seal(self, digest: bytes, done: Callable[[Failure | None], None]) -> None:
        if not (copy := self.copy(digest)) or self.is_held(digest):
            done(BUSY if copy else FILES_LOST)
            return
        if digest not in self.sealing:
            sealing, content = self.sealing.setdefault(digest, _Sealing()), self.content(copy)
            self._actor.work(
                lambda: Sealed(digest, failure_from(lambda: content.seal(lambda: sealing.stopped)))
            )
        self.sealing[digest].waiting.append(done)

    def on_sealed(self, sealed: Sealed) -> None:
        self.recent.pop(sealed.digest, None)
        if sealed.failure in (None, FILES_CHANGED):
            with suppress(EngineError, OSError):
                self._store.mark(settled=[self.places.name(sealed.digest)])
        for done in self.sealing.pop(sealed.digest).waiting:
            done(sealed.failure)
        self.tidy_soon(0)

    def stop_sealing(self, digests: Collection[bytes]) -> None:
        for digest, sealing in self.sealing.items():
            sealing.stopped |= digest in digests

    def remove(self, cached: Sequence[str], sealed: Sequence[str]) -> None:
        """Removes these names from the cache and from the sealed copies."""
        places, names = self.places, (*cached, *sealed)

        def remove() -> None:
            for name in cached:
                remove_tree(places.cache / name)
            for name in sealed:
                for suffix in ("", PARTIAL_SUFFIX, PAUSED, PAUSED + PARTIAL_SUFFIX):
                    (places.sealed.folder / (name + suffix)).unlink(missing_ok=True)

        self.recent = {key: each for key, each in self.recent.items() if each.name not in names}
        self.removing.update(names)
        self._actor.work(lambda: Removed(names, failure_from(remove)))

    def on_removed(self, removed: Removed) -> None:
        self.removing.difference_update(removed.names)
