"""Large clips, which travel on streams of their own and are read and written by workers."""

from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any

from uniclip_actors.crypto.identity import content_digest
from uniclip_actors.messages.base import Message
from uniclip_actors.messages.mail.clipboard import CLIPBOARD
from uniclip_actors.messages.mail.network import (
    NETWORK,
    OpenStream,
    Stream,
    StreamFailed,
    StreamOpened,
)
from uniclip_actors.messages.values import Capture, Representation, Snapshot
from uniclip_actors.messages.wire.clipboard import (
    INLINE_BYTES_MAX,
    Fetch,
    Format,
    Outline,
)
from uniclip_actors.runtime.actor import Actor

STREAMS_MAX = 64
"""Served to one member at a time: one for each offer that it may hold."""


class StreamEnded(Message, frozen=True):
    id: str
    fetched: Snapshot | None = None


def inline_or_outline(snapshot: Snapshot) -> Snapshot | Outline:
    if snapshot.size <= INLINE_BYTES_MAX:
        return snapshot
    return Outline(tuple(Format(each.mime, len(each.data)) for each in snapshot.representations))


class Bulk:
    def __init__(self, actor: Actor[Any]) -> None:
        self._actor = actor
        self._jobs: dict[str, Callable[[Stream], Any]] = {}
        self._fetches: dict[str, Callable[[Snapshot | None], None]] = {}
        self._streams: dict[str, Stream] = {}
        self._served: dict[str, str] = {}

    def serve(self, device: str, stream_id: str, snapshot: Snapshot) -> None:
        has_room = list(self._served.values()).count(device) < STREAMS_MAX
        if has_room and stream_id not in self._jobs and stream_id not in self._streams:
            self._served[stream_id] = device
            self._open(device, stream_id, partial(_send, stream_id, snapshot))

    def fetch(
        self,
        device: str,
        capture: Capture,
        outline: Outline,
        then: Callable[[Snapshot | None], None],
    ) -> None:
        """`then` gets the content, checked against its digest, or None."""
        stream_id = self._actor.new_id()
        self._fetches[stream_id] = then
        self._actor.send(device, Fetch(capture.id, stream_id))
        self._open(device, stream_id, partial(_receive, stream_id, outline, capture.digest))

    def receive(self, message: StreamOpened | StreamFailed | StreamEnded) -> None:
        job = self._jobs.pop(message.id, None)
        if not isinstance(message, StreamOpened):
            self._streams.pop(message.id, None)
            self._served.pop(message.id, None)
            if then := self._fetches.pop(message.id, None):
                then(message.fetched if isinstance(message, StreamEnded) else None)
        elif job:
            self._streams[message.id] = message.stream
            self._actor.work(partial(job, message.stream))
        else:
            message.stream.close()

    def fail_unopened(self) -> None:
        for stream_id in list(self._jobs):
            self.receive(StreamFailed(stream_id))

    def interrupt(self) -> None:
        for stream in self._streams.values():
            stream.close()

    def _open(self, device: str, stream_id: str, job: Callable[[Stream], Any]) -> None:
        self._jobs[stream_id] = job
        self._actor.tell(NETWORK, OpenStream(device, stream_id, CLIPBOARD))


async def _send(stream_id: str, snapshot: Snapshot, stream: Stream) -> StreamEnded:
    with closing(stream), suppress(OSError):  # The receiver decides whether to try again.
        for each in snapshot.representations:
            await stream.send(each.data)
    return StreamEnded(stream_id)


async def _receive(stream_id: str, outline: Outline, digest: bytes, stream: Stream) -> StreamEnded:
    representations = []
    with closing(stream), suppress(OSError):
        for each in outline.formats:
            data = bytearray(each.size)
            await stream.receive_into(memoryview(data))
            representations.append(Representation(each.mime, bytes(data)))
        snapshot = Snapshot(tuple(representations))
        if content_digest(snapshot) == digest:
            return StreamEnded(stream_id, snapshot)
    return StreamEnded(stream_id)
