"""One attempt to make a copy pasteable: what it knows, and the steps that its worker takes."""

import errno
import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from uniclip_actors.actors.files.content import Content
from uniclip_actors.actors.files.layout import bytes_in
from uniclip_actors.actors.files.timelines import Meter
from uniclip_actors.actors.files.twins import HASH_BYTES, Twin, chunk_hash, in_order, unchanged_runs
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.errors import EngineError, Failure, ProtocolError
from uniclip_actors.messages.mail.files import PlaceFiles
from uniclip_actors.messages.mail.network import Stream
from uniclip_actors.messages.operations.files import (
    FILES_MALFORMED,
    FILES_NOT_WRITTEN,
    NO_ROOM_FOR_FILES,
    Renamed,
)
from uniclip_actors.messages.values import Snapshot
from uniclip_actors.messages.wire.files import RANGES_MAX
from uniclip_actors.runtime.failures import failure_from
from uniclip_actors.runtime.ports import Clock

WRONG_GUESSES_MAX = 8


class Searched(Message, frozen=True):
    pasteable: Snapshot | None


class Prepared(Message, frozen=True):
    pass


class StreamEnded(Message, frozen=True):
    advanced: bool


class Published(Message, frozen=True):
    pasteable: Snapshot
    renamed: tuple[Renamed, ...]


class Cleared(Message, frozen=True):
    pass


Outcome = Searched | Prepared | StreamEnded | Published | Cleared


@dataclass(repr=False)
class Attempt:
    """Only one worker has it at a time, and while one does, the actor leaves its chunks alone."""

    content: Content
    requests: list[PlaceFiles] = field(default_factory=list)
    offered_by: str | None = None
    transfer_id: str | None = None
    """None while it looks on this device alone."""
    written: bytearray = field(default_factory=bytearray)
    """A 1 for each chunk that is on disk."""
    twins: list[Twin] = field(default_factory=list)
    earlier: Content | None = None
    """A copy of the same name, of which this may be a new version."""
    written_s: float = 0.0
    """When its partial files were last in use."""
    paused: bool = False
    """They are sealed until the next stream comes."""
    working: bool = False
    stopped: bool = False
    source: str | None = None
    stream_id: str | None = None
    stream: Stream | None = None
    asked: dict[str, str] = field(default_factory=dict)
    """The latest stream asked of each device."""
    refusals: dict[str, Failure] = field(default_factory=dict)
    breaks: int = 0
    """Streams in a row that brought nothing."""
    resting: bool = False
    cancel_timer: Callable[[], None] = lambda: None

    @property
    def missing(self) -> list[range]:
        return [range(*gap.span()) for gap in re.finditer(b"\0+", self.written)]

    @property
    def bytes_missing(self) -> int:
        return sum(bytes_in(chunks, self.content.layout.size) for chunks in self.missing)

    def search(self) -> Searched:
        with _explained():
            self.content.title  # noqa: B018 - decodes the manifest here, and not on the actor.
            return Searched(self.content.find_pasteable(self._is_stopped))

    def prepare(self) -> Prepared:
        with _explained():
            self.written = self.content.begin(self._is_stopped)
            runs = unchanged_runs(self.content, self.earlier) if self.earlier else ()
            twins = in_order(chain(runs, self.twins))
            self.twins = [twin for twin in twins if not self.written[twin.chunks[-1]]]
            self.content.check_room(self.bytes_missing)
            return Prepared()

    def pause(self) -> Prepared:
        self.paused = True
        failure_from(lambda: self.content.put_away(self._is_stopped))
        return Prepared()

    def wanted(self) -> list[range]:
        """What the next stream is to bring: hashes while there are twins, and then bytes."""
        return ([twin.chunks for twin in self.twins] or self.missing)[:RANGES_MAX]

    async def receive(self, stream: Stream, meter: Meter, clock: Clock) -> StreamEnded:
        comparing = bool(self.twins)
        chunks = self._confirmed(stream) if comparing else self._streamed(stream, self.wanted())
        if self.paused:
            with _explained():
                self.written, self.paused = self.content.begin(self._is_stopped), False
        before = self.written.count(1)
        with closing(stream), suppress(OSError):  # The stream broke: writing raises EngineError.
            async for chunk, data in chunks:
                self._pace(clock)
                with _explained():
                    self.content.tree.write(chunk, data)
                self._pace(clock)
                meter.add(0 if self.written[chunk] else len(data))
                self.written[chunk] = 1
        return StreamEnded(comparing or self.written.count(1) > before)

    async def _streamed(
        self, stream: Stream, wanted: list[range]
    ) -> AsyncIterator[tuple[int, memoryview]]:
        """The stream authenticates every byte, and breaks at the first that is wrong."""
        buffer = self.content.layout.new_buffer()
        for chunk in chain.from_iterable(wanted):
            await stream.receive_into(data := self.content.layout.fit(chunk, buffer))
            yield chunk, data

    async def _confirmed(self, stream: Stream) -> AsyncIterator[tuple[int, memoryview]]:
        """Gives up once wrong guesses outweigh right ones, so that they cost little."""
        twins, self.twins = self.twins[:RANGES_MAX], self.twins[RANGES_MAX:]
        theirs, credit = memoryview(bytearray(HASH_BYTES)), WRONG_GUESSES_MAX
        for twin in twins:
            for chunk, data in zip_longest(twin.chunks, twin.read()):
                await stream.receive_into(theirs)
                if data is not None and chunk_hash(data) == theirs:
                    credit += 1
                    yield chunk, data
                elif not (credit := credit - 1):
                    return

    def publish(self) -> Published:
        try:
            with _explained():
                self.content.tree.publish()
        except EngineError:
            self.clear()
            raise
        return Published(self.content.cached(), self.content.tree.renamed())

    def clear(self) -> Cleared:
        with suppress(OSError):  # Tidying tries again.
            self.content.remove_cached()
        return Cleared()

    def _pace(self, clock: Clock) -> None:
        if not self.content.tree.flusher.has_begun:  # Its own flush would look like other work.
            clock.pace()

    def _is_stopped(self) -> bool:
        return self.stopped


@contextmanager
def _explained() -> Iterator[None]:
    """Gives a failure that makes sense to the users at both ends."""
    try:
        yield
    except ProtocolError as error:
        raise EngineError(FILES_MALFORMED) from error
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        raise EngineError(NO_ROOM_FOR_FILES if full else FILES_NOT_WRITTEN) from error
