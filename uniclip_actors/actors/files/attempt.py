"""One attempt to make a copy pasteable: what it knows, and the steps that its worker takes."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import groupby

from uniclip_actors.actors.files.content import Content
from uniclip_actors.actors.files.layout import bytes_in
from uniclip_actors.actors.files.timelines import Meter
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
    """Only one worker has it at a time, and while one does, the actor leaves `missing` alone."""

    content: Content
    requests: list[PlaceFiles] = field(default_factory=list)
    offered_by: str | None = None
    transfer_id: str | None = None
    """None while it looks on this device alone."""
    missing: list[range] | None = None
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
    def bytes_missing(self) -> int:
        return sum(bytes_in(chunks, self.content.layout.size) for chunks in self.missing or ())

    def search(self) -> Searched:
        with _explained():
            self.content.title  # noqa: B018 - decodes the manifest here, and not on the actor.
            return Searched(self.content.find_pasteable(self._is_stopped))

    def prepare(self) -> Prepared:
        with _explained():
            intact = self.content.tree.begin(self._is_stopped)
            runs = groupby(self.content.layout.chunks, intact.__contains__)
            gaps = (list(run) for present, run in runs if not present)
            self.missing = [range(gap[0], gap[-1] + 1) for gap in gaps]
            self.content.check_room(self.bytes_missing)
            return Prepared()

    async def receive(self, stream: Stream, count: int, meter: Meter) -> StreamEnded:
        """Reads the first `count` missing ranges. The stream authenticates every byte."""
        layout, tree, missing = self.content.layout, self.content.tree, self.missing or []
        buffer, advanced = layout.new_buffer(), False
        try:
            for chunk in (chunk for chunks in missing[:count] for chunk in chunks):
                data = layout.fit(chunk, buffer)
                try:
                    await stream.receive_into(data)
                except OSError:
                    break
                with _explained():
                    tree.write(chunk, data)
                missing[:1] = [missing[0][1:]] if len(missing[0]) > 1 else []
                advanced = True
                meter.add(len(data))
        finally:
            stream.close()
        return StreamEnded(advanced)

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
